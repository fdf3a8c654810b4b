"""The very bits of the tensor-core instructions that tensor_bits leaves out, recorded on an H100: wmma, sparse
products, and m8n8k4. Inputs are of that suite's kinds, dealt out to the registers in any order.
"""

from collections.abc import Iterator

import numpy as np
from _formats import FORMATS
from _hopper_kernel import Kernel, Outputs
from _hopper_wgmma import Product, listed, sparsity
from _isa_form import Spelling, expand
from _isa_warp import shape
from case import Case, integers
from driver import Device
from tensor_bits import operands

WARPS = 2
WMMA = """
    wmma.mma.row.col.m16n16k16.{f32.f32,f16.f16,f32.f16,f16.f32,f32.bf16.bf16.f32}
    wmma.mma.row.col.m16n16k8.f32.tf32.tf32.f32
"""
MMA = """
    mma.m8n8k4.row.col.{f32.f16.f16.f32,f16.f16.f16.f16,f32.f16.f16.f16}
    mma.sp.m16n8k{16,32}.row.col.{f32.f16.f16.f32,f16.f16.f16.f16,f32.bf16.bf16.f32}
    mma.sp.m16n8k{8,16}.row.col.f32.tf32.tf32.f32 mma.sp.m16n8k64.row.col.f32.{e4m3.e4m3,e4m3.e5m2}.f32
    mma.m16n8k32.row.col.f32.e4m3.e5m2.f32 mma.m16n8k16.row.col.f16.e5m2.e4m3.f16
"""
WGMMA = """
    wgmma.sp.m64n8k32.{f32.f16.f16,f16.f16.f16,f32.bf16.bf16} wgmma.sp.m64n8k16.f32.tf32.tf32
    wgmma.sp.m64n8k64.{f32.e4m3.e4m3,f16.e4m3.e5m2}
"""
DATA = "{uniform,spread,subnormal,extreme}"


def warp_product(s: Spelling, device: Device) -> np.ndarray:
    m, n, k = shape(s)
    named = [word for word in s.words if word in FORMATS]
    d_type, a_type, b_type, c_type = named if len(named) == 4 else (named[0], "f16", "f16", named[1])
    like = Spelling(f"mma.m{m}n{n}k{k}.{c_type}.{a_type}.{b_type}", s.flags)
    a, b, c = operands(like, f"{s.op}-{s.flags[0]}", WARPS * (4 if m == 8 else 1))
    a = a[..., : k // 2] if s.has("sp") else a
    inputs = [np.ascontiguousarray(matrix).reshape(32 * WARPS, -1).view(np.uint32) for matrix in (a, b, c)]
    if s.opcode == "wmma" and a_type == "f16":
        inputs[:2] = [np.tile(registers, 2) for registers in inputs[:2]]
    results = c.size // (32 * WARPS) // (2 if d_type == "f16" else 1)
    counts = [registers.shape[1] for registers in inputs]
    lists = [listed("o", 0, results), *(listed("i", sum(counts[:i]), counts[i]) for i in range(3))]
    if s.has("sp"):
        choices = np.array([0b0100, 0b1110] if a_type == "tf32" else [0b0100, 0b1000, 0b1100, 0b1001, 0b1101, 0b1110])
        nibbles = choices[integers(s.op, (32 * WARPS, 1, 8), 0, len(choices))]
        inputs.append((nibbles << 4 * np.arange(8)).sum(-1).astype(np.uint32))
        lists += [f"%i{sum(counts)}", "0"]
    op = s.op.replace(".sp.", ".sp::ordered_metadata.").replace("mma.row", "mma.sync.aligned.row")
    op = op if s.opcode == "wmma" else op.replace(f".m{m}n", f".sync.aligned.m{m}n")
    sizes = {"results": results, "grid": WARPS, "block": 32}
    kernel = Kernel(f"{op} {', '.join(lists)};", {"results": "u32"}, inputs=np.hstack(inputs), target="sm_90", **sizes)
    return kernel(device)["results"]


def warpgroup_product(s: Spelling, device: Device) -> np.ndarray:
    a, b, c = operands(s, f"{s.op}-{s.flags[0]}", 1)
    a = a[..., : a.shape[-1] // 2]
    return Product(s).run(device, a, b, c, sparsity(s, a, 1)[0])


def case(text: str) -> Case:
    s = Spelling.parse(text)

    def run(device: Device) -> Outputs:
        return {"d": (warpgroup_product if s.opcode == "wgmma" else warp_product)(s, device)}

    return Case(text, run)


def cases() -> Iterator[Case]:
    return (case(f"{form}-{data}") for form in expand(WMMA + MMA + WGMMA) for data in expand(DATA))
