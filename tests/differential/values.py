"""Random expressions, whose results the PTX manual fixes to the bit."""

import struct
from enum import IntEnum

from writer import KNOWN, TYPES, Writer


class Spread(IntEnum):
    """What a value is made of. Divergence can still make any variable differ between lanes."""

    UNIFORM = 0
    INDEXED = 1  # of the thread's index too
    VARYING = 2  # and of loaded data


WIDTHS = {"h": 16, "r": 32, "d": 64}
ORDERS = "{eq|ne|lt|le|gt|ge}"
FLOAT_ORDERS = "{eq|ne|lt|le|gt|ge|equ|neu|ltu|leu|gtu|geu|num|nan}"

# An opcode, and the types of its result and operands. A capital is a divisor, s a shift, b a bit's position,
# k a small constant, m a constant mask, and v a variable.
Form = tuple[str, str]


def address_like(x: str) -> list[Form]:
    n = WIDTHS[x]
    return [
        (f"{{add|sub}}.s{n}", x * 3),
        (f"{{add|sub|mul.lo}}.s{n}", x * 2 + "k"),
        (f"mad.lo.s{n}", x * 2 + "k" + x),
        (f"{{and|or|xor}}.b{n}", x * 3),
        (f"{{and|and|or|xor}}.b{n}", x * 2 + "m"),
        (f"{{shl.b|shr.u|shr.s}}{n}", x * 2 + "s"),
        (f"selp.b{n}", x * 3 + "p"),
        (f"setp.{ORDERS}.{{s|u}}{n}", "p" + x * 2),
        (f"setp.{ORDERS}.{{s|u}}{n}", "p" + x + "k"),
        *[(f"cvt.{s}{n}.{s}{WIDTHS[y]}", x + y) for y in WIDTHS if y != x for s in "su"],
    ]


def integer(x: str) -> list[Form]:
    n = WIDTHS[x]
    return [
        (f"{{mul.lo|mul.hi|min|max}}.{{s|u}}{n}", x * 3),
        (f"{{div|rem}}.{{s|u}}{n}", x * 2 + x.upper()),
        (f"{{mad.lo|mad.hi|sad}}.{{s|u}}{n}", x * 4),
        (f"{{neg.s|abs.s|not.b|cnot.b}}{n}", x * 2),
        (f"cvt.{{s|u}}{n}.{{s|u}}8", x * 2),
    ]


def floating(x: str, n: int, ftz: str) -> list[Form]:
    return [
        *[(f"{{add|sub|mul}}^{ftz}.f{n}", x * 3)] * 3,
        *[(f"fma^{ftz}.f{n}", x * 4)] * 2,
        (f"div^{ftz}.f{n}", x * 3),
        (f"{{sqrt|rcp}}^{ftz}.f{n}", x * 2),
        (f"{{min|max}}{ftz}.f{n}", x * 3),
        (f"{{neg|abs}}{ftz}.f{n}", x * 2),
        (f"cvt.{{rni|rzi|rmi|rpi}}{ftz}.f{n}.f{n}", x * 2),
        (f"selp.f{n}", x * 3 + "p"),
        (f"setp.{FLOAT_ORDERS}{ftz}.f{n}", "p" + x * 2),
        *[(f"cvt^.f{n}.{{s|u}}{bits}", x + y) for y, bits in WIDTHS.items()],
        *[(f"cvt.{{rni|rzi|rmi|rpi}}{ftz}.{{s|u}}{bits}.f{n}", y + x) for y, bits in WIDTHS.items()],
    ]


