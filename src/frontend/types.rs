//! Types and their layout in memory.
//!
//! A value of any type is a flat list of scalars, its *leaves*. A Boolean is an `i8`; a pointer or
//! a handle among other leaves is an `i64`.

use cranelift_codegen::ir::{self, types::*};
use cranelift_entity::entity_impl;
use genlift_dialect::{Matrix, MatrixRole};
use smallvec::SmallVec;
use spirv::{CooperativeMatrixUse, Decoration, FPEncoding, Op, Scope, StorageClass};

use super::module::{Def, Spirv};
use super::problem::{Problem, Result, fail};
use super::reader::{Id, Inst, enumerant, split, take};
use crate::limits;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct TypeRef(u32);
entity_impl!(TypeRef);

pub(crate) struct Type {
    pub id: Id,
    pub kind: Kind,
    pub size: u32,
    pub align: u32,
    /// How many leaves it has, saturating.
    pub leaves: u32,
    /// The type of every leaf, unless there is a structure among them.
    pub scalar: Option<ir::Type>,
    pub depth: u32,
    /// The width of an integer that is narrower than `scalar`, or of a vector's such components.
    pub odd_bits: Option<u32>,
    pub matrices: Matrices,
}

/// The cooperative matrices within a type.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Matrices {
    None,
    /// It holds nothing else, and each has so many bytes.
    Alike(u32),
    Mixed,
}

pub(crate) enum Kind {
    Void,
    Bool,
    Int {
        signed: bool,
    },
    Float,
    /// Its leaf is an `i16`.
    BFloat,
    /// A vector, a matrix or an array. A runtime array has a `count` of 0.
    Sequence {
        shape: Shape,
        element: TypeRef,
        count: u32,
        stride: u32,
    },
    Struct(Box<[Member]>),
    /// The pointee is an id because it may be declared later.
    Pointer {
        class: StorageClass,
        pointee: Id,
    },
    /// An event, a sampler, an image or the like, by the instruction that declares it.
    Opaque(Op),
}

/// A shader's rays meet the world, and its instances.
pub(crate) const QUERY_LEVELS: u32 = 2;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Shape {
    Vector,
    Matrix,
    Array,
    /// Its elements are a lane's, and as many more as a narrower subgroup would need.
    Cooperative(Matrix),
}

#[derive(Clone, Copy)]
pub(crate) struct Member {
    pub ty: TypeRef,
    pub offset: u32,
    pub first_leaf: u32,
    pub matrix: MatrixLayout,
    pub volatile: bool,
    pub read_only: bool,
}

/// How the matrices within a member are laid out, which the member says and their type does not.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(crate) struct MatrixLayout {
    /// Bytes between columns, or between rows if `row_major`. 0 leaves it to the type.
    stride: u32,
    row_major: bool,
}

/// The byte offset and type of each leaf.
pub(crate) type Leaves = SmallVec<[(u32, ir::Type); 16]>;

impl Type {
    fn scalar(id: Id, kind: Kind, ty: ir::Type) -> Self {
        Self {
            id,
            kind,
            size: ty.bytes(),
            align: ty.bytes(),
            leaves: 1,
            scalar: Some(ty),
            depth: 0,
            odd_bits: None,
            matrices: Matrices::None,
        }
    }

    fn empty(id: Id, kind: Kind) -> Self {
        Self { size: 0, align: 1, leaves: 0, scalar: None, ..Self::scalar(id, kind, I8) }
    }

    pub fn is_vector(&self) -> bool {
        matches!(self.kind, Kind::Sequence { shape: Shape::Vector, .. })
    }

    pub fn cooperative(&self) -> Option<Matrix> {
        match self.kind {
            Kind::Sequence { shape: Shape::Cooperative(matrix), .. } => Some(matrix),
            _ => None,
        }
    }

    /// The type of every leaf.
    pub fn element(&self) -> Result<ir::Type> {
        self.scalar.ok_or_else(Problem::mistyped)
    }

    /// The number of leaves, if a value can have so many.
    pub fn value_leaves(&self) -> Result<usize> {
        if self.leaves > limits::VALUE_SCALARS {
            return Err(Problem::limit("the number of scalars in a value", limits::VALUE_SCALARS));
        }
        Ok(self.leaves as usize)
    }
}

