"""The kernel around a few lines of PTX under test, and tensor maps."""

import ctypes as C
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from _isa_form import statements
from _isa_values import Dice, from_bytes, pool, to_bytes, width
from case import integers
from driver import NON_PORTABLE_CLUSTER_SIZE_ALLOWED, Device, Dim

Outputs = dict[str, np.ndarray]

FILLER = 0xEE  # in bytes that nothing should write
CLUSTER_SYNC = "barrier.cluster.arrive; barrier.cluster.wait;"

# In the order of CUtensorMapDataType, with their sizes.
ELEMENTS = {"u8": 1, "u16": 2, "u32": 4, "s32": 4, "u64": 8, "s64": 8, "f16": 2, "f32": 4, "f64": 8, "bf16": 2}
ELEMENTS |= {"f32.ftz": 4, "tf32": 4, "tf32.ftz": 4}


@dataclass(frozen=True)
class TensorMap:
    """Dimensions go from the innermost outwards, as in the driver API."""

    type: str
    size: tuple[int, ...]
    box: tuple[int, ...]  # for im2col, channels and pixels
    pitches: tuple[int, ...] | None = None  # in bytes, of all dimensions but the first; by default as dense as may be
    steps: tuple[int, ...] | None = None  # the element strides
    swizzle: int = 0  # in bytes
    interleave: int = 0  # in bytes
    nan_fill: bool = False
    corners: tuple[tuple[int, ...], tuple[int, ...]] | None = None  # lower and upper; these make it an im2col map
    offset: int = 0  # of the tensor in its buffer
    promotion: int = 0

    @property
    def item(self) -> int:
        return ELEMENTS[self.type]

    @property
    def strides(self) -> tuple[int, ...]:
        """In bytes, of all dimensions."""
        first = self.interleave or self.item
        row = -(-self.size[0] * first // 16) * 16
        return (first, *(self.pitches or (row * math.prod(self.size[1:i]) for i in range(1, len(self.size)))))

    @property
    def extent(self) -> int:
        """Bytes that hold the tensor, and some more."""
        return (
            self.offset + sum((n - 1) * stride for n, stride in zip(self.size, self.strides, strict=False))
        ) // 16 * 16 + 64

    def encode(self, device: Device, address: int) -> bytes:
        def array(kind: type, values: Sequence[int]) -> C.Array:
            return (kind * 8)(*values)

        room = C.create_string_buffer(192)
        place = -(-C.addressof(room) // 64) * 64
        head = (C.c_void_p(place), list(ELEMENTS).index(self.type), len(self.size), C.c_uint64(address + self.offset))
        head += (array(C.c_uint64, self.size), array(C.c_uint64, self.strides[1:]))
        steps = array(C.c_uint32, self.steps or [1] * len(self.size))
        tail = (steps, self.interleave // 16, (0, 32, 64, 128).index(self.swizzle), self.promotion, int(self.nan_fill))
        if self.corners:
            device.call(
                "cuTensorMapEncodeIm2col", *head, *(array(C.c_int, corner) for corner in self.corners), *self.box, *tail
            )
        else:
            device.call("cuTensorMapEncodeTiled", *head, array(C.c_uint32, self.box), *tail)
        return C.string_at(place, 128)


def swizzled(address: np.ndarray, span: int, phase: int = 0) -> np.ndarray:
    """Where a byte of shared memory goes: the number of its 128-byte line flips bits of the number of its 16-byte
    chunk.
    """
    return address ^ ((address >> 7) - phase & span // 16 - 1) << 4 if span else address


@dataclass(frozen=True)
class Kernel:
    """The body is statements that end in `;`. It may use these registers:

    %thread, %block, %row   the thread's number in the block, the block's in the grid, the thread's in the grid
    %first                  true in each block's thread 0
    %rank, %ranks           in a cluster, the block's rank and their count
    %tile, %bar             the shared addresses of the tile (a multiple of 1024) and of the first mbarrier
    %memory, %map           the global address of the memory, and the generic one of the parameter that holds the map
    %i0..., %o0...          the thread's inputs and results
    %r0..., %x0..., %h0..., %p0...   spare: 32, 64 and 16 bits, and predicates
    """

    body: str
    keep: dict[str, str]  # which of tile, memory and results are compared, as arrays of what types
    tile: np.ndarray | None = None  # a row for each block, with which its shared memory starts
    memory: np.ndarray | None = None
    inputs: np.ndarray | None = None  # a row of words for each thread of the grid
    results: int = 0  # words from each thread
    barriers: tuple[int, ...] = ()  # their counts
    map: TensorMap | None = None  # of the memory
    grid: Dim = 1
    block: int = 128
    cluster: Dim | None = None
    required: bool = False  # whether .reqnctapercluster gives the cluster's size, and not the launch
    dynamic: bool = False  # whether the tile is dynamic shared memory
    directives: str = ""
    declarations: str = ""
    target: str = "sm_90a"

    @property
    def tile_size(self) -> int:
        return 0 if self.tile is None else self.tile[0].nbytes

    def ptx(self) -> str:
        inputs = 0 if self.inputs is None else self.inputs.shape[1]
        declarations, directives = self.declarations, self.directives
        parameters = [f".param .u64 {name}_pointer" for name in ("tiles", "memory", "inputs", "results")]
        start = (
            ".reg .b32 %thread, %block, %row, %rank, %ranks, %tile, %bar, %r<16>; .reg .b64 %memory, %map, %at, %x<16>;"
        )
        start += ".reg .b16 %h<4>; .reg .pred %first, %done, %p<4>;"
        start += f".reg .b32 %i<{max(inputs, 1)}>, %o<{max(self.results, 1)}>;"
        setup = """
            mov.u32 %thread, %tid.x; setp.eq.u32 %first, %thread, 0; mov.u32 %block, %ctaid.z;
            mov.u32 %r0, %nctaid.y; mov.u32 %r1, %ctaid.y; mad.lo.u32 %block, %block, %r0, %r1;
            mov.u32 %r0, %nctaid.x; mov.u32 %r1, %ctaid.x; mad.lo.u32 %block, %block, %r0, %r1;
        """
        setup += f"mad.lo.u32 %row, %block, {self.block}, %thread; {pointer('%memory', 'memory')}"
        finish = ""
        if self.cluster:
            setup += "mov.u32 %rank, %cluster_ctarank; mov.u32 %ranks, %cluster_nctarank;"
        if self.required:
            directives += f" .reqnctapercluster {', '.join(map(str, np.atleast_1d(self.cluster)))}"
        if self.map:
            parameters.append(".param .align 64 .b8 map[128]")
            setup += "mov.u64 %map, map; cvta.param.u64 %map, %map;"
        if inputs:
            setup += pointer("%at", "inputs") + f"mad.wide.u32 %at, %row, {4 * inputs}, %at;"
            setup += "".join(f"ld.global.b32 %i{k}, [%at+{4 * k}];" for k in range(inputs))
        setup += "".join(f"mov.b32 %o{k}, 0;" for k in range(self.results))
        if self.results:
            finish += pointer("%at", "results") + f"mad.wide.u32 %at, %row, {4 * self.results}, %at;"
            finish += "".join(f"st.global.b32 [%at+{4 * k}], %o{k};" for k in range(self.results))
        if self.barriers:
            declarations += f".shared .align 8 .b64 bars[{len(self.barriers)}];"
            setup += "mov.u32 %bar, bars;"
            setup += "".join(
                f"@%first mbarrier.init.shared::cta.b64 [%bar+{8 * k}], {count};"
                for k, count in enumerate(self.barriers)
            )
        if self.tile_size:
            declarations += (
                ".extern .shared .align 1024 .b8 tile[];"
                if self.dynamic
                else f".shared .align 1024 .b8 tile[{self.tile_size}];"
            )
            setup += "mov.u32 %tile, tile;" + self.copy("FILL", "ld.global.b32 %r2, [%x0]; st.shared.b32 [%r1], %r2;")
        if "tile" in self.keep:
            finish += "bar.sync 0;" + self.copy("DUMP", "ld.shared.b32 %r2, [%r1]; st.global.b32 [%x0], %r2;")
        if self.barriers or self.tile_size:
            # No block of a cluster may touch another's shared memory before that has started, or after it has ended.
            setup += "fence.proxy.async;" + (CLUSTER_SYNC if self.cluster else "bar.sync 0;")
            finish += CLUSTER_SYNC if self.cluster else ""
        paragraphs = (start, setup, self.body, finish + "ret;")
        code = "\n".join("".join(f"    {statement}\n" for statement in statements(text)) for text in paragraphs)
        head = [".version 8.8", f".target {self.target}", ".address_size 64", *statements(declarations)]
        return "\n".join(
            [*head, "", f".visible .entry test({', '.join(parameters)}) {directives}", "{", code + "}", ""]
        )

    def copy(self, label: str, move: str) -> str:
        return f"""
            {pointer("%at", "tiles")} mad.wide.u32 %at, %block, {self.tile_size}, %at; shl.b32 %r0, %thread, 2;
            {label}: setp.ge.u32 %done, %r0, {self.tile_size}; @%done bra {label}_END;
            add.u32 %r1, %tile, %r0; mad.wide.u32 %x0, %r0, 1, %at; {move} add.u32 %r0, %r0, {4 * self.block};
            bra {label};
            {label}_END: mov.u32 %r0, 0;
        """

    def __call__(self, device: Device, encode: Callable[[Device, int], bytes] | None = None) -> Outputs:
        """`encode` may make the map, from the memory's address."""
        results = np.full((int(np.prod(self.grid)) * self.block, 4 * self.results), FILLER, np.uint8)
        arrays = {"tile": self.tile, "memory": self.memory, "inputs": self.inputs, "results": results}
        buffers = {
            name: device.upload(np.zeros(4, np.uint8) if array is None else array) for name, array in arrays.items()
        }
        maps = [(encode or self.map.encode)(device, buffers["memory"].address)] if self.map else []
        code, shared = self.ptx(), self.tile_size if self.dynamic else 0
        if self.cluster and np.prod(self.cluster) > 8:
            device.call("cuFuncSetAttribute", device.function(code, "test"), NON_PORTABLE_CLUSTER_SIZE_ALLOWED, 1)
        cluster = None if self.required else self.cluster
        device.launch(code, "test", self.grid, self.block, *buffers.values(), *maps, shared=shared, cluster=cluster)
        return {name: viewed(buffers[name].read(), type) for name, type in self.keep.items()}


def viewed(array: np.ndarray, type: str) -> np.ndarray:
    """The same rows, with elements of a PTX type."""
    return from_bytes(type, array.tobytes()).reshape(*array.shape[:-1], -1)


def pointer(register: str, name: str) -> str:
    return f"ld.param.u64 {register}, [{name}_pointer]; cvta.to.global.u64 {register}, {register};"


def wait(label: str = "WAIT", bar: str = "%bar", parity: int | str = 0, order: str = "") -> str:
    return f"{label}: mbarrier.try_wait.parity{order}.shared::cta.b64 %done, [{bar}], {parity}; @!%done bra {label};"


def expect(size: int | str, bar: str = "%bar", guard: str = "@%first") -> str:
    return f"{guard} mbarrier.arrive.expect_tx.shared::cta.b64 _, [{bar}], {size};"


def filler(*shape: int) -> np.ndarray:
    return np.full(shape, FILLER, np.uint8)


def random_bytes(label: str, *shape: int) -> np.ndarray:
    """None is zero or the filler."""
    values = integers(label, shape, 1, 255, np.uint8)
    return values + (values >= FILLER).astype(np.uint8)


def edge_values(label: str, type: str, *shape: int) -> np.ndarray:
    """Bytes that hold edge values and random ones of a PTX type."""
    dice, values = Dice(label), pool(type)
    data = to_bytes(type, (values.any(dice) for _ in range(math.prod(shape) * 8 // width(type))))
    return np.frombuffer(data, np.uint8).reshape(shape)
