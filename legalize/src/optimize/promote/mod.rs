//! Keeps a stack slot in registers when its accesses are at known places, as after unrolling, or
//! have few places to choose from.
//!
//! The slot is cut into cells wherever a store starts or ends, so a store replaces whole
//! cells, whatever types the slot is read and written as.

mod accesses;

use super::flow::Sources;
use super::fold::fold_function;
use super::ssa::{Variables, remove_redundant_params};
use super::{prune, remove_dead_code};
use crate::cfg::reverse_postorder;
use crate::editor::{Build, Editor, Values, instructions, replace_inst, resolve_aliases};
use crate::memory::Bytes;
use accesses::{Transfer, Uses, promotable_slots};
use cranelift_codegen::ir::types::I8;
use cranelift_codegen::ir::{Block, InstructionData, Opcode, Type, Value};
use genlift_dialect::Body;
use rustc_hash::{FxHashMap, FxHashSet};
use std::collections::{BTreeMap, BTreeSet};

/// The most cells in a kernel. They would be spilled many times over.
const MAX_CELLS: usize = 1024;
const MAX_CELL_BYTES: i64 = 8;
/// The most cells times blocks, which bounds the time.
const MAX_WORK: usize = 1 << 21;
/// What one slot held can be the index into another.
const ROUNDS: usize = 3;

struct Cell {
    ty: Type,
    /// What each block leaves in it.
    at_end: Vec<(Block, Value)>,
    /// Stand-ins for what a block finds in it.
    wanted: Vec<(Block, Value)>,
}

/// By offset. Bytes that nothing stores have no cell, and read as zero.
struct Cells(BTreeMap<i64, Cell>);

pub(crate) fn promote_stack_slots(body: &mut Body) {
    if body.func.sized_stack_slots.is_empty() {
        return;
    }
    let mut room = MAX_CELLS.min(MAX_WORK / body.func.layout.blocks().count().max(1));
    for _ in 0..ROUNDS {
        let (mut cells, (promotable, in_use)) = (Vec::new(), promotable_slots(body));
        for uses in promotable {
            let mut own = Cells::of(&uses.transfers);
            if let Some(left) = room.checked_sub(own.0.len()) {
                room = left;
                own.replace_accesses(&Editor::new(body), &uses);
                cells.push(own);
            }
        }
        if cells.is_empty() {
            return;
        }
        let is_last = cells.len() == in_use;
        connect_blocks(body, cells.into_iter().flat_map(|cells| cells.0.into_values()));
        if fold_function(&mut body.func) {
            prune(&mut body.func);
        }
        if is_last {
            return;
        }
        // An address that only dead code uses has not escaped.
        remove_dead_code(body);
    }
}

impl Cells {
    fn of(transfers: &[Transfer]) -> Self {
        let (mut scalars, mut stored) =
            (BTreeMap::<i64, BTreeMap<_, Type>>::new(), BTreeSet::new());
        let mut seen = FxHashSet::default();
        for transfer in
            transfers.iter().filter(|it| seen.insert((it.places, it.ty, it.count, it.stores)))
        {
            let ty = transfer.ty;
            for place in transfer.places() {
                // Floats are often cleared or copied as integers, and integers as bytes.
                for start in transfer.offsets(place) {
                    scalars.entry(start).or_default().insert((ty.is_float(), ty.bytes()), ty);
                }
                let end = place + i64::from(ty.bytes()) * transfer.count as i64;
                stored.extend(transfer.stores.then_some((place, end)));
            }
        }
        let cuts: BTreeSet<i64> = stored.iter().copied().flat_map(<[_; 2]>::from).collect();
        let mut cells = BTreeMap::new();
        for (mut start, last) in stored {
            for &end in cuts.range(start + 1..=last) {
                while start < end {
                    let accessed = scalars.get(&start).into_iter().flat_map(BTreeMap::values);
                    let fits = |ty: &Type| start + i64::from(ty.bytes()) <= end;
                    let ty = accessed.copied().rfind(fits).unwrap_or(I8);
                    cells.insert(start, Cell { ty, at_end: Vec::new(), wanted: Vec::new() });
                    start += i64::from(ty.bytes());
                }
            }
        }
        Self(cells)
    }

