"""The emulator's rounding, against exact arithmetic."""

from fractions import Fraction

import numpy as np
import pytest

from conformance.backends.amd.emulator import floats

COUNT = 3000


def nearest(exact, dtype):
    info = np.finfo(dtype)
    exponent = abs(exact.numerator).bit_length() - exact.denominator.bit_length()
    exponent -= abs(exact) < Fraction(2) ** exponent
    gap = Fraction(2) ** (max(exponent, info.minexp) - info.nmant)
    rounded = round(exact / gap) * gap  # ties go to even
    if abs(rounded) > Fraction(float(info.max)):
        return np.inf if exact > 0 else -np.inf
    return float(rounded)


def hard_triples(dtype):
    """Products that are near a tie, cancel, overflow or underflow, with addends of every size."""
    random, info = np.random.default_rng(0), np.finfo(dtype)
    lowest = info.minexp - info.nmant

    def numbers(exponents):
        digits = random.choice([2, info.nmant // 2 + 1, info.nmant // 2 + 2, info.nmant + 1], COUNT)
        significands = random.integers(2 ** (digits - 1), 2**digits) | 1
        exponents = np.clip(exponents, lowest + 1, info.maxexp)
        return (random.choice([-1, 1], COUNT) * np.ldexp(significands, exponents - digits)).astype(
            dtype
        )

    scale = random.choice([lowest, info.minexp, 0, info.maxexp], COUNT)
    scale += random.integers(-4, 5, COUNT)
    gap = random.choice([0, info.nmant, -info.nmant, -2 * info.nmant, -5 * info.nmant], COUNT)
    a, b = numbers(scale // 2), numbers(scale - scale // 2)
    c = numbers(scale + gap + random.integers(-2, 3, COUNT))
    cancelling = (random.random(COUNT) < 0.2) & np.isfinite(a * b)
    return a, b, np.where(cancelling, -a * b, c)


def fma16(a, b, c):
    return floats.to_half(floats.fma16(*map(np.float32, (a, b, c)))).view(np.float16)


@pytest.mark.parametrize(
    ("dtype", "fma"), [("float16", fma16), ("float32", floats.fma32), ("float64", floats.fma64)]
)
def test_fma_rounds_once(dtype, fma):
    with np.errstate(all="ignore"):
        triples = hard_triples(dtype)
        together = fma(*triples)
        alone = [fma(*triple) for triple in zip(*triples, strict=True)]
    exact = [
        Fraction(float(a)) * Fraction(float(b)) + Fraction(float(c))
        for a, b, c in zip(*triples, strict=True)
    ]
    wanted = np.array([nearest(value, dtype) for value in exact], dtype)
    np.testing.assert_array_equal(together, wanted)
    np.testing.assert_array_equal(alone, wanted)


def test_float64_fma_of_special_values():
    """No sum of these is inexact, so the fused answer is the plain one."""
    special = np.array([0.0, -0.0, 1.0, -1.0, np.inf, -np.inf, np.nan])
    a, b, c = np.meshgrid(special, special, special)
    with np.errstate(all="ignore"):
        found, wanted = floats.fma64(a, b, c), a * b + c
    assert [*map(repr, found.ravel())] == [*map(repr, wanted.ravel())]


def test_conversion_to_half_at_and_beside_every_tie():
    halves = np.arange(0x7C00, dtype=np.uint16).view(np.float16).astype(np.float32)
    ties = (halves + np.append(halves[1:], np.float32(65536))) / 2
    x = np.concatenate([halves, ties, np.nextafter(ties, 0), np.nextafter(ties, np.inf)])
    x = np.append([x, -x], np.float32([1e-40, 1e30, np.inf, -np.inf, np.nan]))
    with np.errstate(all="ignore"):
        np.testing.assert_array_equal(floats.to_half(x), x.astype(np.float16).view(np.uint16))
