"""Fits the kernels' polynomials and rational functions, and writes src/coefficients.rs.

Needs mpmath. Run `python fit_coefficients.py && cargo fmt`.
"""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import mpmath as mp  # type: ignore[import-untyped]

Real = Any  # mpmath has no type annotations
Function = Callable[[Real], Real]

mp.mp.dps = 90
NODES = 96
ROUNDS = 14


def horner(coefficients: list[Real], x: Real) -> Real:
    return mp.fsum(c * x**i for i, c in enumerate(coefficients))


def fit(
    f: Function, weight: Function, span: tuple[Real, Real], sizes: tuple[int, int]
) -> tuple[list[Real], list[Real], Real]:
    """Returns P and Q, with `sizes` coefficients and Q(0) = 1, that nearly minimise max |weight·(P/Q − f)|, and that error.

    Each round solves the least-squares problem for P − f·Q at Chebyshev nodes, divided by the last round's Q (Sanathanan and
    Koerner), then gives more say to the nodes where the error is largest (Lawson).
    """
    lo, hi = span
    xs = [lo + (hi - lo) * mp.sin(mp.pi * (2 * i + 1) / (4 * NODES)) ** 2 for i in range(NODES)]
    ys, weights = [f(x) for x in xs], [abs(weight(x)) for x in xs]
    says, q = [mp.mpf(1)] * NODES, [mp.mpf(1)]
    for done in range(ROUNDS):
        scales = [w * mp.sqrt(s) / horner(q, x) for x, w, s in zip(xs, weights, says)]
        a = mp.matrix(
            [
                [s * x**i for i in range(sizes[0])] + [-s * y * x**i for i in range(1, sizes[1])]
                for x, y, s in zip(xs, ys, scales)
            ]
        )
        solution = list(mp.lu_solve(a.T * a, a.T * mp.matrix([s * y for y, s in zip(ys, scales)])))
        p, q = solution[: sizes[0]], [mp.mpf(1), *solution[sizes[0] :]]
        errors = [w * abs(horner(p, x) / horner(q, x) - y) for x, y, w in zip(xs, ys, weights)]
        if done >= 4:
            says = [s * e / max(errors) for s, e in zip(says, errors)]
    return p, q, max(errors)


def array(name: str, doc: str, values: list[Real]) -> str:
    return f"/// {doc}\npub const {name}: [f64; {len(values)}] = [{', '.join(repr(float(v)) for v in values)}];\n"


def number(name: str, doc: str, value: Real) -> str:
    return f"/// {doc}\npub const {name}: f64 = {float(value)!r};\n"


def split(name: str, doc: str, value: Real, bits: int = 53) -> str:
    """`value` as a head of `bits` bits and the rest."""
    with mp.workprec(bits):
        head = +value
    return array(name, doc, [head, value - head])


def polynomial(name: str, doc: str, f: Function, weight: Function, span: tuple[Real, Real], size: int) -> str:
    p, _, error = fit(f, weight, span, (size, 1))
    return array(name, f"{doc} Error {float(error):.0e}.", p)


def rational(
    name: str, doc: str, f: Function, weight: Function, span: tuple[Real, Real], sizes: tuple[int, int], scale: Real = 1
) -> str:
    p, q, error = fit(f, weight, span, sizes)
    numerator = array(f"{name}_P", f"{doc} Error {float(error):.0e}.", [c * scale for c in p])
    return numerator + array(f"{name}_Q", f"The denominator of [`{name}_P`].", [c * scale for c in q])


def exponentials() -> list[str]:
    reach = mp.mpf("0.3467")

    def rest(r: Real) -> Real:
        return (mp.expm1(r) - r) / r**2

    return [
        split("LN_2_PARTS", "ln 2 in two parts; the first times an integer below 2¹² is exact.", mp.ln2, 41),
        polynomial(
            "EXP", "eʳ = 1 + r + r²·P(r) for |r| ≤ ln 2 / 2.", rest, lambda r: r**2 / mp.exp(r), (-reach, reach), 10
        ),
        polynomial(
            "EXP_M1",
            "eʳ − 1 = r + r²·P(r) for |r| ≤ ln 2 / 2.",
            rest,
            lambda r: r**2 / mp.expm1(r),
            (-reach, reach),
            11,
        ),
        # The factor 13/8 keeps Q ± r·P just below a power of two, where rounding costs least.
        rational(
            "EXP_RATIO",
            "eʳ = (Q + r·P) / (Q − r·P) for |r| ≤ ln 2 / 2, with P and Q in r² and near 2¹²⁸.",
            lambda z: mp.tanh(mp.sqrt(z) / 2) / mp.sqrt(z),
            lambda z: 2,
            (0, reach**2),
            (3, 3),
            mp.mpf(13) / 8 * 2**128,
        ),
    ]


def logarithms() -> list[str]:
    reach = mp.mpf("0.1716") ** 2
    two_thirds = mp.mpf(2) / 3

    def rest(z: Real) -> Real:
        return (2 * mp.atanh(mp.sqrt(z)) / mp.sqrt(z) - 2) / z

    return [
        polynomial("LN", "2·atanh s = 2s + s³·P(s²) for |s| ≤ 3 − 2√2.", rest, lambda z: z / 2, (0, reach), 7),
        polynomial(
            "SOFTPLUS",
            "2·atanh(t/2) = t + t³·P(t²) for 0 ≤ t ≤ 2/3.",
            lambda z: rest(z / 4) / 8,
            lambda z: z,
            (0, two_thirds**2),
            9,
        ),
        split("TWO_THIRDS", "2/3 in two parts.", two_thirds),
        polynomial(
            "POW_LN",
            "2·atanh s = 2s + 2s³/3 + s⁵·P(s²) for |s| ≤ 3 − 2√2.",
            lambda z: (rest(z) - two_thirds) / z,
            lambda z: z**2 / 2,
            (0, reach),
            8,
        ),
    ]


