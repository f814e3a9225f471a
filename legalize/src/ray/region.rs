//! The places that ray tracing reads and writes.

use super::layout::LINE_SHIFT;
use crate::editor::{Build, Editor, Values};
use cranelift_codegen::ir::types::{I32, I64};
use cranelift_codegen::ir::{Type, Value};
use genlift_dialect::{Access, Intrinsic, RayInput, RayOp, Space, StackPointer, StackSpace};

/// An address, with the space that it is in.
#[derive(Clone, Copy)]
pub(super) struct Region {
    pub space: Space,
    pub start: Value,
    /// It divides `start`, so a smaller offset needs no carry.
    align: u32,
    offset: u32,
}

impl Region {
    pub fn new(space: Space, start: Value) -> Self {
        Self { space, start, align: 1, offset: 0 }
    }

    /// Constant memory from the start of a line. Nothing writes the globals or an acceleration
    /// structure during a launch.
    pub fn line(start: Value) -> Self {
        Self { align: 1 << LINE_SHIFT, ..Self::new(Space::Constant, start) }
    }

    pub fn globals(e: &Editor<'_>) -> Self {
        Self::line(e.call_for(I64, Intrinsic::Ray(RayOp::Input(RayInput::GlobalPointer)), &[]))
    }

    pub fn query_globals(e: &Editor<'_>) -> Self {
        Self::line(e.call_for(I64, Intrinsic::Ray(RayOp::Input(RayInput::QueryGlobals)), &[]))
    }

    pub fn stack(e: &Editor<'_>, pointer: StackPointer) -> Self {
        let (space, align) = match pointer {
            StackPointer::Async => (StackSpace::Async, 1 << LINE_SHIFT),
            StackPointer::Sync => (StackSpace::Sync, 1 << LINE_SHIFT),
            StackPointer::HotZone => (StackSpace::HotZone, 1),
            _ => (StackSpace::Software, 1),
        };
        let start = e.call_for(I64, Intrinsic::Ray(RayOp::Pointer(pointer)), &[]);
        Self { align, ..Self::new(Space::Stack(space), start) }
    }

    /// Its offsets become sums, which cost nothing where a message adds them.
    pub fn with_sums(self) -> Self {
        Self { align: 1, ..self }
    }

    /// What lies `offset` bytes on.
    pub fn at(self, offset: u32) -> Self {
        Self { offset: self.offset + offset, ..self }
    }

    /// What lies as many bytes on as the `i32` says, a multiple of `unit`.
    pub fn after(self, e: &Editor<'_>, bytes: Value, unit: u32) -> Self {
        let start = e.iadd(self.start, e.resize(e.ty(self.start), bytes));
        Self { start, align: self.align.min(unit), ..self }
    }

    /// The same for a place within the region's first line.
    pub fn within(self, e: &Editor<'_>, bytes: Value) -> Self {
        Self::new(self.space, e.or(self.start, e.resize(I64, bytes)))
    }

    /// Element `index` of an array that starts here.
    pub fn element(self, e: &Editor<'_>, index: Value, mask: i64, shift: i64) -> Self {
        match e.bits_of(index) {
            Some(index) => self.at(((index as i64 & mask) << shift) as u32),
            None => self.after(e, e.shl(e.and(index, mask), shift), 1 << shift),
        }
    }

    pub fn address(self, e: &Editor<'_>, offset: u32) -> Value {
        let offset = self.offset + offset;
        let within = offset % self.align;
        let line = match offset - within {
            0 => self.start,
            lines => e.iadd(self.start, i64::from(lines)),
        };
        if within == 0 { line } else { e.or(line, i64::from(within)) }
    }

    pub fn load(self, e: &Editor<'_>, offset: u32, types: &[Type]) -> Values {
        e.call(Intrinsic::Load(Access::new(self.space, 4)), &[self.address(e, offset)], types)
    }

    pub fn dword(self, e: &Editor<'_>, offset: u32) -> Value {
        self.load(e, offset, &[I32])[0]
    }

    pub fn qword(self, e: &Editor<'_>, offset: u32) -> Value {
        let halves = self.load(e, offset, &[I32; 2]);
        e.concat(halves[0], halves[1])
    }

    pub fn store(self, e: &Editor<'_>, offset: u32, dwords: &[Value]) {
        for (offset, chunk) in (offset..).step_by(16).zip(dwords.chunks(4)) {
            let args: Values = [self.address(e, offset)].iter().chain(chunk).copied().collect();
            e.call(Intrinsic::Store(Access::new(self.space, 4)), &args, &[]);
        }
    }
}
