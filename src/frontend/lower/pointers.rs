//! Symbolic pointers, and the arithmetic and casts on them.

use cranelift_codegen::ir::types::{I8, I32, I64};
use cranelift_codegen::ir::{InstBuilder, StackSlot, Type, Value};
use genlift_dialect::build::Build;
use genlift_dialect::{
    AliasScopes, Binding, Input, Intrinsic, NULL_OFFSET, Param, ParamIndex, ParamKind, RayInput,
    RayOp, RayValue, Section, Space, StackSpace,
};
use spirv::{MemorySemantics, Op, StorageClass};

use super::bulk::MomentRef;
use super::emit::Values;
use super::values::Val;
use super::variables::VariableRef;
use super::{Lowerer, Operation};
use crate::frontend::opcodes;
use crate::frontend::problem::{Problem, Result, fail, well_typed};
use crate::frontend::reader::{Id, split, take};
use crate::frontend::types::{Kind, Matrices, MatrixLayout, TypeRef};
use genlift_dialect::build::fold;

/// The address `base + dynamic + offset`.
#[derive(Clone, Copy)]
pub(super) struct Pointer {
    pub base: Base,
    pub dynamic: Option<Value>,
    pub offset: i64,
    /// A power of two that is known to divide `base + dynamic`.
    pub align: u32,
    /// The class of its type. It is `Generic` after a cast, while `base` remembers the truth.
    pub class: StorageClass,
    pub pointee: TypeRef,
    pub matrix: MatrixLayout,
    pub volatile: bool,
    pub scopes: AliasScopes,
    /// The leaf that it was made from, while it has not changed.
    pub leaf: Option<Value>,
    /// LLVM takes a cooperative matrix for 8 bytes. Where it counts bytes among such matrices, each
    /// stands for so many of ours, or for 0 if that is not the same throughout.
    pub stretch: Option<u32>,
    /// It stands for what the memory held then.
    pub moment: Option<MomentRef>,
}

/// The size that LLVM gives a cooperative matrix.
const OPAQUE_BYTES: u32 = 8;

