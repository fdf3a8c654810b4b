"""Valid PTX that other implementations have failed to parse or run, and corners that compilers seldom print.

Every module assembles with `ptxas -arch=sm_80`. `want` is the result worked out from the PTX ISA, so a
reader can see what a case means; the GPU's recording decides. To compare the two, from the conformance folder:

    python3 -m suites.syntax expected/syntax.npz
"""

import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from case import Case
from driver import Device

UNTOUCHED = 0xDEADBEEF
LANES = range(32)

MODULE = """\
.version 8.3
.target sm_80
.address_size 64
{before}
.visible .entry k(.param .u64 out_param, .param .u64 in_param{parameters})
{tuning}
{{
    .reg .pred %p<8>;
    .reg .b16 %h<8>;
    .reg .b32 %r<16>;
    .reg .b64 %d<8>, %out, %in;
    .reg .f32 %f<8>;
    .reg .f64 %fd<8>;
    ld.param.u64 %out, [out_param];
    ld.param.u64 %in, [in_param];
{body}
    ret;
}}
{after}
"""


def module(body: str, before: str = "", after: str = "", parameters: str = "", tuning: str = "") -> str:
    return MODULE.format(body=body, before=before, after=after, parameters=parameters, tuning=tuning)


def words(values: Iterable[int]) -> np.ndarray:
    return np.array([value & 0xFFFFFFFF for value in values], np.uint32)


def wide(*values: int) -> list[int]:
    """64-bit values as the 32-bit words that they occupy."""
    return [value >> shift for value in values for shift in (0, 32)]


def stores(kind: str, register: str, table: Sequence[tuple[str, int]]) -> tuple[str, list[int]]:
    """A module that stores each constant, spelled as given, in an 8-byte slot; and the slots' expected bits."""
    lines = [
        f"    mov.{kind} {register}, {text};\n    st.{kind} [%out+{8 * i}], {register};"
        for i, (text, _) in enumerate(table)
    ]
    slots = [wide(bits) if kind.endswith("64") else [bits, UNTOUCHED] for _, bits in table]
    return module("\n".join(lines)), [word for slot in slots for word in slot]


@dataclass(frozen=True)
class Sample:
    """Kernel k(out, in, *arguments) on one block. Inputs come from memory so that no compiler folds them."""

    name: str
    ptx: str
    want: Sequence[int]
    inputs: Sequence[int] = (0,)
    threads: int = 1
    arguments: Sequence[object] = ()

    def run(self, device: Device) -> dict[str, np.ndarray]:
        out = device.upload(words([UNTOUCHED] * len(self.want)))
        device.launch(self.ptx, "k", 1, self.threads, out, device.upload(words(self.inputs)), *self.arguments)
        return {"out": out.read()}


