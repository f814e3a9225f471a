#!/usr/bin/env python3
"""Derives the built-in library's polynomials and constants, and writes wgsl/coefficients.wgsl.

Each polynomial interpolates its function at Chebyshev nodes, which is within a fraction of a bit
of the best possible. Needs mpmath.
"""

import struct
from collections.abc import Callable, Iterable
from pathlib import Path
from textwrap import fill

from mpmath import (
    asin, atan, chebyfit, cos, erf, erfc, exp, expm1, floor, frexp, log, log1p, loggamma, mp, mpf,
    nint, pi, sin, sinh, sqrt, tan, tanh, atanh,
)

mp.prec = 1400
Function = Callable[[mpf], mpf]
Interval = tuple[float, float]


def of_square(function: Function) -> Function:
    """The function of x, given x squared."""
    return lambda square: function(sqrt(square))


def odd_tail(function: Function) -> Function:
    """P, where function(x) = x + x^3 P(x^2)."""
    return of_square(lambda x: (function(x) - x) / x**3)


def scaled_erfc(u: mpf) -> mpf:
    x = 4 * (1 + u) / (1 - u)
    return (1 + 2 * x) * exp(x * x) * erfc(x)


def stirling_tail(z: mpf) -> mpf:
    return loggamma(z) - (z - 0.5) * log(z) + z - log(2 * pi) / 2


# Name, what P is, P, its interval and its number of terms.
Polynomial = tuple[str, str, Function, Interval, int]

SINGLE: list[Polynomial] = [
    ("exp", "exp(x) = 1 + x + x^2 P(x)", lambda x: (expm1(x) - x) / x**2, (-0.347, 0.348), 6),
    ("log", "log(1 + x) = x + x^2 P(x)", lambda x: (log1p(x) - x) / x**2, (-0.293, 0.415), 9),
    ("atanh", "atanh(x) = x + x^3 P(x^2)", odd_tail(atanh), (0, 0.0295), 4),
    ("sin", "sin(x) = x + x^3 P(x^2)", odd_tail(sin), (0, 0.63), 3),
    ("cos", "cos(x) = 1 + x^2 P(x^2)", of_square(lambda x: (cos(x) - 1) / x**2), (0, 0.63), 4),
    ("tan", "tan(x) = x + x^3 P(x^2)", odd_tail(tan), (0, 0.63), 7),
    ("asin", "asin(x) = x + x^3 P(x^2)", odd_tail(asin), (0, 0.25), 6),
    ("atan", "atan(x) = x + x^3 P(x^2)", odd_tail(atan), (0, 1), 9),
    ("sinh", "sinh(x) = x + x^3 P(x^2)", odd_tail(sinh), (0, 1), 4),
    ("tanh", "tanh(x) = x + x^3 P(x^2)", odd_tail(tanh), (0, 0.391), 5),
    ("erf", "erf(x) = x P(x^2)", of_square(lambda x: erf(x) / x), (0, 1), 7),
    ("erfc", "erfc(x) = exp(-x^2) P((x - 4) / (x + 4)) / (1 + 2x)", scaled_erfc, (-0.6, 0.45), 9),
]

WIDE: list[Polynomial] = [
    ("exp2", "2^x = P(x)", lambda x: 2**x, (0, 1), 14),
    ("expm1", "exp(x) = 1 + x P(x)", lambda x: expm1(x) / x, (-0.0625, 0.0626), 9),
    ("atanh", "atanh(x) = x P(x^2)", of_square(lambda x: atanh(x) / x), (0, 0.0295), 9),
    ("sin", "sin(x pi / 2) = x P(x^2)", of_square(lambda x: sin(x * pi / 2) / x), (0, 0.25), 8),
    ("cos", "cos(x pi / 2) = P(x^2)", of_square(lambda x: cos(x * pi / 2)), (0, 0.25), 8),
    ("atan", "atan(x) = x P(x^2)", of_square(lambda x: atan(x) / x), (0, 0.172), 13),
    ("erf", "erf(x) = x P(x^2)", of_square(lambda x: erf(x) / x), (0, 1), 13),
    ("erfc", "erfc(x) = exp(-x^2) P((x - 4) / (x + 4)) / (1 + 2x)", scaled_erfc, (-0.6, 0.76), 22),
    (
        "stirling",
        "log gamma(x) = (x - 1/2) log(x) - x + log(2 pi) / 2 + P(1 / x^2) / x",
        of_square(lambda x: stirling_tail(1 / x) / x),
        (0, 1 / 144),
        6,
    ),
]

