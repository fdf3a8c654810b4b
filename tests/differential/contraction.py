#!/usr/bin/env python3
"""Which products fuse into which sums. The expectations were seen on an H200, and hold on its driver too."""

import argparse
import re
import sys
from pathlib import Path

import numpy as np

sys.path.append(str(Path(__file__).resolve().parents[1] / "conformance"))

from driver import Device

# Every product of two of a, b, c and d is 1 + 2e + e^2, where e^2 is lost in rounding. m and n are -(1 + 2e), s is
# 1 + 2e, and z is 0. So the sign of each result, x and y, tells what was fused: a sum of rounded products gives 0.
# p is true, in a way that the compiler cannot see. `keep` stores a value.
PATTERNS = {
    "plain": ("mul t,a,b; add x,t,m; mul u,c,d; add y,n,u", "++"),
    "differences": ("mul t,a,b; sub x,t,s; mul u,c,d; sub y,s,u", "+-"),
    "rounded product": ("mul.rn t,a,b; add x,t,m", "00"),
    "rounded sum": ("mul t,a,b; add.rn x,t,m", "00"),
    "negated": ("mul t,a,b; neg u,t; add x,u,s", "-0"),
    "absolute": ("mul t,a,b; abs u,t; add x,u,m", "00"),
    "moved": ("mul t,a,b; mov u,t; add x,u,m", "+0"),
    "two sums": ("mul t,a,b; add x,t,m; add y,t,n", "++"),
    "three sums": ("mul t,a,b; add x,t,m; add y,t,n; add u,t,c; keep u", "++"),
    "five sums": ("mul t,a,b; add x,t,m; add y,t,n; add u,t,c; keep u; add u,t,d; keep u; add u,t,s; keep u", "++"),
    "six sums": (
        "mul t,a,b; add x,t,m; add y,t,n; add u,t,c; keep u; add u,t,d; keep u; add u,t,s; keep u; add u,t,z; keep u",
        "++",
    ),
    "also stored": ("mul t,a,b; add x,t,m; keep t", "00"),
    "also multiplied": ("mul t,a,b; add x,t,m; mul u,t,c; keep u", "00"),
    "also an addend of fma": ("mul t,a,b; add x,t,m; fma.rn u,c,d,t; keep u", "00"),
    "also in a rounded sum": ("mul t,a,b; add x,t,m; add.rn y,t,n", "00"),
    "also compared": ("mul t,a,b; add x,t,m; setp.gt r,t,z; @r keep a", "00"),
    "computed twice": ("mul t,a,b; add x,t,m; mul u,a,b; keep u", "+0"),
    "doubled": ("mul t,a,b; add u,t,t; add v,m,n; add x,u,v", "00"),
    "minus itself": ("mul t,a,b; sub x,t,t", "00"),
    "two products": ("mul t,a,b; mul u,c,d; sub x,t,u", "+0"),
    "two products, reversed": ("mul t,a,b; mul u,c,d; sub x,u,t", "+0"),
    "two products added": ("neg v,d; mul t,a,b; mul u,c,v; add x,t,u", "+0"),
    "two products added, reversed": ("neg v,d; mul t,a,b; mul u,c,v; add x,u,t", "-0"),
    "two products, one negated": ("mul t,a,b; mul u,c,d; neg v,t; add x,v,u", "-0"),
    "two products, first stored": ("mul t,a,b; mul u,c,d; sub x,t,u; keep t", "-0"),
    "two products, second stored": ("mul t,a,b; mul u,c,d; sub x,t,u; keep u", "+0"),
    "two products, first shared": ("mul t,a,b; mul u,c,d; sub x,t,u; add y,t,m", "-0"),
    "two products, second shared": ("mul t,a,b; mul u,c,d; sub x,t,u; add y,u,m", "+0"),
    "two products, first shared earlier": ("mul t,a,b; mul u,c,d; add y,t,m; sub x,t,u", "-0"),
    "two products, second shared earlier": ("mul t,a,b; mul u,c,d; add y,u,m; sub x,t,u", "+0"),
    "two products, both shared": ("mul t,a,b; mul u,c,d; sub x,t,u; add y,t,m; add v,u,a; keep v", "++"),
    "butterfly": ("mul t,a,b; mul u,c,d; sub x,t,u; add v,t,u; keep v", "+0"),
    "crossed": ("mul t,a,b; mul u,c,d; sub x,t,u; sub y,u,t", "+-"),
    "crossed, reversed": ("mul t,a,b; mul u,c,d; sub x,u,t; sub y,t,u", "+-"),
    "both shared, reversed": ("mul t,a,b; mul u,c,d; sub x,u,t; add y,t,m; add v,u,a; keep v", "+0"),
    "both shared, second earlier": ("mul t,a,b; mul u,c,d; add y,u,m; sub x,t,u; add v,t,a; keep v", "++"),
    "both shared, first more": (
        "mul t,a,b; mul u,c,d; sub x,t,u; add y,t,m; add v,u,a; keep v; add v,t,c; keep v",
        "-0",
    ),
    "three products": ("mul t,a,b; mul u,c,d; mul v,a,c; sub x,t,u; sub y,t,v", "--"),
    "computed again in an arm": ("mul t,a,b; add x,t,m; @!p bra E; bar.sync 0; mul u,a,b; add y,u,n; E:", "++"),
    "equal products": ("mul t,a,b; mul u,a,b; sub x,t,u", "+0"),
    "also dead": ("mul t,a,b; add x,t,m; mul u,t,c", "+0"),
    "past a small arm": ("mul t,a,b; @!p bra E; add y,z,z; E:; add x,t,m", "00"),
    "past a jump": ("mul t,a,b; bra E; E:; add x,t,m", "+0"),
    "square": ("mul t,a,a; mul u,c,d; sub x,t,u; mul v,a,b; mul w,c,c; sub y,v,w", "++"),
    "constant factor": ("mul t,a,K; mul u,c,d; sub x,t,u; mul v,a,b; mul w,c,K; sub y,v,w", "++"),
    "constant factor and addend": ("mul t,a,K; add x,t,M; mul u,c,d; add y,u,M", "++"),
    "constants": ("mul t,K,K; add x,t,m", "00"),
    "chain": ("mul t,a,b; add u,z,t; add x,u,m; add v,m,z; mul w,c,d; add y,v,w", "0+"),
    "guarded sum": ("mul t,a,b; @p add x,t,m", "+0"),
    "guarded product": ("mov t,s; @p mul t,a,b; add x,t,m", "00"),
    "both guarded": ("@p mul t,a,b; @p add x,t,m", "00"),
    "selected": ("mul t,a,b; selp u,t,c,p; add x,u,m", "00"),
    "across a store": ("mul t,a,b; keep c; add x,t,m", "+0"),
    "across a barrier": ("mul t,a,b; bar.sync 0; add x,t,m", "+0"),
    "factor overwritten": ("mul t,a,b; add a,a,c; keep a; add x,t,m", "+0"),
    "into a small arm": ("mul t,a,b; @!p bra E; add x,t,m; E:", "00"),
    "into a large arm": ("mul t,a,b; @!p bra E; bar.sync 0; add x,t,m; keep x; E:", "00"),
    "into both arms": ("mul t,a,b; @!p bra F; add x,t,m; keep x; bra E; F:; bar.sync 0; add y,t,n; E:", "00"),
    "here and in an arm": ("mul t,a,b; add x,t,m; @!p bra E; bar.sync 0; add y,t,n; keep y; E:", "00"),
    "stored in an arm": ("mul t,a,b; add x,t,m; @!p bra E; bar.sync 0; keep t; E:", "00"),
    "past an arm": ("mul t,a,b; @!p bra E; bar.sync 0; keep c; E:; add x,t,m", "00"),
    "past an exit": ("mul t,a,b; @!p exit; add x,t,m", "00"),
    "past a loop": ("mul t,a,b; L:; keep c; again L; add x,t,m", "00"),
    "into a loop": ("mul t,a,b; L:; add x,t,m; keep x; sub m,m,z; again L", "00"),
    "out of a loop": ("L:; sub a,a,z; mul t,a,b; keep a; again L; add x,t,m", "00"),
    "invariant in a loop": ("L:; mul t,a,b; add x,t,m; keep x; sub m,m,z; again L", "+0"),
    "saturated sum": ("mul t,a,b; add.sat x,t,m", "+0"),
    "saturated product": ("mul.sat t,a,b; add x,t,m", "-0"),
    "both flush": ("mul.ftz t,a,b; add.ftz x,t,m", "+0"),
    "one flushes": ("mul.ftz t,a,b; add x,t,m; mul u,c,d; add.ftz y,u,n", "00"),
}
INPUTS = "abcdmnsz"
SLOTS = 16


