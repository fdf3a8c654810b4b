"""An instruction form, the kernel around it, and the case that runs the kernel.

Thread i of the grid loads row i of the inputs into registers, runs the form, and stores its output registers.
"""

import itertools
import math
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field

import numpy as np
from _isa_values import Dice, Pool, from_bytes, is_type, pool, to_bytes, width
from case import Case, Comparison, exact
from driver import Device

BLOCK = 128
Row = tuple[int, ...]


@dataclass(frozen=True)
class Spelling:
    """An instruction as PTX writes it, then flags that say how it is used: `ld.shared.s8-r64`."""

    op: str
    flags: tuple[str, ...] = ()

    @staticmethod
    def parse(text: str) -> "Spelling":
        op, *flags = text.split("-")
        return Spelling(op, tuple(flags))

    @property
    def words(self) -> list[str]:
        return self.op.split(".")

    @property
    def opcode(self) -> str:
        return self.words[0]

    @property
    def types(self) -> list[str]:
        return [word for word in self.words if is_type(word)]

    @property
    def type(self) -> str:
        return self.types[-1]

    def has(self, *words: str) -> bool:
        """Whether any of these is a modifier or a flag."""
        return any(word in self.words or word in self.flags for word in words)

    def number(self, prefix: str, default: int = 0) -> int:
        """4 for the prefix `v` in `ld.v4.f32`."""
        found = (re.fullmatch(rf"{prefix}(\d+)", word) for word in (*self.words, *self.flags))
        return next((int(match[1]) for match in found if match), default)


@dataclass(frozen=True)
class Memory:
    """Global memory that the kernel finds at %memory."""

    fill: Callable[[Dice], bytes]
    result: str | None = None  # compared afterwards as an array of this type,
    start: int = 0  # from this byte on


@dataclass(frozen=True)
class Form:
    """PTX is given as statements that end in `;`. It may use %row (in the grid), %thread (in the block) and %block."""

    body: str  # the instruction under test
    inputs: dict[str, Pool]  # by register name
    outputs: dict[str, str]  # register name to type; d0, d1... come back as one array, d
    setup: str = ""
    finish: str = ""
    temporaries: dict[str, str] = field(default_factory=dict)
    declarations: str = ""  # at module scope
    memory: Memory | None = None
    argument: bytes = b""  # a kernel parameter of that name
    defined: Callable[[Row], bool] | None = None  # which rows of inputs may be used
    related: Callable[[Dice], Row] | None = None  # rows that independent choices would hardly ever give
    compare: Comparison = exact
    threads: int = 512
    block: int = BLOCK
    target: int = 80


Builder = Callable[[Spelling], Form]


def simple(op: str, result: str, *sources: str | Pool, tail: str = "") -> Form:
    """op %d, %a, %b..."""
    inputs = {
        name: pool(source) if isinstance(source, str) else source for name, source in zip("abce", sources, strict=False)
    }
    return Form(f"{op} %d, {', '.join(f'%{name}' for name in inputs)}{tail};", inputs, {"d": result})


def numbered(name: str, count: int) -> list[str]:
    return [f"{name}{i}" for i in range(count)]


def braced(names: list[str]) -> str:
    return "{" + ", ".join(f"%{name}" for name in names) + "}"


def expand(patterns: str) -> Iterator[str]:
    """Words with a shell's braces: `add{,.sat}.s32` is add.s32 and add.sat.s32."""
    for pattern in patterns.split():
        pieces = [piece.split(",") for piece in re.split(r"[{}]", pattern)]
        yield from map("".join, itertools.product(*pieces))


def rows(form: Form, label: str) -> list[Row]:
    """Every combination of the leading edge values, in up to two thirds of the rows; then random choices."""
    dice, pools = Dice(label), list(form.inputs.values())
    allowed = form.defined or (lambda row: True)
    table: list[Row] = []
    if any(p.edges for p in pools):
        counts = [len(p.edges) or 1 for p in pools]
        while math.prod(counts) > form.threads * 2 // 3:
            counts[counts.index(max(counts))] -= 1
        crossed = itertools.product(*map(range, counts))
        table += filter(
            allowed,
            (tuple(p.edges[i] if p.edges else p.draw(dice) for p, i in zip(pools, at, strict=False)) for at in crossed),
        )
    while len(table) < form.threads:
        row = form.related(dice) if form.related and dice.one_in(4) else tuple(p.any(dice) for p in pools)
        if allowed(row):
            table.append(row)
    return (
        list(
            zip(
                *(
                    crowded(list(column), p.crowd, dice)
                    for column, p in zip(zip(*table, strict=False), pools, strict=False)
                ),
                strict=False,
            )
        )
        if pools
        else table
    )


