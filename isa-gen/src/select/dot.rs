//! Dot products of packed bytes.

use super::Selector;
use crate::mir::Arg;
use cranelift_codegen::ir::Value;
use genlift_asm::{Alu, Type};
use genlift_dialect::{ByteSigns, Intrinsic};

impl Selector<'_> {
    pub(super) fn dot(&mut self, signs: ByteSigns, args: &[Value], addend: Arg) -> Arg {
        let [x, y] = [0, 1].map(|index| {
            let packed = self.raw(args[index]);
            self.in_register(packed).typed(if signs.each()[index] { Type::D } else { Type::UD })
        });
        self.alu(Alu::Dp4a, Type::D, &[addend.typed(Type::D), x, y])
    }

    /// `x + y` as one instruction, if either is a dot product that nothing else wants.
    pub(super) fn accumulated_dot(&mut self, x: Value, y: Value) -> Option<Arg> {
        let (signs, inst, addend) =
            [(y, x), (x, y)].into_iter().find_map(|(product, addend)| {
                let inst = self.foldable_once(product).and(self.dfg.value_def(product).inst())?;
                match self.kernel.body.intrinsic(inst)? {
                    Intrinsic::DotBytes(signs) => Some((signs, inst, addend)),
                    _ => None,
                }
            })?;
        let addend = self.raw(addend);
        Some(self.dot(signs, self.dfg.inst_args(inst), addend))
    }
}
