//! What must hold of MIR after each stage.

use super::{Bank, Exit, Flag, Inst, Op, Place, Program, Reg, Stage, Tables, TupleData};
use cranelift_entity::EntitySet;

type Verdict = Result<(), &'static str>;

fn require(holds: bool, rule: &'static str) -> Verdict {
    if holds { Ok(()) } else { Err(rule) }
}

impl Program {
    /// Names the first rule that is broken, and where.
    pub fn validate(&self, stage: Stage) -> Result<(), String> {
        let tables = &self.tables;
        let is_ssa = matches!(stage, Stage::Select | Stage::Tuples);
        let mut defined = EntitySet::<Reg>::new();
        for (position, block) in self.blocks.iter().enumerate() {
            defined.extend(block.params.iter().copied());
            for inst in &block.insts {
                let (mut is_known, mut is_new) = (true, true);
                tables.each_read(inst, |reg| is_known &= defined.contains(reg));
                tables.each_written(inst, |reg| is_new &= defined.insert(reg));
                require(is_known, "a register is read before it is written")
                    .and(require(is_new || !is_ssa, "a register is written twice"))
                    .and(tables.check(inst, stage))
                    .map_err(|rule| format!("`{}`: {rule}", tables.inst_text(inst)))?;
            }
            let mut is_known = true;
            tables.each_read_at_exit(&block.exit, |reg| is_known &= defined.contains(reg));
            let fits = match &block.exit {
                Exit::Jump(to, args) => args.len() == self.blocks[*to].params.len(),
                exit => exit.targets().iter().all(|&to| self.blocks[to].params.is_empty()),
            };
            require(is_known, "its exit reads a register that is not written")
                .and(require(fits, "its exit's arguments do not match the parameters"))
                .and(require(is_ssa || block.params.is_empty(), "it still has parameters"))
                .map_err(|rule| format!("block{position}: {rule}"))?;
        }
        Ok(())
    }
}

impl Tables {
    fn check(&self, inst: &Inst, stage: Stage) -> Verdict {
        require(inst.predicate.is_none() || inst.flag != Flag::None, "a predicate needs a flag")?;
        let is_virtual = matches!(inst.flag, Flag::Virtual(_));
        require(stage != Stage::Schedule || !is_virtual, "a flag is still virtual")?;
        for arg in inst.src.iter().chain([&inst.dst]) {
            let is_wide = arg.ty.bytes() == 8 && arg.tuple().is_some();
            require(is_wide || arg.byte + arg.ty.bytes() <= 4, "an operand runs past its dword")?;
            match arg.place {
                Place::Uniform(reg) => {
                    require(self.is_uniform(reg), "a per-lane register is used as uniform")?
                }
                Place::Lanes(reg) => {
                    let data = self.regs[reg];
                    require(data.bank != Bank::Uniform, "a uniform register is used per lane")?;
                    let is_word = arg.byte + arg.ty.bytes() <= 2;
                    require(
                        data.bank != Bank::Words || is_word,
                        "a packed word is used as a dword",
                    )?;
                    let crosses = matches!(inst.op, Op::Ballot | Op::Shuffle | Op::Scan(..));
                    require(!inst.scalar || crosses, "one lane uses a per-lane register")?;
                    let is_plain = self.layout(reg) == super::Layout::Plain;
                    require(is_plain || inst.is_lanewise(), "only arithmetic takes other layouts")?;
                }
                Place::Tuple(tuple) if stage != Stage::Select => {
                    self.check_tuple(&self.tuples[tuple])?
                }
                _ => {}
            }
        }
        Ok(())
    }

    fn check_tuple(&self, tuple: &TupleData) -> Verdict {
        let home = tuple.members[0].reg().and_then(|first| self.regs[first].home);
        let (home, first) = home.ok_or("a tuple's first member has no home")?;
        let is_in_place = |(member, index): (&Place, u8)| {
            member.reg().is_some_and(|reg| self.regs[reg].home == Some((home, index)))
        };
        require(tuple.members.iter().zip(first..).all(is_in_place), "a tuple's members lie apart")?;
        require(self.tuples[home].layout == tuple.layout, "a tuple's home has another layout")
    }
}

#[test]
fn broken_programs_are_named() {
    use super::{Arg, Block, Layout};
    let mut tables = Tables::default();
    let [x, y] = [(); 2].map(|()| Place::Lanes(tables.new_reg(Bank::Dwords, None)));
    let pair = tables.tuples.push(TupleData { members: [x, y][..].into(), layout: Layout::Plain });
    let mov = |to, from| Inst::mov(Arg::new(to), Arg::new(from));
    let (set, spawn) =
        (mov(x, Place::Imm(1)), Inst::new(Op::Spawn, Arg::NULL, &[Arg::new(Place::Tuple(pair))]));
    let verdict = |insts: &[Inst], stage| {
        let blocks = vec![Block { insts: insts.into(), ..Block::default() }];
        Program { blocks, tables: tables.clone(), ..Program::default() }
            .validate(stage)
            .err()
            .unwrap_or_default()
    };
    assert_eq!(verdict(&[set, mov(y, x), spawn], Stage::Select), "");
    assert_eq!(
        verdict(&[mov(y, x)], Stage::Select),
        "`%v1 = mov %v0`: a register is read before it is written"
    );
    assert!(verdict(&[set, set], Stage::Select).ends_with("written twice"));
    assert_eq!(verdict(&[set, set], Stage::Copies), "");
    assert!(verdict(&[set, mov(y, x), spawn], Stage::Tuples).ends_with("has no home"));
}
