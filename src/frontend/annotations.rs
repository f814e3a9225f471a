//! Names and decorations, found by id without hashing.

use spirv::{Decoration, FunctionParameterAttribute, LinkageType, Op};

use super::problem::{Problem, Result, fail};
use super::reader::{Id, Inst, split, string};
use crate::limits;

/// The number that DPC++ still writes, from `SPV_INTEL_global_variable_decorations`.
const PROVISIONAL_HOST_ACCESS: u32 = 6147;

/// What one decoration says about one id.
#[derive(Clone, Copy)]
struct Entry {
    decoration: Decoration,
    member: Option<u32>,
    /// The words that hold its operands.
    operands: (u32, u32),
    /// The previous entry of the same id, counted from 1.
    previous: u32,
}

pub(crate) struct Annotations {
    /// The last entry of each id, counted from 1.
    last: Vec<u32>,
    /// The position of each id's `OpName`, or 0. clang names every value.
    names: Vec<u32>,
    entries: Vec<Entry>,
    /// Some instruction must not be fused with another.
    pub no_contraction: bool,
}

/// One id's annotations.
#[derive(Clone, Copy)]
pub(crate) struct Annotated<'m> {
    table: &'m Annotations,
    words: &'m [u32],
    id: Id,
}

impl Annotations {
    pub fn new(bound: u32) -> Self {
        let [last, names] = [(); 2].map(|()| vec![0; bound as usize]);
        Self { last, names, entries: Vec::new(), no_contraction: false }
    }

    pub fn of<'m>(&'m self, id: Id, words: &'m [u32]) -> Annotated<'m> {
        Annotated { table: self, words, id }
    }

    pub fn record(&mut self, inst: Inst) -> Result<()> {
        let ([target], rest) = split(inst.operands)?;
        let (member, rest) = match inst.op {
            Op::Name => {
                *of_id(&mut self.names, target)? = inst.position as u32;
                return Ok(());
            }
            Op::MemberDecorate | Op::MemberDecorateString => {
                split(rest).map(|([member], rest)| (Some(member), rest))?
            }
            Op::GroupDecorate => {
                return rest.iter().try_for_each(|&id| self.copy_group(target, id, None));
            }
            Op::GroupMemberDecorate => {
                return rest
                    .as_chunks()
                    .0
                    .iter()
                    .try_for_each(|&[id, member]| self.copy_group(target, id, Some(member)));
            }
            _ => (None, rest),
        };
        // A decoration that changes meaning needs a capability, and those are checked.
        let ([number], operands) = split(rest)?;
        let decoration = match number {
            PROVISIONAL_HOST_ACCESS => Some(Decoration::HostAccessINTEL),
            _ => Decoration::from_u32(number),
        };
        let Some(decoration) = decoration else { return Ok(()) };
        self.no_contraction |= decoration == Decoration::NoContraction;
        let operands = ((inst.end() - operands.len()) as u32, inst.end() as u32);
        self.push(target, Entry { decoration, member, operands, previous: 0 })
    }

    fn copy_group(&mut self, group: Id, target: Id, member: Option<u32>) -> Result<()> {
        let entries: Vec<_> = self.entries_of(group).collect();
        entries.into_iter().try_for_each(|entry| self.push(target, Entry { member, ..entry }))
    }

    fn push(&mut self, id: Id, entry: Entry) -> Result<()> {
        let last = of_id(&mut self.last, id)?;
        if self.entries.len() == limits::DECORATIONS {
            return Err(Problem::limit("the number of decorations", limits::DECORATIONS));
        }
        self.entries.push(Entry { previous: *last, ..entry });
        *last = self.entries.len() as u32;
        Ok(())
    }

    fn entries_of(&self, id: Id) -> impl Iterator<Item = Entry> + '_ {
        let entry = |number: u32| self.entries.get((number as usize).wrapping_sub(1)).copied();
        std::iter::successors(self.last.get(id as usize).copied().and_then(entry), move |last| {
            entry(last.previous)
        })
    }
}

fn of_id(table: &mut [u32], id: Id) -> Result<&mut u32> {
    let Some(entry) = table.get_mut(id as usize) else { fail!("%{id} is beyond the id bound") };
    Ok(entry)
}

impl<'m> Annotated<'m> {
    /// Every decoration, with the member that it is on and its operands.
    pub fn all(self) -> impl Iterator<Item = (Option<u32>, Decoration, &'m [u32])> {
        let entries = self.table.entries_of(self.id);
        entries.map(move |entry| (entry.member, entry.decoration, self.operands(entry)))
    }

    pub fn get(self, wanted: Decoration) -> Option<&'m [u32]> {
        self.all()
            .find(|&(member, decoration, _)| member.is_none() && decoration == wanted)
            .map(|found| found.2)
    }

    pub fn has(self, decoration: Decoration) -> bool {
        self.get(decoration).is_some()
    }

    pub fn number(self, decoration: Decoration) -> Option<u32> {
        self.get(decoration)?.first().copied()
    }

    pub fn has_attribute(self, attribute: FunctionParameterAttribute) -> bool {
        self.all().any(|(_, kind, operands)| {
            (kind, operands) == (Decoration::FuncParamAttr, &[attribute as u32])
        })
    }

    /// The name by which other modules know it, and which way it goes.
    pub fn linkage(self) -> Option<(String, LinkageType)> {
        let (&kind, name) = self.get(Decoration::LinkageAttributes)?.split_last()?;
        Some((string(name), LinkageType::from_u32(kind)?))
    }

    /// The debug name, else the linkage name.
    pub fn name(self) -> Option<String> {
        let position = self.table.names.get(self.id as usize).filter(|&&position| position != 0);
        let named =
            position.and_then(|&it| Inst::read(self.words, it as usize).ok()?.operands.get(1..));
        let operands = named.or_else(|| self.get(Decoration::LinkageAttributes));
        operands.map(string).filter(|name| !name.is_empty())
    }

    /// The name, else the id, for a message.
    pub fn label(self) -> String {
        self.name().map_or_else(|| format!("%{}", self.id), |name| format!("`{name}`"))
    }

    fn operands(self, entry: Entry) -> &'m [u32] {
        &self.words[entry.operands.0 as usize..entry.operands.1 as usize]
    }
}
