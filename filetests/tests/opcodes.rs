//! Every opcode that the compiler accepts gives what Cranelift's interpreter gives, on edge values
//! of every type, with operands that are per-lane, uniform and constant. The rest are refused by name.

use cranelift_codegen::ir::condcodes::{FloatCC, IntCC};
use cranelift_codegen::ir::{Opcode, Type};
use genlift::{Compiler, Options};
use genlift_filetests::{Failure, Harness, Operands, emulate, interpret};

const INTEGERS: &[&str] = &["i8", "i16", "i32", "i64"];
const FLOATS: &[&str] = &["f16", "f32", "f64"];
const SCALARS: &[&str] = &["i8", "i16", "i32", "i64", "f16", "f32", "f64"];

fn edges(ty: Type) -> Vec<u64> {
    let top = 1u64 << (ty.bits() - 1);
    let all = top | (top - 1);
    if ty.is_int() {
        let wide =
            [0xffff_ffff, 0x1_0000_0000, 0x8000_0000, 0x0123_4567_89ab_cdef, 0xfedc_ba98_f100_0081];
        let common =
            [0, 1, 2, 7, 31, 32, 33, u64::from(ty.bits()), top - 1, top, top + 1, all - 2, all];
        let mut values: Vec<_> = common.into_iter().chain(wide).map(|bits| bits & all).collect();
        values.sort_unstable();
        values.dedup();
        return values;
    }
    let encode = |x: f64| match ty.bits() {
        16 => half::f16::from_f64(x).to_bits().into(),
        32 => (x as f32).to_bits().into(),
        _ => x.to_bits(),
    };
    let numbers = [
        0.0,
        -0.0,
        1.0,
        -1.0,
        0.5,
        -1.5,
        2.5,
        0.1,
        3.0,
        127.5,
        -129.0,
        65504.0,
        2f64.powi(31),
        -(2f64.powi(63)),
        2f64.powi(64),
    ];
    let infinity = encode(f64::INFINITY);
    let smallest_normal = 1 << infinity.trailing_zeros();
    let special = [
        1,
        top | (smallest_normal - 1),
        smallest_normal,
        infinity - 1,
        infinity,
        top | infinity,
        all,
    ];
    numbers.into_iter().map(encode).chain(special).collect()
}

/// Where CLIF traps, the dialect's result is any value.
fn traps(instruction: &str, types: &[Type], call: &[u64]) -> bool {
    let all = u64::MAX >> (64 - types[0].bits());
    match instruction.split([' ', '.']).next().unwrap_or_default() {
        "sdiv" | "srem" => call[1] == 0 || call == [all / 2 + 1, all],
        "udiv" | "urem" => call[1] == 0,
        "fcvt_to_uint" | "fcvt_to_sint" => {
            !edges(types[0])[..9].contains(&call[0]) || call[0] > all / 2
        }
        _ => false,
    }
}

