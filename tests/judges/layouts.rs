//! Random nested aggregates, from glslang, in every layout and storage class, against the host.

use std::fs;
use std::process::Command;

use fastrand::Rng;
use genlift::Module;
use genlift_asm::Target;
use genlift_emu::{Arg, Device, Grid};
use genlift_zebin::Zebin;

use crate::compiler;
use crate::outside::{Result, tools};

const MAX_LEAVES: usize = 48;
const MAX_PUSHED_BYTES: usize = 1024;
/// What follows the block's declaration, for each storage class that a value can come from.
const SOURCES: [&str; 3] =
    ["binding = 2) buffer", "binding = 2) uniform", "push_constant) uniform"];
/// Ways to `t`. `one` is 1, which the compiler cannot know.
const ROUTES: [&str; 8] = [
    "#define t a[1]",
    "#define t a[one]",
    "T t = a[one];",
    "T t = one == 0 ? a[0] : a[1];",
    "global = a[1];\n#define t global",
    "common_to_group = a[one]; barrier();\n#define t common_to_group",
    "T t = passed(a[one]);",
    "T both[2] = a;\n#define t both[one]",
];

enum Type {
    /// A scalar has one row and one column.
    Numbers {
        bytes: usize,
        rows: usize,
        columns: usize,
    },
    Array(Box<Type>, usize),
    Struct(String, Vec<Type>),
}

#[derive(Clone, Copy, PartialEq)]
enum Packing {
    Std140,
    Std430,
    Scalar,
}

#[derive(Clone, Copy)]
struct Layout {
    packing: Packing,
    row_major: bool,
}

/// A scalar: how GLSL reaches it, where it lies, and its size.
type Leaf = (String, usize, usize);

struct Placed {
    size: usize,
    align: usize,
    leaves: Vec<Leaf>,
}

impl Type {
    /// Appends the structures that it needs to `declarations`.
    fn random(rng: &mut Rng, depth: u32, declarations: &mut Vec<String>) -> Self {
        match if depth == 3 { 5 } else { rng.u32(..3 + 2 * depth.min(2)) } {
            0..3 => {
                let columns = if rng.bool() { 1 } else { rng.usize(2..=4) };
                let rows = rng.usize(columns.min(2)..=4);
                Self::Numbers { bytes: [2, 4, 4, 8][rng.usize(..4)], rows, columns }
            }
            3 | 4 => {
                Self::Array(Self::random(rng, depth - 1, declarations).into(), rng.usize(1..4))
            }
            _ => {
                let members: Vec<_> = (0..rng.u32(1..4))
                    .map(|_| Self::random(rng, depth - 1, declarations))
                    .collect();
                let name = format!("S{}", declarations.len());
                let body = members.iter().zip(0..).map(|(ty, n)| ty.declare(&format!("m{n}")));
                declarations.push(format!("struct {name} {{ {} }};", body.collect::<String>()));
                Self::Struct(name, members)
            }
        }
    }

    fn declare(&self, name: &str) -> String {
        match *self {
            Self::Numbers { bytes, rows: 1, .. } => format!("float{}_t {name};", 8 * bytes),
            Self::Numbers { bytes, rows, columns: 1 } => format!("f{}vec{rows} {name};", 8 * bytes),
            Self::Numbers { bytes, rows, columns } => {
                format!("f{}mat{columns}x{rows} {name};", 8 * bytes)
            }
            Self::Array(ref element, count) => element.declare(&format!("{name}[{count}]")),
            Self::Struct(ref own, _) => format!("{own} {name};"),
        }
    }
}

impl Layout {
    fn random(rng: &mut Rng) -> Self {
        let packing = [Packing::Std140, Packing::Std430, Packing::Scalar][rng.usize(..3)];
        Self { packing, row_major: rng.bool() }
    }

    fn qualifiers(self) -> String {
        let packing = ["std140", "std430", "scalar"][self.packing as usize];
        format!("{packing}, {}_major", if self.row_major { "row" } else { "column" })
    }

    fn aggregate_align(self, align: usize) -> usize {
        if self.packing == Packing::Std140 { align.max(16) } else { align }
    }

    fn vector(self, bytes: usize, count: usize) -> Placed {
        let lanes = if self.packing == Packing::Scalar { 1 } else { count.next_power_of_two() };
        let path = |index| if count == 1 { String::new() } else { format!("[{index}]") };
        let leaves = (0..count).map(|index| (path(index), index * bytes, bytes)).collect();
        Placed { size: count * bytes, align: lanes * bytes, leaves }
    }

    fn array(self, element: &Placed, count: usize) -> Placed {
        let align = self.aggregate_align(element.align);
        let stride = element.size.next_multiple_of(align);
        let shifted = |index| {
            let shift = move |(path, at, bytes): &Leaf| {
                (format!("[{index}]{path}"), at + index * stride, *bytes)
            };
            element.leaves.iter().map(shift)
        };
        let last = if self.packing == Packing::Scalar { element.size } else { stride };
        let leaves = (0..count).flat_map(shifted).collect();
        Placed { size: (count - 1) * stride + last, align, leaves }
    }

