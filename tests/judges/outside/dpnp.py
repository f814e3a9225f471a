"""Prints, as JSON, launches of dpnp's kernels and what numpy says that each must leave in memory.

A kernel is named by the start of its class, without namespaces and spaces. Its arguments are the
members of its C++ functor, less those that DPC++ found unused.
"""

import json
from dataclasses import dataclass

import numpy as np
from numpy import float16 as f16, float32 as f32, float64 as f64, int32 as i32, int64 as i64

rng = np.random.default_rng(1)
np.seterr(all="ignore")
cases = []
# Not a whole number of subgroups, so that both the block path and the tail run.
N = 1100


@dataclass(eq=False)
class Buffer:
    before: np.ndarray
    after: np.ndarray
    ulps: int = 0


@dataclass
class Local:
    size: int


def given(values):
    return Buffer(np.asarray(values), np.asarray(values))


def result(values, ulps=0):
    """It starts with every bit wrong, so a kernel that does nothing fails."""
    values = np.ascontiguousarray(values)
    return Buffer((~values.view(np.uint8)).view(values.dtype), values, ulps)


def case(kernel, grid, *arguments):
    """An argument is a buffer, local memory, a scalar, or a list of members. An int has 64 bits."""
    buffers = []

    def member(part):
        if isinstance(part, Buffer):
            buffers.append(part)
            return {"address": len(buffers) - 1}
        return {"bytes": (i64(part) if isinstance(part, int) else part).tobytes().hex()}

    def argument(it):
        if isinstance(it, Local):
            return {"local": it.size}
        if isinstance(it, Buffer):
            return {"buffer": member(it)["address"]}
        return {"value": [member(part) for part in (it if isinstance(it, list) else [it])]}

    def buffer(it):
        unit = it.after.real.dtype
        before, after = it.before.tobytes().hex(), it.after.tobytes().hex()
        floats = unit.itemsize if unit.kind == "f" else 0
        return {"before": before, "after": after, "float_bytes": floats, "ulps": it.ulps}

    arguments = [argument(it) for it in arguments]
    cases.append({"kernel": kernel, "grid": grid, "arguments": arguments, "buffers": [*map(buffer, buffers)]})


