"""vprintf and the heap: what they return, and what they print."""

import ctypes as C
import os
import struct
import tempfile
from collections.abc import Callable, Iterator
from functools import partial

import numpy as np
from case import Case
from driver import Device

HEAD = ".version 8.8\n.target sm_80\n.address_size 64\n"
PRINT = f"""{HEAD}.extern .func (.param .b32 r) vprintf(.param .b64 format, .param .b64 arguments);
.visible .entry run(.param .u64 format, .param .u64 arguments, .param .u64 out) {{
    .reg .b64 %format, %arguments, %out;
    .reg .b32 %count;
    ld.param.u64 %format, [format]; ld.param.u64 %arguments, [arguments]; ld.param.u64 %out, [out];
    call (%count), vprintf, (%format, %arguments);
    st.global.u32 [%out], %count;
}}"""
ALLOCATE = f"""{HEAD}
.extern .func (.param .b64 r) __cuda_syscall_aligned_malloc(.param .b64 size, .param .b64 alignment);
.extern .func free(.param .b64 address);
.visible .entry run(.param .u64 out) {{
    .reg .b64 %out, %address, %alignment, %size;
    .reg .b32 %thread;
    .reg .pred %p;
    mov.u32 %thread, %tid.x; shl.b64 %alignment, 1, %thread; mov.u64 %size, 100;
    call (%address), __cuda_syscall_aligned_malloc, (%size, %alignment);
    st.u8 [%address+99], %thread;
    ld.param.u64 %out, [out]; mad.wide.u32 %out, %thread, 8, %out;
    rem.u64 %size, %address, %alignment; st.global.u64 [%out], %size;
    call free, (%address);
}}"""

# A format and its arguments. Python's ints are passed in 32 bits.
Argument = int | float | str | np.int64
LONG = np.int64(-(2**40) - 5)
NULL = np.int64(0)
FORMATS: dict[str, tuple[str, list[Argument]]] = {
    "plain": ("no arguments, 100%% text\n", []),
    "empty": ("", []),
    "integers": ("%d %i %u %o %x %X %c|\n", [-1, 2, -3, 8, 255, 255, 65]),
    "flags": ("[%5d] [%-5d] [%05d] [%+d] [% d] [%#x] [%#o] [%.4d] [%-+8.3d]\n", [42] * 9),
    "sizes": ("%hd %hu %d %ld %d %lld %llx %lu\n", [70000, -1, 1, LONG, 2, LONG, LONG, LONG]),
    "floats": ("%f %d %e %E %g %G %a %A %lf\n", [1.5, 7, 1234.5, 1e-9, 1e-5, 1e20, 0.1, 2.0, 3.25]),
    "float-fields": ("[%10.3f] [%-10.1e] [%+.0f] [%#.0f] [%010.2f] [%.f]\n", [3.14159] * 6),
    "non-finite": ("%f %f %e %G\n", [float("inf"), -float("inf"), float("nan"), float("inf")]),
    "strings": ("[%s] [%8s] [%-8s] [%.2s] [%s] [%s]\n", ["one", "two", "three", "four", "", "%d"]),
    "null-string": ("[%s]\n", [NULL]),
    "pointers": ("%p %p %20p\n", [np.int64(0x1234), NULL, LONG]),
    "star-width": ("[%*d] [%*d]\n", [6, 1, -6, 2]),
    "star-precision": ("[%.*f] [%*.*f]\n", [2, 1.2345, 9, 1, 2.5]),
    "capital-f": ("%F %d|\n", [1.5, 5]),
    "unknown": ("%y %d|\n", [4, 5]),
    "unfinished": ("%d then %", [1]),
    "most": ("%d " * 32 + "\n", list(range(32))),
    "unknown-size": ("%zd %zx|\n", [LONG, LONG]),
    "long": ("%s|%300d|\n", ["word " * 300, 1]),
}


def output_of(action: Callable[[], None]) -> np.ndarray:
    """What the process writes to its standard output meanwhile."""
    flush = partial(C.CDLL(None).fflush, None)
    with tempfile.TemporaryFile() as file:
        flush()
        saved = os.dup(1)
        os.dup2(file.fileno(), 1)
        try:
            action()
            flush()
        finally:
            os.dup2(saved, 1)
            os.close(saved)
        file.seek(0)
        return np.frombuffer(file.read(), np.uint8)


def string(device: Device, text: str) -> np.int64:
    return np.int64(device.upload(np.frombuffer(text.encode() + b"\0", np.uint8)).address)


def printf(format: str | None, arguments: list[Argument], device: Device) -> dict[str, np.ndarray]:
    values = [string(device, argument) if isinstance(argument, str) else argument for argument in arguments]
    packed = struct.pack("".join({int: "i", float: "d"}.get(type(value), "q") for value in values), *values)
    pointer = device.upload(np.frombuffer(packed + bytes(16), np.uint8)) if values else NULL
    count, text = device.upload(np.zeros(1, np.int32)), NULL if format is None else string(device, format)
    return {"text": output_of(lambda: device.launch(PRINT, "run", 1, 1, text, pointer, count)), "count": count.read()}


def aligned_malloc(device: Device) -> dict[str, np.ndarray]:
    remainders = device.upload(np.ones(13, np.uint64))
    device.launch(ALLOCATE, "run", 1, 13, remainders)
    return {"remainders": remainders.read()}


def cases() -> Iterator[Case]:
    for name, (format, arguments) in FORMATS.items():
        yield Case(f"printf.{name}", partial(printf, format, arguments))
    yield Case("printf.null-format", partial(printf, None, []))
    yield Case("malloc.aligned", aligned_malloc)