def kernel(pattern: str, dtype: np.dtype, values: dict[str, float]) -> str:
    f, size = f"f{8 * dtype.itemsize}", dtype.itemsize
    lines = [f"ld.global.{f} {name}, [data+{size * at}]" for at, name in enumerate(INPUTS)]
    lines += [f"setp.eq.{f} p, z, 0.0", f"mov.{f} x, 0.0", f"mov.{f} y, 0.0", "mov.u32 rounds, %ntid.x"]
    for line in [*pattern.split("; "), "result x,0", "result y,1"]:
        line = line.replace("K", repr(values["a"])).replace("M", repr(values["m"]))
        line = re.sub(r"keep (\w)", rf"st.volatile.global.{f} [data+{size * (SLOTS - 1)}], \1", line)
        line = re.sub(r"result (\w),(\d)", lambda m: f"st.global.{f} [data+{size * (8 + int(m[2]))}], {m[1]}", line)
        line = re.sub(r"again (\w)", r"sub.s32 rounds, rounds, 1; setp.gt.s32 r, rounds, 0; @r bra \1", line)
        lines.append(re.sub(r"^((@\S+ )?(mul|add|sub|neg|abs|mov|fma|selp|setp)(\.[a-z]+)?) ", rf"\1.{f} ", line))
    body = "\n".join(line if line.endswith(":") else line + ";" for line in lines)
    return f""".version 8.0 .target sm_80 .address_size 64
        .entry kernel(.param .u64 pointer) {{
        .reg .{f} a, b, c, d, m, n, s, z, t, u, v, w, x, y; .reg .pred p, r; .reg .u32 rounds; .reg .u64 data;
        ld.param.u64 data, [pointer]; mov.u32 rounds, %tid.x; mad.wide.u32 data, rounds, {SLOTS * size}, data;
        {body} ret; }}"""


def signs(device: Device, pattern: str, dtype: np.dtype) -> str:
    e = 2.0 ** (-12 if dtype == np.float32 else -27)
    values = dict.fromkeys("abcd", 1 + e) | dict.fromkeys("mn", -1 - 2 * e) | {"s": 1 + 2 * e, "z": 0.0}
    data = device.upload(np.array([[*values.values(), *[0] * (SLOTS - len(INPUTS))]] * 2, dtype))
    device.launch(kernel(pattern, dtype, values), "kernel", 1, 2, data)
    return "".join("-0+"[int(np.sign(result)) + 1] for result in data.read()[0, 8:10])


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--driver", default="libcuda.so.1", help="the library under test")
    device, failures = Device(parser.parse_args().driver), 0
    for name, (pattern, expected) in PATTERNS.items():
        for dtype in map(np.dtype, ["f4"] if re.search("ftz|sat", pattern) else ["f4", "f8"]):
            if (got := signs(device, pattern, dtype)) != expected:
                failures += 1
                print(f"FAIL {name}, {dtype}: {got}, expected {expected}")
    return int(failures > 0)


if __name__ == "__main__":
    sys.exit(main())
