//! Constants, specialised and with every `OpSpecConstantOp` evaluated.

use cranelift_codegen::ir::{self, Opcode, types::F16};
use cranelift_entity::entity_impl;
use genlift_dialect::NULL_OFFSET;
use half::bf16;
use spirv::{BuiltIn, Decoration, Op, StorageClass};

use super::module::{Def, Spirv};
use super::problem::{Problem, Result, fail, well_typed};
use super::reader::{Id, Inst, enumerant, number, split};
use super::types::{Kind, MatrixLayout, Shape, TypeRef};
use crate::frontend::opcodes;
use crate::{Specialization, limits};
use genlift_dialect::build::fold;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct ConstRef(u32);
entity_impl!(ConstRef);

#[derive(Clone)]
pub(crate) struct Constant {
    pub ty: TypeRef,
    pub value: ConstValue,
}

#[derive(Clone)]
pub(crate) enum ConstValue {
    /// A scalar's bits, zero-extended.
    Bits(u64),
    /// A composite whose leaves are all zero.
    Zero,
    Parts(Box<[ConstRef]>),
    /// An offset from a module-scope variable, as a pointer or as a 64-bit integer.
    Address(Id, i64),
}

/// The parts that did not fit in a composite's own instruction, which ends at `position`.
fn continued(words: &[u32], mut position: usize) -> impl Iterator<Item = &[Id]> {
    std::iter::from_fn(move || {
        let inst = Inst::read(words, position).ok()?;
        position = inst.end();
        let kinds = [Op::ConstantCompositeContinuedINTEL, Op::SpecConstantCompositeContinuedINTEL];
        kinds.contains(&inst.op).then_some(inst.operands)
    })
}

impl Spirv {
    pub(super) fn declare_constant(
        &mut self,
        inst: Inst,
        specialization: &Specialization,
    ) -> Result<()> {
        let ([ty, id], operands) = split(inst.operands)?;
        let ty = self.type_of(ty)?;
        let mut value = match inst.op {
            Op::ConstantTrue | Op::SpecConstantTrue => self.bits(ty, 1)?,
            Op::ConstantFalse | Op::SpecConstantFalse => self.bits(ty, 0)?,
            Op::Constant | Op::SpecConstant => self.bits(ty, number(operands))?,
            Op::ConstantSampler => self.bits(ty, super::images::sampler_bits(operands)?)?,
            Op::ConstantNull | Op::Undef => self.null(ty),
            Op::ConstantComposite | Op::SpecConstantComposite => {
                let words = self.words.clone();
                let parts = operands.iter().chain(continued(&words, inst.end()).flatten());
                let parts: Vec<_> =
                    parts.map(|&part| self.constant_of(part)).collect::<Result<_>>()?;
                let copies = self.types[ty].cooperative().map_or(1, |matrix| matrix.values());
                well_typed(copies == 1 || parts.len() == 1)?;
                self.composite(ty, parts.repeat(copies).into())?
            }
            Op::ConstantCompositeReplicateEXT | Op::SpecConstantCompositeReplicateEXT => {
                let part = self.constant_of(split::<1>(operands)?.0[0])?;
                self.composite(
                    ty,
                    vec![part; self.part_count(ty).min(limits::CONSTANT_PARTS + 1)].into(),
                )?
            }
            Op::SpecConstantOp => {
                let ([op], operands) = split(operands)?;
                self.evaluate(enumerant(op, Op::from_u32)?, ty, operands)?
            }
            _ => return Err(Problem::unsupported("this constant")),
        };
        if matches!(inst.op, Op::SpecConstant | Op::SpecConstantTrue | Op::SpecConstantFalse)
            && let Some(bits) = self.specialized(id, ty, specialization)?
        {
            value = self.bits(ty, bits)?;
        }
        let constant = self.add_constant(ty, value)?;
        if self.annotated(id).number(Decoration::BuiltIn) == Some(BuiltIn::WorkgroupSize as u32) {
            self.workgroup_size = Some(constant);
        }
        self.define(id, Def::Constant(constant))
    }

