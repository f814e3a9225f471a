//! The alias scopes that LLVM leaves where it inlined a function with `restrict` parameters.

use genlift_dialect::AliasScopes;

use super::Lowerer;
use crate::frontend::memory_operands::MemoryOperands;
use crate::frontend::module::Def;
use crate::frontend::reader::Id;

/// A scope, and the serial number of the call that it is in: each call has scopes of its own.
pub(super) type Scope = (u32, Id);

/// A longer list says nothing, which is always allowed.
const MAX_LIST: usize = 64;

impl Lowerer<'_, '_> {
    /// A promise holds for one run of the code that made it, and SPIR-V does not say whether that
    /// is one iteration or the whole loop. So in a loop there are none.
    pub(super) fn alias_scopes(&mut self, operands: MemoryOperands) -> AliasScopes {
        let (module, cfg) = (self.module, self.frame.cfg);
        let mut scopes = AliasScopes::default();
        if cfg.entered_scopes.is_empty() || self.frame.is_in_loop() {
            return scopes;
        }
        let list =
            |id: Option<Id>| id.map(|id| module.scope_list(id)).filter(|it| it.len() <= MAX_LIST);
        let domain = |&id: &Id| match module.def(id) {
            Def::AliasScope { domain } => Some(domain),
            _ => None,
        };
        // Two accesses are apart if one avoids all the scopes that the other has in some domain.
        let within = list(operands.within).unwrap_or_default();
        for scope in within {
            if within.iter().filter(|other| domain(other) == domain(scope)).count() == 1 {
                scopes.within |= self.scope_bit(*scope);
            }
        }
        for scope in list(operands.apart).unwrap_or_default() {
            if cfg.entered_scopes.contains(scope) {
                scopes.apart |= self.scope_bit(*scope);
            }
        }
        scopes
    }

    /// 0 once the bits have run out.
    fn scope_bit(&mut self, id: Id) -> u16 {
        let scope = (self.frame.serial, id);
        let index = self.scopes.iter().position(|&it| it == scope).unwrap_or(self.scopes.len());
        if index == self.scopes.len() && index < u16::BITS as usize {
            self.scopes.push(scope);
        }
        1u16.checked_shl(index as u32).unwrap_or(0)
    }
}
