//! Intel's products of matrices that the kernel has packed itself, and its 2D block accesses. Each
//! is an instruction of SPIR-V, and a family of functions in OpenCL C.

use cranelift_codegen::ir::Value;
use cranelift_codegen::ir::types::{F32, I16, I32, I64};
use genlift_dialect::build::Build;
use genlift_dialect::{Builtin, Factor, MatrixOp, MatrixShape, Rectangle, RectangleKind, Space};
use spirv::{MatrixMultiplyAccumulateOperands as Operands, Op};

use super::emit::Values;
use super::memory::vector;
use super::values::Val;
use super::{Lowerer, Operation};
use crate::frontend::problem::{Problem, Result, fail, well_typed};
use crate::frontend::reader::{Id, split, take};
use crate::frontend::types::int_type;

/// The only subgroup size of the targets that have rectangles and tf32, for these operations.
const WIDE_LANES: u32 = 16;

/// A product, but for its size.
struct Product {
    a: Factor,
    b: Factor,
    depth: u32,
    /// Whether the `i16`s of C, and of the result, are bfloat16.
    has_bfloats: [bool; 2],
}

/// Takes a number and the letter after it from the front of `text`.
fn number(text: &mut &str, letter: &str) -> Option<u32> {
    let rest = text.trim_start_matches(|it: char| it.is_ascii_digit());
    let digits = &text[..text.len() - rest.len()];
    *text = rest.strip_prefix(letter)?;
    digits.parse().ok()
}

/// From a name such as `i8_u4_matrix_mad_k32`.
fn named_product(name: &str) -> Option<Product> {
    let (types, mut depth) = name.split_once("_matrix_mad_k")?;
    let factor = |name: &str| Factor::from_name(&name.replace('i', "s"));
    let (a, b) = types.split_once('_')?;
    let (a, b) = (factor(a)?, factor(b)?);
    Some(Product { a, b, depth: number(&mut depth, "")?, has_bfloats: [a == Factor::Bf16; 2] })
}

/// From a name such as `2d_block_read_transform_16b_32r16x2c`: the size is the bytes of an element,
/// the width, the height and the count.
fn named_rectangle(name: &str) -> Option<(RectangleKind, [u32; 4])> {
    let kinds = [
        ("read_transform_", RectangleKind::LoadInterleaved),
        ("read_transpose_", RectangleKind::LoadTransposed),
        ("read_", RectangleKind::Load),
        ("prefetch_", RectangleKind::Prefetch),
        ("write_", RectangleKind::Store),
    ];
    let name = name.strip_prefix("2d_block_")?;
    let (mut size, kind) =
        kinds.into_iter().find_map(|it| Some((name.strip_prefix(it.0)?, it.1)))?;
    let [bits, height, width, count] =
        ["b_", "r", "x", "c"].map(|letter| number(&mut size, letter));
    Some((kind, [bits? / 8, width?, height?, count?]))
}

impl Lowerer<'_, '_> {
    pub(super) fn matrix_built_in(
        &mut self,
        mangled: &str,
        call: Operation,
    ) -> Option<Result<Val>> {
        let name =
            mangled.trim_start_matches("_Z").trim_start_matches(|it: char| it.is_ascii_digit());
        let name = name.strip_prefix("intel_sub_group_")?;
        if let Some(product) = named_product(name) {
            return Some(self.packed_product(product, call));
        }
        let (kind, size) = named_rectangle(name)?;
        let done =
            split(call.args).and_then(|(surface, own)| self.rectangle(kind, size, surface, own));
        Some(done.map(|()| Val::default()))
    }

    pub(super) fn packed_product_instruction(&mut self, operation: Operation) -> Result<Val> {
        let ([depth], args) = split(operation.args)?;
        let flags = Operands::from_bits_truncate(args.get(3).copied().unwrap_or(0));
        // Each flag for B is the one after that for A.
        let factor = |side: u32| {
            let has = |flag: Operands| flags.bits() & flag.bits() << side != 0;
            let is_signed = has(Operands::MATRIX_A_SIGNED_COMPONENTS_INTEL);
            let kinds = [
                (
                    Operands::MATRIX_A_PACKED_INT8_INTEL,
                    if is_signed { Factor::S8 } else { Factor::U8 },
                ),
                (
                    Operands::MATRIX_A_PACKED_INT4_INTEL,
                    if is_signed { Factor::S4 } else { Factor::U4 },
                ),
                (Operands::MATRIX_ATF32INTEL, Factor::Tf32),
                (Operands::MATRIX_A_PACKED_FLOAT16_INTEL, Factor::F16),
                (Operands::MATRIX_A_PACKED_B_FLOAT16_INTEL, Factor::Bf16),
            ];
            kinds.into_iter().find(|kind| has(kind.0)).map(|kind| kind.1)
        };
        let Some((a, b)) = factor(0).zip(factor(1)) else {
            fail!(
                "the operands must say that each factor is int8, int4, tf32, float16 or bfloat16"
            );
        };
        let has_bfloats =
            [Operands::MATRIX_CB_FLOAT16_INTEL, Operands::MATRIX_RESULT_B_FLOAT16_INTEL]
                .map(|flag| flags.contains(flag));
        let product = Product { a, b, depth: self.literal(depth)?, has_bfloats };
        self.packed_product(product, Operation { args, ..operation })
    }

