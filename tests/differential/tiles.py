"""Long blocks with more live values than a processor has registers, as in the inner loop of a matrix product."""

from collections.abc import Iterator
from contextlib import contextmanager

from memory import Element, Index, any_index, load, operand_of, wide_address
from values import Spread, absorb, condition, expression, guard, variable
from writer import INPUT_BYTES, Writer

STEPS = {"f": "fma.rn~.f32", "g": "fma.rn.f64", "r": "mad.lo.s32", "d": "mad.lo.s64", "h": "mad.lo.s16"}
WORDS = {"f": "f32", "g": "f64", "r": "u32", "d": "u64", "h": "u16"}


@contextmanager
def rounds(w: Writer) -> Iterator[None]:
    """Straight code or a loop, perhaps with a barrier. What is made before it lives on in cells or in the frame."""
    top, counter = w.fresh("L"), w.make("r", "mov.u32", 0)
    w.mark(top)
    yield
    if w.place.whole_block and w.chance(0.5):
        w.emit("barrier.sync", 0)
    if w.chance(0.7):
        w.emit("add.u32", counter, counter, 1)
        w.emit("bra", top, guard=w.make("p", "setp.lt.u32", counter, w.pick(3, "%three")))


def factors(w: Writer, kind: str) -> Iterator[str]:
    """Without end, from one place in the input and now and then from elsewhere."""
    element = Element(WORDS[kind], kind, w.pick(1, 1, 2, 4 if kind in "fr" else 2))
    index = w.pick(any_index(w, INPUT_BYTES // 256), Index("%t", w.kernel.threads))
    address, needed = wide_address(w, "%in", index, element.bytes)
    when = needed or guard(w)
    while True:
        yield from load(w, ".global", element, f"{address}+{element.bytes * w.rng.randrange(256)}", when)
        if w.chance(0.15):
            yield expression(w, kind, w.pick(*Spread), 1)


def outer_products(w: Writer) -> None:
    kind = w.pick(*[kind for kind in w.traits.kinds if kind in STEPS])
    rows, columns, step = w.pick(3, 5, 8), w.pick(4, 6), w.spell(STEPS[kind])
    sums = [w.make(kind, f"mov.{WORDS[kind]}", variable(w, kind)) for _ in range(rows * columns)]
    left, right, chosen = factors(w, kind), factors(w, kind), condition(w)
    with rounds(w):
        first = w.make(kind, f"mov.{WORDS[kind]}", sums[0])
        for _ in range(w.pick(2, 8, 12)):
            a, b = [next(left) for _ in range(rows)], [next(right) for _ in range(columns)]
            for at, each in enumerate(sums):
                w.emit(step, each, a[at // columns], b[at % columns], each, guard=chosen if w.chance(0.05) else None)
        if w.chance(0.5):
            w.emit("setp.lt." + WORDS[kind], chosen, sums[1], sums[2])
        if w.chance(0.5):
            # Past a store, the block still wants a sum's old value and some new ones.
            w.emit("st.local.u32", "[%local]", "%t")
            for each in first, *w.rng.sample(sums, 3):
                absorb(w, each)
    for each in sums:
        absorb(w, each)


def shared_fragments(w: Writer) -> None:
    """Products that share operands and pass sums on. A's bytes are often small, or just too large to count as small."""
    shape, types, a, b, c = w.pick(
        ("m16n8k32", "s32.s8.s8.s32", 4, 2, 4),
        ("m16n8k16", "s32.s8.{s8|u8}.s32", 2, 1, 4),
        ("m8n8k16", "{|satfinite.}s32.s8.s8.s32", 1, 1, 2),
        ("m16n8k16", "f32.f16.f16.f32", 4, 2, 4),
    )
    opcode, is_real, words = w.spell(f"mma.sync.aligned.{shape}.row.col.{types}"), types[0] == "f", factors(w, "r")

    def fragment(count: int, patterns: list[tuple[int, int]]) -> str:
        kept, added = (0x86008600, 0x40004000) if is_real else w.pick((0xFFFFFFFF, 0), *patterns)
        return "{" + ", ".join(w.make("r", "lop3.b32", next(words), kept, added, "0xea") for _ in range(count)) + "}"

    small = [(0x1F1F1F1F, 0), (0x1E1E1E1E, 0xE1E1E1E1), (0, 0x20202020), (0, 0xE0E0E0E0), (0x01000000, 0x20202020)]
    lefts = [fragment(a, small) for _ in range(3)]
    zero = "0f00000000" if is_real else 0
    sums = [[w.make("f" if is_real else "r", "mov.b32", zero) for _ in range(c)] for _ in range(4)]
    with rounds(w):
        for _ in range(3):
            right = fragment(b, [(0, 0x80808080), (0, 0x7F7F7F7F)])
            for left in lefts:
                start = w.pick(*sums, [str(zero)] * c)
                w.emit(opcode, operand_of(w.pick(*sums)), left, right, operand_of(w.pick(start, start, start[::-1])))
                if w.chance(0.2):
                    absorb(w, w.pick(*w.pick(*sums)))
    for registers in sums:
        for each in registers:
            absorb(w, each)