    fn specialized(
        &mut self,
        id: Id,
        ty: TypeRef,
        specialization: &Specialization,
    ) -> Result<Option<u64>> {
        let Some(spec_id) = self.annotated(id).number(Decoration::SpecId) else { return Ok(None) };
        let keys = [Some(spec_id.to_string()), self.annotated(id).name()];
        let given = keys.iter().flatten().find_map(|key| specialization.get(key));
        self.specialization_keys.extend(keys.into_iter().flatten());
        let Some(given) = given else { return Ok(None) };
        let scalar = self.types[ty].element()?;
        let bits = match self.types[ty].kind {
            Kind::Float => Some(fold::float_bits(scalar, given.as_float())),
            Kind::BFloat => Some(bf16::from_f64(given.as_float()).to_bits().into()),
            Kind::Bool => {
                given.as_integer().filter(|value| (0..=1).contains(value)).map(|value| value as u64)
            }
            _ => {
                let fitting = -(1 << (scalar.bits() - 1))..1 << scalar.bits();
                given.as_integer().filter(|value| fitting.contains(value)).map(|value| value as u64)
            }
        };
        match bits {
            Some(bits) => Ok(Some(bits)),
            None => fail!(
                "specialization constant {spec_id} is a {}, and cannot be {given}",
                self.type_name(ty)
            ),
        }
    }

    fn add_constant(&mut self, ty: TypeRef, value: ConstValue) -> Result<ConstRef> {
        self.constant_parts += if let ConstValue::Parts(parts) = &value { parts.len() } else { 1 };
        if self.constant_parts > limits::CONSTANT_PARTS {
            return Err(Problem::limit("the number of parts of constants", limits::CONSTANT_PARTS));
        }
        Ok(self.constants.push(Constant { ty, value }))
    }

    fn bits(&self, ty: TypeRef, bits: u64) -> Result<ConstValue> {
        well_typed(!matches!(self.types[ty].kind, Kind::Sequence { .. }))?;
        let width = self.types[ty].odd_bits.unwrap_or(self.types[ty].element()?.bits());
        Ok(ConstValue::Bits(bits & u64::MAX >> (64 - width)))
    }

    fn null(&self, ty: TypeRef) -> ConstValue {
        match self.types[ty].kind {
            Kind::Pointer { class: StorageClass::Function | StorageClass::Workgroup, .. } => {
                ConstValue::Bits(NULL_OFFSET.into())
            }
            Kind::Sequence { .. } | Kind::Struct(_) | Kind::Void => ConstValue::Zero,
            _ => ConstValue::Bits(0),
        }
    }

    fn composite(&self, ty: TypeRef, parts: Box<[ConstRef]>) -> Result<ConstValue> {
        let is_composite = matches!(self.types[ty].kind, Kind::Sequence { .. } | Kind::Struct(_));
        well_typed(is_composite && parts.len() == self.part_count(ty))?;
        for (&part, index) in parts.iter().zip(0..) {
            well_typed(self.interchangeable(self.part(ty, index)?.0, self.constants[part].ty))?;
        }
        Ok(ConstValue::Parts(parts))
    }

    /// Whether a constant of one type can stand for the other. Producers duplicate types, and mix
    /// signed and unsigned ones.
    pub fn interchangeable(&self, a: TypeRef, b: TypeRef) -> bool {
        let shape = |ty| {
            (
                self.types[ty].scalar,
                self.types[ty].leaves,
                self.types[ty].size,
                self.types[ty].depth,
            )
        };
        a == b || shape(a) == shape(b) && self.part_count(a) == self.part_count(b)
    }

    /// The constant that `id` names. A module-scope variable names its address.
    pub fn constant_of(&mut self, id: Id) -> Result<ConstRef> {
        match self.def(id) {
            Def::Constant(constant) => Ok(constant),
            Def::Variable(variable) => {
                self.add_constant(self.variables[variable].ty, ConstValue::Address(id, 0))
            }
            _ => fail!("%{id} is not a constant"),
        }
    }

    /// The value of a scalar constant.
    pub fn integer(&self, id: Id) -> Result<u64> {
        match self.def(id) {
            Def::Constant(constant) => Ok(self.scalar(constant)?.1),
            _ => fail!("%{id} is not a constant"),
        }
    }

    fn scalar(&self, constant: ConstRef) -> Result<(ir::Type, u64)> {
        match self.constants[constant] {
            Constant { ty, value: ConstValue::Bits(bits) } => Ok((self.types[ty].element()?, bits)),
            _ => fail!("a scalar constant is needed"),
        }
    }

    fn parts(&mut self, constant: ConstRef) -> Result<Box<[ConstRef]>> {
        let Constant { ty, value } = self.constants[constant].clone();
        if let ConstValue::Parts(parts) = value {
            return Ok(parts);
        }
        self.types[ty].value_leaves()?;
        let count = self.part_count(ty).min(limits::CONSTANT_PARTS) as u32;
        let zero = |index| {
            let part = self.part(ty, index)?.0;
            self.add_constant(part, self.null(part))
        };
        (0..count).map(zero).collect()
    }

