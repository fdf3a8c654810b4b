"""What happens to wgmma's accumulators between the instruction and its wait, recorded on an H100.

Compilers copy them, carry them round loops and into calls, and move arithmetic on them above the wait. Every sum is
exact. In the kernels, MMA(d, step) adds one of four products to the registers %{d}0 to %{d}3, and %rounds is 3.
"""

import re
from collections.abc import Iterator

import numpy as np
from _hopper_kernel import Kernel
from _hopper_wgmma import exact_product, listed
from _isa_form import Spelling, expand
from case import Case, integers

FENCE, COMMIT = "wgmma.fence.sync.aligned;", "wgmma.commit_group.sync.aligned;"
WAIT, WAIT_BUT_ONE = "wgmma.wait_group.sync.aligned 0;", "wgmma.wait_group.sync.aligned 1;"


def each(text: str) -> str:
    return "".join(text.replace("#", str(k)) for k in range(4))


def again(label: str) -> str:
    return f"sub.u32 %rounds, %rounds, 1; setp.ne.u32 %p0, %rounds, 0; @%p0 bra {label};"


def loop(skipped: str) -> str:
    return f"""
        setp.{skipped}.u32 %p1, %rounds, 3; @%p1 bra END;
        LOOP: {each("mov.b32 %c#, %a#;")} {FENCE} MMA(c, 0) MMA(c, 1) {COMMIT} {WAIT_BUT_ONE}
        {each("mov.b32 %a#, %c#;")}
        {again("LOOP")} END: {WAIT}
    """


KERNELS = {
    "copied": f"{FENCE} MMA(a, 0) {each('mov.b32 %c#, %a#;')} MMA(c, 1) {COMMIT} {each('mov.b32 %a#, %c#;')} {WAIT}",
    "copy_kept": f"{FENCE} MMA(a, 0) {each('mov.b32 %b#, %a#;')} MMA(a, 1) {COMMIT} {WAIT}",
    "rotated": f"""
        {FENCE} MMA(a, 0) mov.b32 %b0, %a1; mov.b32 %b1, %a2; mov.b32 %b2, %a3; mov.b32 %b3, %a0; MMA(b, 1) {COMMIT}
        {WAIT}
    """,
    "loop": loop("ne"),
    "skipped_loop": loop("eq"),
    "two_in_turn": f"""
        LOOP: {FENCE} MMA(a, 0) {COMMIT} {FENCE} MMA(b, 1) {COMMIT} {WAIT_BUT_ONE} {each("add.f32 %a#, %a#, %a#;")}
        {again("LOOP")} {WAIT}
    """,
    "swapped_in_loop": f"""
        LOOP: {FENCE} MMA(a, 0) {COMMIT} {each("mov.b32 %c#, %a#; mov.b32 %a#, %b#; mov.b32 %b#, %c#;")} {WAIT_BUT_ONE}
        {again("LOOP")} {WAIT}
    """,
    "either_branch": f"""
        LOOP: setp.eq.u32 %p1, %rounds, 2; {FENCE} @%p1 bra OTHER; MMA(a, 0) bra JOIN; OTHER: MMA(a, 1) JOIN: {COMMIT}
        {again("LOOP")} {WAIT}
    """,
    "guarded": f"LOOP: setp.eq.u32 %p1, %rounds, 2; {FENCE} @%p1 MMA(a, 2) {COMMIT} {again('LOOP')} {WAIT}",
    "guarded_wait": f"""
        LOOP: setp.eq.u32 %p1, %rounds, 2; {FENCE} MMA(a, 3) {COMMIT} @%p1 {WAIT} {each("@%p1 add.f32 %a#, %a#, %b#;")}
        {again("LOOP")} {WAIT}
    """,
    "hoisted_sum": f"{FENCE} MMA(a, 0) {COMMIT} {each('add.f32 %b#, %b#, %a#;')} {WAIT}",
    "unpacked": f"{FENCE} MMA(a, 0) {COMMIT} mov.b32 {{%h0, %h1}}, %a0; mov.b32 %b0, {{%h1, %h0}}; bra L; L: {WAIT}",
    "spilled": f"""
        {FENCE} MMA(a, 0) {COMMIT} and.b32 %r1, %rounds, 4; mov.u32 %r2, spill; add.u32 %r1, %r1, %r2;
        st.local.b32 [%r1], %a2; {WAIT} ld.local.b32 %b0, [spill];
    """,
    "in_a_function": f"{FENCE} MMA(b, 1) call (%a0), product, (%x0); {COMMIT} {WAIT}",
}
FUNCTION = f"""
    .func (.reg .b32 %out) product(.reg .b64 %x0) {{ .reg .b32 %a<4>; .reg .b64 %x1; {each("mov.b32 %a#, 0;")}
    {FENCE} MMA(a, 2) {COMMIT} mov.b32 %out, %a1; ret; }}
"""
SPARSE_LAYOUTS = """
    sp.m64n16k32.f32.f16.f16-{amn0,amn64,amn128-bmn128,ak32-bk64,ar-bmn0}{,-steps2}
    sp.m64n24k64.s32.u8.s8-ak128-bk128-steps2
    sp.m64n16k32.f16.f16.f16-ak64-bk64-nega sp.m64n16k16.f32.tf32.tf32-ak128-bk128-steps4-groups2
"""


def products(text: str) -> str:
    def product(match: re.Match) -> str:
        guard, d, step = match.groups()
        op = "wgmma.mma_async.sync.aligned.m64n8k16.f32.f16.f16"
        return f"add.u64 %x1, %x0, {16 * int(step)}; {guard or ''} {op} {listed(d, 0, 4)}, %x0, %x1, 1, 1, 1, 0, 0;"

    return re.sub(r"(@%p1 )?MMA\((\w), (\d)\)", product, text)


def kernel(name: str, body: str) -> Kernel:
    descriptor = 128 >> 4 << 16 | 256 >> 4 << 32
    setup = f"""
        .reg .b32 %a<4>, %b<4>, %c<4>, %rounds; .local .align 4 .b8 spill[8];
        shr.u32 %r0, %tile, 4; and.b32 %r0, %r0, 0x3fff; cvt.u64.u32 %x0, %r0; or.b64 %x0, %x0, {descriptor};
        mov.u32 %rounds, %nctaid.x; add.u32 %rounds, %rounds, 2;
    """
    setup += "".join(f"mov.b32 %a{k}, %i{k}; mov.b32 %b{k}, %i{4 + k};" for k in range(4))
    finish = "".join(f"mov.b32 %o{k}, %a{k}; mov.b32 %o{4 + k}, %b{k};" for k in range(4))
    return Kernel(
        setup + products(body) + finish,
        {"results": "u32"},
        integers(f"{name} tile", (1, 1024), -2, 3, np.float16).view(np.uint8),
        inputs=integers(f"{name} sums", (128, 8), -9, 10, np.float32).view(np.uint32),
        results=8,
        declarations=products(FUNCTION) if "call" in body else "",
    )


def cases() -> Iterator[Case]:
    yield from (Case(name, kernel(name, body)) for name, body in KERNELS.items())
    yield from (exact_product(Spelling.parse(f"wgmma.{text}")) for text in expand(SPARSE_LAYOUTS))
