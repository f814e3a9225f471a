//! MIR as text, for people and for file tests.
//!
//! `%v1` has a dword for each lane, `%h1` a packed word, and `%u1` is uniform. `?1` is a virtual flag.

use super::{Arg, Bank, Exit, Flag, Inst, Layout, Op, Place, Predicate, Program, Tables};
use genlift_asm::Type;
use genlift_asm::message::Message;
use std::fmt::{self, Display, Formatter};

fn lowercase(name: impl fmt::Debug) -> String {
    format!("{name:?}").to_lowercase()
}

impl Tables {
    fn place_text(&self, place: Place) -> String {
        let name = |reg: super::Reg| {
            let bank = match self.regs[reg].bank {
                Bank::Dwords => 'v',
                Bank::Words => 'h',
                Bank::Uniform => 'u',
            };
            format!("%{bank}{}", reg.as_u32())
        };
        match place {
            Place::Null => "_".into(),
            Place::Imm(bits) => format!("{bits:#x}"),
            Place::Lanes(reg) | Place::Uniform(reg) => name(reg),
            Place::Lane(reg, lane) => format!("{}[{lane}]", name(reg)),
            Place::Tuple(tuple) => {
                let tuple = &self.tuples[tuple];
                let layout = if tuple.layout == Layout::Plain {
                    String::new()
                } else {
                    lowercase(tuple.layout)
                };
                format!("{layout}({})", self.list(tuple.members.iter().copied()))
            }
            Place::Header(byte) => format!("header+{byte}"),
            Place::CrossThread(byte) => format!("argument+{byte}"),
            Place::Ids(vector) => format!("ids{vector}"),
        }
    }

    fn list(&self, places: impl Iterator<Item = Place>) -> String {
        places.map(|place| self.place_text(place)).collect::<Vec<_>>().join(", ")
    }

    fn arg_text(&self, arg: Arg) -> String {
        let only = |wanted: bool, text: String| if wanted { text } else { String::new() };
        [
            only(arg.negate, "-".into()),
            only(arg.abs, "(abs)".into()),
            self.place_text(arg.place),
            only(arg.byte > 0, format!(".{}", arg.byte)),
            only(arg.ty != Type::UD, format!(":{}", lowercase(arg.ty))),
        ]
        .concat()
    }

    pub fn inst_text(&self, inst: &Inst) -> String {
        let mut text = match inst.op {
            Op::Alu(op) | Op::Wide(op) => lowercase(op),
            Op::Send(message) | Op::FixedLoad(message) | Op::Block(message) => {
                format!("send {}", Message::Lsc(message))
            }
            Op::Rectangle(rectangle) => format!("send {}", Message::Rectangle(rectangle)),
            Op::Product(dpas) => format!("dpas.{}.{}", dpas.a.name(), dpas.b.name()),
            Op::Sample(sampling, _) => lowercase(sampling.op),
            Op::Typed(op, _) => lowercase(op),
            op => lowercase(op),
        };
        text.extend(inst.cond.map(|cond| format!(".{}", lowercase(cond))));
        text.extend(inst.saturate.then_some(".sat"));
        let sources = inst.src.iter().filter(|arg| arg.place != Place::Null);
        let sources: Vec<String> = sources.map(|&arg| self.arg_text(arg)).collect();
        let guard = inst.predicate.map(|it| format!("({}) ", test_text(inst.flag, it)));
        let result = match (inst.dst.place, inst.flag) {
            (Place::Null, flag @ Flag::Real(_)) => {
                format!("{} = ", test_text(flag, Predicate { invert: false }))
            }
            (Place::Null, _) => String::new(),
            _ => format!("{} = ", self.arg_text(inst.dst)),
        };
        format!("{}{result}{text} {}", guard.unwrap_or_default(), sources.join(", "))
            .trim_end()
            .into()
    }
}

fn test_text(flag: Flag, predicate: Predicate) -> String {
    let not = if predicate.invert { "~" } else { "" };
    match flag {
        Flag::None => not.into(),
        Flag::Virtual(condition) => format!("{not}{condition}"),
        Flag::Real(real) => format!("{not}f{}.{}", real.index() / 2, real.index() % 2),
    }
}

impl Display for Program {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let tables = &self.tables;
        let mut shown = cranelift_entity::EntitySet::new();
        let mut show = |f: &mut Formatter<'_>, flag| match flag {
            Flag::Virtual(condition) if shown.insert(condition) => tables.conditions[condition]
                .iter()
                .try_for_each(|test| writeln!(f, "    {condition} = {}", tables.inst_text(test))),
            _ => Ok(()),
        };
        for (position, block) in self.blocks.iter().enumerate() {
            let params = block.params.iter().map(|&param| tables.place(param));
            writeln!(f, "block{position}({}):", tables.list(params))?;
            for inst in &block.insts {
                show(f, inst.flag)?;
                writeln!(f, "    {}", tables.inst_text(inst))?;
            }
            match block.exit {
                Exit::Return => writeln!(f, "    return")?,
                Exit::Jump(to, ref args) => {
                    writeln!(f, "    jump block{to}({})", tables.list(args.iter().copied()))?
                }
                Exit::Branch(flag, predicate, [yes, no]) => {
                    show(f, flag)?;
                    writeln!(f, "    branch {}, block{yes}, block{no}", test_text(flag, predicate))?
                }
            }
        }
        Ok(())
    }
}
