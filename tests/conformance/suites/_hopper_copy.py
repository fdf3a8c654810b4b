"""Bulk copies and reductions, plain and through tensor maps."""

import ctypes as C
import itertools
from collections.abc import Callable
from dataclasses import replace

import numpy as np
from _hopper_cluster import TX, clustered, label, next_rank
from _hopper_kernel import Kernel, Outputs, TensorMap, edge_values, expect, filler, random_bytes, swizzled, viewed, wait
from _isa_form import Spelling
from case import Case
from driver import Device, DriverError

POLICY = "createpolicy.fractional.L2::evict_first.b64 %x7, 1.0;"
DRAIN = "cp.async.bulk.commit_group; cp.async.bulk.wait_group 0;"


def hinted(s: Spelling) -> tuple[str, str]:
    """Code that makes a cache policy if the instruction takes one, and the operand."""
    return (POLICY, ", %x7") if s.has("L2::cache_hint") else ("", "")


def bulk_load(s: Spelling) -> Kernel:
    """Copies of `bytesN` from `threadsN`, which share an mbarrier.

    Flags: `late` expects the bytes after the copies start; `prefetch`; `next` copies to the next block of a cluster,
    and a multicast goes from the last block to those of `maskN`; `tail` compares only the end of a large copy.
    """
    size, threads, mask = s.number("bytes"), s.number("threads", 1), s.number("mask")
    shape = clustered(s) if mask or s.has("next") else {"grid": 2}
    (policy, hint), total = hinted(s), threads * (size + 16)
    body = f"""
        {policy} setp.lt.u32 %p0, %thread, {threads}; mad.lo.u32 %r0, %thread, {size + 16}, %tile; add.u32 %r0, %r0, 16;
        mov.u32 %r1, %bar; sub.u32 %r2, {threads - 1}, %thread; mad.lo.u32 %r2, %block, {threads}, %r2;
        mad.wide.u32 %x0, %r2, {size}, %memory; setp.eq.u32 %p1, %thread, 0;
    """
    if s.has("prefetch"):
        body += f"@%p0 cp.async.bulk.prefetch.L2.global [%x0+48], {size};"
    if s.has("next"):
        body += f"{next_rank('%r2')} mapa.shared::cluster.u32 %r0, %r0, %r2; mapa.shared::cluster.u32 %r1, %r1, %r2;"
    announce = expect(threads * size)
    if mask:
        body += f"setp.eq.and.u32 %p0, %rank, {shape['cluster'] - 1}, %p0; mov.b16 %h0, {mask};"
        body += f"shr.u32 %r2, {mask}, %rank; and.b32 %r2, %r2, 1; mul.lo.u32 %r2, %r2, {threads * size};"
        announce = expect("%r2")
    copy = f"@%p0 {s.op} [%r0], [%x0+48], {size}, [%r1]{', %h0' if mask else ''}{hint};"
    body += (f"{copy} bar.sync 0; {announce}" if s.has("late") else announce + copy) + wait()
    memory = random_bytes(label(s), shape["grid"] * threads * size + 48)
    kernel = Kernel(body, {"tile": "u32"}, filler(shape["grid"], total + 16), memory, barriers=(1,), **shape)
    if s.has("tail"):
        body += f"mad.lo.u32 %r0, %thread, 4, %tile; ld.shared.u32 %o0, [%r0+{total + 16 - 512}];"
        return replace(kernel, body=body, keep={"results": "u32"}, results=1, dynamic=True)
    return kernel


def bulk_store(s: Spelling) -> Kernel:
    """Each of `threadsN` sends `bytesN` to global memory `roundsN` times from two buffers in turn, changing each once
    it is read.
    """
    size, threads, rounds = s.number("bytes"), s.number("threads", 1), s.number("rounds", 1)
    policy, hint = hinted(s)
    body = f"{policy} setp.ge.u32 %p0, %thread, {threads}; @%p0 bra PAST; mad.lo.u32 %r0, %thread, {2 * size}, %tile;"
    body += f"mad.wide.u32 %x0, %thread, {rounds * (size + 16)}, %memory;"
    for k in range(rounds):
        source = f"%r0+{k % 2 * size}"
        if k >= 2:
            body += f"cp.async.bulk.wait_group.read 1; st.shared.u32 [{source}], {k}; fence.proxy.async.shared::cta;"
        body += f"{s.op} [%x0+{16 + k * (size + 16)}], [{source}], {size}{hint}; cp.async.bulk.commit_group;"
    body += "cp.async.bulk.wait_group 0; ld.global.u32 %o0, [%x0+20]; PAST: bar.sync 0;"
    tile, memory = random_bytes(label(s), 1, 2 * size * threads), filler(threads * rounds * (size + 16) + 16)
    return Kernel(body, {"memory": "u32", "results": "u32"}, tile, memory, results=1, block=32)


