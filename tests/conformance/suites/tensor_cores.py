"""The forms of mma, mma.sp and wmma that `isa` leaves out, on small whole numbers so that every sum is exact.

wmma's cases also compare the fragments, whose layout PTX leaves open but programs rely on.
"""

from collections.abc import Iterator
from dataclasses import replace

from _isa_form import Form, Memory, Spelling, braced, case, expand, numbered
from _isa_values import Dice, Pool, to_bytes, width
from _isa_warp import WARP, fragment, fragment_type, matrix_values, mma, shape
from case import Case, exact

DENSE = """
    m8n8k4.{row.row,col.col}.{f16.f16.f16.f16,f32.f16.f16.f32}-exact m8n8k4.{row,col}.{row,col}.f32.f16.f16.f16-exact
    m16n8k16.row.col.{f16.e5m2.e4m3.f16,f32.e5m2.e5m2.f32}-exact m16n8k32.row.col.f16.e5m2.e5m2.f16-exact
    {m16n8k8.row.col.f32.bf16.bf16.f32,m16n8k8.row.col.f16.f16.f16.f16,m16n8k4.row.col.f32.tf32.tf32.f32}-special
    m16n8k32.row.col.satfinite.s32.{u8.s8,s4.u4}.s32 m16n8k64.row.col.satfinite.s32.u4.u4.s32
    m16n8k128.row.col.s32.b1.b1.s32.xor.popc {m8n8k4,m16n8k8}.row.col.{rn,rz,rm,rp}.f64.f64.f64.f64
"""
SPARSE = """
    {m16n8k16.row.col.f32.f16.f16.f32,m16n8k8.row.col.f32.tf32.tf32.f32}-selector{0,1,2,3}
    m16n8k16.row.col.{f16.f16.f16.f16,f32.bf16.bf16.f32}-selector2
    m16n8k32.row.col.{f32.f16.f16.f32,f16.f16.f16.f16,f32.bf16.bf16.f32,s32.s8.u8.s32}-selector{0,1}
    {m16n8k16.row.col.f32.tf32.tf32.f32,m16n8k64.row.col.s32.u4.s4.s32}-selector{0,1}
    m16n8k64.row.col.{f32.e4m3.e5m2.f32,f32.e5m2.e4m3.f32,s32.u8.u8.s32,satfinite.s32.s8.s8.s32}
    m16n8k128.row.col.{s32.s4.s4.s32,satfinite.s32.u4.u4.s32}
"""
UNORDERED = """
    m16n8k16.row.col.f32.f16.f16.f32-selector3 m16n8k32.row.col.{f32.bf16.bf16.f32,s32.s8.s8.s32}-selector1
    m16n8k16.row.col.f32.tf32.tf32.f32 m16n8k64.row.col.s32.u8.s8.s32 m16n8k128.row.col.s32.s4.u4.s32
"""
WMMA = """
    {row.col,col.row}.{m16n16k16,m32n8k16,m8n32k16}.{f32.f32,f32.bf16.bf16.f32,s32.s8.s8.s32}
    row.row.{m16n16k16,m32n8k16,m8n32k16}.{f16.f16-columns,f32.f16-generic,f16.f32-dense}
    col.col.{m16n16k16,m32n8k16,m8n32k16}.s32.u8.u8.s32.satfinite-columns-dense
    {row.col,col.row}.{m16n16k8.f32.tf32.tf32.f32,m8n8k4.rz.f64.f64.f64.f64}{,-columns-dense}
    row.col.m8n8k32.{s32.s4.s4.s32,s32.u4.u4.s32.satfinite-columns-dense}
    {xor,and}.popc.row.col.m8n8k128.s32.b1.b1.s32{,-dense}
"""


def one_warp(s: Spelling, form: Form) -> Form:
    target = 90 if s.has("f64") and s.has("m16n8k8") else 89 if s.has("e4m3", "e5m2") else 80
    return replace(form, threads=WARP, block=WARP, target=target, compare=exact)


def sparse(s: Spelling) -> Form:
    m, n, k = shape(s)
    s = replace(s, flags=(*s.flags, "exact"))
    d, a, b, c = (fragment(*each) for each in zip("dabc", s.types, (m * n, m * k // 2, k * n, m * n), strict=True))
    places = [low | high << 2 for low in range(4) for high in range(4) if low < high or (low > high and s.has("sp"))]
    choices = (0b0100, 0b1110) if s.has("tf32") else places
    metadata = Pool("b32", lambda dice: sum(dice.pick(choices) << shift for shift in range(0, 32, 4)))
    inputs = {
        name: matrix_values(s, type) for names, type in zip((a, b, c), s.types[1:], strict=True) for name in names
    }
    body = f"{s.op} {', '.join(map(braced, (d, a, b, c)))}, %metadata, {s.number('selector')};"
    return Form(body, inputs | {"metadata": metadata}, dict.fromkeys(d, fragment_type(s.types[0])))


def wmma(s: Spelling) -> Form:
    """Flags: `columns` keeps C and D by columns; `dense` gives no stride; `generic` names no state space."""
    m, n, k = shape(s)
    types = s.types if len(s.types) == 4 else [s.types[0], "f16", "f16", s.types[1]]
    d, a, b, c = (
        numbered(name, 8) if name in "ab" and type == "f16" else fragment(name, type, size)
        for name, type, size in zip("dabc", types, (m * n, m * k, k * n, m * n), strict=True)
    )
    order = "col" if s.has("columns") else "row"
    layouts = [word for word in s.words if word in ("row", "col")] + [order]
    line, area = 160, 160 * 32  # bytes from row to row, and from matrix to matrix

    def access(layout: str, type: str) -> tuple[str, str]:
        suffixes = f"sync.aligned.{layout}.m{m}n{n}k{k}{'' if s.has('generic') else '.global'}.{type}"
        return suffixes, "" if s.has("dense") else f", {line * 8 // width(type)}"

    setup = ""
    for i, (names, type, layout) in enumerate(zip((a, b, c), types[1:], layouts, strict=True)):
        suffixes, stride = access(layout, type)
        setup += f"wmma.load.{'abc'[i]}.{suffixes} {braced(names)}, [%memory+{i * area}]{stride};"
    suffixes, stride = access(order, types[0])
    finish = f"wmma.store.d.{suffixes} [%memory+{3 * area}], {braced(d)}{stride};"

    def fill(dice: Dice) -> bytes:
        pools = [matrix_values(s, type) for type in types[1:]]
        matrices = (to_bytes(p.type, (p.draw(dice) for _ in range(area * 8 // width(p.type)))) for p in pools)
        return b"".join(matrices) + bytes(area)

    registers = {name: fragment_type(type) for names, type in zip((d, a, b, c), types, strict=True) for name in names}
    body = f"{s.op} {', '.join(map(braced, (d, a, b, c)))};"
    return Form(body, {}, registers, setup, finish, memory=Memory(fill, types[0], 3 * area))


def forms() -> Iterator[tuple[str, Form]]:
    for opcode, builder, table in (
        ("mma", mma, DENSE),
        ("mma.sp::ordered_metadata", sparse, SPARSE),
        ("mma.sp", sparse, UNORDERED),
        ("wmma.mma", wmma, WMMA),
    ):
        for rest in expand(table):
            operation, popc, suffixes = rest.rpartition("popc.")
            s = Spelling.parse(f"{opcode}.{operation}{popc}sync.aligned.{suffixes}")
            yield f"{opcode}.{rest}", one_warp(s, builder(s))


def cases() -> Iterator[Case]:
    return (case(name, form) for name, form in forms())
