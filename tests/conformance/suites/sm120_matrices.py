"""Blackwell's mma of narrow floats, dense and sparse, and its ldmatrix and stmatrix of bytes. NOT RECORDED ON A GPU:
the references follow the PTX ISA, with every sum exact."""

from collections.abc import Callable, Iterator

import numpy as np
from _blackwell import instructions
from _formats import FORMATS, in_pairs
from _hopper_kernel import Kernel
from _hopper_wgmma import LANE, a_fragments, b_fragments, c_fragments, listed, whole_numbers
from _isa_form import Spelling, expand
from _isa_warp import shape
from case import Case, integers
from sm100_tensor_memory import padded

PRODUCTS = """
    m16n8k32.kind::f8f6f4.f16.e2m3.e2m1.f16 sp.m16n8k64.kind::f8f6f4.{f32.e3m2.e4m3.f32,f16.e2m1.e5m2.f16}
    m16n8k16.kind::f8f6f4.f32.e5m2.e4m3.f32 sp.m16n8k64.kind::f8f6f4.f32.e4m3.e4m3.f32
    sp.m16n8k64.f16.e4m3.e5m2.f16 sp.m16n8k64.kind::mxf8f6f4.block_scale.f32.e2m1.e2m3.f32.ue8m0-byte3
    sp.m16n8k128.kind::mxf4.block_scale.f32.e2m1.e2m1.f32.ue8m0-byte2
    sp.m16n8k128.kind::mxf4nvf4.block_scale.scale_vec::4X.f32.e2m1.e2m1.f32.ue4m3
"""
LOADS = "m16n16.{x1,x2}.trans.{b8,b8x16.b6x16_p32,b8x16.b4x16_p64} m8n16.{x1,x4}.b8x16.{b6x16_p32,b4x16_p64}"
STORES = "m16n8.{x1,x2,x4}.trans.b8"
WARP = {"block": 32, "target": "sm_120a"}

Problem = tuple[Kernel, dict[str, np.ndarray]]