impl Spirv {
    pub(super) fn declare_type(&mut self, inst: Inst) -> Result<()> {
        let ([id], operands) = split(inst.operands)?;
        let ty = match inst.op {
            Op::TypeVoid | Op::TypeFunction => Type::empty(id, Kind::Void),
            Op::TypeOpaque => Type::empty(id, Kind::Struct(Box::new([]))),
            Op::TypeBool => Type::scalar(id, Kind::Bool, I8),
            Op::TypeInt => match take(operands)? {
                [bits @ (8 | 16 | 32 | 64), signed] => {
                    Type::scalar(id, Kind::Int { signed: signed != 0 }, int_type(bits / 8))
                }
                [bits @ 1..64, 0] if self.is_kernel => {
                    self.has_odd_integers = true;
                    let holder = int_type(bits.div_ceil(8).next_power_of_two());
                    Type {
                        odd_bits: Some(bits),
                        ..Type::scalar(id, Kind::Int { signed: false }, holder)
                    }
                }
                [bits, _] => {
                    return Err(Problem::unsupported(format_args!("a {bits}-bit integer")));
                }
            },
            Op::TypeFloat => match operands {
                [16] => Type::scalar(id, Kind::Float, F16),
                &[16, encoding] if encoding == FPEncoding::BFloat16KHR as u32 => {
                    Type::scalar(id, Kind::BFloat, I16)
                }
                [32] => Type::scalar(id, Kind::Float, F32),
                [64] => Type::scalar(id, Kind::Float, F64),
                _ => return Err(Problem::unsupported("this float format")),
            },
            Op::TypeVector
            | Op::TypeMatrix
            | Op::TypeArray
            | Op::TypeRuntimeArray
            | Op::TypeCooperativeMatrixKHR => self.sequence(inst.op, id, operands)?,
            Op::TypeStruct => self.structure(id, operands)?,
            Op::TypePointer | Op::TypeForwardPointer => {
                let class = enumerant(take::<1>(operands)?[0], StorageClass::from_u32)?;
                let kind = Kind::Pointer { class, pointee: operands.get(1).copied().unwrap_or(0) };
                if let Def::Type(forward) = self.def(id)
                    && matches!(self.types[forward].kind, Kind::Pointer { pointee: 0, .. })
                {
                    self.types[forward].kind = kind;
                    return Ok(());
                }
                Type::scalar(id, kind, I64)
            }
            op @ (Op::TypeImage | Op::TypeSampledImage) => {
                self.declare_image_type(op, id, operands)?;
                Type::scalar(id, Kind::Opaque(op), I64)
            }
            op @ Op::TypeRayQueryKHR => {
                let size = genlift_dialect::QueryOp::bytes(QUERY_LEVELS);
                Type { size, ..Type::scalar(id, Kind::Opaque(op), I64) }
            }
            op => Type::scalar(id, Kind::Opaque(op), I64),
        };
        if ty.depth > limits::TYPE_NESTING {
            return Err(Problem::limit("the nesting of types", limits::TYPE_NESTING));
        }
        let ty = self.types.push(ty);
        self.define(id, Def::Type(ty))
    }

