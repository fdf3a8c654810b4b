"""Random kernels that are free of races and end: their control flow, functions, and beginning and end."""

import random
from dataclasses import replace

import memory
import tiles
import together
import values
from values import Spread, absorb, condition, expression, keep, steady_condition
from writer import ARGUMENTS, TYPES, Kernel, Place, Traits, Writer

SHAPES = [
    *[(32, 1, 1), (64, 1, 1), (64, 1, 1), (128, 1, 1), (96, 1, 1), (16, 4, 1), (8, 8, 1), (32, 3, 1), (4, 4, 4)],
    *[(2, 16, 2), (24, 4, 1), (1, 32, 1), (1, 1, 1), (7, 1, 1), (33, 1, 1), (100, 1, 1), (5, 7, 1), (3, 5, 6)],
]
LARGE_SHAPES = [(256, 1, 1), (16, 16, 1), (64, 4, 1), (48, 5, 1), (8, 4, 8), (1024, 1, 1)]
MAX_DEPTH = 3


def body(w: Writer, **changes) -> None:
    """Some statements, one level further in."""
    outer = w.place
    w.place = replace(outer, depth=outer.depth + 1, **changes)
    for _ in range(w.pick(1, 1, 2, 3)):
        statement(w)
    w.place = outer


def apart(w: Writer, *escapes: str) -> dict:
    """The place that threads get to as they please. They may not jump past where others wait for them."""
    inherited = () if w.place.members else w.place.escapes
    return {"whole_block": False, "members": None, "escapes": inherited + escapes}


def branch(w: Writer) -> None:
    other, end = w.fresh("L"), w.fresh("L")
    if w.chance(0.25):
        skips, arms = steady_condition(w), [{}, {}]
    elif w.place.members and w.chance(0.4):
        skips = condition(w)
        masks = [w.make("r", "vote.sync.ballot.b32", sign + skips, w.place.members) for sign in ("!", "")]
        arms = [apart(w) | {"members": mask} for mask in masks]
    else:
        skips, arms = condition(w), [apart(w, end)] * 2
    w.emit("bra", other, guard=skips)
    body(w, **arms[0])
    has_else = w.chance(0.5)
    if has_else:
        w.emit("bra", end)
    w.mark(other)
    if has_else:
        body(w, **arms[1])
    w.mark(end)


def diamond(w: Writer) -> None:
    other, end = w.fresh("L"), w.fresh("L")
    w.emit("bra", other, guard=condition(w))
    for label in other, end:
        with w.statement():
            w.pick(values.assign, values.assign, values.advance, memory.read_input)(w)
        w.emit("bra", end)
        w.mark(label)


def loop(w: Writer) -> None:
    """Of at most 4 rounds, with its test at the top or at the bottom."""
    top, step, end = (w.fresh("L") for _ in range(3))
    counter, members = w.make("r", "mov.u32", 0), None
    if w.chance(0.45):
        rounds = w.pick(2, 4, "%three", w.make("r", "add.u32", "%block", 1))
        inside = {"steady": (*w.place.steady, counter), "escapes": (*w.place.escapes, step, end)}
        if not w.place.members:
            inside["steady"] = w.place.steady
    else:
        rounds, inside = memory.low_bits(w, expression(w, "r", depth=1), 4).register, apart(w, step, end)
        if w.place.members and w.chance(0.3):
            members = w.make("r", "mov.b32", w.place.members)
            inside |= {"members": members, "escapes": ()}

    def test() -> str:
        goes_on = w.make("p", "setp.lt.{s|u}32", counter, rounds)
        if members:
            w.emit("vote.sync.ballot.b32", members, goes_on, members)
        return goes_on

    tests_first = w.chance(0.5)
    w.mark(top)
    if tests_first:
        w.emit("bra", end, guard="!" + test())
    body(w, counters=(*w.place.counters, counter), **inside)
    w.mark(step)
    with w.statement():
        values.advance(w)
    w.emit("add.u32", counter, counter, 1)
    w.emit("bra", top, guard=None if tests_first else test())
    w.mark(end)
    with w.statement():
        absorb(w, counter)


def escape(w: Writer) -> None:
    w.emit("bra", w.pick(*w.place.escapes), guard=steady_condition(w) if w.place.members else condition(w))


