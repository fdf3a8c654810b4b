"""Runs PyTorch's table of operators and sample inputs on "cuda", forward and backward, and compares with "cpu".

    softwarp run -- python tests/clients/pytorch/opinfo.py [--samples N] [--results FILE] [PATTERN...]

Each operator runs in the types that the table lists for CUDA. The reference for 16-bit floats is the CPU's result in
that type or in float32, since a GPU's is now nearer to one and now to the other. Results that are random or
uninitialised, or that the CPU cannot compute, are only checked to come. With --results, a run can be resumed.
"""

import argparse
import contextlib
import dataclasses
import fnmatch
import json
import math
import re
import sys
import warnings
from collections import Counter
from pathlib import Path

import torch
from torch.testing._internal.common_methods_invocations import op_db
from torch.utils._pytree import tree_leaves, tree_map

DTYPES = ("float32", "float16", "bfloat16", "int64")
LEAST_SHARE = 0.995
TOLERANCES = {torch.float16: 4e-3, torch.bfloat16: 3e-2}
# Errors are measured against a result's largest value, but it may be only what a cancellation left.
LEAST_SCALE = 0.01
# In these a GPU rounds terms near 1 to 16 bits before they cancel, and so does Softwarp: test_recording.py shows it.
ROUNDS_TERMS = ("softmax", "masked.softmax", "_softmax_backward_data", "nn.functional.softmin", "masked.softmin")
# Counted as failures. On CUDA some of their steps are in 16 bits and some in 32, unlike either reference.
KNOWN_DIFFERENCES = [
    ("nn.functional.linear_cross_entropy.chunked_none", "bfloat16"),
    ("nn.functional.kl_div", "bfloat16"),
]
WIDER = {torch.float16: torch.float32, torch.bfloat16: torch.float32, torch.complex32: torch.complex64}


def on_cpu(value, wider):
    if isinstance(value, torch.Tensor):
        copy = value.detach().to("cpu", wider.get(value.dtype, value.dtype))
        if value.layout == torch.strided and value.is_cuda and value.dtype not in wider:
            # Some operators see strides, and even the storage around their argument.
            copy.set_(value.untyped_storage().cpu(), value.storage_offset(), value.shape, value.stride())
        return copy.requires_grad_(value.requires_grad)
    # linear_cross_entropy chooses its precision by the device.
    if getattr(value, "acc_policy", None) == "auto":
        return dataclasses.replace(value, acc_policy="compact")
    if isinstance(value, torch.dtype):
        return wider.get(value, value)
    return "cpu" if isinstance(value, (str, torch.device)) and str(value).startswith("cuda") else value


def tensors(tree):
    return [leaf for leaf in tree_leaves(tree) if isinstance(leaf, torch.Tensor)]


def evaluate(op, arguments, keywords):
    """The results, and then the gradients."""
    results = op(*arguments, **keywords)
    inputs = [tensor for tensor in tensors((arguments, keywords)) if tensor.requires_grad]
    outputs = [tensor for tensor in tensors(results) if tensor.requires_grad]
    if not inputs or not outputs:
        return tree_leaves(results)
    grads = torch.autograd.grad(outputs, inputs, list(map(weights_for, outputs)), allow_unused=True)
    return [*tree_leaves(results), *grads]


def weights_for(output):
    # Complex decompositions have derivatives only for losses that do not depend on the phase of their vectors.
    if output.is_complex() or output.layout != torch.strided:
        return output.detach().clone()
    return (torch.arange(output.numel()) % 5 / 4 - 0.25).reshape(output.shape).to(output.device, output.dtype)


def difference(our, their, dtype, has_values, least_scale):
    """What is wrong with one result, or None."""
    if not isinstance(our, torch.Tensor):
        return None if not has_values or our == their or our != our else f"{our} is not {their}"
    if our.shape != their.shape:
        return f"the shape {our.shape} is not {their.shape}"
    if not has_values:
        return None
    our, their = (each.detach().cpu().to_dense() for each in (our, their))
    our = our.to(torch.complex64) if our.dtype == torch.complex32 else our
    tolerance = TOLERANCES.get(dtype, 1e-4) if our.is_floating_point() or our.is_complex() else 0
    largest = float(their.abs().nan_to_num(0, 0, 0).max()) if tolerance and their.numel() else 0
    try:
        torch.testing.assert_close(
            our, their.to(our.dtype), rtol=tolerance, atol=tolerance * max(largest, least_scale), equal_nan=True
        )
    except AssertionError as error:
        return str(error)
    return None


def generator_state():
    return torch.cuda.default_generators[0].get_offset()


