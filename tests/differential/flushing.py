#!/usr/bin/env python3
"""Random kernels whose .ftz arithmetic meets constants, and choices among them, that a compiler may fold unflushed."""

import random
import sys

from run import try_generator
from writer import ARGUMENTS, Kernel

THREADS, STATEMENTS = 32, 40  # In one warp, a choice by thread is settled for whole vectors.
# Subnormals, normals whose products, sums and quotients are subnormal, and identities.
CONSTANTS = [0x1, 0x400000, 0x7FFFFF, 0x800000, 0xC00000, 0x1E000000, 0x20000000, 0x7F000000, 0, 0x3F800000, 0x3F000000]
FORMS = [
    ("{add|sub|mul|div}.rn.ftz.f32", 2),
    ("{add|mul}.{rz|rm|rp}.ftz.f32", 2),
    ("fma.{rn|rn|rz|rp}.ftz.f32", 3),
    ("{sqrt|rcp}.rn.ftz.f32", 1),
    ("{min|max}.ftz.f32", 2),
    ("{neg|abs}.ftz.f32", 1),
    ("cvt.{rni|rmi|rpi}.ftz.f32.f32", 1),
    ("cvt.{rmi|rpi}.ftz.s32.f32", 1),
    ("set.{eq|ne|lt|ge|ltu|geu}.ftz.f32.f32", 2),
    ("{lg2|ex2|rsqrt}.approx.ftz.f32", 1),
]


def generate(seed):
    rng = random.Random(seed)
    lines, made = [], []

    def spell(opcode):
        parts = opcode.replace("}", "{").split("{")
        return "".join(rng.choice(part.split("|")) for part in parts)

    def make(opcode, *operands):
        result = f"%f{len(lines)}"
        lines.append(f"{spell(opcode)} {result}, {', '.join(operands)};")
        return result

    def constant():
        return f"0f{rng.choice(CONSTANTS) | rng.getrandbits(1) << 31:08x}"

    def operand(depth):
        way = rng.choice(["constant", "constant", "load", "thread", "result", *["choice"] * 3 * (depth > 0)])
        if way == "choice":
            predicate = rng.choice(["%by_thread", "%by_data", "%by_launch"])
            if rng.getrandbits(1):
                return make("selp.f32", operand(depth - 1), operand(depth - 1), predicate)
            chosen = make("mov.b32", operand(depth - 1))
            lines.append(f"@{predicate} bra past{chosen[1:]};")
            other = operand(depth - 1)
            lines.append(f"mov.b32 {chosen}, {other}; past{chosen[1:]}:")
            return chosen
        if way == "load":
            return make("ld.global.f32", f"[{rng.choice(['%in', '%mine'])}+{4 * rng.randrange(64)}]")
        if way == "thread":
            return make("mov.b32", "%t")
        return rng.choice(made) if way == "result" and made else make("mov.b32", constant())

    # Few forms, since a single one that cannot flush keeps the whole kernel from running in that mode.
    forms = rng.sample(FORMS, 2)
    for number in range(STATEMENTS):
        opcode, count = rng.choice(forms)
        made.append(make(opcode, *[operand(2) for _ in range(count)]))
        lines.append(f"st.global.b32 [%out+{4 * THREADS * number}], {made[-1]};")
    parameters = ", ".join(f".param .{type} p{name[1:]}" for name, type in ARGUMENTS.items())
    start = f""".entry kernel({parameters}) {{
        .reg .b32 %f<{len(lines)}>, %t, %word; .reg .b64 %in, %mine, %out; .reg .pred %by_thread, %by_data, %by_launch;
        ld.param.u64 %in, [pin]; ld.param.u64 %out, [pout]; mov.u32 %t, %tid.x;
        mad.wide.u32 %mine, %t, 4, %in; mad.wide.u32 %out, %t, 4, %out; setp.lt.u32 %by_thread, %t, 16;
        ld.global.u32 %word, [%mine]; setp.lt.s32 %by_data, %word, 0;
        ld.param.u32 %word, [pany]; setp.lt.u32 %by_launch, %word, 0x80000000;"""
    return Kernel(seed, 1, (THREADS, 1, 1), [start, *lines, "}"], 4 * THREADS * STATEMENTS)


if __name__ == "__main__":
    sys.exit(try_generator(generate, __doc__))
