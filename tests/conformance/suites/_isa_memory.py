"""Forms that read or write memory.

Each thread owns a slot of global memory, and a block's slots make up its window. For another state space the
slots are copied there first, and copied back at the end if the form writes. An instruction without a state space
takes a generic address, and a flag says where that points; with `mixed` the lanes of a warp differ in this.
"""

from dataclasses import replace

from _isa_form import BLOCK, Form, Memory, Spelling, braced, numbered
from _isa_values import FORMATS, Dice, Pool, among, element, noise, pool, randomly, to_bytes, whole_numbers, width

SLOT = 32
WINDOW = SLOT * BLOCK
TABLE = bytes((i * i * 7 + i * 101 + 0x83) % 256 for i in range(256))  # constants and parameters
SPACES = ("global", "shared", "local", "const", "param", "mixed")
DECLARATIONS = {
    "shared": f".shared .align 128 .b8 shared_window[{WINDOW}];",
    "const": f".const .align 16 .b8 const_window[{len(TABLE)}] = {{{', '.join(map(str, TABLE))}}};",
}
ANY_BITS = noise("b64")


def space_of(s: Spelling) -> tuple[str, bool]:
    """The state space that the form reaches, and whether its address is generic."""
    named = [space for word in s.words if (space := word.split("::")[0]) in SPACES]
    return (named[0], False) if named else (next(flag for flag in s.flags if flag in SPACES), True)


def copy_slot(source: str, origin: str, target: str, destination: str) -> str:
    return "".join(
        f"ld{source}.u64 %moved, [{origin}+{at}]; st{target}.u64 [{destination}+{at}], %moved;"
        for at in range(0, SLOT, 8)
    )


def stage(space: str, generic: bool) -> str:
    """Points %slot at the thread's data in this space, and %window at the data that it may read."""
    copy = copy_slot(".global", "%home", f".{space}", "%slot")
    code = {
        "global": "mov.u64 %slot, %home;",
        "shared": f"mov.u64 %slot, shared_window; add.s64 %slot, %slot, %before; {copy} bar.sync 0;",
        "local": f".local .align 16 .b8 local_slot[{SLOT}]; mov.u64 %slot, local_slot; {copy}",
        "const": "mov.u64 %slot, const_window;",
        "param": "mov.u64 %slot, argument;",
    }[space]
    code += f"cvta.{space}.u64 %slot, %slot;" if generic else ""
    return code + ("sub.s64 %window, %slot, %before;" if space in ("global", "shared") else "mov.u64 %window, %slot;")


