"""tex, tld4 and txq, in every geometry, format and mode.

A case is named for its instruction, then flags:
- the format (`f4`, `u1`...; `f4` by default) and `x1` or `x2` for fewer than four channels;
- `linear` or `pitched` for ordinary memory in place of an array, and `mip` for four levels;
- address modes for each axis in turn, the last repeating; `filter`, `trilinear`, `norm` (of coordinates), `srgb`,
  `seamless`, and `limits` for a bias and bounds on the level;
- `offset` for that operand.
"""

from collections.abc import Iterator
from contextlib import nullcontext
from functools import partial

import _images as images
import numpy as np
from _images import GEOMETRIES, Sampling, vector
from _isa_form import Spelling, expand
from case import Case, Comparison, close, exact, integers, uniform
from driver import Device

FETCHES = """
    tex.1d.v4.f32.s32-linear{-x1,-x2,,-f2-x1,-u1,-i2-x2}
    tex.1d.v4.{u32.s32-u4,s32.s32-i4,s32.s32-i1,u32.s32-u2}-x1-linear
    tex.1d.v4.f32.s32-linear-x1-offset tex.2d.v4.f32.f32-pitched-{clamp,border}{,-filter}
    tex.{1d,2d,3d,a1d,a2d}.v4.f32.{s32,s32-offset,f32,f32-filter,f32-offset-filter-norm-wrap-mirror-border}-x2
    tex.2d.v4.f32.f32-{wrap,clamp,mirror,border}{,-norm}{,-filter}-x1
    tex.2d.v4.f32.f32-{u1,i1,u2,i2,f2,u1-srgb}{,-filter}-border tex.2d.v4.f32.f32-filter-border-x2
    tex.2d.v4.{u32.f32-u1,s32.f32-i2,u32.f32-u4,s32.f32-i4-x2}-border
    tex.2d.{v4.f16,v2.f16x2}.f32{,-f2,-u1}
    tex.{cube,acube}.v4.f32.f32-norm{,-filter,-filter-seamless}-x2
    tex.base.2d.v4.f32.f32-mip-norm-x1 tex.level.{1d,2d,3d,a2d}.v4.f32.s32-mip-x1
    tex.level.{1d,2d,3d,a1d,a2d,cube,acube}.v4.f32.f32-mip-norm{,-filter-trilinear}-x1
    tex.level.2d.v4.f32.f32-mip-norm{-filter,-trilinear,-trilinear-limits,-limits,-offset}-x1
    tex.grad.{1d,2d,3d,a2d,cube}.v4.f32.f32-mip-norm{,-trilinear}-x1
    tex.level.{2d,a1d}.v4.f32.s32-mip-{border,norm-wrap,offset}-x1 tex.level.1d.v4.f32.s32-linear-x1
    tex.{base,grad}.2d.v4.f32.s32-mip-x1 tex.{1d,a1d,3d}.v4.f32.f32-filter-border-x1 tex.1d.v4.f32.f32-linear-x1
    tex.3d.v4.f32.f32-filter-{u1,i2,f2}-x1 tex.2d.v4.f32.f32-offset-filter-x1
    tld4.{r,g,b,a}.2d.v4.f32.f32 tld4.g.2d.v4.{u32.f32-u1,f32.f32-i2-border,f32.f32-offset-norm-wrap}
    tld4.r.{a2d,cube,acube}.v4.f32.f32-norm tld4.r.cube.v4.f32.f32-norm-seamless
"""
QUERIES = "txq{,.level}.{width,height,depth}"  # NVIDIA's driver loads no kernel that asks anything else
FLAGS = {"norm": images.NORMALIZED, "srgb": images.SRGB, "seamless": images.SEAMLESS}


def geometry_of(s: Spelling) -> images.Geometry:
    return next(geometry for name, geometry in GEOMETRIES.items() if s.has(name))


def sampling(s: Spelling) -> Sampling:
    modes = [flag for flag in s.flags if flag in images.ADDRESS_MODES] or ["clamp"]
    flags = sum(bit for flag, bit in FLAGS.items() if s.has(flag)) | images.EXACT_TRILINEAR
    return Sampling(
        tuple(modes + modes[-1:] * 2)[:3],
        s.has("filter"),
        flags | (images.AS_INTEGER if s.types[:1] in (["u32"], ["s32"]) else 0),
        s.has("trilinear"),
        (0.4, 0.7, 2.2) if s.has("limits") else (0, 0, 16),
        (0.25, 0.6, -0.3, 1.5),
    )