def crowded(column: list[int], size: int, dice: Dice) -> list[int]:
    """Of every four runs of `size` values, makes two unanimous and one unanimous but for one thread."""
    for start in range(0, len(column) if size > 1 else 0, size):
        kind = start // size % 4
        values = sorted(set(column[start : start + size]))
        if kind < 3:
            column[start : start + size] = [values[-1 if (kind + start // size // 4) % 2 else 0]] * size
        if kind == 2:
            column[start + dice.between(0, size - 1)] = values[0] if column[start] != values[0] else values[-1]
    return column


def register_type(type: str) -> str:
    return type if type in ("pred", "f32", "f64") else f"b{max(width(type), 16)}"


def memory_type(type: str) -> str:
    return type if type in ("f32", "f64") else f"u{width(type)}"


def locate(base: str, index: str, type: str) -> str:
    return f"mul.wide.u32 %cell, {index}, {width(type) // 8}; add.s64 %cell, {base}, %cell;"


def load(name: str, type: str, offset: int, index: str = "%row") -> str:
    if type == "pred":
        return f"{locate('%in', index, type)} ld.global.u32 %word, [%cell+{offset}]; setp.ne.u32 %{name}, %word, 0;"
    return f"{locate('%in', index, type)} ld.global.{memory_type(type)} %{name}, [%cell+{offset}];"


def store(name: str, type: str, offset: int) -> str:
    if type == "pred":
        return f"{locate('%out', '%row', type)} selp.u32 %word, 1, 0, %{name}; st.global.u32 [%cell+{offset}], %word;"
    return f"{locate('%out', '%row', type)} st.global.{memory_type(type)} [%cell+{offset}], %{name};"


def column_size(form: Form) -> int:
    """Each input and each output is an array that starts at a multiple of this."""
    return 8 * form.threads


def ptx(form: Form) -> str:
    pointers = ["in", "out"] + (["memory"] if form.memory else [])
    parameters = [f".param .u64 {name}_pointer" for name in pointers]
    if form.argument:
        parameters.append(f".param .align 16 .b8 argument[{len(form.argument)}]")
    registers = dict.fromkeys([*pointers, "cell"], "b64") | dict.fromkeys(["row", "thread", "block", "word"], "b32")
    registers |= {name: p.type for name, p in form.inputs.items()} | form.outputs | form.temporaries
    size = column_size(form)
    paragraphs = [
        "".join(f".reg .{register_type(type)} %{name};" for name, type in registers.items()),
        "".join(f"ld.param.u64 %{name}, [{name}_pointer]; cvta.to.global.u64 %{name}, %{name};" for name in pointers),
        f"mov.u32 %thread, %tid.x; mov.u32 %block, %ctaid.x; mad.lo.u32 %row, %block, {form.block}, %thread;",
        "".join(load(name, p.type, k * size) for k, (name, p) in enumerate(form.inputs.items())),
        form.setup,
        form.body,
        form.finish,
        "".join(store(name, type, k * size) for k, (name, type) in enumerate(form.outputs.items())) + "ret;",
    ]
    code = "\n".join("".join(f"    {statement}\n" for statement in statements(text)) for text in paragraphs if text)
    head = [".version 8.8", f".target sm_{form.target}", ".address_size 64", *statements(form.declarations)]
    return "\n".join([*head, "", f".visible .entry form({', '.join(parameters)})", "{", code + "}", ""])


def statements(text: str) -> list[str]:
    return [statement.strip() + ";" for statement in text.split(";") if statement.strip()]


def execute(device: Device, form: Form, table: list[Row], label: str) -> dict[str, np.ndarray]:
    size = column_size(form)
    columns = b"".join(
        to_bytes(p.type, column).ljust(size, b"\0")
        for p, column in zip(form.inputs.values(), zip(*table, strict=False), strict=False)
    )
    contents = [columns or bytes(8), b"\xa5" * size * max(len(form.outputs), 1)]
    if form.memory:
        contents.append(form.memory.fill(Dice(f"{label} memory")))
    buffers = [device.upload(np.frombuffer(content, np.uint8)) for content in contents]
    device.launch(
        ptx(form), "form", form.threads // form.block, form.block, *buffers, *([form.argument] if form.argument else [])
    )

    stored = buffers[1].read().tobytes()
    parts: dict[str, list[np.ndarray]] = {}
    for k, (name, type) in enumerate(form.outputs.items()):
        data = stored[k * size :][: form.threads * width(type) // 8]
        parts.setdefault(name.rstrip("0123456789"), []).append(from_bytes(type, data))
    results = {name: arrays[0] if len(arrays) == 1 else np.stack(arrays, axis=1) for name, arrays in parts.items()}
    if form.memory and form.memory.result:
        results["memory"] = from_bytes(form.memory.result, buffers[2].read().tobytes()[form.memory.start :])
    return results


def case(name: str, form: Form) -> Case:
    return Case(name, lambda device: execute(device, form, rows(form, name), name), form.compare)
