"""Gives each operator its CUDA kernel: the CPU's, one of kernels/, or one that refuses by name."""

import ctypes
import functools
import warnings
from collections.abc import Callable, Iterator
from typing import Any

import torch
from torch import FunctionSchema
from torch._C._dynamo import eval_frame

from . import kernels, operators, other_layouts

_has_kernel = torch._C._dispatch_has_kernel_for_dispatch_key
_HOST_KEYS = ("CPU", "CompositeExplicitAutograd", "CompositeExplicitAutogradNonFunctional")


@functools.cache
def _library(namespace: str) -> torch.library.Library:
    return torch.library.Library(namespace, "FRAGMENT")


def _schema(name: str) -> FunctionSchema:
    base, _, overload = name.partition(".")
    return torch._C._get_schema(base, overload)


def _operators_with(key: str) -> Iterator[tuple[str, FunctionSchema]]:
    """Those whose kernel for this key needs replacing."""
    for name in torch._C._dispatch_get_registrations_for_dispatch_key(key):
        if name.startswith(operators.NAMESPACES) and not operators.is_native(schema := _schema(name), key == "CUDA"):
            yield name, schema


def _register(name: str, key: str, function: Callable[..., Any]) -> None:
    def kernel(*arguments: Any, **keywords: Any) -> Any:
        with torch._C._DisableAutocast(), torch._C.DisableTorchFunction():
            return function(*arguments, **keywords)

    # torch.compile would otherwise trace it, as it does any Python that compiled code calls.
    skip = eval_frame._FrameAction.SKIP
    eval_frame.set_code_exec_strategy(kernel.__code__, eval_frame._FrameExecStrategy(skip, skip))
    # Library.impl would keep programs from overriding the operator in their turn.
    _library(name.partition("::")[0]).m.impl(name, key, kernel, False)


def _refuse(name: str, key: str, reason: str) -> None:
    def refuse(*arguments: Any, **keywords: Any) -> None:
        raise NotImplementedError(f"Softwarp cannot run {name} for {key} tensors: {reason}")

    _register(name, key, refuse)


def _serve(native: ctypes.CDLL, name: str, target: FunctionSchema) -> None:
    names = (text.encode() for text in (name, target.name, target.overload_name))
    native.softwarp_serve(*names, operators.traits(target), ctypes.c_uint64(operators.host_arguments(target)))


def _serve_python_kernels(native: ctypes.CDLL, is_wanted: Callable[[FunctionSchema], bool]) -> None:
    for name in kernels.HOST_OPERATORS:
        schema = _schema(f"aten::{name}")
        _library("softwarp").define(str(schema).removeprefix("aten::"))
        _serve(native, f"softwarp::{name}", schema)
    _serve(native, "softwarp::seeded_bernoulli_", _schema("softwarp::seeded_bernoulli_"))
    for name, function in kernels.KERNELS.items():
        if torch._C._dispatch_has_kernel(name) and is_wanted(_schema(name)):
            _register(name, "CUDA", function)


def _serve_other_layouts() -> None:
    for layout in other_layouts.KEYS:
        for name, schema in _operators_with(f"{layout}CUDA"):
            if _has_kernel(name, f"{layout}CPU"):
                _register(name, f"{layout}CUDA", functools.partial(other_layouts.call_on_copies, schema))
            else:
                _refuse(name, f"{layout}CUDA", "PyTorch has no CPU kernel for it")


def serve_operators(native: ctypes.CDLL, uses_ptx: bool, is_checking: bool) -> None:
    def is_wanted(schema: FunctionSchema) -> bool:
        return not uses_ptx or operators.needs_library(schema)

    _library("softwarp").define("seeded_bernoulli_(Tensor(a!) self, float p, Tensor seed) -> ()")
    native.softwarp_start(is_checking)
    # A CUDA kernel would cost an implicit composite its derivative.
    composites = [
        (name, _schema(name)) for name in operators.COMPOSITES if any(_has_kernel(name, k) for k in _HOST_KEYS)
    ]
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # of overriding kernels
        for name, schema in [*_operators_with("CUDA"), *composites]:
            if name in kernels.KERNELS or not is_wanted(schema):
                continue
            if any(_has_kernel(name, key) for key in _HOST_KEYS):
                _serve(native, name, schema)
            else:
                _refuse(name, "CUDA", "PyTorch has no CPU kernel for it")
        _serve_python_kernels(native, is_wanted)
        if not uses_ptx:
            _serve_other_layouts()


def refuse_operators(reason: str, uses_ptx: bool) -> None:
    """Some of ATen's kernels do not check their launch, and would give wrong results in silence."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        for key in ("CUDA", *(f"{layout}CUDA" for layout in other_layouts.KEYS)):
            for name, schema in _operators_with(key):
                if not uses_ptx or operators.needs_library(schema):
                    _refuse(name, key, reason)
