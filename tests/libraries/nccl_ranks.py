"""One rank of test_nccl.py: `nccl_ranks.py SCENARIO RANK RANKS`, with the id on standard input if it is not rank 0."""

import ctypes
import os
import sys

import numpy as np

nccl = ctypes.CDLL("libnccl.so.2")
cuda = ctypes.CDLL("libcudart.so.13")
INT32, FLOAT16 = 2, 6
SUM, MAX, AVG = 0, 2, 4
INVALID_USAGE, REMOTE_ERROR = 5, 6


class Id(ctypes.Structure):
    _fields_ = [("bytes", ctypes.c_ubyte * 128)]


def call(function, *arguments):
    def convert(value):
        if isinstance(value, np.ndarray):
            return ctypes.c_void_p(value.ctypes.data)
        return ctypes.c_ssize_t(value) if isinstance(value, int) else value

    status = function(*map(convert, arguments))
    assert status == 0, f"{function.__name__} gave {status}"


def managed(values, dtype=np.int32):
    values = np.asarray(values, dtype)
    pointer = ctypes.c_void_p()
    call(cuda.cudaMallocManaged, ctypes.byref(pointer), values.nbytes, 1)
    array = np.frombuffer((ctypes.c_char * values.nbytes).from_address(pointer.value), dtype)
    array[:] = values
    return array


def result(array):
    call(cuda.cudaDeviceSynchronize)
    return array.tolist()


def join(rank, ranks):
    identity, world = Id(), ctypes.c_void_p()
    if rank == 0:
        call(nccl.ncclGetUniqueId, ctypes.byref(identity))
        print(bytes(identity).hex(), flush=True)
    else:
        identity = Id.from_buffer_copy(bytes.fromhex(input()))
    call(nccl.ncclCommInitRank, ctypes.byref(world), ranks, identity, rank)
    return world


def async_error(world):
    error = ctypes.c_int()
    call(cuda.cudaDeviceSynchronize)
    call(nccl.ncclCommGetAsyncError, world, ctypes.byref(error))
    return error.value


def collectives(rank, ranks):
    world = join(rank, ranks)
    everyone = np.arange(2 * ranks) + 100 * np.arange(ranks)[:, None]
    own, out = managed(everyone[rank]), managed(np.zeros(2 * ranks))
    pair = slice(2 * rank, 2 * rank + 2)

    large = managed(np.arange(1_000_003) + rank)
    call(nccl.ncclAllReduce, large, large, large.size, INT32, SUM, world, None)
    assert result(large) == (ranks * np.arange(large.size) + sum(range(ranks))).tolist()
    halves = managed([rank], np.float16)
    call(nccl.ncclAllReduce, halves, halves, 1, FLOAT16, AVG, world, None)
    assert result(halves) == [(ranks - 1) / 2]
    call(nccl.ncclReduceScatter, own, out, 2, INT32, SUM, world, None)
    assert result(out[:2]) == everyone.sum(0)[pair].tolist()
    call(nccl.ncclReduce, own, out if rank == 1 else None, own.size, INT32, MAX, 1, world, None)
    assert rank != 1 or result(out) == everyone[-1].tolist()
    call(nccl.ncclAllGather, own, out, 2, INT32, world, None)
    assert result(out) == everyone[:, :2].ravel().tolist()
    call(nccl.ncclBroadcast, own, out, own.size, INT32, 1, world, None)
    assert result(out) == everyone[1].tolist()
    call(nccl.ncclAlltoAll, own, out, 2, INT32, world, None)
    assert result(out) == everyone[:, pair].ravel().tolist()
    call(nccl.ncclScatter, own, out, 2, INT32, 1, world, None)
    assert result(out[:2]) == everyone[1, pair].tolist()
    call(nccl.ncclGather, own[1:], out, 2, INT32, 0, world, None)
    assert rank != 0 or result(out) == everyone[:, 1:3].ravel().tolist()

    call(nccl.ncclGroupStart)
    call(nccl.ncclSend, own, own.size, INT32, (rank + 1) % ranks, world, None)
    call(nccl.ncclRecv, out, out.size, INT32, (rank - 1) % ranks, world, None)
    call(nccl.ncclGroupEnd)
    assert result(out) == everyone[rank - 1].tolist()

    half = ctypes.c_void_p()
    call(nccl.ncclCommSplit, world, rank % 2, -rank, ctypes.byref(half), None)
    call(nccl.ncclAllGather, own, out, 1, INT32, half, None)
    members = everyone[rank % 2 :: 2, 0][::-1].tolist()
    assert result(out[: len(members)]) == members
    assert async_error(world) == 0
    call(nccl.ncclCommDestroy, half)
    call(nccl.ncclCommDestroy, world)


def a_rank_dies(rank, ranks):
    world = join(rank, ranks)
    values = managed(range(8))
    call(nccl.ncclAllReduce, values, values, 8, INT32, SUM, world, None)
    assert async_error(world) == 0
    if rank == ranks - 1:
        os._exit(0)
    call(nccl.ncclAllReduce, values, values, 8, INT32, SUM, world, None)
    assert async_error(world) == REMOTE_ERROR
    call(nccl.ncclCommAbort, world)


def sizes_differ(rank, ranks):
    world = join(rank, ranks)
    values = managed(range(8))
    call(nccl.ncclAllReduce, values, values, 4 + rank, INT32, SUM, world, None)
    assert async_error(world) in (INVALID_USAGE, REMOTE_ERROR)


def a_wrong_id_comes_first(rank, ranks):
    if rank == 0:
        join(rank, ranks)
        return
    right, world = bytes.fromhex(input()), ctypes.c_void_p()
    wrong = right[:20] + bytes([right[20] ^ 1]) + right[21:]
    assert nccl.ncclCommInitRank(ctypes.byref(world), ranks, Id.from_buffer_copy(wrong), rank) == REMOTE_ERROR
    call(nccl.ncclCommInitRank, ctypes.byref(world), ranks, Id.from_buffer_copy(right), rank)


def one_process(_, devices):
    worlds = (ctypes.c_void_p * devices)()
    call(nccl.ncclCommInitAll, worlds, devices, None)
    arrays = [managed([device, 10]) for device in range(devices)]
    call(nccl.ncclGroupStart)
    for world, array in zip(worlds, arrays, strict=True):
        call(nccl.ncclAllReduce, array, array, 2, INT32, SUM, ctypes.c_void_p(world), None)
    call(nccl.ncclGroupEnd)
    for device, array in enumerate(arrays):
        call(cuda.cudaSetDevice, device)
        assert result(array) == [sum(range(devices)), 10 * devices]


if __name__ == "__main__":
    globals()[sys.argv[1]](int(sys.argv[2]), int(sys.argv[3]))
