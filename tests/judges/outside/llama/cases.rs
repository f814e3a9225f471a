//! The launches, and what the host says that each must give.

use super::tensors::{Format, Tensor};
use crate::outside::numbers::Real;

/// Which loop does a shader's work.
#[derive(Clone, Copy)]
pub enum Hot {
    /// The longest.
    Outer,
    /// The longest of those with no loop inside.
    Inner,
    /// The longest inner one that takes exponentials, for each that it takes. A compiler may unroll it.
    PerExponential,
}

pub struct Case {
    pub name: String,
    pub shader: &'static str,
    /// From id 0.
    pub constants: Vec<u32>,
    /// The one that llama.cpp asks for.
    pub subgroup_size: Option<u32>,
    pub push_constants: Vec<u32>,
    pub groups: [usize; 2],
    /// By binding.
    pub inputs: Vec<Tensor>,
    pub output_binding: u32,
    pub expected: Vec<f32>,
    pub tolerance: f32,
    pub hot: Hot,
}

fn words<const N: usize>(numbers: [usize; N]) -> Vec<u32> {
    numbers.map(|number| number as u32).into()
}

fn dot(x: &[f32], y: &[f32]) -> f32 {
    x.iter().zip(y).map(|(&x, &y)| f64::from(x) * f64::from(y)).sum::<f64>() as f32
}

/// Each row of B times each row of A.
fn product(shader: &'static str, formats: [Format; 2], [m, n, k]: [usize; 3]) -> Case {
    let (a, b) = (Tensor::random(formats[0], m * k, 1), Tensor::random(formats[1], n * k, 2));
    let rows = b.values.chunks(k).flat_map(|y| a.values.chunks(k).map(move |x| dot(x, y)));
    Case {
        name: shader.into(),
        shader,
        constants: Vec::new(),
        subgroup_size: None,
        push_constants: Vec::new(),
        groups: [1, 1],
        expected: rows.collect(),
        inputs: vec![a, b],
        output_binding: 2,
        tolerance: 0.0,
        hot: Hot::Outer,
    }
}

/// With llama.cpp's middle size of tile, on a matrix that does not fill its last.
fn matrix(shader: &'static str, formats: [Format; 2]) -> Case {
    let [m, n, k] = [100, 64, 256];
    let case = product(shader, formats, [m, n, k]);
    let (name, constants) = match formats {
        [_, Format::Q8_1] => (case.name, words([128, 64, 64, 32, 32, 32, 2, 2, 2, 1, 32])),
        [Format::F32 | Format::F16, _] => {
            (case.name, words([128, 64, 64, 32, 32, 32, 2, 4, 2, 1, 32, 1]))
        }
        [a, _] => (
            format!("{shader}-type{}", a as usize),
            words([128, 64, 64, 32, 32, 32, 2, 4, 2, 1, 32, 1, a as usize]),
        ),
    };
    let push_constants = words([m, n, k, k, k, m, m * k, n * k, m * n, 0, 1, k, 1, 1, 1, 1]);
    Case { name, constants, push_constants, groups: [2, 1], ..case }
}

fn vector(shader: &'static str, formats: [Format; 2]) -> Case {
    let [m, k] = [7, 4096 + 512];
    Case {
        constants: words([32, 2, 1]),
        push_constants: words([k, k, k, m, m * k, k, m, 0, 0, 1, 1, 1, 1]),
        groups: [m.div_ceil(2), 1],
        hot: Hot::Inner,
        ..product(shader, formats, [m, 1, k])
    }
}

fn soft_max_of(logits: impl Iterator<Item = f32>) -> Vec<f32> {
    let powers: Vec<f64> = logits.map(|logit| f64::from(logit).exp()).collect();
    let total: f64 = powers.iter().sum();
    powers.iter().map(|power| (power / total) as f32).collect()
}

fn soft_max() -> Case {
    let ([rows, columns], scale) = ([3, 1500], 0.75f32);
    let [x, mask] = [1, 2].map(|seed| Tensor::random(Format::F32, rows * columns, seed));
    let row =
        |(x, mask): (&[f32], &[f32])| soft_max_of(x.iter().zip(mask).map(|(x, y)| scale * x + y));
    let sizes = words([columns, rows, columns, rows, 1, 1, 1, columns, 0, 0]);
    Case {
        name: "soft_max_f32".into(),
        shader: "soft_max_f32",
        constants: words([32]),
        subgroup_size: None,
        push_constants: [sizes, vec![scale.to_bits(), 0, 0, 0, 0, rows as u32, 0]].concat(),
        groups: [rows, 1],
        expected: x.values.chunks(columns).zip(mask.values.chunks(columns)).flat_map(row).collect(),
        inputs: vec![x, mask],
        output_binding: 3,
        tolerance: 1e-5,
        hot: Hot::PerExponential,
    }
}