    fn sequence(&self, op: Op, id: Id, operands: &[u32]) -> Result<Type> {
        let element = self.type_of(take::<1>(operands)?[0])?;
        let inner = &self.types[element];
        let length = || take(operands).map(|[_, length]| length);
        let (shape, count) = match (op, &inner.kind) {
            (Op::TypeRuntimeArray, _) => (Shape::Array, 0),
            (Op::TypeArray, _) => (Shape::Array, self.integer(length()?)?),
            (Op::TypeVector, Kind::Bool | Kind::Int { .. } | Kind::Float | Kind::BFloat)
                if (2..=16).contains(&length()?) =>
            {
                (Shape::Vector, length()?.into())
            }
            (Op::TypeMatrix, Kind::Sequence { shape: Shape::Vector, count: 2..=4, .. })
                if (2..=4).contains(&length()?) =>
            {
                (Shape::Matrix, length()?.into())
            }
            (Op::TypeCooperativeMatrixKHR, Kind::Int { .. } | Kind::Float | Kind::BFloat)
                if inner.odd_bits.is_none() =>
            {
                let matrix = self.cooperative_matrix(inner.size, operands)?;
                (Shape::Cooperative(matrix), matrix.values() as u64)
            }
            _ => fail!("the element type or count is not allowed"),
        };
        let explicit =
            self.annotated(id).number(Decoration::ArrayStride).filter(|_| shape == Shape::Array);
        let stride = explicit.unwrap_or(inner.size);
        if stride < inner.size && explicit.is_some() && !self.holds_matrix(element) {
            fail!(
                "the array's stride of {stride} is less than its element's size of {}",
                inner.size
            );
        }
        // OpenCL aligns a vector to its size, which for three components is that of four.
        let aligned_vector = shape == Shape::Vector && self.is_kernel;
        let slots = if aligned_vector { count.next_power_of_two() } else { count };
        let size = checked_size(slots.saturating_mul(stride.into()).max(count))?;
        let size = if stride == 0 { 0 } else { size };
        Ok(Type {
            id,
            kind: Kind::Sequence { shape, element, count: count as u32, stride },
            size,
            align: if aligned_vector { size } else { inner.align },
            leaves: inner.leaves.saturating_mul(count as u32),
            scalar: inner.scalar,
            depth: inner.depth + 1,
            odd_bits: inner.odd_bits.filter(|_| shape == Shape::Vector),
            matrices: match shape {
                Shape::Cooperative(_) => Matrices::Alike(size),
                _ => inner.matrices,
            },
        })
    }

    fn cooperative_matrix(&self, element_bytes: u32, operands: &[u32]) -> Result<Matrix> {
        let [_, scope, rows, columns, role] = take(operands)?;
        if self.integer(scope)? != Scope::Subgroup as u64 {
            return Err(Problem::unsupported("a cooperative matrix whose scope is not Subgroup"));
        }
        let role = match enumerant(self.integer(role)? as u32, CooperativeMatrixUse::from_u32)? {
            CooperativeMatrixUse::MatrixAKHR => MatrixRole::A,
            CooperativeMatrixUse::MatrixBKHR => MatrixRole::B,
            CooperativeMatrixUse::MatrixAccumulatorKHR => MatrixRole::Accumulator,
        };
        let (rows, columns, most) =
            (self.integer(rows)?, self.integer(columns)?, Matrix::MAX_ELEMENTS);
        if !(1..=most.into()).contains(&rows.saturating_mul(columns)) {
            fail!("a {rows}x{columns} matrix is not supported: it can have 1 to {most} elements");
        }
        Ok(Matrix::new(role, [rows as u16, columns as u16], element_bytes as u8))
    }

    /// The kind of a scalar, or of a vector's or a cooperative matrix's elements.
    pub fn component(&self, ty: TypeRef) -> &Kind {
        match self.types[ty].kind {
            Kind::Sequence { element, .. } => &self.types[element].kind,
            ref kind => kind,
        }
    }

    pub fn is_bfloat(&self, ty: TypeRef) -> bool {
        matches!(self.component(ty), Kind::BFloat)
    }

    fn holds_matrix(&self, mut ty: TypeRef) -> bool {
        while let Kind::Sequence { shape: Shape::Array, element, .. } = self.types[ty].kind {
            ty = element;
        }
        matches!(self.types[ty].kind, Kind::Sequence { shape: Shape::Matrix, .. })
    }

    /// Whether it is a matrix, or arrays of them that all have strides.
    fn holds_spaced_matrix(&self, mut ty: TypeRef) -> bool {
        while let Kind::Sequence { shape: Shape::Array, element, .. } = self.types[ty].kind
            && self.annotated(self.types[ty].id).has(Decoration::ArrayStride)
        {
            ty = element;
        }
        matches!(self.types[ty].kind, Kind::Sequence { shape: Shape::Matrix, .. })
    }

