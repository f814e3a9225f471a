//! Moves arithmetic up past branches, to where its sources are made, if that frees registers.
//!
//! The e-graph puts each pure operation in the block of its first use. A long sum then holds all
//! its terms until that block. Nothing moves out of its region, so no lane does more work.

use crate::flow::{Flow, Regions};
use crate::lifetimes::{Lifetimes, Load, Scale, peak};
use crate::mir::{Inst, Op, Order, Place, Program, Reg};
use cranelift_entity::SecondaryMap;

#[derive(Clone, Copy, Default)]
struct Usage {
    defs: u32,
    reads: u32,
    /// How many of the reads are in the block of the latest definition.
    near_reads: u32,
    block: usize,
    /// The index of its instruction among the movable ones.
    movable: Option<usize>,
}

struct Movable {
    block: usize,
    index: usize,
    earliest: usize,
    /// What moving it would add, with the instructions that only move for its sake.
    deferred: f32,
    destination: usize,
}

fn usages(program: &Program) -> SecondaryMap<Reg, Usage> {
    let mut usages = SecondaryMap::<Reg, Usage>::new();
    usages.resize(program.tables.regs.len());
    for (position, block) in program.blocks.iter().enumerate() {
        for inst in &block.insts {
            program.tables.each_read(inst, |reg| {
                usages[reg].reads += 1;
                usages[reg].near_reads += u32::from(usages[reg].block == position);
            });
            program.tables.each_written(inst, |reg| {
                let usage = &mut usages[reg];
                (usage.defs, usage.block, usage.near_reads) = (usage.defs + 1, position, 0);
            });
        }
    }
    usages
}

fn can_move(inst: &Inst) -> bool {
    let reads_one_lane = inst.src.iter().any(|arg| matches!(arg.place, Place::Lane(..)));
    inst.is_lanewise()
        && inst.order == Order::Free
        && !matches!(inst.op, Op::Update(_))
        && !reads_one_lane
}

/// Relieves the regions that hold more than `comfortable`, and answers whether anything moved.
pub(crate) fn hoist(
    program: &mut Program,
    flow: &Flow,
    lifetimes: &Lifetimes,
    pressure: &[Load],
    scale: Scale,
    comfortable: Load,
) -> bool {
    if program.blocks.len() == 1 || peak(pressure).lanes <= comfortable.lanes {
        return false;
    }
    let regions = Regions::new(flow, program.blocks.iter().map(|block| block.exit.targets()));
    let is_crowded = |blocks: &[usize]| {
        let ends = [blocks[0], blocks[blocks.len() - 1] + 1];
        let [start, end] = ends.map(|block| lifetimes.block_start(block) as usize);
        blocks.len() > 1 && peak(&pressure[start..end]).lanes > comfortable.lanes
    };
    let crowded: Vec<_> = regions.iter().map(is_crowded).collect();
    if !crowded.contains(&true) {
        return false;
    }
    let (tables, mut usages) = (&program.tables, usages(program));
    usages.values_mut().for_each(|usage| usage.block = 0);
    let mut movables = Vec::<Movable>::new();
    for (position, block) in program.blocks.iter().enumerate() {
        let region = regions.homes[position];
        for (index, inst) in block.insts.iter().enumerate() {
            let result = inst.dst.reg().filter(|&reg| {
                crowded[region] && usages[reg].defs == 1 && tables.regs[reg].home.is_none()
            });
            if let Some(result) = result.filter(|_| can_move(inst)) {
                let (mut bound, mut gain) = (0, scale.load(tables, result).lanes as f32);
                tables.each_read(inst, |reg| {
                    let usage = usages[reg];
                    let maker = usage.movable.map(|index| &movables[index]);
                    let maker = maker.filter(|maker| regions.homes[maker.block] == region);
                    bound = bound.max(maker.map_or(usage.block, |maker| maker.earliest));
                    let is_near = usage.block == position;
                    let sharers = usage.reads - if is_near { 0 } else { usage.near_reads };
                    let dies = lifetimes.of(reg).end < lifetimes.block_start(position + 1);
                    let freed = if dies { scale.load(tables, reg).lanes as f32 } else { 0.0 };
                    let added = maker.filter(|_| is_near).map_or(0.0, |maker| maker.deferred);
                    gain += (added - freed) / sharers.max(1) as f32;
                });
                let blocks = regions.blocks(region);
                let earliest = blocks[blocks.partition_point(|&block| block < bound)];
                let pays = gain < -f32::EPSILON.sqrt();
                let (deferred, destination) = if pays { (0.0, earliest) } else { (gain, position) };
                usages[result].movable = Some(movables.len());
                movables.push(Movable { block: position, index, earliest, deferred, destination });
            }
            tables.each_written(inst, |reg| usages[reg].block = position);
        }
    }
    // An instruction takes along those that it needs.
    for user in (0..movables.len()).rev() {
        let Movable { block, index, destination, .. } = movables[user];
        tables.each_read(&program.blocks[block].insts[index], |reg| {
            let Some(maker) = usages[reg].movable.map(|index| &mut movables[index]) else { return };
            if regions.homes[maker.block] == regions.homes[block] {
                maker.destination = maker.destination.min(destination);
            }
        });
    }
    movables.retain(|movable| movable.destination < movable.block);
    relocate(program, &movables);
    !movables.is_empty()
}

/// `moves` is in the order of the layout.
fn relocate(program: &mut Program, moves: &[Movable]) {
    let mut moves = moves.iter().peekable();
    while let Some(position) = moves.peek().map(|next| next.block) {
        for (index, inst) in
            std::mem::take(&mut program.blocks[position].insts).into_iter().enumerate()
        {
            let moved = moves.next_if(|next| (next.block, next.index) == (position, index));
            program.blocks[moved.map_or(position, |it| it.destination)].insts.push(inst);
        }
    }
}
