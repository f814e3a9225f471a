//! Estimates of what an instruction costs, in cycles.

use super::Machine;
use crate::hardware::{IN_ORDER_LATENCY, MATRIX_LATENCY, latency_of_unit};
use crate::mir::{Arg, Inst, Op, Place, Tables};
use genlift_asm::Sfid;

#[derive(Clone, Copy, Default)]
pub(super) struct Timing {
    pub issue: i32,
    /// From the start of its issue to when a user can start.
    pub latency: i32,
    pub tokens: u32,
}

impl Timing {
    #[inline(always)]
    pub fn of(inst: &Inst, tables: &Tables, machine: Machine) -> Self {
        if let Op::Product(dpas) = inst.op {
            let rows = i32::from(dpas.rows);
            return Self {
                issue: rows * i32::from(machine.issues),
                latency: rows + MATRIX_LATENCY,
                tokens: machine.issues.into(),
            };
        }
        let unit = match inst.op {
            Op::Math(_) => Some(None),
            Op::Send(message) | Op::FixedLoad(message) | Op::Block(message) => {
                Some(Some(message.unit))
            }
            Op::Sample(..) | Op::BufferSize(_) => Some(Some(Sfid::Sampler)),
            Op::Typed(..) | Op::ImageBlock(..) | Op::Rectangle(_) | Op::Spill(_) | Op::Fill(_) => {
                Some(Some(Sfid::Ugm))
            }
            _ => None,
        };
        let args = || inst.src.iter().chain([&inst.dst]).filter(|arg| arg.place != Place::Null);
        let members =
            |arg: &Arg| arg.tuple().map_or(1, |it| tables.tuples[it].members.len() as u32);
        let bytes = match inst.op {
            Op::Update(_) => inst.dst.ty.bytes().into(),
            Op::MulHigh | Op::Wide(_) => 8,
            Op::Slice { .. } | Op::Join { .. } => 4,
            _ if inst.is_lanewise()
                && inst.dst.place != Place::Null
                && inst.dst.ty.bytes() == 4 =>
            {
                4
            }
            _ if inst.is_lanewise() => args().map(|arg| arg.ty.bytes()).max().unwrap_or(4).into(),
            _ => 4 * args().map(members).sum::<u32>().max(1),
        };
        let (lanes, issues) =
            if inst.scalar { (1, 1) } else { (machine.scale.lanes, machine.issues) };
        let each = machine.scale.registers_for(bytes * u32::from(lanes)) as i32;
        Self {
            issue: each * i32::from(issues),
            latency: each + unit.map_or(IN_ORDER_LATENCY, latency_of_unit),
            tokens: if unit.is_some() { issues.into() } else { 0 },
        }
    }
}
