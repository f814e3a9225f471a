//! A shader's constant tables.
//!
//! SPIR-V indexes only through pointers, so glslang and naga copy a constant array into a variable
//! for each lookup. A variable that never holds anything else is read from constant data instead.

use genlift_dialect::Section;
use rustc_hash::FxHashMap;
use spirv::Op;

use super::constants::{ConstRef, ConstValue};
use super::globals::Home;
use super::module::{Def, InstructionSet, Spirv};
use super::problem::Result;
use super::reader::{Id, Inst};
use super::types::{Kind, TypeRef};

/// An index that can pick more cells than this costs more in selects than memory does.
pub(super) const MAX_SELECTED_CELLS: usize = 8;

#[derive(Default)]
struct Candidate {
    id: Id,
    ty: TypeRef,
    content: Option<ConstRef>,
    /// Some index into it is known only at run time.
    is_indexed: bool,
    /// It may come to hold something else.
    may_change: bool,
}

#[derive(Default)]
struct Candidates {
    all: Vec<Candidate>,
    /// Which of them each pointer is into.
    pointers: FxHashMap<Id, usize>,
}

impl Candidates {
    fn add(&mut self, id: Id, ty: TypeRef, content: Option<ConstRef>) {
        self.pointers.insert(id, self.all.len());
        self.all.push(Candidate { id, ty, content, ..Candidate::default() });
    }

    fn behind(&mut self, pointer: Id) -> Option<&mut Candidate> {
        self.pointers.get(&pointer).map(|&index| &mut self.all[index])
    }
}

impl Spirv {
    /// Gives each variable that is only ever a constant table a place in constant data.
    pub(super) fn place_tables(&mut self) -> Result<()> {
        // OpenCL has an address space for them.
        if self.is_kernel || !self.constants.keys().any(|constant| self.is_table(constant)) {
            return Ok(());
        }
        let mut candidates = self.large_arrays();
        self.body_instructions().for_each(|inst| self.note_uses(inst, &mut candidates));
        let mut offsets = FxHashMap::default();
        for Candidate { id, ty, content, is_indexed, may_change } in candidates.all {
            let fits = |&table: &ConstRef| self.is_table(table) && self.constants[table].ty == ty;
            let Some(table) = content.filter(fits).filter(|_| is_indexed && !may_change) else {
                continue;
            };
            let offset = match offsets.get(&table) {
                Some(&offset) => offset,
                None => {
                    let offset = self.allocate(Section::Constant, id, ty)?;
                    self.initialize(Section::Constant, offset, table)?;
                    *offsets.entry(table).or_insert(offset)
                }
            };
            self.tables.insert(id, offset);
            if let Def::Variable(global) = self.def(id) {
                self.variables[global].home = Home::Data(Section::Constant, offset);
            }
        }
        Ok(())
    }

    fn is_large_array(&self, ty: TypeRef) -> bool {
        let is_long = |count: u32| count as usize > MAX_SELECTED_CELLS;
        matches!(self.types[ty].kind, Kind::Sequence { .. }) && is_long(self.types[ty].leaves)
    }

    fn is_table(&self, constant: ConstRef) -> bool {
        let constant = &self.constants[constant];
        matches!(constant.value, ConstValue::Parts(_)) && self.is_large_array(constant.ty)
    }

    /// The instructions of all functions. What is damaged is skipped here, and refused when lowered.
    fn body_instructions(&self) -> impl Iterator<Item = Inst<'_>> {
        let read = |position| Inst::read(&self.words, position).ok();
        self.functions.values().flat_map(move |function| {
            std::iter::successors(read(function.position), move |inst| read(inst.end()))
                .take_while(|inst| inst.op != Op::FunctionEnd)
        })
    }

    /// The work-item's own variables that are large arrays, and the pointers into them.
    fn large_arrays(&self) -> Candidates {
        let mut found = Candidates::default();
        for global in self.variables.values() {
            if matches!(global.home, Home::Private) && self.is_large_array(global.pointee) {
                found.add(global.id, global.pointee, global.initializer);
            }
        }
        for inst in self.body_instructions() {
            match (inst.op, inst.operands) {
                (Op::Variable, &[ty, id, _, ref initializer @ ..]) => {
                    let content = match initializer.first().map(|&id| self.def(id)) {
                        Some(Def::Constant(constant)) => Some(constant),
                        Some(_) => continue,
                        None => None,
                    };
                    if let Ok((_, pointee)) = self.type_of(ty).and_then(|ty| self.pointee(ty))
                        && self.is_large_array(pointee)
                    {
                        found.add(id, pointee, content);
                    }
                }
                (Op::AccessChain | Op::InBoundsAccessChain, &[_, id, base, ref indices @ ..]) => {
                    let Some(&index) = found.pointers.get(&base) else { continue };
                    found.pointers.insert(id, index);
                    found.all[index].is_indexed |=
                        indices.iter().any(|&id| !matches!(self.def(id), Def::Constant(_)));
                }
                _ => {}
            }
        }
        found
    }

    /// A literal that happens to equal a pointer's id costs only speed.
    fn note_uses(&self, inst: Inst, candidates: &mut Candidates) {
        let exposed = match (inst.op, inst.operands) {
            (Op::Store, &[pointer, value, ..])
                if let Def::Constant(constant) = self.def(value)
                    && let Some(whole) =
                        candidates.behind(pointer).filter(|it| it.id == pointer) =>
            {
                whole.may_change |= *whole.content.get_or_insert(constant) != constant;
                return;
            }
            (Op::ExtInst, [_, _, set, _, args @ ..]) => match self.def(*set) {
                Def::Set(InstructionSet::Ignored) => return,
                _ => args,
            },
            (Op::Variable, [_, _, _, initializer @ ..]) => initializer,
            (
                Op::Load
                | Op::AccessChain
                | Op::InBoundsAccessChain
                | Op::CompositeExtract
                | Op::VectorShuffle
                | Op::Switch
                | Op::Line,
                _,
            ) => return,
            (_, operands) => operands,
        };
        for &id in exposed {
            candidates.behind(id).into_iter().for_each(|candidate| candidate.may_change = true);
        }
    }
}
