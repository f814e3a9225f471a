//! SSA form for promoted variables, built during the walk by the search of Braun and others.
//!
//! Cranelift's builder visits each block between a read and the writes that reach it, which takes
//! the blocks times the variables. This one skips to the highest dominator that no write comes
//! after. It relies on the layout being the order of the walk: each block after its dominators.

use cranelift_codegen::ir::{Block, Function, Inst, Type, Value};
use cranelift_entity::{PrimaryMap, SecondaryMap, entity_impl};
use genlift_dialect::edges::{edges, target};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use crate::limits::BLOCK_PARAMETERS;

/// Each round sees through one more level of nested loops. `prune` removes what is left.
const ROUNDS: usize = 3;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct Variable(u32);
entity_impl!(Variable);

/// A block's place in the layout.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
struct Place(u32);
entity_impl!(Place);

const ENTRY: Place = Place(0);

struct VariableData {
    ty: Type,
    /// What it holds where no write reaches.
    undefined: Value,
    /// The blocks that write it, in order.
    writers: SmallVec<[Place; 4]>,
}

struct Node {
    block: Block,
    /// Its immediate dominator along forward edges.
    parent: Place,
    /// An ancestor, chosen so that any other is reached in logarithmic time.
    shortcut: Place,
    depth: u32,
    /// The latest header that was open here. A later write can come round through that.
    barrier: Place,
    has_given_edges: bool,
}

/// A block that still waits for predecessors, and the variables that have been read through it.
struct Header {
    place: Place,
    waiting: Vec<(Variable, Value)>,
}

/// A value that becomes a parameter of its block, unless each edge brings the same.
struct Join {
    place: Place,
    value: Value,
    first_arg: usize,
}

#[derive(Default)]
pub(super) struct Ssa {
    variables: PrimaryMap<Variable, VariableData>,
    nodes: PrimaryMap<Place, Node>,
    places: SecondaryMap<Block, Place>,
    /// The branches to each block.
    sources: SecondaryMap<Block, SmallVec<[(Place, Inst); 2]>>,
    /// What each variable holds at the end of a block, or so far in the block at hand.
    values: FxHashMap<(Variable, Place), Value>,
    /// In order.
    open: Vec<Header>,
    /// The latest header of a cycle with several ways in. The tree does not hold above it.
    irreducible: Place,
    joins: Vec<Join>,
    args: Vec<Value>,
    /// A block needs more parameters than it can have, so the function is wrong.
    pub is_overfull: bool,
}

impl Ssa {
    /// How much it has had to remember.
    pub fn entries(&self) -> usize {
        self.values.len()
    }

    pub fn has_waiting_reads(&self) -> bool {
        self.open.iter().any(|header| !header.waiting.is_empty())
    }

    pub fn declare(&mut self, ty: Type, undefined: Value) -> Variable {
        self.variables.push(VariableData { ty, undefined, writers: SmallVec::new() })
    }

    pub fn write(&mut self, func: &Function, block: Block, variable: Variable, value: Value) {
        let place = self.place_of(func, block);
        let writers = &mut self.variables[variable].writers;
        // The entry is written last, but no search skips the header that follows it.
        if writers.last() < Some(&place) {
            writers.push(place);
        }
        self.values.insert((variable, place), value);
    }

    pub fn read(&mut self, func: &mut Function, block: Block, variable: Variable) -> Value {
        let place = self.place_of(func, block);
        let value = self.find(func, variable, place);
        if !self.joins.is_empty() {
            self.settle_joins(func, variable);
        }
        func.dfg.resolve_aliases(value)
    }

    /// `header` is the last in the layout, and will get more predecessors.
    pub fn open(&mut self, func: &Function, header: Block) {
        let place = self.place_of(func, header);
        self.nodes[place].barrier = place;
        self.open.push(Header { place, waiting: Vec::new() });
    }

    /// `header` has all its predecessors, of which `latest` may be one.
    pub fn close(&mut self, func: &mut Function, header: Block, latest: Block) {
        let latest = self.place_of(func, latest);
        self.take_edges(func, latest);
        let Some(index) = self.open.iter().rposition(|it| self.nodes[it.place].block == header)
        else {
            return;
        };
        let Header { place, waiting } = self.open.remove(index);
        let enters_midway = |&(from, _): &_| from > place && self.climb(from, place) != place;
        if self.sources[header].iter().any(enters_midway) {
            self.irreducible = self.irreducible.max(place);
        }
        for (variable, value) in waiting {
            self.joins.push(Join { place, value, first_arg: 0 });
            self.settle_joins(func, variable);
        }
    }

    /// First takes in the blocks that the layout has gained.
    #[inline]
    fn place_of(&mut self, func: &Function, block: Block) -> Place {
        while let Some(next) = match self.nodes.last() {
            Some((_, last)) => func.layout.next_block(last.block),
            None => func.layout.entry_block(),
        } {
            self.add_node(func, next);
        }
        self.places[block]
    }