/// `instruction` reads `v0`, `v1` and `v2`.
fn compare(instruction: &str, params: &[&str], results: &[&str]) -> Result<(), Failure> {
    let entry: Vec<_> =
        params.iter().enumerate().map(|(index, ty)| format!("v{index}: {ty}")).collect();
    let names = ["v8", "v9"][..results.len()].join(", ");
    let (params, results, entry) = (params.join(", "), results.join(", "), entry.join(", "));
    let text = format!(
        "function %f({params}) -> {results} {{\nblock0({entry}):\n{names} = {instruction}\nreturn {names}\n}}"
    );
    let func = cranelift_reader::parse_functions(&text)?.remove(0);
    let types: Vec<_> = func.signature.params.iter().map(|param| param.value_type).collect();
    let mut calls = vec![Vec::new()];
    for (position, &ty) in types.iter().enumerate() {
        let values =
            edges(ty).into_iter().step_by(if types.len() == 3 && position > 0 { 3 } else { 1 });
        calls = values
            .flat_map(|bits| {
                calls.iter().map(move |call: &Vec<u64>| [call.as_slice(), &[bits]].concat())
            })
            .collect();
    }
    calls.retain(|call| !traps(instruction, &types, call));

    let mut modes =
        vec![(Operands::PerLane, true), (Operands::PerLane, false), (Operands::Uniform, true)];
    for position in 0..types.len() {
        let spread = [calls.len() / 3, calls.len() - 1]
            .map(|index| Operands::Constant(position, calls[index][position]));
        modes.extend(spread.into_iter().zip([true, false]));
    }
    for (operands, optimize) in modes {
        let mut calls = calls.clone();
        if let Operands::Constant(position, bits) = operands {
            calls.retain(|call| call[position] == bits);
        }
        let harness = Harness::new(&func, operands)?;
        let launch = harness.launch(&calls);
        let expected = harness.results(&interpret(&harness.program, &launch, 16)?);
        let in_context = |error: Failure| {
            format!("`{instruction}` on {params}, {operands:?}, optimize={optimize}: {error}")
        };
        let actual = (|| {
            let compiler = Compiler::new(Options::new().verify(true).optimize(optimize));
            emulate(
                &compiler.compile_program(harness.program.clone())?,
                &launch,
                genlift_emu::Options::new(),
            )
        })();
        let actual = harness.results(&actual.map_err(in_context)?);
        for ((call, expected), actual) in calls.iter().zip(expected).zip(actual) {
            if !harness.same_results(&expected, &actual) {
                return Err(in_context(
                    format!("{call:x?} gives {actual:x?}, not {expected:x?}").into(),
                )
                .into());
            }
        }
    }
    Ok(())
}

/// An instruction, its parameter types and its result types.
type Form = (String, Vec<&'static str>, Vec<&'static str>);

