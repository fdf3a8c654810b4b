"""How warps wait for each other, and which path a kernel takes for it."""

import numpy as np
import pytest

TIMEOUT = 702
BUTTERFLY = "".join(f"shfl.sync.bfly.b32 r1, r0, {reach}, 31, -1; add.u32 r0, r0, r1;" for reach in (16, 8, 4, 2, 1))
# Sums r0 over a block of 256 through `slots`, with no barrier after the reads.
BLOCK_SUM = f"""{BUTTERFLY} and.b32 r2, t, 31; shr.u32 r3, t, 5; setp.eq.u32 p, r2, 0; @p st.shared.u32 slots[r3], r0;
    bar.sync 0; mov.u32 r0, 0; setp.lt.u32 p, r2, 8; @p ld.shared.u32 r0, slots[r2]; {BUTTERFLY}"""


@pytest.mark.parametrize("shuffle", ["", 3])
def test_a_buffer_that_is_reused_with_no_barrier_gives_a_gpus_answer(run, shuffle):
    body = f".shared .b32 slots[8]; mov.u32 r0, 1; {BLOCK_SUM} {BLOCK_SUM} st.global.u32 [mine], r0;"
    assert (run(body, block=256, shuffle=shuffle).data[:256] == 256 * 256).all()


def test_so_does_one_that_is_reused_in_each_round_of_a_loop(run):
    result = run(
        f""".shared .b32 slots[8]; mov.u32 r4, 0; mov.u32 r5, 0; ld.global.u32 r6, [data]; add.u32 r6, r6, 5;
        again: add.u32 r0, r4, t; {BLOCK_SUM} add.u32 r5, r5, r0;
        add.u32 r4, r4, 1; setp.lt.u32 q, r4, r6; @q bra again; st.global.u32 [mine+4], r5;""",
        block=256,
    )
    assert (result.data[1:257] == sum(round + t for round in range(5) for t in range(256))).all()


def test_shared_memory_is_cleared_before_a_distant_atomic(run):
    result = run(
        """.shared .b32 bins[128]; st.shared.u32 bins[t], 0; ld.global.u32 r0, [mine]; sub.u32 r1, 127, t;
        add.u32 r1, r1, r0; mov.u32 r1, bins[r1]; atom.shared.add.u32 r2, [r1], 1; bar.sync 0;
        ld.shared.u32 r2, bins[t]; st.global.u32 [mine], r2;""",
        block=128,
    )
    assert (result.data[:128] == 1).all()


MBARRIER = """.shared .align 8 .b64 gate; setp.eq.u32 q, t, 0; @q mbarrier.init.shared.b64 [gate], {count}; bar.sync 0;
    mbarrier.arrive.shared.b64 _, [gate];
    wait: mbarrier.test_wait.parity.shared.b64 p, [gate], 0; {backoff} @!p bra wait;
    st.global.u32 [mine], 1;"""


@pytest.mark.parametrize("backoff", ["", "@!p nanosleep.u32 20;"])
def test_an_mbarrier_that_cannot_complete_is_a_deadlock(run, backoff):
    assert (run(MBARRIER.format(count=96, backoff=backoff), block=96).data[:96] == 1).all()
    result = run(MBARRIER.format(count=97, backoff=backoff), block=96)
    assert result.code == TIMEOUT
    assert "deadlock in kernel kernel" in result.log
    assert f"threads 0-95 wait for the mbarrier at {result.place('wait:')}" in result.log


def test_a_wait_that_gives_up_by_itself_is_no_deadlock(run):
    backoff = "add.u32 r7, r7, 1; setp.eq.or.u32 p, r7, 1000, p;"
    assert (run("mov.u32 r7, 0;" + MBARRIER.format(count=97, backoff=backoff), block=96).data[:96] == 1).all()


def test_polling_shared_memory_admits_no_further_blocks(run):
    result = run(
        """.shared .b32 flag; setp.eq.u32 q, t, 0; @q st.shared.u32 [flag], 0; mov.u32 r0, 0;
        @q atom.global.add.u32 r0, [data], 1; add.u32 r0, r0, 1; @q red.global.max.u32 [data+4], r0; bar.sync 0;
        shr.u32 r1, t, 5;
        wait: ld.volatile.shared.u32 r2, [flag]; setp.ne.u32 p, r2, r1; @p bra wait; bar.warp.sync -1;
        add.u32 r2, r1, 1; st.volatile.shared.u32 [flag], r2; add.u32 r1, r1, 2; setp.lt.u32 p, r1, 4000; @p bra wait;
        bar.sync 0; @q red.global.add.u32 [data], -1;""",
        grid=20,
        block=64,
        threads=1,
    )
    assert list(result.data[:2]) == [0, 1]


OWN_MEMORY = {
    "shared": "st.shared.u32 seen[t], r0; ld.shared.u32 r1, seen[t];",
    "generic": "cvta.shared.u64 d0, seen; st.u32 [d0], r0; ld.shared.u32 r1, [seen];",
    "global": "st.global.u32 [mine+4], r0; st.shared.u32 [seen], 0; ld.global.u32 r1, [mine+4];",
}


@pytest.mark.parametrize("passing", OWN_MEMORY.values(), ids=OWN_MEMORY)
def test_a_loop_that_polls_through_its_own_memory_gives_way(run, passing):
    result = run(
        f""".shared .b32 seen[64]; setp.eq.u32 q, t, 63; @q atom.global.exch.b32 r0, [data], 1;
        setp.ne.u32 q, t, 0; @q ret;
        wait: ld.volatile.global.u32 r0, [data]; {passing} setp.eq.u32 p, r1, 0; @p bra wait;""",
        block=64,
        timeout=10,
    )
    assert result.code == 0, result.log


# A lock that only the threads of block {taker} take, between barriers.
LOCKED = """.shared .b32 box[128]; st.shared.u32 box[t], id; bar.sync 0; setp.ne.u32 p, block, {taker}; @p bra past;
    take: atom.global.cas.b32 r0, [data+8192], 0, 1; setp.ne.u32 p, r0, 0; @p bra take;
    ld.volatile.global.u32 r1, [data+8196]; add.u32 r1, r1, 1; st.volatile.global.u32 [data+8196], r1;
    atom.global.exch.b32 r0, [data+8192], 0;
    past: xor.b32 r2, t, 127; ld.shared.u32 r3, box[r2]; bar.sync 0; st.shared.u32 box[t], r3; bar.sync 0;
    xor.b32 r2, t, 64; ld.shared.u32 r3, box[r2]; st.global.u32 [mine], r3;"""


@pytest.mark.parametrize("taker", [2, 99])
def test_only_a_wait_that_happens_leaves_the_fast_path(launch, taker):
    result = launch(LOCKED.format(taker=taker), grid=4, block=128, engine="jit", verbose=1)
    assert list(result.data[:512]) == list(np.arange(512) ^ 63)
    assert result.data[2049] == (128 if taker == 2 else 0)
    message = f"kernel kernel left the fast path at {result.place('take:')}, where a loop polls"
    assert result.log.count(message) == result.log.count("fast path") == (taker == 2)


def test_barriers_and_turns_stay_on_the_fast_path(launch):
    body = f".shared .b32 slots[8]; mov.u32 r0, 1; {BLOCK_SUM} {BLOCK_SUM} st.global.u32 [mine], r0;"
    result = launch(body, block=256, engine="jit", verbose=1)
    assert "compiled kernel" in result.log
    assert "fast path" not in result.log
