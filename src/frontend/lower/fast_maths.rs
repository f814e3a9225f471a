//! What `FPFastMathMode` decorations allow.

use cranelift_codegen::ir::types::F64;
use genlift_dialect::build::Build;
use spirv::{Decoration, FPFastMathMode as Mode};

use super::values::Val;
use super::{Lowerer, Operation};
use crate::frontend::problem::Result;
use crate::frontend::reader::Id;

/// What the sums and products lowered so far allow. The passes treat a whole kernel alike.
#[derive(Clone, Copy)]
pub(super) struct Liberties {
    /// For an instruction with no decoration.
    pub default: Option<Mode>,
    /// `None` until there has been one.
    common: Option<Mode>,
    /// A shader has one with a mode that does not allow contraction.
    forbids_contraction: bool,
}

impl Liberties {
    pub const NONE: Self = Self { default: None, common: None, forbids_contraction: false };
}

impl Lowerer<'_, '_> {
    fn declared_mode(&self, id: Id) -> Option<Mode> {
        let own = self.module.annotated(id).number(Decoration::FPFastMathMode);
        let mode = own.map(Mode::from_bits_truncate).or(self.liberties.default)?;
        Some(if mode.contains(Mode::FAST) { Mode::all() } else { mode })
    }

    pub(super) fn allows(&self, id: Id, liberty: Mode) -> bool {
        self.declared_mode(id).is_some_and(|mode| mode.contains(liberty))
    }

    pub(super) fn note_sum_or_product(&mut self, id: Id) {
        let mode = self.declared_mode(id);
        self.liberties.forbids_contraction |=
            !self.module.is_kernel && mode.is_some_and(|it| !it.contains(Mode::ALLOW_CONTRACT));
        let common = self.liberties.common.get_or_insert(Mode::all());
        *common &= mode.unwrap_or(Mode::NONE);
    }

    /// A routine is inlined after the passes that fuse and regroup, so they cannot see through one,
    /// whatever the build's options allow. They leave doubles alone.
    pub(super) fn arithmetic_fence(&mut self, operation: Operation) -> Result<Val> {
        let e = self.e;
        self.map(operation, |[a]| if e.ty(a) == F64 { a } else { e.library("fence", &[a]) })
    }

    pub(super) fn grant_liberties(&mut self) {
        let common = self.liberties.common.unwrap_or(Mode::NONE);
        self.interface.contract &= !self.liberties.forbids_contraction;
        // LLVM's translator turns contraction off in any kernel that calls an imported function.
        self.interface.contract |= self.module.is_kernel && common.contains(Mode::ALLOW_CONTRACT);
        self.interface.reassociate = common.contains(Mode::ALLOW_REASSOC | Mode::NSZ);
    }
}
