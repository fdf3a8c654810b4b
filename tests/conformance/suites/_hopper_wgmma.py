"""wgmma: how its operands lie in registers and in shared memory, and a kernel for each form."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from _formats import FORMATS
from _hopper_cluster import label
from _hopper_kernel import Kernel, Outputs, swizzled
from _isa_form import Spelling
from _isa_warp import shape
from case import Case, integers, random_bits
from driver import Device

TYPES = (*FORMATS, "s32", "s8", "u8", "b1")
LANE = np.arange(32)


def types(s: Spelling) -> list[str]:
    return [word for word in s.words if word in TYPES]


def a_fragments(a: np.ndarray) -> np.ndarray:
    """Rows of a multiple of 16 bytes as threads' registers; each warp has 16 rows. mma.sync has the same order."""
    words = np.ascontiguousarray(a).view(np.uint32)
    register, rows = np.arange(words.shape[-1] // 2), words.reshape(-1, 16, words.shape[-1])
    return rows[:, LANE[:, None] // 4 + register % 2 * 8, LANE[:, None] % 4 + register // 2 * 4].reshape(
        -1, register.size
    )


def b_fragments(b: np.ndarray) -> np.ndarray:
    """The same for mma.sync's B, of which each warp has 8 columns."""
    words = np.ascontiguousarray(b).view(np.uint32)
    return words[:, LANE[:, None] // 4, LANE[:, None] % 4 + 4 * np.arange(words.shape[-1] // 4)].reshape(
        32 * len(b), -1
    )


def accumulator_places(columns: int) -> tuple[np.ndarray, np.ndarray]:
    """The row and the column of each element of each lane."""
    element = np.arange(columns // 2)
    return LANE[:, None] // 4 + element // 2 % 2 * 8, LANE[:, None] % 4 * 2 + element % 2 + element // 4 * 8


def c_fragments(c: np.ndarray) -> np.ndarray:
    columns = c.shape[-1]
    return (
        np.ascontiguousarray(c.reshape(-1, 16, columns)[(slice(None), *accumulator_places(columns))])
        .reshape(-1, columns // 2)
        .view(np.uint32)
    )


def from_fragments(registers: np.ndarray, like: np.ndarray) -> np.ndarray:
    columns, d = like.shape[-1], np.empty_like(like)
    d.reshape(-1, 16, columns)[(slice(None), *accumulator_places(columns))] = registers.view(like.dtype).reshape(
        -1, 32, columns // 2
    )
    return d


def listed(prefix: str, first: int, count: int) -> str:
    return "{" + ", ".join(f"%{prefix}{first + k}" for k in range(count)) + "}"


@dataclass(frozen=True)
class Operand:
    """A matrix in shared memory. A row is one value of M or N, and each instruction takes `length` bytes of it."""

    rows: int
    length: int
    steps: int
    transposed: bool  # MN-major, which needs elements of two bytes
    swizzle: int
    other_order: bool  # whether the two strides are the other way round from usual, or have gaps

    @property
    def strides(self) -> tuple[int, int]:
        """Bytes from one group of rows to the next, and from one group of columns to the next."""
        atom = 8 * (self.swizzle or 16)
        if self.swizzle and not self.transposed:
            down = atom * (1 + self.other_order)
            return down, down * self.rows // 8
        if self.other_order:
            down = atom if self.swizzle else atom + 16
            return down, down * -(-self.rows // self.group)
        return atom * self.steps * self.length // 16, atom

    @property
    def group(self) -> int:
        return self.swizzle // 2 if self.swizzle and self.transposed else 8

    @property
    def descriptor(self) -> int:
        """All but the address and the base offset."""
        down, across = self.strides
        leading, stride = (across, down) if not self.swizzle else (down, across) if self.transposed else (16, down)
        return leading >> 4 << 16 | stride >> 4 << 32 | (0, 128, 64, 32).index(self.swizzle) << 62

    def offsets(self) -> np.ndarray:
        """Of every byte of every row, before swizzling."""
        row, byte = np.arange(self.rows)[:, None], np.arange(self.steps * self.length)
        (down, across), span = self.strides, self.swizzle or 16
        if self.transposed:
            return (
                row // self.group * down + row % self.group * 2 + byte % 2 + byte // 2 % 8 * span + byte // 16 * across
            )
        return row // 8 * down + row % 8 * span + byte % span + byte // span * across


@dataclass(frozen=True)
class Product:
    """A chain of wgmma.mma_async instructions, spelled without that prefix. Flags:

    ar                        A is in registers
    akN, amnN, bkN, bmnN      A or B is in shared memory, K-major or MN-major, with a swizzle of N bytes; k0 by default
    apart                     see Operand.other_order
    shiftN                    the matrices start N lines of 128 bytes after a multiple of 1024; `based` says so in the
                              base offset
    stepsN, groupsN           instructions along K; warpgroups, each with its own rows of A
    nega, negb                the operand is negated
    zero, pzero, pone         the first instruction's scale-d is 0, or a predicate that is false or true
    staged                    each instruction is a group of its own, with one left in flight
    selectorN                 of a sparse form
    """

    s: Spelling

    @property
    def steps(self) -> int:
        return self.s.number("steps", 1)

    @property
    def rows(self) -> int:
        return 64 * self.s.number("groups", 1)

    @cached_property
    def operands(self) -> dict[str, Operand]:
        s, found = self.s, {}
        for name, rows, length in (("a", self.rows, 32), ("b", shape(s)[1], 64 if s.has("sp") else 32)):
            if not s.has(f"{name}r"):
                transposed = s.number(f"{name}mn", -1) >= 0
                swizzle = s.number(f"{name}mn" if transposed else f"{name}k")
                found[name] = Operand(rows, length, self.steps, transposed, swizzle, s.has("apart"))
        return found

    def kernel(self, a: np.ndarray, b: np.ndarray, c: np.ndarray, metadata: np.ndarray | None = None) -> Kernel:
        """The arrays hold codes, for each block: A's rows, B's columns, and C. Metadata has a word for each thread and
        step.
        """
        s, blocks, a_type = self.s, len(a), types(self.s)[1]
        inputs = [c_fragments(c), *([a_fragments(a)] if s.has("ar") else []), *([metadata] if s.has("sp") else [])]
        count, shift = inputs[0].shape[1], s.number("shift")
        phase = shift if s.has("based") else 0
        body = "".join(f"mov.b32 %o{k}, %i{k};" for k in range(count))
        body += "shr.u32 %r0, %tile, 4; and.b32 %r0, %r0, 0x3fff; cvt.u64.u32 %x0, %r0; shr.u32 %r1, %thread, 7;"
        body += f"setp.{'eq' if s.has('pzero') else 'ne'}.u64 %p0, %memory, 0;"
        size, starts, parts = 0, {}, []
        for register, (name, operand) in enumerate(self.operands.items(), start=1):
            offsets = size + 128 * shift + operand.offsets()
            parts.append((swizzled(offsets, operand.swizzle, phase), {"a": a, "b": b}[name]))
            size, starts[name] = (
                (int(offsets.max()) // 1024 + 1) * 1024,
                (f"%x{register}", offsets[0, :: operand.length] >> 4),
            )
            body += f"or.b64 %x{register}, %x0, {operand.descriptor | phase << 49:#x};"
            if name == "a" and self.rows > 64:
                body += f"mad.wide.u32 %x{register}, %r1, {offsets[64, 0] - offsets[0, 0] >> 4}, %x{register};"
        tile = np.full((blocks, size), 0x47, np.uint8)
        for places, matrix in parts:
            tile[:, places] = np.ascontiguousarray(matrix).view(np.uint8)
        body += "wgmma.fence.sync.aligned;"
        for step in range(self.steps):
            operands = [listed("o", 0, count), *([listed("i", count + 4 * step, 4)] if s.has("ar") else [])]
            for k, (register, offsets) in enumerate(starts.values()):
                body += f"add.u64 %x{4 + k}, {register}, {offsets[step]};"
                operands.append(f"%x{4 + k}")
            if s.has("sp"):
                operands += [f"%i{count + 4 * self.steps * s.has('ar') + step}", str(s.number("selector"))]
            operands.append("1" if step else "0" if s.has("zero") else "%p0" if s.has("pzero", "pone") else "1")
            if a_type in FORMATS:
                operands += ["-1" if s.has(f"neg{name}") else "1" for name in "ab"]
            if a_type in ("f16", "bf16"):
                operands += [str(int(operand.transposed)) for operand in self.operands.values()]
            body += (
                f"wgmma.mma_async.{'sp.' * s.has('sp')}sync.aligned.{'.'.join(w for w in s.words[1:] if w != 'sp')} "
                f"{', '.join(operands)};"
            )
            if s.has("staged"):
                body += "wgmma.commit_group.sync.aligned; wgmma.wait_group.sync.aligned 1;"
        body += "wgmma.commit_group.sync.aligned; wgmma.wait_group.sync.aligned 0;"
        sizes = {"results": count, "grid": blocks, "block": 2 * self.rows, "dynamic": size > 48 * 1024}
        return Kernel(body, {"results": "u32"}, tile, inputs=np.hstack(inputs), **sizes)

    def run(
        self, device: Device, a: np.ndarray, b: np.ndarray, c: np.ndarray, metadata: np.ndarray | None = None
    ) -> np.ndarray:
        return from_fragments(self.kernel(a, b, c, metadata)(device)["results"], c)


def whole_numbers(name: str, type: str, shape: tuple[int, ...], limit: int) -> tuple[np.ndarray, np.ndarray]:
    """Codes and values. Floats are small enough for every sum to be exact; a tf32 has noise in the bits that don't
    count.
    """
    if type == "b1":
        codes = integers(name, (*shape[:-1], shape[-1] // 8), 0, 256, np.uint8)
        return codes, np.unpackbits(codes, axis=-1).astype(np.int64)
    if type not in FORMATS:
        low, high, dtype = {"s8": (-128, 128, np.int8), "u8": (0, 256, np.uint8), "s32": (-limit, limit, np.int32)}[
            type
        ]
        codes = integers(name, shape, low, high, dtype)
        return codes, codes.astype(np.int64)
    values = integers(name, shape, -limit, limit + 1, np.int64)
    codes = FORMATS[type].encode(values)
    return codes | integers(f"{name} noise", shape, 0, 1 << FORMATS[type].unused, codes.dtype), values


def sparsity(s: Spelling, a: np.ndarray, steps: int) -> tuple[np.ndarray, np.ndarray]:
    """Random metadata, and the full matrix that it makes of A's kept half."""
    wide, narrow = s.has("tf32"), not s.has("tf32", "f16", "bf16") or s.has("e4m3", "e5m2")
    choices = np.array([0b0100, 0b1110] if wide else [0b0100, 0b1000, 0b1100, 0b1001, 0b1101, 0b1110])
    rows = a.shape[1]
    nibbles = choices[
        integers(label(s, "metadata"), (rows // 16, 8, 4, steps, 8), 0, len(choices))
    ]  # warp, quad, lane, step, nibble
    metadata = (nibbles << 4 * np.arange(8)).sum(-1).reshape(-1, steps).astype(np.uint32)
    if narrow:  # a quad's lanes have the first half of its two rows, and then the second half
        chunks = nibbles.reshape(-1, 8, 2, 2, steps, 8).transpose(0, 3, 1, 4, 2, 5)
    else:  # each lane of the selected pair has one half of both rows
        chunks = (
            nibbles[:, :, 2 * s.number("selector") :][:, :, :2]
            .reshape(-1, 8, 2, steps, 2, 4)
            .transpose(0, 4, 1, 3, 2, 5)
        )
    chunks = chunks.reshape(rows, -1)
    start = np.arange(chunks.shape[1])
    columns = (
        2 * start + (chunks == 0b1110)
        if wide
        else np.stack([4 * start + chunks % 4, 4 * start + chunks // 4], -1).reshape(rows, -1)
    )
    full = np.zeros((1, rows, 2 * a.shape[2]), a.dtype)
    np.put_along_axis(full[0], columns, a[0], 1)
    return metadata, full


def exact_product(s: Spelling) -> Case:
    """A Product of whole numbers. With the flag `brink`, C is so near the ends of s32 that many sums pass them."""
    product, (d_type, a_type, b_type), (_, n, k) = Product(s), types(s), shape(s)
    depth = k * product.steps

    def problem() -> tuple[tuple[np.ndarray | None, ...], np.ndarray]:
        a, left = whole_numbers(label(s, "a"), a_type, (1, product.rows, depth // (1 + s.has("sp"))), 2)
        b, right = whole_numbers(label(s, "b"), b_type, (1, n, depth), 2)
        c, start = whole_numbers(label(s, "c"), d_type, (1, product.rows, n), 40000 if s.has("brink") else 9)
        if s.has("brink"):
            c = (start + 2**31).astype(np.int32)
            start = c.astype(np.int64)
        metadata, left = sparsity(s, left, product.steps) if s.has("sp") else (None, left)
        d = (-1) ** (s.has("nega") + s.has("negb")) * left @ right.transpose(0, 2, 1) + (
            0 if s.has("zero", "pzero") else start
        )
        if s.has("zero", "pzero") and d_type in FORMATS:
            c[random_bits(label(s), c.size).reshape(c.shape) % 8 == 0] = FORMATS[d_type].encode(np.nan)
        return (a, b, c, metadata), np.clip(d, -(2**31), 2**31 - 1) if s.has("satfinite") else d

    dtype = {"f32": np.float32, "f16": np.float16, "s32": np.int32}[d_type]

    def run(device: Device) -> Outputs:
        return {"d": product.run(device, *problem()[0])[0].view(dtype)}

    return Case(label(s).removesuffix("-"), run, reference=lambda: {"d": problem()[1][0].astype(dtype)})
