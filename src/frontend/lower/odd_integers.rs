//! Integers of other widths than 8, 16, 32 and 64 bits, which LLVM makes of bit fields, switches
//! and sums. Each is held zero-extended in the next wider type.

use cranelift_codegen::ir::Value;
use cranelift_codegen::ir::types::I8;
use genlift_dialect::build::Build;
use smallvec::SmallVec;
use spirv::{Decoration, Op, OpenclStd100Op};

use super::emit::Values;
use super::memory::vector;
use super::pointers::Pointer;
use super::values::Val;
use super::{Lowerer, Operation};
use crate::frontend::opcodes;
use crate::frontend::problem::{Problem, Result, well_typed};
use crate::frontend::reader::{Id, take};
use crate::frontend::types::TypeRef;

/// The operands that an operation takes as signed. `None` if it minds the width in some other way.
fn signed_operands<'a>(operation: &Operation<'a>) -> Option<&'a [Id]> {
    use Op::*;
    use OpenclStd100Op::{popcount, s_abs, s_max, s_min, u_max, u_min};
    let args = operation.args;
    match operation.op {
        SDiv
        | SRem
        | SMod
        | SLessThan
        | SLessThanEqual
        | SGreaterThan
        | SGreaterThanEqual
        | SConvert
        | ConvertSToF
        | SatConvertSToU
        | AccessChain
        | InBoundsAccessChain
        | PtrAccessChain
        | InBoundsPtrAccessChain => Some(args),
        ShiftRightArithmetic => args.get(..1),
        ExtInst => match OpenclStd100Op::from_u32(*args.get(1)?)? {
            s_abs | s_max | s_min => Some(&args[2..]),
            popcount | u_max | u_min => Some(&[]),
            _ => None,
        },
        SNegate | Not | BitCount | UConvert | ConvertFToU | ConvertFToS | ConvertPtrToU
        | Select | Undef | CopyObject | ExpectKHR | Load | CompositeConstruct
        | CompositeExtract | CompositeInsert | VectorShuffle | VectorExtractDynamic
        | VectorInsertDynamic => Some(&[]),
        op => opcodes::integer_opcode(op).map(|_| &[][..]),
    }
}

impl<'a> Lowerer<'a, '_> {
    /// Any operation, in a module that has such integers.
    pub(super) fn operation_on_odd_integers(&mut self, operation: Operation<'a>) -> Result<Val> {
        let (e, bits) = (self.e, self.ty(operation.ty).odd_bits);
        if operation.op == Op::Bitcast {
            return self.bitcast_odd_integers(operation);
        }
        let signed = signed_operands(&operation);
        let saturates = operation.op == Op::SatConvertSToU
            || self.module.annotated(operation.id).has(Decoration::SaturatedConversion);
        if signed.is_none() || saturates {
            self.refuse_odd_integers(operation.ty)?;
        }
        let mut replaced = SmallVec::<[(Id, Val); 2]>::new();
        for &id in signed.unwrap_or_default() {
            let (ty, value) = self.get(id)?;
            if let Some(bits) = self.ty(ty).odd_bits {
                let extend = |leaf| {
                    let spare = e.i32(e.ty(leaf).bits() - bits);
                    e.sshr(e.shl(leaf, spare), spare)
                };
                let extended: Values = self.leaves_of(value)?.into_iter().map(extend).collect();
                let extended = self.add(&extended);
                replaced.push((id, self.replace_value(id, extended)));
            }
        }
        let result = self.operation(operation);
        replaced.into_iter().rev().for_each(|(id, value)| _ = self.replace_value(id, value));
        let Some(bits) = bits else { return result };
        let cut = |leaf| e.and(leaf, e.int(leaf, (u64::MAX >> (64 - bits)) as i64));
        let leaves: Values = self.leaves_of(result?)?.into_iter().map(cut).collect();
        Ok(self.add(&leaves))
    }

    pub(super) fn refuse_odd_integers(&self, ty: TypeRef) -> Result<()> {
        let refusal = |bits| Problem::unsupported(format_args!("this, on a {bits}-bit integer,"));
        self.ty(ty).odd_bits.map(refusal).map_or(Ok(()), Err)
    }

    /// Between such an integer and a short vector, as `i24` and three bytes.
    fn bitcast_odd_integers(&mut self, operation: Operation<'a>) -> Result<Val> {
        let (from, value) = self.get(take::<1>(operation.args)?[0])?;
        let [source, result] = [from, operation.ty].map(|ty| self.ty(ty));
        let Some(bits) = source.odd_bits.or(result.odd_bits) else {
            return self.bitcast(operation);
        };
        let (odd, other) =
            if source.odd_bits.is_some() { (from, result) } else { (operation.ty, source) };
        if self.ty(odd).leaves != 1
            || other.element()?.bits().checked_mul(other.leaves) != Some(bits)
        {
            self.refuse_odd_integers(odd)?;
        }
        let mut leaves = self.leaves_of(value)?;
        leaves.resize(leaves.len().next_power_of_two(), self.e.constant(source.element()?, 0));
        let mut leaves = self.reinterpret(&leaves, result.element()?)?;
        leaves.truncate(result.leaves as usize);
        Ok(self.add(&leaves))
    }

    /// How many bytes one takes in memory, if that is fewer than its holder has.
    pub(super) fn odd_bytes(&self, ty: TypeRef) -> Result<Option<u32>> {
        if self.ty(ty).is_vector() {
            self.refuse_odd_integers(ty)?;
        }
        let bytes = self.ty(ty).odd_bits.map(|bits| bits.div_ceil(8));
        Ok(bytes.filter(|bytes| !bytes.is_power_of_two()))
    }

    pub(super) fn load_odd_bytes(
        &mut self,
        pointer: Pointer,
        count: u32,
        ty: TypeRef,
    ) -> Result<Val> {
        let mut bytes = self.load_leaves(pointer, &vector(I8, count), 1)?;
        bytes.resize(count.next_power_of_two() as usize, self.e.constant(I8, 0));
        Ok(self.add(&self.reinterpret(&bytes, self.ty(ty).element()?)?))
    }

    pub(super) fn store_odd_bytes(
        &mut self,
        pointer: Pointer,
        count: u32,
        value: &[Value],
    ) -> Result<()> {
        let bytes = self.reinterpret(value, I8)?;
        well_typed(bytes.len() > count as usize)?;
        self.store_leaves(pointer, &vector(I8, count), &bytes[..count as usize], 1)
    }
}
