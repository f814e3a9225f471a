//! Finds the stack slots that can be registers, and every access to them.

use crate::cfg::reverse_postorder;
use crate::editor::each_value;
use crate::optimize::evaluate::trailing_zeros;
use cranelift_codegen::ir::{
    Block, DataFlowGraph, Inst, InstructionData, Opcode, StackSlot, Type, Value,
};
use cranelift_entity::SecondaryMap;
use genlift_dialect::{Body, Intrinsic, Space, constant_bits};

/// An access at a computed place is selects if it has at most so many places to choose from.
const FEW_PLACES: usize = 8;
/// The most selects that may stand for the other such accesses to one slot.
const MAX_SELECTS: usize = 24;

#[derive(Clone, Copy)]
struct Address {
    slot: StackSlot,
    offset: i64,
    /// If a computed number of bytes is added, how many of its low bits are zero.
    zeros: Option<u32>,
}

/// The values that are addresses in slots.
#[derive(Default)]
struct Addresses {
    /// One more than an index into `all`.
    numbers: SecondaryMap<Value, u32>,
    all: Vec<Address>,
}

impl Addresses {
    fn get(&self, value: Value) -> Option<&Address> {
        self.all.get(self.numbers[value].checked_sub(1)? as usize)
    }

    fn insert(&mut self, value: Value, address: Address) {
        self.all.push(address);
        self.numbers[value] = self.all.len() as u32;
    }
}

/// A load or store of `count` values of one type.
pub(super) struct Transfer {
    pub inst: Inst,
    pub block: Block,
    pub stores: bool,
    pub ty: Type,
    pub count: usize,
    pub places: Places,
    pub is_computed: bool,
}

/// The offsets at which an access may start.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct Places {
    first: i64,
    stride: usize,
    count: usize,
}

impl Transfer {
    pub fn places(&self) -> impl Iterator<Item = i64> + use<> {
        let Places { first, stride, count } = self.places;
        (first..).step_by(stride).take(count)
    }

    /// The offset of each value, if the first is at `place`.
    pub fn offsets(&self, place: i64) -> impl Iterator<Item = i64> + use<> {
        (place..).step_by(self.ty.bytes() as usize).take(self.count)
    }
}

#[derive(Default)]
pub(super) struct Uses {
    /// Each after those that dominate it.
    pub transfers: Vec<Transfer>,
    /// The instructions that give the slot's address.
    pub roots: Vec<Inst>,
}

/// The slots whose addresses are used for loads and stores only, and seldom at computed places.
/// Also answers how many slots are in use at all.
pub(super) fn promotable_slots(body: &Body) -> (Vec<Uses>, usize) {
    let (func, dfg) = (&body.func, &body.func.dfg);
    let mut addresses = Addresses::default();
    let mut uses: Vec<_> = func.sized_stack_slots.keys().map(|_| Uses::default()).collect();
    let mut selects = SecondaryMap::<StackSlot, usize>::new();
    let order = reverse_postorder(func);
    let insts = |&block| func.layout.block_insts(block).map(move |inst| (block, inst));
    for (block, inst) in order.iter().flat_map(insts) {
        if let Some(address) = derived_address(dfg, dfg.insts[inst], &addresses) {
            addresses.insert(dfg.first_result(inst), address);
            let is_root = dfg.insts[inst].opcode() == Opcode::StackAddr;
            uses[address.slot.as_u32() as usize].roots.extend(is_root.then_some(inst));
            continue;
        }
        let mut is_accessed = false;
        if let Some(Intrinsic::Load(access) | Intrinsic::Store(access)) = body.intrinsic(inst)
            && access.space == Space::Private
            && let Some(&Address { slot, offset, zeros }) = addresses.get(dfg.inst_args(inst)[0])
        {
            let stored = &dfg.inst_args(inst)[1..];
            let moved = if stored.is_empty() { dfg.inst_results(inst) } else { stored };
            let (ty, count, data) =
                (dfg.value_type(moved[0]), moved.len(), &func.sized_stack_slots[slot]);
            let last = i64::from(data.size) - i64::from(ty.bytes()) * count as i64;
            let places = zeros.map_or(Places { first: offset, stride: 1, count: 1 }, |zeros| {
                let promised = access.align().ilog2().min(data.align_shift.into());
                let (stride, phase) = if zeros >= promised {
                    (1 << zeros.min(30), offset)
                } else {
                    (1 << promised, 0)
                };
                let first = phase.rem_euclid(stride);
                let count = ((last - first).div_euclid(stride) + 1).max(0) as usize;
                Places { first, stride: stride as usize, count }
            });
            if places.count > FEW_PLACES {
                selects[slot] = selects[slot].saturating_add(places.count.saturating_mul(count));
            }
            let (stores, is_computed) = (!stored.is_empty(), zeros.is_some());
            let transfer = Transfer { inst, block, stores, ty, count, places, is_computed };
            uses[slot.as_u32() as usize].transfers.push(transfer);
            is_accessed = true;
        }
        each_value(func, inst, |value| {
            if !std::mem::take(&mut is_accessed)
                && let Some(escaped) = addresses.get(value)
            {
                selects[escaped.slot] = usize::MAX;
            }
        });
    }
    let in_use = uses.iter().filter(|uses| !uses.roots.is_empty()).count();
    let slots = func.sized_stack_slots.keys().zip(uses);
    let kept =
        slots.filter(|(slot, uses)| selects[*slot] <= MAX_SELECTS && !uses.transfers.is_empty());
    (kept.map(|(_, uses)| uses).collect(), in_use)
}

fn derived_address(
    dfg: &DataFlowGraph,
    data: InstructionData,
    known: &Addresses,
) -> Option<Address> {
    let (address, step, sign) = match data {
        InstructionData::StackAddr { stack_slot, offset, .. } => {
            return Some(Address { slot: stack_slot, offset: offset.into(), zeros: None });
        }
        InstructionData::Binary { opcode, args: [x, y] } => {
            match (opcode, known.get(x), known.get(y)) {
                (Opcode::Iadd, Some(&address), None) => (address, y, 1),
                (Opcode::Iadd, None, Some(&address)) => (address, x, 1),
                (Opcode::Isub, Some(&address), None) => (address, y, -1),
                _ => return None,
            }
        }
        _ => return None,
    };
    Some(match constant_bits(dfg, step) {
        Some(bytes) => {
            let offset = (address.offset as i32).wrapping_add((bytes as i32).wrapping_mul(sign));
            Address { offset: offset.into(), ..address }
        }
        None => {
            let zeros = trailing_zeros(dfg, step).min(address.zeros.unwrap_or(u32::MAX));
            Address { zeros: Some(zeros), ..address }
        }
    })
}
