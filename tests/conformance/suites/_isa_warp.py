"""Forms in which the threads of a warp or a block work together."""

import re
from dataclasses import replace

from _isa_form import BLOCK, Form, Memory, Spelling, braced, numbered
from _isa_memory import SLOT, WINDOW, in_space, space_of
from _isa_values import FORMATS, Dice, Pool, noise, packed, pool, randomly, reals, to_bytes, whole_numbers, width
from case import close, exact

WARP = 32
# PTX leaves open the order and the rounding of mma's sums. These are fractions of the largest result.
ACCUMULATION_ERROR = {"f16": 2.0**-8, "f32": 2.0**-19, "f64": 2.0**-48}


def with_members(s: Spelling, form: Form) -> Form:
    """Decides who takes part, and writes their mask for `%members`. By default that is the whole warp.

    Flags: with `tileN`, every N lanes name only each other; with `some`, random lanes branch around the
    instruction; with `exited`, random lanes have left the kernel.
    """
    if not (s.has("some", "exited") or s.number("tile")):
        return replace(form, body=form.body.replace("%members", "0xffffffff"))
    form = replace(form, temporaries=form.temporaries | {"members": "b32"})
    if tile := s.number("tile"):
        return replace(form, setup=f"and.b32 %word, %thread, {WARP - tile}; shl.b32 %members, {2**tile - 1}, %word;")
    inputs, ballot = (
        form.inputs | {"active": randomly("pred", (0, 1))},
        "vote.sync.ballot.b32 %members, %active, 0xffffffff;",
    )
    if s.has("exited"):
        return replace(form, inputs=inputs, setup=f"{ballot} @!%active exit;")
    clear = "".join(f"mov.{'pred' if type == 'pred' else 'b32'} %{name}, 0;" for name, type in form.outputs.items())
    return replace(
        form, inputs=inputs, setup=f"{clear} {ballot} @!%active bra JOIN;", finish="JOIN: bar.warp.sync 0xffffffff;"
    )


def shuffle(s: Spelling) -> Form:
    """Flags: `widthN` or `tileN` fixes operand c as CUDA's width does; `byN` fixes b; `pred` asks for the predicate."""
    inputs, outputs = {"a": noise(s.type)}, {"d": s.type} | ({"p": "pred"} if s.has("pred") else {})
    lane, bounds = str(s.number("by")), "%c"
    size = s.number("width") or s.number("tile")
    if not s.number("by"):
        inputs["b"], lane = randomly("b32", range(size) if s.number("tile") else [*range(WARP), 32, 33, 63, -1]), "%b"
    if size:
        bounds = hex(WARP - size << 8 | (0 if s.has("up") else 31))
    else:
        inputs["c"] = randomly("b32", [WARP - 2**k << 8 | clamp for k in range(6) for clamp in (0, 31, 5, 18)])
    body = f"{s.op} {'|'.join(f'%{name}' for name in outputs)}, %a, {lane}, {bounds}, %members;"
    return with_members(s, Form(body, inputs, outputs, threads=256))


