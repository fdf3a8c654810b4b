"""Compiled code runs many blocks in one go, and loads more bytes than active lanes ask for. Neither may show."""

import numpy as np
import pytest

PLACE = """mov.u32 r0, %tid.y; mov.u32 r1, %ctaid.y; mad.lo.u32 r0, r1, 2, r0; mov.u32 r1, %nctaid.x;
    mad.lo.u32 r0, r0, r1, block; mad.lo.u32 r0, r0, 24, t; mad.wide.u32 mine, r0, 4, data;"""
WAITS = {
    "none": "",
    "barrier": "bar.sync 0;",
    "count": "setp.eq.u32 p, t, 3; bar.red.popc.u32 r2, 0, p; mad.lo.u32 r0, r2, 3, r0; sub.u32 r0, r0, 6;",
    "in some blocks, a numbered one": "and.b32 r2, block, 7; setp.eq.u32 p, r2, 5; @p bar.sync 1, 64; bar.sync 0;",
    "after exits": "setp.gt.u32 p, t, 30; @p ret; bar.sync 0;",
}


@pytest.mark.parametrize("threads", [1, 2])
@pytest.mark.parametrize("wait", WAITS)
def test_each_block_of_a_grid_of_tiles_runs_once(run, wait, threads):
    body = f"{PLACE} {WAITS[wait]} ld.global.u32 r3, [mine]; add.u32 r3, r3, r0; st.global.u32 [mine], r3;"
    result = run(body, grid=(28, 3), block=(24, 2), launches=2, threads=threads)
    count = 28 * 3 * 48
    assert list(result.data) == [*range(0, 2 * count, 2), *[0] * (len(result.data) - count)]


def test_a_fault_names_its_block_in_the_middle_of_a_row(run):
    body = "setp.eq.u32 p, block, 77; @p mov.u64 data, 16; st.global.u32 [data], 0;"
    assert "block (77,0,0)" in run(body, grid=500, threads=1).log


@pytest.mark.parametrize("active", [0, 1, 9, 20])
@pytest.mark.parametrize(("type", "stride"), [("u8", 1), ("u16", 2), ("u16", 6), ("u32", 12)])
def test_lanes_that_do_not_load_may_point_past_shared_memory(run, type, stride, active):
    result = run(f""".shared .b8 box[1024]; mad.lo.u32 r0, t, 32, box+0; st.shared.v4.u32 [r0], {{-1, -1, -1, -1}};
        st.shared.v4.u32 [r0+16], {{-1, -1, -1, -1}}; bar.sync 0;
        ld.global.u32 r1, [data+4096]; add.u32 r1, r1, {active}; setp.lt.u32 p, t, r1;
        mad.lo.u32 r0, t, {stride}, box+{1024 - active * stride}; mov.u32 r2, 7; @p ld.shared.{type} r2, [r0];
        st.global.u32 [mine], r2;""")
    assert result.code == 0, result.log
    assert list(result.data[:32]) == list(np.where(np.arange(32) < active, 2 ** int(type[1:]) - 1, 7))
