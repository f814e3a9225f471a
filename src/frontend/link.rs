//! Joins OpenCL modules into one, in which each import is replaced by its export.
//!
//! The modules follow one another, with their ids shifted. Only genlift's own reader takes that order.

use std::collections::hash_map::Entry;

use rustc_hash::{FxHashMap, FxHashSet};
use spirv::{Decoration, LinkageType, MemoryAccess, Op, OpenclStd100Op};

use super::problem::{Problem, Result, fail};
use super::reader::{Header, Id, Inst, Unlisted, instructions, string};
use crate::limits;

#[cfg(feature = "cli")]
pub(crate) fn declares_kernel(module: &[u32]) -> bool {
    let mut capabilities = instructions(module).flatten().take_while(|it| it.op == Op::Capability);
    capabilities.any(|inst| inst.operands == [spirv::Capability::Kernel as u32])
}

/// Each module must have been parsed by itself.
pub(crate) fn link(modules: &[&[u32]]) -> Result<Vec<u32>> {
    let mut shifts = vec![0];
    for module in modules {
        let bound = shifts[shifts.len() - 1] + Header::read(module)?.bound;
        if bound > limits::ID_BOUND {
            return Err(Problem::limit("the sum of the modules' id bounds", limits::ID_BOUND));
        }
        shifts.push(bound);
    }
    let replaced = resolve(modules, &shifts)?;
    let mut words = vec![spirv::MAGIC_NUMBER, 0, 0, shifts[modules.len()], 0];
    for (module, &shift) in modules.iter().zip(&shifts) {
        let is_replaced = |id: &Id| replaced.contains_key(&id.wrapping_add(shift));
        let (mut wide_types, mut wide) = (FxHashSet::default(), FxHashSet::default());
        let mut is_skipping = false;
        for inst in instructions(module) {
            let inst = inst?;
            match (inst.op, inst.operands) {
                (Op::FunctionEnd, _) if std::mem::take(&mut is_skipping) => continue,
                (Op::Function, [_, id, ..]) => is_skipping = is_replaced(id),
                (Op::Variable, [_, id, ..])
                | (Op::Name | Op::Decorate | Op::DecorateId, [id, ..])
                    if is_replaced(id) =>
                {
                    continue;
                }
                _ => {}
            }
            match (inst.op, inst.operands) {
                (Op::TypeInt, &[id, 33..=64, _]) => drop(wide_types.insert(id)),
                (_, &[ty, id, ..]) if wide_types.contains(&ty) => drop(wide.insert(id)),
                _ => {}
            }
            if !is_skipping {
                words.push(module[inst.position]);
                words.extend(inst.operands.iter().enumerate().map(|(index, &word)| {
                    let id = word.wrapping_add(shift);
                    if is_id(inst, index, &wide) { *replaced.get(&id).unwrap_or(&id) } else { word }
                }));
            }
        }
    }
    Ok(words)
}

/// The definition that stands in for each import, and for each repeated inline function.
fn resolve(modules: &[&[u32]], shifts: &[u32]) -> Result<FxHashMap<Id, Id>> {
    let mut symbols = Vec::new();
    for (module, &shift) in modules.iter().zip(shifts) {
        for inst in instructions(module) {
            if let Inst {
                op: Op::Decorate, operands: &[id, decoration, ref name @ .., kind], ..
            } = inst?
                && decoration == Decoration::LinkageAttributes as u32
            {
                symbols.push((LinkageType::from_u32(kind), string(name), id.wrapping_add(shift)));
            }
        }
    }
    symbols.sort_by_key(|symbol| {
        (symbol.0 != Some(LinkageType::Export), symbol.0 == Some(LinkageType::Import))
    });
    let (mut definitions, mut replaced) = (FxHashMap::default(), FxHashMap::default());
    for (kind, name, id) in symbols {
        match (definitions.entry(name), kind) {
            (Entry::Occupied(first), Some(LinkageType::Export)) => {
                fail!("`{}` is defined in two modules", first.key())
            }
            (Entry::Occupied(first), _) => drop(replaced.insert(id, *first.get())),
            (Entry::Vacant(_), Some(LinkageType::Import)) => {}
            (Entry::Vacant(place), _) => drop(place.insert(id)),
        }
    }
    Ok(replaced)
}

/// Whether an operand that the front end reads is an id. `wide` has the 64-bit integers.
fn is_id(inst: Inst, index: usize, wide: &FxHashSet<Id>) -> bool {
    use Op::*;
    let word = |index: usize| inst.operands.get(index).copied().unwrap_or(0);
    let around_memory_mask = |mask: usize| {
        let is_aligned = word(mask) & MemoryAccess::ALIGNED.bits() != 0;
        !(mask..=mask + usize::from(is_aligned)).contains(&index)
    };
    match inst.op {
        Capability | Extension | MemoryModel | Source | SourceContinued | SourceExtension
        | ModuleProcessed | LoopControlINTEL => false,
        EntryPoint => index == 1,
        ExtInstImport | String | Name | MemberName | Line | TypeInt | TypeFloat | TypeOpaque
        | TypePipe | TypeForwardPointer | Decorate | MemberDecorate | DecorateString
        | MemberDecorateString | ExecutionMode | SelectionMerge | LifetimeStart | LifetimeStop => {
            index < 1
        }
        TypeVector | TypeMatrix | TypeImage | Constant | SpecConstant | ConstantSampler
        | LoopMerge | CopyMemory => index < 2,
        CompositeExtract | BranchConditional | GenericCastToPtrExplicit | CopyMemorySized => {
            index < 3
        }
        CompositeInsert | VectorShuffle | SDot | UDot | SUDot => index < 4,
        SDotAccSat | UDotAccSat | SUDotAccSat => index < 5,
        DecorateId | ExecutionModeId | TypePointer => index != 1,
        Variable | Function => index != 2,
        ImageWrite | GroupNonUniformBallotBitCount => index != 3,
        op if super::lower::combining(op).is_some() => index != 3,
        ImageRead | ImageFetch | ImageSampleExplicitLod => index != 4,
        CooperativeMatrixMulAddKHR => index < 5,
        SubgroupMatrixMultiplyAccumulateINTEL => index < 6,
        CooperativeMatrixLoadKHR | CooperativeMatrixStoreKHR => match inst.unlisted {
            None if inst.op == CooperativeMatrixLoadKHR => around_memory_mask(5),
            None => around_memory_mask(4),
            Some(Unlisted::LoadChecked) => around_memory_mask(9),
            Some(Unlisted::StoreChecked) => around_memory_mask(8),
            Some(Unlisted::MatrixPrefetch) => index != 3 && around_memory_mask(6),
            Some(_) => true,
        },
        Load => around_memory_mask(3),
        Store => around_memory_mask(2),
        GroupMemberDecorate => index == 0 || index % 2 == 1,
        Switch => {
            index == 0 || (index - 1).is_multiple_of(2 + usize::from(wide.contains(&word(0))))
        }
        SpecConstantOp => match Op::from_u32(word(2)) {
            Some(CompositeExtract) => index != 2 && index < 4,
            Some(CompositeInsert | VectorShuffle) => index != 2 && index < 5,
            _ => index != 2,
        },
        ExtInst => {
            use OpenclStd100Op::{vstore_half_r, vstore_halfn_r, vstorea_halfn_r};
            let op = OpenclStd100Op::from_u32(word(3));
            let has_mode = matches!(op, Some(vstore_half_r | vstore_halfn_r | vstorea_halfn_r));
            index != 3 && !(has_mode && index == 7)
        }
        _ => true,
    }
}
