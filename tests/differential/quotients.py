#!/usr/bin/env python3
"""Random kernels that divide the thread's index, as compilers spell that, and load by the results."""

import random
import sys

from run import try_generator
from writer import ARGUMENTS, Kernel

BLOCKS, STATEMENTS, ROUNDS = 5, 10, 3
STARTS = [0, 0, 1000, -200, 2**31 - 300, 2**32 - 300, 2**40, 2**63 - 300]
DIVISORS = [0, 1, -100, 31, 32, 33, 100, 100, 128, 257, 257, 1000, 2**31 + 5, 2**32 + 200]


class Division:
    """Writes one kernel. Its values are 64 bits wide, and those of the launch hide behind %one."""

    def __init__(self, seed):
        self.rng = random.Random(seed)
        self.lines, self.outputs = [], 0
        self.threads = self.rng.choice([32, 64, 96, 100])

    def make(self, width, opcode, *operands):
        result = f"%{'p' if width == 1 else 'r' if width == 32 else 'd'}{len(self.lines)}"
        self.lines.append(f"{opcode} {result}, {', '.join(map(str, operands))};")
        return result

    def hidden(self, number):
        return self.make(64, "mul.lo.s64", "%one", number)

    def narrow(self, value):
        return self.make(32, "cvt.u32.u64", value)

    def by_instruction(self, index):
        opcode = f"{self.rng.choice(['div', 'rem'])}.{self.rng.choice('su')}"
        divisor = self.hidden(self.rng.choice(DIVISORS))
        if self.rng.random() < 0.3:
            return self.make(64, opcode + "64", index, divisor)
        return self.make(64, "cvt.s64.s32", self.make(32, opcode + "32", self.narrow(index), self.narrow(divisor)))

    def by_either_width(self, index):
        opcode, divisor = self.rng.choice(["div", "rem"]), self.hidden(self.rng.choice(DIVISORS))
        high = self.make(64, "and.b64", self.make(64, "or.b64", index, divisor), -(2**32))
        fits = self.make(1, "setp.eq.s64", high, 0)
        self.lines.append(f"@{fits} bra narrow{fits[1:]};")
        result = self.make(64, f"{opcode}.s64", index, divisor)
        self.lines.append(f"bra past{fits[1:]}; narrow{fits[1:]}:")
        short = self.make(32, f"{opcode}.u32", self.narrow(index), self.narrow(divisor))
        self.lines.append(f"cvt.u64.u32 {result}, {short}; past{fits[1:]}:")
        return result

    def by_multiplying(self, index):
        index, kind = self.narrow(index), self.rng.choice("su")
        factor, shift = self.rng.getrandbits(32), self.rng.choice([0, 5, 7, 8, 9, 31])
        if self.rng.random() < 0.3:
            return self.make(64, "shr.u64", self.make(64, "mul.wide.u32", index, factor), 32 + shift)
        if self.rng.random() < 0.5:
            factor, shift = (self.narrow(self.hidden(number)) for number in (factor, shift))
        high = self.make(32, f"mul.hi.{kind}32", index, factor)
        if self.rng.random() < 0.5:
            high = self.make(32, "add.s32", high, index)
        quotient = self.make(32, f"shr.{kind}32", high, shift)
        return self.make(64, "cvt.s64.s32", self.make(32, "add.s32", quotient, self.make(32, "shr.u32", high, 31)))

    def show(self, value):
        offset = 8 * BLOCKS * self.threads * ROUNDS * self.outputs
        self.outputs += 1
        self.lines.append(f"st.global.b64 [%out+{offset}], {value};")

    def write_body(self):
        values, unshown = ["%index"], []
        for _ in range(STATEMENTS):
            value = self.rng.choice([values[0], values[-1], self.rng.choice(values)])
            way = self.rng.choice(["divide"] * 5 + ["step", "load", "show", "leave"])
            if way == "divide":
                divide = self.rng.choice([self.by_instruction, self.by_either_width, self.by_multiplying])
                values.append(divide(value))
            elif way == "step":
                values.append(self.make(64, "mad.lo.s64", value, self.rng.choice([1, 1, -1, 2]), self.hidden(7)))
            elif way == "load":
                near = self.make(1, "setp.lt.u64", value, 4096)
                loaded = self.make(64, "mov.b64", 0)
                self.lines.append(f"@{near} ld.global.u32 {loaded}, [{self.make(64, 'mad.lo.s64', value, 4, '%in')}];")
                unshown.append(loaded)
            elif way == "show":
                self.show(value)
            else:
                leaves = self.make(1, "setp.eq.u64", self.make(64, "and.b64", value, 63), self.rng.choice([1, 2, 40]))
                self.lines.append(f"@{leaves} {self.rng.choice(['ret', 'bra next', 'bra done'])};")
        for value in values + unshown:
            self.show(value)


def generate(seed):
    writer = Division(seed)
    rng, count = writer.rng, BLOCKS * writer.threads
    writer.write_body()
    parameters = ", ".join(f".param .{type} p{name[1:]}" for name, type in ARGUMENTS.items())
    registers = len(writer.lines)
    start = f""".entry kernel({parameters}) {{
        .reg .pred %p<{registers}>, %more; .reg .b32 %r<{registers}>, %t, %block;
        .reg .b64 %d<{registers}>, %in, %out, %one, %id, %index, %end;
        ld.param.u64 %in, [pin]; ld.param.u64 %out, [pout]; ld.param.u32 %one, [pone];
        mov.u32 %t, %tid.x; mov.u32 %block, %ctaid.x; mad.lo.u32 %t, %block, {writer.threads}, %t; cvt.u64.u32 %id, %t;
        mad.lo.s64 %out, %id, 8, %out; mad.lo.s64 %index, %one, {rng.choice(STARTS)}, %id;
        mul.lo.s64 %end, %one, {count * ROUNDS - 50};
        again:"""
    loop = f"""add.s64 %id, %id, {count}; add.s64 %index, %index, {count}; add.s64 %out, %out, {8 * count};
        setp.lt.s64 %more, %id, %end; @%more bra again;"""
    end = f"next: {rng.choice([loop, ''])} done: ret; }}"
    return Kernel(
        seed, BLOCKS, (writer.threads, 1, 1), [start, *writer.lines, end], 8 * count * ROUNDS * writer.outputs
    )


if __name__ == "__main__":
    sys.exit(try_generator(generate, __doc__))
