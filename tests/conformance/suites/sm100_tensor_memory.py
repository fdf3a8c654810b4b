"""tcgen05, for one block and for pairs. NOT RECORDED ON A GPU: the references follow the PTX ISA, with every sum exact.

Each kernel fills COLUMNS columns of tensor memory, does its work, and reads them all back. A product's flags are:

    mM, nN             its shape; pair, ws and sp choose the instruction
    tmem               A is in tensor memory
    amnN, bmnN, akN…   A or B is MN-major or K-major, with a swizzle of N bytes; tf32's MN-major one has atoms of 32
    bytes upper              D starts at lane 16 fresh, halved      D is not added, or a quarter of it is nega, masked
    A is negated; some lanes are disabled columns            .ws has a zero-column mask and a shift idN
    the scales start at byte N
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np
from _formats import FORMATS, in_pairs
from _hopper_kernel import CLUSTER_SYNC, Kernel, swizzled, wait
from _hopper_wgmma import listed, whole_numbers
from _isa_form import Spelling, expand
from case import Case, integers

COLUMNS = 128
A_AT, METADATA_AT, A_SCALES_AT, B_SCALES_AT = 96, 104, 112, 120
TILE = 32 * 1024
THREAD = np.arange(128)[:, None]

MOVES = "{ld,st}.{32x32b.x4,16x32bx2.x4,16x64b.x4,16x128b.x16,16x256b.x2,16x256b.x8}{,-pack}{,-upper}"
COPIES = """
    {128x256b,128x128b,4x256b,64x128b.warpx2::02_13,64x128b.warpx2::01_23,32x128b.warpx4}{-k0,-k64-pair}
    128x256b.b8x16.{b6x16_p32,b4x16_p64}-k128
"""
PRODUCTS = """
    f16.f32.f16.f16-{m128-n8,m128-n72-ak128-bk64,m64-n24,m64-n40-upper-tmem,m128-n32-tmem-nega}
    f16.f32.bf16.bf16-m128-n64-{amn0-bmn0,amn128-bmn32,amn64-bmn128,fresh,halved,masked}
    f16.f16.f16.f16-{m128-n16,m64-n16-halved} tf32.f32.tf32.tf32-m128-n64-{ak32-bk128,amn128-bmn128,tmem}
    i8.s32.{s8.u8,u8.s8}-m128-n32-{bk32,amn64-bmn32} f8f6f4.f16.e4m3.e5m2-m64-n16
    f8f6f4.f32.{e4m3.e2m1,e2m3.e3m2,e2m1.e5m2}-m128-n32-{ak128-bk128,tmem,amn128-bmn32}
    f16.f32.f16.f16-pair-{m256-n48,m256-n64-bmn64-masked,m128-n96-ak128,m128-n32-tmem,m128-n32-sp,m256-n32-sp-tmem}
    f16.f32.f16.f16-ws-{m32-n128,m64-n64-tmem,m128-n64,m32-n128-columns,m128-n64-columns-bmn0,m64-n128-sp}
    {f16.f32.bf16.bf16,tf32.f32.tf32.tf32,i8.s32.s8.s8,f8f6f4.f32.e3m2.e4m3}-sp-{m128-n16-bk64,m64-n16-upper}
    mxf8f6f4.f32.{e4m3.e4m3,e2m1.e2m3}-m128-n80-{id0,id3-tmem,id1-sp} mxf8f6f4.f32.e5m2.e4m3-pair-m256-n96-id2
    mxf4.f32.e2m1.e2m1-{m128-n40-id2,m128-n16-sp,pair-m256-n64,pair-m128-n128} mxf4nvf4.f32.e2m1.e2m1-m128-n64{,-tmem}
