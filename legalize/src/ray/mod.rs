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
    /// It starts on a line, so an offset within a line needs no carry.
    is_on_line: bool,
}

impl Region {
    fn globals(e: &Editor<'_>) -> Self {
        Self::line(e.call_for(I64, Intrinsic::Ray(RayOp::Input(RayInput::GlobalPointer)), &[]))
    }

    /// Nothing writes the globals or an acceleration structure during a launch.
    fn constant(start: Value) -> Self {
        Self { space: Space::Constant, start, is_on_line: false }
    }

    /// Constant memory from the start of a line.
    fn line(start: Value) -> Self {
        Self { is_on_line: true, ..Self::constant(start) }
    }

    fn stack(e: &Editor<'_>, pointer: StackPointer) -> Self {
        let space = Space::Stack(match pointer {
            StackPointer::Async => StackSpace::Async,
            StackPointer::HotZone => StackSpace::HotZone,
            _ => StackSpace::Software,
        });
        let start = e.call_for(I64, Intrinsic::Ray(RayOp::Pointer(pointer)), &[]);
        Self { space, start, is_on_line: pointer == StackPointer::Async }
    }

    fn address(self, e: &Editor<'_>, offset: u32) -> Value {
        let within = if self.is_on_line { offset % (1 << layout::LINE_SHIFT) } else { 0 };
        let line = if offset == within {
            self.start
        } else {
            e.add(self.start, i64::from(offset - within))
        };
        if within == 0 { line } else { e.or(line, i64::from(within)) }
    }

    fn load(self, e: &Editor<'_>, offset: u32, types: &[Type]) -> Values {
        e.call(Intrinsic::Load(Access::new(self.space, 4)), &[self.address(e, offset)], types)
    }

    fn dword(self, e: &Editor<'_>, offset: u32) -> Value {
        self.load(e, offset, &[I32])[0]
    }

    fn qword(self, e: &Editor<'_>, offset: u32) -> Value {
        let halves = self.load(e, offset, &[I32; 2]);
        e.concat(halves[0], halves[1])
    }

    fn store(self, e: &Editor<'_>, offset: u32, dwords: &[Value]) {
        for (offset, chunk) in (offset..).step_by(16).zip(dwords.chunks(4)) {
            let args: Values = [self.address(e, offset)].iter().chain(chunk).copied().collect();
            e.call(Intrinsic::Store(Access::new(self.space, 4)), &args, &[]);
        }
    }
}