    /// The stream of a vector's components, as dwords.
    fn joined(&mut self, components: &[Value]) -> Result<Values> {
        let (e, bytes) = (self.e, components.first().map_or(0, |&it| self.e.ty(it).bytes()));
        well_typed(
            matches!(bytes, 1 | 2 | 4) && components.iter().all(|&it| e.ty(it).bytes() == bytes),
        )?;
        let (count, mut dwords) = (4 / bytes as usize, Values::new());
        for parts in components.chunks(count) {
            let parts: Values = parts.iter().cycle().take(count).map(|&it| e.as_int(it)).collect();
            dwords.extend(if count == 1 {
                parts
            } else {
                self.matrix_call(MatrixOp::Join, &parts, &[I32])
            });
        }
        Ok(dwords)
    }

    fn packed_product(&mut self, product: Product, call: Operation) -> Result<Val> {
        let (e, Product { a: of_a, b: of_b, depth, has_bfloats }) = (self.e, product);
        let [a, b, c] = take(call.args)?;
        let [a, b, c] = [self.operand(a)?, self.operand(b)?, self.operand(c)?];
        well_typed([&a, &b, &c].iter().all(|it| (1..=16).contains(&it.len())) && depth <= 256)?;
        let (rows, own_bits) = (c.len() as u32, a.len() as u32 * e.ty(a[0]).bits());
        let bits = rows * depth * of_a.bits();
        let implied = if of_a == Factor::Tf32 { WIDE_LANES } else { bits / own_bits };
        let lanes = *self.interface.subgroup_size.get_or_insert(implied);
        let fits = matches!(lanes, 8 | 16 | 32)
            && depth.is_power_of_two()
            && depth * of_a.bits() >= 32
            && of_a.is_float() == of_b.is_float()
            && own_bits == bits.div_ceil(lanes).next_multiple_of(e.ty(a[0]).bits())
            && b.iter().all(|&it| e.ty(it).bits() == 32)
            && 32 * b.len() as u32 == depth * of_b.bits();
        if !fits {
            fail!(
                "the operands are not a {rows}x{lanes}x{depth} product of {of_a} and {of_b}, which \
                 they must be in subgroups of {lanes}"
            );
        }
        let shape = MatrixShape::new([rows, lanes, depth].map(|it| it as u16), of_a, of_b);
        let (result, is_bfloat) =
            (self.ty(call.ty).element()?, |ty, side: usize| ty == I16 && has_bfloats[side]);
        let start = |value| match of_a.is_float() {
            true if is_bfloat(e.ty(value), 0) => e.widen_bfloat(value),
            true => e.resize_float(F32, value),
            false => e.resize_as(I32, value, true),
        };
        let mut args = [self.joined(&a)?, self.joined(&b)?].concat();
        args.extend(c.into_iter().map(start));
        let types = vec![shape.sum_type(); rows as usize];
        let finish = |total| match of_a.is_float() {
            true if is_bfloat(result, 1) => e.round_to_bfloat(total),
            true => e.resize_float(result, total),
            false => e.resize(result, total),
        };
        let totals = self.matrix_call(MatrixOp::Product(shape, lanes as u8), &args, &types);
        Ok(self.add(&totals.into_iter().map(finish).collect::<Values>()))
    }

    pub(super) fn rectangle_instruction(&mut self, op: Op, operands: &[u32]) -> Result<()> {
        let ([bytes, width, height, count], rest) = split(operands)?;
        let size = [
            self.literal(bytes)?,
            self.literal(width)?,
            self.literal(height)?,
            self.literal(count)?,
        ];
        let kind = match op {
            Op::Subgroup2DBlockLoadTransformINTEL => RectangleKind::LoadInterleaved,
            Op::Subgroup2DBlockLoadTransposeINTEL => RectangleKind::LoadTransposed,
            Op::Subgroup2DBlockPrefetchINTEL => RectangleKind::Prefetch,
            Op::Subgroup2DBlockStoreINTEL => {
                let (own, surface) = split::<1>(rest)?;
                return self.rectangle(RectangleKind::Store, size, take(surface)?, &own);
            }
            _ => RectangleKind::Load,
        };
        let (surface, own) = split(rest)?;
        self.rectangle(kind, size, surface, own)
    }

