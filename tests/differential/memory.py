"""Random accesses. Any thread may read the input and the shared table; a store reaches its thread's own bytes."""

from typing import NamedTuple

from values import Spread, absorb, expression, guard, keep, showable, variable
from writer import INPUT_BYTES, KNOWN, Writer

TABLE_BYTES = 4096  # shared; written only between two barriers
OWN_BYTES = 32  # for each thread, in shared and in global memory
LOCAL_BYTES = 64
COUNTERS = 8  # shared words that take only Traits.shared_atomic
COMMUTATIVE = ("add.u32", "min.s32", "max.u32", "and.b32", "or.b32", "xor.b32")


class Index(NamedTuple):
    register: str
    end: int  # its values lie below this, and none is negative


class Element(NamedTuple):
    type: str
    kind: str  # of the register
    count: int = 1

    @property
    def bytes(self) -> int:
        return int(self.type[1:]) // 8 * self.count

    @property
    def suffix(self) -> str:
        return (f".v{self.count}" if self.count > 1 else "") + "." + self.type


ELEMENTS = [
    *[Element("u32", "r")] * 5,
    *[Element(type, kind) for type in ("u8", "s8", "u16", "s16") for kind in "hr"],
    *[Element("f32", "f"), Element("s32", "d"), Element("u64", "d"), Element("f64", "g")],
    *[Element(type, kind, count) for type, kind in (("u8", "h"), ("u16", "h"), ("u32", "r")) for count in (2, 4)],
    *[Element("f32", "f", 4), Element("f32", "f", 2), Element("u64", "d", 2)],
]


def any_element(w: Writer) -> Element:
    return w.pick(*[element for element in ELEMENTS if element.kind in w.traits.kinds])


def scaled(w: Writer, high: Index, least: int, low: Index | None = None) -> Index:
    """high * step + low, for a step of at least `least`, which may be a parameter."""
    steps = [least, least, least + 1, 1 << (least - 1).bit_length()]
    step = w.pick(*steps, *[name for name, value in KNOWN.items() if least <= value <= 5 * least])
    end = (high.end - 1) * KNOWN.get(step, step) + (low.end if low else 1)
    return Index(w.make("r", "mad.lo.s32", high.register, step, low.register if low else 0), end)


def low_bits(w: Writer, value: str, end: int) -> Index:
    """For an `end` that is a power of two."""
    return Index(w.make("r", "and.b32", value, end - 1), end)


