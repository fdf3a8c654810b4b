"""What conformance cases cannot hold: late results, faults, and forms for other targets than a suite's."""

import json
import subprocess

import numpy as np
import pytest
from conftest import MODULE

HOPPER = {"header": ".version 8.8 .target sm_90a", "arch": 90, "block": 128}
BLACKWELL = {"header": ".version 8.8 .target sm_100a", "arch": 100, "block": 128}
ILLEGAL_ADDRESS, ILLEGAL_INSTRUCTION = 700, 715

# Every element of the tile is an f16 of 1, and d0 describes a matrix there. So each sum of a product is 16.
TILE = ".shared .align 1024 .b8 tile[512]; .shared .align 8 .b64 done; .shared .b32 cells;"
FILL = """
    mov.u32 r0, tile; mad.lo.u32 r1, t, 4, r0; st.shared.b32 [r1], 0x3c003c00; fence.proxy.async; bar.sync 0;
    bfe.u32 r0, r0, 4, 14; cvt.u64.u32 d0, r0;
"""
WGMMA = f"""{FILL}
    mov.b32 r4, 0; mov.b32 r5, 0; mov.b32 r6, 0; mov.b32 r7, 0; wgmma.fence.sync.aligned;
    wgmma.mma_async.sync.aligned.m64n8k16.f32.f16.f16 {{r4, r5, r6, r7}}, d0, d0, 1, 1, 1, 0, 0;
"""
COMMIT, WAIT = "wgmma.commit_group.sync.aligned;", "wgmma.wait_group.sync.aligned {};"
KEEP = "cvt.rzi.u32.f32 r4, r4; st.global.u32 [mine], r4;"


@pytest.mark.parametrize(
    ("between", "expected"),
    [
        (COMMIT + WAIT.format(0), 16),
        (COMMIT + COMMIT + WAIT.format(1), 16),
        (COMMIT, 0),
        (WAIT.format(0), 0),
        (COMMIT + WAIT.format(1), 0),
        (COMMIT + "st.shared.b32 [r1], 0x40004000; bar.sync 0;" + WAIT.format(0), 64),
    ],
)
def test_wgmma_is_performed_at_its_wait(run, between, expected):
    result = run(WGMMA + between + KEEP, functions=TILE, **HOPPER)
    assert result.code == 0 and (result.data[:128] == expected).all()


def test_wgmma_needs_a_whole_warpgroup(run):
    result = run(WGMMA, functions=TILE, **HOPPER | {"block": 96})
    assert result.code == ILLEGAL_INSTRUCTION
    assert "whole warpgroup" in result.log and result.place("wgmma.mma_async") in result.log


def allocate(columns=32):
    return f"""
        setp.lt.u32 p, t, 32; setp.eq.u32 q, t, 0; @q mbarrier.init.shared.b64 [done], 1;
        @p tcgen05.alloc.cta_group::1.sync.aligned.shared::cta.b32 [cells], {columns};
        {FILL} ld.shared.b32 r2, [cells];
    """


def product(descriptor=1 << 4 | 1 << 17 | 8 << 24, group=1):
    return f"""
        @q tcgen05.mma.cta_group::{group}.kind::f16 [r2], d0, d0, {descriptor}, 0;
        @q tcgen05.commit.cta_group::1.mbarrier::arrive::one.shared::cluster.b64 [done];
    """


AWAIT = "{ .reg .pred over; again: mbarrier.try_wait.parity.shared.b64 over, [done], 0; @!over bra again; }"
LOAD = "tcgen05.ld.sync.aligned.32x32b.x1.b32 {{r4}}, [r2+{}];"
STORE = "mov.b32 r5, 0x40e00000; tcgen05.st.sync.aligned.32x32b.x1.b32 [r2], {r5};"
FREE = "bar.sync 0; @p tcgen05.dealloc.cta_group::1.sync.aligned.b32 r2, 32;"


@pytest.mark.parametrize(
    ("work", "expected"),
    [(product() + AWAIT, 16), (product(), 0), (STORE + "tcgen05.wait::st.sync.aligned;", 7), (STORE, 0)],
)
def test_tensor_memory_is_written_at_the_wait(run, work, expected):
    result = run(allocate() + work + LOAD.format(0) + KEEP + FREE, functions=TILE, **BLACKWELL)
    assert result.code == 0 and (result.data[:128] == expected).all()


def findings(tmp_path, body, target):
    """The kind of each finding of `check`, with the opcodes of its events."""
    ptx, report = tmp_path / "module.ptx", tmp_path / "findings.json"
    ptx.write_text(MODULE.format(header=target["header"], functions=TILE, body=body))
    check = ["softwarp", "check", "--arch", str(target["arch"]), "--json", report, "--"]
    launch = ["softwarp", "launch", ptx, "kernel", "--grid", "1", "--block", "128", "zeros:u32:128"]
    assert "no kernel" not in subprocess.run([*check, *launch], capture_output=True, text=True, timeout=60).stderr
    return [
        (finding["kind"], *(".".join(event["instruction"].split(".")[:2]) for event in finding["events"]))
        for finding in json.loads(report.read_text())["findings"]
    ]


