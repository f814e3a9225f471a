//! The dependences between the instructions of one block, and the values that they hold.

use crate::lifetimes::{Lifetimes, Load, Point, Scale};
use crate::mir::{Memory, Order, Program, Reg, Tables};
use cranelift_entity::EntityRef;
use std::ops::Range;

#[derive(Clone, Copy)]
pub(super) struct Edge {
    pub node: u32,
    /// The later node, which must follow that one.
    pub user: u32,
    /// A result flows along it. Otherwise it only keeps an order.
    pub is_data: bool,
}

#[derive(Clone, Copy, Default)]
pub(super) struct Node {
    first_need: u32,
    first_touch: u32,
    /// What the values that start with it take.
    pub born: Load,
    pub is_load: bool,
    pub is_store: bool,
}

pub(super) struct Value {
    pub load: Load,
    /// The node that it starts with, if it starts in this block.
    pub birth: Option<u32>,
    pub dies_here: bool,
    /// How many nodes read or write it.
    pub touches: u32,
    /// The exclusive or of their indices, which names the last once the others are taken out.
    pub touchers: u32,
    last_touch: u32,
    accesses: Accesses,
}

/// Who has last written something, and who has read it since.
#[derive(Clone, Copy, Default)]
struct Accesses {
    writer: Option<u32>,
    /// One more than an index into the reads.
    last_read: u32,
}

#[derive(Clone, Copy)]
struct Read {
    node: u32,
    /// As `Accesses::last_read`.
    previous: u32,
}

#[derive(Default)]
struct Edges {
    needs: Vec<Edge>,
    reads: Vec<Read>,
}

#[derive(Clone, Copy)]
enum Access {
    Read,
    Write,
}

impl Accesses {
    #[inline(always)]
    fn first(node: u32, access: Access, edges: &mut Edges) -> Self {
        let mut this = Self::default();
        match access {
            Access::Read => this.read(node, true, edges),
            Access::Write => this.writer = Some(node),
        }
        this
    }

    #[inline]
    fn read(&mut self, node: u32, is_data: bool, edges: &mut Edges) {
        if let Some(writer) = self.writer {
            edges.needs.push(Edge { node: writer, user: node, is_data });
        }
        edges.reads.push(Read { node, previous: self.last_read });
        self.last_read = edges.reads.len() as u32;
    }

    #[inline]
    fn write(&mut self, node: u32, Edges { needs, reads }: &mut Edges) {
        let first = needs.len();
        while let Some(read) = self.last_read.checked_sub(1).map(|at| reads[at as usize]) {
            needs.extend((read.node != node).then_some(Edge {
                node: read.node,
                user: node,
                is_data: false,
            }));
            self.last_read = read.previous;
        }
        needs[first..].reverse();
        if let Some(writer) = self.writer.replace(node).filter(|&writer| writer != node) {
            needs.push(Edge { node: writer, user: node, is_data: false });
        }
    }
}

/// Its tables are sized for one program, and reused from block to block.
#[derive(Default)]
pub(super) struct Graph {
    /// One for each instruction, and one that marks the end of the lists.
    nodes: Vec<Node>,
    pub values: Vec<Value>,
    edges: Edges,
    touches: Vec<u32>,
    known: Vec<Known>,
}

#[derive(Clone, Copy, Default)]
struct Known {
    /// One more than the position of the block that last named the register.
    stamp: u32,
    /// Its index among that block's values.
    value: u32,
}

/// What the nodes of a block are built from.
struct Source<'a> {
    tables: &'a Tables,
    lifetimes: &'a Lifetimes,
    scale: Scale,
    points: Range<Point>,
    /// As in [`Known`].
    stamp: u32,
}