CONSTANTS: dict[str, mpf] = {
    "PI": +pi,
    "INVERSE_PI": 1 / pi,
    "LN_2": log(2),
    "LN_10": log(10),
    "LOG2_E": 1 / log(2),
    "LOG2_10": log(10) / log(2),
    "LOG10_2": log(2) / log(10),
    "LOG10_E": 1 / log(10),
    "HALF_LN_2PI": log(2 * pi) / 2,
}


def single(value: mpf) -> float:
    return struct.unpack("f", struct.pack("f", float(value)))[0]


def literal(value: float) -> str:
    mantissa, exponent = value.hex().split("p")
    return f"{mantissa.rstrip('0').rstrip('.')}p{int(exponent)}f"


def listed(items: Iterable[str]) -> str:
    return fill(", ".join(items) + ",", 100, initial_indent="    ", subsequent_indent="    ")


def fit(polynomial: Polynomial) -> tuple[str, list[mpf]]:
    """A comment that describes it, and its coefficients from the highest power down."""
    _, meaning, function, (low, high), terms = polynomial
    with mp.workprec(300):
        # Keep the error estimate's samples off the removable singularity at zero.
        coefficients, error = chebyfit(function, [low or 1e-30, high], terms, error=True)
    return f"// {meaning}\n// P is within 2^{float(log(error, 2)):.1f} on [{low}, {high:.4g}].", coefficients


def single_polynomial(polynomial: Polynomial) -> str:
    comment, coefficients = fit(polynomial)
    first, *rest = (literal(single(coefficient)) for coefficient in coefficients)
    steps = "".join(f"    sum = fma(sum, x, {coefficient});\n" for coefficient in rest)
    return f"{comment}\nfn {polynomial[0]}_series(x: f32) -> f32 {{\n    var sum = {first};\n{steps}    return sum;\n}}\n"


def wide_polynomial(polynomial: Polynomial) -> str:
    comment, coefficients = fit(polynomial)
    assert all(abs(coefficient) < 2 for coefficient in coefficients)
    table = listed(f"{int(nint(coefficient * 2**62)):#x}li" for coefficient in coefficients)
    name = f"{polynomial[0].upper()}_TERMS"
    return f"""{comment}
const {name} = array(
{table}
);

fn wide_{polynomial[0]}_series(x: Wide) -> Wide {{
    let argument = fixed_argument(x);
    var sum = 0li;
    for (var term = 0; term < {len(coefficients)}; term++) {{
        sum = horner_step(sum, argument, {name}[term]);
    }}
    return from_fixed(sum);
}}
"""


def constant(name: str, value: mpf) -> str:
    parts: list[float] = []
    for _ in range(3):
        parts.append(single(value - sum(map(mpf, parts))))
    fraction, exponent = frexp(value)
    return (
        f"const {name} = vec3({', '.join(map(literal, parts))});\n"
        f"const WIDE_{name} = Wide({int(nint(fraction * 2**64)):#x}lu, {exponent - 1}, false);\n"
    )


def two_over_pi(bits: int, words: int, suffix: str) -> str:
    digits = (int(floor(2 / pi * 2 ** (bits * word))) % 2**bits for word in range(words))
    table = listed(f"{digit:#0{bits // 4 + 2}x}{suffix}" for digit in digits)
    return f"// The digits of 2 / pi, from the one before the point.\nconst TWO_OVER_PI_{bits} = array(\n{table}\n);\n"


def main() -> None:
    sections = [
        "// Written by coefficients.py. Do not edit.\n",
        "// Each constant as the sum of three `f32`s, and as a `Wide`.\n"
        + "".join(constant(name, value) for name, value in CONSTANTS.items()),
        two_over_pi(32, 8, "u"),
        two_over_pi(64, 20, "lu"),
        *map(single_polynomial, SINGLE),
        *map(wide_polynomial, WIDE),
    ]
    (Path(__file__).parent / "wgsl" / "coefficients.wgsl").write_text("\n".join(sections) + "\n")


if __name__ == "__main__":
    main()
