//! What each intrinsic means.

use super::item::Item;
use super::memory::{Memory, space_of};
use super::values::{from_float, signed, to_float};
use crate::Failure;
use cranelift_codegen::ir::types::I64;
use cranelift_codegen::ir::{Inst, Type};
use genlift_dialect::{
    Access, AtomicOp, Binding, Extension, GroupOp, Intrinsic, MathOp, NULL_OFFSET, Space,
    SubgroupOp, WideOp, generic_tag,
};

/// Consecutive scalars in memory.
pub(super) struct Target<'t, 'a, 'm> {
    pub item: &'t mut Item<'a>,
    pub memory: &'t mut Memory<'m>,
    pub access: Access,
    /// The address, and the element of an array of buffers.
    pub at: (u64, u64),
    pub ty: Type,
}

impl Target<'_, '_, '_> {
    fn component(&mut self, index: usize) -> Result<Option<&mut [u8]>, Failure> {
        let offset = index as u32 * self.ty.bytes();
        let at = (self.at.0.wrapping_add(offset.into()), self.at.1);
        self.memory.bytes(
            &mut self.item.private,
            self.access.at_offset(offset),
            at,
            self.ty.bytes() as usize,
        )
    }

    pub fn read(&mut self, index: usize) -> Result<u64, Failure> {
        Ok(self
            .component(index)?
            .unwrap_or_default()
            .iter()
            .rev()
            .fold(0, |bits, &byte| bits << 8 | u64::from(byte)))
    }

    pub fn write(&mut self, index: usize, bits: u64) -> Result<(), Failure> {
        let bytes = self.component(index)?.unwrap_or_default();
        bytes.copy_from_slice(&bits.to_le_bytes()[..bytes.len()]);
        Ok(())
    }
}

pub(super) fn call(
    item: &mut Item<'_>,
    memory: &mut Memory<'_>,
    intrinsic: Intrinsic,
    inst: Inst,
) -> Result<Vec<u64>, Failure> {
    let (mut args, results) = (item.args(inst), item.result_types(inst));
    let indexed = matches!(intrinsic.binding(), Some(Binding::Indexed { .. }));
    let element = if indexed { args.pop().map_or(0, |(_, element)| element) } else { 0 };
    if intrinsic.space().is_some_and(|space| space.address_type() != args[0].0) {
        args[0].1 |= args.remove(1).1 << 32;
    }
    let bits: Vec<u64> = args.iter().map(|&(_, bits)| bits).collect();
    let null = u64::from(NULL_OFFSET);
    Ok(match intrinsic {
        Intrinsic::Load(access) => {
            let mut target =
                Target { item, memory, access, at: (bits[0], element), ty: results[0] };
            (0..results.len()).map(|index| target.read(index)).collect::<Result<_, _>>()?
        }
        Intrinsic::Store(access) => {
            let mut target = Target { item, memory, access, at: (bits[0], element), ty: args[1].0 };
            bits[1..]
                .iter()
                .enumerate()
                .try_for_each(|(index, &bits)| target.write(index, bits))?;
            Vec::new()
        }
        Intrinsic::BlockLoad(access) | Intrinsic::BlockStore(access) => {
            let (lane, lanes) = (item.lane as usize, item.lanes as usize);
            let ty = results.first().copied().unwrap_or(args[args.len() - 1].0);
            let mut target = Target { item, memory, access, at: (bits[0], element), ty };
            for (index, &bits) in bits[1..].iter().enumerate() {
                target.write(index * lanes + lane, bits)?;
            }
            (0..results.len())
                .map(|index| target.read(index * lanes + lane))
                .collect::<Result<_, _>>()?
        }
        Intrinsic::Atomic(op, space) => {
            let ty = if results.len() == 2 { I64 } else { results[0] };
            let join =
                |parts: &[u64]| parts.iter().rev().fold(0u64, |whole, part| whole << 32 | part);
            let operands: Vec<u64> = bits[1..].chunks(results.len()).map(join).collect();
            let mut target = Target {
                item,
                memory,
                access: Access::new(space, ty.bytes()),
                at: (bits[0], element),
                ty,
            };
            let old = target.read(0)?;
            target.write(0, update(op, ty, old, &operands))?;
            vec![old, old >> 32]
        }
        Intrinsic::BufferSize(binding) => vec![memory.bound(binding, element)?.len() as u64],
        Intrinsic::Fence(_) | Intrinsic::Unroll(_) => Vec::new(),
        Intrinsic::Sample(_) | Intrinsic::Message(_) => super::texture::sample(intrinsic, &bits)?,
        Intrinsic::ToGeneric(Space::Global) | Intrinsic::FromGeneric(Space::Global) => bits,
        Intrinsic::ToGeneric(_) if bits[0] == null => vec![0],
        Intrinsic::ToGeneric(space) => {
            vec![u64::from(generic_tag(space).unwrap_or(0)) << 32 | bits[0]]
        }
        Intrinsic::FromGeneric(_) => vec![if bits[0] == 0 { null } else { bits[0] }],
        Intrinsic::GenericIs(space) => vec![(space_of(bits[0]) == space).into()],
        Intrinsic::DotBytes(signs) => {
            let byte = |arg: usize, index: u32| match (bits[arg] >> (8 * index)) as u8 {
                byte if signs.each()[arg] => i32::from(byte as i8),
                byte => i32::from(byte),
            };
            vec![u64::from((0..4).map(|index| byte(0, index) * byte(1, index)).sum::<i32>() as u32)]
        }
        Intrinsic::Wide(op) => wide(op, &bits)?,
        Intrinsic::Math(op) => vec![math(op, results[0], &bits)?],
        Intrinsic::Extension(Extension::Query(query)) => {
            vec![item.query(query).ok_or("there is no accelerator")?]
        }
        Intrinsic::Extension(Extension::Wrap) => {
            item.handles.push(bits);
            vec![item.handles.len() as u64 - 1]
        }
        Intrinsic::Extension(Extension::Unwrap) => {
            item.handles.get(bits[0] as usize).ok_or("not a handle")?.clone()
        }
        _ => return Err(format!("the interpreter has no `{intrinsic}`").into()),
    })
}

