//! The kernel's parameters, and its accesses to every address space.

use super::{Generator, TYPES};
use cranelift_codegen::ir::condcodes::IntCC;
use cranelift_codegen::ir::types::{F16, F32, I8, I16, I32, I64};
use cranelift_codegen::ir::{InstBuilder, StackSlot, StackSlotData, StackSlotKind, Type, Value};
use genlift_dialect::{
    Access, AtomicOp, Binding, Builtin, Fence, Image, ImageAccess, ImageShape, Input, Intrinsic,
    Param, ParamIndex, ParamKind, Resource, Scope, Space,
};
use genlift_filetests::{Argument, Launch};

/// The bytes that one work-item owns in each memory.
pub(super) const CELL: u32 = 32;
const VALUE_BYTES: u32 = 24;

const RESULTS: ParamIndex = ParamIndex(0);
const CONSTANTS: ParamIndex = ParamIndex(1);
const UNIFORMS: ParamIndex = ParamIndex(2);
const VALUE: ParamIndex = ParamIndex(3);
const COUNTERS: ParamIndex = ParamIndex(4);
const LOCAL: ParamIndex = ParamIndex(5);
const POINTERS: [ParamIndex; 2] = [ParamIndex(6), ParamIndex(7)];
const STORAGE: [ParamIndex; 2] = [ParamIndex(8), ParamIndex(9)];

/// Each shared counter is updated by one of these, so the order does not matter.
const COMMUTING: [AtomicOp; 5] =
    [AtomicOp::Add, AtomicOp::Xor, AtomicOp::UMax, AtomicOp::SMin, AtomicOp::Or];

#[derive(Clone, Copy, PartialEq)]
enum Memory {
    Storage(ParamIndex),
    Global(ParamIndex),
    StaticLocal,
    LocalArgument,
    Private(StackSlot),
    /// Either storage buffer, as an array of two.
    Indexed,
    /// One of two others, through a generic pointer.
    Generic,
    /// The cell that a subroutine's argument points to.
    Passed(Space, Value),
}

impl Memory {
    /// Its space, if a pointer says all about a place in it.
    fn space(self) -> Option<Space> {
        match self {
            Self::Storage(_) | Self::Indexed => None,
            Self::Global(_) => Some(Space::Global),
            Self::StaticLocal | Self::LocalArgument => Some(Space::Local),
            Self::Private(_) => Some(Space::Private),
            Self::Generic => Some(Space::Generic),
            Self::Passed(space, _) => Some(space),
        }
    }
}

#[derive(Default)]
pub(super) struct Layout {
    /// The writable memories that this kernel uses. They are few, so that its accesses meet.
    memories: Vec<Memory>,
    /// Offsets that were used, so that they come again.
    offsets: Vec<u32>,
    pub has_wide_buffer_atomic: bool,
}

impl Layout {
    pub fn has(&self, space: Space) -> bool {
        self.memories.iter().any(|it| it.space() == Some(space))
    }
}

/// An address, and the element of an array of buffers.
pub(super) struct Pointer {
    pub space: Space,
    pub address: Value,
    pub element: Option<Value>,
}

