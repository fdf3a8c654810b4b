"""Forms in which a thread computes a result from its own registers."""

import math
from collections.abc import Callable
from dataclasses import replace
from functools import cache

import numpy as np
from _isa_form import Form, Row, Spelling, braced, numbered, simple
from _isa_values import FORMATS, Dice, Pool, among, distinct, element, packed, pool, reals, width
from case import Comparison, exact

UNARY = {"abs", "neg", "not", "cnot", "brev", "mov", "rcp", "sqrt", "rsqrt", "sin", "cos", "lg2", "ex2", "tanh"}
TERNARY = {"mad", "madc", "mad24", "sad", "fma"}


def arity(s: Spelling) -> int:
    return 1 if s.opcode in UNARY else 3 if s.opcode in TERNARY else 2


def neighbours(type: str) -> Callable[[Dice], Row]:
    """Two values that are equal or nearly so, perhaps but for the top bit."""

    def draw(dice: Dice) -> Row:
        a = pool(type).draw(dice)
        return a, a ^ dice.bits(2) ^ dice.one_in(3) << width(type) - 1

    return draw


# Integers and bits


def integer(s: Spelling) -> Form:
    """Flag `undefined`: only the divisions that have no answer, by zero and of the least value by -1."""
    size = width(s.type)
    result = f"{s.type[0]}{2 * size}" if s.has("wide") else s.type
    form = simple(s.op, result, *[s.type, s.type, result][: arity(s)])
    if s.opcode not in ("div", "rem"):
        return form
    overflow = (1 << size - 1, (1 << size) - 1) if s.type[0] == "s" else None

    def answerable(row: Row) -> bool:
        return row[1] != 0 and row != overflow

    if s.has("undefined"):
        return replace(
            simple(s.op, result, s.type, among(s.type, (0, -1))), defined=lambda row: not answerable(row), threads=128
        )
    return replace(form, defined=answerable)


@cache
def bit_counts(size: int, limit: int = 2**32) -> Pool:
    """Shifts, positions and lengths for an operand of `size` bits."""
    edges = [
        0,
        1,
        size - 1,
        size,
        size + 1,
        255,
        size // 2,
        2**32 - 1,
        256,
        7,
        2 * size,
        257,
        2**31,
        2**16 + 1,
        8,
        31,
        32,
        33,
        63,
        64,
        128,
    ]
    return Pool("u32", lambda dice: dice.between(0, size + 2), distinct("u32", (n for n in edges if n < limit)))


def bits(s: Spelling) -> Form:
    """Flag `undefined`: positions and lengths of bit fields beyond 255."""
    t, size = s.type, width(s.type)
    count = bit_counts(size)
    field = count.led_by((256, 257, 2**32 - 1)) if s.has("undefined") else bit_counts(size, 256)
    match s.opcode:
        case "shl" | "shr" | "szext":
            return simple(s.op, t, t, count)
        case "shf":
            return simple(s.op, t, t, t, count)
        case "popc" | "clz" | "bfind":
            return simple(s.op, "u32", pool(t).led_by(1 << k for k in range(size)))
        case "bfe":
            return simple(s.op, t, pool(t).led_by((-1, 0x89ABCDEF76543210)), field, field)
        case "bfi":
            return simple(s.op, t, pool(t).led_by((-1, 0x89ABCDEF76543210)), t, field, field)
        case "bmsk":
            return simple(s.op, t, count, count)
        case "fns":
            return simple(
                s.op, t, t, among("u32", (0, 31, 16, *range(32))), among("s32", (0, 1, -1, 2, -2, *range(-31, 32)))
            )
        case "prmt":
            selectors = pool(t).led_by((0x3210, 0x7654, 0x0123, 0xBA98, 0xFEDC, 0x5140, 1, 2, 3))
            return simple(s.op, t, pool(t).led_by((0x83027F80,)), pool(t).led_by((0x07F68504,)), selectors)
    return simple(s.op, t, *[t] * arity(s))


