"""What Blackwell added to bulk and tensor copies. It needs a device of compute capability 10.0.

NOT RECORDED ON A GPU: the references follow the PTX ISA.
"""

import ctypes as C
from collections.abc import Callable, Iterator

import numpy as np
from _hopper_cluster import TX
from _hopper_copy import DRAIN, coordinates
from _hopper_kernel import CLUSTER_SYNC, Kernel, TensorMap, expect, filler, random_bytes, swizzled, wait
from case import Case
from driver import Device

LOAD = "@%first cp.async.bulk.tensor.{}.global." + TX + " [%tile], [%map, {}], [%bar]{};"
STORE = "@%first cp.async.bulk.tensor.{}.global.shared::cta.bulk_group [%map, {}], [%tile];" + DRAIN
ROWS, PITCH = 24, 256
MATRIX = TensorMap("u8", (PITCH, ROWS), (128, 8))
Encoder = Callable[[Device, int], bytes]


def matrix() -> np.ndarray:
    return random_bytes("matrix", ROWS, PITCH)


def case(name: str, body: str, tile: np.ndarray, encode: Encoder | None, kept: str, want: np.ndarray, **more) -> Case:
    kernel = Kernel(body, {kept: "u8"}, tile, matrix(), barriers=(1,), map=MATRIX, target="sm_100a", **more)
    return Case(name, lambda device: kernel(device, encode), reference=lambda: {kept: want})


def load(name: str, mode: str, at: tuple[int, ...], encode: Encoder, count: int, want: np.ndarray, tail="") -> Case:
    setup, where = coordinates(at)
    body = setup + expect(count) + LOAD.format(mode, where, tail) + wait()
    return case(name, body, filler(1, want.size), encode, "tile", want.reshape(1, -1))


def encoder(call: str, type: int, sizes: tuple[int, ...], strides: tuple[int, ...], *rest: object) -> Encoder:
    """For what TensorMap cannot say. Tuples among the rest become arrays."""

    def encode(device: Device, address: int) -> bytes:
        room = C.create_string_buffer(128)
        head = (room, type, len(sizes), C.c_uint64(address), (C.c_uint64 * 5)(*sizes), (C.c_uint64 * 5)(*strides))
        device.call(call, *head, *((C.c_uint * 5)(*each) if isinstance(each, tuple) else each for each in rest))
        return room.raw

    return encode


def tiled(type: int, elements: int, box: tuple[int, int], swizzle: int = 0) -> Encoder:
    return encoder("cuTensorMapEncodeTiled", type, (elements, ROWS), (PITCH,), box, (1, 1), 0, swizzle, 0, 0)


def placed(rows: np.ndarray, place: Callable[[np.ndarray], np.ndarray]) -> np.ndarray:
    tile = np.empty(rows.size, np.uint8)
    tile[place(np.arange(rows.size))] = rows.ravel()
    return tile


def four_rows() -> Iterator[Case]:
    rows = np.stack([matrix()[9], matrix()[2], np.zeros(PITCH, np.uint8), matrix()[9]])[:, 32:160]
    want = placed(rows, lambda address: swizzled(address, 128))
    yield load("gather4", "2d.shared::cta.tile::gather4", (32, 9, 2, -1, 9), tiled(0, PITCH, (128, 1), 3), 512, want)
    tile, want, (setup, where) = random_bytes("scatter", 1, 128), matrix(), coordinates((16, 5, 99, 0, 23))
    want[[5, 0, 23], 16:48] = tile.reshape(4, 32)[[0, 2, 3]]
    yield case(
        "scatter4", setup + STORE.format("2d.tile::scatter4", where), tile, tiled(0, PITCH, (32, 1)), "memory", want
    )


def atoms() -> Iterator[Case]:
    places = {
        "32": lambda at: at ^ (at >> 7 & 3) << 5,
        "32-flip8": lambda at: at ^ (at >> 7 & 3) << 5 ^ (at >> 7 & 1) << 3,
        "64": lambda at: at ^ (at >> 7 & 1) << 6,
    }
    for swizzle, (name, place) in enumerate(places.items(), start=4):
        want = placed(matrix()[3:11, 64:192], place)
        yield load(f"swizzle-atom{name}", "2d.shared::cta", (64, 3), tiled(0, PITCH, (128, 8), swizzle), 1024, want)