fn wide(op: WideOp, bits: &[u64]) -> Result<Vec<u64>, Failure> {
    let whole = |index: usize| bits[2 * index] | bits[2 * index + 1] << 32;
    let parts = |value: u64| vec![value & u64::from(u32::MAX), value >> 32];
    let (arg, halves) = (|index| f64::from_bits(whole(index)), |it: f64| parts(it.to_bits()));
    Ok(match op {
        WideOp::Add => halves(arg(0) + arg(1)),
        WideOp::Mul => halves(arg(0) * arg(1)),
        WideOp::Fma => halves(arg(0).mul_add(arg(1), arg(2))),
        WideOp::ShiftLeft => parts(whole(0) << (bits[2] % 64)),
        WideOp::ShiftRight => parts(whole(0) >> (bits[2] % 64)),
        WideOp::ShiftRightSigned => parts((whole(0) as i64 >> (bits[2] % 64)) as u64),
        WideOp::Equal => vec![(arg(0) == arg(1)).into()],
        WideOp::Less => vec![(arg(0) < arg(1)).into()],
        WideOp::LessOrEqual => vec![(arg(0) <= arg(1)).into()],
        WideOp::Promote => halves(f32::from_bits(bits[0] as u32).into()),
        WideOp::Demote => vec![(arg(0) as f32).to_bits().into()],
        WideOp::FromSigned => halves((bits[0] as i32).into()),
        WideOp::FromUnsigned => halves((bits[0] as u32).into()),
        WideOp::ToSigned => vec![(arg(0) as i32 as u32).into()],
        WideOp::ToUnsigned => vec![(arg(0) as u32).into()],
        _ => return Err(format!("the interpreter has no `wide_{op}`").into()),
    })
}

