"""suld, sust, sured and suq, in every geometry, inside the surface and outside.

A case is named for its instruction, then the surface's format and `x2` or `x4` for more than one channel.
"""

from collections.abc import Iterator
from functools import partial

import _images as images
import numpy as np
from _images import vector
from _isa_form import Spelling, expand
from _isa_values import width
from case import Case, integers, random_bits, uniform
from driver import Device
from textures import geometry_of

THREADS = 64
ACCESSES = """
    {suld,sust}.b.{1d,2d,3d,a1d,a2d}.b32.{trap,zero}-u4 {suld,sust}.b.{1d,2d,3d}.b32.clamp-u4
    suld.b.{a1d,a2d}.b32.clamp-u4
    {suld,sust}.b.2d.{b8,v2.b8,v4.b8,b16,v4.b16,v2.b32,v4.b32,b64,v2.b64}.zero-u4-x4
    {suld,sust}.b.2d.cg.{b8.clamp-u1,v2.b16.clamp-i2-x2,v4.b32.clamp-f4-x4,b8.clamp-u4,v2.b32.clamp-u4,v2.b32.zero-u4}
    sust.p.2d.{v4.b32.zero-u1-x4,v2.b32.clamp-i2-x2,b32.zero-f2,v4.b32.trap-f4-x2} sust.p.{1d,3d,a2d}.b32.zero-i1
    sured.b.{add,min,max}.2d.{u32,s32}.zero-u4 sured.b.{and,or}.1d.b32.clamp-u4 sured.b.add.3d.u64.trap-u4-x2
    sured.b.{min,max}.2d.{u64,s64}.zero-u4-x2 sured.p.{add,min,max}.2d.b32.zero-{u4,i4} sured.p.min.1d.b64.zero-u4-x2
"""


def on_surface(
    device: Device, s: Spelling, image: np.ndarray, body: str, columns: list[np.ndarray], outputs: int
) -> np.ndarray:
    """Afterwards the image holds what the surface does."""
    with (
        images.array(device, geometry_of(s), image, images.SURFACE) as array,
        images.created(device, "cuSurfObjectCreate", "cuSurfObjectDestroy", images.array_resource(array)) as handle,
    ):
        words = images.run(device, body, handle, columns, outputs)
        images.copy(device, array, image, to_host=True)
    return words


def image_for(s: Spelling) -> np.ndarray:
    shape = (*geometry_of(s).shape(), s.number("x", 1))
    return (np.arange(np.prod(shape)).reshape(shape) * (1 if s.opcode == "sust" else 0x01234567)).astype(s.flags[0])


def access(name: str, device: Device) -> dict[str, np.ndarray]:
    s = Spelling.parse(name)
    geometry, image, length = geometry_of(s), image_for(s), s.number("v", 1)
    size = image[0, 0, 0].nbytes if s.has("p") else length * width(s.type) // 8
    counts = [image.shape[0]] * geometry.is_layered + [image[0, 0].nbytes // size, *geometry.extent[1 : geometry.axes]]
    reach = 0 if s.has("trap") else 2
    columns = [integers(f"{name} {axis}", THREADS, -reach, count + reach) for axis, count in enumerate(counts)]

    # Stores that may meet in one place bring the same value.
    places = np.ravel_multi_index(columns, counts, mode="clip")
    keys = places if s.opcode == "sust" else np.arange(THREADS)
    values = random_bits(name, 4 * (keys.max() + 1)).astype(np.uint32).reshape(-1, 4)[keys].view(np.int32)
    if s.has("sust") and s.has("p"):
        values = uniform(name, (keys.max() + 1, 4))[keys] if image.dtype.kind == "f" else values >> (values & 31)
    columns[geometry.is_layered] *= 1 if s.has("p") else size

    place, first = f"[%image, {vector(range(len(columns)))}]", len(columns)
    words = [f"%out{n}" if s.opcode == "suld" else f"%in{first + n}" for n in range(4)]
    pairs = [(f"%wide{n}", f"{{{words[2 * n]}, {words[2 * n + 1]}}}") for n in range(length * (width(s.type) == 64))]
    data = ", ".join([wide for wide, _ in pairs] or words[:length])
    data = data if s.opcode == "sured" else f"{{{data}}}"
    if s.opcode == "suld":
        body = f"{s.op} {data}, {place};" + "".join(f"mov.b64 {halves}, {wide};" for wide, halves in pairs)
        return {"loaded": on_surface(device, s, image, body, columns, 4)}
    body = "".join(f"mov.b64 {wide}, {halves};" for wide, halves in pairs) + f"{s.op} {place}, {data};"
    on_surface(device, s, image, body, [*columns, *values.T], 1)
    return {"surface": image}


def query(op: str, device: Device) -> dict[str, np.ndarray]:
    body, kinds = f"{op}.b32 %out0, [%image];", map(Spelling.parse, expand("{1d,2d,3d,a1d,a2d}-u2-x2"))
    return {"answers": np.stack([on_surface(device, s, image_for(s), body, [np.arange(32)], 1)[0] for s in kinds])}


def cases() -> Iterator[Case]:
    for name in expand(ACCESSES):
        yield Case(name, partial(access, name))
    for op in expand("suq.{width,height,depth}"):
        yield Case(op, partial(query, op))
