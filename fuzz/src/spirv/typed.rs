//! OpenCL kernels that are valid by construction: a chain of instructions whose operands fit.

use arbitrary::{Result, Unstructured};

use super::{DECLARATIONS, assembler};

const INTEGERS: [&str; 4] = ["u32", "u8", "u16", "u64"];
const FLOATS: [&str; 3] = ["f32", "f16", "f64"];
const LANES: [u32; 8] = [1, 1, 1, 2, 3, 4, 8, 16];
const MAX_STEPS: u32 = 5;

/// Instructions of one form. In it `$op` is one of the names, `$T` the type and `$S` its scalar,
/// `$a` to `$c` are values of the type, and `$r` is the result. `$t` starts a temporary's name.
type Family = (&'static str, &'static str);

const ON_INTEGERS: &[Family] = &[
    ("Not SNegate BitCount BitReverse", "$op %$T $r $a"),
    (
        "IAdd ISub IMul UDiv SDiv UMod SRem SMod BitwiseAnd BitwiseOr BitwiseXor ShiftLeftLogical \
         ShiftRightLogical ShiftRightArithmetic",
        "$op %$T $r $a $b",
    ),
    (
        "IEqual INotEqual ULessThan SLessThan UGreaterThanEqual SGreaterThanEqual",
        "$op %$B $t $a $b; Select %$T $r $t $b $c",
    ),
    ("BitFieldUExtract BitFieldSExtract", "$op %$T $r $a %seed %3"),
    ("BitFieldInsert", "$op %$T $r $a $b %2 %seed"),
    ("s_abs u_abs clz ctz popcount", "ExtInst %$T $r %cl $op $a"),
    (
        "s_abs_diff u_abs_diff s_add_sat u_add_sat s_sub_sat u_sub_sat s_hadd u_hadd s_rhadd \
         u_rhadd s_max u_max s_min u_min s_mul_hi u_mul_hi rotate",
        "ExtInst %$T $r %cl $op $a $b",
    ),
    (
        "s_clamp u_clamp s_mad_hi u_mad_hi s_mad_sat u_mad_sat bitselect select",
        "ExtInst %$T $r %cl $op $a $b $c",
    ),
];

const ON_FLOATS: &[Family] = &[
    ("FNegate", "$op %$T $r $a"),
    ("FAdd FSub FMul FDiv FRem FMod", "$op %$T $r $a $b"),
    (
        "FOrdEqual FUnordEqual FOrdNotEqual FOrdLessThan FUnordLessThan FUnordGreaterThanEqual \
         Ordered Unordered",
        "$op %$B $t $a $b; Select %$T $r $t $b $c",
    ),
    ("IsNan IsInf IsFinite IsNormal SignBitSet", "$op %$B $t $a; Select %$T $r $t $b $c"),
    (
        "fabs ceil floor rint round trunc sign sqrt rsqrt exp2 log2 logb degrees",
        "ExtInst %$T $r %cl $op $a",
    ),
    ("fmin fmax fdim copysign maxmag nextafter step", "ExtInst %$T $r %cl $op $a $b"),
    ("fma mad fclamp mix smoothstep bitselect", "ExtInst %$T $r %cl $op $a $b $c"),
];

const ON_ANY: &[Family] = &[
    ("Undef", "$op %$T $t; Select %$T $r %flag $a $t"),
    // Memory, and other lanes.
    (
        "Bitcast",
        "$op %p_$T $t %room; Store $t $a; Store %word %seed; Load %$T $r $t",
    ),
    (
        "AtomicIAdd AtomicExchange AtomicUMin AtomicSMax AtomicXor",
        "$op %u32 $t %e2 %1 %0 %seed; IEqual %bool $t_same $t %1; Select %$T $r $t_same $a $b",
    ),
    (
        "ControlBarrier",
        "Store %generic %seed; $op %2 %2 %0; Load %u32 $t %generic; Store %e2 $t; CopyObject %$T $r $a",
    ),
    ("GroupNonUniformShuffle GroupNonUniformShuffleXor", "$op %$T $r %3 $a %seed"),
    // A diamond, and a loop.
    (
        "Phi",
        "BranchConditional %flag $t_yes $t_no; Label $t_yes; Store %e2 %3; Branch $t_join
        Label $t_no; Branch $t_join; Label $t_join; $op %$T $r $a $t_yes $b $t_no",
    ),
    (
        "Phi",
        "Branch $t_in; Label $t_in; Branch $t_head; Label $t_head
        $op %$T $r $a $t_in $t_other $t_head; $op %$T $t_other $b $t_in $r $t_head
        $op %u32 $t_n %0 $t_in $t_next $t_head; IAdd %u32 $t_next $t_n %1
        ULessThan %bool $t_more $t_next %seed; BranchConditional $t_more $t_head $t_out; Label $t_out",
    ),
];

