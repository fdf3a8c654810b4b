"""PTX's types, and the values that operands of each type take.

A value is a Python integer that holds the operand's bits, so nothing depends on numpy's casting rules.
"""

import itertools
import math
import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cache
from typing import TypeVar

import numpy as np
from case import random_bits

T = TypeVar("T")


class Dice:
    """A stream of random choices that depends on the label alone."""

    def __init__(self, label: str) -> None:
        self.words = (word for batch in itertools.count() for word in random_bits(f"{label}#{batch}", 1024).tolist())

    def bits(self, count: int) -> int:
        return next(self.words) >> (64 - count)

    def between(self, low: int, high: int) -> int:
        """Both ends included."""
        return low + next(self.words) % (high - low + 1)

    def real(self, low: float, high: float) -> float:
        return low + (high - low) * (self.bits(53) / 2**53)

    def one_in(self, count: int) -> bool:
        return next(self.words) % count == 0

    def pick(self, choices: Sequence[T]) -> T:
        return choices[next(self.words) % len(choices)]


@dataclass(frozen=True)
class Format:
    """A binary floating-point format."""

    exponent: int
    mantissa: int
    has_infinity: bool = True

    @property
    def bias(self) -> int:
        return (1 << self.exponent - 1) - 1

    @property
    def sign(self) -> int:
        return 1 << self.exponent + self.mantissa

    @property
    def least_normal(self) -> int:
        return 1 << self.mantissa

    @property
    def one(self) -> int:
        return self.bias << self.mantissa

    @property
    def largest(self) -> int:
        return self.sign - self.least_normal - 1 if self.has_infinity else self.sign - 2

    def unbounded(self, magnitude: int) -> float:
        """What these bits would mean if the format had no infinity and no NaN."""
        exponent, fraction = divmod(magnitude, self.least_normal)
        return math.ldexp(
            fraction + (self.least_normal if exponent else 0), max(exponent, 1) - self.bias - self.mantissa
        )

    def value(self, bits: int) -> float:
        magnitude = bits & self.sign - 1
        if magnitude > self.largest + self.has_infinity:
            return math.nan
        size = math.inf if magnitude > self.largest else self.unbounded(magnitude)
        return -size if bits & self.sign else size

    def encode(self, value: float) -> int:
        """Rounds a finite value toward zero."""
        exponent = max(math.frexp(value)[1] - 1 + self.bias, 1) if value else 1
        magnitude = (exponent - 1 << self.mantissa) + int(math.ldexp(abs(value), self.bias + self.mantissa - exponent))
        return min(magnitude, self.largest) | (self.sign if value < 0 else 0)


FORMATS = {
    "f64": Format(11, 52),
    "f32": Format(8, 23),
    "tf32": Format(8, 10),
    "f16": Format(5, 10),
    "bf16": Format(8, 7),
    "e5m2": Format(5, 2),
    "e4m3": Format(4, 3, has_infinity=False),
}


def is_type(word: str) -> bool:
    return re.fullmatch(r"pred|([subf]\d+|bf16|tf32|e4m3|e5m2)(x2)?", word) is not None


def element(type: str) -> str:
    """f16 for f16x2."""
    return type.removesuffix("x2")


@cache
def width(type: str) -> int:
    """Bits in memory. A predicate is kept as a 32-bit word."""
    if type.endswith("x2"):
        return 2 * width(element(type))
    return {"pred": 32, "e4m3": 8, "e5m2": 8}.get(type) or int(type.lstrip("subft"))


def to_bytes(type: str, values: Iterable[int]) -> bytes:
    return np.array(list(values), f"<u{width(type) // 8}").tobytes()


def from_bytes(type: str, data: bytes) -> np.ndarray:
    """One array element for each value, or a pair for a packed type. Formats that numpy lacks become float32."""
    kind = element(type)
    raw = np.frombuffer(data, f"<u{width(kind) // 8}")
    if kind == "bf16":
        array = (raw.astype(np.uint32) << np.uint32(16)).view(np.float32)
    elif kind in ("e4m3", "e5m2"):
        array = np.array([FORMATS[kind].value(bits) for bits in range(256)], np.float32)[raw]
    else:
        array = raw.view(f"<{'f' if kind in FORMATS else 'i' if kind[0] == 's' else 'u'}{raw.itemsize}")
    return array if kind == type else array.reshape(-1, 2)


@dataclass(frozen=True)
class Pool:
    """Where an operand's values come from."""

    type: str
    draw: Callable[[Dice], int]
    edges: tuple[int, ...] = ()  # the most telling first: only a prefix meets every edge of the other operands
    crowd: int = 1  # runs of this many threads tend to hold one value

    def any(self, dice: Dice) -> int:
        return dice.pick(self.edges) if self.edges and dice.one_in(4) else self.draw(dice)

    def led_by(self, edges: Iterable[int]) -> "Pool":
        return replace(self, edges=distinct(self.type, [*edges, *self.edges]))

    def mixed_with(self, other: Callable[[Dice], int]) -> "Pool":
        return replace(self, draw=lambda dice: (self.draw if dice.one_in(2) else other)(dice))


