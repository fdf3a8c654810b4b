"""What threads do together: barriers, and instructions over a warp."""

from memory import TABLE_BYTES, any_element, operand_of, own_index, read_table, short_address, store
from values import Spread, absorb, condition, expression, guard, keep
from writer import Writer

BARRIER = "{bar.sync|barrier.sync}"


def has_full_warps(w: Writer) -> bool:
    return not w.traits.exits and w.kernel.threads % 32 == 0 and w.place.members == "-1"


def barrier(w: Writer) -> None:
    match w.rng.randrange(6):
        case 0:
            keep(w, w.make("r", "barrier.red.popc.u32", w.pick(0, 3), condition(w)))
        case 1:
            keep(w, w.make("p", "barrier.red.{and|or}.pred", 0, w.pick("", "!") + condition(w)))
        case 2 if has_full_warps(w) and w.kernel.threads % 64 == 0:
            w.emit(BARRIER, w.make("r", "add.u32", w.make("r", "shr.u32", "%t", 6), 4), 64)
        case 3:
            from_both_arms(w, lambda: w.emit("barrier.sync", 2))
        case _:
            w.emit(BARRIER, w.pick(0, 0, 1))


def write_table(w: Writer) -> None:
    w.emit(BARRIER, 0)
    with w.statement():
        element, index = any_element(w), own_index(w)
        end = TABLE_BYTES // element.bytes
        when = w.make("p", "setp.lt.u32", index.register, end) if index.end > end else guard(w)
        store(w, ".shared", element, short_address(w, "%table", index, element.bytes), when)
    w.emit(BARRIER, 0)
    with w.statement():
        read_table(w)


def from_both_arms(w: Writer, write) -> None:
    other, end = w.fresh("L"), w.fresh("L")
    w.emit("bra", other, guard=condition(w))
    write()
    w.emit("bra", end)
    w.mark(other)
    absorb(w, expression(w, "r", depth=1))
    write()
    w.mark(end)


def shuffle(w: Writer, mode: str) -> None:
    members = w.place.members
    width = w.pick(32, 32, 16, 8, 4)
    control = (32 - width) << 8 | (0 if mode == "up" else 31)
    lane = w.pick(w.rng.randrange(32), w.pick(1, 2, 4, 16), expression(w, "r", depth=1))
    value, in_range = w.fresh("r"), w.fresh("p")
    w.emit(f"shfl.sync.{mode}.b32", f"{value}|{in_range}", expression(w, "r", depth=1), lane, control, members)
    if not has_full_warps(w):
        # What comes from a lane that takes no part is undefined.
        step, segment = w.make("r", "and.b32", lane, 31), w.make("r", "and.b32", "%lane", 32 - width)
        if mode == "idx":
            source = w.make("r", "or.b32", segment, w.make("r", "and.b32", step, width - 1))
        else:
            source = w.make("r", {"up": "sub.u32", "down": "add.u32", "bfly": "xor.b32"}[mode], "%lane", step)
        present = w.make("r", "vote.sync.ballot.b32", w.make("p", "setp.eq.u32", "%one", 1), members)
        bit = w.make("r", "bfe.u32", present, w.make("r", "selp.b32", source, "%lane", in_range), 1)
        value = w.make("r", "selp.b32", value, 0, w.make("p", "setp.ne.u32", bit, 0))
    keep(w, value)
    if w.chance(0.2):
        keep(w, in_range)


def exchange(w: Writer) -> None:
    members, mode = w.place.members, w.pick("up", "down", "bfly", "idx")
    match w.rng.randrange(9):
        case 0:
            keep(w, w.make("p", "vote.sync.{all|any|uni}.pred", condition(w), members))
        case 1:
            keep(w, w.make("r", "vote.sync.ballot.b32", condition(w), members))
        case 2:
            keep(w, w.make("r", "redux.sync.{add.s32|min.s32|max.u32|xor.b32|and.b32}", expression(w, "r"), members))
        case 3:
            keep(w, w.make("r", "match.any.sync.b32", w.make("r", "and.b32", expression(w, "r"), 3), members))
        case 4:
            from_both_arms(w, lambda: shuffle(w, mode))
        case 5:
            w.emit("bar.warp.sync", members)
        case _:
            shuffle(w, mode)


def multiply_matrices(w: Writer) -> None:
    """The halves are whole numbers from 2 to 7, of either sign, so that sums are exact in any order."""
    shape, types, a, b, c = w.pick(
        ("m16n8k32", "s32.{s8|u8}.{s8|u8}.s32", 4, 2, 4),
        ("m16n8k16", "s32.{s8|u8}.{s8|u8}.s32", 2, 1, 4),
        ("m8n8k16", "s32.{s8|u8}.{s8|u8}.s32", 1, 1, 2),
        ("m16n8k16", "f32.f16.f16.f32", 4, 2, 4),
        ("m16n8k8", "f32.f16.f16.f32", 2, 1, 4),
    )
    inputs = [[expression(w, "r", w.pick(*Spread, Spread.VARYING), 0) for _ in range(count)] for count in (a, b, c)]
    kind = "f" if types[0] == "f" else "r"
    if kind == "f":
        for factor in inputs[:2]:
            factor[:] = [w.make("r", "lop3.b32", x, "0x86008600", "0x40004000", "0xea") for x in factor]
        inputs[2] = [w.make("f", "cvt.rn.f32.s8", x) for x in inputs[2]]
    results = [w.fresh(kind) for _ in range(c)]
    fragments = ["{" + ", ".join(registers) + "}" for registers in inputs]
    w.emit(f"mma.sync.aligned.{shape}.row.col.{types}", operand_of(results), *fragments)
    for result in results:
        keep(w, result)
