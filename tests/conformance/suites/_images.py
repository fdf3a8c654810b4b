"""CUDA arrays, the texture and surface objects over them, and a kernel that runs one instruction on such an object."""

import ctypes as C
import struct
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass

import numpy as np
from case import integers, uniform
from driver import Device

FORMATS = {"u1": 0x01, "u2": 0x02, "u4": 0x03, "i1": 0x08, "i2": 0x09, "i4": 0x0A, "f2": 0x10, "f4": 0x20}
ADDRESS_MODES = ("wrap", "clamp", "mirror", "border")
LAYERED, SURFACE, CUBEMAP, GATHER = 1, 2, 4, 8
AS_INTEGER, NORMALIZED, SRGB, EXACT_TRILINEAR, SEAMLESS = 1, 2, 0x10, 0x20, 0x40


@dataclass(frozen=True)
class Geometry:
    axes: int
    extent: tuple[int, int, int]  # width, height and depth as CUDA takes them, with 0 for none
    flags: int = 0

    @property
    def is_layered(self) -> bool:
        return bool(self.flags & LAYERED)

    def shape(self, level: int = 0) -> tuple[int, int, int]:
        """Depth, height and width."""
        width, height, depth = self.extent
        slices = depth if self.flags & (LAYERED | CUBEMAP) else depth >> level
        return max(slices, 1), max(height >> level, 1), max(width >> level, 1)


GEOMETRIES = {
    "1d": Geometry(1, (21, 0, 0)),
    "2d": Geometry(2, (13, 9, 0)),
    "3d": Geometry(3, (11, 6, 9)),
    "a1d": Geometry(1, (21, 0, 3), LAYERED),
    "a2d": Geometry(2, (13, 9, 3), LAYERED),
    "cube": Geometry(3, (8, 8, 6), CUBEMAP),
    "acube": Geometry(3, (8, 8, 12), CUBEMAP | LAYERED),
}


def texels(label: str, shape: tuple[int, ...], format: str) -> np.ndarray:
    dtype = np.dtype(format)
    if dtype.kind == "f":
        return uniform(label, shape, dtype=dtype.type)
    return integers(label, shape, np.iinfo(dtype).min, np.iinfo(dtype).max + 1, dtype.type)


def copy(device: Device, array: int, image: np.ndarray, to_host: bool = False) -> None:
    """An image has the shape (depth, height, width, channels)."""
    assert image.flags.c_contiguous
    depth, height = image.shape[:2]
    pitch = image[0, 0].nbytes
    # Each side of a CUDA_MEMCPY3D is x, y, z, level, memory type, three pointers, a reserved one, pitch and height.
    sides = [
        struct.pack("11Q", 0, 0, 0, 0, 1, image.ctypes.data, 0, 0, 0, pitch, height),
        struct.pack("11Q", 0, 0, 0, 0, 3, 0, 0, array, 0, 0, 0),
    ]
    device.call("cuMemcpy3D_v2", b"".join(sides[:: -1 if to_host else 1]) + struct.pack("3Q", pitch, height, depth))


@contextmanager
def created(device: Device, create: str, destroy: str, *arguments: object) -> Iterator[int]:
    handle = C.c_uint64()
    device.call(create, C.byref(handle), *arguments)
    yield handle.value
    device.call(destroy, handle)


def array_descriptor(geometry: Geometry, image: np.ndarray, flags: int) -> bytes:
    return struct.pack("3Q3I4x", *geometry.extent, FORMATS[image.dtype.str[1:]], image.shape[3], geometry.flags | flags)


@contextmanager
def array(device: Device, geometry: Geometry, image: np.ndarray, flags: int = 0) -> Iterator[int]:
    with created(device, "cuArray3DCreate_v2", "cuArrayDestroy", array_descriptor(geometry, image, flags)) as handle:
        copy(device, handle, image)
        yield handle


def array_resource(handle: int, is_mipmapped: bool = False) -> bytes:
    return struct.pack("IQ", is_mipmapped, handle).ljust(144, b"\0")