    fn replace_accesses(&mut self, e: &Editor<'_>, uses: &Uses) {
        // Each address becomes an offset in the slot.
        for &root in &uses.roots {
            if let InstructionData::StackAddr { offset, .. } = e.data(root) {
                e.goto(root);
                e.replace(root, &[e.number(e.result_types(root)[0], offset.into())]);
            }
        }
        for transfer in &uses.transfers {
            let &Transfer { inst, block, ty, .. } = transfer;
            e.goto(inst);
            let (args, mut loaded) = (e.args(inst), None::<Values>);
            for place in transfer.places() {
                let is_here = || transfer.is_computed.then(|| e.eq(args[0], place));
                if transfer.stores {
                    self.write(e, block, place, &args[1..], is_here());
                    continue;
                }
                let mut values: Values =
                    transfer.offsets(place).map(|at| self.read(e, block, at, ty)).collect();
                if let Some(others) = loaded
                    && let Some(is_here) = is_here()
                {
                    values
                        .iter_mut()
                        .zip(others)
                        .for_each(|(own, other)| *own = e.select(is_here, *own, other));
                }
                loaded = Some(values);
            }
            let zeros = || e.results(inst).iter().map(|_| e.number(ty, 0)).collect();
            e.replace(inst, &loaded.unwrap_or_else(zeros));
        }
    }

    fn read(&mut self, e: &Editor<'_>, block: Block, offset: i64, ty: Type) -> Value {
        let (first, end) = (offset - MAX_CELL_BYTES, offset + i64::from(ty.bytes()));
        let cells = self.0.range_mut(first..end);
        let cells = cells.filter(|(start, cell)| *start + i64::from(cell.ty.bytes()) > offset);
        let bytes = cells.map(|(start, cell)| ((start - first) as u32, cell.read(e, block)));
        Bytes(bytes.collect()).read(e, (offset - first) as u32, ty)
    }

    fn write(
        &mut self,
        e: &Editor<'_>,
        block: Block,
        offset: i64,
        values: &[Value],
        only_if: Option<Value>,
    ) {
        let ty = e.ty(values[0]);
        let (bytes, size) = (Bytes::of(values, ty), i64::from(ty.bytes()) * values.len() as i64);
        for (&start, cell) in self.0.range_mut(offset..offset + size) {
            let new = bytes.read(e, (start - offset) as u32, cell.ty);
            let new = only_if.map_or(new, |cond| e.select(cond, new, cell.read(e, block)));
            cell.at_end.pop_if(|(last, _)| *last == block);
            cell.at_end.push((block, new));
        }
    }
}

impl Cell {
    fn read(&mut self, e: &Editor<'_>, block: Block) -> Value {
        match (self.at_end.last(), self.wanted.last()) {
            (Some(&(last, value)), _) | (_, Some(&(last, value))) if last == block => value,
            _ => {
                // Anything but a constant, which would be folded into its users.
                let opcode = if self.ty.is_float() { Opcode::Fneg } else { Opcode::Ineg };
                self.wanted.push_mut((block, e.unary(opcode, e.number(self.ty, 0)))).1
            }
        }
    }
}

/// Replaces each stand-in by what reaches its block.
fn connect_blocks(body: &mut Body, cells: impl Iterator<Item = Cell>) {
    let Some(first) = instructions(&body.func).next() else { return };
    let (sources, mut found) = (Sources::new(&body.func), Vec::new());
    let (mut zeros, mut variables) = (FxHashMap::default(), Variables::default());
    for Cell { ty, at_end, wanted } in cells.filter(|cell| !cell.wanted.is_empty()) {
        let initial = *zeros.entry(ty).or_insert_with(|| {
            let e = Editor::new(body);
            e.goto(first);
            e.number(ty, 0)
        });
        let (func, mut variable) = (&mut body.func, variables.next(&sources, initial, at_end));
        found.extend(
            wanted.into_iter().map(|(block, stand_in)| (stand_in, variable.on_entry(func, block))),
        );
        variable.finish(func, |_, _| {});
    }
    let func = &mut body.func;
    for (stand_in, value) in found {
        func.dfg
            .value_def(stand_in)
            .inst()
            .into_iter()
            .for_each(|it| replace_inst(func, it, &[value]));
    }
    resolve_aliases(func);
    // The folding that follows resolves the aliases that this leaves.
    remove_redundant_params(func, &reverse_postorder(func));
}