def rearranged(w: Writer, index: Index) -> Index:
    """Keeps different values different."""
    i, end = index
    match w.rng.randrange(9):
        case 0:
            return Index(w.make("r", "sub.s32", end - 1, i), end)
        case 1:
            return scaled(w, index, w.pick(1, 2, 3, 4))
        case 2:
            return Index(w.make("r", "xor.b32", i, w.pick(1, 3, 4, 16, 21, "%five")), (end + 31) // 32 * 32)
        case 3:
            swizzle = low_bits(w, w.make("r", "shr.u32", i, w.pick(3, 4, 5)), 8).register
            return Index(w.make("r", "xor.b32", i, swizzle), (end + 7) // 8 * 8)
        case 4 | 5:
            by = w.pick(2, 4, 8, 16, 3, 12, "%five")
            row = Index(w.make("r", "div.{s|u}32", i, by), (end - 1) // KNOWN.get(by, by) + 1)
            column = Index(w.make("r", "rem.{s|u}32", i, by), KNOWN.get(by, by))
            high, low = w.pick((row, column), (column, row))
            return scaled(w, high, low.end, low)
        case 6:
            return Index(w.make("r", "rem.u32", w.make("r", "add.s32", i, w.pick(1, 7, "%three")), end), end)
        case 7:
            extra = Index(w.pick(*w.place.counters), 4) if w.place.counters else low_bits(w, expression(w, "r"), 2)
            return scaled(w, *w.pick((index, extra.end, extra), (extra, end, index)))
    return index


def own_index(w: Writer) -> Index:
    """Differs between the threads of a block."""
    x, y, z = w.kernel.shape
    if y > 1 and z == 1 and w.chance(0.5):
        return scaled(w, *w.pick((Index("%y", y), x, Index("%x", x)), (Index("%x", x), y, Index("%y", y))))
    index = Index("%t", w.kernel.threads)
    return rearranged(w, index) if w.chance(0.7) else index


def any_index(w: Writer, end: int) -> Index:
    """Lies below `end`, a power of two."""
    x, y, _ = w.kernel.shape
    match w.rng.randrange(6):
        case 0 | 1:
            return low_bits(w, expression(w, "r"), min(end, w.pick(4, 32, 256, end)))
        case 2:
            index = w.pick(Index("%x", x), Index("%y", y), Index("%lane", 32), Index("%block", w.kernel.blocks))
        case 3:
            by = w.pick(1, 2, 3, 5)
            index = Index(w.make("r", "shr.u32", "%t", by), (w.kernel.threads >> by) + 1)
        case _:
            index = own_index(w)
    if w.chance(0.4):
        index = rearranged(w, index)
    if w.chance(0.3):
        shift = low_bits(w, expression(w, "r", Spread.UNIFORM, 1), 16)
        index = Index(w.make("r", "add.s32", index.register, shift.register), index.end + 15)
    return index if index.end <= end else low_bits(w, index.register, end)


def obscured(w: Writer, index: Index) -> str:
    """The same values, which may now seem to depend on data."""
    if not (w.traits.is_hard and w.chance(0.3)):
        return index.register
    return w.make("r", "mad.lo.u32", variable(w, "r"), w.make("r", "sub.u32", "%one", 1), index.register)


def wide_address(w: Writer, base: str, index: Index, size: int) -> tuple[str, str | None]:
    """base + index * size, and the guard that it needs: the index may be biased so that it wraps in other lanes."""
    i, sign, needed = obscured(w, index), w.pick("s", "u"), None
    if w.chance(0.35):
        first = w.pick(1, 1, 3, 17)
        lowest = -(1 << 31) if sign == "s" else 0
        bias = w.pick(lowest - first, lowest + (1 << 32) - first, lowest + (1 << 31) - first)
        if bias != lowest + (1 << 31) - first:
            needed = w.make("p", "setp.ge.u32" if bias < lowest else "setp.lt.u32", i, first)
        hidden = w.make("r", "mul.lo.u32", "%one", hex(bias % (1 << 32))) if w.chance(0.5) else hex(bias % (1 << 32))
        i, base = w.make("r", "add.s32", i, hidden), w.make("d", "sub.s64", base, bias * size)
    if w.chance(0.6) and (size > 0 or sign == "s"):
        offset = w.make("d", f"mul.wide.{sign}32", i, size)
    else:
        offset = w.make("d", "mul.lo.s64", w.make("d", f"cvt.{sign}64.{sign}32", i), size)
    return w.make("d", "add.s64", base, offset), needed


def short_address(w: Writer, base: str, index: Index, size: int) -> str:
    return w.make("r", "mad.lo.s32", obscured(w, index), size, base)


def operand_of(registers: list[str]) -> str:
    return registers[0] if len(registers) == 1 else "{" + ", ".join(registers) + "}"


def load(w: Writer, space: str, element: Element, address: str, when: str | None) -> list[str]:
    bits = {"h": 16, "d": 64, "g": 64}.get(element.kind, 32)
    results = [
        w.make(element.kind, f"mov.b{bits}", w.pick(0, 7)) if when else w.fresh(element.kind)
        for _ in range(element.count)
    ]
    w.emit(f"ld{space}{element.suffix}", operand_of(results), f"[{address}]", guard=when)
    return results


def store(w: Writer, space: str, element: Element, address: str, when: str | None) -> None:
    values = [showable(w, expression(w, element.kind, depth=w.pick(0, 0, 1))) for _ in range(element.count)]
    w.emit(f"st{space}{element.suffix}", f"[{address}]", operand_of(values), guard=when)


def load_neighbours(w: Writer, space: str, element: Element, address: str, when: str | None) -> None:
    """Up to 8 elements from the address on."""
    if when and w.chance(0.5):
        skip = w.fresh("L")
        w.emit("bra", skip, guard=when[1:] if when[0] == "!" else "!" + when)
        load_neighbours(w, space, element, address, None)
        return w.mark(skip)
    count = w.pick(1, 1, 2, 3, 4, 8) if element.count == 1 else 1
    for place in w.pick(range(count), w.rng.sample(range(8), count)):
        with w.statement():
            for value in load(w, space, element, f"{address}+{place * element.bytes}", when):
                keep(w, value)


def read_input(w: Writer) -> None:
    element = any_element(w)
    size = element.bytes * w.pick(1, 1, 1, 2, 3, 4)
    index = any_index(w, INPUT_BYTES // 256)
    address, needed = wide_address(w, "%in", index, w.pick(size, size, size, -size))
    load_neighbours(w, w.pick(".global", ".global.nc", ".volatile.global", ""), element, address, needed or guard(w))


def read_table(w: Writer) -> None:
    element = any_element(w)
    index = any_index(w, TABLE_BYTES // 2 // element.bytes)
    if w.chance(0.25):
        address, needed = wide_address(w, w.make("d", "cvta.shared.u64", "table"), index, element.bytes)
        return load_neighbours(w, "", element, address, needed or guard(w))
    load_neighbours(w, ".shared", element, short_address(w, "%table", index, element.bytes), guard(w))


def walk_pointer(w: Writer) -> None:
    """The pointer moves at most 64 bytes for each time that a thread gets here."""
    with w.statement():
        load_neighbours(w, ".global", any_element(w), "%walk", guard(w))
    if w.is_kernel:
        w.emit("add.s64", "%walk", "%walk", w.pick(16, 64, -32), guard=guard(w))


def output_address(w: Writer, size: int) -> tuple[str, str | None]:
    index = own_index(w)
    index = scaled(w, Index("%block", w.kernel.blocks), index.end, index)
    return wide_address(w, w.make("d", "add.s64", "%out", w.reserve(index.end * size)), index, size)


def write_output(w: Writer) -> None:
    element, count = any_element(w), w.pick(1, 1, 1, 2, 3, 4)
    address, needed = output_address(w, element.bytes * count)
    when = needed or guard(w)
    for place in w.rng.sample(range(count), w.pick(count, w.rng.randint(1, count))):
        with w.statement():
            store(w, w.pick(".global", ".global", ""), element, f"{address}+{place * element.bytes}", when)
    if w.chance(0.3):
        with w.statement():
            keep(w, load(w, ".global", Element("u8", "r"), address, when)[0])


def map_vectors(w: Writer) -> None:
    """Loads vectors, does the same to each element, and stores the vector."""
    element = w.pick(*[each for each in ELEMENTS if each.count > 1 and each.kind in "rf"])
    target, when = output_address(w, element.bytes)
    sources = [w.make("d", "mad.wide.u32", any_index(w, 1024).register, element.bytes, "%in"), target]
    a, b = (load(w, ".global", element, source, when) for source in sources)
    opcode = w.spell("{add|mul}^~.f32" if element.kind == "f" else "{add.s32|xor.b32|max.s32}")
    if w.chance(0.3):
        b = w.pick(b[::-1], [variable(w, "r", w.pick(*Spread))] * element.count)
    results = [showable(w, w.make(element.kind, opcode, x, y)) for x, y in zip(a, b, strict=True)]
    w.emit(f"st.global{element.suffix}", f"[{target}]", operand_of(results), guard=when)


def touch_own(w: Writer) -> None:
    """Local memory, the thread's shared or global bytes, or a generic pointer to any of them."""
    space, base, size = w.pick(
        (".local", "%local", LOCAL_BYTES),
        (".local", "%local", LOCAL_BYTES),
        (".shared", "%own", OWN_BYTES),
        ("", "%pointer", OWN_BYTES),
    )
    for _ in range(w.pick(1, 2, 3)):
        with w.statement():
            element = any_element(w)
            if w.chance(0.4):
                address = f"{base}+{w.rng.randrange(size // element.bytes) * element.bytes}"
            else:
                index = low_bits(w, expression(w, "r", depth=1), size // element.bytes).register
                kind, opcode = ("r", "mad.lo.u32") if space == ".shared" else ("d", "mad.wide.u32")
                address = w.make(kind, opcode, index, element.bytes, base)
            if w.chance(0.5):
                store(w, space, element, address, guard(w))
            else:
                for value in load(w, space, element, address, guard(w)):
                    keep(w, value)


def repoint(w: Writer) -> None:
    match w.rng.randrange(3):
        case 0:
            target = w.make("d", "cvta.local.u64", "%local")
        case 1:
            target = w.make("d", "cvta.shared.u64", w.make("d", "cvt.u64.u32", "%own"))
        case _:
            start = w.reserve(w.kernel.blocks * w.kernel.threads * OWN_BYTES)
            target = w.make("d", "mad.wide.u32", "%id", OWN_BYTES, w.make("d", "add.s64", "%out", start))
    w.emit("mov.b64", "%pointer", target, guard=guard(w, 0.7))


def contended_word(w: Writer) -> str:
    return w.make("d", "mad.wide.u32", any_index(w, 8).register, 8, w.make("d", "add.s64", "%out", w.reserve(64)))


def atomic(w: Writer) -> None:
    value, when = expression(w, "r", depth=1), guard(w)
    match w.rng.randrange(5):
        case 0:
            address = short_address(w, w.make("r", "mov.u32", "counters"), any_index(w, COUNTERS), 4)
            w.emit(f"red.shared.{w.traits.shared_atomic}", f"[{address}]", value, guard=when)
        case 1:
            w.emit(
                f"atom{{.global|}}.{w.pick(*COMMUTATIVE)}", w.fresh("r"), f"[{contended_word(w)}]", value, guard=when
            )
        case 2:
            w.emit("red.global.{add.u64|max.s64}", f"[{contended_word(w)}]", expression(w, "d"), guard=when)
        case 3:
            keep(w, w.make("r", f"atom.shared.{w.pick('exch.b32', 'inc.u32', *COMMUTATIVE)}", "[%own+4]", value))
        case _:
            address, again = f"[{contended_word(w)}]", w.fresh("L")
            old = w.make("r", "ld.volatile.global.u32", address)
            w.mark(again)
            seen = w.make("r", "atom.global.cas.b32", address, old, w.make("r", "add.u32", old, value))
            failed = w.make("p", "setp.ne.u32", seen, old)
            w.emit("mov.b32", old, seen)
            w.emit("bra", again, guard=failed)


def locked_update(w: Writer) -> None:
    """Releases the lock after the loop that takes it, or inside."""
    w.kernel.spins = True
    which = any_index(w, 4).register
    lock = f"[{w.make('d', 'mad.wide.u32', which, 4, '%out')}]"
    total = f"[{w.make('d', 'mad.wide.u32', which, 4, w.make('d', 'add.s64', '%out', w.reserve(16)))}]"
    value, again, skip, is_inside = expression(w, "r"), w.fresh("L"), w.fresh("L"), w.chance(0.5)
    w.mark(again)
    busy = w.make("p", "setp.ne.u32", w.make("r", "atom.acquire.gpu.global.cas.b32", lock, 0, 1), 0)
    w.emit("bra", skip if is_inside else again, guard=busy)
    w.emit("st.global.u32", total, w.make("r", "add.u32", w.make("r", "ld.global.u32", total), value))
    w.emit("st.release.gpu.global.u32", lock, 0)
    w.mark(skip)
    if is_inside:
        w.emit("bra", again, guard=busy)


def take_turns(w: Writer) -> None:
    """Each thread waits for the one before it, or after it. For a whole block that gets here once."""
    w.kernel.spins = True
    turn = w.pick("%t", w.make("r", "sub.u32", w.kernel.threads - 1, "%t"))
    cell = w.make("d", "mad.wide.u32", "%block", 8, w.make("d", "add.s64", "%out", w.reserve(8 * w.kernel.blocks)))
    again = w.fresh("L")
    w.emit("st.global.u32", f"[{cell}]", 0, guard=w.make("p", "setp.eq.u32", "%t", 0))
    w.emit("barrier.sync", 0)
    w.mark(again)
    w.emit("bra", again, guard=w.make("p", "setp.ne.u32", w.make("r", "ld.acquire.cta.global.u32", f"[{cell}]"), turn))
    absorb(w, w.make("r", "ld.global.u32", f"[{cell}+4]"))
    w.emit("st.global.u32", f"[{cell}+4]", "%sum")
    w.emit("st.release.cta.global.u32", f"[{cell}]", w.make("r", "add.u32", turn, 1))
