"""What an H100 refuses, and with which code. It needs a device of compute capability 9.0.

launch.*      the size of a cluster, from the launch, the function's attributes and the kernel's directives
occupancy.*   the queries about clusters, as far as their answers don't depend on the number of multiprocessors
graph.*       kernel nodes with clusters
encode.*      the rules of cuTensorMap*
fault.*       what ends a launch
"""

import ctypes as C
from collections.abc import Callable, Iterator
from dataclasses import replace

import numpy as np
from _hopper_cluster import TX
from _hopper_copy import DRAIN, encoding_rules
from _hopper_kernel import Kernel, Outputs, TensorMap, expect, filler, random_bytes, wait
from case import Case
from driver import CLUSTER_DIMENSION, Device, DriverError, LaunchAttribute, LaunchConfig

MUST_BE_SET, WIDTH, HEIGHT, DEPTH, NON_PORTABLE, POLICY = range(10, 16)  # a function's attributes
COOPERATIVE = 2
Size = tuple[int, int, int]

DIRECTIVES = {
    "free": "",
    "required": ".reqnctapercluster 2",
    "both": ".explicitcluster .reqnctapercluster 2",
    "large": ".reqnctapercluster 16",
    "explicit": ".explicitcluster",
    "bounded": ".maxclusterrank 4",
    "counted": ".reqntid 32 .reqnctapercluster 2 .blocksareclusters",
}
SETTINGS = {
    "plain": {},
    "width": {WIDTH: 4},
    "set": {WIDTH: 4, HEIGHT: 1, DEPTH: 1},
    "same": {WIDTH: 2, HEIGHT: 1, DEPTH: 1},
    "too-wide": {WIDTH: 32, HEIGHT: 1, DEPTH: 1},
    "non-portable": {NON_PORTABLE: 1},
    "odd": {MUST_BE_SET: 1, NON_PORTABLE: 2, POLICY: 3},
}
CLUSTERS = (None, (0, 0, 0), (2, 0, 0), (0, 1, 1), (1, 1, 1), (2, 1, 1), (4, 1, 1), (3, 1, 1), (16, 1, 1), (32, 1, 1))


def code(device: Device, name: str, *arguments: object) -> int:
    return getattr(device.library, name)(*arguments)


def config(grid: int, cluster: Size | None, block: int = 32, shared: int = 0, cooperative: bool = False) -> object:
    given = ({CLUSTER_DIMENSION: cluster} if cluster else {}) | ({COOPERATIVE: (1,)} if cooperative else {})
    table = (LaunchAttribute * len(given))(*((key, 0, value) for key, value in given.items()))
    return C.byref(LaunchConfig((grid, 1, 1, block, 1, 1), shared, None, table, len(given)))


class Probe:
    """A kernel that tells its cluster's size, its grid's, and whether its cluster is explicit."""

    def __init__(self, device: Device, directives: str, settings: dict[int, int], label: str) -> None:
        self.device = device
        self.function = device.function(
            f"""// {label}
            .version 9.0
            .target sm_90
            .address_size 64
            .visible .entry test(.param .u64 out) {directives} {{
                .reg .b32 %r<4>; .reg .b64 %x; .reg .pred %p;
                mov.u32 %r0, %cluster_nctarank; mov.u32 %r1, %nctaid.x; mov.u32 %r3, 0;
                mov.pred %p, %is_explicit_cluster; selp.u32 %r2, 1, 0, %p;
                ld.param.u64 %x, [out]; st.v4.u32 [%x], {{%r0, %r1, %r2, %r3}};
            }}""",
            "test",
        )
        self.codes = [code(device, "cuFuncSetAttribute", self.function, *setting) for setting in settings.items()]
        self.results = device.upload(np.zeros(4, np.int32))
        self.address = C.c_uint64(self.results.address)
        self.arguments = (C.c_void_p * 1)(C.addressof(self.address))

    def attribute(self, number: int) -> int:
        value = C.c_int()
        self.device.call("cuFuncGetAttribute", C.byref(value), number, self.function)
        return value.value

    def seen(self) -> list[int]:
        self.device.call("cuCtxSynchronize")
        seen = list(self.results.read()[:3])
        self.results.write(np.zeros(4, np.int32))
        return seen

    def launch(self, launch: object) -> list[int]:
        return [code(self.device, "cuLaunchKernelEx", launch, self.function, self.arguments, None), *self.seen()]

    def ask(self, query: str, launch: object) -> tuple[int, int]:
        answer = C.c_int(-1)
        result = code(self.device, query, C.byref(answer), self.function, launch)
        return result, -1 if result else answer.value