def lop3(s: Spelling) -> Form:
    """The flag is the truth table."""
    if not s.has("and", "or"):
        return simple(s.op, "b32", "b32", "b32", "b32", tail=f", {s.flags[0]}")
    inputs = dict.fromkeys("abc", pool("b32")) | {"q": pool("pred")}
    return Form(f"{s.op} %d|%p, %a, %b, %c, {s.flags[0]}, %q;", inputs, {"d": "b32", "p": "pred"})


def repack(s: Spelling) -> Form:
    """Flags `packN` and `unpackN`: from or to a vector of N registers."""
    count = s.number("pack") or s.number("unpack")
    part = f"b{width(s.type) // count}"
    if s.number("pack"):
        names = numbered("a", count)
        return Form(f"{s.op} %d, {braced(names)};", dict.fromkeys(names, pool(part)), {"d": s.type})
    names = numbered("d", count)
    return Form(f"{s.op} {braced(names)}, %a;", {"a": pool(s.type)}, dict.fromkeys(names, part))


def carry(s: Spelling) -> Form:
    """CC.CF comes from %k and goes to %carry, by the form's own family or, with the flag `crossed`, the other."""
    family = "sub" if s.opcode.startswith("sub") != s.has("crossed") else "add"
    form = simple(s.op, s.type, *[s.type] * arity(s))
    if s.opcode.endswith("c"):
        setup = "sub.cc.u32 %word, 0, %k;" if family == "sub" else "add.cc.u32 %word, %k, 0xffffffff;"
        form = replace(form, setup=setup, inputs=form.inputs | {"k": among("u32", (0, 1))})
    if s.has("cc"):
        form = replace(form, finish=f"{family}c.u32 %carry, 0, 0;", outputs=form.outputs | {"carry": "s32"})
    return form


def chain(s: Spelling) -> Form:
    """`add.u32-limbs4` and the like: long addition, subtraction, or multiplication with a result twice as long."""
    t, count = s.type, s.number("limbs")
    limb = replace(
        pool(t), edges=distinct(t, (-1, 0, 1)), draw=lambda dice: dice.pick((0, 2 ** width(t) - 1, dice.bits(width(t))))
    )
    inputs = dict.fromkeys(numbered("a", count) + numbered("b", count), limb)
    if s.opcode != "mul":
        body = "".join(f"{s.opcode}{'c' if i else ''}.cc.{t} %d{i}, %a{i}, %b{i};" for i in range(count))
        return Form(
            body + f"{s.opcode}c.{t} %d{count}, 0, 0;", inputs, dict.fromkeys(numbered("d", count + 1), t), threads=256
        )
    body = "".join(f"mov.{t} %d{i}, 0;" for i in range(2 * count))
    for j in range(count):
        body += "".join(f"mad{'c' if i else ''}.lo.cc.{t} %d{i + j}, %a{i}, %b{j}, %d{i + j};" for i in range(count))
        body += f"addc.{t} %d{count + j}, 0, 0;"
        body += "".join(
            f"mad{'c' if i else ''}.hi.cc.{t} %d{i + j + 1}, %a{i}, %b{j}, %d{i + j + 1};" for i in range(count)
        )
    return Form(body, inputs, dict.fromkeys(numbered("d", 2 * count), t), threads=256)


def video(s: Spelling) -> Form:
    """Flags are selectors: `ab1` is %a.b1, `dh0` is %d.h0."""
    parts = "u8" if s.opcode.endswith(("4", "a")) else "u16" if s.opcode.endswith("2") else None
    source = packed("b32", pool(parts)) if parts else pool("b32")
    inputs = {"a": source, "b": bit_counts(32) if s.opcode in ("vshl", "vshr") else source}
    selectors = {flag[0]: f".{flag[1:]}" for flag in s.flags}
    if parts or s.opcode == "vmad" or s.has("add", "min", "max") or "d" in selectors:
        inputs["c"] = pool("b32")
    return Form(
        f"{s.op} {', '.join(f'%{name}' + selectors.get(name, '') for name in ['d', *inputs])};", inputs, {"d": "b32"}
    )


# Floating point