def source_text() -> Iterator[Sample]:
    plain = module("""
    ld.u32 %r0, [%in];  // a line comment ends at the line's end
    add.u32 %r0,
            %r0, 2;
    st.u32 [%out], %r0;""")
    yield Sample("crlf", plain.replace("\n", "\r\n"), [42], [40])

    yield Sample(
        "comments",
        "/* before .version\n .entry ghost() { } */\n"
        + module(
            """
    ld/**/.u32/* ; */%r0/* , */,[%in];
    // add.u32 %r0, %r0, 100; /* opens nothing
    add.u32 %r0, %r0, 1; /* // hides nothing */ add.u32 %r0, %r0, 2;
    /*/ add.u32 %r0, %r0, 200; " } **/
    add.u32 %r0, %r0, 8 /* / */ / 2;
    st.u32 [%out], %r0;""",
            after='.file 1 "a//b/*c.cu"\n// the end',
        ),
        [17],
        [10],
    )

    yield Sample(
        "no-line-breaks",
        (
            ".version 8.3 .target sm_80 .address_size 64 .entry k(.param.u64 o,.param.u64 i){"
            ".reg.b64 a,b;.reg.b32 x;.reg.pred p;"
            "ld.param.u64 a,[o];ld\t.param .u64 b,[i];ld.u32 x,[b];L:add.u32 x,x,7;setp.ge.u32 p,x,30;"
            "@!p bra L;st.u32[a],x;}"
        ),
        [31],
        [3],
    )

    # Opcodes and suffixes are not reserved, case matters, and % is an ordinary first letter.
    yield Sample(
        "identifiers",
        module("""
    .reg .b32 add, Add, global, u32, $1, _x$y, %7, r<2>;
    .reg .pred p;
    ld.u32 add, [%in];
    add.u32 Add, add, add;
    add.u32 global, Add, add;
    add.u32 u32, global, add;
    add.u32 $1, u32, 1;
    add.u32 _x$y, $1, 1;
    add.u32 %7, _x$y, 1;
    mov.b32 r1, %7;
    mov.b32 %r1, 99;
    setp.ne.u32 p, add, Add;
    @p bra %done;
    mov.b32 r1, 0;
%done:
    st.v4.u32 [%out], {add, Add, r1, %r1};"""),
        [5, 10, 23, 99],
        [5],
    )

    # An inner declaration hides the outer one, whatever its type, until its block ends.
    yield Sample(
        "nested-scopes",
        module("""
    ld.u32 %r0, [%in];
    ld.u32 %r1, [%in+4];
    {
        .reg .b32 %r0;
        add.u32 %r0, %r1, 100;
        {
            .reg .b64 %r<2>;
            mov.b64 %r0, -1;
            mov.b64 %r1, %r0;
            st.u64 [%out+16], %r1;
            { }
        }
        st.u32 [%out+8], %r0;
        add.u32 %r1, %r1, 1;
    }
    { .reg .pred %r0; setp.eq.u32 %r0, %r1, 3; selp.u32 %r2, 7, 8, %r0; }
    st.v2.u32 [%out], {%r0, %r1};
    st.u32 [%out+12], %r2;"""),
        [1, 3, 102, 7, -1, -1],
        [1, 2],
    )

    # Suffixes need not come in the manual's order, and some take a ::qualifier.
    yield Sample(
        "suffix-spellings",
        module("""
    .shared .u32 cell;
    ld.param::entry.u64 %d0, [in_param];
    cvta.to.global.u64 %d0, %d0;
    ld.global.nc.L1::no_allocate.L2::128B.u32 %r0, [%d0];
    ldu.global.u32 %r1, [%d0+4];
    add.s32.sat %r2, %r0, %r1;
    st.u32.shared::cta.volatile [cell], %r1;
    atom.add.relaxed.cta.shared::cta.u32 %r3, [cell], 3;
    ld.shared.u32 %r4, [cell];
    st.v4.u32 [%out], {%r1, %r2, %r3, %r4};"""),
        [5, 0x7FFFFFFF, 5, 8],
        [0x7FFFFFFE, 5],
    )