impl Graph {
    pub fn build(
        &mut self,
        program: &Program,
        position: usize,
        lifetimes: &Lifetimes,
        scale: Scale,
    ) {
        self.clear(program);
        let (tables, points) = (&program.tables, lifetimes.insts_of(position));
        let source = Source { tables, lifetimes, scale, points, stamp: position as u32 + 1 };
        let mut memories: [Accesses; Memory::ALL.len()] = Default::default();
        // Nothing crosses a call, where few registers are free.
        let mut calls = Accesses::default();
        let has_calls = !lifetimes.calls.is_empty();
        for (index, inst) in (0..).zip(&program.blocks[position].insts) {
            let is_store = matches!(inst.order, Order::Writes(_) | Order::Fence);
            let is_load = !is_store & inst.op.is_message();
            self.nodes.push(Node { is_load, is_store, ..self.next_node() });
            tables.each_read(
                inst,
                #[inline(always)]
                |reg| self.touch(&source, reg, Access::Read),
            );
            tables.each_written(
                inst,
                #[inline(always)]
                |reg| self.touch(&source, reg, Access::Write),
            );
            let edges = &mut self.edges;
            match inst.order {
                Order::Free => {}
                Order::Reads(memory) => memories[memory as usize].read(index, false, edges),
                Order::Writes(memory) => memories[memory as usize].write(index, edges),
                Order::Fence => memories.iter_mut().for_each(|memory| memory.write(index, edges)),
            }
            match inst.clobbered() {
                Some(_) => calls.write(index, edges),
                None if has_calls => calls.read(index, false, edges),
                None => {}
            }
        }
        self.nodes.push(self.next_node());
        let end = self.len() as u32;
        for value in &self.values {
            // The mark at the end takes those that come from outside, which spares a branch.
            self.nodes[value.birth.unwrap_or(end) as usize].born += value.load;
        }
    }

    fn clear(&mut self, program: &Program) {
        let Self { nodes, values, edges, touches, known } = self;
        nodes.clear();
        values.clear();
        edges.needs.clear();
        edges.reads.clear();
        touches.clear();
        if known.is_empty() {
            let count = program.largest_block();
            nodes.reserve(count + 1);
            values.reserve(2 * count);
            touches.reserve(3 * count);
            edges.needs.reserve(2 * count);
            edges.reads.reserve(2 * count);
            known.resize(program.tables.regs.len(), Known::default());
        }
    }

    fn next_node(&self) -> Node {
        let (first_need, first_touch) = (self.edges.needs.len() as u32, self.touches.len() as u32);
        Node { first_need, first_touch, ..Node::default() }
    }

    /// Notes that the last node reads or writes `reg`.
    #[inline(always)]
    fn touch(&mut self, source: &Source<'_>, reg: Reg, access: Access) {
        let (index, known) = (self.nodes.len() as u32 - 1, &mut self.known[reg.index()]);
        if known.stamp != source.stamp {
            *known = Known { stamp: source.stamp, value: self.values.len() as u32 };
            let (life, load) = (source.lifetimes.of(reg), source.scale.load(source.tables, reg));
            let birth = source.points.contains(&life.start).then_some(index);
            self.touches.push(known.value);
            self.values.push(Value {
                load,
                birth,
                dies_here: source.points.contains(&life.end) & !source.lifetimes.held.contains(reg),
                touches: 1,
                touchers: index,
                last_touch: index,
                accesses: Accesses::first(index, access, &mut self.edges),
            });
            return;
        }
        let value = &mut self.values[known.value as usize];
        let is_first = std::mem::replace(&mut value.last_touch, index) != index;
        if is_first {
            value.touches += 1;
            value.touchers ^= index;
            self.touches.push(known.value);
        }
        match access {
            Access::Read if is_first => value.accesses.read(index, true, &mut self.edges),
            Access::Read => {}
            Access::Write => value.accesses.write(index, &mut self.edges),
        }
    }

    pub fn len(&self) -> usize {
        self.nodes.len() - 1
    }

    pub fn node(&self, node: usize) -> &Node {
        &self.nodes[node]
    }

    /// All the needs, user after user.
    pub fn edges(&self) -> &[Edge] {
        &self.edges.needs
    }

    /// The earlier nodes that `node` must follow.
    pub fn needs(&self, node: usize) -> &[Edge] {
        &self.edges.needs
            [self.nodes[node].first_need as usize..self.nodes[node + 1].first_need as usize]
    }

    /// The indices of the values that `node` reads or writes.
    pub fn touches(&self, node: usize) -> impl Iterator<Item = usize> + '_ {
        let [start, end] = [node, node + 1].map(|node| self.nodes[node].first_touch as usize);
        self.touches[start..end].iter().map(|&value| value as usize)
    }

    /// What is given back after `node`, when each value has `remaining` touches before it.
    #[inline]
    pub fn freed_by(&self, node: usize, remaining: &[u32]) -> Load {
        let mut freed = Load::default();
        for value in self.touches(node) {
            if remaining[value] == 1 && self.values[value].dies_here {
                freed += self.values[value].load;
            }
        }
        freed
    }
}