const ON_VECTORS: &[Family] = &[
    ("CompositeExtract", "$op %$S $t $b 1; CompositeInsert %$T $r $t $a 0"),
    ("VectorExtractDynamic", "$op %$S $t $b %seed; VectorInsertDynamic %$T $r $a $t %called"),
];

#[derive(Clone, Copy, PartialEq)]
struct Type {
    scalar: &'static str,
    lanes: u32,
}

impl Type {
    fn is_float(self) -> bool {
        FLOATS.contains(&self.scalar)
    }

    fn name(self) -> String {
        self.of(self.scalar)
    }

    /// The name of the type with as many lanes of another scalar.
    fn of(self, scalar: &str) -> String {
        if self.lanes == 1 { scalar.into() } else { format!("{scalar}x{}", self.lanes) }
    }
}

fn scalar(input: &mut Unstructured) -> Result<&'static str> {
    input.choose_iter(INTEGERS.into_iter().chain(FLOATS).collect::<Vec<_>>())
}

/// The instruction that changes a value's scalar type.
fn conversion(from: Type, to: Type, is_signed: bool) -> &'static str {
    let pick = |signed, unsigned| if is_signed { signed } else { unsigned };
    match (from.is_float(), to.is_float()) {
        _ if from == to => "CopyObject",
        (true, true) => "FConvert",
        (true, false) => pick("ConvertFToS", "ConvertFToU"),
        (false, true) => pick("ConvertSToF", "ConvertUToF"),
        (false, false) => pick("SConvert", "UConvert"),
    }
}

/// Step `n`, which makes `%v{n + 1}` from `%v{n}` and two values that it loads.
fn step(input: &mut Unstructured, n: u32, ty: &mut Type) -> Result<String> {
    let from = *ty;
    if input.ratio(1, 4)? {
        ty.scalar = scalar(input)?;
        let op = conversion(from, *ty, input.arbitrary()?);
        return Ok(format!("{op} %{} %v{} %v{n};", ty.name(), n + 1));
    }
    let own = if ty.is_float() { ON_FLOATS } else { ON_INTEGERS };
    let vector = if ty.lanes > 1 { ON_VECTORS } else { &[] };
    let (names, form) = *input.choose(&[own, own, ON_ANY, vector].concat())?;
    let op = input.choose_iter(names.split_whitespace().collect::<Vec<_>>())?;
    let loads = "Bitcast %g_$T $t_at %e1; Load %$T $t_b $t_at; PtrAccessChain %g_$T $t_on $t_at %1
        Load %$T $t_c $t_on";
    let substitutions = [
        ("$op", op.into()),
        ("$b", if input.ratio(1, 4)? { "$a" } else { "$t_b" }.into()),
        ("$c", if input.ratio(1, 4)? { "%zero_$T" } else { "$t_c" }.into()),
        ("$T", ty.name()),
        ("$S", ty.scalar.into()),
        ("$B", ty.of("bool")),
        ("$a", format!("%v{n}")),
        ("$r", format!("%v{}", n + 1)),
        ("$t", format!("%t{n}")),
    ];
    let text = format!("{loads}; {form};");
    Ok(substitutions.iter().fold(text, |text, (mark, value)| text.replace(mark, value)))
}

pub fn kernel(input: &mut Unstructured) -> Result<Vec<u8>> {
    let first = Type { scalar: scalar(input)?, lanes: *input.choose(&LANES)? };
    let (mut last, mut steps) = (first, String::new());
    let count = input.int_in_range(1..=MAX_STEPS)?;
    for n in 0..count {
        steps += &step(input, n, &mut last)?;
    }
    let mut declarations = format!("{DECLARATIONS};");
    if first.lanes > 1 {
        declarations += &format!("TypeVector %{} %bool {};", first.of("bool"), first.lanes);
    }
    for ty in INTEGERS.iter().chain(&FLOATS).map(|scalar| first.of(scalar)) {
        declarations += &format!("ConstantNull %{ty} %zero_{ty};");
    }
    let (first, last) = (first.name(), last.name());
    let body = format!(
        "Variable %p_u64x16 %room Function; Variable %p_record %record_variable Function
        Load %{first} %v0 %e0; Load %u32 %seed %e2; IEqual %bool %flag %seed %1
        AccessChain %p_u32 %word %record_variable %2 %5; Store %word %seed; PtrCastToGeneric %any %generic %word
        FunctionCall %u32 %called %helper %word; {steps} Store %e3 %v{count}"
    );
    let buffers = [&*first, "u64x16", "u32", &last];
    Ok(assembler::assemble(&assembler::opencl_text(&declarations, &buffers, &body)))
}