    /// The address and the five numbers that a rectangle's message takes.
    fn surface(&mut self, [base, width, height, pitch, corner]: [Id; 5]) -> Result<Values> {
        let (e, base) = (self.e, self.pointer(base)?);
        let address = self.address(base)?;
        well_typed(
            matches!(address.space, Space::Global | Space::Generic) && e.ty(address.value) == I64,
        )?;
        let mut args = Values::from_slice(&[address.value]);
        for size in [width, height, pitch] {
            args.push(e.isub(self.dword(size)?, e.i32(1)));
        }
        args.extend(self.operand(corner)?.into_iter().map(|it| e.resize(I32, it)));
        well_typed(args.len() == Rectangle::LEADING_ARGUMENTS).map(|()| args)
    }

    /// `own` has the pointer to each work-item's part, unless it is a prefetch.
    fn rectangle(
        &mut self,
        kind: RectangleKind,
        size: [u32; 4],
        surface: [Id; 5],
        own: &[Id],
    ) -> Result<()> {
        let [bytes, width, height, count] = size.map(|it| u8::try_from(it).unwrap_or(0));
        let rectangle = Rectangle::new(kind, bytes, [width, height, count]);
        let lanes = *self.interface.subgroup_size.get_or_insert(WIDE_LANES);
        let (line_bytes, lines) = rectangle.lines();
        let element_bytes = if kind == RectangleKind::LoadInterleaved { 4 } else { bytes.into() };
        // Each lane takes an equal piece of a line, and as in IGC no more than a dword or an element.
        // Shorter and longer lines go to the lanes in turn.
        let piece = element_bytes.max((line_bytes / lanes).min(4));
        if !rectangle.exists() || lanes != WIDE_LANES || kind == RectangleKind::Store && piece > 4 {
            let [bytes, width, height, count] = size;
            fail!(
                "a 2D block {kind} of {count} times {height} rows of {width} {bytes}-byte elements, in \
                 subgroups of {lanes}, is not supported: in subgroups of 16, a row can be whole dwords \
                 up to 64 bytes in all, and there can be 32 rows, or 8 for a store"
            );
        }
        let (op, mut args) = (MatrixOp::Rectangle(rectangle), self.surface(surface)?);
        if kind == RectangleKind::Prefetch {
            self.matrix_call(op, &args, &[]);
            return Ok(());
        }
        let own = self.pointer(*own.first().ok_or_else(Problem::mistyped)?)?;
        let (ty, pieces) = (int_type(piece.min(4)), (line_bytes * lines).div_ceil(piece * lanes));
        let each = pieces * piece / ty.bytes();
        let (leaves, align) = (vector(ty, each * u32::from(count)), ty.bytes().min(bytes.into()));
        if kind == RectangleKind::Store {
            let values = self.load_leaves(own, &leaves, align)?;
            args.extend(self.joined(&values)?);
            self.matrix_call(op, &args, &[]);
            return Ok(());
        }
        let dwords = self.matrix_call(op, &args, &vec![I32; rectangle.registers() as usize]);
        let mut values = Values::new();
        for block in dwords.chunks(dwords.len() / usize::from(count)) {
            let all = self.deal(block, piece);
            values.extend(all.iter().copied().cycle().take(each as usize));
        }
        self.store_leaves(own, &leaves, &values, align)
    }

    /// Deals a stream of dwords to the lanes in pieces of so many bytes.
    fn deal(&mut self, dwords: &[Value], piece: u32) -> Values {
        let (e, mut values) = (self.e, Values::new());
        match piece {
            4 => values.extend_from_slice(dwords),
            ..4 => {
                for (dword, part) in
                    dwords.iter().flat_map(|&it| (0..4 / piece).map(move |n| (it, n as u8)))
                {
                    let op = MatrixOp::Slice { lanes: WIDE_LANES as u8, part };
                    values.extend(self.matrix_call(op, &[dword], &[int_type(piece)]));
                }
            }
            _ => {
                let (lane, count) = (self.built_in(Builtin::SubgroupLane), piece / 4);
                for (run, within) in
                    dwords.chunks(count as usize).flat_map(|it| (0..count).map(move |n| (it, n)))
                {
                    let place = e.iadd(e.imul(lane, e.i32(count)), e.i32(within));
                    let offered: Values =
                        run.iter().map(|&dword| e.shuffle(dword, place)).collect();
                    values.push(e.pick(&offered, e.udiv(place, e.i32(WIDE_LANES))));
                }
            }
        }
        values
    }
}
