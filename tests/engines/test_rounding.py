"""Directed binary32 rounding, against binary64: rounding twice in one direction changes nothing."""

import pytest

# Runs of equal bits, at exponents whose sums and products overflow, underflow, cancel or barely overlap.
OPERAND = """mad.lo.u32 seed, seed, 1664525, 1013904223; shr.u32 r0, seed, 27; bfe.u32 r1, seed, 22, 5;
    bfe.u32 r2, seed, 19, 3; mad.lo.u32 seed, seed, 1664525, 1013904223; shr.s32 r0, seed, r0; shl.b32 r0, r0, r1;
    prmt.b32 r2, 0x673f0100, 0xfffe807f, r2; bfi.b32 {0}, r2, r0, 23, 8;"""

# Lanes that are alike, unknown to the compiler, reach the paths that need every lane's consent.
SEEDS = {
    "vectors": "mov.u32 seed, id;",
    "scalars": "mov.u32 seed, block;",
    "alike": "ld.global.u32 seed, [mine]; add.u32 seed, seed, block;",
}


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("rounding", ["rz", "rm", "rp"])
@pytest.mark.parametrize(("op", "operands"), [("add", "ab"), ("sub", "ab"), ("mul", "ab"), ("fma", "abc")])
def test_avx2_code_rounds_in_each_direction(launch, op, operands, rounding, seed):
    narrow, wide = ", ".join(operands), ", ".join(f"wide_{name}" for name in operands)
    result = launch(
        f""".reg .b32 seed, a, b, c; .reg .b64 wide_a, wide_b, wide_c;
        {SEEDS[seed]} mul.lo.u32 seed, seed, 0x9e3779b9; mov.u32 r5, 0; mov.u32 r6, 0; mov.u32 r7, 0;
        again: {"".join(map(OPERAND.format, "abc"))}
        setp.lt.u32 p, seed, 0x20000000; mul.rn.f32 r0, a, b; @p xor.b32 c, r0, 0x80000000;
        cvt.f64.f32 wide_a, a; cvt.f64.f32 wide_b, b; cvt.f64.f32 wide_c, c;
        {op}.{rounding}.f64 d0, {wide}; cvt.{rounding}.f32.f64 r0, d0;
        {op}.{rounding}.f32 r1, {narrow}; {op}.rn.f32 r2, {narrow};
        setp.nan.f32 q, r0, r0; @q mov.b32 r0, 0x7fffffff;
        setp.ne.b32 p, r0, r1; @p add.u32 r5, r5, 1; setp.ne.b32 p, r1, r2; @p add.u32 r6, r6, 1;
        add.u32 r7, r7, 1; setp.lt.u32 p, r7, 4096; @p bra again;
        st.global.u32 [mine], r5; st.global.u32 [mine+4096], r6;""",
        grid=32,
        engine="jit",
        cpu="x86-64-v3",
    )
    wrong, unlike_nearest = result.data[:1024], result.data[1024:2048]
    assert not wrong.any()
    assert unlike_nearest.all()