/// One head, with a mask. A group takes `rows` queries at a time.
fn attention(rows: usize, columns: usize, row_split: usize) -> Case {
    let ([queries, keys, size], scale) = ([rows.max(8), 128, 128], 0.125f32);
    let (q, k) = (
        Tensor::random(Format::F32, queries * size, 1),
        Tensor::random(Format::F16, keys * size, 2),
    );
    let positive =
        Tensor::random(Format::F16, keys * size, 3).values.into_iter().map(|it| it + 3.0);
    let v = Tensor::of(Real::Half, positive.collect());
    let mask = Tensor::random(Format::F16, queries * keys, 4);
    let attend = |(query, mask): (&[f32], &[f32])| {
        let logits = k.values.chunks(size).zip(mask).map(|(key, y)| scale * dot(query, key) + y);
        let weights = soft_max_of(logits);
        let column = |at: usize| v.values[at..].iter().step_by(size).copied().collect::<Vec<_>>();
        (0..size).map(|at| dot(&weights, &column(at))).collect::<Vec<_>>()
    };
    let sizes = words([queries, keys, 1, queries, 1, 1, 1, 1, 1, 1, 1, queries, 1, 1]);
    let strides = words([size, 0, 0]).repeat(3);
    let rest = vec![scale.to_bits(), 0, 0, 0, 0, 0, 1, keys as u32, 1];
    Case {
        name: format!("flash_attn_f32_f16-{rows}x{columns}"),
        shader: "flash_attn_f32_f16",
        constants: words([128, rows, columns, size, size, 0, 8, row_split, 0, 0, 2, 0, 1, 1, 2, 2]),
        subgroup_size: None,
        push_constants: [sizes, strides, rest].concat(),
        groups: [queries / rows, 1],
        expected: q.values.chunks(size).zip(mask.values.chunks(keys)).flat_map(attend).collect(),
        inputs: vec![q, k, v, mask],
        output_binding: 5,
        // It sums in half precision.
        tolerance: 4e-3,
        hot: Hot::Outer,
    }
}

pub fn all() -> Vec<Case> {
    use Format::*;
    vec![
        matrix("matmul_f32_f32", [F32, F32]),
        matrix("matmul_f16", [F16, F16]),
        matrix("matmul_f16_f16acc", [F16, F16]),
        matrix("matmul_quant_f32", [Q4_0, F32]),
        matrix("matmul_quant_f32", [Q8_0, F32]),
        matrix("matmul_quant_f32", [Q4_K, F32]),
        matrix("matmul_q4_0_q8_1", [Q4_0, Q8_1]),
        matrix("matmul_q8_0_q8_1", [Q8_0, Q8_1]),
        matrix("matmul_q4_k_q8_1", [Q4_K, Q8_1]),
        vector("mul_mat_vec_f16_f32_f32_subgroup", [F16, F32]),
        vector("mul_mat_vec_q4_0_f32_f32_subgroup", [Q4_0, F32]),
        vector("mul_mat_vec_q8_0_f32_f32_subgroup", [Q8_0, F32]),
        vector("mul_mat_vec_q4_k_f32_f32_subgroup", [Q4_K, F32]),
        vector("mul_mat_vec_q4_0_q8_1_f32_subgroup", [Q4_0, Q8_1]),
        vector("mul_mat_vec_q4_k_q8_1_f32_subgroup", [Q4_K, Q8_1]),
        soft_max(),
        attention(1, 64, 1),
        attention(8, 32, 4),
    ]
}

/// `tile` is the group's size, its rows and columns, and a subgroup's lanes.
fn cooperative(
    shader: &'static str,
    formats: [Format; 2],
    tile: [usize; 4],
    columns: usize,
) -> Case {
    let (case, [group, height, width, lanes]) = (matrix(shader, formats), tile);
    let is_quantized = shader.contains("quant");
    let depth = if is_quantized { 32 } else { 16 };
    let mut constants = words([group, height, width, depth, 32, 32, 2, 8, columns, 16, lanes, 1]);
    constants.extend(is_quantized.then_some(formats[0] as u32));
    Case {
        name: format!("{}-{height}x{width}", case.name),
        constants,
        subgroup_size: Some(lanes as u32),
        groups: [100usize.div_ceil(height), 64usize.div_ceil(width)],
        ..case
    }
}

/// With cooperative matrices, as llama.cpp tiles them for an engine of so many columns.
pub fn for_engine(columns: usize) -> Vec<Case> {
    use Format::*;
    let [small, middle, large] = [[32, 32, 32, 32], [128, 64, 64, 32], [512, 128, 128, 32]];
    let largest = if columns == 8 { [512, 256, 128, 16] } else { [512, 128, 256, 16] };
    let products = [
        ("matmul_f16_cm1", [F16, F16], small),
        ("matmul_f16_cm1", [F16, F16], large),
        ("matmul_f16_f16acc_cm1", [F16, F16], middle),
        ("matmul_f32_f32_cm1", [F32, F32], middle),
        ("matmul_bf16_cm1", [BF16, BF16], middle),
        ("matmul_quant_f32_cm1", [Q4_0, F32], middle),
        ("matmul_quant_f32_cm1", [Q8_0, F32], largest),
    ];
    let mut attention = attention(16, 64, 4);
    attention.shader = "flash_attn_f32_f16_cm1";
    (attention.name, attention.constants[8], attention.subgroup_size) =
        (attention.shader.into(), 32, Some(32));
    let products =
        products.map(|(shader, formats, tile)| cooperative(shader, formats, tile, columns));
    products.into_iter().chain([attention]).collect()
}
