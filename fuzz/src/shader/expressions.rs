//! Places and `u32` expressions. None has a side effect.

use super::{Generator, Machine, Piece, STATE, piece};

/// Where the members of a `State` start.
const M: usize = 4;
pub const A: usize = 10;
const ROW: usize = 11;

type Operator = (&'static str, fn(u32, u32, u32) -> u32);

const PLACEHOLDERS: [&str; 3] = ["$x", "$y", "$z"];
const OPERATORS: &[Operator] = &[
    ("($x + $y)", |x, y, _| x.wrapping_add(y)),
    ("($x - $y)", |x, y, _| x.wrapping_sub(y)),
    ("($x * $y)", |x, y, _| x.wrapping_mul(y)),
    ("($x ^ ~$y)", |x, y, _| x ^ !y),
    ("($x & $y)", |x, y, _| x & y),
    ("($x / $y)", |x, y, _| x.checked_div(y).unwrap_or(x)),
    ("($x % $y)", |x, y, _| x.checked_rem(y).unwrap_or(0)),
    ("u32(i32($x) / i32($y))", |x, y, _| (x as i32).checked_div(y as i32).map_or(x, |q| q as u32)),
    ("u32(i32($x) % i32($y))", |x, y, _| (x as i32).checked_rem(y as i32).unwrap_or(0) as u32),
    ("($x << $y)", |x, y, _| x.wrapping_shl(y)),
    ("($x >> $y)", |x, y, _| x.wrapping_shr(y)),
    ("u32(i32($x) >> $y)", |x, y, _| (x as i32).wrapping_shr(y) as u32),
    ("u32(abs(i32($x)))", |x, _, _| (x as i32).unsigned_abs()),
    ("u32(max(i32($x), i32($y)))", |x, y, _| (x as i32).max(y as i32) as u32),
    ("clamp($x, $y, $z)", |x, y, z| x.max(y).min(z)),
    ("select($x, $y, i32($z) < 7)", |x, y, z| if (z as i32) < 7 { y } else { x }),
    ("u32(($x < $y) || ($z == 0))", |x, y, z| (x < y || z == 0).into()),
    ("countOneBits($x)", |x, _, _| x.count_ones()),
    ("countTrailingZeros($x)", |x, _, _| x.trailing_zeros()),
    ("firstLeadingBit($x)", |x, _, _| x.checked_ilog2().unwrap_or(u32::MAX)),
    ("reverseBits($x)", |x, _, _| x.reverse_bits()),
    ("extractBits($x, $y & 31, $z & 63)", |x, y, z| (x & field(y, z)) >> (y & 31)),
    ("insertBits($x, 0x5a3c96e1, $y & 31, $z & 63)", |x, y, z| {
        x & !field(y, z) | 0x5a3c_96e1 << (y & 31) & field(y, z)
    }),
    ("dot(vec2($x, $y), vec3(3, $z, 5).yx)", |x, y, z| {
        x.wrapping_mul(z).wrapping_add(y.wrapping_mul(3))
    }),
    ("vec3($x, $y, 7)[$z]", |x, y, z| [x, y, 7][z.min(2) as usize]),
    ("dot4U8Packed($x, $y)", |x, y, _| {
        (0..4).map(|byte| (x >> (8 * byte) & 0xff) * (y >> (8 * byte) & 0xff)).sum()
    }),
    ("u32((u64($x) * u64($y)) >> ($z & 63))", |x, y, z| {
        ((u64::from(x) * u64::from(y)) >> (z & 63)) as u32
    }),
    ("u32((u64($x) << 29) / u64($y))", |x, y, _| {
        ((u64::from(x) << 29) / u64::from(y.max(1))) as u32
    }),
    ("bitcast<u32>(f32($x))", |x, _, _| (x as f32).to_bits()),
    ("u32(f32($x & 0xfff) * f32($y & 0xff) - f32($z & 0xffff))", |x, y, z| {
        ((x & 0xfff) * (y & 0xff)).saturating_sub(z & 0xffff)
    }),
    ("u32((mat2x2f(1, 2, 3, 4) * vec2f(vec2($x, $y) & vec2(0xffffu)))[$z])", |x, y, z| {
        (1 + z.min(1)) * (x & 0xffff) + (3 + z.min(1)) * (y & 0xffff)
    }),
];

/// The mask of `count` bits at `offset`, as the operators above limit them.
fn field(offset: u32, count: u32) -> u32 {
    (((1u64 << (count & 63)) - 1) << (offset & 31)) as u32
}

impl Generator<'_> {
    /// A whole `State`, and where it starts.
    pub(super) fn state(&mut self) -> Piece<usize> {
        let (text, start): (_, fn(&mut Machine) -> usize) = match self.below(8) {
            0 | 1 => ("s", |machine| machine.frame),
            2 => ("t", |machine| machine.frame + STATE),
            3 | 4 => ("(*p)", |machine| machine.pointer),
            5 => ("states[id]", |_| 0),
            6 => ("tiles[id]", |_| STATE),
            _ => ("own", |_| 2 * STATE),
        };
        piece(text.into(), start)
    }

    /// An index that is constant, constant only after inlining, in range, or anything.
    fn index(&mut self, length: usize, depth: usize) -> Piece<usize> {
        let constant = self.below(length);
        match if depth == 0 { 0 } else { self.below(8) } {
            0..=4 => piece(constant.to_string(), move |_| constant),
            5 => piece(format!("k({constant})"), move |_| constant),
            form => {
                let Piece { text, run } = self.expression(depth - 1);
                match form {
                    6 => piece(format!("{text} % {length}"), move |machine| {
                        run(machine) as usize % length
                    }),
                    _ => piece(text, move |machine| (run(machine) as usize).min(length - 1)),
                }
            }
        }
    }

    /// Element `index` of what starts `offset` dwords into `whole`.
    fn element(
        &mut self,
        whole: Piece<usize>,
        member: &str,
        [offset, length, stride]: [usize; 3],
        depth: usize,
    ) -> Piece<usize> {
        let index = self.index(length, depth);
        piece(format!("{}{member}[{}]", whole.text, index.text), move |machine| {
            (whole.run)(machine) + offset + stride * (index.run)(machine)
        })
    }

    /// A `vec2u` in memory.
    pub(super) fn pair(&mut self, depth: usize) -> Piece<usize> {
        let state = self.state();
        self.element(state, ".m", [M, 3, 2], depth)
    }

    /// A `u32` in memory.
    pub(super) fn place(&mut self, depth: usize) -> Piece<usize> {
        let (form, state) = (self.below(4), self.state());
        match form {
            0 => piece(format!("{}.a", state.text), move |machine| (state.run)(machine) + A),
            1 => self.element(state, ".v", [0, 4, 1], depth),
            2 => self.element(state, ".row", [ROW, STATE - ROW, 1], depth),
            _ => {
                let pair = self.element(state, ".m", [M, 3, 2], depth);
                self.element(pair, "", [0, 2, 1], depth)
            }
        }
    }

    pub(super) fn expression(&mut self, depth: usize) -> Piece<u32> {
        match self.below(if depth == 0 { 5 } else { 10 }) {
            0 => piece("id".into(), |machine| machine.id),
            1 => {
                let value = self.input.arbitrary::<u32>().unwrap_or(0) >> self.below(32);
                piece(format!("k({value})"), move |_| value)
            }
            2 => {
                let which = self.below(self.loops + 1);
                piece(if which == 0 { "x".into() } else { format!("i{which}") }, move |machine| {
                    machine.scalars[which]
                })
            }
            3..=5 => {
                let Piece { text, run } = self.place(depth);
                piece(text, move |machine| {
                    let place = run(machine);
                    machine.memory[place]
                })
            }
            _ => {
                let (template, apply) = OPERATORS[self.below(OPERATORS.len())];
                let operands = PLACEHOLDERS
                    .map(|name| template.contains(name).then(|| self.expression(depth - 1)));
                let texts = operands
                    .iter()
                    .zip(PLACEHOLDERS)
                    .filter_map(|(operand, name)| Some((name, &operand.as_ref()?.text)));
                let text = texts
                    .fold(template.to_owned(), |text, (name, operand)| text.replace(name, operand));
                piece(text, move |machine| {
                    let [x, y, z] = operands.each_ref().map(|operand| {
                        operand.as_ref().map_or(0, |operand| (operand.run)(machine))
                    });
                    apply(x, y, z)
                })
            }
        }
    }
}