    fn add_node(&mut self, func: &Function, block: Block) {
        let mut node = Node {
            block,
            parent: ENTRY,
            shortcut: ENTRY,
            depth: 0,
            barrier: self.open.last().map_or(ENTRY, |it| it.place).max(self.irreducible),
            has_given_edges: false,
        };
        if let Some((previous, _)) = self.nodes.last() {
            // The entry is finished last, and may then lead to blocks of its own.
            self.take_edges(func, ENTRY);
            self.take_edges(func, previous);
            let sources = self.sources[block].iter().map(|&(from, _)| from);
            node.parent = sources.reduce(|a, b| self.common(a, b)).unwrap_or(ENTRY);
            let parent = &self.nodes[node.parent];
            let (near, far) = (&self.nodes[parent.shortcut], self.nodes[parent.shortcut].shortcut);
            let is_even = parent.depth - near.depth == near.depth - self.nodes[far].depth;
            (node.shortcut, node.depth) =
                (if is_even { far } else { node.parent }, parent.depth + 1);
        }
        self.places[block] = self.nodes.push(node);
    }

    fn take_edges(&mut self, func: &Function, place: Place) {
        let Node { block, has_given_edges, .. } = &mut self.nodes[place];
        let Some(branch) = func.layout.last_inst(*block).filter(|_| !*has_given_edges) else {
            return;
        };
        for &edge in edges(func, branch) {
            *has_given_edges = true;
            let sources = &mut self.sources[target(func, edge)];
            if sources.last() != Some(&(place, branch)) {
                sources.push((place, branch));
            }
        }
    }

    /// The highest of `place` and its ancestors that is not before `floor`.
    fn climb(&self, mut place: Place, floor: Place) -> Place {
        loop {
            let Node { parent, shortcut, .. } = self.nodes[place];
            if parent < floor || place == ENTRY {
                return place;
            }
            place = if shortcut >= floor { shortcut } else { parent };
        }
    }

    fn common(&self, mut a: Place, mut b: Place) -> Place {
        while a != b {
            (a, b) = (a.max(b), a.min(b));
            a = self.nodes[self.climb(a, Place(b.0 + 1))].parent;
        }
        a
    }

    /// What `variable` holds at the end of `place`. Where ways meet, that is a new join.
    fn find(&mut self, func: &mut Function, variable: Variable, mut place: Place) -> Value {
        let mut passed = SmallVec::<[Place; 8]>::new();
        let VariableData { ty, undefined, ref writers } = self.variables[variable];
        let value = loop {
            if let Some(&known) = self.values.get(&(variable, place)) {
                break known;
            }
            passed.push(place);
            let writer = writers[..writers.partition_point(|&it| it < place)].last();
            let Node { block, barrier, .. } = self.nodes[place];
            let above = self.climb(place, writer.map_or(barrier, |&it| it.max(barrier)));
            let header = self.open.binary_search_by_key(&place, |it| it.place).ok();
            place = match (header, &self.sources[block][..]) {
                _ if above != place => above,
                (Some(header), _) => {
                    let value = loose_param(func, block, ty);
                    self.open[header].waiting.push((variable, value));
                    break value;
                }
                (None, []) => break undefined,
                (None, &[(only, _)]) if only < place => only,
                (None, _) => {
                    let value = loose_param(func, block, ty);
                    self.joins.push(Join { place, value, first_arg: 0 });
                    break value;
                }
            };
        };
        passed.into_iter().for_each(|place| _ = self.values.insert((variable, place), value));
        value
    }

    /// Finds what each edge brings to the joins, and to those that this leads to.
    fn settle_joins(&mut self, func: &mut Function, variable: Variable) {
        let mut next = 0;
        while let Some(join) = self.joins.get_mut(next) {
            let block = self.nodes[join.place].block;
            (join.first_arg, next) = (self.args.len(), next + 1);
            for index in 0..self.sources[block].len() {
                let arg = self.find(func, variable, self.sources[block][index].0);
                self.args.push(arg);
            }
        }
        let Self { joins, args, nodes, sources, variables, is_overfull, .. } = self;
        joins.sort_unstable_by_key(|join| join.place);
        let incoming =
            |join: &Join| sources[nodes[join.place].block].iter().zip(&args[join.first_arg..]);
        for _ in 0..ROUNDS {
            let count = joins.len();
            joins.retain(|join| {
                let resolved = incoming(join).map(|(_, &arg)| func.dfg.resolve_aliases(arg));
                let mut others = resolved.filter(|&arg| arg != join.value);
                let first = others.next().unwrap_or(variables[variable].undefined);
                let is_needed = others.any(|other| other != first);
                if !is_needed {
                    func.dfg.change_to_alias(join.value, first);
                }
                is_needed
            });
            if joins.len() == count {
                break;
            }
        }
        for join in joins.drain(..) {
            let block = nodes[join.place].block;
            if func.dfg.num_block_params(block) >= BLOCK_PARAMETERS {
                *is_overfull = true;
                continue;
            }
            func.dfg.attach_block_param(block, join.value);
            incoming(&join).for_each(|(&(_, branch), &arg)| pass(func, branch, block, arg));
        }
        args.clear();
    }
}

/// A parameter that is not yet in its block's list, so that dropping it moves no other.
fn loose_param(func: &mut Function, block: Block, ty: Type) -> Value {
    let value = func.dfg.append_block_param(block, ty);
    func.dfg.swap_remove_block_param(value);
    value
}

fn pass(func: &mut Function, branch: Inst, block: Block, value: Value) {
    let dfg = &mut func.stencil.dfg;
    let data = &mut dfg.insts[branch];
    for edge in data.branch_destination_mut(&mut dfg.jump_tables, &mut dfg.exception_tables) {
        if edge.block(&dfg.value_lists) == block {
            edge.append_argument(value, &mut dfg.value_lists);
        }
    }
}
