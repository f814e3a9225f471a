//! Gives every register its place: uniform ones in a pool of dwords, and per-lane ones after it.

use super::file::Seat;
use super::packing::{Items, Piece, Strategy};
use crate::lifetimes::{Interval, Lifetimes, Scale};
use crate::mir::{Bank, Layout, Program, Reg, Tables, Tuple};
use cranelift_entity::{EntitySet, SecondaryMap};

struct Member {
    reg: Reg,
    item: u32,
    /// Within the item.
    seat: Seat,
}

/// The registers of one kind, as items to pack.
pub(super) struct Tenants {
    items: Items,
    members: Vec<Member>,
    unit_bytes: u16,
    points: usize,
}

impl Tenants {
    /// The uniform registers, and the per-lane ones.
    pub fn new(
        program: &Program,
        lifetimes: &Lifetimes,
        scale: Scale,
        ternary_alignment: u8,
    ) -> [Self; 2] {
        let tables = &program.tables;
        let [mut uniform, mut lanes] = [4, scale.register_bytes].map(|unit_bytes| Self {
            items: Items::with_capacity(tables.regs.len()),
            members: Vec::with_capacity(tables.regs.len()),
            unit_bytes,
            points: lifetimes.points(),
        });
        lanes.items.calls.clone_from(&lifetimes.calls);
        let mut is_ternary = EntitySet::new();
        if ternary_alignment > 4 {
            let ternary = program.insts().filter(|inst| inst.scalar && inst.is_ternary());
            is_ternary.extend(ternary.filter_map(|inst| inst.dst.reg()));
        }
        let mut is_seen = EntitySet::new();
        for (reg, life) in lifetimes.iter() {
            let data = tables.regs[reg];
            let tenants = if data.bank == Bank::Uniform { &mut uniform } else { &mut lanes };
            if let Some((tuple, _)) = data.home {
                if is_seen.insert(tuple) {
                    tenants.push_tuple(tables, tuple, lifetimes, scale);
                }
                continue;
            }
            let (size, alignment) = match data.bank {
                Bank::Uniform if is_ternary.contains(reg) => (1, u16::from(ternary_alignment) / 4),
                Bank::Uniform => (1, 1),
                bank => (scale.registers(bank), scale.registers(bank)),
            };
            let (item, seat) = (tenants.items.items.len() as u32, Seat::alone(data.bank));
            tenants.members.push(Member { reg, item, seat });
            tenants.items.push(alignment, [Piece { units: 0..size, life }]);
        }
        [uniform, lanes]
    }

    fn push_tuple(&mut self, tables: &Tables, tuple: Tuple, lifetimes: &Lifetimes, scale: Scale) {
        let data = &tables.tuples[tuple];
        let (count, size) = (data.members.len() as u16, scale.registers(Bank::Dwords));
        let item = self.items.items.len() as u32;
        let mut pieces = smallvec::SmallVec::<[Piece; 8]>::new();
        let mut alignment = size;
        for (index, reg) in (0..).zip(data.regs()) {
            let life = lifetimes.of(reg);
            if life == Interval::NONE {
                continue;
            }
            let (units, skipped) = match data.layout {
                _ if tables.is_uniform(reg) => (index..index + 1, 0),
                Layout::Pair | Layout::Plain => (index * size..(index + 1) * size, 0),
                Layout::Qwords => (index / 2 * 2 * size..(index / 2 + 1) * 2 * size, index % 2 * 4),
                Layout::Eights => {
                    let later = (1..size).map(|eight| eight * count + index);
                    pieces.extend(later.map(|unit| Piece { units: unit..unit + 1, life }));
                    (index..index + 1, 0)
                }
            };
            let byte = units.start * self.unit_bytes + skipped;
            let seat = Seat::in_tuple(tables.regs[reg].bank, data, byte, scale);
            self.members.push(Member { reg, item, seat });
            pieces.push(Piece { units, life });
        }
        if data.layout == Layout::Pair {
            alignment = 2;
        } else if data.regs().any(|reg| tables.is_uniform(reg)) {
            // A message reads and writes whole registers.
            alignment = scale.dwords();
            let life = pieces.iter().fold(Interval::NONE, |life, piece| life.hull(piece.life));
            pieces.push(Piece { units: count..count.next_multiple_of(alignment), life });
        }
        self.items.push(alignment, pieces);
    }

    /// The units that their area must start at a multiple of.
    pub fn alignment(&self) -> u16 {
        self.items.items.iter().map(|item| item.alignment).fold(1, u16::max)
    }

    /// Notes where the registers are, from the start of `capacity` units.
    pub fn place(
        &self,
        capacity: u16,
        strategy: Strategy,
        seats: &mut SecondaryMap<Reg, Seat>,
    ) -> bool {
        let Some(offsets) = self.items.pack(self.points, capacity, strategy) else { return false };
        for &Member { reg, item, seat } in &self.members {
            seats[reg] = seat.moved(offsets[item as usize] * self.unit_bytes);
        }
        true
    }
}