def gammas() -> list[str]:
    half = mp.mpf(1) / 2
    root = mp.findroot(mp.digamma, 1.46)

    def ln_gamma_ratio(x: Real) -> Real:
        return mp.loggamma(x) / ((x - 1) * (x - 2))

    def digamma_ratio(x: Real) -> Real:
        return x * mp.digamma(x) / (x - root)

    def stirling(w: Real) -> Real:
        x = 1 / mp.sqrt(w)
        return x * (mp.loggamma(x) - (x - half) * mp.log(x) + x - mp.log(2 * mp.pi) / 2)

    def digamma_tail(w: Real) -> Real:
        x = 1 / mp.sqrt(w)
        return (mp.log(x) - half / x - mp.digamma(x)) / w

    return [
        number("LN_GAMMA_SLOPE", "ψ(2), the slope of ln Γ at 2.", mp.digamma(2)),
        rational(
            "LN_GAMMA",
            "ln Γ(x) = (x − 1)(x − 2)(ψ(2) + (x − 2)·P/Q) for ½ ≤ x ≤ 4, with P and Q in x.",
            lambda x: (ln_gamma_ratio(x) - mp.digamma(2)) / (x - 2),
            lambda x: (x - 2) / ln_gamma_ratio(x),
            (half, 4),
            (10, 10),
        ),
        number("STIRLING_OFFSET", "(ln 2π − 1) / 2.", (mp.log(2 * mp.pi) - 1) / 2),
        polynomial(
            "STIRLING",
            "ln Γ(x) = (x − ½)·ln x − x + ½·ln 2π + P(1/x²)/x for x ≥ 4.",
            stirling,
            lambda w: mp.sqrt(w) / mp.loggamma(1 / mp.sqrt(w)),
            (0, half**4),
            8,
        ),
        split("DIGAMMA_ROOT", "x₀, the positive root of ψ, in two parts.", root),
        number("DIGAMMA_CENTRE", "c, the value of x·ψ(x) / (x − x₀) at ½.", digamma_ratio(half)),
        rational(
            "DIGAMMA",
            "ψ(x) = (x − x₀)(c + (x − ½)·P/Q) / x for 0 < x ≤ 4, with P and Q in x.",
            lambda x: (digamma_ratio(x) - digamma_ratio(half)) / (x - half),
            lambda x: (x - half) / digamma_ratio(x),
            (0, 4),
            (8, 8),
        ),
        polynomial(
            "DIGAMMA_TAIL",
            "ψ(x) = ln x − 1/(2x) − P(1/x²)/x² for x ≥ 4.",
            digamma_tail,
            lambda w: w / mp.digamma(1 / mp.sqrt(w)),
            (0, half**4),
            9,
        ),
    ]


def error_function() -> list[str]:
    def scaled(x: Real) -> Real:
        return mp.erfc(x) * mp.exp(x**2)

    root_pi = mp.mpf(float(mp.sqrt(mp.pi)))
    return [
        number("SQRT_PI", "√π.", root_pi),
        rational(
            "ERFC",
            "erfc x = exp(−x²) / (√π·x + P/Q) for 0 ≤ x ≤ 28, with P and Q in x.",
            lambda x: 1 / scaled(x) - root_pi * x,
            scaled,
            (0, 28),
            (10, 11),
        ),
    ]


def circular() -> list[str]:
    reach = mp.mpf("0.7854") ** 2
    parts: list[Real] = []
    for bits in (33, 33, 33, 53):
        rest = mp.pi / 2 - mp.fsum(parts)
        with mp.workprec(bits):
            parts.append(+rest)

    def odd(f: Function) -> Function:
        return lambda z: (f(mp.sqrt(z)) / mp.sqrt(z) - 1) / z

    return [
        array("HALF_PI_PARTS", "π/2 in four parts; the first three times an integer below 2²⁰ are exact.", parts),
        split("QUARTER_PI", "π/4 in two parts.", mp.pi / 4),
        polynomial("SIN", "sin r = r + r³·P(r²) for |r| ≤ π/4.", odd(mp.sin), lambda z: z, (0, reach), 6),
        polynomial(
            "COS",
            "cos r = 1 + r²·P(r²) for |r| ≤ π/4.",
            lambda z: (mp.cos(mp.sqrt(z)) - 1) / z,
            lambda z: z / mp.cos(mp.sqrt(z)),
            (0, reach),
            7,
        ),
        polynomial(
            "ATAN", "atan t = t + t³·P(t²) for |t| ≤ √2 − 1.", odd(mp.atan), lambda z: z, (0, mp.mpf("0.1716")), 11
        ),
    ]


def main() -> None:
    header = (
        "//! Written by `fit_coefficients.py`. Coefficients are listed from the constant term up. Each error is relative to the\n"
        "//! function's value, before the coefficients are rounded.\n\n"
        '#![allow(clippy::approx_constant, reason = "the first part of a split constant is that constant")]\n'
    )
    items = [header, *exponentials(), *logarithms(), *gammas(), *error_function(), *circular()]
    (Path(__file__).parent / "src" / "coefficients.rs").write_text("\n".join(items), encoding="utf-8")


if __name__ == "__main__":
    main()