def in_space(
    form: Form, space: str, generic: bool, fill: Pool = ANY_BITS, result: str | None = None, mix: int = 3
) -> Form:
    """Surrounds a form with the copies to and from its space. `mix` is how many of SPACES a mixed form uses."""
    spaces = SPACES[:mix] if space == "mixed" else (space,)
    inputs, temporaries = dict(form.inputs), dict.fromkeys(("home", "before", "slot", "window", "at", "moved"), "b64")
    setup = f"mul.wide.u32 %home, %row, {SLOT}; add.s64 %home, %memory, %home; mul.wide.u32 %before, %thread, {SLOT};"
    if space == "mixed":
        inputs["space"] = randomly("u32", range(mix))
        temporaries |= {"chosen": "pred", "choice": "b64"}
        setup += "mov.u64 %choice, 0;"
        for k, one in enumerate(spaces):
            setup += f"{stage(one, True)} setp.eq.u32 %chosen, %space, {k}; selp.b64 %choice, %slot, %choice, %chosen;"
        setup += "mov.u64 %slot, %choice; mov.u64 %window, %choice;"
    else:
        setup += stage(space, generic)
    back = (
        f"bar.sync 0; {copy_slot('' if generic else f'.{space}', '%slot', '.global', '%home')}"
        if result and space != "global"
        else ""
    )

    def contents(dice: Dice) -> bytes:
        """Memory that is compared repeats a pattern, which keeps the recording small."""
        size = 2 * SLOT if result else SLOT * form.threads
        return to_bytes(fill.type, (fill.draw(dice) for _ in range(8 * size // width(fill.type)))) * (
            SLOT * form.threads // size
        )

    return replace(
        form,
        inputs=inputs,
        temporaries=temporaries | form.temporaries,
        declarations="".join(DECLARATIONS.get(one, "") for one in spaces) + form.declarations,
        setup=setup + form.setup,
        finish=form.finish + back,
        memory=Memory(contents, result),
        argument=TABLE if space == "param" else b"",
    )


def addressed(s: Spelling, form: Form, base: str, size: int, reach: int) -> Form:
    """Gives `[%at]` a random aligned address less than `reach` bytes past `base`.

    Flags: `a32` holds it in 32 bits; `plus` and `minus` add a displacement; `named` uses the variable's name instead.
    """
    displacement = 48 if s.has("plus") else -48 if s.has("minus") else 0
    setup = f"cvt.u64.u32 %at, %i; add.s64 %at, {base}, %at;"
    operand, temporaries, body = "%at", dict(form.temporaries), form.body
    if s.has("a32"):
        operand, temporaries["short"] = "%short", "b32"
        setup += "cvt.u32.u64 %short, %at;"
    if displacement:
        bits = 32 if s.has("a32") else 64
        temporaries["base"] = f"b{bits}"
        setup += f"sub.s{bits} %base, {operand}, {displacement};"
        operand = f"%base+{displacement}"
    if s.has("named"):
        operand = ("argument" if s.has("param") else f"{space_of(s)[0]}_window") + "+48"
    if s.has("L2::cache_hint"):
        temporaries["policy"] = "b64"
        setup += "createpolicy.fractional.L2::evict_last.b64 %policy, 1.0;"
        body = body.removesuffix(";") + ", %policy;"
    offsets = randomly("u32", [size] if s.opcode == "ldu" else range(0, reach, size))
    body = body.replace("[%at]", f"[{operand}]")
    return replace(
        form, body=body, inputs=form.inputs | {"i": offsets}, setup=setup + form.setup, temporaries=temporaries
    )


def vector(s: Spelling, name: str) -> tuple[list[str], str]:
    """The registers of a scalar or vector operand, and its text."""
    names = numbered(name, s.number("v")) or [name]
    return names, braced(names) if s.number("v") else f"%{name}"


def held(s: Spelling) -> str:
    """Flag `rN`: the register has N bits, more than the type."""
    return s.type if s.type[0] == "f" else f"{s.type[0]}{max(width(s.type), s.number('r', 16))}"


def load(s: Spelling) -> Form:
    space, generic = space_of(s)
    names, operand = vector(s, "d")
    form = Form(f"{s.op} {operand}, [%at];", {}, dict.fromkeys(names, held(s)), threads=256)
    reach = {"global": WINDOW, "shared": WINDOW, "const": len(TABLE), "param": len(TABLE)}.get(space, SLOT)
    return in_space(addressed(s, form, "%window", len(names) * width(s.type) // 8, reach), space, generic)


def store(s: Spelling) -> Form:
    names, operand = vector(s, "a")
    form = Form(f"{s.op} [%at], {operand};", dict.fromkeys(names, noise(held(s))), {}, threads=256)
    return in_space(addressed(s, form, "%slot", len(names) * width(s.type) // 8, SLOT), *space_of(s), result="b32")


def address_space(s: Spelling) -> Form:
    """isspacep of pointers into all spaces; cvta.to of a generic pointer, and a load through the result."""
    space = space_of(s)[0]
    if s.opcode == "isspacep":
        return in_space(Form(f"{s.op} %d, %slot;", {}, {"d": "pred"}, threads=128), "mixed", True, mix=4)
    form = Form(f"{s.op} %at, %slot;", {}, {"d": "b32"}, finish=f"ld.{space}.u32 %d, [%at+4];", threads=128)
    return in_space(form, space, True)


def no_effect(s: Spelling) -> Form:
    """Fences and hints, between a store and a load."""
    operands = {"prefetch": " [%slot]", "prefetchu": " [%slot]", "nanosleep": " 20"}.get(s.opcode, "")
    setup, finish = "st.global.u32 [%slot], %a;", "ld.global.u32 %d, [%slot];"
    return in_space(
        Form(f"{s.op}{operands};", {"a": noise("b32")}, {"d": "b32"}, setup, finish, threads=128), "global", False
    )


def atomic(s: Spelling) -> Form:
    """Each thread has a cell to itself, which holds %m before and %after after."""
    if s.has("contended"):
        return contended(s)
    space, generic = space_of(s)
    where, t, size = "" if generic else f".{space}", s.type, width(s.type)
    (before, _), (after, _), (values, value), (olds, old) = (vector(s, name) for name in ("m", "after", "b", "d"))
    inputs, outputs = dict.fromkeys(before + values, pool(t)), dict.fromkeys(after, t)
    if s.has("cas"):
        inputs["c"], value = noise(t), "%b, %c"
    if s.opcode == "atom":
        outputs |= dict.fromkeys(olds, t)
    form = Form(
        f"{s.op} {f'{old}, ' if s.opcode == 'atom' else ''}[%at], {value};",
        inputs,
        outputs,
        setup="".join(f"st{where}.b{size} [%at+{k * size // 8}], %{name};" for k, name in enumerate(before)),
        finish="".join(f"ld{where}.b{size} %{name}, [%at+{k * size // 8}];" for k, name in enumerate(after)),
        threads=384,
    )
    return in_space(addressed(s, form, "%slot", len(values) * size // 8, SLOT), space, generic, mix=2)


def contended(s: Spelling) -> Form:
    """Many threads, and in global memory many blocks, update a few adjacent cells in ways that commute."""
    space, generic = space_of(s)
    t, size = s.type, width(s.type)
    fill = values = whole_numbers(t, 3) if element(t) in FORMATS else noise(t)
    if s.has("inc", "dec"):
        fill, values = randomly(t, range(16)), randomly(t, [11])
    elif s.has("and", "or"):
        values = randomly(t, [~(1 << k) if s.has("and") else 1 << k for k in range(size)])
    form = Form(
        f"{s.op} {'%old, ' if s.opcode == 'atom' else ''}[%at], %b;",
        {"b": values},
        {},
        temporaries={"old": t},
        threads=256,
    )
    if s.has("cas"):
        loop = f"RETRY: mov.{t} %seen, %old; add.u{size} %new, %seen, %b; {s.op} %old, [%at], %seen, %new;"
        body = f"mov.{t} %old, 0; {loop} setp.ne.{t} %lost, %old, %seen; @%lost bra RETRY;"
        form = replace(form, body=body, temporaries={"old": t, "seen": t, "new": t, "lost": "pred"})
    base = "%memory" if (space, generic) == ("global", False) else "%window"
    return in_space(addressed(s, form, base, size // 8, size), space, generic, fill, result=t)


def tickets(s: Spelling) -> Form:
    """A block's threads draw numbers from one counter; each marks its number's slot, so all slots get one mark."""
    space = space_of(s)[0]
    finish = f"mul.wide.u32 %at, %ticket, {SLOT}; add.s64 %at, %window, %at; st.{space}.u32 [%at+4], %ticket;"
    body = f"{s.op} %ticket, [%window], {1000 if s.has('inc') else 1};"
    return in_space(
        Form(body, {}, {}, finish=finish, temporaries={"ticket": "b32"}, threads=256),
        space,
        False,
        randomly("b32", [0]),
        "b32",
    )


def copy_async(s: Spelling) -> Form:
    """Copies `bytesN` from anywhere in global memory to the thread's shared slot, which another thread then reads.

    Flags: `part` gives src-size in a register and `partN` as a literal; `ignore` gives ignore-src. The thread waits
    with wait_all, or as `group`, `barrier` or `noinc` say.
    """
    size = s.number("bytes")
    inputs, extra = {"i": randomly("u32", range(0, WINDOW, size))}, ""
    if s.has("part", "ignore"):
        inputs["n"], extra = among("u32", range(size + 1)) if s.has("part") else pool("pred"), ", %n"
    elif (literal := s.number("part", -1)) >= 0:
        extra = f", {literal}"
    setup = "cvt.u64.u32 %at, %i; add.s64 %at, %memory, %at; cvt.u32.u64 %short, %slot;"
    wait, declarations = "cp.async.wait_all; bar.sync 0;", ""
    if s.has("group"):
        wait = "cp.async.commit_group; cp.async.commit_group; cp.async.wait_group 1; bar.sync 0;"
    elif s.has("barrier", "noinc"):
        declarations = ".shared .align 8 .b64 gate;"
        setup += f"setp.eq.u32 %p, %thread, 0; @%p mbarrier.init.shared.b64 [gate], {BLOCK}; bar.sync 0;"
        wait = f"cp.async.mbarrier.arrive{'.noinc' if s.has('noinc') else ''}.shared.b64 [gate];"
        wait += "" if s.has("noinc") else "mbarrier.arrive.shared.b64 _, [gate];"
        wait += "WAIT: mbarrier.test_wait.parity.shared.b64 %p, [gate], 0; @!%p bra WAIT;"
    finish = f"{wait} xor.b32 %word, %thread, 77; mul.wide.u32 %at, %word, {SLOT}; add.s64 %at, %window, %at;"
    finish += f"ld.shared.v4.u32 {braced(numbered('d', 4))}, [%at];"
    outputs, temporaries = dict.fromkeys(numbered("d", 4), "b32"), {"short": "b32", "p": "pred"}
    form = Form(
        f"{s.op} [%short], [%at], {size}{extra};",
        inputs,
        outputs,
        setup,
        finish,
        temporaries,
        declarations,
        threads=256,
    )
    return in_space(form, "shared", False)


def mbarrier(s: Spelling) -> Form:
    """Each thread steps through a barrier of its own and notes after each step whether the phase is over.

    With the flag `block`, the threads instead meet at one barrier, twice, to pass values on.
    """
    where = ".shared" if not space_of(s)[1] else ""
    init, arrive = f"mbarrier.init{where}.b64", f"mbarrier.arrive{where}.b64"
    wait = s.op if s.has("test_wait", "try_wait") else f"mbarrier.test_wait{where}.b64"
    inputs, outputs = {"n": among("u32", range(1, 9))}, dict.fromkeys(numbered("over", 4), "pred")

    def test(result: str, parity: int) -> str:
        return f"{wait} %{result}, [%at], {parity if s.has('parity') else '%state'};"

    def steps(*codes: str) -> str:
        return "".join(code + test(f"over{k}", 0) for k, code in enumerate(codes))

    step = f"{arrive} %state, [%at];"
    setup = "mov.u64 %at, %slot;"
    if s.has("block"):
        inputs, outputs = {"a": noise("b32")}, {"d0": "b32", "d1": "b32"}
        setup = f"mov.u64 %at, %window; setp.eq.u32 %p, %thread, 0; @%p {init} [%at], {BLOCK}; bar.sync 0;"
        setup += f"xor.b32 %word, %thread, 77; mul.wide.u32 %other, %word, {SLOT}; add.s64 %other, %window, %other;"
        body = "".join(
            f"add.u32 %a, %a, %thread; st{where}.u32 [%slot+{8 + 4 * k}], %a; {step}"
            f"WAIT{k}: {test('p', k)} @!%p bra WAIT{k}; ld{where}.u32 %d{k}, [%other+{8 + 4 * k}];"
            for k in range(2)
        )
    elif s.has("noComplete"):
        outputs = {"pending": "u32", "over0": "pred", "over1": "pred", "over2": "pred"}
        body = f"add.u32 %word, %n, 2; {init} [%at], %word;"
        body += steps(f"{s.op} %state, [%at], %n; mbarrier.pending_count.b64 %pending, %state;", step, step)
    elif s.has("expect_tx"):
        expect = f"{s.op} %state, [%at], 64;" if s.has("arrive") else f"{s.op} [%at], 64; {step}"
        done = [f"mbarrier.complete_tx.relaxed.cta{where}.b64 [%at], {count};" for count in (16, 48)]
        inputs, outputs = {}, dict.fromkeys(numbered("over", 3), "pred")
        body = f"{init} [%at], 1;" + steps(expect, *done)
    elif s.has("count"):
        outputs = dict.fromkeys(numbered("over", 2), "pred")
        body = f"add.u32 %word, %n, 1; {init} [%at], %word;" + steps(f"{s.op} %state, [%at], %n;", step)
    else:
        # Three arrivals end the first phase; the second needs three more, or two if the first of all dropped out.
        first = f"{s.op} %state, [%at];" if s.has("arrive", "arrive_drop") else step
        inputs, outputs = {}, dict.fromkeys(numbered("over", 5), "pred")
        body = f"{init} [%at], 3;" + steps(first, step, step) + step + test("over3", 1) + step + test("over4", 1)
    finish = "" if s.has("block") else f"mbarrier.inval{where}.b64 [%at];"
    form = Form(body, inputs, outputs, setup, finish, {"state": "b64", "other": "b64", "p": "pred"}, threads=128)
    return in_space(form, "shared", not where)