OVERWRITE = "bar.sync 0; st.shared.b32 [r1], 0;"
UNFENCED = "fence.proxy.async;", ""
STORED = STORE + "tcgen05.wait::st.sync.aligned; bar.sync 0;"
READ = LOAD.format(0) + KEEP + FREE


@pytest.mark.parametrize(
    ("target", "mended", "fault", "expected"),
    [
        (HOPPER, WGMMA + COMMIT + WAIT.format(0) + KEEP, (WAIT.format(0), ""), ("cvt.rzi", "wgmma.mma_async")),
        (
            HOPPER,
            WGMMA + COMMIT + WAIT.format(0) + OVERWRITE + WAIT.format(0) + KEEP,
            (WAIT.format(0), ""),
            ("st.shared", "wgmma.mma_async"),
        ),
        (HOPPER, WGMMA + COMMIT + WAIT.format(0) + KEEP, UNFENCED, ("wgmma.mma_async", "st.shared")),
        (BLACKWELL, allocate() + product() + AWAIT + READ, (AWAIT, ""), ("tcgen05.ld", "tcgen05.mma")),
        (
            BLACKWELL,
            allocate() + product() + AWAIT + OVERWRITE + AWAIT + READ,
            (AWAIT, ""),
            ("st.shared", "tcgen05.mma"),
        ),
        (BLACKWELL, allocate() + product() + AWAIT + READ, UNFENCED, ("tcgen05.mma", "st.shared")),
        (
            BLACKWELL,
            allocate() + STORED + product() + AWAIT + READ,
            ("tcgen05.wait::st.sync.aligned;", ""),
            ("tcgen05.mma", "tcgen05.st"),
        ),
    ],
    ids=lambda value: "-".join(value) if isinstance(value, tuple) and value[1] else "",
)
def test_check_finds_a_missing_wait_or_fence(tmp_path, target, mended, fault, expected):
    assert findings(tmp_path, mended, target) == []
    assert expected in [finding[1:3] for finding in findings(tmp_path, mended.replace(*fault, 1), target)]


@pytest.mark.parametrize(
    ("body", "code", "message", "line"),
    [
        (allocate(48), ILLEGAL_INSTRUCTION, "not 48", "tcgen05.alloc"),
        (allocate() + LOAD.format(32) + KEEP, ILLEGAL_ADDRESS, "columns 32 to 32", "tcgen05.ld"),
        (allocate() + LOAD.format(32 << 16) + KEEP, ILLEGAL_ADDRESS, "names lane 32", "tcgen05.ld"),
        (allocate() + product(1 << 4 | 5 << 17 | 8 << 24), ILLEGAL_ADDRESS, "D lies in columns 0 to 39", "tcgen05.mma"),
        (allocate() + product(1 << 4 | 1 << 17 | 6 << 24), ILLEGAL_INSTRUCTION, "shape 96 x 8", "tcgen05.mma"),
        (allocate() + product(2 << 4 | 1 << 17 | 8 << 24), ILLEGAL_INSTRUCTION, "type of D", "tcgen05.mma"),
        (allocate() + product(1 << 4 | 2 << 17 | 8 << 24, 2), ILLEGAL_INSTRUCTION, "even number", "tcgen05.mma"),
        (allocate() + FREE + FREE, ILLEGAL_ADDRESS, "what is freed", "tcgen05.dealloc"),
        ("tcgen05.relinquish_alloc_permit.cta_group::1.sync.aligned;" + allocate(), 715, "permit", "tcgen05.alloc"),
    ],
)
def test_misuse_of_tensor_memory_names_its_line(launch, body, code, message, line):
    result = launch(body, functions=TILE, **BLACKWELL)
    assert result.code == code and message in result.log and result.place(line) in result.log


def test_tensor_memory_must_be_freed(run):
    result = run(allocate(), functions=TILE, **BLACKWELL)
    assert result.code != 0 and "32 columns of tensor memory that no tcgen05.dealloc has freed" in result.log


def test_an_allocation_waits_for_room(run):
    body = f"""{allocate(512)} bar.sync 0;
        @p tcgen05.alloc.cta_group::1.sync.aligned.shared::cta.b32 [cells], 32;
        sub.u32 r3, t, 96; setp.lt.u32 q, r3, 32; @q tcgen05.dealloc.cta_group::1.sync.aligned.b32 r2, 512;
        {FREE} st.global.u32 [mine], 1;
    """
    result = run(body, functions=TILE, **BLACKWELL)
    assert result.code == 0 and result.data.sum() == 128


def test_a_load_reduces(run):
    body = f"""{allocate()} sub.s32 r5, 64, t; mov.b32 r6, -100; mov.b32 r7, 40;
        tcgen05.st.sync.aligned.32x32b.x4.b32 [r2], {{t, r5, r6, r7}}; tcgen05.wait::st.sync.aligned;
        tcgen05.ld.red.sync.aligned.32x32b.x4.max.s32 {{r4, r5, r6, r7}}, r3, [r2];
        add.s32 r3, r3, r6; st.global.u32 [mine], r3; {FREE}
    """
    result = run(body, functions=TILE, header=".version 8.8 .target sm_103f", arch=103, block=128)
    assert result.data[:128].view(np.int32).tolist() == [max(t, 64 - t, 40) - 100 for t in range(128)]