def constants() -> Iterator[Sample]:
    yield Sample(
        "integer-literals",
        *stores(
            "b64",
            "%d0",
            [
                ("0", 0),
                ("0777", 511),
                ("010U", 8),
                ("0XfF", 255),
                ("0b1011", 11),
                ("0B101U", 5),
                ("42U", 42),
                ("+5", 5),
                ("-0x10", -16),
                ("0x1e+1", 31),
                ("4294967296", 1 << 32),
                ("18446744073709551615", -1),
                ("-9223372036854775808", 1 << 63),
                ("WARP_SZ", 32),
            ],
        ),
    )

    # A decimal literal is a double first: the long one lies just above a tie, and so rounds to even, not up.
    yield Sample(
        "f32-literals",
        *stores(
            "f32",
            "%f0",
            [
                ("1.", 0x3F800000),
                (".5", 0x3F000000),
                ("1e3", 0x447A0000),
                ("-2.5E-1", 0xBE800000),
                ("0.1", 0x3DCCCCCD),
                ("-0.0", 0x80000000),
                ("1e-40", 0x000116C2),
                ("1.00000005960464477539062500001", 0x3F800000),
                ("0F7f800000", 0x7F800000),
                ("0f00000001", 1),
                ("0d3FF0000030000000", 0x3F800002),
                ("1.0 / 3.0", 0x3EAAAAAB),
            ],
        ),
    )

    # As in C on 64-bit integers, except that ~ and % treat their operands as unsigned.
    yield Sample(
        "constant-expressions",
        *stores(
            "b64",
            "%d0",
            [
                ("2 + 3 * 4", 14),
                ("10-3-2", 5),
                ("-(-42)", 42),
                ("-7 / 2", -3),
                ("-7 % 5", 4),
                ("1 << 2 + 1", 8),
                ("-8 >> 1", -4),
                ("-8U >> 60", 15),
                ("~0 >> 60", 15),
                ("(.s64)~0 >> 60", -1),
                ("(.u64)-1 >> 63", 1),
                ("0xF000000000000000 >> 60", 15),
                ("-1 < 1", 1),
                ("-1 < 1U", 0),
                ("3 > 2 > 1", 0),
                ("6 & 3 ^ 1 | 8", 11),
                ("4 | 2 == 2", 5),
                ("!5 + !0", 1),
                ("2 && 0 || 7", 1),
                ("0 ? 1 : 2 ? 3 : 4", 3),
                ("1.5 < 2.5", 1),
            ],
        ),
    )

    # What an initializer leaves out is zero; an empty [] takes its length from the list.
    yield Sample(
        "initializers",
        module(
            """
    ld.global.v4.u32 {%r0, %r1, %r2, %r3}, [partial];
    st.v4.u32 [%out], {%r0, %r1, %r2, %r3};
    ld.const.s16 %r0, [rows+10];
    ld.global.u32 %r1, [unset];
    ld.global.b32 %r2, [pairs+12];
    ld.const.u32 %r3, [scalar];
    st.v4.u32 [%out+16], {%r0, %r1, %r2, %r3};""",
            before="""
.global .align 16 .u32 partial[4] = {7, 1 << 4};
.const .s16 rows[][2] = {{1, 2}, {3, 4}, {5, -6}};
.global .u32 unset;
.global .v2 .f32 pairs[2] = {{1.0, 2.0}, {3.0, 0f40800000}};
.const .u32 scalar = WARP_SZ - 1;""",
        ),
        [7, 16, 0, 0, -6, 0, 0x40800000, 31],
    )


def operands() -> Iterator[Sample]:
    # The way Triton prints loads and stores: one register in braces, spaces inside the brackets.
    yield Sample(
        "braced-scalars",
        module("""
    mov.pred %p0, -1;
    mov.pred %p1, 0;
    mov.b32 %r1, 0x9;
    @%p0 ld.b32 { %r0 }, [ %in + 4 ];
    @%p1 ld.b32 { %r1 }, [ %in + 0 ];
    @%p0 st.b32 [ %out + 0 ], { %r0 };
    @!%p1 st.b32 [ %out + 4 ], { %r1 };
    @%p1 st.b32 [ %out + 8 ], { %r0 };"""),
        [22, 9, UNTOUCHED],
        [11, 22],
    )

    yield Sample(
        "vector-registers",
        module("""
    .reg .v4 .b32 v, t;
    .reg .v2 .b32 pair;
    ld.v4.b32 v, [%in];
    add.u32 v.x, v.y, v.w;
    mov.b32 v.g, v.b;
    mul.lo.u32 v.a, v.r, 10;
    st.v4.b32 [%out], v;
    mov.v2.b32 pair, {v.w, v.x};
    mov.b64 %d0, pair;
    st.b64 [%out+16], %d0;
    mov.v4.u32 t, %ntid;
    st.b32 [%out+24], t.y;"""),
        [6, 3, 3, 60, 60, 6, 1],
        [1, 2, 3, 4],
    )

    # table[2] counts elements; every other offset counts bytes.
    yield Sample(
        "address-forms",
        module(
            """
    ld.global.u32 %r0, table[2];
    mov.u64 %d0, table[3];
    ld.global.u32 %r1, [%d0+-8];
    cvta.global.u64 %d1, table+16;
    ld.u32 %r2, [%d1];
    ld.global.u32 %r3, [table + 4 * (2 + 3)];
    st.v4.u32 [%out], {%r0, %r1, %r2, %r3};
    .shared .align 4 .b8 tile[8];
    mov.u32 %r4, tile;
    st.shared.u32 [%r4+4], %r3;
    ld.shared.u32 %r5, [tile+4];
    st.u32 [%out+0x10], %r5;""",
            before=".global .u32 table[6] = {10, 11, 12, 13, 14, 15};",
        ),
        [12, 11, 14, 15, 15],
    )

    # p|q receives the comparison and its opposite, each combined with the last operand.
    yield Sample(
        "negated-predicates",
        module("""
    ld.v2.b32 {%f0, %f1}, [%in];
    setp.gt.f32 %p0, %f0, %f1;
    selp.u32 %r0, 1, 2, !%p0;
    setp.gtu.and.f32 %p1|%p2, %f0, %f1, !%p0;
    selp.u32 %r1, 1, 2, %p1;
    selp.u32 %r2, 1, 2, %p2;
    and.pred %p3, !%p2, %p1;
    selp.u32 %r3, 1, 2, %p3;
    st.v4.u32 [%out], {%r0, %r1, %r2, %r3};"""),
        [1, 1, 2, 1],
        [0x7FC00000, 0x40000000],
    )