    fn structure(&self, id: Id, member_types: &[Id]) -> Result<Type> {
        let member = |&id| {
            let (ty, matrix) = (self.type_of(id)?, MatrixLayout::default());
            Ok(Member {
                ty,
                offset: u32::MAX,
                first_leaf: 0,
                matrix,
                volatile: false,
                read_only: false,
            })
        };
        let mut members = member_types.iter().map(member).collect::<Result<Box<_>>>()?;
        for (index, decoration, operands) in self.annotated(id).all() {
            let Some(member) = index.and_then(|index| members.get_mut(index as usize)) else {
                continue;
            };
            match (decoration, operands) {
                (Decoration::Offset, &[offset]) => member.offset = offset,
                (Decoration::MatrixStride, &[stride]) => {
                    member.matrix.stride = checked_size(u64::from(stride) * 4)? / 4
                }
                (Decoration::RowMajor, _) => member.matrix.row_major = true,
                (Decoration::Volatile | Decoration::Coherent, _) => member.volatile = true,
                (Decoration::NonWritable, _) => member.read_only = true,
                _ => {}
            }
        }
        let packed = self.annotated(id).has(Decoration::CPacked);
        let mut ty = Type::empty(id, Kind::Void);
        for member in &mut members {
            // glslang leaves half a layout on the copies of a type that are for variables.
            if member.matrix.stride == 0 || !self.holds_spaced_matrix(member.ty) {
                member.matrix = MatrixLayout::default();
            }
            let inner = &self.types[member.ty];
            let align = if packed { 1 } else { inner.align };
            if member.offset == u32::MAX {
                member.offset = ty.size.next_multiple_of(align);
            }
            member.first_leaf = ty.leaves;
            ty.size = ty.size.max(checked_size(
                u64::from(member.offset) + self.extent(member.ty, member.matrix),
            )?);
            let is_alike = ty.depth == 0 || ty.matrices == inner.matrices;
            ty.matrices = if is_alike { inner.matrices } else { Matrices::Mixed };
            ty.align = ty.align.max(align);
            ty.leaves = ty.leaves.saturating_add(inner.leaves);
            ty.depth = ty.depth.max(inner.depth + 1);
        }
        Ok(Type { size: ty.size.next_multiple_of(ty.align), kind: Kind::Struct(members), ..ty })
    }

    /// The size of a member, which for a matrix depends on its layout.
    fn extent(&self, ty: TypeRef, matrix: MatrixLayout) -> u64 {
        match self.types[ty].kind {
            Kind::Sequence { shape: Shape::Matrix, element, count, .. } if matrix.stride != 0 => {
                u64::from(matrix.stride)
                    * u64::from(if matrix.row_major { self.types[element].leaves } else { count })
            }
            _ => self.types[ty].size.into(),
        }
    }

    /// The distance between the elements of a sequence, and the layout within each.
    pub fn stride(&self, ty: TypeRef, matrix: MatrixLayout) -> (u32, MatrixLayout) {
        let ty = &self.types[ty];
        match ty.kind {
            Kind::Sequence { shape: Shape::Matrix, .. } if matrix.row_major => {
                (ty.scalar.map_or(0, ir::Type::bytes), matrix)
            }
            Kind::Sequence { shape: Shape::Matrix, .. } if matrix.stride != 0 => {
                (matrix.stride, matrix)
            }
            Kind::Sequence { shape: Shape::Vector, .. } if matrix.row_major => {
                (matrix.stride, matrix)
            }
            Kind::Sequence { stride, .. } => (stride, matrix),
            _ => (ty.size, matrix),
        }
    }

    /// Where the leaves of `ty` lie in memory.
    pub fn leaves(&self, ty: TypeRef, matrix: MatrixLayout) -> Result<Leaves> {
        let mut leaves = Leaves::new();
        leaves.reserve(self.types[ty].value_leaves()?);
        self.collect_leaves(ty, 0, matrix, &mut leaves);
        Ok(leaves)
    }

    fn collect_leaves(&self, ty: TypeRef, offset: u32, matrix: MatrixLayout, leaves: &mut Leaves) {
        match &self.types[ty] {
            Type { leaves: 0, .. } => {}
            &Type { kind: Kind::Sequence { element, count, .. }, .. } => {
                let (stride, matrix) = self.stride(ty, matrix);
                for index in 0..count {
                    self.collect_leaves(
                        element,
                        offset.wrapping_add(index.wrapping_mul(stride)),
                        matrix,
                        leaves,
                    );
                }
            }
            Type { kind: Kind::Struct(members), .. } => {
                for member in members {
                    self.collect_leaves(
                        member.ty,
                        offset.wrapping_add(member.offset),
                        member.matrix,
                        leaves,
                    );
                }
            }
            &Type { scalar: Some(scalar), .. } => leaves.push((offset, scalar)),
            _ => {}
        }
    }