@contextmanager
def resource(device: Device, geometry: Geometry, levels: Sequence[np.ndarray], flags: int = 0) -> Iterator[bytes]:
    """A CUDA_RESOURCE_DESC of an array, which is mipmapped if there are several levels."""
    if len(levels) == 1:
        with array(device, geometry, levels[0], flags) as handle:
            yield array_resource(handle)
        return
    descriptor = array_descriptor(geometry, levels[0], flags)
    with created(device, "cuMipmappedArrayCreate", "cuMipmappedArrayDestroy", descriptor, len(levels)) as handle:
        for index, image in enumerate(levels):
            level = C.c_uint64()
            device.call("cuMipmappedArrayGetLevel", C.byref(level), C.c_uint64(handle), index)
            copy(device, level.value, image)
        yield array_resource(handle, is_mipmapped=True)


def memory_resource(device: Device, image: np.ndarray) -> bytes:
    """Of linear memory for an image of the shape (width, channels), and of pitched for (height, width, channels)."""
    format = FORMATS[image.dtype.str[1:]], image.shape[-1]
    if image.ndim == 2:
        return struct.pack("IQ2IQ", 2, device.upload(image).address, *format, image.nbytes).ljust(144, b"\0")
    height, width = image.shape[:2]
    padded = np.pad(image, ((0, 0), (0, -width % 512), (0, 0)))
    fields = device.upload(padded).address, *format, width, height, padded[0].nbytes
    return struct.pack("IQ2I3Q", 3, *fields).ljust(144, b"\0")


@dataclass(frozen=True)
class Sampling:
    modes: tuple[str, ...] = ("clamp",) * 3
    filters: bool = False
    flags: int = 0
    filters_levels: bool = False
    levels: tuple[float, float, float] = (0, 0, 16)  # bias, least and greatest
    border: tuple[float, ...] = (0, 0, 0, 0)


@contextmanager
def texture(device: Device, resource: bytes, how: Sampling) -> Iterator[int]:
    modes = map(ADDRESS_MODES.index, how.modes)
    descriptor = struct.pack("7I7f48x", *modes, how.filters, how.flags, 0, how.filters_levels, *how.levels, *how.border)
    with created(device, "cuTexObjectCreate", "cuTexObjectDestroy", resource, descriptor, None) as handle:
        yield handle


def vector(numbers: Sequence[int]) -> str:
    """Of these input registers, padded to a length that PTX has."""
    return "{" + ", ".join(f"%in{n}" for n in [*numbers, numbers[-1]][: len(numbers) + (len(numbers) == 3)]) + "}"


def kernel(body: str, inputs: int, outputs: int, declarations: str = "") -> str:
    loads = "".join(f"ld.global.b32 %in{n}, [%from+{4 * n}];\n" for n in range(inputs))
    clears = "".join(f"mov.b32 %out{n}, 0;\n" for n in range(outputs))
    stores = "".join(f"st.global.b32 [%to+{4 * n}], %out{n};\n" for n in range(outputs))
    return f""".version 8.8
.target sm_80
.address_size 64
{declarations}
.visible .entry run(.param .u64 image, .param .u64 from, .param .u64 to) {{
.reg .b64 %image, %from, %to, %wide<2>;
.reg .b32 %row, %thread, %in<{inputs}>, %out<{outputs}>;
.reg .b16 %half<4>;
.reg .pred %p;
ld.param.u64 %image, [image]; ld.param.u64 %from, [from]; ld.param.u64 %to, [to];
mov.u32 %row, %ctaid.x; mov.u32 %thread, %tid.x; mad.lo.u32 %row, %row, 32, %thread;
mad.wide.u32 %from, %row, {4 * inputs}, %from; mad.wide.u32 %to, %row, {4 * outputs}, %to;
{loads}{clears}{body}
{stores}ret;
}}
"""


def run(
    device: Device, body: str, handle: int, columns: Sequence[np.ndarray], outputs: int = 4, declarations: str = ""
) -> np.ndarray:
    """Each thread finds the handle in %image and a row of the columns in %in0..., and leaves words in %out0..."""
    rows = np.stack([column.astype("f4" if column.dtype.kind == "f" else "i4").view("u4") for column in columns], 1)
    results = device.upload(np.zeros((len(rows), outputs), np.uint32))
    code = kernel(body, len(columns), outputs, declarations)
    device.launch(code, "run", len(rows) // 32, 32, np.uint64(handle), device.upload(rows), results)
    return results.read()