def directives() -> Iterator[Sample]:
    yield Sample(
        "debug-information",
        module(
            """
    .loc 1 12 0
$L__begin:
    ld.u32 %r0, [%in];
    .loc 1 13 5
    .loc 2 4 9, function_name $L__name, inlined_at 1 13 5
    add.u32 %r0, %r0, 1;
    .loc 2 5 9, function_name $L__name+2, inlined_at 1 13 5
    st.u32 [%out], %r0;
$L__end:""",
            after="""
.file 1 "main.cu", 1700000000, 321
.file 2 "dir with spaces/util.cuh"
.section .debug_str
{
$L__name:
.b8 111, 110, 101, 85, 112
.b8 0
}
.section .debug_abbrev { .b8 1, 17, 0, 17, 1, 18, 1, 0, 0, 0 }
.section .debug_info
{
.b32 24
.b16 2
.b32 .debug_abbrev
.b8 8, 1
.b64 $L__begin
.b64 $L__end
}
.section .debug_macinfo { }""",
        ),
        [8],
        [7],
    )

    # None of these changes a result.
    yield Sample(
        "pragmas-and-tuning",
        module(
            """
    ld.u32 %r0, [%in];
    mov.u32 %r1, 0;
again:
    .pragma "nounroll";
    add.u32 %r1, %r1, %r0;
    sub.u32 %r0, %r0, 1;
    setp.ne.u32 %p0, %r0, 0;
    @%p0 bra.uni again;
    st.u32 [%out], %r1;""",
            before="""
.pragma "nounroll";
.entry bounded() .maxntid 64, 2 .maxnreg 32 { }
.entry no_parameter_list { exit; }""",
            tuning='.reqntid 1, 1, 1\n.minnctapersm 2\n.pragma "nounroll";',
        ),
        [55],
        [10],
    )

    # .align after .ptr describes the memory pointed to, so it moves no parameter.
    yield Sample(
        "parameter-attributes",
        module(
            """
    ld.param.u8 %r0, [flag];
    ld.param.u64 %d0, [anywhere];
    ld.param.u64 %d1, [aligned];
    ld.param.s16 %r1, [small];
    ld.param.v2.u32 {%r2, %r3}, [record+8];
    st.v4.u32 [%out], {%r0, %r1, %r2, %r3};
    st.v2.u64 [%out+16], {%d0, %d1};""",
            parameters=""",
    .param .u8 flag,
    .param .u64 .ptr .align 1 anywhere,
    .param .u64 .ptr.global.align 64 aligned,
    .param .s16 small,
    .param .align 16 .b8 record[16]""",
        ),
        [200, -3, 3, 4, *wide(0x123456789, 0x40)],
        arguments=[np.uint8(200), np.uint64(0x123456789), np.uint64(0x40), np.int16(-3), words([1, 2, 3, 4])],
    )

    yield Sample(
        "linkage-and-alias",
        module(
            """
    ld.global.u32 %r0, [seed];
    ld.global.u32 %r1, [tentative];
    {
        .param .b32 argument;
        .param .b32 result;
        st.param.b32 [argument], %r0;
        call.uni (result), other_name, (argument);
        ld.param.b32 %r2, [result];
    }
    call (%r3), defined_later, (%r2);
    st.v4.u32 [%out], {%r0, %r1, %r2, %r3};""",
            before="""
.weak .global .u32 seed = 6;
.common .global .u32 tentative;
.extern .func unused_and_undefined() .noreturn;
.weak .func (.reg .b32 y) defined_later(.reg .b32 x);
.visible .func (.param .b32 y) square(.param .b32 x)
{
    .reg .b32 t;
    ld.param.b32 t, [x];
    mul.lo.u32 t, t, t;
    st.param.b32 [y], t;
    ret;
}
.visible .func (.param .b32 y) other_name(.param .b32 x);
.alias other_name, square;""",
            after=".weak .func (.reg .b32 y) defined_later(.reg .b32 x) { add.u32 y, x, 1; ret; }",
        ),
        [6, 0, 36, 37],
    )


