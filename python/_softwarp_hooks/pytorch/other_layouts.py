"""Sparse, nested and quantised tensors are made of several parts, so their operators run on copies."""

from typing import Any

import torch
from torch import FunctionSchema, Tensor
from torch.utils._pytree import tree_leaves, tree_map_only

from . import operators
from .kernels.table import SIXTEEN_BITS, typed_like, wide

# Their dispatch keys, without the device.
KEYS = ("Sparse", "SparseCsr", "NestedTensor", "Quantized")


def _on_cpu(tensor: Tensor) -> Tensor:
    if not tensor.is_quantized or tensor.is_contiguous():
        return tensor.cpu()
    # PyTorch would gather its elements with a kernel.
    copy = torch.empty_quantized(tensor.shape, tensor, device="cpu")
    return copy.set_(tensor.untyped_storage().cpu(), tensor.storage_offset(), tensor.shape, tensor.stride())


def _copy_back(original: Tensor, copy: Tensor) -> None:
    if original.layout == torch.sparse_coo and original.shape == copy.shape:
        # Values that are shared with another tensor stay shared, if the elements are the same ones.
        if torch.equal(original._indices().cpu(), copy._indices()):
            original._values().copy_(copy._values())
            original._coalesced_(copy.is_coalesced())
            return
    elif original.layout == torch.strided:
        if not original.is_nested and original.shape != copy.shape:
            original.resize_(copy.shape)
    elif original.layout != torch.sparse_coo:
        original.resize_as_sparse_(copy.to(original.device))
    original.copy_(copy.to(original.device))


def call_on_copies(schema: FunctionSchema, *arguments: Any, **keywords: Any) -> Any:
    tensors = [leaf for leaf in tree_leaves((arguments, keywords)) if isinstance(leaf, Tensor)]
    devices = list(dict.fromkeys(tensor.device for tensor in tensors if tensor.is_cuda or tensor.dim() > 0))
    if len(devices) > 1:
        raise RuntimeError(
            "Expected all tensors to be on the same device, but found at least two devices, "
            f"{devices[0]} and {devices[1]}! (when calling {schema.name})"
        )
    device = devices[0] if devices else keywords["device"]
    if "device" in keywords:
        keywords["device"] = "cpu"
    copies = {id(tensor): _on_cpu(tensor) for tensor in tensors}
    types = {tensor.dtype for tensor in tensors}
    widens = len(types) == 1 and types <= {*SIXTEEN_BITS} and operators.traits(schema) & operators.Trait.WIDENS
    if widens:
        copies = {key: wide(copy) for key, copy in copies.items()}
    host_arguments, host_keywords = tree_map_only(Tensor, lambda tensor: copies[id(tensor)], (arguments, keywords))

    namespace, _, name = schema.name.partition("::")
    operator = getattr(getattr(getattr(torch.ops, namespace), name), schema.overload_name or "default")
    results = operator(*host_arguments, **host_keywords)

    given = dict(zip((argument.name for argument in schema.arguments), arguments, strict=False)) | keywords
    for argument in schema.arguments:
        if argument.alias_info and argument.alias_info.is_write:
            original = given[argument.name]
            _copy_back(original, typed_like(copies[id(original)], original))
    originals = {id(copies[id(tensor)]): tensor for tensor in tensors}

    def on_device(result: Tensor) -> Tensor:
        if id(result) in originals:
            return originals[id(result)]
        return (result.to(*types) if widens else result).to(device)

    return tree_map_only(Tensor, on_device, results)