def product(s: Spelling, name: str) -> Problem:
    (m, n, k), is_sparse = shape(Spelling.parse(name)), s.has("sp")
    d_type, a_type, b_type = [word for word in s.words if word in FORMATS][:3]
    a, left = whole_numbers(f"{name} a", a_type, (m, k // (1 + is_sparse)), 2)
    b, right = whole_numbers(f"{name} b", b_type, (1, n, k), 2)
    c, start = whole_numbers(f"{name} c", d_type, (m, n), 9)
    a, b = (in_pairs(x) if k == 128 else x << 2 * (type == "e2m1") for x, type in ((a, a_type), (b, b_type)))
    inputs, right = [a_fragments(a), b_fragments(b), c_fragments(c)], right[0]
    counts = [registers.shape[1] for registers in inputs]
    operands = [listed("o", 0, counts[2]), *(listed("i", sum(counts[:i]), counts[i]) for i in range(3))]
    if is_sparse:
        nibbles = np.array([0b0100, 0b1000, 0b1100, 0b1001, 0b1101, 0b1110])[integers(name, (m, 16), 0, 6)]
        places = 4 * np.arange(16)[:, None] + np.stack([nibbles % 4, nibbles // 4], -1)
        full = np.zeros((m, 64, k // 64))
        full[np.arange(m)[:, None], places.reshape(m, -1)] = left.reshape(m, 32, -1)
        words = np.ascontiguousarray(in_pairs(nibbles.astype(np.uint8))).view(np.uint32)
        left = full.reshape(m, k)
        inputs.append(words[LANE // 4 + LANE % 2 * 8, LANE // 2 % 2, None])
        operands += [listed("i", sum(counts), 1), "0"]
    if s.has("block_scale"):
        count, byte = 4 if s.has("ue4m3") else k // 64, s.number("byte")
        powers = integers(f"{name} scales", (32, 2, 4), -1, 2)
        codes = FORMATS["e4m3"].encode(2.0**powers) if count == 4 else (powers + 127).astype(np.uint8)
        row, column = np.arange(m), np.arange(n)
        left = left * np.repeat(2.0 ** powers[row % 8 * 4 + 2 + row // 8, 0, byte : byte + count], k // count, 1)
        right = right * np.repeat(2.0 ** powers[column * 4 + 1, 1, byte : byte + count], k // count, 1)
        inputs.append(codes.view(np.uint32)[..., 0])
        operands += [listed("i", sum(counts) + 1, 1), "{%h0, %h1}", f"%i{sum(counts) + 2}", f"{{{byte}, 1}}"]
    op = f"mma{'.sp::ordered_metadata' * is_sparse}.sync.aligned.row.col.{s.op.removeprefix('sp.')}"
    body = f"mov.b16 %h0, {s.number('byte')}; mov.b16 %h1, 1; {op} {', '.join(operands)};"
    kernel = Kernel(body, {"results": "u32"}, inputs=np.hstack(inputs), results=counts[2], **WARP)
    return kernel, {"results": c_fragments(FORMATS[d_type].encode(left @ right.T + start + 0.0))}


# Lane i gives the address of row 5 i % 32 of the tile.
ROW_OF_LANE = LANE * 5 % 32
ADDRESS = "mul.lo.u32 %r0, %thread, 5; and.b32 %r0, %r0, 31; mad.lo.u32 %r0, %r0, 16, %tile;"
QUAD, MEMBER, BYTE = LANE[:, None, None] // 4, LANE[:, None, None] % 4, np.arange(4)


def load(s: Spelling, name: str) -> Problem:
    bits, count = 8 if s.has("b8") else int(s.words[-1][1]), int(s.words[1][1]) * (1 + s.has("trans"))
    codes, r = integers(name, (32, 16), 0, 2**bits, np.uint8), np.arange(count)[:, None]
    row, column = (
        (r // 2 * 16 + 4 * MEMBER + BYTE, QUAD + r % 2 * 8) if s.has("trans") else (8 * r + QUAD, 4 * MEMBER + BYTE)
    )
    body = f"{ADDRESS} ldmatrix.sync.aligned.shared.{s.op} {listed('o', 0, count)}, [%r0];"
    kernel = Kernel(body, {"results": "u32"}, padded(codes, bits).reshape(1, -1), results=count, **WARP)
    return kernel, {"results": np.ascontiguousarray(codes[ROW_OF_LANE[row], column]).view(np.uint32)[..., 0]}


def store(s: Spelling, name: str) -> Problem:
    count = int(s.words[1][1])
    codes, tile = integers(name, (32, count, 4), 1, 256, np.uint8), np.zeros((32, 16), np.uint8)
    body = f"{ADDRESS} stmatrix.sync.aligned.shared.{s.op} [%r0], {listed('i', 0, count)};"
    kernel = Kernel(body, {"tile": "u8"}, tile.reshape(1, -1).copy(), inputs=codes.view(np.uint32)[..., 0], **WARP)
    tile[ROW_OF_LANE[8 * np.arange(count)[:, None] + 2 * MEMBER + BYTE % 2], QUAD + BYTE // 2 * 8] = codes
    return kernel, {"tile": tile.reshape(1, -1)}


def posed(opcode: str, text: str, pose: Callable[[Spelling, str], Problem]) -> Case:
    s, name = Spelling.parse(text), f"{opcode}.{text}"
    return Case(name, lambda device: pose(s, name)[0](device), reference=lambda: pose(s, name)[1])


def cases() -> Iterator[Case]:
    yield from instructions("sm120")
    for opcode, pose, table in (("mma", product, PRODUCTS), ("ldmatrix", load, LOADS), ("stmatrix", store, STORES)):
        yield from (posed(opcode, text, pose) for text in expand(table))
