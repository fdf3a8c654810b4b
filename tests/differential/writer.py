"""A kernel as a tree of statements, and the state of one function while it is being written."""

import random
import re
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from math import prod

# Lines and nested statements. Deleting any nested statement leaves a valid, race-free kernel that ends.
Statement = list

# A register's letter gives its type. f and g hold f32 and f64.
TYPES = {"p": "pred", "h": "b16", "r": "b32", "d": "b64", "f": "b32", "g": "b64"}
INPUT_BYTES = 1 << 17
ZEROED_BYTES = 256  # at the start of the output, for locks; the rest starts out as noise
# Parameters whose values the generator knows and the compiler doesn't.
KNOWN = {"%one": 1, "%three": 3, "%five": 5, "%stride": 72}
ARGUMENTS = {"%in": "b64", "%out": "b64", "%any": "b32"} | dict.fromkeys(KNOWN, "b32")


@dataclass
class Kernel:
    """Its parameters are ARGUMENTS. `in` points to the middle of the input."""

    seed: int
    blocks: int
    shape: tuple[int, int, int]
    body: Statement = field(default_factory=list)
    output_bytes: int = ZEROED_BYTES
    spins: bool = False  # whether a thread may wait in a loop for another of its warp

    @property
    def threads(self) -> int:
        return prod(self.shape)

    def text(self) -> str:
        def lines(statement: Statement) -> Iterator[str]:
            for part in statement:
                yield from [part] if isinstance(part, str) else lines(part)

        title = f"// Seed {self.seed}: {self.blocks} blocks of {self.shape}, {self.output_bytes} bytes of output."
        return "\n".join([title, ".version 8.0", ".target sm_80", ".address_size 64", *lines(self.body), ""])


@dataclass(frozen=True)
class Traits:
    """What a whole kernel goes in for."""

    ftz: float  # the share of f32 instructions that flush
    directed: float  # the share that round otherwise than to nearest
    shows_nans: bool  # whether the bits of f32 NaNs reach the output
    exits: bool
    kinds: str  # the types that it computes with
    shared_atomic: str
    is_hard: bool  # longer, in larger blocks, with indexes whose pattern shows only at run time
    has_tiles: bool


@dataclass(frozen=True)
class Place:
    """Which threads get to a statement together, and so what it may do."""

    depth: int = 0
    whole_block: bool = False  # all that have not exited
    members: str | None = None  # the mask of the warp's lanes that come or exit, if it is known
    counters: tuple[str, ...] = ()  # of the enclosing loops, each from 0 to 3
    steady: tuple[str, ...] = ()  # those of them that are the same in the whole block
    escapes: tuple[str, ...] = ()  # labels to jump to; all together if `members` is known


class Writer:
    def __init__(self, kernel: Kernel, traits: Traits, rng: random.Random) -> None:
        self.kernel, self.traits, self.rng = kernel, traits, rng
        self.lines: Statement = []
        self.counts: Counter[str] = Counter()
        self.variables: dict[tuple[str, int], list[str]] = {}  # by type and by values.Spread
        self.callees: list[tuple[str, bool]] = []  # names, and whether the whole block must call together
        self.budget = 0  # of statements
        self.is_kernel = True
        self.place = Place()

    def chance(self, probability: float) -> bool:
        return self.rng.random() < probability

    def pick(self, *choices):
        return self.rng.choice(choices)

    def spell(self, opcode: str) -> str:
        """Settles each {this|that}, ~ (perhaps .ftz) and ^ (a rounding)."""
        opcode = re.sub(r"\{(.*?)\}", lambda match: self.pick(*match[1].split("|")), opcode)
        if "~" in opcode:
            opcode = opcode.replace("~", ".ftz" if self.chance(self.traits.ftz) else "")
        if "^" in opcode:
            opcode = opcode.replace("^", self.pick(".rz", ".rm", ".rp") if self.chance(self.traits.directed) else ".rn")
        return opcode

    def fresh(self, kind: str) -> str:
        self.counts[kind] += 1
        return f"{'%' if kind in TYPES else ''}{kind}{self.counts[kind] - 1}"

    def emit(self, opcode: str, *operands: object, guard: str | None = None) -> None:
        prefix = f"@{guard} " if guard else ""
        self.lines.append(f"  {prefix}{self.spell(opcode)} {', '.join(map(str, operands))}".rstrip() + ";")

    def make(self, kind: str, opcode: str, *operands: object) -> str:
        """Puts an instruction's result into a new register."""
        result = self.fresh(kind)
        self.emit(opcode, result, *operands)
        return result

    def mark(self, label: str) -> None:
        self.lines.append(f"{label}:")

    @contextmanager
    def statement(self) -> Iterator[None]:
        outer, self.lines = self.lines, []
        outer.append(self.lines)
        yield
        self.lines = outer

    def reserve(self, size: int) -> int:
        """The offset of output that nothing else touches."""
        start = self.kernel.output_bytes
        self.kernel.output_bytes += (size + 31) // 16 * 16
        return start

    def declarations(self) -> list[str]:
        return [f"  .reg .{TYPES[kind]} %{kind}<{count}>;" for kind, count in self.counts.items() if kind in TYPES]