def tangle(w: Writer) -> None:
    """Blocks that jump to each other until their fuel is spent, entered at two of them."""
    labels, end = [w.fresh("L") for _ in range(w.pick(2, 2, 3))], w.fresh("L")
    fuel = w.make("r", "mov.u32", w.pick(3, "%three", "%five"))
    w.emit("bra", w.pick(*labels[1:]), guard=condition(w))
    for label in labels:
        w.mark(label)
        body(w, **apart(w, end))
        w.emit("sub.s32", fuel, fuel, 1)
        w.emit("bra", end, guard=w.make("p", "setp.le.s32", fuel, 0))
        w.emit("bra", w.pick(*labels), guard=condition(w))
    w.emit("bra", labels[0])
    w.mark(end)


def switch(w: Writer) -> None:
    labels, table, end = [w.fresh("L") for _ in range(w.pick(2, 3))], w.fresh("L"), w.fresh("L")
    index = memory.low_bits(w, expression(w, "r", depth=1), 4).register
    w.lines.append(f"{table}: .branchtargets {', '.join(w.rng.sample([*labels, end, labels[0]], 4))};")
    w.emit("brx.idx", index, table)
    for label in labels:
        w.mark(label)
        body(w, **apart(w, end))
        if w.chance(0.7):
            w.emit("bra", end)
    w.mark(end)


def publish(w: Writer, value: str, when: str | None = None) -> None:
    size = {"h": 2, "d": 8, "g": 8}.get(value[1], 4)
    start = w.reserve(size * w.kernel.blocks * w.kernel.threads)
    address = w.make("d", "mad.wide.u32", "%id", size, "%out")
    w.emit(f"st.global.b{size * 8}", f"[{address}+{start}]", value, guard=when)


def leave(w: Writer) -> None:
    leaves = w.make("p", "and.pred", condition(w), condition(w))
    publish(w, "%sum", leaves)
    w.emit("{exit|ret}" if w.is_kernel else "exit", guard=leaves)


def call(w: Writer, fuel: str | None = None) -> None:
    """A function that calls itself gives the fuel that it has left."""
    names = [name for name, is_joint in w.callees if w.place.whole_block or not is_joint]
    target, prototype = names[-1] if fuel else w.pick(*names), []
    if not fuel and len(names) > 1 and not w.place.whole_block and w.chance(0.5):
        addresses = [w.make("d", "mov.u64", name) for name in names[:2]]
        target, prototype = w.make("d", "selp.b64", *addresses, condition(w)), [w.fresh("L")]
        w.lines.append(f"{prototype[0]}: .callprototype (.param .b32 _) _ {signature(CALL_ARGUMENTS, named=False)};")
    given = {"%fuel": fuel or memory.low_bits(w, expression(w, "r", depth=1), 4).register}
    w.lines.append("  {")
    for name, type in CALL_ARGUMENTS.items():
        w.emit(f".param .{type}", f"a_{name[1:]}")
        w.emit(f"st.param.{type}", f"[a_{name[1:]}]", given.get(name, name))
    w.emit(".param .b32", "returned")
    w.emit("call", "(returned)", target, f"({', '.join('a_' + name[1:] for name in CALL_ARGUMENTS)})", *prototype)
    result = w.make("r", "ld.param.b32", "[returned]")
    w.lines.append("  }")
    keep(w, result)


def statement(w: Writer) -> None:
    place = w.place
    w.budget -= 1
    nests = place.depth < MAX_DEPTH and w.budget > 0
    is_once = w.is_kernel and place.depth == 0
    weights = {
        values.assign: 14,
        values.advance: 2,
        values.carry_chain: 0.5,
        memory.read_input: 6,
        memory.read_table: 3,
        memory.walk_pointer: 1,
        memory.write_output: 6,
        memory.map_vectors: 1.5,
        memory.touch_own: 4,
        memory.repoint: 1,
        memory.atomic: 1.5,
        memory.locked_update: 0.5 * (w.is_kernel and len(place.counters) < 2),
        memory.take_turns: 0.4 * (is_once and not w.traits.exits),
        together.barrier: 3 * place.whole_block,
        together.write_table: 4 * place.whole_block,
        together.exchange: 6 * bool(place.members),
        together.multiply_matrices: 1.5 * together.has_full_warps(w),
        diamond: 2,
        branch: 8 * nests,
        loop: 8 * nests,
        tangle: 1 * nests,
        switch: 1 * nests,
        escape: 6 * bool(place.escapes),
        leave: 4 * w.traits.exits,
        call: 6 * any(place.whole_block or not is_joint for _, is_joint in w.callees),
        tiles.outer_products: 12 * w.traits.has_tiles,
        tiles.shared_fragments: 8 * (w.traits.has_tiles and together.has_full_warps(w)),
    }
    with w.statement():
        w.rng.choices(list(weights), list(weights.values()))[0](w)