def launches(probe: Probe) -> Outputs:
    rows = [probe.launch(config(32, cluster)) for cluster in CLUSTERS]
    rows += [probe.launch(config(3, None)), probe.launch(config(4, (2, 1, 1), cooperative=True))]
    attributes = [*probe.codes, *map(probe.attribute, range(MUST_BE_SET, POLICY + 1))]
    return {"launches": np.array(rows, np.int32), "attributes": np.array(attributes, np.int32)}


def occupancy(probe: Probe) -> Outputs:
    launches = [config(32, cluster) for cluster in CLUSTERS]
    launches += [config(3, (2, 1, 1)), config(0, (2, 1, 1)), config(32, (2, 1, 1), block=0)]
    launches += [config(32, (2, 1, 1), block=2048), config(32, (2, 1, 1), shared=100_000)]
    counts = [probe.ask("cuOccupancyMaxActiveClusters", launch) for launch in launches]
    sizes = [probe.ask("cuOccupancyMaxPotentialClusterSize", launch) for launch in launches]
    return {"any": np.array([(result, min(count, 1)) for result, count in counts]), "sizes": np.array(sizes)}


class KernelNode(C.Structure):
    _fields_ = (
        ("function", C.c_void_p),
        ("shape", C.c_uint * 7),
        ("arguments", C.c_void_p),
        ("rest", C.c_void_p * 3),
    )


def graph(probe: Probe) -> Outputs:
    """For each grid and cluster: the codes of adding, setting and instantiating; the attribute; what the kernel saw."""
    device, rows = probe.device, []
    for grid, cluster in ((8, None), (3, None), (8, (2, 1, 1)), (8, (4, 1, 1)), (8, (3, 1, 1)), (8, (0, 0, 0))):
        whole, node, instance, value = C.c_void_p(), C.c_void_p(), C.c_void_p(), (C.c_uint * 16)()
        device.call("cuGraphCreate", C.byref(whole), 0)
        kernel = KernelNode(probe.function, (grid, 1, 1, 32, 1, 1, 0), C.addressof(probe.arguments))
        row = [
            code(device, "cuGraphAddKernelNode_v2", C.byref(node), whole, None, C.c_size_t(0), C.byref(kernel)),
            0,
            0,
        ]
        if not row[0]:
            if cluster:
                row[1] = code(
                    device, "cuGraphKernelNodeSetAttribute", node, CLUSTER_DIMENSION, (C.c_uint * 16)(*cluster)
                )
            device.call("cuGraphKernelNodeGetAttribute", node, CLUSTER_DIMENSION, value)
            row[2] = code(device, "cuGraphInstantiateWithFlags", C.byref(instance), whole, C.c_uint64(0))
        if instance:
            row[2] = code(device, "cuGraphLaunch", instance, None)
        rows.append([*row, *value[:3], *probe.seen()])
    return {"nodes": np.array(rows, np.int32)}


def probing(group: str, ask: Callable[[Probe], Outputs], kernel: str, setting: str) -> Case:
    name = f"{group}.{kernel}-{setting}"
    return Case(name, lambda device: ask(Probe(device, DIRECTIVES[kernel], SETTINGS[setting], name)))


