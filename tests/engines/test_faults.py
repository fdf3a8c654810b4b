"""A faulty kernel gets a GPU's error code and a message with its place, and the host lives on."""

import re

import pytest

ILLEGAL_ADDRESS, TIMEOUT, STACK_ERROR, MISALIGNED, INVALID_PC, FAILED = 700, 702, 714, 716, 718, 719
SHARED = ".shared .align 16 .b8 tile[1024]; mov.u32 r0, tile;"
LOCAL = ".local .align 16 .b8 frame[16]; mov.u64 d0, frame;"

# What comes before, the instruction at fault, the error and the message.
FAULTS = {
    "null load": ("mov.u64 d0, 0;", "ld.global.u32 r1, [d0];", ILLEGAL_ADDRESS, "illegal address 0x0"),
    "null store": ("mul.wide.u32 d0, t, 4;", "st.u32 [d0], t;", ILLEGAL_ADDRESS, "illegal address"),
    "null atomic": ("mov.u64 d0, 0;", "atom.global.add.u32 r1, [d0], 1;", ILLEGAL_ADDRESS, "illegal address"),
    "non-canonical": ("mov.u64 d0, 0xdeadbeefdeadbee0;", "st.global.u32 [d0], t;", ILLEGAL_ADDRESS, "illegal address"),
    "one wild lane": (
        "ld.global.u32 r1, [mine]; setp.eq.u32 p, t, 17; selp.b64 d0, 64, mine, p;",
        "ld.global.u32 r1, [d0];",
        ILLEGAL_ADDRESS,
        "illegal address 0x40",
    ),
    "far past the end": ("", "st.global.u32 [mine+0x40000000], t;", ILLEGAL_ADDRESS, "illegal address"),
    "misaligned load": ("", "ld.global.u32 r1, [mine+2];", MISALIGNED, "misaligned"),
    "misaligned vector": ("", "st.global.v2.u32 [mine], {t, t};", MISALIGNED, "misaligned"),
    "misaligned atomic": ("", "red.global.add.u64 [mine], 1;", MISALIGNED, "misaligned"),
    "misaligned shared": (SHARED + "add.u32 r0, r0, t;", "st.shared.u16 [r0], t;", MISALIGNED, "misaligned"),
    "misaligned local": (LOCAL, "st.local.u32 [d0+1], t;", MISALIGNED, "misaligned"),
    "shared overrun": (SHARED + "mad.lo.u32 r0, t, 64, r0;", "st.shared.u32 [r0], t;", ILLEGAL_ADDRESS, "address"),
    "misaligned shared atomic": (
        SHARED + "setp.eq.u32 p, t, 29; @p add.u32 r0, r0, 2;",
        "red.shared.add.u32 [r0], 1;",
        MISALIGNED,
        "misaligned",
    ),
    "shared atomic overrun": (
        SHARED + "mad.lo.u32 r0, t, 64, r0;",
        "red.shared.add.u32 [r0], 1;",
        ILLEGAL_ADDRESS,
        "address",
    ),
    "local overrun": (
        LOCAL + "mad.wide.u32 d0, t, 4096, d0;",
        "st.local.u32 [d0], t;",
        ILLEGAL_ADDRESS,
        "local memory|out of range",
    ),
    "trap": ("setp.eq.u32 p, t, 5;", "@p trap;", FAILED, "trap"),
    "huge alloca": ("", "alloca.u64 d0, 0x1000000;", STACK_ERROR, "stack overflow"),
    "wild call": (
        "ld.global.u64 d0, [data]; prototype: .callprototype _ ();",
        "call d0, prototype;",
        INVALID_PC,
        "no function",
    ),
}


@pytest.mark.parametrize(("before", "fault", "code", "message"), FAULTS.values(), ids=FAULTS)
def test_fault(run, before, fault, code, message):
    result = run(f"mov.u32 r1, 0; {before}\n{fault}\nst.global.u32 [mine], r1;")
    assert result.code == code
    assert re.search(message, result.log)
    assert "in kernel kernel, block (0,0,0), warp 0" in result.log
    assert result.place(fault) in result.log


def test_lanes_that_are_switched_off_cannot_fault(run):
    result = run("""setp.lt.u32 p, t, 5; selp.b64 d0, mine, 1, p; mov.u32 r0, 7;
        @p ld.global.u32 r0, [d0]; @p st.global.u32 [d0+128], t; st.global.u32 [mine], r0;""")
    assert list(result.data[:38]) == [0] * 5 + [7] * 27 + [0, 1, 2, 3, 4, 0]


def test_fault_names_its_block_and_warp(run):
    result = run("setp.eq.u32 p, id, 1000; @p trap;", grid=64, block=96, threads=4)
    assert result.code == FAILED
    assert "block (10,0,0), warp 1" in result.log


def test_endless_recursion(run):
    result = run("call forever;", functions=".func forever { call forever; membar.cta; }")
    assert result.code == STACK_ERROR
    assert "stack overflow (cudaLimitStackSize" in result.log


def test_deadlock_says_where_threads_stand(run):
    result = run("setp.lt.u32 p, t, 32; @p bra first;\nbar.sync 2; ret;\nfirst: bar.sync 1;", block=96)
    assert result.code == TIMEOUT
    assert "deadlock in kernel kernel, block (0,0,0)" in result.log
    assert f"threads 0-31 wait at the barrier at {result.place('bar.sync 1')}" in result.log
    assert f"threads 32-95 wait at the barrier at {result.place('bar.sync 2')}" in result.log


ENDLESS = {
    "empty": "again: bra again;",
    "counting": "mov.u32 r0, 0; again: add.u32 r0, r0, 2; setp.ne.u32 p, r0, t; @p bra again; st.u32 [mine], r0;",
    "with a barrier": "again: bar.sync 0; bra again;",
    "polling": "again: ld.volatile.u32 r0, [data]; setp.eq.u32 p, r0, 0; @p bra again;",
}


@pytest.mark.parametrize("body", ENDLESS.values(), ids=ENDLESS)
def test_timeout_ends_an_endless_kernel(run, body):
    result = run(body, grid=3, block=64, timeout=0.1)
    assert result.code == TIMEOUT
    assert "kernel kernel ran past the timeout of 0.1 s" in result.log


def test_strands_with_different_pasts_are_no_fault_at_an_aligned_instruction(run):
    result = run("""ld.global.u32 r3, [mine]; add.u32 r3, r3, t; setp.lt.u32 p, r3, 16; mov.u32 r0, 1; @p bra other;
        st.volatile.global.u32 [data+1024], 1; bra join;
        other: ld.volatile.global.u32 r1, [data+1024]; setp.eq.u32 q, r1, 0; @q bra other; mov.u32 r0, 2;
        join: movmatrix.sync.aligned.m8n8.trans.b16 r2, t; movmatrix.sync.aligned.m8n8.trans.b16 r2, r2;
        mad.lo.u32 r2, r0, 100, r2; st.global.u32 [mine], r2;""")
    assert result.code == 0, result.log
    assert list(result.data[:32]) == [t + (200 if t < 16 else 100) for t in range(32)]