def control_flow() -> Iterator[Sample]:
    # Neighbouring lanes call different functions, first by prototype and then by list of targets.
    yield Sample(
        "indirect-calls",
        module(
            """
    mov.u32 %r0, %tid.x;
    and.b32 %r1, %r0, 1;
    mov.u64 %d0, functions;
    mad.wide.u32 %d0, %r1, 8, %d0;
    ld.global.u64 %d1, [%d0];
    signature: .callprototype (.reg .b32 _) _ (.reg .b32 _);
    call (%r2), %d1, (%r0), signature;
    setp.eq.u32 %p0, %r1, 0;
    mov.u64 %d2, triple;
    @%p0 mov.u64 %d2, plus_100;
    either: .calltargets triple, plus_100;
    call (%r3), %d2, (%r2), either;
    mad.wide.u32 %d3, %r0, 4, %out;
    st.u32 [%d3], %r3;""",
            before="""
.func (.reg .b32 y) triple(.reg .b32 x) { mul.lo.u32 y, x, 3; ret; }
.func (.reg .b32 y) plus_100(.reg .b32 x) { add.u32 y, x, 100; ret; }
.global .u64 functions[2] = {triple, plus_100};""",
        ),
        [100, 303, 106, 309],
        threads=4,
    )

    yield Sample(
        "branch-table",
        module("""
    mov.u32 %r0, %tid.x;
    mov.u32 %r1, 0;
    table: .branchtargets two, zero, one, zero;
    brx.idx %r0, table;
zero: add.u32 %r1, %r1, 100;
one: also_one: add.u32 %r1, %r1, 10;
two: add.u32 %r1, %r1, 1;
    mad.wide.u32 %d0, %r0, 4, %out;
    st.u32 [%d0], %r1;"""),
        [1, 111, 11, 111],
        threads=4,
    )

    # A lane whose source is outside the warp keeps its own value and gets a false predicate.
    yield Sample(
        "shuffle-with-predicate",
        module("""
    mov.u32 %r0, %laneid;
    shfl.sync.down.b32 %r1|%p0, %r0, 5, 31, -1;
    @!%p0 add.u32 %r1, %r1, 1000;
    mad.wide.u32 %d0, %r0, 4, %out;
    st.u32 [%d0], %r1;"""),
        [lane + 5 if lane < 27 else lane + 1000 for lane in LANES],
        threads=32,
    )

    # Lane 7 spends a long time in a loop that is placed after the shuffle; the other lanes must wait for it.
    yield Sample(
        "shuffle-waits-for-slow-lane",
        module("""
    mov.u32 %r0, %laneid;
    mov.u32 %r1, 0;
    ld.u32 %r2, [%in];
    setp.eq.u32 %p0, %r0, 7;
    @%p0 bra slow;
meet:
    shfl.sync.idx.b32 %r3, %r1, 7, 31, 0xffffffff;
    mad.wide.u32 %d0, %r0, 4, %out;
    st.u32 [%d0], %r3;
    ret;
slow:
    add.u32 %r1, %r1, %r2;
    sub.u32 %r2, %r2, 1;
    setp.ne.u32 %p1, %r2, 0;
    @%p1 bra slow;
    bra meet;"""),
        [50000 * 50001 // 2] * 32,
        [50000],
        threads=32,
    )


def arithmetic() -> Iterator[Sample]:
    yield Sample(
        "funnel-shift",
        module("""
    ld.v4.u32 {%r0, %r1, %r2, %r3}, [%in];
    shf.l.wrap.b32 %r4, %r0, %r0, 8;
    shf.r.wrap.b32 %r5, %r0, %r1, %r2;
    shf.r.clamp.b32 %r6, %r0, %r1, %r2;
    shf.l.wrap.b32 %r7, %r0, %r1, %r3;
    st.v4.u32 [%out], {%r4, %r5, %r6, %r7};"""),
        [0x34567812, 0x01234567, 0x9ABCDEF0, 0x9ABCDEF0],
        [0x12345678, 0x9ABCDEF0, 36, 32],
    )

    # The carry is hidden state: it is no operand, and it outlives braces and instructions without .cc.
    yield Sample(
        "carry-chain",
        module("""
    ld.v2.u32 {%r0, %r1}, [%in];
    { mad.lo.cc.u32 %r2, %r0, %r0, %r0; }
    add.u32 %r3, %r1, %r1;
    { madc.hi.cc.u32 %r4, %r0, %r0, %r1; addc.u32 %r5, 0, 0; }
    st.v4.u32 [%out], {%r2, %r3, %r4, %r5};"""),
        [0, 6, 2, 1],
        [0xFFFFFFFF, 3],
    )

    # 16-bit floats live in untyped registers. The inputs are 1.5 and -2 as f16, then 3 and -3 as bf16.
    yield Sample(
        "halves-in-bit-registers",
        module("""
    ld.v4.b16 {%h0, %h1, %h2, %h3}, [%in];
    {mul.f16 %h4,%h0,%h1;
    }
    fma.rn.bf16 %h5, %h2, %h3, %h2;
    min.bf16 %h6, %h3, %h5;
    mov.b32 %r0, {%h4, %h5};
    { .reg .f16 low, high; ld.b32 %r2, [%in]; mov.b32 {low, high}, %r2; add.f16 low, low, high;
      mov.b32 %r1, {low, %h6}; }
    st.v2.u32 [%out], {%r0, %r1};"""),
        [0xC0C0_C200, 0xC0C0_B800],
        [0xC000_3E00, 0xC040_4040],
    )


def samples() -> Iterator[Sample]:
    for group in (source_text, constants, operands, directives, control_flow, arithmetic):
        yield from group()


def cases() -> Iterator[Case]:
    return (Case(sample.name, sample.run) for sample in samples())


def review(listed: Callable[[], Iterator[Sample]], recording: str) -> int:
    """Prints where a recording departs from the worked-out results, and returns how many cases do."""
    recorded = np.load(recording)
    departures = 0
    for sample in listed():
        got, want = recorded.get(f"{sample.name}|out"), words(sample.want)
        if not np.array_equal(got, want):
            departures += 1
            print(f"{sample.name}: recorded {got}, worked out {want}")
    print(f"{departures} cases depart from the worked-out results")
    return departures


if __name__ == "__main__":
    sys.exit(review(samples, sys.argv[1]))
