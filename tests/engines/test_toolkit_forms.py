"""Every instruction in the toolkit's generated cuda/ptx headers loads, but for multimem."""

import ctypes
import multiprocessing
import os
import re
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

from conftest import LIBRARY, Device, DriverError

STRING = r'"(?:[^"\\]|\\.)*"'
ASM = re.compile(rf"\basm(?: volatile)?\s*\(((?:\s*{STRING})+)((?:{STRING}|[^\";])*);")
REGISTERS = {"h": ".b16", "r": ".b32", "l": ".b64", "f": ".f32", "d": ".f64"}
NUM_REGS = 4


def module(template, operands):
    text = "".join(string[1:-1] for string in re.findall(STRING, template)).encode().decode("unicode_escape")
    names, declarations = [], ""
    for number, (kind, argument) in enumerate(re.findall(r'"[=+]?(\w)"\(([^)]*)', operands)):
        if kind == "n":
            names.append("128" if "__size" in argument else "0")
        else:
            names.append(f"%operand{number}")
            declarations += f".reg {REGISTERS[kind]} %operand{number}; "
    text = re.sub(r"%(%|\d+)", lambda match: "%" if match[1] == "%" else names[int(match[1])], text)
    return f".version 9.0 .target sm_100a .address_size 64 .entry k() {{ {declarations}\n{text}\n}}"


def refused(modules):
    os.environ["SOFTWARP_ARCH"] = "100"
    device, failures = Device(str(LIBRARY)), []
    for ptx in modules:
        try:
            handle, function = ctypes.c_void_p(), ctypes.c_void_p()
            device.call("cuModuleLoadData", ctypes.byref(handle), ptx.encode())
            device.call("cuModuleGetFunction", ctypes.byref(function), handle, b"k")
            device.call("cuFuncGetAttribute", ctypes.byref(ctypes.c_int()), NUM_REGS, function)
        except DriverError:
            failures.append(ptx.partition("\n")[2])
    return failures


def test_every_form_loads():
    include = Path(os.environ["SOFTWARP_NVCC"]).resolve().parents[1] / "include"
    headers = [path for root in ("", "cccl/") for path in include.glob(f"{root}cuda/__ptx/instructions/generated/*.h")]
    modules = [module(*asm) for path in headers for asm in ASM.findall(path.read_text())]
    assert len(modules) > 1000
    with ProcessPoolExecutor(1, multiprocessing.get_context("fork")) as pool:
        failures = pool.submit(refused, modules).result()
    print(f"{len(modules) - len(failures)} of {len(modules)} forms load")
    assert failures == [ptx.partition("\n")[2] for ptx in modules if "multimem." in ptx]