CALL_ARGUMENTS = ARGUMENTS | {"%fuel": "b32", "%sum": "b32", "%pointer": "b64"}


def signature(arguments: dict[str, str], named: bool = True) -> str:
    return (
        f"({', '.join(f'.param .{type} ' + (f'p_{name[1:]}' if named else '_') for name, type in arguments.items())})"
    )


def begin(w: Writer, arguments: dict[str, str]) -> None:
    """Sets the named registers, local memory and the variables."""
    for name, type in arguments.items():
        w.emit(f".reg .{type}", name)
        w.emit(f"ld.param.{type}", name, f"[p_{name[1:]}]")
    w.emit(".reg .b32", "%x", "%y", "%z", "%t", "%id", "%lane", "%block", "%table", "%own")
    w.emit(".reg .b64", "%local", "%walk")
    w.emit(".local .align 16 .b8", f"frame[{memory.LOCAL_BYTES}]")
    for name, source in {"%x": "%tid.x", "%y": "%tid.y", "%z": "%tid.z", "%lane": "%laneid"}.items():
        w.emit("mov.u32", name, source)
    w.emit("mov.u32", "%block", "%ctaid.x")
    w.emit("mov.u32", "%table", "table")
    w.emit("mov.u64", "%local", "frame")
    row = w.make("r", "mad.lo.u32", "%z", w.make("r", "mov.u32", "%ntid.y"), "%y")
    w.emit("mad.lo.u32", "%t", row, w.make("r", "mov.u32", "%ntid.x"), "%x")
    w.emit("mad.lo.u32", "%id", "%block", w.kernel.threads, "%t")
    w.emit("mad.lo.u32", "%own", "%t", memory.OWN_BYTES, w.make("r", "mov.u32", "own"))
    w.emit("mad.wide.u32", "%walk", "%t", 16, "%in")
    for kind in dict.fromkeys(w.traits.kinds):
        for spread in Spread:
            count = w.pick(1, 2, 2, 6) if spread == Spread.VARYING and w.is_kernel else 1
            w.variables[kind, spread] = [first_value(w, kind, spread) for _ in range(count)]


def first_value(w: Writer, kind: str, spread: Spread) -> str:
    if kind == "p":
        return w.make("p", "setp.lt.s32", first_value(w, "r", spread), w.pick(2, 16, 40))
    if spread == Spread.VARYING or (spread == Spread.UNIFORM and w.chance(0.5)):
        base = "%walk" if spread == Spread.VARYING else "%in"
        return w.make(kind, f"ld.global.{TYPES[kind]}", f"[{base}+{8 * w.rng.randrange(999)}]")
    source = w.pick("%any", "%block", "%five") if spread == Spread.UNIFORM else w.pick("%t", "%x", "%id")
    value = w.make("r", "add.s32", source, w.pick(0, 0, -1, -20, 0x7FFFFFF0))
    conversions = {"h": "cvt.u16.u32", "r": "mov.b32", "d": "cvt.{s64.s32|u64.u32}"}
    return w.make(kind, conversions.get(kind, f"cvt.rn.f{TYPES[kind][1:]}.s32"), value)


def fill(w: Writer, space: str, base: str, size: int) -> None:
    for offset in range(0, size, 16):
        words = [w.pick("%t", "%any", "%id", offset) for _ in range(4)]
        w.emit(f"st.{space}.v4.u32", f"[{base}+{offset}]", memory.operand_of(list(map(str, words))))


def fill_shared(w: Writer) -> None:
    """The counters and the table, from the input."""
    for name, size in ("counters", 4 * memory.COUNTERS), ("table", memory.TABLE_BYTES):
        again, done = w.fresh("L"), w.fresh("L")
        offset = w.make("r", "shl.b32", "%t", 3)
        w.mark(again)
        w.emit("bra", done, guard=w.make("p", "setp.ge.u32", offset, size))
        word = w.make("d", "ld.global.u64", f"[{w.make('d', 'mad.wide.u32', offset, 1, '%in')}]")
        w.emit("st.shared.u64", f"[{w.make('r', 'add.u32', offset, w.make('r', 'mov.u32', name))}]", word)
        w.emit("add.u32", offset, offset, 8 * w.kernel.threads)
        w.emit("bra", again)
        w.mark(done)
    w.emit("bar.sync", 0)