    fn evaluate(&mut self, op: Op, ty: TypeRef, operands: &[u32]) -> Result<ConstValue> {
        if op == Op::CooperativeMatrixLengthKHR {
            return Err(Problem::unsupported(
                "a matrix's length as a constant, outside a function,",
            ));
        }
        let ([first], rest) = split(operands)?;
        let first = self.constant_of(first)?;
        if let Some(bits) =
            self.types[ty].odd_bits.or(self.types[self.constants[first].ty].odd_bits)
        {
            return Err(Problem::unsupported(format_args!("this, on a {bits}-bit integer,")));
        }
        let result = match op {
            Op::CompositeExtract => rest.iter().try_fold(first, |whole, &index| {
                self.parts(whole)?.get(index as usize).copied().ok_or_else(Problem::mistyped)
            })?,
            Op::CompositeInsert => {
                let ([whole], indices) = split(rest)?;
                let whole = self.constant_of(whole)?;
                self.insert(whole, indices, first)?
            }
            Op::VectorShuffle => {
                let ([second], picks) = split(rest)?;
                let second = self.constant_of(second)?;
                let both = [self.parts(first)?, self.parts(second)?].concat();
                let pick = |&pick: &u32| {
                    both.get(pick as usize).or(both.first()).copied().ok_or_else(Problem::mistyped)
                };
                return self.composite(ty, picks.iter().map(pick).collect::<Result<_>>()?);
            }
            Op::AccessChain | Op::InBoundsAccessChain => {
                return self.offset_address(ty, first, None, rest);
            }
            Op::PtrAccessChain | Op::InBoundsPtrAccessChain => {
                let ([element], indices) = split(rest)?;
                return self.offset_address(ty, first, Some(element), indices);
            }
            _ => {
                let mut args = vec![first];
                for &id in rest.iter().take(2) {
                    args.push(self.constant_of(id)?);
                }
                return self.evaluate_components(op, ty, &args);
            }
        };
        well_typed(self.interchangeable(ty, self.constants[result].ty))?;
        Ok(self.constants[result].value.clone())
    }

    /// The depth of the recursion is that of the type.
    fn insert(&mut self, whole: ConstRef, indices: &[u32], new: ConstRef) -> Result<ConstRef> {
        let Some((&index, deeper)) = indices.split_first() else { return Ok(new) };
        let mut parts = self.parts(whole)?;
        let part = parts.get_mut(index as usize).ok_or_else(Problem::mistyped)?;
        *part = self.insert(*part, deeper, new)?;
        let ty = self.constants[whole].ty;
        self.add_constant(ty, self.composite(ty, parts)?)
    }

    fn offset_address(
        &self,
        ty: TypeRef,
        base: ConstRef,
        element: Option<Id>,
        indices: &[Id],
    ) -> Result<ConstValue> {
        let index = |id| match self.def(id) {
            Def::Constant(constant) => {
                self.scalar(constant).map(|(ty, bits)| fold::signed(ty, bits))
            }
            _ => fail!("%{id} is not a constant"),
        };
        self.pointee(ty)?;
        let mut pointee = self.pointee(self.constants[base].ty)?.1;
        let mut offset =
            element.map_or(Ok(0), index)?.wrapping_mul(self.types[pointee].size.into());
        for &id in indices {
            let step = index(id)?;
            (pointee, offset) = match &self.types[pointee].kind {
                &Kind::Sequence { element, stride, .. } => {
                    (element, offset.wrapping_add(step.wrapping_mul(stride.into())))
                }
                Kind::Struct(members) => {
                    let member = members.get(step as usize).ok_or_else(Problem::mistyped)?;
                    (member.ty, offset.wrapping_add(member.offset.into()))
                }
                _ => return Err(Problem::mistyped()),
            };
        }
        match self.constants[base].value {
            ConstValue::Address(variable, start) => {
                Ok(ConstValue::Address(variable, start.wrapping_add(offset)))
            }
            _ => self.bits(ty, self.scalar(base)?.1.wrapping_add_signed(offset)),
        }
    }