def clusters() -> Iterator[Case]:
    pairs = [(kernel, "plain") for kernel in DIRECTIVES] + [("free", setting) for setting in list(SETTINGS)[1:]]
    pairs += [("required", "set"), ("required", "same"), ("explicit", "set"), ("bounded", "too-wide")]
    for pair in [*pairs, ("large", "non-portable")]:
        yield probing("launch", launches, *pair)
        yield probing("occupancy", occupancy, *pair)
    for pair in (("free", "plain"), ("required", "plain"), ("explicit", "plain"), ("free", "set")):
        yield probing("graph", graph, *pair)


PLANE = TensorMap("u16", (72, 20), (16, 6))
VOLUME = TensorMap("f16", (16, 6, 4), (16, 1, 2))
IMAGE = TensorMap("f16", (32, 6, 5, 2), (16, 32), corners=((-1, -1), (-1, -1)))


def raw_encodings(device: Device) -> Outputs:
    """Arguments that TensorMap cannot give."""
    room = C.create_string_buffer(256)
    place, address = -(-C.addressof(room) // 64) * 64, device.upload(filler(256)).address
    sizes, strides = (C.c_uint64 * 2)(128, 8), (C.c_uint64 * 1)(256)
    box, steps = (C.c_uint * 2)(128, 2), (C.c_uint * 2)(1, 1)
    good = [C.c_void_p(place), 0, 2, C.c_uint64(address), sizes, strides, box, steps, 0, 0, 0, 0]
    changes = [{}, {0: C.c_void_p(place + 16)}, {0: C.c_void_p(place + 32)}, {2: 0}, {3: C.c_uint64(0)}, {2: 1}]
    changes += [{8: 3}, {11: 2}]
    changes += [{1: type} for type in (13, 14, 15, 16)] + [{9: swizzle} for swizzle in (3, 4, 5, 6, 7)]
    codes = [
        code(device, "cuTensorMapEncodeTiled", *(change.get(index, value) for index, value in enumerate(good)))
        for change in changes
    ]
    device.call("cuTensorMapEncodeTiled", *good)
    moves = [(place, address + 16), (place, address + 8), (place, 0)]
    codes += [code(device, "cuTensorMapReplaceAddress", C.c_void_p(map), C.c_uint64(to)) for map, to in moves]
    return {"codes": np.array(codes, np.int32)}


def encodings() -> Iterator[Case]:
    yield Case("encode.arguments", raw_encodings)
    yield encoding_rules(
        "encode.tiled",
        VOLUME,
        *({"interleave": 32, "swizzle": swizzle} for swizzle in (0, 32, 64)),
        {"interleave": 32, "swizzle": 32, "offset": 16},
        {"interleave": 32, "swizzle": 32, "pitches": (528, 3200)},
        *({"interleave": 16, "swizzle": 32, "box": (first, 1, 2)} for first in (3, 8, 64)),
        *({"box": box} for box in ((256, 228, 2), (256, 229, 2), (256, 256, 256))),
        {"box": (256, 256, 8), "steps": (1, 8, 1)},
        *({"steps": (first, 1, 1)} for first in (0, 9)),
    )
    yield encoding_rules(
        "encode.im2col",
        IMAGE,
        *(
            {"box": box}
            for box in ((0, 32), (4, 32), (256, 32), (264, 32), (16, 0), (16, 1024), (16, 1025), (256, 1024))
        ),
        *(
            {"corners": ((low, 0), (high, 0))}
            for low, high in ((-128, 127), (-129, 0), (0, 128), (3, -2), (3, -3), (3, -4))
        ),
        *({"corners": ((0, low), (0, high))} for low, high in ((2, -2), (2, -3), (2, -4))),
        *({"size": (32, 6, 5, 4, 2), "corners": ((low, 0, 0), (0, 0, 0))} for low in (-16, -17)),
        *({"size": (32, 6, 2), "corners": ((low,), (0,))} for low in (-32768, -32769)),
        {"size": (32, 6)},
        {"swizzle": 32, "box": (32, 32)},
        {"steps": (1, 9, 1, 1)},
    )


def fault(name: str, body: str, map: TensorMap | None = None, cluster: int | None = None) -> Case:
    tile, memory = filler(cluster or 1, 4096), random_bytes(name, 8192)
    shape = {"grid": cluster or 1, "cluster": cluster}
    kernel = Kernel(body, {"tile": "u32"}, tile, memory, barriers=(1,), map=map, block=32, **shape)

    def run(device: Device) -> Outputs:
        try:
            kernel(device)
        except DriverError as error:
            return {"code": np.array([error.code])}
        return {"code": np.array([0])}

    return Case(f"fault.{name}", run, spoils_context=True)


def faults() -> Iterator[Case]:
    """None waits on the mbarrier, so that none can hang."""
    zero, linger = "mov.u32 %r0, 0; mov.b16 %h0, 0;", "nanosleep.u32 200000;"
    store = "@%first cp.async.bulk.global.shared::cta.bulk_group [%memory+{}], [%tile+{}], {};" + DRAIN
    yield fault("bulk-global-alignment", store.format(8, 0, 32))
    yield fault("bulk-shared-alignment", store.format(0, 8, 32))
    yield fault("bulk-shared-range", store.format(0, 65536, 32))

    def tensor(dimensions: int, mode: str = "", offset: int = 0, op: str = "cp") -> str:
        at = ", ".join(["%r0"] * dimensions)
        spelling = f"{op}.async.bulk.tensor.{dimensions}d.global.shared::cta{mode}.bulk_group"
        return f"@%first {spelling} [%map, {{{at}}}], [%tile+{offset}]; {DRAIN}"

    yield fault("tensor-fine", zero + tensor(2), PLANE)
    yield fault("tensor-shared-alignment", zero + tensor(2, offset=64), PLANE)
    yield fault("tensor-shared-range", zero + tensor(2, offset=65536), PLANE)
    yield fault("tensor-fewer-dimensions", zero + tensor(1), PLANE)
    yield fault("tensor-more-dimensions", zero + tensor(3), PLANE)
    yield fault("tensor-tiled-as-im2col", zero + tensor(3, ".im2col_no_offs"), VOLUME)
    yield fault("tensor-im2col-as-tiled", zero + tensor(4), replace(IMAGE, corners=((0, 0), (0, 0))))
    yield fault("tensor-negative", "mov.u32 %r0, -8;" + tensor(2), PLANE)
    yield fault("tensor-row-alignment", "mov.u32 %r0, 4;" + tensor(2), PLANE)
    for text in [
        "add-u8",
        "add-u16",
        "add-s64",
        "add-f64",
        "add-tf32",
        "min-f32",
        "inc-s32",
        "inc-u64",
        "and-s32",
        "and-s64",
        "and-f32",
        "or-u16",
    ]:
        op, type = text.split("-")
        yield fault(f"reduce-{text}", zero + tensor(2, f".{op}", op="cp.reduce"), replace(PLANE, type=type))
    multicast = f"cp.async.bulk.shared::cluster.global.{TX}.multicast::cluster [%tile], [%memory], 16, [%bar], %h0;"
    yield fault("multicast-too-wide", f"mov.b16 %h0, 4; @%first {multicast} {linger}", cluster=2)
    yield fault("arrives-too-often", "@%first mbarrier.arrive.shared::cta.b64 _, [%bar], 3;" + linger)
    yield fault("lanes-arrive-too-often", "mbarrier.arrive.shared::cta.b64 _, [%bar];" + linger)
    yield fault("arrives-while-bytes-pend", expect(16) + linger + expect(16) + linger)
    yield fault("waits-for-nothing", wait(parity=1))


def cases() -> Iterator[Case]:
    for group in (clusters(), encodings(), faults()):
        yield from group