    /// The leaves are sorted by their paths.
    fn place(self, ty: &Type) -> Placed {
        match *ty {
            Type::Numbers { bytes, rows, columns: 1 } => self.vector(bytes, rows),
            Type::Numbers { bytes, rows, columns } if self.row_major => {
                let mut placed = self.array(&self.vector(bytes, columns), rows);
                placed
                    .leaves
                    .iter_mut()
                    .for_each(|leaf| leaf.0 = [&leaf.0[3..], &leaf.0[..3]].concat());
                placed.leaves.sort();
                placed
            }
            Type::Numbers { bytes, rows, columns } => {
                self.array(&self.vector(bytes, rows), columns)
            }
            Type::Array(ref element, count) => self.array(&self.place(element), count),
            Type::Struct(_, ref members) => {
                let mut whole = Placed { size: 0, align: self.aggregate_align(1), leaves: vec![] };
                for (index, member) in members.iter().map(|ty| self.place(ty)).enumerate() {
                    let start = whole.size.next_multiple_of(member.align);
                    let shift = |(path, at, bytes)| (format!(".m{index}{path}"), start + at, bytes);
                    whole.leaves.extend(member.leaves.into_iter().map(shift));
                    (whole.size, whole.align) =
                        (start + member.size, whole.align.max(member.align));
                }
                if self.packing != Packing::Scalar {
                    whole.size = whole.size.next_multiple_of(whole.align);
                }
                whole
            }
        }
    }
}

/// Memory in which the leaves count up from `first`.
fn numbered(placed: &Placed, first: usize) -> Vec<u8> {
    let mut memory = vec![0; placed.size.next_multiple_of(4)];
    for (&(_, at, bytes), number) in placed.leaves.iter().zip(first as u16..) {
        let bits = match bytes {
            2 => half::f16::from_f32(number.into()).to_bits().into(),
            4 => f32::from(number).to_bits().into(),
            _ => f64::from(number).to_bits(),
        };
        memory[at..][..bytes].copy_from_slice(&bits.to_le_bytes()[..bytes]);
    }
    memory
}

/// Reads the second of two aggregates scalar by scalar, and copies it whole to another layout.
pub fn check(seed: u64) -> Result {
    let rng = &mut Rng::with_seed(seed);
    let (from, to) = (Layout::random(rng), Layout::random(rng));
    let (ty, declarations) = loop {
        let mut declarations = Vec::new();
        let ty = Type::random(rng, 3, &mut declarations);
        let placed = from.place(&ty);
        if placed.leaves.len() <= MAX_LEAVES && 2 * placed.size < MAX_PUSHED_BYTES {
            break (ty, declarations);
        }
    };
    let (source, copy) = (from.array(&from.place(&ty), 2), to.place(&ty));
    let (class, route) =
        (SOURCES[rng.usize(..SOURCES.len())], ROUTES[seed as usize % ROUTES.len()]);
    let reads =
        copy.leaves.iter().zip(0..).map(|(leaf, n)| format!("o[{n}] = float(t{});", leaf.0));
    let text = format!(
        "#version 460
        #extension GL_EXT_scalar_block_layout : require
        #extension GL_EXT_shader_explicit_arithmetic_types : require
        {}
        #define T S{}
        layout(binding = 0) buffer O {{ float o[]; }};
        layout({}, binding = 1) buffer B {{ T b; }};
        layout({}, {class} A {{ T a[2]; }};
        T global; shared T common_to_group; T passed(T x) {{ return x; }}
        void main() {{ uint one = gl_NumWorkGroups.x;\n{route}\n{} b = t; }}",
        declarations.join("\n"),
        declarations.len() - 1,
        to.qualifiers(),
        from.qualifiers(),
        reads.collect::<String>()
    );
    let count = copy.leaves.len();
    let scalars = (count..2 * count).flat_map(|number| (number as f32).to_le_bytes()).collect();
    let expected = [scalars, numbered(&copy, count)];
    let is_pushed = class.starts_with("push");
    run(&text, rng, (numbered(&source, 0), is_pushed), expected)
        .map_err(|error| format!("{error}\n{text}").into())
}

fn run(text: &str, rng: &mut Rng, source: (Vec<u8>, bool), expected: [Vec<u8>; 2]) -> Result {
    // From SPIR-V 1.4 on, glslang copies between layouts with one instruction.
    let environment = ["vulkan1.1", "vulkan1.3"][rng.usize(..2)];
    let spirv = tools::cached("layouts", ("shader", "spv"), (text, environment), |work| {
        fs::write(work.join("in.comp"), text)?;
        let flags = ["--target-env", environment, "in.comp", "-o", "out"];
        tools::run(Command::new("glslangValidator").current_dir(work).args(flags)).map(drop)
    })?;
    let module = Module::from_spirv(&fs::read(spirv)?)?;
    let zebin =
        Zebin::parse(&compiler::genlift(&module, Target::ALL[rng.usize(..Target::ALL.len())])?)?;
    let mut device = Device::new(genlift_emu::Options::new().strict(true));
    let outputs = [device.alloc(expected[0].len())?, device.alloc(expected[1].len())?];
    let source = match source {
        (mut bytes, true) => {
            bytes.resize(zebin.kernels[0].args[2].size as usize, 0);
            Arg::Bytes(bytes)
        }
        (bytes, false) => Arg::Buffer(device.upload(&bytes)?),
    };
    let (program, [o, b]) = (device.load(&zebin)?, outputs.map(Arg::Buffer));
    device.dispatch(&program, "main", Grid::new([1; 3], [1; 3]), &[o, b, source])?;
    for ((name, buffer), expected) in ["o", "b"].into_iter().zip(outputs).zip(expected) {
        if device.bytes(buffer)? != expected {
            return Err(format!("`{name}` is {:?}, not {expected:?}", device.bytes(buffer)?).into());
        }
    }
    Ok(())
}