def on_texture(device: Device, s: Spelling, body: str, columns: list[np.ndarray], outputs: int = 4) -> np.ndarray:
    geometry, format = geometry_of(s), next((flag for flag in s.flags if flag in images.FORMATS), "f4")
    shapes = [(*geometry.shape(level), s.number("x", 4)) for level in range(4 if s.has("mip") else 1)]
    levels = [images.texels(f"texels {shape}", shape, format) for shape in shapes]
    if s.has("linear", "pitched"):
        source = nullcontext(images.memory_resource(device, levels[0][0, 0] if s.has("linear") else levels[0][0]))
    else:
        source = images.resource(device, geometry, levels, images.GATHER if s.has("tld4") and s.has("2d") else 0)
    with source as resource, images.texture(device, resource, sampling(s)) as handle:
        return images.run(device, body, handle, columns, outputs)


def operands(name: str, s: Spelling, count: int) -> list[list[np.ndarray]]:
    """The coordinates, and then each further operand, as columns. They reach past the image on all sides."""
    geometry = geometry_of(s)
    axes, is_integral = range(geometry.axes), s.type == "s32"

    def coordinate(axis: int) -> np.ndarray:
        label, size = f"{name} axis {axis}", geometry.extent[axis]
        if is_integral:
            return integers(label, count, -1, size // (2 if s.has("mip") else 1) + 1)
        if geometry.flags & images.CUBEMAP:
            return uniform(label, count)
        reach = 1.3 if s.has("wrap", "mirror") else 0.15
        return uniform(label, count, -reach, 1 + reach) * (1 if s.has("norm") else size)

    found = [[integers(f"{name} layer", count, 0, 4)] * geometry.is_layered + [coordinate(axis) for axis in axes]]
    if s.has("level"):
        found.append(
            [integers(f"{name} level", count, 0, 5) if is_integral else uniform(f"{name} level", count, -0.5, 4)]
        )
    if s.has("grad"):
        scale = 2 ** integers(f"{name} scale", count, 0, 5) / 16
        found += [[uniform(f"{name} d{axis}/d{by}", count) * scale for axis in axes] for by in "xy"]
    if s.has("offset"):
        reach = 2 if is_integral else 8
        found.append([integers(f"{name} offset {axis}", count, -reach, reach) for axis in axes])
    return found


def fetch(name: str, device: Device, count: int = 64) -> dict[str, np.ndarray]:
    s, columns, texts = Spelling.parse(name), [], []
    for operand in operands(name, s, count):
        texts.append(vector(range(len(columns), len(columns) + len(operand))))
        columns += operand
    if s.has("level"):
        texts[1] = texts[1].strip("{}")
    result, finish = "{%out0, %out1}" if s.has("f16x2") else "{%out0, %out1, %out2, %out3}", ""
    if s.has("f16"):
        result, finish = (
            "{%half0, %half1, %half2, %half3}",
            "mov.b32 %out0, {%half0, %half1}; mov.b32 %out1, {%half2, %half3};",
        )
    body = f"{s.op} {', '.join([result, f'[%image, {texts[0]}]', *texts[1:]])}; {finish}"
    words = on_texture(device, s, body, columns, 2 if s.has("f16", "f16x2") else 4)
    return {"texels": words.view({"f32": "f4", "f16": "f2", "f16x2": "f2"}.get(s.types[0], "u4"))}


def query(op: str, device: Device) -> dict[str, np.ndarray]:
    """For each kind of texture, the answers at the first few levels."""
    body = f"{op}.b32 %out0, [%image]{', %in0' if '.level' in op else ''};"
    kinds = map(Spelling.parse, expand("{1d,2d,3d,a1d,a2d,cube,acube}{,-mip-norm} 1d-linear 2d-pitched"))
    return {"answers": np.stack([on_texture(device, s, body, [np.arange(32)], 1)[:5, 0] for s in kinds])}


def comparison(s: Spelling) -> Comparison:
    """Exact, but for the few roundings in which Softwarp does not follow the hardware."""
    if s.has("srgb"):
        return close(of_max=2**-7)  # a GPU looks up 8 significant bits, and filters in less precision than usual
    if s.has("grad") and s.has("trilinear"):
        return close(atol=2 * 2 / 256)  # its logarithm may be off by 2 in the weights, between texels up to 2 apart
    if s.has("filter") and s.has("i1"):
        return close(atol=1.01 / 32767)
    if s.has("trilinear") or (s.has("filter") and s.has("3d")):
        return close(atol=2**-24)  # it adds more than four texels in several steps
    return exact


def cases() -> Iterator[Case]:
    for name in expand(FETCHES):
        yield Case(name, partial(fetch, name), comparison(Spelling.parse(name)))
    for op in expand(QUERIES):
        yield Case(op, partial(query, op))
