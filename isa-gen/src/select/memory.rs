//! Loads, stores, atomics, fences and barriers.

use super::{Form, Held, Selector};
use crate::hardware::SCRATCH_DESCRIPTOR;
use crate::mir::{Arg, Half, Inst, Layout, Memory, Op, Order, Place, TupleData};
use cranelift_codegen::ir::{Value, types};
use genlift_asm::message::{self, Cache, DataSize, Lsc, LscOp, Surface};
use genlift_asm::{Alu, Type};
use genlift_dialect::{Access, AtomicOp, Binding, Intrinsic, ParamKind, Space};
use smallvec::{SmallVec, smallvec};

const MAX_COMPONENTS: usize = 4;
/// The longer loads that the load/store cache serves for a whole thread.
const BLOCK_COMPONENTS: [usize; 2] = [8, 16];

pub(super) fn memory_of(space: Space) -> Memory {
    match space {
        Space::Local => Memory::Local,
        Space::Private => Memory::Private,
        _ => Memory::Device,
    }
}

fn order_of_load(access: Access) -> Order {
    match access.space {
        space if access.volatile => Order::Writes(memory_of(space)),
        Space::Constant | Space::Uniform(_) => Order::Free,
        space => Order::Reads(memory_of(space)),
    }
}

impl Selector<'_> {
    pub(super) fn memory(
        &mut self,
        intrinsic: Intrinsic,
        args: &[Value],
        results: &[Value],
    ) -> Option<()> {
        let halves = if intrinsic.space().is_some_and(|space| space.address_type() == types::I64) {
            2
        } else {
            1
        };
        let parts = args.split_at_checked(halves);
        match intrinsic {
            Intrinsic::Load(access) if !self.is_one_load(results.len()) => {
                self.load_in_parts(access, args, results)?
            }
            Intrinsic::Load(access) if self.must_bypass_cache(access, results) => {
                let message = self.message(
                    access.space,
                    LscOp::Atomic(message::AtomicOp::Or),
                    DataSize::D32,
                )?;
                let (addresses, zeros) =
                    (self.addresses(access.space, args)?, self.in_lanes(Arg::imm(0)));
                let send = Inst::new(Op::Send(message), Arg::NULL, &[addresses, zeros]);
                self.receive(
                    send.ordered(order_of_load(access)),
                    results,
                    Layout::Plain,
                    Form::Plain,
                );
            }
            Intrinsic::Load(access) => self.load(access, args, 0, results)?,
            Intrinsic::Store(access) => self.store(access, parts?.0, parts?.1)?,
            Intrinsic::BlockStore(_) if !self.payload.hardware.facts().lsc => return None,
            Intrinsic::BlockLoad(access) | Intrinsic::BlockStore(access) => {
                self.block_access(access, parts?, results)?
            }
            Intrinsic::Atomic(op, space) => {
                let (address, operands) = parts?;
                self.atomic_for_thread((op, space), (address, operands), results)
                    .or_else(|| self.atomic(op, space, address, operands, results))?
            }
            Intrinsic::BufferSize(Binding::Direct(param)) => {
                let size = self.emit_as(
                    true,
                    Op::BufferSize(self.payload.binding_index(param)),
                    Type::UD,
                    &[],
                );
                self.define(results[0], size.into());
            }
            Intrinsic::Clock => {
                for (&result, half) in results.iter().zip([Half::Low, Half::High]) {
                    let count = self.new_reg(true);
                    self.insts.push(Inst::new(Op::Clock(half), count, &[]).ordered(Order::Fence));
                    self.define(result, count.into());
                }
            }
            Intrinsic::Fence(fence) => {
                self.insts.push(Inst::new(Op::Fence(fence), Arg::NULL, &[]).ordered(Order::Fence))
            }
            Intrinsic::Barrier => {
                self.insts.push(Inst::new(Op::Barrier, Arg::NULL, &[]).ordered(Order::Fence))
            }
            _ => return None,
        }
        Some(())
    }

    fn is_one_load(&self, dwords: usize) -> bool {
        dwords <= MAX_COMPONENTS
            || self.scalar
                && self.payload.hardware.facts().lsc
                && BLOCK_COMPONENTS.contains(&dwords)
    }

    /// A legacy load has no way past L1, so one that may be atomic is an atomic, as in IGC.
    fn must_bypass_cache(&self, access: Access, results: &[Value]) -> bool {
        let is_writable = match access.space {
            Space::Storage(Binding::Direct(param)) => {
                let kind = self.kernel.interface.param(param).map(|param| param.kind);
                !matches!(kind, Some(ParamKind::Storage(resource)) if resource.read_only)
            }
            space => space == Space::Global,
        };
        let is_dword = matches!(results, &[result] if self.dfg.value_type(result).bytes() == 4);
        access.volatile
            && access.align() >= 4
            && is_dword
            && is_writable
            && !self.payload.hardware.facts().lsc
    }

    pub(super) fn message(&self, space: Space, op: LscOp, data: DataSize) -> Option<Lsc> {
        Some(match space {
            Space::Global | Space::Constant | Space::Stack(_) => Lsc::global(op, data),
            Space::Local => Lsc::local(op, data),
            Space::Private => Lsc::buffer(op, data, Surface::State(SCRATCH_DESCRIPTOR)),
            Space::Storage(Binding::Direct(param)) | Space::Uniform(Binding::Direct(param)) => {
                Lsc::buffer(op, data, Surface::Binding(self.payload.binding_index(param)))
            }
            _ => return None,
        })
    }

    /// The message that moves `values`, if one can.
    fn transfer(&self, access: Access, op: fn(u8) -> LscOp, values: &[Value]) -> Option<Lsc> {
        let bytes = self.dfg.value_type(*values.first()?).bytes();
        let data = match (bytes, values.len()) {
            _ if access.align() < bytes && (values.len() > 1 || access.space == Space::Private) => {
                return None;
            }
            (1, 1) => DataSize::D8,
            (2, 1) => DataSize::D16,
            (4, count) if self.is_one_load(count) => DataSize::D32,
            _ => return None,
        };
        let op = op(values.len() as u8);
        let message = self.message(access.space, op, data)?;
        Some(match access.space {
            Space::Local | Space::Private => message,
            // Each subslice has its own L1, and they are not coherent.
            _ if access.volatile => message.cached(Cache::L3Only),
            _ => self.cached(message),
        })
    }

    /// With the caching of an ordinary access to device memory.
    pub(super) fn cached(&self, message: Lsc) -> Lsc {
        match message.op {
            _ if self.payload.hardware.facts().default_caching => message,
            LscOp::Store(_) | LscOp::StoreBlock(_) => message.cached(Cache::WriteBack),
            _ => message.cached(Cache::Cached),
        }
    }

    /// `values` side by side, as a payload.
    pub(super) fn tuple(&mut self, values: &[Value], layout: Layout) -> Arg {
        let members = values.iter().map(|&value| self.raw(value).place).collect();
        self.tuple_of(TupleData { members, layout })
    }

    pub(super) fn tuple_of(&mut self, data: TupleData) -> Arg {
        Arg::new(Place::Tuple(self.program.tables.tuples.push(data)))
    }

    /// Emits a message whose response is `results`.
    pub(super) fn receive(
        &mut self,
        mut send: Inst,
        results: &[Value],
        layout: Layout,
        form: Form,
    ) {
        let mut members = SmallVec::<[Place; 4]>::new();
        for &result in results {
            self.origin = Some(result);
            members.push(self.new_reg(send.scalar).place);
        }
        send.dst.place = match members[..] {
            [] => Place::Null,
            [only] if !send.scalar && !matches!(send.op, Op::Product(_)) => only,
            _ => Place::Tuple(
                self.program.tables.tuples.push(TupleData { members: members.clone(), layout }),
            ),
        };
        self.insts.push(send);
        for (&result, member) in results.iter().zip(members) {
            self.define(result, Held::with_form(Arg::new(member), form));
        }
    }

    /// The first payload: an address for each lane.
    pub(super) fn addresses(&mut self, space: Space, address: &[Value]) -> Option<Arg> {
        match (address, space.address_type()) {
            ([_, _], types::I64) => Some(self.tuple(address, Layout::Qwords)),
            (&[offset], types::I32) => {
                let offset = self.raw(offset);
                Some(match space {
                    Space::Private => self.alu(Alu::Add, Type::UD, &[self.private_base, offset]),
                    _ => self.in_lanes(offset),
                })
            }
            _ => None,
        }
    }

    /// The second payload, which must not overlap the first.
    pub(super) fn data(&mut self, values: &[Value], addresses: Arg) -> Arg {
        match *values {
            [value] => match self.raw(value) {
                same if same.place == addresses.place => self.alu(Alu::Mov, Type::UD, &[same]),
                other => self.in_lanes(other),
            },
            _ => self.tuple(values, Layout::Plain),
        }
    }

    fn load_in_parts(
        &mut self,
        access: Access,
        address: &[Value],
        results: &[Value],
    ) -> Option<()> {
        let mut parts = (0..).step_by(4 * MAX_COMPONENTS).zip(results.chunks(MAX_COMPONENTS));
        parts.try_for_each(|(offset, part)| self.load(access, address, offset, part))
    }

    /// Only a 32-bit address takes an `offset`.
    fn load(
        &mut self,
        access: Access,
        address: &[Value],
        offset: u32,
        results: &[Value],
    ) -> Option<()> {
        if 4 * address.len() != access.space.address_type().bytes() as usize {
            return None;
        }
        let op = if self.scalar { LscOp::LoadBlock } else { LscOp::Load };
        let mut message = self.transfer(access, op, results)?;
        let moved = match *address {
            _ if offset == 0 => None,
            [base] if access.space != Space::Private => Some(self.plus(base, offset)),
            _ => return None,
        };
        let addresses = match (self.scalar, moved) {
            (true, Some(moved)) => {
                self.tuple_of(TupleData { members: smallvec![moved.place], layout: Layout::Plain })
            }
            (true, None) => self.tuple(address, Layout::Plain),
            (false, Some(moved)) => self.in_lanes(moved),
            (false, None) => self.displaced(&mut message, access.space, address)?,
        };
        let is_fixed = self.scalar
            && access.space.binding().is_some()
            && self.held(address[0]).arg.bits().is_some();
        let op = if is_fixed { Op::FixedLoad(message) } else { Op::Send(message) };
        let form = if message.data == DataSize::D32 { Form::Plain } else { Form::ZeroExtended };
        let send = Inst {
            scalar: self.scalar,
            unaligned: access.align() < message.data.memory_bytes().into(),
            ..Inst::new(op, Arg::NULL, &[addresses])
        };
        self.receive(send.ordered(order_of_load(access)), results, Layout::Plain, form);
        Some(())
    }

    fn plus(&mut self, base: Value, offset: u32) -> Arg {
        let base = self.raw(base);
        match base.bits() {
            Some(bits) => Arg::imm(bits.wrapping_add(offset)),
            None => self.alu(Alu::Add, Type::UD, &[base, Arg::imm(offset)]),
        }
    }

    fn store(&mut self, access: Access, address: &[Value], values: &[Value]) -> Option<()> {
        let mut message = self.transfer(access, LscOp::Store, values)?;
        let addresses = self.displaced(&mut message, access.space, address)?;
        let data = self.data(values, addresses);
        let send = Inst::new(Op::Send(message), Arg::NULL, &[addresses, data]);
        let send = Inst { unaligned: access.align() < message.data.memory_bytes().into(), ..send };
        self.insts.push(send.ordered(Order::Writes(memory_of(access.space))));
        Some(())
    }

    fn atomic(
        &mut self,
        op: AtomicOp,
        space: Space,
        address: &[Value],
        operands: &[Value],
        results: &[Value],
    ) -> Option<()> {
        let size = if results.len() == 2 { DataSize::D64 } else { DataSize::D32 };
        let message = self
            .message(space, LscOp::Atomic(atomic_op(op)), size)
            .filter(|_| space != Space::Private)?;
        let addresses = self.addresses(space, address)?;
        let data = match size {
            DataSize::D64 => self.tuple(operands, Layout::Qwords),
            _ => self.data(operands, addresses),
        };
        let send = Inst::new(Op::Send(message), Arg::NULL, &[addresses, data]);
        let is_used = results.iter().any(|&result| self.uses.counts[result] > 0);
        let results = if is_used { results } else { &[] };
        self.receive(
            send.ordered(Order::Writes(memory_of(space))),
            results,
            Layout::Qwords,
            Form::Plain,
        );
        Some(())
    }
}

pub(super) fn atomic_op(op: AtomicOp) -> message::AtomicOp {
    use message::AtomicOp as Lsc;
    match op {
        AtomicOp::Add => Lsc::Add,
        AtomicOp::Sub => Lsc::Sub,
        AtomicOp::And => Lsc::And,
        AtomicOp::Or => Lsc::Or,
        AtomicOp::Xor => Lsc::Xor,
        AtomicOp::SMin => Lsc::SMin,
        AtomicOp::SMax => Lsc::SMax,
        AtomicOp::UMin => Lsc::UMin,
        AtomicOp::UMax => Lsc::UMax,
        AtomicOp::Exchange => Lsc::Exchange,
        AtomicOp::CompareExchange => Lsc::CompareExchange,
        AtomicOp::FAdd => Lsc::FAdd,
        AtomicOp::FMin => Lsc::FMin,
        AtomicOp::FMax => Lsc::FMax,
    }
}