impl Generator<'_> {
    pub(super) fn declare_memory(&mut self, items: u32, locals: u32) -> Launch {
        let mut random = fastrand::Rng::with_seed(self.below(256).into());
        // Small numbers make branches go both ways, and floats finite.
        let mut bytes = |count: u32| -> Vec<u8> {
            let word = |_| match random.u8(..4) {
                0 => random.u32(..),
                1 => (random.f32() * 64.0 - 32.0).to_bits(),
                _ => random.i32(-2..12) as u32,
            };
            (0..count / 4).map(word).flat_map(u32::to_le_bytes).collect()
        };
        let mut buffers = vec![
            vec![0; (8 * locals * items) as usize],
            bytes(CELL * items),
            vec![0; 8 * COMMUTING.len()],
        ];
        let (same_pointers, same_storage, pointer_is_storage) =
            (self.one_in(2), self.one_in(3), self.one_in(3));
        let mut writable = |shared: Option<usize>| {
            shared.unwrap_or_else(|| {
                buffers.push(bytes(CELL * items));
                buffers.len() - 1
            })
        };
        let first = writable(None);
        let second = writable(same_pointers.then_some(first));
        let third = writable(pointer_is_storage.then_some(second));
        let fourth = writable(same_storage.then_some(third));
        let storage = |binding, aliased| {
            let mut resource = Resource::new(0, binding);
            resource.aliased = aliased;
            ParamKind::Storage(resource)
        };
        let (kinds, arguments): (Vec<_>, _) = [
            (storage(0, false), Argument::Buffer(0)),
            (ParamKind::Constant, Argument::Buffer(1)),
            (ParamKind::Uniform(Resource::new(0, 1)), Argument::Buffer(1)),
            (ParamKind::Value { size: VALUE_BYTES }, Argument::Bytes(bytes(VALUE_BYTES))),
            (ParamKind::Global, Argument::Buffer(2)),
            (ParamKind::Local { align: 16 }, Argument::Local(CELL * self.group_size)),
            (ParamKind::Global, Argument::Buffer(first)),
            (ParamKind::Global, Argument::Buffer(second)),
            (storage(2, same_storage), Argument::Buffer(third)),
            (storage(3, same_storage), Argument::Buffer(fourth)),
            (
                ParamKind::Image(Image::new(ImageShape::D2Array, ImageAccess::Read)),
                Argument::Texture,
            ),
            (ParamKind::Sampler, Argument::Sampler),
        ]
        .into_iter()
        .unzip();
        self.interface.params = kinds.into_iter().map(Param::new).collect();
        self.interface.local_bytes = CELL * self.group_size;
        self.choose_memories();
        Launch { items, group_size: self.group_size, arguments, buffers }
    }

    fn choose_memories(&mut self) {
        for _ in 0..=self.below(5) {
            let memory = match self.below(9) {
                0 | 1 => Memory::Storage(self.pick(&STORAGE)),
                2 | 3 => Memory::Global(self.pick(&POINTERS)),
                4 => Memory::StaticLocal,
                5 => Memory::LocalArgument,
                6 => self.stack_slot(),
                7 => Memory::Indexed,
                _ => Memory::Generic,
            };
            self.add_memory(memory);
        }
    }

    fn stack_slot(&mut self) -> Memory {
        let slot = StackSlotData::new(StackSlotKind::ExplicitSlot, CELL, 4);
        Memory::Private(self.b.create_sized_stack_slot(slot))
    }

    fn add_memory(&mut self, memory: Memory) {
        self.memory.memories.push(memory);
        if matches!(memory, Memory::StaticLocal | Memory::LocalArgument | Memory::Private(_)) {
            let id = self.id(Builtin::GlobalId);
            let first = i64::from(self.frame.depth) << 8;
            let words: Vec<_> = (0..CELL / 4)
                .map(|word| self.b.ins().iadd_imm_u(id, first + i64::from(word)))
                .collect();
            let cell = self.cell(memory, false);
            self.access(Intrinsic::Store(Access::new(cell.space, 16)), &cell, &words, &[]);
        }
    }

    /// A subroutine has what it can name of its caller's memories, what it is `passed`, and maybe a slot.
    pub(super) fn inherit_memory(&mut self, caller: &Layout, passed: Option<(Space, Value)>) {
        use Memory::*;
        let named = |it: &Memory| !matches!(it, StaticLocal | Private(_) | Passed(..));
        let passed = passed.map(|(space, address)| Passed(space, address));
        let named = caller.memories.iter().copied().filter(named);
        self.memory.memories = named.chain(passed).chain(passed).collect();
        self.memory.offsets.clone_from(&caller.offsets);
        if self.memory.memories.is_empty() || self.one_in(2) {
            let slot = self.stack_slot();
            self.add_memory(slot);
        }
    }

    pub(super) fn some_space(&mut self) -> Option<Space> {
        self.pick(&self.memory.memories.clone()).space()
    }

    /// The address of a cell in a space that the layout [has](Layout::has).
    pub(super) fn cell_in(&mut self, space: Space) -> Value {
        let mut memories = self.memory.memories.clone();
        memories.retain(|it| it.space() == Some(space));
        let memory = self.pick(&memories);
        self.cell(memory, false).address
    }

    /// The start of this work-item's cell, or of its neighbour's in the group.
    fn cell(&mut self, memory: Memory, neighbours: bool) -> Pointer {
        let (own, mut local) = (self.id(Builtin::GlobalId), self.id(Builtin::LocalId));
        let mut global = own;
        if neighbours {
            let (first, last) =
                (self.b.ins().isub(own, local), self.with_bits(I32, (self.group_size - 1).into()));
            local = self.b.ins().isub(last, local);
            global = self.b.ins().iadd(first, local);
        }
        let [global, local] =
            [global, local].map(|id| self.b.ins().imul_imm_u(id, i64::from(CELL)));
        let (space, address) = match memory {
            Memory::Storage(param) => (Space::Storage(Binding::Direct(param)), global),
            Memory::Global(param) => (Space::Global, self.past_pointer(param, global)),
            Memory::StaticLocal => (Space::Local, local),
            Memory::LocalArgument => {
                let start = self.input(Input::Argument { param: LOCAL, offset: 0 }, I32);
                (Space::Local, self.b.ins().iadd(start, local))
            }
            Memory::Private(slot) => (Space::Private, self.b.ins().stack_addr(I32, slot, 0)),
            Memory::Passed(space, address) => (space, address),
            Memory::Indexed => {
                let element = self.expression(I32);
                let element = Some(self.b.ins().band_imm_u(element, 1));
                return Pointer {
                    space: Space::Storage(Binding::Indexed { first: STORAGE[0], count: 2 }),
                    address: global,
                    element,
                };
            }
            Memory::Generic => {
                let [first, second] = [(); 2].map(|()| self.generic_cell(neighbours));
                let cond = self.condition(0);
                (Space::Generic, self.b.ins().select(cond, first, second))
            }
        };
        Pointer { space, address, element: None }
    }

    fn generic_cell(&mut self, neighbours: bool) -> Value {
        let castable = |memory: &&Memory| memory.space().is_some_and(|it| it != Space::Generic);
        let memories: Vec<_> = self
            .memory
            .memories
            .iter()
            .filter(castable)
            .copied()
            .chain([Memory::Global(POINTERS[0])])
            .collect();
        let memory = self.pick(&memories);
        let cell = self.cell(memory, neighbours);
        self.call(Intrinsic::ToGeneric(cell.space), &[cell.address], &[I64])[0]
    }

    fn past_pointer(&mut self, param: ParamIndex, offset: Value) -> Value {
        let (base, offset) = (
            self.input(Input::Argument { param, offset: 0 }, I64),
            self.b.ins().uextend(I64, offset),
        );
        self.b.ins().iadd(base, offset)
    }

    pub(super) fn some_cell(&mut self, neighbours: bool) -> Pointer {
        let memory = self.pick(&self.memory.memories.clone());
        self.cell(memory, neighbours)
    }

    /// Moves `pointer` to a multiple of `align` that leaves room for `size` bytes in the cell.
    fn step_into(&mut self, pointer: &mut Pointer, size: u32, align: u32) {
        let places = (CELL - size) / align + 1;
        let offset = if !self.locals.is_empty() && self.one_in(4) {
            let index = self.expression(I32);
            let index = self.b.ins().band_imm_u(index, (1 << places.ilog2()) - 1);
            self.b.ins().imul_imm_u(index, i64::from(align))
        } else {
            let new = self.below(CELL);
            self.memory.offsets.push(new);
            let offset = self.pick(&self.memory.offsets.clone()) / align % places * align;
            self.with_bits(I32, offset.into())
        };
        let offset = if self.ty(pointer.address) == I64 {
            self.b.ins().uextend(I64, offset)
        } else {
            offset
        };
        pointer.address = self.b.ins().iadd(pointer.address, offset);
    }

    pub(super) fn access(
        &mut self,
        intrinsic: Intrinsic,
        pointer: &Pointer,
        values: &[Value],
        results: &[Type],
    ) -> Vec<Value> {
        let args: Vec<_> = [pointer.address]
            .into_iter()
            .chain(values.iter().copied())
            .chain(pointer.element)
            .collect();
        self.call(intrinsic, &args, results)
    }

    /// A place in `cell` for a scalar or vector of any type and alignment.
    fn somewhere_in(&mut self, cell: &mut Pointer, ty: Type) -> (Access, Vec<Type>) {
        let count = self.pick(&[1, 1, 1, 2, 3, 4, 7, 16]).min(CELL / ty.bytes());
        let align = self.pick(&[ty.bytes(), ty.bytes(), ty.bytes(), 16, 4, 2, 1]);
        self.step_into(cell, count * ty.bytes(), align);
        (Access::new(cell.space, align).with_volatile(self.one_in(12)), vec![ty; count as usize])
    }

    pub(super) fn argument(&mut self, ty: Type) -> Value {
        let offset = ty.bytes() * self.below(VALUE_BYTES / ty.bytes());
        self.input(Input::Argument { param: VALUE, offset }, ty)
    }

    pub(super) fn load_input(&mut self, ty: Type) -> Value {
        let id = self.id(if self.wants_uniform { Builtin::GroupId } else { Builtin::GlobalId });
        let offset = self.b.ins().imul_imm_u(id, i64::from(CELL));
        let mut cell = match self.one_in(2) {
            false => Pointer {
                space: Space::Uniform(Binding::Direct(UNIFORMS)),
                address: offset,
                element: None,
            },
            true => Pointer {
                space: Space::Constant,
                address: self.past_pointer(CONSTANTS, offset),
                element: None,
            },
        };
        // An index here would recurse without end.
        let locals = std::mem::take(&mut self.locals);
        let (access, types) = self.somewhere_in(&mut cell, ty);
        self.locals = locals;
        let values = self.access(Intrinsic::Load(access), &cell, &[], &types);
        self.pick(&values)
    }

    fn load_from(&mut self, mut cell: Pointer) {
        let ty = self.pick(&TYPES);
        let (access, types) = self.somewhere_in(&mut cell, ty);
        for value in
            self.access(Intrinsic::Load(access), &cell, &[], &types).into_iter().rev().take(4)
        {
            if !self.one_in(4) {
                self.keep(value);
            }
        }
    }

    pub(super) fn load(&mut self) {
        let cell = self.some_cell(false);
        self.load_from(cell);
    }

    pub(super) fn store(&mut self) {
        let (mut cell, ty) = (self.some_cell(false), self.pick(&TYPES));
        let (access, types) = self.somewhere_in(&mut cell, ty);
        let distinct = (0..types.len().min(4)).map(|_| {
            let value = self.expression(ty);
            self.defined(value)
        });
        let values: Vec<_> =
            distinct.collect::<Vec<_>>().into_iter().cycle().take(types.len()).collect();
        self.access(Intrinsic::Store(access), &cell, &values, &[]);
    }

    /// Stores to one memory, then at the same offset to another, which may be the same memory, and
    /// loads the first again.
    pub(super) fn overwrite(&mut self) {
        let (ty, offset) = (self.pick(&[I32, I64]), 8 * self.below(CELL / 8));
        let shareable = [POINTERS.map(Memory::Global), STORAGE.map(Memory::Storage)].concat();
        let mut cells = [(); 2].map(|()| {
            let memory = self.pick(&shareable);
            if self.one_in(4) { self.some_cell(false) } else { self.cell(memory, false) }
        });
        for cell in &mut cells {
            cell.address = self.b.ins().iadd_imm_u(cell.address, i64::from(offset));
            let value = self.expression(ty);
            self.access(Intrinsic::Store(Access::new(cell.space, 8)), cell, &[value], &[]);
        }
        let value =
            self.access(Intrinsic::Load(Access::new(cells[0].space, 8)), &cells[0], &[], &[ty])[0];
        self.keep(value);
    }

    /// Loads and stores that could share a message, were it not for those between them.
    pub(super) fn neighbouring_accesses(&mut self) {
        let (cells, usual) = ([(); 2].map(|()| self.some_cell(false)), self.pick(&[I32, I8, I16]));
        let (mut at, mut stores) = (self.below(CELL), self.one_in(2));
        for _ in 0..2 + self.below(9) {
            let ty = if self.one_in(5) { self.pick(&[I8, I16, F16, F32]) } else { usual };
            at = at.next_multiple_of(ty.bytes()) % CELL;
            let cell = &cells[usize::from(self.one_in(8))];
            let address = self.b.ins().iadd_imm_u(cell.address, i64::from(at));
            let (place, access) =
                (Pointer { address, ..*cell }, Access::new(cell.space, ty.bytes()));
            if stores {
                let value = self.expression(ty);
                let value = self.defined(value);
                self.access(Intrinsic::Store(access), &place, &[value], &[]);
            } else {
                let value = self.access(Intrinsic::Load(access), &place, &[], &[ty])[0];
                self.mix_in(value);
            }
            stores ^= self.one_in(8);
            at += ty.bytes() * self.pick(&[1, 1, 1, 1, 1, 0, 2, CELL - 1]);
        }
    }

    /// A row of dwords that all lanes read, which may run past the buffer's end.
    pub(super) fn shared_row(&mut self) {
        let (group, stride) = (self.id(Builtin::GroupId), self.pick(&[0, 4, 32, 64]));
        let (start, space) =
            (self.b.ins().imul_imm_u(group, stride), Space::Uniform(Binding::Direct(UNIFORMS)));
        let mut at = self.pick(&[0, 0, 4, 32]);
        for _ in 0..2 + self.below(8) {
            let types = vec![I32; self.pick(&[4, 4, 2, 1])];
            let address = self.b.ins().iadd_imm_u(start, at);
            for value in self.call(Intrinsic::Load(Access::new(space, 4)), &[address], &types) {
                self.mix_in(value);
            }
            at += 4 * types.len() as i64;
        }
    }

    pub(super) fn read_neighbour(&mut self) {
        let barrier = |this: &mut Self| {
            for intrinsic in [
                Intrinsic::Fence(Fence::Local),
                Intrinsic::Fence(Fence::Subgroup),
                Intrinsic::Fence(Fence::Global(Scope::Workgroup)),
                Intrinsic::Barrier,
            ] {
                this.call(intrinsic, &[], &[]);
            }
        };
        barrier(self);
        let cell = self.some_cell(true);
        self.load_from(cell);
        barrier(self);
    }

    pub(super) fn atomic(&mut self) {
        if self.one_in(2) {
            return self.count();
        }
        let mut cell = self.some_cell(false);
        let may_need_lock = matches!(cell.space, Space::Local | Space::Generic);
        let ty = if may_need_lock && self.is_subroutine() { I32 } else { self.pick(&[I32, I64]) };
        self.memory.has_wide_buffer_atomic |= ty == I64 && cell.space.binding().is_some();
        self.step_into(&mut cell, ty.bytes(), ty.bytes());
        let integer_ops: Vec<_> =
            AtomicOp::ALL.iter().copied().filter(|op| !op.is_float()).collect();
        let op = self.pick(&integer_ops);
        let operands: Vec<_> = (0..op.operands()).map(|_| self.expression(ty)).collect();
        let mut old = self.access(Intrinsic::Atomic(op, cell.space), &cell, &operands, &[ty])[0];
        if ty == I32 && self.one_in(4) {
            let [first, second] =
                [3.5f32, -0.25].map(|number| self.with_bits(F32, number.to_bits().into()));
            let op = self.pick(&[AtomicOp::FAdd, AtomicOp::FMin, AtomicOp::FMax]);
            self.access(Intrinsic::Store(Access::new(cell.space, 4)), &cell, &[first], &[]);
            old = self.access(Intrinsic::Atomic(op, cell.space), &cell, &[second], &[F32])[0];
        }
        self.keep(old);
    }

    /// Updates a counter that all work-items share, at once or in a compare-and-swap loop.
    fn count(&mut self) {
        let counter = self.below(COMMUTING.len() as u32);
        let (op, ty) = (COMMUTING[counter as usize], if counter == 1 { I64 } else { I32 });
        let offset = self.with_bits(I32, (8 * counter).into());
        let (address, amount) = (self.past_pointer(COUNTERS, offset), self.expression(ty));
        if op != AtomicOp::Add || self.one_in(2) {
            self.call(Intrinsic::Atomic(op, Space::Global), &[address, amount], &[ty]);
            return;
        }
        let (guess, zero) = (self.b.declare_var(ty), self.with_bits(ty, 0));
        self.b.def_var(guess, zero);
        let [retry, done] = [(); 2].map(|()| self.b.create_block());
        self.b.ins().jump(retry, &[]);
        self.b.switch_to_block(retry);
        let expected = self.b.use_var(guess);
        let sum = self.b.ins().iadd(expected, amount);
        let found = self.call(
            Intrinsic::Atomic(AtomicOp::CompareExchange, Space::Global),
            &[address, expected, sum],
            &[ty],
        )[0];
        self.b.def_var(guess, found);
        let swapped = self.b.ins().icmp(IntCC::Equal, found, expected);
        self.b.ins().brif(swapped, done, &[], retry, &[]);
        self.b.switch_to_block(done);
    }

    pub(super) fn store_locals(&mut self) {
        let id = self.id(Builtin::GlobalId);
        let row = self.b.ins().imul_imm_u(id, 8 * self.locals.len() as i64);
        let store = Intrinsic::Store(Access::new(Space::Storage(Binding::Direct(RESULTS)), 8));
        for (offset, local) in (0..).step_by(8).zip(self.locals.clone()) {
            let value = self.b.use_var(local.variable);
            let (address, value) = (self.b.ins().iadd_imm_u(row, offset), self.defined(value));
            self.call(store, &[address, value], &[]);
        }
    }
}