ADDRESS_LIKE = [
    *[form for x in WIDTHS for form in address_like(x)],
    ("mul.wide.{s|u}32", "drk"),
    ("mad.wide.{s|u}32", "drkd"),
    ("mul.wide.{s|u}16", "rhk"),
    ("{div|rem}.{s|u}32", "rrR"),
    ("{and|or|xor}.pred", "ppp"),
    ("not.pred", "pp"),
]
ARITHMETIC = [
    *[form for x in WIDTHS for form in integer(x)],
    *floating("f", 32, "~"),
    *floating("g", 64, ""),
    *[(f"{{popc.b|clz.b|bfind.s|bfind.u}}{WIDTHS[x]}", "r" + x) for x in "rd"],
    *[(f"brev.b{WIDTHS[x]}", x * 2) for x in "rd"],
    *[(f"bfe.{{s|u}}{WIDTHS[x]}", x * 2 + "bb") for x in "rd"],
    *[(f"bfi.b{WIDTHS[x]}", x * 3 + "bb") for x in "rd"],
    ("{prmt.b32|dp4a.s32.s32|dp4a.u32.s32|dp4a.u32.u32|shf.l.wrap.b32|shf.r.clamp.b32}", "rrrr"),
    ("{mul24.lo.s32|add.sat.s32}", "rrr"),
    ("{add|mul}.rn.f16x2", "rrv"),
    ("mul.wide.{s|u}32", "drr"),
    ("{add|mul}^~.sat.f32", "fff"),
    ("cvt^~.f32.f64", "fg"),
    ("cvt~.f64.f32", "gf"),
    ("cvt.{rn|rz}.{f16|bf16}.f32", "hf"),
    ("cvt.f32.f16", "fh"),
    *[("mov.b32", "fr"), ("mov.b32", "rf"), ("mov.b64", "gd"), ("mov.b64", "dg")],
]

FLOATS = (0.0, -0.0, 1.0, -1.0, 0.5, 2.0, 3.0, 0.1, -7.25, 1e-38, 1e-40, 3e38, 2.0**31, float("inf"))