def mentions(statement: list, *words: str) -> bool:
    return any(
        any(word in part for word in words) if isinstance(part, str) else mentions(part, *words) for part in statement
    )


def write_body(w: Writer, budget: int) -> list:
    """Returns the statements, so that the caller can put before them what they turn out to need."""
    before, w.lines, w.budget = w.lines, [], budget
    while w.budget > 0:
        statement(w)
    for pool in w.variables.values():
        for name in pool:
            if mentions(w.lines, f" {name},") and w.chance(0.8):
                with w.statement():
                    absorb(w, name)
    written, w.lines = w.lines, before
    if mentions(written, "%local") or (w.is_kernel and mentions(written, "%pointer")):
        fill(w, "local", "%local", memory.LOCAL_BYTES)
    return written


def write_function(w: Writer, name: str) -> None:
    is_joint = w.chance(0.3)
    w.is_kernel, w.place = False, Place(1, is_joint, "-1" if is_joint else None)
    begin(w, CALL_ARGUMENTS)
    statements = write_body(w, w.pick(1, 2, 3))
    w.callees.append((name, is_joint))
    w.lines += statements
    if not is_joint and w.chance(0.5):
        with w.statement():
            bottom = w.fresh("L")
            w.emit("bra", bottom, guard=w.make("p", "setp.eq.u32", "%fuel", 0))
            call(w, w.make("r", "sub.u32", "%fuel", 1))
            absorb(w, expression(w, "r"))
            w.mark(bottom)
    w.emit("st.param.b32", "[result]", "%sum")
    w.kernel.body += [f".func (.param .b32 result) {name}{signature(CALL_ARGUMENTS)}", "{"]


def write_kernel(w: Writer) -> None:
    w.place = Place(0, True, "-1")
    begin(w, ARGUMENTS)
    w.emit(".reg .b32", "%sum")
    w.emit(".reg .b64", "%pointer")
    w.emit("mov.b32", "%sum", 0)
    w.emit("cvta.local.u64", "%pointer", "%local")
    statements = write_body(w, w.pick(3, 5, 8, 12) * (w.pick(1, 1, 2, 2, 4, 16) if w.traits.is_hard else 1))
    everything = [statements, [part for part in w.kernel.body if not isinstance(part, str)]]
    if mentions(everything, "[%own", ", %own"):
        fill(w, "shared", "%own", memory.OWN_BYTES)
    if mentions(everything, "table;", "counters"):
        fill_shared(w)
    w.lines += statements
    if mentions(everything, "counters"):
        with w.statement():
            w.emit("barrier.sync", 0)
            counter = memory.low_bits(w, "%t", memory.COUNTERS)
            address = memory.short_address(w, w.make("r", "mov.u32", "counters"), counter, 4)
            absorb(w, w.make("r", "ld.shared.u32", f"[{address}]"))
    publish(w, "%sum")
    w.kernel.body += [f".visible .entry kernel{signature(ARGUMENTS)}", "{"]


def generate(seed: int, is_hard: bool = False, has_tiles: bool = False) -> Kernel:
    rng = random.Random(seed)
    kernel = Kernel(seed, rng.choice((1, 2, 3)), rng.choice(SHAPES + LARGE_SHAPES * is_hard))
    traits = Traits(
        ftz=rng.choice((0, 0, 1, 0.5)),
        directed=rng.choice((0, 0, 0.4)),
        shows_nans=rng.random() < 0.3,
        exits=rng.random() < 0.25,
        kinds="prrrdh" + rng.choice(("", "", "fff", "ffff", "ffgg")),
        shared_atomic=rng.choice(memory.COMMUTATIVE),
        is_hard=is_hard,
        has_tiles=has_tiles,
    )
    sizes = {"table": memory.TABLE_BYTES, "own": memory.OWN_BYTES * kernel.threads, "counters": 4 * memory.COUNTERS}
    kernel.body += [f".shared .align 16 .b8 {name}[{size}];" for name, size in sizes.items()]
    callees: list[tuple[str, bool]] = []
    for name in [f"function{n}" for n in range(rng.choice((0, 0, 0, 0, 0, 1, 2)))] + [None]:
        w = Writer(kernel, traits, rng)
        w.callees = callees
        write_function(w, name) if name else write_kernel(w)
        kernel.body += [*w.declarations(), *w.lines, "  ret;", "}"]
    return kernel
