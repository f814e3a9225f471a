//! Statements and functions.

use super::{Generator, Machine, Piece, STATE, piece};

const STATEMENTS_PER_FUNCTION: usize = 14;
const MAX_LOOPS: usize = 2;
const EXPRESSION_DEPTH: usize = 3;

/// How a statement ends.
#[derive(Clone, Copy, PartialEq)]
pub enum Flow {
    Next,
    Break,
    Continue,
    Return(u32),
}

fn simple(text: String, run: impl Fn(&mut Machine) + 'static) -> Piece<Flow> {
    piece(text, move |machine| {
        run(machine);
        Flow::Next
    })
}

impl Generator<'_> {
    /// Adds a function, and returns its source.
    pub(super) fn function(&mut self) -> String {
        self.budget = STATEMENTS_PER_FUNCTION;
        let (body, result) =
            (self.block(STATEMENTS_PER_FUNCTION), self.expression(EXPRESSION_DEPTH));
        let source = format!(
            "fn f{}(p: ptr<function, State>, x: u32) -> u32 {{\n    var s = *p;\n    var t: State;\n{}    return {};\n}}\n",
            self.functions.len(),
            body.text,
            result.text
        );
        self.functions.push(piece(String::new(), move |machine| match (body.run)(machine) {
            Flow::Next => Flow::Return((result.run)(machine)),
            flow => flow,
        }));
        source
    }

    /// Calls function `index` with a pointer to `state`, which lies at `start`.
    pub(super) fn call(
        &self,
        index: usize,
        state: &str,
        start: fn(&mut Machine) -> usize,
        x: Piece<u32>,
    ) -> Piece<u32> {
        let body = self.functions[index].run.clone();
        piece(format!("f{index}(&{state}, {})", x.text), move |machine| {
            let (scalars, pointer, frame) =
                (vec![(x.run)(machine)], start(machine), machine.memory.len());
            let caller =
                (machine.frame, machine.pointer, std::mem::replace(&mut machine.scalars, scalars));
            (machine.frame, machine.pointer) = (frame, pointer);
            machine.memory.extend_from_within(pointer..pointer + STATE);
            machine.memory.extend([0; STATE]);
            let flow = body(machine);
            machine.memory.truncate(frame);
            (machine.frame, machine.pointer, machine.scalars) = caller;
            if let Flow::Return(result) = flow { result } else { 0 }
        })
    }

    fn block(&mut self, most: usize) -> Piece<Flow> {
        let mut statements = Vec::new();
        while self.budget > 0 && statements.len() < most && self.below(8) != 0 {
            self.budget -= 1;
            statements.push(self.statement());
        }
        let text = statements
            .iter()
            .flat_map(|statement| statement.text.lines())
            .map(|line| format!("    {line}\n"))
            .collect();
        piece(text, move |machine| {
            statements
                .iter()
                .map(|statement| (statement.run)(machine))
                .find(|&flow| flow != Flow::Next)
                .unwrap_or(Flow::Next)
        })
    }

    fn statement(&mut self) -> Piece<Flow> {
        match self.below(16) {
            4 | 5 if !self.functions.is_empty() => self.assign_call(),
            6 => {
                let (to, from) = (self.state(), self.state());
                simple(format!("{} = {};", to.text, from.text), move |machine| {
                    let (to, from) = ((to.run)(machine), (from.run)(machine));
                    machine.memory.copy_within(from..from + STATE, to);
                })
            }
            7 => {
                let (to, from) = (self.pair(2), self.state());
                simple(format!("{} = {}.v.wy;", to.text, from.text), move |machine| {
                    let (to, from) = ((to.run)(machine), (from.run)(machine));
                    let pair = [machine.memory[from + 3], machine.memory[from + 1]];
                    machine.memory[to..to + 2].copy_from_slice(&pair);
                })
            }
            8 | 9 => {
                let (condition, yes, no) = (self.condition(), self.block(3), self.block(2));
                piece(
                    format!("if {} {{\n{}}} else {{\n{}}}", condition.text, yes.text, no.text),
                    move |machine| {
                        if (condition.run)(machine) {
                            (yes.run)(machine)
                        } else {
                            (no.run)(machine)
                        }
                    },
                )
            }
            10 | 11 if self.loops < MAX_LOOPS => self.for_loop(),
            12 => self.switch(),
            13 | 14 => self.early_exit(),
            _ => {
                let (place, value) = (self.place(2), self.expression(EXPRESSION_DEPTH));
                simple(format!("{} += {};", place.text, value.text), move |machine| {
                    let (place, value) = ((place.run)(machine), (value.run)(machine));
                    machine.memory[place] = machine.memory[place].wrapping_add(value);
                })
            }
        }
    }

    fn condition(&mut self) -> Piece<bool> {
        let Piece { text, run } = self.expression(2);
        piece(format!("({text} & 1) != 0"), move |machine| run(machine) & 1 != 0)
    }

    fn assign_call(&mut self) -> Piece<Flow> {
        let (index, x, place) =
            (self.below(self.functions.len()), self.expression(2), self.place(1));
        let call = match self.below(3) {
            0 => self.call(index, "s", |machine| machine.frame, x),
            1 => self.call(index, "t", |machine| machine.frame + STATE, x),
            _ => self.call(index, "*p", |machine| machine.pointer, x),
        };
        simple(
            format!("{{ let result = {}; {} = result; }}", call.text, place.text),
            move |machine| {
                let (result, place) = ((call.run)(machine), (place.run)(machine));
                machine.memory[place] = result;
            },
        )
    }

    fn for_loop(&mut self) -> Piece<Flow> {
        let start = self.expression(1);
        self.loops += 1;
        let (i, body) = (format!("i{}", self.loops), self.block(4));
        self.loops -= 1;
        piece(
            format!("for (var {i} = {} & 7; {i} < 6; {i} += 2) {{\n{}}}", start.text, body.text),
            move |machine| {
                for counter in ((start.run)(machine) & 7..6).step_by(2) {
                    machine.scalars.push(counter);
                    let flow = (body.run)(machine);
                    machine.scalars.pop();
                    match flow {
                        Flow::Break => break,
                        Flow::Return(_) => return flow,
                        Flow::Next | Flow::Continue => {}
                    }
                }
                Flow::Next
            },
        )
    }

    /// Short switches become comparisons, and long ones a search or a table.
    fn switch(&mut self) -> Piece<Flow> {
        let arms: [&[u32]; 3] =
            [[&[1][..], &[2, 3], &[]], [&[0, 2, 3], &[4, 5, 9], &[]]][self.below(2)];
        let (selector, bodies) = (self.expression(2), arms.map(|_| self.block(2)));
        let label = |arm: &[u32]| {
            if arm.is_empty() {
                "default".into()
            } else {
                format!("{arm:?}").replace(['[', ']'], "")
            }
        };
        let cases: String = arms
            .iter()
            .zip(&bodies)
            .map(|(arm, body)| format!("case {} {{\n{}}}\n", label(arm), body.text))
            .collect();
        piece(format!("switch {} % 11 {{\n{cases}}}", selector.text), move |machine| {
            let value = (selector.run)(machine) % 11;
            let flow = (bodies[arms.iter().position(|arm| arm.contains(&value)).unwrap_or(2)].run)(
                machine,
            );
            if flow == Flow::Break { Flow::Next } else { flow }
        })
    }

    fn early_exit(&mut self) -> Piece<Flow> {
        let condition = self.condition();
        let exit = match self.below(if self.loops == 0 { 1 } else { 3 }) {
            0 => {
                let Piece { text, run } = self.expression(2);
                piece(format!("return {text}"), move |machine| Flow::Return(run(machine)))
            }
            1 => piece("break".into(), |_| Flow::Break),
            _ => piece("continue".into(), |_| Flow::Continue),
        };
        piece(format!("if {} {{ {}; }}", condition.text, exit.text), move |machine| {
            if (condition.run)(machine) { (exit.run)(machine) } else { Flow::Next }
        })
    }
}