def constant(w: Writer, kind: str) -> str:
    if kind == "f":
        return "0f" + struct.pack(">f", w.pick(*FLOATS)).hex()
    if kind == "g":
        return "0d" + struct.pack(">d", w.pick(*FLOATS)).hex()
    n = WIDTHS[kind]
    edge = (1 << w.pick(n, n - 1, n // 2, w.rng.randrange(n))) + w.pick(0, 0, -1, 1, -16, -5)
    return hex(w.pick(w.rng.randrange(9), w.rng.randrange(70), edge, edge, w.rng.getrandbits(n)) % (1 << n))


def without_payload(w: Writer, value: str) -> str:
    """The float, with one fixed NaN for all."""
    if value[1] == "g":
        return w.make("g", "selp.b64", "0x7ff8000000000000", value, w.make("p", "setp.nan.f64", value, value))
    return w.make("f", "selp.b32", "0x7fffffff", value, w.make("p", "setp.nan~.f32", value, value))


def showable(w: Writer, value: str) -> str:
    """The register, made fit to have its bits read."""
    hides = value[1] == "g" or (value[1] == "f" and not w.traits.shows_nans)
    return without_payload(w, value) if hides else value


def variable(w: Writer, kind: str, spread: Spread = Spread.VARYING) -> str:
    return w.pick(*w.variables[kind, spread])


def leaf(w: Writer, kind: str, spread: Spread) -> str:
    if w.chance(0.3):
        spread = Spread(w.rng.randint(0, spread))
    if kind == "r" and spread != Spread.VARYING and w.chance(0.5):
        if spread == Spread.UNIFORM:
            return w.pick("%any", "%block", *KNOWN, *w.place.counters)
        return w.pick("%x", "%y", "%z", "%t", "%t", "%id", "%lane")
    return variable(w, kind, spread)


def operand(w: Writer, kind: str, spread: Spread, depth: int) -> str:
    if kind == "k":
        return str(w.pick(1, 2, 3, 4, 5, 8, 12, 16, 24, 32, 33, 64, 100, -1, -4, -16))
    if kind == "m":
        return str(w.pick(1, 3, 4, 7, 15, 16, 24, 31, 32, 63, 96, 255, -2, -4, -8, -32))
    if kind == "v":
        return leaf(w, "r", spread)
    if kind in "sb":
        if w.chance(0.75):
            return str(w.pick(0, 1, 2, 2, 3, 4, 5, 8, 15, 16, 31, 32, 33, 63, 64))
        return w.make("r", "and.b32", leaf(w, "r", spread), w.pick(7, 31, 127))
    if kind.isupper():
        if w.chance(0.6):
            return str(w.pick(1, 2, 3, 4, 7, 8, 10, 16, 24, 32, 1000))
        kind = kind.lower()
        return w.make(kind, f"or.b{WIDTHS[kind]}", leaf(w, kind, spread), 2)
    return constant(w, kind) if kind != "p" and w.chance(0.15) else expression(w, kind, spread, depth)


def instruction(w: Writer, kind: str, spread: Spread, depth: int) -> tuple[str, list[str]]:
    """Computes the operands for an opcode that gives this type."""
    is_plain = kind not in "fg" and w.chance(0.4 if spread == Spread.VARYING else 0.85)
    allowed = set(w.traits.kinds + w.traits.kinds.upper() + "sbkmv")
    forms = ADDRESS_LIKE if is_plain else ARITHMETIC + ADDRESS_LIKE[-2:]
    template, types = w.pick(*[form for form in forms if form[1][0] == kind and allowed.issuperset(form[1])])
    opcode = w.spell(template)
    operands = [expression(w, types[1], spread, depth - 1)] + [operand(w, x, spread, depth - 1) for x in types[2:]]
    if opcode.startswith("mov") or types in ("fg", "gf"):
        operands[0] = showable(w, operands[0])
    if kind == "f" and opcode.startswith(("neg", "abs")):
        return "mov.b32", [without_payload(w, w.make(kind, opcode, *operands))]
    return opcode, operands


def expression(w: Writer, kind: str, spread: Spread | None = None, depth: int = 2) -> str:
    """A register with the value of a random expression."""
    spread = w.pick(*Spread) if spread is None else spread
    if depth <= 0 or w.chance(0.3):
        return leaf(w, kind, spread)
    opcode, operands = instruction(w, kind, spread, depth)
    return w.make(kind, opcode, *operands)


def condition(w: Writer) -> str:
    """A predicate that tends to hold in some threads and not in others."""
    match w.rng.randrange(5):
        case 0:
            return expression(w, "p")
        case 1:
            limit = w.pick(w.rng.randrange(w.kernel.threads + 1), 1, 8, 16, 32, 64, "%five", "%stride")
            return w.make("p", f"setp.{ORDERS}.{{s|u}}32", w.pick("%t", "%x", "%id", "%lane"), limit)
        case 2:
            return steady_condition(w)
    bits = w.make("r", "and.b32", expression(w, "r", w.pick(Spread.INDEXED, Spread.VARYING), 1), w.pick(1, 3, 4, 48))
    return w.make("p", "setp.{eq|ne}.u32", bits, 0)


def steady_condition(w: Writer) -> str:
    """A predicate that is the same in the whole block."""
    bit = w.make("r", "and.b32", w.pick("%any", "%block", *w.place.steady * 2), w.pick(1, 2))
    return w.make("p", "setp.{eq|ne}.u32", bit, 0)


def guard(w: Writer, probability: float = 0.2) -> str | None:
    return w.pick("", "!") + condition(w) if w.chance(probability) else None


def absorb(w: Writer, value: str) -> None:
    """Mixes a value into a variable for good, so that it reaches the output."""
    if value[1] == "p":
        value = w.make("r", "selp.b32", 1, 2, value)
    elif value[1] == "h":
        value = w.make("r", "cvt.u32.u16", value)
    elif value[1] in "dg":
        value = showable(w, value)
        high = w.make("r", "cvt.u32.u64", w.make("d", "shr.u64", value, 32))
        value = w.make("r", "mad.lo.u32", high, 5, w.make("r", "cvt.u32.u64", value))
    w.emit("mad.lo.u32", "%sum", "%sum", 33, showable(w, value))


def keep(w: Writer, value: str) -> None:
    if w.chance(0.5) and value[1] in w.traits.kinds:
        w.emit(f"mov.{TYPES[value[1]]}", variable(w, value[1]), value)
    absorb(w, value)


def assign(w: Writer) -> None:
    kind, spread = w.pick(*w.traits.kinds), w.pick(*Spread, Spread.VARYING)
    opcode, operands = instruction(w, kind, spread, w.pick(1, 2, 2))
    target = variable(w, kind, spread)
    w.emit(opcode, target, *operands, guard=guard(w))
    if w.chance(0.4):
        absorb(w, target)


def advance(w: Writer) -> None:
    """As an induction variable does."""
    kind = w.pick("r", "r", "d")
    target = variable(w, kind, w.pick(Spread.UNIFORM, Spread.INDEXED))
    w.emit(f"add.s{WIDTHS[kind]}", target, target, operand(w, w.pick("k", kind), Spread.UNIFORM, 0))


def carry_chain(w: Writer) -> None:
    a, b, c, d = (expression(w, "r", depth=0) for _ in range(4))
    name = w.pick("add", "sub")
    for part in w.make("r", f"{name}.cc.u32", a, b), w.make("r", f"{name}c.u32", c, d):
        keep(w, part)
