//! Ray-tracing stages to bindless threads.

mod alignment;
mod built_ins;
mod calls;
mod continuations;
mod finalize;
mod layout;
mod liveness;
mod part;

pub use continuations::split_ray_stages;
pub(crate) use finalize::finalize_bindless_thread;

use crate::editor::{Editor, Values};
use cranelift_codegen::ir::types::{I32, I64};
use cranelift_codegen::ir::{Type, Value};
use genlift_dialect::{Access, Intrinsic, RayInput, RayOp, Space, StackPointer, StackSpace};

/// An address, with the space that it is in.
#[derive(Clone, Copy)]
struct Region {
    space: Space,
    start: Value,
}

impl Region {
    fn globals(e: &Editor<'_>) -> Self {
        Self::constant(e.call_for(I64, Intrinsic::Ray(RayOp::Input(RayInput::GlobalPointer)), &[]))
    }

    /// Nothing writes the globals or an acceleration structure during a launch.
    fn constant(start: Value) -> Self {
        Self { space: Space::Constant, start }
    }

    fn stack(e: &Editor<'_>, pointer: StackPointer) -> Self {
        let space = Space::Stack(match pointer {
            StackPointer::Async => StackSpace::Async,
            StackPointer::HotZone => StackSpace::HotZone,
            _ => StackSpace::Software,
        });
        Self { space, start: e.call_for(I64, Intrinsic::Ray(RayOp::Pointer(pointer)), &[]) }
    }

    fn address(self, e: &Editor<'_>, offset: u32) -> Value {
        if offset == 0 { self.start } else { e.add(self.start, i64::from(offset)) }
    }

    fn load(self, e: &Editor<'_>, offset: u32, types: &[Type]) -> Values {
        e.call(Intrinsic::Load(Access::new(self.space, 4)), &[self.address(e, offset)], types)
    }

    fn dword(self, e: &Editor<'_>, offset: u32) -> Value {
        self.load(e, offset, &[I32])[0]
    }

    fn qword(self, e: &Editor<'_>, offset: u32) -> Value {
        self.load(e, offset, &[I64])[0]
    }

    fn store(self, e: &Editor<'_>, offset: u32, dwords: &[Value]) {
        for (offset, chunk) in (offset..).step_by(16).zip(dwords.chunks(4)) {
            let args: Values = [self.address(e, offset)].iter().chain(chunk).copied().collect();
            e.call(Intrinsic::Store(Access::new(self.space, 4)), &args, &[]);
        }
    }
}