def check_sample(op, sample, dtype):
    """Returns whether values were compared."""
    call = ((sample.input, *sample.args), sample.kwargs)
    copies = [tree_map(lambda value, wider=wider: on_cpu(value, wider), call) for wider in ({}, WIDER)]
    torch.manual_seed(0)
    with RandomnessWatch() as watch:
        ours = evaluate(op, *call)
    has_values = not watch.is_random and "empty" not in op.name and not op.name.startswith("resize")
    references = []
    for copy in copies[: 2 if dtype in WIDER else 1]:
        with contextlib.suppress(RuntimeError, AssertionError):
            references.append(evaluate(op, *copy))
        # Only CUDA's normalisations keep their statistics in 32 bits.
        if references and copy is copies[0] and not re.search("(batch|layer)_norm", op.name):
            types = [[each.dtype for each in tensors(results)] for results in (ours, references[0])]
            assert types[0] == types[1], f"the types {types[0]} are not {types[1]}"
    if not references:
        return False
    least_scale = 1 if dtype in WIDER and op.name in ROUNDS_TERMS else LEAST_SCALE
    for our, *theirs in zip(ours, *references, strict=True):
        # In evaluation only CUDA's batch norm returns its statistics.
        if "batch_norm" in op.name and our is not None and theirs[0].numel() == 0:
            continue
        differences = [difference(our, their, dtype, has_values, least_scale) for their in theirs]
        assert None in differences, differences[-1]
    return has_values


class RandomnessWatch:
    """The table wraps random operators in a function that seeds the generators and then restores them."""

    def __enter__(self):
        self.is_random = False
        self.restore = torch.cuda.set_rng_state

        def restore(*arguments):
            self.is_random |= generator_state() != 0
            self.restore(*arguments)

        torch.cuda.set_rng_state = restore
        return self

    def __exit__(self, *error):
        torch.cuda.set_rng_state = self.restore
        self.is_random |= generator_state() != 0


def check(op, dtype, most_samples):
    has_gradient = op.supports_autograd and dtype in op.supported_backward_dtypes("cuda")
    try:
        samples = list(op.sample_inputs("cuda", dtype, requires_grad=has_gradient))
        samples = samples[:: math.ceil(len(samples) / most_samples) or 1]
        compared = [check_sample(op, sample, dtype) for sample in samples]
    except AssertionError as error:
        return {"verdict": "wrong", "detail": " ".join(str(error).split())[:300]}
    except Exception as error:
        # The table lists a few operators for which PyTorch has no CUDA kernel, so that a GPU refuses them too.
        if re.match(r"Could not run 'aten::\w+' with arguments from the '\w*CUDA' backend", str(error)):
            return {"verdict": "absent"}
        return {"verdict": "error", "detail": " ".join(str(error).split())[:300]}
    return {"verdict": "agrees" if any(compared) else "runs", "samples": len(samples)}


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("patterns", nargs="*", default=["*"])
    parser.add_argument("--samples", type=int, default=sys.maxsize, help="at most this many for each operator and type")
    parser.add_argument("--results", type=Path, default=Path("/dev/null"))
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    torch.cuda.init()

    options.results.touch()
    earlier = {(row["name"], row["dtype"]): row for row in map(json.loads, options.results.read_text().splitlines())}
    counts = {dtype: Counter() for dtype in DTYPES}
    is_good = True
    with options.results.open("a", buffering=1) as results:
        for op in op_db:
            name = op.full_name
            for dtype in DTYPES if any(fnmatch.fnmatch(name, pattern) for pattern in options.patterns) else ():
                if getattr(torch, dtype) not in op.supported_dtypes("cuda"):
                    continue
                if (row := earlier.get((name, dtype))) is None:
                    row = {"name": name, "dtype": dtype}
                    print(json.dumps(row | {"verdict": "crash", "detail": ""}), file=results)  # unless another follows
                    row |= check(op, getattr(torch, dtype), options.samples)
                    print(json.dumps(row), file=results)
                counts[dtype][row["verdict"]] += 1
                is_good &= row["verdict"] not in ("wrong", "crash") or (name, dtype) in KNOWN_DIFFERENCES
                if "detail" in row:
                    print(f"{name} {dtype}: {row['verdict']}: {row['detail']}", flush=True)

    for dtype, count in counts.items():
        passed = count["agrees"] + count["runs"]
        absent = count.pop("absent", 0)
        print(f"{dtype}: {passed} of {count.total()} pass, {count['runs']} with no values compared; {absent} lack CUDA")
        is_good &= passed >= LEAST_SHARE * count.total()
    return 0 if is_good else 1


if __name__ == "__main__":
    sys.exit(main())