def bulk_reduce(s: Spelling) -> Kernel:
    """A reduction into global memory, from each of `blocksN`."""
    blocks, size = s.number("blocks", 1), 512
    policy, hint = hinted(s)
    body = f"{policy} @%first {s.op} [%memory+16], [%tile+32], {size}{hint}; {DRAIN}"
    tile, memory = edge_values(label(s), s.type, blocks, size + 32), edge_values(label(s, "memory"), s.type, size + 32)
    if s.has("f32", "f64", "f16", "bf16"):
        # Subnormal numbers meet each other, and zeros.
        item = 8 if s.has("f64") else 4 if s.has("f32") else 2
        tile, memory = tile.copy(), memory.copy()
        tile[0, 32:][: 8 * item], memory[16:][: 8 * item] = (
            tiny(item, [1, 5, -3, 0, 7, -7, 0, -2]),
            tiny(item, [2, -1, -3, 9, 0, 7, -4, 1]),
        )
    return Kernel(body, {"memory": s.type}, tile, memory, grid=blocks)


def tiny(item: int, codes: list[int]) -> np.ndarray:
    return np.array([abs(code) | (code < 0) << 8 * item - 1 for code in codes], f"u{item}").view(np.uint8)


def bulk_across(s: Spelling) -> Kernel:
    """A copy or a reduction from each block's shared memory into the next one's."""
    shape, size = clustered(s), s.number("bytes", 128)
    body = f"""
        {next_rank("%r2")} mapa.shared::cluster.u32 %r0, %tile, %r2; mapa.shared::cluster.u32 %r1, %bar, %r2;
        {expect(size)} @%first {s.op} [%r0+{size + 16}], [%tile], {size}, [%r1]; {wait(order=".acquire.cluster")}
    """
    type = s.type if s.has("reduce") else "b32"
    return Kernel(
        body, {"tile": type}, edge_values(label(s), type, shape["grid"], 2 * size + 32), barriers=(1,), **shape
    )


# Tensors