    /// The type of a composite's part, and the index of its first leaf.
    pub fn part(&self, ty: TypeRef, index: u32) -> Result<(TypeRef, u32)> {
        match &self.types[ty].kind {
            &Kind::Sequence { element, count, .. } if index < count => {
                Ok((element, self.types[element].leaves.saturating_mul(index)))
            }
            Kind::Struct(members) if (index as usize) < members.len() => {
                Ok((members[index as usize].ty, members[index as usize].first_leaf))
            }
            _ => fail!("type %{} has no part {index}", self.types[ty].id),
        }
    }

    pub fn part_count(&self, ty: TypeRef) -> usize {
        match &self.types[ty].kind {
            Kind::Sequence { count, .. } => *count as usize,
            Kind::Struct(members) => members.len(),
            _ => 0,
        }
    }

    /// As `pointee`, where other types are no fault.
    pub fn as_pointer(&self, ty: TypeRef) -> Option<(StorageClass, TypeRef)> {
        matches!(self.types[ty].kind, Kind::Pointer { .. }).then(|| self.pointee(ty).ok())?
    }

    /// A pointer type's storage class and pointee.
    pub fn pointee(&self, ty: TypeRef) -> Result<(StorageClass, TypeRef)> {
        match self.types[ty].kind {
            Kind::Pointer { class, pointee } => Ok((class, self.type_of(pointee)?)),
            _ => fail!("type %{} is not a pointer", self.types[ty].id),
        }
    }

    /// The type as OpenCL C or HLSL would spell it, for signatures.
    pub fn type_name(&self, ty: TypeRef) -> String {
        self.spell(ty, 4)
    }

    fn spell(&self, ty: TypeRef, depth: u32) -> String {
        let ty = &self.types[ty];
        let inner = |ty| if depth == 0 { "...".into() } else { self.spell(ty, depth - 1) };
        let by_size = |names: [&str; 4]| names[ty.size.trailing_zeros() as usize].to_owned();
        match &ty.kind {
            Kind::Void => "void".into(),
            Kind::Bool => "bool".into(),
            Kind::Int { signed: false } if !self.is_kernel => {
                by_size(["uchar", "ushort", "uint", "ulong"])
            }
            Kind::Int { .. } => by_size(["char", "short", "int", "long"]),
            Kind::Float => by_size(["", "half", "float", "double"]),
            Kind::BFloat => "bfloat16".into(),
            &Kind::Sequence { shape, element, count, .. } => match shape {
                Shape::Vector => format!("{}{count}", inner(element)),
                Shape::Matrix => format!("{}x{count}", inner(element)),
                Shape::Cooperative(it) => format!("{}<{}x{}>", inner(element), it.rows, it.columns),
                Shape::Array if count == 0 => format!("{}[]", inner(element)),
                Shape::Array => format!("{}[{count}]", inner(element)),
            },
            // A block with one member is only that member's wrapper.
            Kind::Struct(members) if members.len() == 1 && !self.is_kernel => inner(members[0].ty),
            Kind::Struct(_) => self
                .annotated(ty.id)
                .name()
                .map_or("struct".into(), |name| name.replace("struct.", "")),
            &Kind::Pointer { pointee, .. } => {
                self.type_of(pointee).map_or("void".into(), inner) + "*"
            }
            Kind::Opaque(_) if let Some(name) = self.image_type_name(ty.id) => name,
            Kind::Opaque(Op::TypeAccelerationStructureKHR) => "accelerationStructure".into(),
            Kind::Opaque(op) => format!("{op:?}_t").replace("Type", "").to_lowercase(),
        }
    }
}

/// The integer type of 1, 2, 4 or 8 bytes.
pub(crate) fn int_type(bytes: u32) -> ir::Type {
    match bytes {
        1 => I8,
        2 => I16,
        4 => I32,
        _ => I64,
    }
}

fn checked_size(bytes: u64) -> Result<u32> {
    if bytes > limits::TYPE_BYTES {
        return Err(Problem::limit("the type's size in bytes", limits::TYPE_BYTES));
    }
    Ok(bytes as u32)
}