fn uniform_forms(opcodes: &str, types: &[&'static str], operands: usize) -> Vec<Form> {
    let args = ["v0", "v1", "v2"][..operands].join(", ");
    let form = |opcode, ty| (format!("{opcode} {args}"), vec![ty; operands], vec![ty]);
    opcodes.split(' ').flat_map(|opcode| types.iter().map(move |&ty| form(opcode, ty))).collect()
}

fn conversions(
    opcodes: &str,
    from: &[&'static str],
    to: &[&'static str],
    allowed: fn(u32, u32) -> bool,
) -> Vec<Form> {
    let bits = |ty: &str| ty[1..].parse().unwrap_or(0);
    let pairs = from.iter().flat_map(|&from| to.iter().map(move |&to| (from, to)));
    let pairs: Vec<_> = pairs.filter(|(from, to)| allowed(bits(from), bits(to))).collect();
    let form = |opcode, (from, to)| (format!("{opcode}.{to} v0"), vec![from], vec![to]);
    opcodes
        .split(' ')
        .flat_map(|opcode| pairs.iter().map(move |&pair| form(opcode, pair)))
        .collect()
}

fn integer_forms() -> Vec<Form> {
    let mut forms = uniform_forms("ineg iabs bitrev clz cls ctz popcnt", INTEGERS, 1);
    forms.extend(uniform_forms("bswap", &INTEGERS[1..], 1));
    forms.extend(uniform_forms(
        "iadd isub imul umulhi smulhi udiv sdiv urem srem smin smax umin umax",
        INTEGERS,
        2,
    ));
    for (&ty, &other) in INTEGERS.iter().zip(INTEGERS.iter().rev()) {
        for opcode in ["ishl", "ushr", "sshr", "rotl", "rotr"] {
            forms.extend(
                [ty, other].map(|amount| (format!("{opcode} v0, v1"), vec![ty, amount], vec![ty])),
            );
        }
        for opcode in ["uadd", "sadd", "usub", "ssub", "umul", "smul"] {
            forms.push((format!("{opcode}_overflow v0, v1"), vec![ty; 2], vec![ty, "i8"]));
        }
        forms.extend(
            IntCC::all()
                .iter()
                .map(|cond| (format!("icmp {cond} v0, v1"), vec![ty; 2], vec!["i8"])),
        );
    }
    for pair in INTEGERS.windows(2) {
        forms.push(("iconcat v0, v1".into(), vec![pair[0]; 2], vec![pair[1]]));
        forms.push(("isplit v0".into(), vec![pair[1]], vec![pair[0]; 2]));
    }
    forms
}

fn float_forms() -> Vec<Form> {
    let mut forms = uniform_forms("fneg fabs sqrt ceil floor trunc nearest", FLOATS, 1);
    forms.extend(uniform_forms("fadd fsub fmul fdiv fmin fmax fcopysign", FLOATS, 2));
    forms.extend(uniform_forms("fma", FLOATS, 3));
    for &ty in FLOATS {
        forms.extend(
            FloatCC::all()
                .iter()
                .map(|cond| (format!("fcmp {cond} v0, v1"), vec![ty; 2], vec!["i8"])),
        );
    }
    forms
}

fn bit_and_conversion_forms() -> Vec<Form> {
    let mut forms = uniform_forms("band bor bxor", SCALARS, 2);
    forms.extend(uniform_forms("bnot", SCALARS, 1));
    forms.extend(uniform_forms("bitselect", SCALARS, 3));
    for (&ty, &cond) in SCALARS.iter().zip(INTEGERS.iter().rev().cycle()) {
        let form = |opcode| (format!("{opcode} v0, v1, v2"), vec![cond, ty, ty], vec![ty]);
        forms.extend(["select", "select_spectre_guard"].map(form));
    }
    forms.extend(conversions("uextend sextend", INTEGERS, INTEGERS, |from, to| from < to));
    forms.extend(conversions("ireduce", INTEGERS, INTEGERS, |from, to| from > to));
    forms.extend(conversions("bmask", INTEGERS, INTEGERS, |_, _| true));
    forms.extend(conversions("bitcast", SCALARS, SCALARS, |from, to| from == to));
    forms.extend(conversions("fpromote", FLOATS, FLOATS, |from, to| from < to));
    forms.extend(conversions("fdemote", FLOATS, FLOATS, |from, to| from > to));
    forms.extend(conversions("fcvt_from_uint fcvt_from_sint", INTEGERS, FLOATS, |_, _| true));
    forms.extend(conversions("fcvt_to_uint_sat fcvt_to_sint_sat", FLOATS, INTEGERS, |_, _| true));
    forms.extend(conversions("fcvt_to_uint fcvt_to_sint", FLOATS, INTEGERS, |from, to| from == to));
    forms
}

fn check(forms: Vec<Form>) {
    let failure =
        |(instruction, params, results): &Form| compare(instruction, params, results).err();
    let failures: Vec<_> =
        forms.iter().filter_map(failure).map(|error| error.to_string()).collect();
    assert!(failures.is_empty(), "{} forms fail:\n{}", failures.len(), failures.join("\n"));
}

#[test]
fn integer_opcodes() {
    check(integer_forms());
}

#[test]
fn float_opcodes() {
    check(float_forms());
}

#[test]
fn bitwise_opcodes_and_conversions() {
    check(bit_and_conversion_forms());
}

/// Each of Cranelift's opcodes is swept above, or executed or refused in a file test. Those that
/// need a vector, `f128` or a dynamic type fall with their type.
#[test]
fn no_opcode_is_forgotten() {
    const BY_TYPE: &str = "splat swizzle x86_pshufb insertlane extractlane avg_round uadd_sat sadd_sat usub_sat ssub_sat \
        uload8x8 sload8x8 uload16x4 sload16x4 uload32x2 sload32x2 f128const vconst shuffle blendv vany_true vall_true \
        vhigh_bits sqmul_round_sat x86_pmulhrsw scalar_to_vector snarrow unarrow uunarrow swiden_low swiden_high \
        uwiden_low uwiden_high iadd_pairwise x86_pmaddubsw fvdemote fvpromote_low x86_cvtt2dq extract_vector dynamic_stack_addr";
    let forms = [integer_forms(), float_forms(), bit_and_conversion_forms()].concat();
    let mut text: String = forms.into_iter().map(|(instruction, ..)| instruction + " ").collect();
    text += include_str!("../clif/run/clif-memory.clif");
    text += include_str!("../clif/run/control-flow.clif");
    text += include_str!("../clif/errors/opcodes.clif");
    text += BY_TYPE;
    let words: Vec<_> = text.split(|c: char| !c.is_alphanumeric() && c != '_').collect();
    let names = Opcode::all().iter().map(Opcode::to_string);
    assert_eq!(names.filter(|name| !words.contains(&name.as_str())).collect::<Vec<_>>(), [""; 0]);
}