def ranged(kernel, count, *members):
    """SYCL rounds the range up to whole groups, and the wrapper leaves out the rest."""
    case(f"__pf_kernel_wrapper<{kernel}", [-(-count // 32) * 32, 32], count, [*members])


def floats(dtype, low, high, shape=N):
    return rng.uniform(low, high, shape).astype(dtype)


def integers(dtype, shape=N):
    """Of every magnitude."""
    limits = np.iinfo(dtype)
    full = rng.integers(limits.min, limits.max, shape, dtype, endpoint=True)
    return full >> rng.integers(0, limits.bits - 1, shape).astype(dtype)


def with_edges(values):
    values[:5] = [0, -0.0, np.inf, -np.inf, np.nan]
    return rng.permutation(values)


def exactly(function, *inputs):
    """In a wider type, rounded once."""
    wide = np.clongdouble if np.iscomplexobj(inputs[0]) else np.longdouble
    return function(*(it.astype(wide) for it in inputs)).astype(inputs[0].dtype)


CONTIGUOUS = [-(-N // 512) * 128, 128]


def elementwise(kernel, function, *inputs, ulps=0):
    outputs = exactly(function, *inputs) if ulps else function(*inputs)
    outputs = outputs if isinstance(outputs, tuple) else [outputs]
    case(kernel, CONTIGUOUS, *map(given, inputs), *(result(it, ulps) for it in outputs), N)


def strided(kernel, function, *inputs, ulps=0):
    """Each input is read transposed and backwards."""
    rows, columns = inputs[0].shape
    views = [it.T[::-1] for it in inputs]
    output = exactly(function, *views) if ulps else function(*views)
    layout = given(i64([columns, rows, *[-1, columns] * len(inputs), rows, 1]))
    offsets = [columns - 1] * len(inputs) + [0]
    ranged(kernel, output.size, *map(given, inputs), result(output, ulps), len(output.shape), *offsets, layout)


def nonzero(values):
    return np.where(values == 0, 3, values).astype(values.dtype)


# The bounds in ulps are OpenCL's, and for complex numbers the sum of their parts'.
elementwise("add_contig_kernel<float,", np.add, with_edges(floats(f32, -9, 9)), floats(f32, -9, 9))
elementwise("sin_contig_kernel<float,", np.sin, with_edges(floats(f32, -1e4, 1e4)), ulps=4)
elementwise("tanh_contig_kernel<half,", np.tanh, with_edges(floats(f16, -4, 4)), ulps=2)
elementwise("log1p_contig_kernel<double,", np.log1p, with_edges(floats(f64, -1, 9)), ulps=2)
elementwise("atan2_contig_kernel<float,", np.arctan2, with_edges(floats(f32, -9, 9)), floats(f32, -9, 9), ulps=6)
elementwise("exp_contig_kernel<complex<float>,", np.exp, floats(f32, -9, 9, 2 * N).view(np.complex64), ulps=8)
elementwise("remainder_contig_kernel<double,", np.remainder, floats(f64, -1e9, 1e9), floats(f64, -9, 9))
elementwise("round_contig_kernel<float,", np.round, with_edges(integers(np.int16).astype(f32) / 4))
elementwise("frexp_contig_kernel<double,", np.frexp, np.exp(floats(f64, -740, 700)))
elementwise("floor_divide_contig_kernel<long,", np.floor_divide, integers(i64), integers(i64))
elementwise("divmod_contig_kernel<int,", np.divmod, integers(i32), nonzero(integers(i32)))
elementwise("gcd_contig_kernel<long,", np.gcd, integers(i32).astype(i64) * 3**19, integers(i64))
elementwise("less_contig_kernel<long,unsignedlong,", np.less, integers(i64), integers(np.uint64))
elementwise("bitwise_count_contig_kernel<unsignedshort,", np.bitwise_count, integers(np.uint16))
elementwise("multiply_contig_kernel<signedchar,", np.multiply, integers(np.int8), integers(np.int8))
strided("add_strided_kernel<float,", np.add, floats(f32, -9, 9, (9, 20)), floats(f32, -9, 9, (9, 20)))
strided("pow_strided_kernel<double,", np.power, floats(f64, 0, 9, (7, 12)), floats(f64, -9, 9, (7, 12)), ulps=16)
strided("sin_strided_kernel<double,", np.sin, floats(f64, -1e6, 1e6, (7, 12)), ulps=4)

x, y = integers(np.int16), integers(np.int16)
case("add_inplace_contig_kernel<short,", CONTIGUOUS, given(y), Buffer(x, x + y), N)
x = with_edges(floats(f64, -7e4, 7e4).astype(f32).astype(f64))
case("copy_cast_contig_kernel<double,half,", CONTIGUOUS, N, given(x), result(x.astype(f16)))
x, y = integers(i32), np.sort(integers(i32, (2, N)), axis=0)
case("clip_contig_kernel<int,", CONTIGUOUS, N, given(x), given(y[0]), given(y[1]), result(np.clip(x, *y)))
x, y = rng.random(N) < 0.5, floats(f32, -9, 9, (2, N))
case("where_contig_kernel<float,bool,", CONTIGUOUS, N, given(x), given(y[0]), given(y[1]), result(np.where(x, *y)))
x = with_edges(floats(f32, -9, 9))
y = result(np.nan_to_num(x, nan=1, posinf=2, neginf=3))
case("NanToNumContigFunctor<float,float,4,2,true", CONTIGUOUS, given(x), y, N, *f32([1, 2, 3]))
x, y = floats(f32, -9, 9, (9, 50)), floats(f32, -9, 9, 50)
case("add_matrix_row_broadcast_sg_krn<float,", [512, 128], given(x), given(np.resize(y, 82)), result(x + y), x.size, 50)

ranged("eye_kernel<float>", 48, result(np.eye(6, 8, 1, f32)), 1, 46, 9)
ranged("linear_sequence_affine_kernel<float,float>", 65, result(np.linspace(2, 10, 65, dtype=f32)), f32(2), f32(10), 64)
x = integers(i32, 100)
ranged("copy_for_roll_contig_kernel<int>", 100, given(x), result(np.roll(x, 7)), 0, 7, 100, 0)
x, y = np.sort(floats(f64, -9, 9, 333)), with_edges(floats(f64, -10, 10, 100))
ranged("searchsorted_contig_impl_krn<double,long,true>", 100, given(x), given(y), result(np.searchsorted(x, y)), 333, 0)
x, y = rng.integers(0, 200, 100, i32), np.sort(rng.integers(0, 200, 77, i32))
ranged("isin_contig_impl_krn<int>", 100, 0, given(y), given(x), result(np.isin(x, y)), 77, 0)

# Whole numbers, whose sums are exact in any order.
ROWS, COLUMNS = 3, 300
BY_ROWS = "TwoOffsets_CombinedIndexer<Strided1DIndexer,NoOpIndexer>,NoOpIndexer"
rows = [0, ROWS, COLUMNS]
n, m = rng.integers(-999, 999, (2, ROWS, COLUMNS), i32)
x, y = n.astype(f32), (m % 9).astype(f32)
# A work-item takes a whole row where there are many short ones.
short = x.reshape(60, 15)
ranged(f"reduction_seq_krn<float,float,plus<float>,{BY_ROWS}", 60, given(short), result(short.sum(1)), f32([0, 0]), 0, 60, 15, 0, 0, 15)
lowest = [f32([0, np.inf]), 0, np.iinfo(i64).max]
ranged(f"search_seq_contig_krn<float,long,Minimum<float>,minimum<long>,{BY_ROWS}", 60, given(short), result(short.argmin(1)), *lowest, 0, 60, 15, 0, 0, 15)
grid, split = [ROWS * 2 * 64, 64], [COLUMNS, ROWS, 3]
sums = Buffer(np.zeros(ROWS, i32), n.sum(1, i32))
case(f"reduction_over_group_with_atomics_krn<int,int,plus<int>,{BY_ROWS}", grid, given(n), sums, i32(0), [*rows, 0], *split)
most = Buffer(np.full(ROWS, -np.inf, f32), x.max(1))
kernel = f"custom_reduction_wrapper<reduction_over_group_with_atomics_krn<float,float,Maximum<float>,{BY_ROWS}"
case(kernel, grid, given(x), most, f32(-np.inf), [*rows, 0], Local(4 * 64), 64, *split)
dots = Buffer(np.zeros(ROWS, f32), (x * y).sum(1))
kernel = "dot_product_krn<float,float,float,plus<float>,ThreeOffsets_CombinedIndexer<Strided1DIndexer,Strided1DIndexer,NoOpIndexer>"
case(kernel, grid, given(x), given(y), dots, [*rows, *rows, 0], *split)


def axis(length, stride):
    return [1, 0, given(i64([length, stride]))]


def unpacked_axis(length, stride):
    return [1, 0, given(i64([length])), given(i64([stride]))]


for layout in ["blocked", "striped"]:
    indexers = "TwoOffsets_CombinedIndexer<StridedIndexer,UnpackedStridedIndexer>,StridedIndexer,UnpackedStridedIndexer"
    kernel = f"inclusive_scan_iter_local_scan_{layout}_krn<int,long,8u,{indexers},CastTransformer<int,long>,plus<long>,false>"
    by_row = axis(ROWS, COLUMNS) + unpacked_axis(ROWS, COLUMNS)
    sums = result(n.cumsum(1, i64))
    case(kernel, [ROWS * 64, 64], Local(8 * 64 * 8), 1, by_row, COLUMNS, given(n), axis(COLUMNS, 1), 0, 1, 0, sums, unpacked_axis(COLUMNS, 1))

x = with_edges(floats(f32, -9, 9, 256))
x[x == 0] = 1
space = [Local(4 * 256), 256]
case("sort_over_work_group_contig_krn<float,float,ExtendedRealFPLess", [32, 32], 1, 256, 256, 32, given(x), *space, *space, result(np.sort(x)))

x, y = rng.integers(-9, 9, (2, 21, 19)).astype(f32), rng.integers(-9, 9, (2, 19, 27)).astype(f32)
batches = [0, 2, 21 * 19, 0, 2, 19 * 27, 0, 2, 21 * 27]
kernel = "gemm_batch_nm_vecm_krn<float,float,float,ThreeOffsets_CombinedIndexer<Strided1DIndexer,Strided1DIndexer,Strided1DIndexer>,NoOpIndexer,NoOpIndexer,NoOpIndexer,4u,1u,4u>"
tiles = [Local(4 * 128), 128, Local(16 * 32), 32]
case(kernel, [2 * 2 * 2 * 16, 16], given(x), given(y), result(x @ y), *tiles, 2, 21, 19, 27, 2, *i32([4, 4, 8]), batches)

print(json.dumps(cases))