def collective(s: Spelling) -> Form:
    """vote, match, redux, activemask and elect. Flags: `not` negates vote's operand; `pred` is match's predicate."""
    if s.opcode == "activemask":
        return with_members(
            s, Form(f"{s.op} %d;", {}, {"d": "b32"}, threads=160, block=40 if s.has("ragged") else WARP)
        )
    if s.opcode == "elect":
        # Any lane may be elected: there must be just one, and all must know which.
        finish = "vote.sync.ballot.b32 %word, %p, 0xffffffff; shr.u32 %d, %word, %leader; popc.b32 %count, %word;"
        return Form(
            f"{s.op} %leader|%p, 0xffffffff;",
            {},
            {"d": "b32", "count": "u32"},
            finish=finish,
            temporaries={"leader": "b32", "p": "pred"},
        )
    if s.opcode == "vote":
        source, outputs = randomly("pred", (0, 1)), {"d": s.type}
    elif s.opcode == "match":
        source = randomly(s.type, (0, 1, -1, 1 << width(s.type) - 1, 1 << width(s.type) // 2 | 1))
        outputs = {"d": "b32"} | ({"p": "pred"} if s.has("pred") else {})
    else:
        source, outputs = Pool(s.type, pool(s.type).any), {"d": s.type}
    body = f"{s.op} {'|'.join(f'%{name}' for name in outputs)}, {'!' if s.has('not') else ''}%a, %members;"
    return with_members(s, Form(body, {"a": replace(source, crowd=WARP)}, outputs, threads=1024))


def special_register(s: Spelling) -> Form:
    """The flag is the register's name. Blocks end in a partial warp."""
    return Form(f"{s.op} %d, %{s.flags[0]};", {}, {"d": s.type}, threads=240, block=80)


def barrier(s: Spelling) -> Form:
    """A reduction, or an exchange through shared memory. Flags: `not`; `halves` gives each half its own barrier."""
    party = BLOCK // 2 if s.has("halves") else BLOCK
    setup, which = (
        ("shr.u32 %word, %thread, 6; add.u32 %word, %word, 1;", f"%word, {party}") if s.has("halves") else ("", "0")
    )
    if s.has("red"):
        inputs = {"a": replace(randomly("pred", (0, 1)), crowd=party)}
        return Form(f"{s.op} %d, {which}, {'!' if s.has('not') else ''}%a;", inputs, {"d": s.type}, setup, threads=1024)
    body = f"{s.op} {which};"
    if s.has("warp"):
        party, body = WARP, f"{s.op} 0xffffffff;"
    elif s.has("arrive"):
        # Each half announces its stores at one barrier and waits for the other half's at another.
        wait = s.op.replace("arrive", "sync")
        setup = "shr.u32 %word, %thread, 6; add.u32 %word, %word, 1;"
        body = f"{s.op} %word, {BLOCK}; xor.b32 %word, %word, 3; {wait} %word, {BLOCK};"
    finish = f"xor.b32 %word, %thread, {party - 3}; mul.wide.u32 %at, %word, {SLOT};"
    finish += "add.s64 %at, %window, %at; ld.shared.u32 %d, [%at];"
    return in_space(
        Form(body, {"a": noise("b32")}, {"d": "b32"}, f"st.shared.u32 [%slot], %a; {setup}", finish, threads=256),
        "shared",
        False,
    )


# Matrices


def move_matrix(s: Spelling) -> Form:
    """ldmatrix of random rows, stmatrix to rows in a shuffled order, and movmatrix."""
    if s.opcode == "movmatrix":
        return Form(f"{s.op} %d, %a;", {"a": noise("b32")}, {"d": "b32"}, threads=256)
    names, generic = numbered("d" if s.opcode == "ldmatrix" else "a", s.number("x")), space_of(s)[1]
    address = "%at" if generic else "%short"
    setup = "cvt.u64.u32 %at, %i; add.s64 %at, %window, %at; cvt.u32.u64 %short, %at;"
    if s.opcode == "ldmatrix":
        inputs, temporaries = {"i": randomly("u32", range(0, WINDOW, 16))}, {"short": "b32"}
        form = Form(
            f"{s.op} {braced(names)}, [{address}];",
            inputs,
            dict.fromkeys(names, "b32"),
            setup,
            "",
            temporaries,
            threads=256,
        )
        return in_space(form, "shared", generic)
    setup = f"mul.lo.u32 %i, %thread, {37 * 16}; and.b32 %i, %i, {WINDOW - 1}; {setup}"
    form = Form(
        f"{s.op} [{address}], {braced(names)};",
        dict.fromkeys(names, noise("b32")),
        {},
        setup,
        "",
        {"short": "b32", "i": "b32"},
        threads=256,
    )
    return in_space(form, "shared", generic, result="b16")


def shape(s: Spelling) -> tuple[int, int, int]:
    m, n, k = map(int, re.findall(r"\.m(\d+)n(\d+)k(\d+)", s.op)[0])
    return m, n, k


def fragment_type(type: str) -> str:
    """What one register of a fragment holds."""
    return {"f16": "f16x2", "f32": "f32", "f64": "f64", "s32": "s32"}.get(type, "b32")


def matrix_values(s: Spelling, type: str) -> Pool:
    """Flags: `exact` gives small whole numbers; `special` adds infinities and NaNs; `raw` leaves f32 bits in a tf32."""
    register = fragment_type(type)
    if type not in FORMATS:
        return Pool(register, pool(type).any) if type == "s32" else noise(register)
    kind = "f32" if type == "tf32" else type
    values = whole_numbers(kind, 3) if s.has("exact", "special") or s.opcode == "wmma" else reals(kind, -1, 1)
    if s.has("special"):
        f, usual = FORMATS[kind], values
        values = Pool(
            kind,
            lambda dice: (
                dice.pick((f.largest + 1, f.sign | f.largest + 1, f.sign - 1)) if dice.one_in(100) else usual.draw(dice)
            ),
        )
    if type == "tf32" and not s.has("raw"):
        return Pool(register, lambda dice: values.draw(dice) & 0xFFFFE000)
    return packed(register, values)


def fragment(name: str, type: str, elements: int) -> list[str]:
    """The registers in which a thread holds its share of a matrix."""
    return numbered(name, elements * width(type) // width(fragment_type(type)) // WARP)


def mma(s: Spelling) -> Form:
    m, n, k = shape(s)
    d_type, a_type, b_type, c_type = s.types
    products = 4 if (m, n, k, a_type) == (8, 8, 4, "f16") else 1  # this one works on four matrices at once
    d, a, b, c = (
        fragment(name, type, products * size)
        for name, type, size in zip("dabc", s.types, (m * n, m * k, k * n, m * n), strict=False)
    )
    inputs = {name: matrix_values(s, type) for names, type in ((a, a_type), (b, b_type), (c, c_type)) for name in names}
    compare = exact if d_type == "s32" or s.has("exact", "special") else close(of_max=ACCUMULATION_ERROR[d_type])
    body = f"{s.op} {', '.join(map(braced, (d, a, b, c)))};"
    return Form(body, inputs, dict.fromkeys(d, fragment_type(d_type)), compare=compare, threads=128)


def wmma(s: Spelling) -> Form:
    """One warp loads A, B and C, multiplies and stores D; the layout of its fragments is the implementation's business.

    Flags: `shared` loads from shared memory; `columns` keeps C and D in column-major order.
    """
    m, n, k = shape(s)
    types = s.types if len(s.types) == 4 else [s.types[0], "f16", "f16", s.types[1]]
    stride, area = 48, 48 * 32 * 8  # elements from row to row; bytes from matrix to matrix
    d, a, b, c = (
        numbered(name, 8) if name in "ab" and type == "f16" else fragment(name, type, size)
        for name, type, size in zip("dabc", types, (m * n, m * k, k * n, m * n), strict=False)
    )
    order = "col" if s.has("columns") else "row"
    layouts = [word for word in s.words if word in ("row", "col")] + [order]
    space, setup = "global", "mov.u64 %from, %memory;"
    if s.has("shared"):
        space = "shared"
        setup = "mov.u64 %from, matrices; mul.wide.u32 %at, %thread, 8;"
        setup += "COPY: add.s64 %cell, %memory, %at; ld.global.u64 %moved, [%cell];"
        setup += "add.s64 %cell, %from, %at; st.shared.u64 [%cell], %moved;"
        setup += f"add.s64 %at, %at, 256; setp.lt.u64 %p, %at, {3 * area};"
        setup += "@%p bra COPY; bar.sync 0;"
    for i, (names, type, layout) in enumerate(zip((a, b, c), types[1:], layouts, strict=False)):
        setup += f"wmma.load.{'abc'[i]}.sync.aligned.{layout}.m{m}n{n}k{k}.{space}.{type} "
        setup += f"{braced(names)}, [%from+{i * area}], {stride};"
    finish = (
        f"wmma.store.d.sync.aligned.{order}.m{m}n{n}k{k}.global.{types[0]} [%memory+{3 * area}], {braced(d)}, {stride};"
    )

    def fill(dice: Dice) -> bytes:
        pools = [matrix_values(s, type) for type in types[1:]]
        counts = [stride * 32 * width(type) // width(p.type) for type, p in zip(types[1:], pools, strict=False)]
        return b"".join(
            to_bytes(p.type, (p.draw(dice) for _ in range(count))).ljust(area, b"\0")
            for p, count in zip(pools, counts, strict=False)
        ) + bytes(area)

    registers = {name: fragment_type(type) for names, type in zip((d, a, b, c), types, strict=False) for name in names}
    registers |= {"from": "b64", "at": "b64", "moved": "b64", "p": "pred"}
    declarations = f".shared .align 128 .b8 matrices[{3 * area}];" if s.has("shared") else ""
    body = f"{s.op} {', '.join(map(braced, (d, a, b, c)))};"
    return Form(
        body, {}, {}, setup, finish, registers, declarations, Memory(fill, types[0], 3 * area), threads=WARP, block=WARP
    )