def f32(value):
    return f"0f{np.float32(value).view(np.uint32):08x}"


def halves(low, high):
    return int(np.float16([low, high]).view(np.uint32)[0])


FOUR = f"{{{f32(1.25)}, {f32(-2.5)}, {f32(100)}, {f32(np.nan)}}}"
# Each leaves its result in r0, h0 or the byte b. r1 and h1 are set first.
NUMBERS = [
    (f"cvt.rs.f16x2.f32 r0, {f32(1 + 2**-11)}, {f32(1 + 2**-11)}, 0x10000fff", 0, 0x3C013C00),
    (f"cvt.rs.f16x2.f32 r0, {f32(1e6)}, {f32(-(2**-26))}, 0x1800", 0, 0x7C008001),
    (f"cvt.rs.relu.satfinite.bf16x2.f32 r0, {f32(np.inf)}, {f32(-1)}, -1", 0, 0x7F7F0000),
    (f"cvt.rs.satfinite.e2m1x4.f32 h0, {FOUR}, 0", 0, 0x2C77),
    (f"cvt.rs.satfinite.e2m1x4.f32 h0, {FOUR}, -1", 0, 0x3D77),
    (f"cvt.rs.satfinite.e4m3x4.f32 r0, {FOUR}, 0", 0, 0x3AC26C7F),
    (f"cvt.rs.satfinite.e4m3x4.f32 r0, {FOUR}, -1", 0, 0x3AC26D7F),
    (f"cvt.rs.relu.satfinite.e3m2x4.f32 r0, {FOUR}, 0", 0, 0x0D001F1F),
    ("cvt.rn.satfinite.e2m1x2.f16x2 b, r1", halves(2.5, -0.75), 0xA4),
    ("cvt.rn.satfinite.e2m3x2.bf16x2 h0, r1", 0x3FC0C120, 0x0C3F),
    ("cvt.rn.satfinite.e5m2x2.bf16x2 h0, r1", 0x3FC07F80, 0x3E7B),
    ("cvt.rn.bf16x2.e4m3x2 r0, h1", 0x7EB8, 0x43E0BF80),
    ("cvt.rn.scaled::n2::ue8m0.bf16x2.e3m2x2 r0, h1, 0x807e", 0x0C2C, 0x4000BF00),
    (f"cvt.rp.ue8m0x2.f32 h0, {f32(2**-127 * 1.5)}, {f32(-3e38)}", 0, 0x01FF),
    (f"cvt.rp.satfinite.ue8m0x2.f32 h0, {f32(np.nan)}, {f32(np.inf)}", 0, 0xFFFE),
    (f"cvt.rn.satfinite.s2f6x2.f32 h0, {f32(2.5 / 64)}, {f32(-9)}", 0, 0x0280),
    (f"cvt.rn.satfinite.relu.scaled::n2::ue8m0.s2f6x2.f32 h0, {f32(6)}, {f32(-1)}, 0x817f", 0, 0x6000),
    ("cvt.rn.scaled::n2::ue8m0.bf16x2.s2f6x2 r0, h1, 0x817f", 0x60C0, 0x40C0BF80),
    (f"cvt.rn.satfinite.tf32.f32 r0, {f32(np.inf)}", 0, 0x7F7FE000),
    (f"sub.rz.sat.f32.bf16 r0, h1, {f32(2**-30)}", 0x3F80, 0x3F7FFFFF),
]


def test_blackwells_conversions(run):
    body = ".reg .b16 h<2>; .reg .b8 b;"
    for index, (text, source, _) in enumerate(NUMBERS):
        widening = {"r0,": "", "h0,": "cvt.u32.u16 r0, h0;", "b,": "cvt.u32.u8 r0, b;"}[text.split()[1]]
        body += f"add.u32 r1, t, {source}; cvt.u16.u32 h1, r1; {text}; {widening} st.u32 [data+{4 * index}], r0;\n"
    result = run(body, block=1, header=".version 9.2 .target sm_100a", arch=100)
    assert {text: hex(word) for (text, *_), word in zip(NUMBERS, result.data, strict=False)} == {
        text: hex(word) for text, _, word in NUMBERS
    }


def test_a_wide_store_skips_its_sinks(run):
    body = """
        mad.wide.u32 d0, t, 32, data; st.global.v8.u32 [d0], {1, 2, 3, 4, 5, 6, 7, 8};
        ld.global.v8.u32 {r0, _, _, _, _, _, _, r1}, [d0]; st.global.v8.u32 [d0], {r1, _, _, t, _, _, _, r0};
    """
    assert run(body, **BLACKWELL).data[:1024].reshape(-1, 8).tolist() == [[8, 2, 3, t, 5, 6, 7, 1] for t in range(128)]