pub(super) fn bytes_of_matrices() -> Problem {
    Problem::unsupported(
        "reaching cooperative matrices as bytes, but to index or copy an array of one kind,",
    )
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Base {
    /// A promoted variable, which has no address.
    Variable(VariableRef),
    Stack(StackSlot),
    Data(Section),
    IncomingPayload,
    /// The data of the shader record that started the stage.
    ShaderRecord,
    /// Address 0 of a space.
    Memory(Space),
    /// An array of buffers, before one is picked.
    Buffers {
        first: ParamIndex,
        count: u16,
    },
    /// A buffer that is picked at run time.
    Element(Space, Value),
    /// An array of `count` images or samplers.
    Descriptors {
        first: ParamIndex,
        count: u16,
    },
    /// A texel. Its image is among `Lowerer::handles`, and its coordinates among the leaves.
    Texel {
        image: u32,
        first_leaf: u32,
        count: u8,
    },
}

/// A pointer as a memory access takes it.
#[derive(Clone, Copy)]
pub(super) struct Address {
    pub space: Space,
    pub value: Value,
    pub element: Option<Value>,
}

impl Pointer {
    pub fn new(base: Base, (class, pointee): (StorageClass, TypeRef), align: u32) -> Self {
        let matrix = MatrixLayout::default();
        Self {
            base,
            dynamic: None,
            offset: 0,
            align,
            class,
            pointee,
            matrix,
            volatile: false,
            scopes: AliasScopes::default(),
            leaf: None,
            stretch: None,
            moment: None,
        }
    }

    pub fn offset(self, bytes: i64) -> Self {
        Self {
            offset: self.offset.wrapping_add(bytes),
            leaf: self.leaf.filter(|_| bytes == 0),
            ..self
        }
    }

    pub fn retyped(self, (class, pointee): (StorageClass, TypeRef)) -> Self {
        Self { class, pointee, leaf: self.leaf.filter(|_| class == self.class), ..self }
    }

    /// With the pointee that an instruction declares. One that stands for a loaded value keeps its
    /// own, since a logical copy of the value may have a type with another layout.
    pub fn expecting(self, pointee: TypeRef) -> Self {
        if self.moment.is_some() { self } else { Self { pointee, ..self } }
    }

    /// A power of two that is known to divide the address.
    pub fn known_align(self) -> u32 {
        1 << (self.offset as u32 | self.align).trailing_zeros()
    }

    pub fn space(self) -> Space {
        match self.base {
            Base::Variable(_)
            | Base::Stack(_)
            | Base::Buffers { .. }
            | Base::Descriptors { .. }
            | Base::Texel { .. } => Space::Private,
            Base::Data(Section::Global) => Space::Global,
            Base::Data(_) | Base::ShaderRecord => Space::Constant,
            Base::IncomingPayload => Space::Stack(StackSpace::Software),
            Base::Memory(space) | Base::Element(space, _) => space,
        }
    }
}

fn space_of(class: StorageClass) -> Result<Space> {
    Ok(match class {
        StorageClass::Function | StorageClass::Private => Space::Private,
        StorageClass::Workgroup => Space::Local,
        StorageClass::CrossWorkgroup | StorageClass::PhysicalStorageBuffer => Space::Global,
        StorageClass::UniformConstant => Space::Constant,
        StorageClass::Generic => Space::Generic,
        _ => {
            return Err(Problem::unsupported(format_args!(
                "a {class:?} pointer that is chosen at run time"
            )));
        }
    })
}

impl Lowerer<'_, '_> {
    pub(super) fn pointer_from_leaf(&self, ty: TypeRef, leaf: Value) -> Result<Pointer> {
        let pointer = self.pointer_to(ty, leaf)?;
        Ok(Pointer { leaf: Some(leaf), ..pointer })
    }

    /// A pointer of type `ty` to `address`.
    pub(super) fn pointer_to(&self, ty: TypeRef, address: Value) -> Result<Pointer> {
        let target = self.module.pointee(ty)?;
        if target.0 == StorageClass::StorageBuffer {
            return self.variable_pointer(target, address);
        }
        let space = space_of(target.0)?;
        let dynamic = Some(self.e.resize(space.address_type(), address));
        Ok(Pointer { dynamic, ..Pointer::new(Base::Memory(space), target, 1) })
    }

    /// The parameters from the first storage buffer to the last.
    fn storage_buffers(&self) -> Result<(ParamIndex, u16)> {
        let (params, is_storage) =
            (&self.module.resources, |it: &Param| matches!(it.kind, ParamKind::Storage(_)));
        match (params.iter().position(is_storage), params.iter().rposition(is_storage)) {
            (Some(first), Some(last)) => Ok((ParamIndex(first as u16), (last + 1 - first) as u16)),
            _ => fail!("there is no storage buffer to point into"),
        }
    }

    /// A pointer into a storage buffer has the offset in its low half, and in its high half the
    /// parameter's number, counted from 1.
    fn variable_pointer(&self, target: (StorageClass, TypeRef), bits: Value) -> Result<Pointer> {
        let (e, (first, count)) = (self.e, self.storage_buffers()?);
        let element = e.isub(e.shift_bytes(I32, bits, -4), e.i32(u32::from(first.0) + 1));
        let base = match count {
            1 => Base::Memory(Space::Storage(Binding::Direct(first))),
            _ => Base::Element(Space::Storage(Binding::Indexed { first, count }), element),
        };
        Ok(Pointer { dynamic: Some(e.resize(I32, bits)), ..Pointer::new(base, target, 1) })
    }

    pub(super) fn constant_pointer(&self, ty: TypeRef, bits: u64) -> Result<Pointer> {
        let target = self.module.pointee(ty)?;
        if target.0 == StorageClass::StorageBuffer {
            return self.pointer_from_leaf(ty, self.e.constant(I64, bits));
        }
        Ok(Pointer::new(Base::Memory(space_of(target.0)?), target, 1).offset(bits as i64))
    }

    /// The pointer as the `i64` that phis, composites and memory hold.
    pub(super) fn pointer_leaf(&mut self, pointer: Pointer) -> Result<Value> {
        if let Some(leaf) = pointer.leaf {
            return Ok(leaf);
        }
        let (e, Address { space, value, element }) = (self.e, self.address(pointer)?);
        if let (StorageClass::StorageBuffer, Space::Storage(binding)) = (pointer.class, space) {
            let first = e.i32(binding.params().next().map_or(0, |first| u32::from(first.0) + 1));
            let number = element.map_or(first, |element| e.iadd(first, element));
            return Ok(e.or(e.shift_bytes(I64, number, 4), e.resize(I64, value)));
        }
        let declared = space_of(pointer.class)?;
        Ok(match space {
            Space::Private | Space::Local | Space::Global if declared == Space::Generic => {
                self.e.call_for(I64, Intrinsic::ToGeneric(space), &[value])
            }
            _ => self.e.resize(I64, value),
        })
    }

    /// Computes the address. A promoted variable has none, so this condemns the walk.
    pub(super) fn address(&mut self, pointer: Pointer) -> Result<Address> {
        let (e, space) = (self.e, pointer.space());
        if pointer.stretch.is_some() {
            return Err(bytes_of_matrices());
        }
        let (start, element) = match pointer.base {
            Base::Variable(variable) => {
                self.escape(variable);
                (None, None)
            }
            Base::Stack(slot) => (Some(e.cursor().ins().stack_addr(I32, slot, 0)), None),
            Base::Data(section) => (Some(self.input(Input::Data(section), I64)), None),
            Base::IncomingPayload => (
                Some(e.call_for(I64, Intrinsic::Ray(RayOp::Value(RayValue::IncomingPayload)), &[])),
                None,
            ),
            // A continuation has a record of its own, so this is read before any call.
            Base::ShaderRecord => (Some(self.input(Input::Ray(RayInput::LocalPointer), I64)), None),
            Base::Memory(_) => (None, None),
            Base::Element(_, element) => (None, Some(element)),
            Base::Buffers { .. } => fail!("an array of buffers is used as a whole"),
            Base::Descriptors { .. } | Base::Texel { .. } => {
                fail!("an image or a texel is used as memory")
            }
        };
        let offset = || e.constant(space.address_type(), pointer.offset as u64);
        let value = match start.into_iter().chain(pointer.dynamic).reduce(|a, b| e.iadd(a, b)) {
            Some(sum) if pointer.offset == 0 => sum,
            Some(sum) => e.iadd(sum, offset()),
            None => offset(),
        };
        Ok(Address { space, value, element })
    }

    /// `pointer + index * stride`, for a signed `index`.
    pub(super) fn advance(&self, pointer: Pointer, index: Value, stride: u32) -> Pointer {
        let e = self.e;
        if let Some(bits) = e.bits_of(index) {
            return pointer.offset(fold::signed(e.ty(index), bits).wrapping_mul(stride.into()));
        }
        let index = e.resize_as(pointer.space().address_type(), index, true);
        let bytes = match stride {
            1 => index,
            _ if stride.is_power_of_two() => e.shl(index, i64::from(stride.ilog2())),
            _ => e.imul(index, i64::from(stride)),
        };
        let dynamic = Some(pointer.dynamic.map_or(bytes, |dynamic| e.iadd(dynamic, bytes)));
        Pointer {
            dynamic,
            align: 1 << (pointer.align | stride).trailing_zeros(),
            leaf: None,
            ..pointer
        }
    }

    pub(super) fn access_chain(&mut self, operation: Operation) -> Result<Val> {
        let ([base], mut indices) = split(operation.args)?;
        let mut pointer = self.pointer(base)?;
        if matches!(operation.op, Op::PtrAccessChain | Op::InBoundsPtrAccessChain) {
            let element;
            ([element], indices) = split(indices)?;
            let (stride, element) = (self.element_stride(base)?, self.scalar(element)?);
            pointer =
                self.advance(pointer, element, stride.saturating_mul(pointer.stretch.unwrap_or(1)));
        }
        if pointer.stretch.is_some_and(|stretch| stretch == 0 || !indices.is_empty()) {
            return Err(bytes_of_matrices());
        }
        for &index in indices {
            pointer = self.index(pointer, index)?;
        }
        Ok(self.add_pointer(pointer.expecting(self.module.pointee(operation.ty)?.1)))
    }

    /// The distance to the next of what `pointer` points to.
    fn element_stride(&mut self, pointer: Id) -> Result<u32> {
        let (ty, pointee) = (self.get(pointer)?.0, self.pointer(pointer)?.pointee);
        let explicit = self.module.annotated(self.ty(ty).id).number(spirv::Decoration::ArrayStride);
        Ok(explicit.unwrap_or(self.ty(pointee).size))
    }

    fn index(&mut self, pointer: Pointer, index: Id) -> Result<Pointer> {
        match (&self.ty(pointer.pointee).kind, pointer.base) {
            (Kind::Struct(members), _) => {
                let Some(member) = members.get(self.literal(index)? as usize) else {
                    fail!("index %{index} is past the structure's last member");
                };
                let (matrix, volatile) = (member.matrix, pointer.volatile || member.volatile);
                Ok(Pointer {
                    pointee: member.ty,
                    matrix,
                    volatile,
                    ..pointer.offset(member.offset.into())
                })
            }
            (&Kind::Sequence { element, .. }, Base::Buffers { first, count }) => {
                let index = self.scalar(index)?;
                let base = match self.e.bits_of(index) {
                    Some(index) => {
                        let param = ParamIndex(first.0 + index.min(u64::from(count) - 1) as u16);
                        Base::Memory(self.buffer_space(Binding::Direct(param)))
                    }
                    None => Base::Element(
                        self.buffer_space(Binding::Indexed { first, count }),
                        self.e.resize(I32, index),
                    ),
                };
                Ok(Pointer { base, pointee: element, ..pointer })
            }
            (&Kind::Sequence { element, count, .. }, _) => {
                let (stride, matrix) = self.module.stride(pointer.pointee, pointer.matrix);
                let mut index = self.scalar(index)?;
                // The hardware bounds a buffer, but not an array within it, nor an offset that wraps,
                // nor a shader's constant table.
                let is_table = !self.module.is_kernel && matches!(pointer.base, Base::Data(_));
                if is_table || self.module.is_robust && pointer.space().binding().is_some() {
                    let room = (u32::MAX - pointer.offset as u32) / stride.max(1);
                    let last = if count == 0 { room } else { count }.saturating_sub(1);
                    index = self.e.at_least_32_bits(index, true);
                    index = self.e.umin(index, self.e.int(index, last.into()));
                }
                Ok(Pointer { pointee: element, matrix, ..self.advance(pointer, index, stride) })
            }
            _ => fail!("there are more indices than the type has levels"),
        }
    }

    pub(super) fn array_length(&mut self, operation: Operation) -> Result<Val> {
        let [block, member] = take(operation.args)?;
        let (e, pointer) = (self.e, self.pointer(block)?);
        let Kind::Struct(members) = &self.ty(pointer.pointee).kind else {
            return Err(Problem::mistyped());
        };
        let array = members.get(member as usize).ok_or_else(Problem::mistyped)?;
        let Address { space, value: start, element } =
            self.address(pointer.offset(array.offset.into()))?;
        let binding = space.binding().ok_or_else(Problem::mistyped)?;
        let size = e.call_for(I32, Intrinsic::BufferSize(binding), element.as_slice());
        let stride = self.module.stride(array.ty, array.matrix).0.max(1);
        let length = e.udiv(e.isub(e.umax(size, start), start), e.i32(stride));
        Ok(self.add(&[e.resize(self.ty(operation.ty).element()?, length)]))
    }

    pub(super) fn cast_pointer(&mut self, operation: Operation) -> Result<Val> {
        let (e, pointer) = (self.e, self.pointer(take::<1>(operation.args)?[0])?);
        let target = self.module.pointee(operation.ty)?;
        let (from, to) = (pointer.space(), space_of(target.0)?);
        well_typed(from.binding().is_none())?;
        let null = || {
            e.constant(
                to.address_type(),
                if to.address_type() == I32 { NULL_OFFSET.into() } else { 0 },
            )
        };
        let pointer = if to == Space::Generic || to == from {
            pointer.retyped(target)
        } else if from == Space::Generic && to != Space::Constant {
            let generic = self.address(pointer)?.value;
            let mut address = e.call_for(to.address_type(), Intrinsic::FromGeneric(to), &[generic]);
            if operation.op == Op::GenericCastToPtrExplicit {
                address =
                    e.select(e.call_for(I8, Intrinsic::GenericIs(to), &[generic]), address, null());
            }
            self.pointer_to(operation.ty, address)?
        } else {
            self.pointer_to(operation.ty, null())?
        };
        Ok(self.add_pointer(pointer))
    }

    /// `OpBitcast`, and the casts between pointers and integers.
    pub(super) fn bitcast(&mut self, operation: Operation) -> Result<Val> {
        let (e, result) = (self.e, self.ty(operation.ty));
        let value = self.get(take::<1>(operation.args)?[0])?.1;
        let leaves = match (value, &result.kind) {
            (Val::Pointer(index), Kind::Pointer { .. }) => {
                let (pointer, target) =
                    (self.pointers[index as usize], self.module.pointee(operation.ty)?);
                well_typed(pointer.class == target.0)?;
                let stretch = match [pointer.pointee, target.1].map(|ty| self.ty(ty).matrices) {
                    [Matrices::None, Matrices::None] => pointer.stretch,
                    [Matrices::Alike(size), Matrices::None] if size % OPAQUE_BYTES == 0 => {
                        Some(size / OPAQUE_BYTES)
                    }
                    [_, Matrices::None] => Some(0),
                    _ => None,
                };
                return Ok(self.add_pointer(Pointer { stretch, ..pointer.retyped(target) }));
            }
            (Val::Pointer(index), _) => {
                let pointer = self.pointers[index as usize];
                let mut bits = self.pointer_leaf(pointer)?;
                // As a generic pointer, offset 0 is apart from null. clang also subtracts such an
                // integer from a generic pointer's.
                if let space @ (Space::Private | Space::Local) = space_of(pointer.class)? {
                    bits = e.call_for(I64, Intrinsic::ToGeneric(space), &[e.resize(I32, bits)]);
                }
                Values::from_slice(&[bits])
            }
            _ => self.leaves_of(value)?,
        };
        let mut leaves = match (operation.op, &leaves[..]) {
            (Op::ConvertPtrToU | Op::ConvertUToPtr, &[bits]) => {
                Values::from_slice(&[e.resize(result.element()?, bits)])
            }
            _ => self.reinterpret(&leaves, result.element()?)?,
        };
        if let (&Kind::Pointer { class, .. }, [bits]) = (&result.kind, &mut leaves[..])
            && space_of(class)?.address_type() == I32
        {
            *bits = e.select(
                e.not(*bits),
                e.int(*bits, NULL_OFFSET.into()),
                e.resize(I64, e.resize(I32, *bits)),
            );
        }
        Ok(self.add(&leaves))
    }

    /// The same bits, lowest first, as scalars of type `ty`.
    pub(super) fn reinterpret(&self, leaves: &[Value], ty: Type) -> Result<Values> {
        let (e, Some(&first)) = (self.e, leaves.first()) else { return Err(Problem::mistyped()) };
        let (from, to, bits) = (i64::from(e.ty(first).bytes()), i64::from(ty.bytes()), ty.as_int());
        well_typed(
            leaves.len() as i64 * from % to == 0
                && leaves.iter().all(|&leaf| e.ty(leaf) == e.ty(first)),
        )?;
        Ok(if from == to {
            leaves.iter().map(|&leaf| e.bitcast(ty, leaf)).collect()
        } else if from > to {
            let split = |&leaf| {
                (0..from / to).map(move |part| e.bitcast(ty, e.shift_bytes(bits, leaf, -part * to)))
            };
            leaves.iter().flat_map(split).collect()
        } else {
            let join = |parts: &[Value]| {
                let shifted = parts
                    .iter()
                    .zip(0..)
                    .map(|(&part, index)| e.shift_bytes(bits, part, index * from));
                shifted.reduce(|a, b| e.or(a, b)).map(|joined| e.bitcast(ty, joined))
            };
            leaves.chunks((to / from) as usize).filter_map(join).collect()
        })
    }

    pub(super) fn inspect_pointer(&mut self, operation: Operation) -> Result<Val> {
        let (e, first) = (self.e, self.pointer(take::<1>(operation.args)?[0])?);
        let a = self.pointer_leaf(first)?;
        let result = if operation.op == Op::GenericPtrMemSemantics {
            let [local, global] =
                [MemorySemantics::WORKGROUP_MEMORY, MemorySemantics::CROSS_WORKGROUP_MEMORY];
            let is_local = e.call_for(I8, Intrinsic::GenericIs(Space::Local), &[a]);
            e.select(is_local, e.i32(local.bits()), e.i32(global.bits()))
        } else {
            let b = self.scalar(take::<2>(operation.args)?[1])?;
            match opcodes::integer_condition(operation.op) {
                Some(condition) => e.icmp(condition, a, b),
                None => {
                    let stride = self.element_stride(operation.args[0])?;
                    let elements = e.sdiv(e.isub(a, b), e.int(a, stride.into()));
                    e.resize(self.ty(operation.ty).element()?, elements)
                }
            }
        };
        Ok(self.add(&[result]))
    }
}