def packed() -> Iterator[Case]:
    yield load("load-4-bits", "2d.shared::cta", (64, 1), tiled(13, 512, (64, 4)), 128, matrix()[1:5, 32:64])
    for name, type, size in (("load-4-bits-padded", 14, 8), ("load-6-bits-padded", 15, 12)):
        want = np.zeros((2, 8, 16), np.uint8)  # the manual leaves the padding open
        want[..., :size] = matrix()[1:3, 8 * size : 16 * size].reshape(2, 8, size)
        yield load(name, "2d.shared::cta", (128, 1), tiled(type, 256, (128, 2)), 16 * size, want)
    tile, want, (setup, where) = random_bytes("six", 1, 256), matrix(), coordinates((128, 1))
    bits = np.unpackbits(tile.reshape(-1, 1), axis=1, bitorder="little")[:, :6]
    want[1:3, 96:192] = np.packbits(bits, bitorder="little").reshape(2, 96)
    yield case("store-6-bits", setup + STORE.format("2d", where), tile, tiled(15, 256, (128, 2)), "memory", want)


def wide_im2col() -> Iterator[Case]:
    """Sixteen images of one line, with six pixels of 64 channels."""
    pixels = np.pad(matrix().reshape(16, 6, 64), ((0, 32), (1, 2), (0, 0)))

    def walk(first: int, count: int, offset: int) -> np.ndarray:
        steps = np.arange(first, first + count)
        return pixels[steps // 6, steps % 6 + offset]

    runs = np.concatenate([walk(2 + 32 * k, 33, 0) for k in range(4)])
    for mode, name, halo, offset, rows in ((0, "w", 2, 1, walk(2, 12, 1)), (1, "w::128", 1, 0, runs)):
        encode = encoder(
            "cuTensorMapEncodeIm2colWide", 0, (64, 6, 16), (64, 384), -1, -1, 64, 10, (1,) * 3, 0, mode, 2, 0, 0
        )
        want = placed(rows, lambda address: swizzled(address, 64))
        tail = f", {{{halo}, {offset}}}"
        yield load(f"im2col::{name}", f"3d.shared::cta.im2col::{name}", (0, 1, 0), encode, rows.size, want, tail)


def pairs() -> Iterator[Case]:
    """Each of two pairs loads rows into both of its blocks, and only its first block's mbarrier counts them."""
    setup = "mov.u32 %r8, 0; and.b32 %r1, %bar, 0xfeffffff; and.b32 %r2, %rank, 1; setp.eq.u32 %p0, %r2, 0;"
    finish = f"@!%p0 bra PAST; {expect(2048)} {wait()} PAST: {CLUSTER_SYNC}"
    copy = f"cp.async.bulk.tensor.2d.cta_group::2.shared::cluster.global.{TX}"
    single = f"@%first {copy} [%tile], [%map, {{%r8, %rank}}], [%r1];"
    multicast = "setp.lt.and.u32 %p1, %rank, 2, %first; selp.b16 %h0, 5, 10, %p0;"
    multicast += f"@%p1 {copy}.multicast::cluster [%tile], [%map, {{%r8, %rank}}], [%r1], %h0;"
    for name, body, starts in (("pair", single, range(4)), ("pair-multicast", multicast, (0, 1, 0, 1))):
        want = np.stack([matrix()[start : start + 8, :128].ravel() for start in starts])
        yield case(name, setup + body + finish, filler(4, 1024), None, "tile", want, grid=4, cluster=4)


def plain() -> Iterator[Case]:
    tile, want = random_bytes("plain", 1, 256), matrix()
    chosen = np.flatnonzero(np.resize(np.unpackbits(np.uint8([0x0F, 0x81]), bitorder="little"), 64))
    want[0, 16 + chosen] = tile[0, chosen]
    masked = "@%first cp.async.bulk.global.shared::cta.bulk_group.cp_mask [%memory+16], [%tile], 64, 0x810f;"
    yield case("cp_mask", masked + DRAIN, tile, None, "memory", want)
    want = tile.copy()
    want[0, 8:48] = 0
    yield case("st.bulk", "@%first st.bulk.weak.shared::cta [%tile+8], 40, 0;", tile, None, "tile", want)
    want = matrix()
    want[0, :4], want[0, 8:12] = (7, 0, 0, 0), (128, 0, 0, 0)
    body = "@%first st.async.release.gpu.global.u32 [%memory], 7; @%first st.global.u32 [%memory+8], 0; bar.sync 0;"
    body += "red.async.release.gpu.global.add.u32 [%memory+8], 1;"
    yield case("async-global", body, tile, None, "memory", want)


def cases() -> Iterator[Case]:
    for group in (four_rows(), atoms(), packed(), wide_im2col(), pairs(), plain()):
        yield from group