"""


def kernel(cells: np.ndarray, work: str, tile: np.ndarray | None = None, extra: np.ndarray | None = None) -> Kernel:
    """`cells` has each block's tensor memory. The work finds its address in %r8, the warp's quarter in %r9 and the
    tile's descriptor in %x8. Further registers come from `extra` and are returned after the cells.
    """
    blocks, spare = len(cells), 0 if extra is None else extra.shape[1]
    group, sync = f"cta_group::{blocks}", CLUSTER_SYNC if blocks == 2 else "bar.sync 0;"
    sync = f"tcgen05.fence::before_thread_sync; {sync} tcgen05.fence::after_thread_sync;"
    body = f"""
        setp.lt.u32 %p0, %thread, 32; @%p0 tcgen05.alloc.{group}.sync.aligned.shared::cta.b32 [first], 32;
        @%p0 tcgen05.alloc.{group}.sync.aligned.shared::cta.b32 [second], {COLUMNS};
        @%p0 tcgen05.relinquish_alloc_permit.{group}.sync.aligned; {sync}
        ld.shared.b32 %r8, [second]; and.b32 %r9, %thread, 96; mad.lo.u32 %r9, %r9, 65536, %r8;
        tcgen05.st.sync.aligned.32x32b.x{COLUMNS}.b32 [%r9], {listed("i", 0, COLUMNS)}; tcgen05.wait::st.sync.aligned;
        {"".join(f"mov.b32 %o{k}, %i{k};" for k in range(COLUMNS, COLUMNS + spare))} {sync}
    """
    if tile is not None:
        told = ", 3" if blocks == 2 else ""
        work = f"""
            bfe.u32 %r0, %tile, 4, 14; cvt.u64.u32 %x8, %r0; or.b64 %x8, %x8, {1 << 46};
            setp.ne.u32 %p1, %row, 0; @%p1 bra ISSUED; {work}
            tcgen05.commit.{group}.mbarrier::arrive::one.shared::cluster{told and ".multicast::cluster"}.b64
            [%bar]{told};
            ISSUED: {wait()} tcgen05.fence::after_thread_sync;
        """
    body += f"""
        {work} tcgen05.ld.sync.aligned.32x32b.x{COLUMNS}.b32 {listed("o", 0, COLUMNS)}, [%r9];
        tcgen05.wait::ld.sync.aligned; {sync} ld.shared.b32 %r0, [first];
        @%p0 tcgen05.dealloc.{group}.sync.aligned.b32 %r8, {COLUMNS};
        @%p0 tcgen05.dealloc.{group}.sync.aligned.b32 %r0, 32;
    """
    inputs = cells.reshape(-1, COLUMNS) if extra is None else np.hstack([cells[0], extra])
    return Kernel(
        body,
        {"results": "u32"},
        tile,
        inputs=inputs,
        results=COLUMNS + spare,
        barriers=(1,),
        grid=blocks,
        cluster=2 if blocks == 2 else None,
        declarations=".shared .align 4 .b32 first; .shared .align 4 .b32 second;",
        target="sm_100a",
    )


def noise(name: str, *shape: int) -> np.ndarray:
    return integers(name, shape, 0, 2**32, np.uint32)


def posed(name: str, pose: Callable[[Spelling, str], tuple[Kernel, np.ndarray]]) -> Case:
    s = Spelling.parse(name.partition(".")[2])
    return Case(
        name,
        lambda device: pose(s, name)[0](device),
        reference=lambda: {"results": (want := pose(s, name)[1]).reshape(-1, want.shape[-1])},
    )


def move(s: Spelling, name: str) -> tuple[Kernel, np.ndarray]:
    direction, shape, repeats = s.words
    count = int(repeats[1:]) * {"16x128b": 2, "16x256b": 4}.get(shape, 1)
    t, r, upper = THREAD % 32, np.arange(count), 16 * (s.has("upper") and shape != "32x32b")
    lane, word = {
        "32x32b": (t, r),
        "16x32bx2": (t % 16, r),
        "16x64b": (t // 4 + t % 2 * 8, 2 * r + t // 2 % 2),
        "16x128b": (t // 4 + r % 2 * 8, r // 2 * 4 + t % 4),
        "16x256b": (t // 4 + r // 2 % 2 * 8, r // 4 * 8 + t % 4 * 2 + r % 2),
    }[shape]
    split = 24 if shape == "16x32bx2" else 0
    lane, column = lane + upper + THREAD // 32 * 32, word * (1 + s.has("pack")) + t // 16 * split
    cells, registers = noise(name, 1, 128, COLUMNS), noise(f"{name} registers", 128, count)
    after, loaded = cells[0].copy(), registers
    place = f"[%r9+{upper << 16}]" + (f", {split}" if split else "")
    if direction == "ld":
        loaded = after[lane, column] & 0xFFFF | after[lane, column + 1] << 16 if s.has("pack") else after[lane, column]
        operands = f"{'.pack::16b' * s.has('pack')}.b32 {listed('o', COLUMNS, count)}, {place}"
    else:
        after[lane, column] = registers & 0xFFFF if s.has("pack") else registers
        if s.has("pack"):
            after[lane, column + 1] = registers >> 16
        operands = f"{'.unpack::16b' * s.has('pack')}.b32 {place}, {listed('o', COLUMNS, count)}"
    work = f"tcgen05.{direction}.sync.aligned.{shape}.{repeats}{operands}; tcgen05.wait::{direction}.sync.aligned;"
    return kernel(cells, work, extra=registers), np.hstack([after, loaded])


def lay_out(tile: np.ndarray, start: int, lines: np.ndarray, span: int, across: bool, wide_atoms: bool = False) -> int:
    """Puts lines of bytes into a block's tile, and gives their descriptor relative to the tile's."""
    line, byte = np.arange(len(lines))[:, None], np.arange(lines.shape[1])
    group, width = 4 if wide_atoms else 8, span or 16
    between_groups = group * width
    between_spans = between_groups * -(-len(lines) // group)
    at = start + line // group * between_groups + line % group * width + byte // width * between_spans + byte % width
    tile[at ^ (at >> 7 & 3) << 5 if wide_atoms else swizzled(at, span)] = lines
    leading, stride = (between_groups, between_spans) if across and not span else (between_spans, between_groups)
    mode = 1 if wide_atoms else {0: 0, 128: 2, 64: 4, 32: 6}[span]
    return start >> 4 | leading >> 4 << 16 | stride >> 4 << 32 | mode << 61


def padded(codes: np.ndarray, bits: int) -> np.ndarray:
    """Each 16 codes packed at the start of 16 bytes."""
    stream = (codes[..., None] >> np.arange(bits) & 1).reshape(len(codes), -1, 16 * bits).astype(np.uint8)
    packed = np.packbits(stream, axis=-1, bitorder="little")
    return np.pad(packed, ((0, 0), (0, 0), (0, 16 - 2 * bits)), constant_values=0xA5).reshape(len(codes), -1)


def copy(s: Spelling, name: str) -> tuple[Kernel, np.ndarray]:
    blocks, (rows, bits) = 1 + s.has("pair"), map(int, s.words[0][:-1].split("x"))
    narrow = int(s.words[-1][1]) if s.has("b8x16") else 8
    cells, tile = noise(name, blocks, 128, COLUMNS), np.zeros((blocks, TILE), np.uint8)
    after, lanes = cells.copy(), np.arange(0, 128, 32) if rows == 4 else np.arange(128)
    source = lanes // 64 * 32 + lanes % 32 if s.has("warpx2::01_23") else np.arange(len(lanes)) % rows
    for block in range(blocks):
        codes = integers(f"{name} {block}", (rows, bits // 8), 0, 2**narrow, np.uint8)
        descriptor = lay_out(tile[block], 0, padded(codes, narrow), s.number("k"), False)
        after[block, lanes, 8 : 8 + bits // 32] = (codes << 2 * (narrow == 4)).view(np.uint32)[source]
    work = f"add.u64 %x1, %x8, {descriptor}; tcgen05.cp.cta_group::{blocks}.{s.op} [%r8+8], %x1;"
    return kernel(cells, work, tile), after


def shift(s: Spelling, name: str) -> tuple[Kernel, np.ndarray]:
    cells = noise(name, 1, 128, COLUMNS)
    after = cells.copy()
    after[0, 64:95, 16:24] = cells[0, 65:96, 16:24]
    work = f"tcgen05.shift.cta_group::1.down [%r8+{64 << 16 | 16}];"
    return kernel(cells, work, np.zeros((1, 16), np.uint8)), after


TYPE_CODES = {"f16": 0, "bf16": 1, "tf32": 2, "u8": 0, "s8": 1, "e4m3": 0, "e5m2": 1, "e2m3": 3, "e3m2": 4, "e2m1": 5}
KINDS_K = {"tf32": 8, "f16": 16, "mxf4": 64, "mxf4nvf4": 64}
SCALES = {"mxf8f6f4": (1, "block32"), "mxf4": (2, "scale_vec::2X"), "mxf4nvf4": (4, "block16")}
ZERO_COLUMNS = 1 << 39 | 2 << 40 | 3 << 48 | 0b0011 << 32 | 0x01020100 | 2 << 56  # the manual's last example
MASKS = ("1110000", "1100001", "0011100", "0001110")


@dataclass(frozen=True)
class Product:
    s: Spelling
    name: str

    def __getattr__(self, flag: str) -> bool:
        return self.s.has(flag)

    def span(self, side: str) -> tuple[int, bool]:
        across = self.s.number(f"{side}mn", -1) >= 0
        return self.s.number(f"{side}mn" if across else f"{side}k"), across

    def as_bytes(self, codes: np.ndarray, type: str, in_tmem: bool = False) -> np.ndarray:
        if self.s.words[0].startswith("mxf4"):
            return np.ascontiguousarray(in_pairs(codes))
        if type in ("e2m1", "e2m3", "e3m2"):
            return codes << 2 * (type == "e2m1") if in_tmem else padded(codes, 4 if type == "e2m1" else 6)
        return np.ascontiguousarray(codes).view(np.uint8)

    def share(self, tile: np.ndarray, side: str, codes: np.ndarray, type: str) -> int:
        span, across = self.span(side)
        lines = self.as_bytes(codes.T if across else codes, type)
        return lay_out(tile, 0 if side == "a" else TILE // 2, lines, span, across, across and type == "tf32")

    def spread(self, kept: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The whole of a sparse A, and a nibble of metadata for each four units of a row."""
        wide, pairs = self.s.words[0] == "tf32", self.s.words[0].startswith("mxf4")
        choices = np.array([0b0100, 0b1110] if wide else [0b0100, 0b1000, 0b1100, 0b1001, 0b1101, 0b1110])
        units = kept.reshape(len(kept), -1, 1 + pairs)
        nibbles = choices[integers(f"{self.name} metadata", (len(kept), units.shape[1] // (2 - wide)), 0, len(choices))]
        start = np.arange(nibbles.shape[1])
        places = (
            2 * start + (nibbles == 0b1110)
            if wide
            else np.stack([4 * start + nibbles % 4, 4 * start + nibbles // 4], -1)
        )
        full = np.zeros((len(kept), 2 * units.shape[1], 1 + pairs), kept.dtype)
        full[np.arange(len(kept))[:, None], places.reshape(len(kept), -1)] = units
        return full.reshape(len(kept), -1), nibbles

    def pose(self) -> tuple[Kernel, np.ndarray]:
        s, name, (kind, d_type, a_type, b_type) = self.s, self.name, self.s.words
        m, n, blocks, k = s.number("m"), s.number("n"), 1 + self.pair, KINDS_K.get(kind, 32) * (1 + self.sp)
        a, left = whole_numbers(f"{name} a", a_type, (m, k // (1 + self.sp)), 2)
        b, right = whole_numbers(f"{name} b", b_type, (n + 8 * self.columns, k), 2)
        c, start = whole_numbers(f"{name} c", d_type, (m, n), 9)
        left, nibbles = self.spread(left) if self.sp else (left, None)

        # Each lane's row, and its first column of B.
        rows, lanes = m // blocks, np.arange(128)
        if rows == 64 and not self.ws and (self.sp or not self.pair):
            lanes, row, width = lanes[lanes // 16 % 2 == self.upper], np.arange(64), n
            first = 0 * row
        else:
            row, width = lanes % rows, n * rows // 128
            first = lanes // rows * width
        columns = first[:, None] + np.arange(width)
        if self.columns:
            used = [MASKS[column // width][column % width % 7] == "0" for column in range(n)]
            right = right[2 : n + 2] * np.array(used)[:, None]

        cells, tile = noise(name, blocks, 128, COLUMNS), np.zeros((blocks, TILE), np.uint8)
        count, vector = SCALES.get(kind, (0, ""))
        if count:
            powers = [integers(f"{name} {side} scales", (size, 4), -1, 2) for side, size in (("a", m), ("b", n))]
            codes = [FORMATS["e4m3"].encode(2.0**p) if count == 4 else (p + 127).astype(np.uint8) for p in powers]
            scale_a, scale_b = (np.repeat(2.0 ** p[:, s.number("id") :][:, :count], k // count, 1) for p in powers)
            left, right = left * scale_a, right * scale_b
        d = (-1) ** self.nega * left @ right.T + (0 if self.fresh else start / 4 if self.halved else start)
        d = d.astype(np.int32).view(np.uint32) if d_type == "s32" else FORMATS[d_type].encode(d + 0.0)
        disabled = noise(f"{name} mask", 4 * blocks) * self.masked

        after = cells.copy()
        for block in range(blocks):
            own, mine = cells[block], block * rows + row
            a_operand = self.share(tile[block], "a", a[block * rows :][:rows], a_type)
            b_operand = self.share(tile[block], "b", np.split(b, blocks)[block], b_type)
            own[lanes, :width] = c.view(f"u{c.itemsize}")[mine[:, None], columns]
            own[lanes, A_AT : A_AT + 8] = self.as_bytes(a, a_type, True).view(np.uint32)[mine]
            if self.sp:
                words = in_pairs(nibbles.astype(np.uint8))[mine]
                if words.shape[1] == 4:  # a word has half of one row, and the same half of the row eight below
                    words = words.reshape(-1, 2, 8, 2, 2).transpose(0, 3, 2, 1, 4).reshape(-1, 4)
                own[lanes, METADATA_AT : METADATA_AT + words.shape[1] // 4] = np.ascontiguousarray(words).view(
                    np.uint32
                )
            for quarter in range(4 if count else 0):
                i, j = np.arange(rows), np.arange(width)
                own[32 * quarter + i % 32, A_SCALES_AT + i // 32] = codes[0].view(np.uint32)[block * rows + i, 0]
                own[32 * quarter + j % 32, B_SCALES_AT + j // 32] = codes[1].view(np.uint32)[first[32 * quarter] + j, 0]
            after[block] = own
            enabled = disabled[4 * block + lanes // 32] >> lanes % 32 & 1 == 0
            after[block, lanes[enabled], :width] = d[mine[:, None], columns][enabled]

        codes = [1, 1] if kind.startswith("mxf4") else [TYPE_CODES[a_type], TYPE_CODES[b_type]]
        descriptor = self.sp << 2 | codes[0] << 7 | codes[1] << 10 | self.nega << 13 | n >> 3 << 17 | m >> 4 << 24
        descriptor |= self.span("a")[1] << 15 | self.span("b")[1] << 16
        if count:
            descriptor |= s.number("id") << 4 | s.number("id") << 29 | (count != 4) << 23
        else:
            descriptor |= ("f16", "f32", "s32").index(d_type) << 4
        lane = self.upper * 16 << 16
        operands = [f"[%r8+{lane}]", f"[%r8+{lane + A_AT}]" if self.tmem else "%x1", "%x2"]
        operands += [f"[%r8+{lane + METADATA_AT}]"] * self.sp + [str(descriptor)]
        operands += [f"[%r8+{A_SCALES_AT}]", f"[%r8+{B_SCALES_AT}]"] * bool(count)
        operands += ["{" + ", ".join(map(str, disabled)) + "}"] * self.masked + ["%p2"]
        operands += ["2"] * self.halved + ["%x3"] * self.columns
        op = f"tcgen05.mma{'.ws' * self.ws}{'.sp' * self.sp}.cta_group::{blocks}.kind::{kind}"
        work = f"""
            add.u64 %x1, %x8, {a_operand}; add.u64 %x2, %x8, {b_operand}; mov.b64 %x3, {ZERO_COLUMNS};
            setp.{"ne" if self.fresh else "eq"}.u32 %p2, %row, 0; {op}{vector and ".block_scale."}{vector}
            {", ".join(operands)};
        """
        return kernel(cells, work, tile), after


def cases() -> Iterator[Case]:
    yield from (posed(f"move.{text}", move) for text in expand(MOVES))
    yield from (posed(f"cp.{text}", copy) for text in expand(COPIES))
    yield posed("shift.down", shift)
    yield from (posed(f"mma.{text}", lambda s, name: Product(s, name).pose()) for text in expand(PRODUCTS))
