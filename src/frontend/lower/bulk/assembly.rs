//! Constructors whose parts are large, and so stay where they are.

use std::rc::Rc;

use crate::frontend::lower::Lowerer;
use crate::frontend::lower::emit::Values;
use crate::frontend::lower::values::Val;
use crate::frontend::problem::Result;
use crate::frontend::reader::Id;
use crate::frontend::types::TypeRef;

/// A value that was built from parts, of which some are large.
#[derive(Clone)]
pub(in crate::frontend::lower) struct Assembly {
    pub ty: TypeRef,
    pub parts: Rc<[Val]>,
    has_snapshot: bool,
    depth: u8,
}

impl Lowerer<'_, '_> {
    /// The value of a constructor, if some of its parts are large.
    pub(in crate::frontend::lower) fn assemble(
        &mut self,
        ty: TypeRef,
        args: &[Id],
    ) -> Result<Option<Val>> {
        if !self.is_bulk(ty) || args.len() != self.module.part_count(ty) {
            return Ok(None);
        }
        let typed = args.iter().map(|&arg| self.get(arg)).collect::<Result<Vec<_>>>()?;
        if !typed.iter().any(|it| matches!(it.1, Val::Stored(_) | Val::Zero(_) | Val::Assembled(_)))
        {
            return Ok(None);
        }
        self.ty(ty).value_leaves()?;
        for (index, &(own, _)) in (0..).zip(&typed) {
            // naga declares an array type again for an alias.
            self.check_alike(own, self.module.part(ty, index)?.0)?;
        }
        let parts: Rc<[Val]> = typed.into_iter().map(|(_, part)| part).collect();
        let has_snapshot = parts.iter().any(|&part| self.has_snapshot(part));
        let depth_of = |part: &Val| match *part {
            Val::Assembled(index) => self.bulk.assemblies[index as usize].depth,
            _ => 0,
        };
        // Copies that change the type could nest it deeper than any type is.
        let Some(depth) = parts.iter().map(depth_of).max().and_then(|it| it.checked_add(1)) else {
            return Ok(None);
        };
        self.bulk.assemblies.push(Assembly { ty, parts, has_snapshot, depth });
        Ok(Some(Val::Assembled(self.bulk.assemblies.len() as u32 - 1)))
    }

    /// Whether some of `value` is in a stack slot that its load fills each time that it runs.
    pub(in crate::frontend::lower) fn has_snapshot(&self, value: Val) -> bool {
        match value {
            Val::Stored(index) => self.pointers[index as usize].moment.is_none(),
            Val::Assembled(index) => self.bulk.assemblies[index as usize].has_snapshot,
            _ => false,
        }
    }

    pub(in crate::frontend::lower) fn assembled_leaves(&mut self, index: u32) -> Result<Values> {
        let mut leaves = Values::new();
        for &part in self.bulk.assemblies[index as usize].parts.clone().iter() {
            leaves.extend(self.leaves_of(part)?);
        }
        Ok(leaves)
    }
}
