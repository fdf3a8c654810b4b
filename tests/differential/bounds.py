#!/usr/bin/env python3
"""Random kernels that test indexes against bounds and count loops by them, so that only some warps' lanes agree."""

import random
import sys

from run import try_generator
from writer import ARGUMENTS, Kernel

BLOCKS, STATEMENTS, WORDS = 4, 12, 4
RECORD = 8 * WORDS  # bytes that a thread may store at once


class Bounded:
    """Writes one kernel. Each thread mixes what it sees into %sum, with the lanes that ran beside it."""

    def __init__(self, seed):
        self.rng = random.Random(seed)
        self.lines, self.outputs, self.budget = [], 0, STATEMENTS
        self.threads = self.rng.choice([32, 64, 96, 100])
        self.count = BLOCKS * self.threads

    def make(self, kind, opcode, *operands):
        result = f"%{kind}{len(self.lines)}"
        self.lines.append(f"{opcode} {result}, {', '.join(map(str, operands))};")
        return result

    def label(self):
        self.lines.append("")
        return f"L{len(self.lines)}"

    def mix(self, value):
        self.lines.append(f"mad.lo.u32 %sum, %sum, 33, {value};")

    def is_inside(self, indexes):
        index = self.make("r", "add.s32", self.rng.choice(indexes), self.rng.choice([0, 0, 1, 3, 32, -40]))
        bound = self.rng.choice(["%n", "%n", "%n", "%m"])
        relation = self.rng.choice(["lt", "lt", "le", "ge"])
        inside = self.make("p", f"setp.{relation}.{self.rng.choice('su')}32", index, bound)
        if self.rng.random() < 0.2:
            return self.make("p", f"{self.rng.choice(['and', 'or'])}.pred", inside, self.is_inside(indexes))
        return inside

    def guard(self, indexes):
        return self.rng.choice(["", f"@{self.is_inside(indexes)} "])

    def load(self, indexes):
        size, guard = self.rng.choice([4, 8]), self.guard(indexes)
        index = self.rng.choice([*indexes, self.make("r", "and.b32", "%sum", 255)])
        address = self.make("d", "mad.wide.s32", index, size * self.rng.randint(1, WORDS), "%in")
        for word in range(self.rng.randint(1, WORDS)):
            loaded, guard = self.make("d", "mov.b64", 7), self.rng.choice([guard, guard, self.guard(indexes)])
            self.lines.append(f"{guard}ld.global.u{8 * size} {loaded}, [{address}+{size * word}];")
            self.mix(self.make("r", "cvt.u32.u64", self.make("d", "shr.u64", loaded, 16)))

    # Where the lanes' words overlap, the last to be written wins. Warps have room of their own.
    def store(self, indexes):
        size, guard = self.rng.choice([4, 8]), self.guard(indexes)
        step = size * self.rng.randint(1, WORDS)
        first = self.make("r", "mad.lo.u32", "%block", self.threads, self.make("r", "and.b32", "%t", -32))
        start = self.make("d", "mad.wide.u32", first, RECORD, "%out")
        address = self.make("d", "mad.wide.u32", self.make("r", "and.b32", "%t", 31), step, start)
        room, count = RECORD * self.count * self.outputs, self.rng.randint(1, WORDS)
        for word in self.rng.sample(range(count), count):
            self.mix(word)
            value = self.make("d", "mul.wide.u32", "%sum", 1000003)
            self.lines.append(f"{guard}st.global.u{8 * size} [{address}+{room + size * word}], {value};")
            if self.rng.random() < 0.1:
                self.mix(self.make("r", "ld.global.u32", f"[{address}+{room}]"))
        self.outputs += 1

    def branch(self, indexes, escapes):
        other, past = self.label(), self.label()
        self.lines.append(f"@!{self.is_inside(indexes)} bra {other};")
        self.write_body(indexes, escapes)
        self.lines.append(f"bra {past}; {other}:")
        if self.rng.random() < 0.3:
            self.write_body(indexes, escapes)
        self.lines.append(f"{past}:")

    def loop(self, indexes, escapes):
        index, end = self.make("r", "mov.b32", self.rng.choice(["%t", "%id", "%block"])), self.rng.choice(["%n", "%m"])
        step, top, past = self.rng.choice([96, 128, 200]), self.label(), self.label()
        if self.rng.random() < 0.7:
            self.lines.append(f"@{self.make('p', 'setp.ge.s32', index, end)} bra {past};")
        rounds = self.make("r", "shr.u32", self.make("r", "max.s32", self.make("r", "sub.s32", end, index), 0), 7)
        self.lines.append(f"{top}:")
        self.write_body([*indexes, index], [*escapes, past])
        self.lines.append(f"add.s32 {index}, {index}, {step}; sub.s32 {rounds}, {rounds}, 1;")
        test = self.rng.choice([("setp.lt.s32", index, end), ("setp.ne.s32", rounds, -1)])
        self.lines.append(f"@{self.make('p', *test)} bra {top}; {past}:")
        indexes.append(index)

    def write_body(self, indexes, escapes, is_whole=False):
        for _ in range(self.rng.randint(1, STATEMENTS if is_whole else 3)):
            self.budget -= 1
            ways = ["load", "load", "store", "mask"] + ["branch", "loop", "leave"] * (self.budget > 0)
            way = self.rng.choice(ways + ["barrier", "shuffle"] * is_whole)
            if way in ("load", "store"):
                getattr(self, way)(indexes)
            elif way in ("branch", "loop"):
                getattr(self, way)(list(indexes) if way == "branch" else indexes, escapes)
            elif way == "mask":
                self.lines.append("activemask.b32 %seen;")
                self.mix("%seen")
            elif way == "leave":
                target = self.rng.choice(["ret", *(f"bra {label}" for label in escapes)])
                self.lines.append(f"@!{self.is_inside(indexes)} {target};")
            elif way == "barrier":
                self.lines.append("barrier.sync 0;")
            else:
                self.mix(self.make("r", "redux.sync.add.u32", "%sum", -1))


def generate(seed):
    writer = Bounded(seed)
    rng = writer.rng
    writer.write_body(["%id", "%id", "%t"], [], is_whole=True)
    writer.store(["%id"])
    parameters = ", ".join(f".param .{type} p{name[1:]}" for name, type in ARGUMENTS.items())
    registers = len(writer.lines)
    n, m = (rng.choice([0, 64, 128, 256, 512, rng.randrange(600), rng.randrange(600)]) for _ in range(2))
    start = f""".entry kernel({parameters}) {{
        .reg .pred %p<{registers}>; .reg .b32 %r<{registers}>, %t, %block, %id, %one, %n, %m, %sum, %seen;
        .reg .b64 %d<{registers}>, %in, %out;
        ld.param.u64 %in, [pin]; ld.param.u64 %out, [pout]; ld.param.u32 %one, [pone];
        mov.u32 %t, %tid.x; mov.u32 %block, %ctaid.x; mad.lo.u32 %id, %block, {writer.threads}, %t;
        mad.lo.s32 %n, %one, {n - 1}, 1; mad.lo.s32 %m, %one, {m + 1}, -1; mov.b32 %sum, %id;"""
    body = [start, *writer.lines, "ret; }"]
    return Kernel(seed, BLOCKS, (writer.threads, 1, 1), body, RECORD * writer.count * writer.outputs + 256)


if __name__ == "__main__":
    sys.exit(try_generator(generate, __doc__))
