//! The shader dialect of Cranelift IR that genlift's stages share.
//!
//! A [`Kernel`] is a CLIF function that describes one work-item, and an [`Interface`] that says
//! what its entry parameters hold. CLIF opcodes keep CLIF's meaning, except that nothing traps:
//! where CLIF would, the result is some value. All values are scalars.
//!
//! What CLIF cannot say is an [`Intrinsic`]: a `call` to a reserved name. Memory accesses are
//! intrinsics too, because CLIF's own carry no address space and have no three-lane form.
//!
//! The few enums that are exhaustive are closed sets, which the back end must match in full. A new
//! operation comes as a new [`Intrinsic`].

mod body;
#[doc(hidden)]
pub mod build;
#[doc(hidden)]
pub mod dominators;
#[doc(hidden)]
pub mod edges;
mod error;
mod image;
mod image_text;
mod interface;
mod intrinsic;
mod kernel;
mod library;
mod matrix;
mod matrix_text;
mod memory;
mod named;
#[doc(hidden)]
pub mod operands;
mod program;
mod ray;
mod spelling;
mod subroutine;
mod target;
mod text;
#[doc(hidden)]
pub mod value_set;
#[doc(hidden)]
pub mod variance;
mod verify;

pub use body::{Body, Intrinsics, constant_bits};
pub use cranelift_codegen::ir;
pub use error::Error;
pub use image::{
    Addressing, Image, ImageAccess, ImageQuery, ImageShape, Layout, LiteralSampler, Sample,
    SampleKind, SampleOperands, Sampler, SamplerMessage, Slot, TexelOp, Texture,
};
pub use interface::{
    Axis, Builtin, Input, Interface, Param, ParamIndex, ParamKind, Qualifiers, Resource, VmeQuery,
};
pub use intrinsic::{
    ByteSigns, Effect, Extension, GroupOp, Intrinsic, MathOp, SubgroupOp, UnrollHint, WideOp,
};
pub use kernel::Kernel;
pub use library::{Helper, Library, RoutineName};
pub use matrix::{
    Factor, Matrix, MatrixOp, MatrixOrder, MatrixRole, MatrixShape, MatrixTransfer, Rectangle,
    RectangleKind,
};
pub use memory::{
    Access, AliasScopes, AtomicOp, Binding, Fence, MAX_COMPONENTS, NULL_OFFSET, Scope, Space,
    StackSpace, generic_tag,
};
pub use program::{Data, DataPointer, DataSymbol, Program, Section};
pub use ray::{QueryOp, RayInput, RayOp, RayValue, StackPointer, Stage};
pub use subroutine::CallOp;
pub use target::{Capabilities, Target};