def fused(type: str) -> Callable[[Dice], Row]:
    """Rows that tell one rounding from two: the addend cancels the product, or breaks its tie from far below."""
    f = FORMATS[element(type)]

    def draw_one(dice: Dice) -> Row:
        if dice.one_in(2):
            a, b = f.encode(dice.real(-4, 4)), f.encode(dice.real(-4, 4))
            return a, b, f.encode(-f.value(a) * f.value(b))
        return (
            f.one | dice.bits(f.mantissa - 2) | 1,
            f.encode(dice.pick((1.5, -1.5))),
            dice.pick((1, f.least_normal)) | dice.bits(1) * f.sign,
        )

    if type == element(type):
        return draw_one
    return lambda dice: tuple(low | high << 16 for low, high in zip(draw_one(dice), draw_one(dice), strict=False))


def floating(s: Spelling) -> Form:
    related = {2: neighbours, 3: fused}.get(arity(s))
    return replace(simple(s.op, s.type, *[s.type] * arity(s)), related=related(s.type) if related else None)


def within(type: str, ulps: float = 0, relative: float = 0, absolute: float = 0) -> Comparison:
    """For results whose distance from the true value is at most the greatest of these bounds.

    Two such results may be twice as far from each other. Infinities, NaNs and the sign of a zero must agree.
    """
    f = FORMATS[element(type)]

    def compare(got: np.ndarray, want: np.ndarray) -> np.ndarray:
        a, b = got.astype(np.float64), want.astype(np.float64)
        least = f.value(1)
        ulp = np.maximum(np.ldexp(np.where(b == 0, 0.0, 1.0), np.frexp(b)[1] - 1 - f.mantissa), least)
        bound = np.maximum(np.maximum(ulps * ulp, relative * np.abs(b)), max(absolute, least / 2))
        return exact(got, want) | (np.isfinite(b) & (a != b) & (np.abs(a - b) <= 2 * bound))

    return compare


def error_bound(s: Spelling) -> Comparison:
    """As the PTX ISA states them. It gives none for f64, where the .ftz forms compute only the upper 32 bits."""
    t = s.type
    match s.opcode, element(t):
        case "div" | "ex2", "f32":
            return within(t, ulps=2)
        case "rcp", "f32":
            return within(t, ulps=1)
        case "sqrt", "f32":
            return within(t, relative=2**-23)
        case "rsqrt", "f32":
            return within(t, relative=2**-22.9)
        case "sin" | "cos", "f32":
            return within(t, absolute=2**-14.7 if s.has("far") else 2**-20.5)
        case "lg2", "f32":
            return within(t, relative=2**-22, absolute=2**-22)
        case "tanh", "f32":
            return within(t, relative=2**-11)
        case "tanh", half:
            return within(t, absolute=2**-10.987 if half == "f16" else 2**-8)
        case "ex2", "f16" | "bf16":
            return within(t, relative=2**-9.9 if element(t) == "f16" else 2**-7)
    return within(t, relative=2**-20) if s.has("ftz") else within(t, ulps=2)


def approximate(s: Spelling) -> Form:
    """Flags: `far` takes angles up to 100 pi instead of 2 pi; `huge`, divisors for which div.approx gives 0 or NaN."""
    kind = element(s.type)
    f, source = FORMATS[kind], pool(kind)
    reach = {"sin": 2 * math.pi, "cos": 2 * math.pi, "tanh": 6, "ex2": 1.25 * f.bias}.get(s.opcode, 0) * (
        50 if s.has("far") else 1
    )
    if reach:
        source = source.mixed_with(reals(kind, -reach, reach).draw)
    elif s.opcode in ("sqrt", "rsqrt", "lg2"):
        source = replace(source, draw=lambda dice: pool(kind).draw(dice) & f.sign - 1)
    form = replace(
        simple(s.op, s.type, *[source if kind == s.type else packed(s.type, source)] * arity(s)), compare=error_bound(s)
    )
    if s.opcode in ("sin", "cos"):
        return replace(form, defined=lambda row: not reach < abs(f.value(row[0])) < math.inf)
    if s.opcode not in ("div", "rcp"):
        return form

    def bounded(row: Row) -> bool:
        """A quotient next to the threshold of overflow, or of flushing, may fall on either side."""
        a, b = (abs(f.value(bits)) for bits in (f.one, *row)[-2:])
        if s.op.startswith("div.approx") and 2.0**126 < b < math.inf:
            return s.has("huge")
        limits = [f.value(f.largest)] + ([f.value(f.least_normal)] if s.has("ftz") else [])
        return not s.has("huge") and not (b and any(abs(a / b / limit - 1) < 2**-18 for limit in limits))

    return replace(form, defined=bounded, threads=128 if s.has("huge") else form.threads)


