//! Removes the copies into and out of windows.
//!
//! A result is read where it arrived until its window is needed again, and copied out only then,
//! if it is still wanted. A payload is computed straight into its window where that is free.

use super::RegisterFile;
use crate::mir::{Arg, Inst, Layout, Op, Place, Program, Reg};
use cranelift_entity::SecondaryMap;
use genlift_asm::GRF_COUNT;

pub(crate) fn use_windows_in_place(program: &mut Program, file: &RegisterFile) {
    if program.rings.iter().all(|ring| ring.turns == 0) {
        return;
    }
    let mut in_window = SecondaryMap::with_default(Place::Null);
    in_window.resize(program.regs.len());
    for block in &mut program.blocks {
        block.insts = read_in_place(&block.insts, file, &mut in_window);
    }
    program.remove_unread();
    let reads = program.count_reads();
    let mut definitions = SecondaryMap::new();
    definitions.resize(program.regs.len());
    for block in &mut program.blocks {
        write_in_place(&mut block.insts, file, &reads, &mut definitions);
    }
}

fn can_read(inst: &Inst, layout: Layout) -> bool {
    match layout {
        // An exchange needs all lanes in a row, which in SIMD32 they are not.
        Layout::Dwords => !matches!(inst.op, Op::Shuffle | Op::Ballot | Op::Scan(..)),
        Layout::Eights(_) => inst.is_lanewise(),
        Layout::Qwords => false,
    }
}

fn read_in_place(
    insts: &[Inst],
    file: &RegisterFile,
    in_window: &mut SecondaryMap<Reg, Place>,
) -> Vec<Inst> {
    let window_of = |arg: Arg| arg.window().map(|window| file.window_start(window));
    let mut out = Vec::with_capacity(insts.len());
    let mut put_off = Vec::<(Reg, Inst)>::new();
    let copy_out = |out: &mut Vec<Inst>,
                    in_window: &mut SecondaryMap<Reg, Place>,
                    (reg, copy): (Reg, Inst)| {
        in_window[reg] = Place::Null;
        out.push(copy);
    };
    for mut inst in insts.iter().copied() {
        if let (true, Some(reg), Some(_)) = (inst.is_copy(), inst.dst.reg(), inst.src[0].window()) {
            in_window[reg] = inst.src[0].place;
            put_off.push((reg, inst));
            continue;
        }
        if let Some(written) = window_of(inst.dst) {
            let evicted =
                put_off.extract_if(.., |(_, copy)| window_of(copy.src[0]) == Some(written));
            evicted.for_each(|copy| copy_out(&mut out, in_window, copy));
        }
        for index in 0..inst.src.len() {
            let Some(reg) = inst.src[index].reg() else { continue };
            match in_window[reg] {
                Place::Window(window) if can_read(&inst, window.layout) => {
                    inst.src[index].place = in_window[reg]
                }
                Place::Window(_) => put_off
                    .extract_if(.., |(held, _)| *held == reg)
                    .for_each(|copy| copy_out(&mut out, in_window, copy)),
                _ => {}
            }
        }
        out.push(inst);
    }
    put_off.into_iter().for_each(|copy| copy_out(&mut out, in_window, copy));
    out
}

fn write_in_place(
    insts: &mut Vec<Inst>,
    file: &RegisterFile,
    reads: &SecondaryMap<Reg, u32>,
    definitions: &mut SecondaryMap<Reg, Option<usize>>,
) {
    // For each window, the last instruction that used it in an earlier turn, and the latest turn.
    let mut busy_until = [(None, None, None); GRF_COUNT as usize];
    let mut redundant = vec![false; insts.len()];
    for index in 0..insts.len() {
        let inst = insts[index];
        for window in inst.src.iter().chain([&inst.dst]).filter_map(|arg| arg.window()) {
            let (earlier, turn, last) = &mut busy_until[usize::from(file.window_start(window))];
            if turn.replace(window.turn) != Some(window.turn) {
                *earlier = *last;
            }
            *last = Some(index);
        }
        if let Some(reg) = inst.dst.reg() {
            definitions[reg] = Some(index);
        }
        let (true, Some(window), Some(reg)) =
            (inst.is_copy(), inst.dst.window(), inst.src[0].reg())
        else {
            continue;
        };
        // The index may be left over from another block.
        let Some(at) =
            definitions[reg].filter(|&at| at < index && insts[at].dst.reg() == Some(reg))
        else {
            continue;
        };
        let definition = &mut insts[at];
        let is_free = busy_until[usize::from(file.window_start(window))].0 < Some(at);
        // Only the first dword of a block window is aligned enough for every instruction.
        let is_aligned =
            !inst.scalar || !definition.is_ternary() && matches!(definition.op, Op::Alu(_));
        let is_plain = matches!(definition.op, Op::Alu(_))
            && !definition.is_ternary()
            && definition.dst.ty.bytes() == 4
            && !definition.dst.ty.is_float()
            && definition.cond.is_none();
        let can_write = is_aligned
            && definition.is_lanewise()
            && definition.op != Op::MulHigh
            && (window.layout != Layout::Qwords || is_plain);
        if reads[reg] == 1 && is_free && can_write && definition.scalar == inst.scalar {
            definition.dst.place = inst.dst.place;
            redundant[index] = true;
        }
    }
    let mut redundant = redundant.into_iter();
    insts.retain(|_| redundant.next() != Some(true));
}