def distinct(type: str, values: Iterable[int]) -> tuple[int, ...]:
    return tuple(dict.fromkeys(value % (1 << width(type)) for value in values))


def among(type: str, values: Iterable[int]) -> Pool:
    edges = distinct(type, values)
    return Pool(type, lambda dice: dice.pick(edges), edges)


def randomly(type: str, values: Iterable[int]) -> Pool:
    """Like among, for an operand whose values need not meet the edges of the others."""
    return replace(among(type, values), edges=())


def noise(type: str) -> Pool:
    return Pool(type, lambda dice: dice.bits(width(type)))


def integer_pool(type: str) -> Pool:
    size = width(type)
    top, root = 1 << size - 1, 1 << size // 2
    edges = [
        0,
        1,
        -1,
        top,
        top - 1,
        2,
        -2,
        top + 1,
        root,
        root - 1,
        3,
        -7,
        top >> 1,
        root >> 1,
        -root,
        top // 3 * 2 + 1,
        0x80FF7F0180FF7F01,
    ]
    edges += [
        sign * ((1 << k) + step)
        for k in (7, 8, 15, 16, 23, 24, 31, 32)
        if k < size
        for step in (-1, 0, 1)
        for sign in (1, -1)
    ]

    def draw(dice: Dice) -> int:
        if dice.one_in(2):
            return dice.bits(size)
        return dice.pick((1, -1)) * dice.bits(dice.between(1, size)) % (1 << size)

    return Pool(type, draw, distinct(type, edges))


def float_pool(type: str) -> Pool:
    f = FORMATS[type]
    minus, infinity, tie = f.sign, f.largest + 1, f.encode(2.0 ** -(f.mantissa + 1))
    edges = [
        0,
        minus,
        f.one,
        infinity,
        minus - 1,
        minus | f.least_normal - 1,
        minus | f.largest,
        minus | infinity,
        minus | f.one,
    ]
    edges += [1, f.least_normal, f.largest, f.one - 1, f.one + 1, tie, f.encode(0.5), f.encode(-1.5)]
    magnitudes = [
        1,
        2,
        f.least_normal >> 1,
        f.least_normal - 1,
        f.least_normal,
        f.least_normal + 1,
        f.largest - 1,
        tie,
        tie + 1,
    ]
    magnitudes += [
        infinity + 1,
        infinity | f.least_normal >> 1,
        minus - 1,
        f.one - 1,
        f.one + 1,
        f.encode(0.5) - 1,
        f.encode(0.5) + 1,
    ]
    magnitudes += [
        f.encode(x)
        for x in (
            0.1,
            0.5,
            1.5,
            2,
            2.5,
            3,
            3.5,
            4,
            math.pi,
            10,
            2.0**f.mantissa - 0.5,
            2.0**f.mantissa + 1,
            2.0**f.bias,
        )
    ]
    edges += [sign | magnitude for magnitude in magnitudes for sign in (0, minus)]
    near_one, anywhere = (f.bias - 4, f.bias + 4), (0, 2 * f.bias)
    exponents = [
        near_one,
        near_one,
        near_one,
        (f.bias - 14, f.bias + 14),
        anywhere,
        anywhere,
        (0, 2),
        (2 * f.bias - 2, 2 * f.bias),
    ]

    def draw(dice: Dice) -> int:
        kept = (
            dice.between(1, f.mantissa) if dice.one_in(3) else f.mantissa
        )  # short mantissas give exact results and ties
        return (
            dice.bits(1) * minus
            | dice.between(*dice.pick(exponents)) << f.mantissa
            | dice.bits(kept) << f.mantissa - kept
        )

    return Pool(type, draw, distinct(type, edges))


def packed(type: str, part: Pool) -> Pool:
    """Fills a wider type with independent values."""
    shifts = range(0, width(type), width(part.type))
    edges = [
        sum(part.edges[(i + 3 * k) % len(part.edges)] << shift for k, shift in enumerate(shifts))
        for i in range(len(part.edges))
    ]
    return Pool(type, lambda dice: sum(part.any(dice) << shift for shift in shifts), tuple(edges))


@cache
def pool(type: str) -> Pool:
    """Any value of the type."""
    if type == "pred":
        return among(type, (0, 1))
    if type in ("e4m3", "e5m2"):
        return among(type, range(256))
    if type.endswith("x2"):
        return packed(type, pool(element(type)))
    return float_pool(type) if type in FORMATS else integer_pool(type)


def reals(type: str, low: float, high: float) -> Pool:
    return Pool(type, lambda dice: FORMATS[type].encode(dice.real(low, high)))


def whole_numbers(type: str, limit: int) -> Pool:
    """Floats whose sums and products are exact, so that the order of the operations can't show."""
    kind = element(type)
    part = randomly(kind, [FORMATS[kind].encode(n) for n in range(-limit, limit + 1)])
    return part if kind == type else packed(type, part)