def box_bytes(m: TensorMap, at: tuple[int, ...], shifts: tuple[int, ...] = (), grain: int = 1) -> np.ndarray:
    """For each row of the box, where its bytes are in the tensor's buffer; -1 is outside it. Rows end at multiples of
    the grain.
    """
    steps = m.steps or (1,) * len(m.size)
    if m.corners:
        # A filter's corner walks the bounding box from the given pixel on, and then the next image's.
        rows, pixel = [], list(at[1:])
        for _ in range(m.box[1]):
            rows.append([x + shift for x, shift in itertools.zip_longest(pixel, shifts, fillvalue=0)])
            for axis, (lower, upper) in enumerate(zip(*m.corners, strict=False)):
                pixel[axis] += steps[axis + 1]
                if pixel[axis] < m.size[axis + 1] + upper:
                    break
                pixel[axis] = lower
            else:
                pixel[-1] += 1
    else:
        spans = [range(start, start + count, step) for start, count, step in zip(at, m.box, steps, strict=False)][1:]
        rows = [row[::-1] for row in itertools.product(*spans[::-1])]
    outer = np.array(rows, np.int64).reshape(len(rows), -1)
    # An interleaved tensor's first dimension counts groups of 16 or 32 bytes, and is the only first one that has steps.
    unit = m.strides[0]
    inner = (
        np.arange(at[0], at[0] + m.box[0], steps[0] if m.interleave else 1)[:, None] * unit + np.arange(unit)
    ).ravel()
    inside = (
        ((outer >= 0) & (outer < m.size[1:])).all(1)[:, None]
        & (inner >= 0)
        & (inner // grain * grain < m.size[0] * unit)
    )
    return np.where(inside, m.offset + (outer * m.strides[1:]).sum(1).astype(np.int64)[:, None] + inner, -1)


def tile_bytes(m: TensorMap, places: np.ndarray, offset: int) -> np.ndarray:
    """Where the same bytes are in shared memory."""
    rows, length = places.shape
    return swizzled(offset + np.arange(rows)[:, None] * max(m.swizzle, length) + np.arange(length), m.swizzle)


def tile_size(m: TensorMap, places: np.ndarray, offset: int) -> int:
    return int(tile_bytes(m, places, offset).max()) // 128 * 128 + 256


def coordinates(at: tuple[int, ...]) -> tuple[str, str]:
    return "".join(f"mov.s32 %r{8 + k}, {x};" for k, x in enumerate(at)), "{" + ", ".join(
        f"%r{8 + k}" for k in range(len(at))
    ) + "}"


def bits(m: TensorMap) -> str:
    return f"u{8 * m.item}"


def loaded(m: TensorMap, memory: np.ndarray, places: np.ndarray, offset: int, size: int) -> np.ndarray:
    tile = filler(size)
    outside = np.resize(np.array([0xF7, 0x7F], np.uint8), places.shape[1]) if m.nan_fill else 0
    tile[tile_bytes(m, places, offset)] = np.where(places < 0, outside, memory[places])
    return tile


def tensor_load(
    name: str,
    m: TensorMap,
    at: tuple[int, ...],
    *,
    shifts: tuple[int, ...] = (),  # im2col's offsets
    offset: int = 0,  # in the tile
    space: str = "shared::cluster",
    mode: str = "",
    hint: bool = False,
    prefetch: bool = False,
    cluster: int = 0,
    mask: int = 0,  # the blocks to which the first multicasts; without one, each block of a cluster loads into the next
    home: str = "param",  # where the map is: or global, or const
    edit: Callable[[Kernel], Kernel] | None = None,
    encode: Callable[[Device, int], bytes] | None = None,
) -> Case:
    """Loads a box into a tile of filler. The reference leaves out the types that change their values."""
    converts = m.type in ("f32.ftz", "tf32", "tf32.ftz")

    def build() -> Kernel:
        places, (body, where) = box_bytes(m, at, shifts), coordinates(at)
        kind = f"{len(at)}d", ".im2col" if m.corners else mode
        extra = ""
        if m.corners:
            body += "".join(f"mov.b16 %h{1 + k}, {shift};" for k, shift in enumerate(shifts))
            extra = ", {" + ", ".join(f"%h{1 + k}" for k in range(len(shifts))) + "}"
        if home == "global":
            body += "ld.param.u64 %map, [inputs_pointer]; fence.proxy.tensormap::generic.acquire.sys [%map], 128;"
        if home == "const":
            body += "cvta.const.u64 %map, fixed;"
        if prefetch:
            body += "@%first prefetch.tensormap [%map];"
            body += f"@%first cp.async.bulk.prefetch.tensor.{kind[0]}.L2.global{kind[1]} [%map, {where}]{extra};"
        body += f"add.u32 %r0, %tile, {offset}; mov.u32 %r1, %bar; mov.u32 %r2, {places.size}; mov.pred %p0, %first;"
        op = f"cp.async.bulk.tensor.{kind[0]}.{space}.global{kind[1]}.{TX}"
        if mask:
            body += (
                f"shr.u32 %r3, {mask}, %rank; and.b32 %r3, %r3, 1; mul.lo.u32 %r2, %r2, %r3; "
                "setp.eq.and.u32 %p0, %rank, 0, %p0;"
            )
            body, op, extra = body + f"mov.b16 %h0, {mask};", op + ".multicast::cluster", extra + ", %h0"
        elif cluster:
            body += (
                f"{next_rank('%r3')} mapa.shared::cluster.u32 %r0, %r0, %r3; mapa.shared::cluster.u32 %r1, %r1, %r3;"
            )
            body += f"add.s32 %r{7 + len(at)}, %r{7 + len(at)}, %rank;"
        if hint:
            body, op, extra = body + POLICY, op + ".L2::cache_hint", extra + ", %x7"
        body += f"{expect('%r2')} @%p0 {op} [%r0], [%map, {where}], [%r1]{extra}; {wait()}"
        memory = random_bytes(name, m.extent)
        if converts:
            edges = [1, 0x3000, 0x7FF000, 0x807FFFFF, 0x3F800FFF, 0x3F801000, 0x3F801001, 0x3F803000]
            edges += [0x7F7FFFFF, 0xFF800000, 0x7F800001, 0xFFC12345]
            memory[places[0, 0] :][:48] = np.array(edges, np.uint32).view(np.uint8)
        tile, declarations = (
            filler(cluster or 1, tile_size(m, places, offset)),
            ".const .align 64 .b8 fixed[128];" * (home == "const"),
        )
        shape = {"grid": cluster or 1, "cluster": cluster or None}
        return Kernel(body, {"tile": bits(m)}, tile, memory, barriers=(1,), map=m, declarations=declarations, **shape)

    def run(device: Device) -> Outputs:
        kernel = (edit or (lambda same: same))(build())
        if home == "param":
            return kernel(device, encode)
        encoded = np.frombuffer(m.encode(device, device.upload(kernel.memory).address), np.uint32)
        if home == "const":
            address = C.c_uint64()
            kernel = replace(kernel, map=None, memory=None)
            device.call("cuModuleGetGlobal_v2", C.byref(address), None, device.module(kernel.ptx()), b"fixed")
            device.call("cuMemcpyHtoD_v2", address, encoded.tobytes(), C.c_size_t(128))
            return kernel(device)
        return replace(kernel, map=None, memory=None, inputs=np.resize(encoded, (kernel.block, 1)))(device)

    def reference() -> Outputs:
        kernel = build()
        tiles = kernel.tile.copy()
        for rank in range(cluster or 1):
            if not mask or mask >> rank & 1:
                last = at[-1] + ((rank - 1) % cluster if cluster and not mask else 0)
                tiles[rank] = loaded(m, kernel.memory, box_bytes(m, (*at[:-1], last), shifts), offset, kernel.tile_size)
        return {"tile": viewed(tiles, bits(m))}

    return Case(name, run, reference=None if converts else reference)


def tensor_store(
    name: str, m: TensorMap, at: tuple[int, ...], *, reduce: str = "", offset: int = 0, hint: bool = False
) -> Case:
    """Stores a box into a tensor of filler, or reduces it into one of edge values."""
    type = m.type.removesuffix(".ftz").replace("tf32", "f32") if reduce else bits(m)

    def build() -> Kernel:
        size, (body, where) = tile_size(m, box_bytes(m, at), offset), coordinates(at)
        op = f"cp{'.reduce' * bool(reduce)}.async.bulk.tensor.{len(at)}d.global.shared::cta{'.' * bool(reduce)}{reduce}"
        op += f"{'.im2col_no_offs' if m.corners else '.tile'}.bulk_group{'.L2::cache_hint' * hint}"
        body += f"{POLICY * hint} @%first {op} [%map, {where}], [%tile+{offset}]{', %x7' * hint}; {DRAIN}"
        if not reduce:
            return Kernel(body, {"memory": type}, random_bytes(name, 1, size), filler(m.extent), map=m)
        tile, memory = edge_values(name, type, 1, size).copy(), edge_values(f"{name} memory", type, m.extent).copy()
        if type[0] in "fb":
            places = box_bytes(m, at)
            memory[places[0, : 4 * m.item]] = tiny(m.item, [2, -1, 0, 7])
            tile[0, tile_bytes(m, places, offset)[0, : 4 * m.item]] = tiny(m.item, [1, 5, -3, -7])
        return Kernel(body, {"memory": type}, tile, memory, map=m)

    def reference() -> Outputs:
        kernel, places = build(), box_bytes(m, at, grain=16)
        memory = kernel.memory.copy()
        memory[places[places >= 0]] = kernel.tile[0, tile_bytes(m, places, offset)[places >= 0]]
        return {"memory": viewed(memory, type)}

    return Case(name, lambda device: build()(device), reference=None if reduce else reference)


def replaced(name: str, old: TensorMap | None, new: TensorMap, at: tuple[int, ...], space: str = "shared::cta") -> Case:
    """Turns one map into another with tensormap.replace, field by differing field, and loads through it.

    Without an old map it starts from zeros, as Triton does. It edits in shared or in global memory, or at a `generic`
    address.
    """

    def fields(m: TensorMap) -> dict[str, int]:
        # tensormap.replace numbers the types in another order than the driver does.
        types = ["u8", "u16", "u32", "s32", "u64", "s64", "f16", "f32", "f32.ftz", "f64", "bf16", "tf32", "tf32.ftz"]
        table = {"global_address": m.offset, "rank": len(m.size) - 1}
        lists = {
            "box_dim": m.box,
            "global_dim": m.size,
            "global_stride": m.strides[1:],
            "element_stride": m.steps or (1,) * len(m.size),
        }
        table |= {f"{field} {k},": value for field, values in lists.items() for k, value in enumerate(values)}
        table |= {
            "elemtype": types.index(m.type),
            "interleave_layout": 0,
            "swizzle_mode": (0, 32, 64, 128).index(m.swizzle),
        }
        return table | {"fill_mode": int(m.nan_fill)}

    def edit(kernel: Kernel) -> Kernel:
        draft, suffix = (
            ("draft", ".shared::cta") if space == "shared::cta" else ("%x1", ".global" * (space == "global"))
        )
        copy = "mad.wide.u32 %x2, %thread, 4, %map; ld.u32 %r0, [%x2];" if old else "mov.u32 %r0, 0;"
        body = (
            f"setp.ge.u32 %p0, %thread, 32; mov.u64 %x1, edited; cvta.global.u64 %x3, edited; @%p0 bra EDITED; {copy}"
        )
        if space == "shared::cta":
            body += "mov.u32 %r1, draft; mad.lo.u32 %r1, %thread, 4, %r1; st.shared.u32 [%r1], %r0;"
        else:
            body += "mad.wide.u32 %x2, %thread, 4, %x1; st.global.u32 [%x2], %r0;" + "mov.u64 %x1, %x3;" * (
                space == "generic"
            )
        body += "bar.warp.sync 0xffffffff;"
        for key, value in fields(new).items():
            if old and fields(old).get(key) == value:
                continue
            field, _, which = key.partition(" ")
            kind, operand = "b32", str(value)
            if field in ("global_address", "global_stride"):
                kind, operand = "b64", "%x4"
                body += f"add.u64 %x4, %memory, {value};" if field == "global_address" else f"mov.u64 %x4, {value};"
            elif which:
                body, operand = body + f"mov.u32 %r0, {value};", "%r0"
            body += f"@%first tensormap.replace.tile.{field}{suffix}.b1024.{kind} [{draft}], {which} {operand};"
        body += "bar.warp.sync 0xffffffff;"
        if space == "shared::cta":
            body += (
                "tensormap.cp_fenceproxy.global.shared::cta.tensormap::generic.release.gpu.sync.aligned [%x1], "
                "[draft], 128;"
            )
        else:
            body += "fence.proxy.tensormap::generic.release.gpu;"
        body += "EDITED: bar.sync 0; mov.u64 %map, %x3; fence.proxy.tensormap::generic.acquire.gpu [%map], 128;"
        declarations = ".global .align 128 .b8 edited[128]; .shared .align 128 .b8 draft[128];"
        return replace(kernel, body=body + kernel.body, map=old, declarations=declarations)

    return tensor_load(name, new, at, edit=edit)


def readdressed(name: str, m: TensorMap, at: tuple[int, ...]) -> Case:
    """Encodes the map for another buffer, and moves it with cuTensorMapReplaceAddress."""

    def encode(device: Device, address: int) -> bytes:
        room = C.create_string_buffer(192)
        place = -(-C.addressof(room) // 64) * 64
        C.memmove(place, m.encode(device, device.upload(filler(m.extent)).address), 128)
        device.call("cuTensorMapReplaceAddress", C.c_void_p(place), C.c_uint64(address + m.offset))
        return C.string_at(place, 128)

    return tensor_load(name, m, at, encode=encode)


def encoding_rules(name: str, m: TensorMap, *changes: dict[str, object]) -> Case:
    """The driver's code for a good map, and for each change to it."""

    def run(device: Device) -> Outputs:
        address, codes = device.upload(filler(256)).address, []
        for change in ({}, *changes):
            try:
                replace(m, **change).encode(device, address)
                codes.append(0)
            except DriverError as error:
                codes.append(error.code)
        return {"codes": np.array(codes, np.int32)}

    return Case(name, run)