fn math(op: MathOp, ty: Type, args: &[u64]) -> Result<u64, Failure> {
    let x = to_float(ty, args[0]);
    let result = match op {
        MathOp::Min => return Ok(combine(GroupOp::FMin, ty, args[0], args[1])),
        MathOp::Max => return Ok(combine(GroupOp::FMax, ty, args[0], args[1])),
        MathOp::Rcp => x.recip(),
        MathOp::Rsqrt => x.sqrt().recip(),
        MathOp::Sqrt => x.sqrt(),
        MathOp::Exp2 => x.exp2(),
        MathOp::Log2 => x.log2(),
        MathOp::Sin => x.sin(),
        MathOp::Cos => x.cos(),
        _ => return Err(format!("the interpreter has no `{op}`").into()),
    };
    Ok(from_float(ty, result))
}

/// What an atomic leaves in memory.
pub(super) fn update(op: AtomicOp, ty: Type, old: u64, operands: &[u64]) -> u64 {
    match (op, GroupOp::from_name(op.name())) {
        (_, Some(op)) => combine(op, ty, old, operands[0]),
        (AtomicOp::Sub, _) => old.wrapping_sub(operands[0]),
        (AtomicOp::CompareExchange, _) if old == operands[0] => operands[1],
        (AtomicOp::CompareExchange, _) => old,
        _ => operands[0],
    }
}

fn combine(op: GroupOp, ty: Type, x: u64, y: u64) -> u64 {
    let floats = |op: fn(f64, f64) -> f64| from_float(ty, op(to_float(ty, x), to_float(ty, y)));
    let result = match op {
        GroupOp::Add => x.wrapping_add(y),
        GroupOp::Mul => x.wrapping_mul(y),
        GroupOp::And => x & y,
        GroupOp::Or => x | y,
        GroupOp::Xor => x ^ y,
        GroupOp::SMin => signed(ty, x).min(signed(ty, y)) as u64,
        GroupOp::SMax => signed(ty, x).max(signed(ty, y)) as u64,
        GroupOp::UMin => x.min(y),
        GroupOp::UMax => x.max(y),
        GroupOp::FAdd => floats(|x, y| x + y),
        GroupOp::FMul => floats(|x, y| x * y),
        GroupOp::FMin => floats(f64::min),
        GroupOp::FMax => floats(f64::max),
    };
    result & u64::MAX >> (64 - ty.bits())
}

/// Carries out `inst` for the lanes that wait at it.
pub(super) fn exchange(
    op: SubgroupOp,
    inst: Inst,
    place: &[Inst],
    subgroup: &mut [Item<'_>],
) -> Result<(), Failure> {
    let waiting = subgroup.iter().enumerate().filter(|(_, item)| item.place() == place);
    let active: Vec<_> = waiting.map(|(lane, item)| (lane, item.args(inst))).collect();
    for (lane, args) in &active {
        let (lane, ty) = (*lane, args[0].0);
        let values = |counts: &dyn Fn(usize) -> bool| {
            active
                .iter()
                .filter(|(other, _)| counts(*other))
                .map(|(_, args)| args[0].1)
                .collect::<Vec<_>>()
        };
        let fold = |op: GroupOp, values: Vec<u64>| {
            values.into_iter().fold(op.identity(ty), |x, y| combine(op, ty, x, y))
        };
        let result = match op {
            SubgroupOp::Ballot => {
                active.iter().map(|(other, args)| u64::from(args[0].1 != 0) << other).sum()
            }
            SubgroupOp::Shuffle => {
                let source = (args[1].1 % u64::from(subgroup[lane].lanes)) as usize;
                *values(&|other| other == source)
                    .first()
                    .ok_or("a shuffle reads an inactive lane")?
            }
            SubgroupOp::BroadcastFirst => active[0].1[0].1,
            SubgroupOp::Reduce(op) => fold(op, values(&|_| true)),
            SubgroupOp::ClusteredReduce(op, size) => {
                fold(op, values(&|other| other / usize::from(size) == lane / usize::from(size)))
            }
            SubgroupOp::InclusiveScan(op) => fold(op, values(&|other| other <= lane)),
            SubgroupOp::ExclusiveScan(op) => fold(op, values(&|other| other < lane)),
            _ => return Err(format!("the interpreter has no `{op}`").into()),
        };
        subgroup[lane].finish_instruction(&[result]);
    }
    Ok(())
}