# Conversions


@cache
def convertible(source: str, result: str) -> Pool:
    """The source type's values, and more of those at which the result rounds, saturates or underflows."""
    base = pool(source)
    if source != element(source):
        return base if width(source) == 16 else packed(source, convertible(element(source), result))
    f, g = FORMATS.get(source), FORMATS.get(result)
    if f is None:
        if g is None:
            return base
        digits = g.mantissa + 1
        places = [k for k in (digits, digits + 1, 30, 31, 62, 63) if digits <= k < width(source)]
        ties = [(1 << k) + (odd << k - digits) for k in places for odd in (1, 3)]
        ties += [65504, 65520] if result == "f16" and width(source) > 16 else []
        return base.led_by(sign * (tie + step) for tie in ties for step in (-1, 0, 1) for sign in (1, -1))

    def around(values: list[float]) -> list[int]:
        return [
            sign | max(f.encode(value) + step, 0) for value in values for step in (-1, 0, 1) for sign in (0, f.sign)
        ]

    if g and g.mantissa < f.mantissa:

        def midpoint(below: int) -> float:
            return (g.unbounded(below) + g.unbounded(below + 1)) / 2

        marks = [0, 1, 2, g.least_normal - 1, g.least_normal, g.one - 1, g.one, g.one + 1, g.largest - 1, g.largest]
        edges = around([x for mark in marks for x in (g.unbounded(mark), midpoint(mark))])
        return base.led_by(edges).mixed_with(lambda dice: dice.pick(around([midpoint(dice.between(0, g.largest))])))

    size = f.mantissa + 1 if g else width(result)
    edges = around([2.0**k + step for k in (size - 1, size) for step in (-1, -0.5, 0, 0.5, 1)])
    return base.led_by(edges).mixed_with(
        lambda dice: f.encode(dice.pick((0.25, -0.25)) * dice.bits(dice.between(1, min(size + 3, 64))))
    )


def convert(s: Spelling) -> Form:
    """Flag `rN`: integers live in registers of N bits or more, whose spare bits a source ignores and a result fills."""
    if s.has("pack"):
        limits = pool("s32").led_by(
            sign * (1 << width(s.types[0]) - k) + step for k in (0, 1) for sign in (1, -1) for step in (0, -1)
        )
        return simple(s.op, "b32", limits, limits, *([replace(pool("b32"), edges=())] if s.type == "b32" else []))

    def held(type: str) -> str:
        return type if element(type) in FORMATS else f"{type[0]}{max(width(type), s.number('r', 16))}"

    result, source = s.types
    values = convertible(source, element(result))
    if held(source) != source:
        values = packed(held(source), values)
    return simple(s.op, held(result), *[values] * (2 if result.endswith("x2") and source == "f32" else 1))


# Comparisons


def compare(s: Spelling) -> Form:
    """Flags: `pair` asks setp for both predicates; `not` negates the predicate operand."""
    match s.opcode:
        case "testp":
            return simple(s.op, "pred", s.type)
        case "selp":
            return simple(s.op, s.type, s.type, s.type, "pred")
        case "slct":
            choice = replace(pool(s.types[0]), edges=())
            return simple(s.op, s.types[0], choice, choice, s.type)
    inputs, operands, pair = dict.fromkeys("ab", pool(s.type)), "%a, %b", neighbours(s.type)
    outputs = {"d": s.types[0] if s.opcode == "set" else "pred"}
    if s.opcode == "setp" and (s.has("pair") or s.type.endswith("x2")):
        outputs["q"] = "pred"
    combined = s.has("and", "or", "xor")
    if combined:
        inputs["c"] = pool("pred")
        operands += ", !%c" if s.has("not") else ", %c"
    body = f"{s.op} {'|'.join(f'%{name}' for name in outputs)}, {operands};"
    return Form(body, inputs, outputs, related=(lambda dice: (*pair(dice), dice.bits(1))) if combined else pair)