    fn evaluate_components(
        &mut self,
        op: Op,
        ty: TypeRef,
        args: &[ConstRef],
    ) -> Result<ConstValue> {
        if let (Op::Select, &[condition, yes, no]) = (op, args)
            && let Ok((_, condition)) = self.scalar(condition)
        {
            let picked = &self.constants[if condition != 0 { yes } else { no }];
            return well_typed(self.interchangeable(ty, picked.ty)).map(|()| picked.value.clone());
        }
        let Kind::Sequence { shape: Shape::Vector, element, count, .. } = self.types[ty].kind
        else {
            return self.evaluate_scalar(op, ty, args);
        };
        let vectors = args.iter().map(|&arg| self.parts(arg)).collect::<Result<Vec<_>>>()?;
        well_typed(vectors.iter().all(|vector| vector.len() == count as usize))?;
        let component = |index: usize| {
            let args: Vec<_> = vectors.iter().map(|vector| vector[index]).collect();
            let value = self.evaluate_components(op, element, &args)?;
            self.add_constant(element, value)
        };
        Ok(ConstValue::Parts((0..count as usize).map(component).collect::<Result<_>>()?))
    }

    fn evaluate_scalar(&self, op: Op, ty: TypeRef, args: &[ConstRef]) -> Result<ConstValue> {
        let to = self.types[ty].element()?;
        let is_cast = matches!(
            op,
            Op::Bitcast
                | Op::PtrCastToGeneric
                | Op::GenericCastToPtr
                | Op::ConvertPtrToU
                | Op::ConvertUToPtr
        );
        if let address @ ConstValue::Address(..) = &self.constants[args[0]].value
            && is_cast
            && to == ir::types::I64
        {
            return self.bits(ty, 0).map(|_| address.clone());
        }
        let (from, a) = self.scalar(args[0])?;
        let b = args.get(1).map_or(Ok(0), |&arg| self.scalar(arg).map(|(_, bits)| bits))?;
        let float = |value| match self.is_bfloat(ty) {
            true => bf16::from_f64(value).to_bits().into(),
            false => fold::float_bits(to, value),
        };
        let [x, y] = [a, b].map(|bits| match self.is_bfloat(self.constants[args[0]].ty) {
            true => bf16::from_bits(bits as u16).into(),
            false => fold::float_value(from, bits),
        });
        let bits = match op {
            Op::PtrCastToGeneric if a == NULL_OFFSET.into() => 0,
            _ if is_cast => a,
            Op::UConvert => a,
            Op::SConvert => fold::signed(from, a) as u64,
            Op::SNegate => a.wrapping_neg(),
            Op::Not => !a,
            Op::LogicalNot => (a == 0).into(),
            Op::SMod => {
                let remainder = fold::binary(Opcode::Srem, from, a, b).unwrap_or(0);
                let wrong_sign = remainder != 0 && fold::signed(from, remainder ^ b) < 0;
                if wrong_sign { remainder.wrapping_add(b) } else { remainder }
            }
            Op::FConvert => float(x),
            Op::QuantizeToF16 => float(fold::float_value(F16, fold::float_bits(F16, x))),
            Op::ConvertFToS => x as i64 as u64,
            Op::ConvertFToU => x as u64,
            Op::ConvertSToF => float(fold::signed(from, a) as f64),
            Op::ConvertUToF => float(a as f64),
            Op::FNegate => float(-x),
            Op::FAdd => float(x + y),
            Op::FSub => float(x - y),
            Op::FMul => float(x * y),
            Op::FDiv => float(x / y),
            _ => match (opcodes::integer_opcode(op), opcodes::integer_condition(op)) {
                (Some(opcode), _) => fold::binary(opcode, from, a, b).unwrap_or(0),
                (_, Some(condition)) => fold::compare(condition, from, a, b).into(),
                _ => return Err(Problem::unsupported(format_args!("Op{op:?} on constants"))),
            },
        };
        self.bits(ty, bits)
    }

    /// Calls `visit` on each scalar or zero composite in `constant`, with its byte offset. The
    /// depth of the recursion is that of the type.
    pub fn visit_constant(
        &self,
        constant: ConstRef,
        offset: u32,
        visit: &mut impl FnMut(u32, &Constant) -> Result<()>,
    ) -> Result<()> {
        let constant = &self.constants[constant];
        let ConstValue::Parts(parts) = &constant.value else { return visit(offset, constant) };
        if self.types[constant.ty].leaves == 0 {
            return Ok(());
        }
        let stride = self.stride(constant.ty, MatrixLayout::default()).0;
        parts.iter().enumerate().try_for_each(|(index, &part)| {
            let start = match &self.types[constant.ty].kind {
                Kind::Struct(members) => members.get(index).map_or(0, |member| member.offset),
                _ => stride.wrapping_mul(index as u32),
            };
            self.visit_constant(part, offset.wrapping_add(start), visit)
        })
    }
}
