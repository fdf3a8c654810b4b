"""Clusters, distributed shared memory, mbarriers, and the small instructions that came with them.

A builder takes a spelling. Unless it says otherwise, the flag `ofN` sets the cluster's size, and `required` gives that
by .reqnctapercluster instead of the launch.
"""

import ctypes as C
import itertools
import re
from dataclasses import replace

import numpy as np
from _hopper_kernel import CLUSTER_SYNC, Kernel, Outputs, edge_values, expect, filler, random_bytes, wait
from _isa_form import Spelling
from _isa_values import width
from case import integers, random_bits
from driver import CLUSTER_DIMENSION, PROGRAMMATIC_STREAM_SERIALIZATION, Device, DriverError

RESULTS = {"results": "u32"}
TX = "mbarrier::complete_tx::bytes"


def label(s: Spelling, part: str = "") -> str:
    return "-".join((s.op, *s.flags, part))


def words(name: str, *shape: int) -> np.ndarray:
    return random_bits(name, int(np.prod(shape))).astype(np.uint32).reshape(shape)


def sizes(s: Spelling, prefix: str) -> tuple[int, ...] | None:
    """(2, 1, 3) for the prefix `of` and the flag `of2x1x3`."""
    found = (re.fullmatch(rf"{prefix}([\dx]+)", flag) for flag in s.flags)
    return next((tuple(map(int, match[1].split("x"))) for match in found if match), None)


def clustered(s: Spelling, clusters: int = 1, default: int = 2) -> dict:
    size = s.number("of", default)
    return {"grid": clusters * size, "cluster": size, "required": s.has("required")}


def next_rank(register: str, step: int | str = 1) -> str:
    return f"add.u32 {register}, %rank, {step}; rem.u32 {register}, {register}, %ranks;"


def mix(into: str, value: str) -> str:
    return f"mad.lo.u32 {into}, {into}, 33, {value};"


# Launches


def registers(s: Spelling) -> Kernel:
    """Every cluster register. Flags: `gridXxYxZ`, `ofXxYxZ`."""
    names = [
        f"{name}.{axis}" for name in ("clusterid", "nclusterid", "cluster_ctaid", "cluster_nctaid") for axis in "xyz"
    ]
    names += ["cluster_ctarank", "cluster_nctarank"]
    body = "".join(f"mov.u32 %o{k}, %{name};" for k, name in enumerate(names))
    body += "mov.pred %p0, %is_explicit_cluster; selp.u32 %o14, 1, 0, %p0;"
    return Kernel(
        body, RESULTS, results=15, grid=sizes(s, "grid"), block=2, cluster=sizes(s, "of"), required=s.has("required")
    )


def launch_rules(directives: str, *launches: tuple[int | tuple[int, ...], tuple[int, int, int] | None]):
    """Tries each grid and cluster size. Gives the driver's codes, what the kernel saw, and the function's cluster
    attributes.
    """
    kernel = Kernel(
        "mov.u32 %o0, %cluster_nctarank; mov.u32 %o1, %nctaid.x;", RESULTS, results=2, block=1, directives=directives
    )

    def run(device: Device) -> Outputs:
        function, rows = device.function(kernel.ptx(), "test"), []
        for grid, cluster in launches:
            results, code = device.upload(np.zeros((256, 2), np.int32)), 0
            try:
                device.start(
                    function,
                    grid,
                    1,
                    *[results] * 4,
                    attributes={CLUSTER_DIMENSION: list(cluster)} if cluster else None,
                )
                device.call("cuCtxSynchronize")
            except DriverError as error:
                code = error.code
            rows.append([code, *results.read()[0]])
        attributes = [C.c_int() for _ in range(5)]
        for number, value in enumerate(
            attributes, start=10
        ):  # CU_FUNC_ATTRIBUTE_CLUSTER_SIZE_MUST_BE_SET and the next four
            device.call("cuFuncGetAttribute", C.byref(value), number, function)
        return {
            "launches and attributes": np.array([*np.ravel(rows), *(value.value for value in attributes)], np.int32)
        }

    return run


def cluster_barrier(s: Spelling) -> Kernel:
    """Blocks trade words through global memory, round after round. The spelling is the arrival's.

    Flags: `divergent` has odd lanes arrive and wait in code of their own; with `exited` the last 40 threads have left,
    and with `absent` the last block; `blockN`.
    """
    shape, block, rounds = clustered(s, 2), s.number("block", 96), 3
    live, ranks = block - 40 * s.has("exited"), shape["cluster"] - s.has("absent")
    total = shape["grid"] * block
    arrive = ("fence.acq_rel.cluster;" if s.has("relaxed") else "") + f"{s.op};"
    leave = "barrier.cluster.wait" + (".acquire" if s.has("release") else "") + (".aligned" if s.has("aligned") else "")
    meet = f"{arrive} xor.b32 %o0, %o0, %r3; {leave};"
    if s.has("divergent"):
        odd = f"{arrive} not.b32 %o0, %o0; {leave};"
        meet = f"and.b32 %r4, %thread, 1; setp.eq.u32 %p1, %r4, 0; @%p1 bra EVEN; {odd} bra MET; EVEN: {meet} MET:"
    body = f"""
        setp.ge.u32 %p0, %thread, {live}; setp.ge.or.u32 %p0, %rank, {ranks}, %p0; @%p0 exit;
        mov.b32 %o0, %i0; mov.u32 %r3, 0;
        ROUND: mad.wide.u32 %x1, %row, 4, %memory; st.global.u32 [%x1], %o0; add.u32 %r3, %r3, 1;
        {meet}
        add.u32 %r5, %rank, %r3; rem.u32 %r5, %r5, {ranks}; sub.u32 %r6, %block, %rank; add.u32 %r5, %r5, %r6;
        sub.u32 %r6, {live - 1}, %thread; mad.lo.u32 %r5, %r5, {block}, %r6;
        mad.wide.u32 %x1, %r5, 4, %memory; ld.global.u32 %r6, [%x1]; {mix("%o0", "%r6")}
        add.u64 %memory, %memory, {4 * total}; setp.lt.u32 %p0, %r3, {rounds}; @%p0 bra ROUND;
    """
    return Kernel(
        body,
        RESULTS,
        memory=filler(4 * total * rounds),
        inputs=words(label(s), total, 1),
        results=1,
        block=block,
        **shape,
    )


# Distributed shared memory


def remote(s: Spelling, local: str, rank: str, slot: int = 0) -> tuple[str, str]:
    """Code that maps a shared address to a block, and the register that it fills.

    An instruction without a state space gets a generic address: from mapa, or with the flag `cvta` by converting mapa's
    shared::cluster address. The flag `wide` keeps a shared::cluster address in 64 bits.
    """
    narrow, wide = f"%r{14 + slot}", f"%x{14 + slot}"
    to_cluster = f"mapa.shared::cluster.u32 {narrow}, {local}, {rank};"
    if s.has("wide"):
        return f"cvt.u64.u32 {wide}, {local}; mapa.shared::cluster.u64 {wide}, {wide}, {rank};", wide
    if s.has("shared::cluster"):
        return to_cluster, narrow
    if s.has("cvta"):
        return f"{to_cluster} cvt.u64.u32 {wide}, {narrow}; cvta.shared::cluster.u64 {wide}, {wide};", wide
    return f"cvt.u64.u32 {wide}, {local}; cvta.shared.u64 {wide}, {wide}; mapa.u64 {wide}, {wide}, {rank};", wide


def operand(s: Spelling, prefix: str, first: int = 0) -> tuple[str, str, int]:
    """An operand of the spelling's type in %i or %o: how it is written, the moves that it needs, and how many words it
    takes.
    """
    count, wide = s.number("v", 1), width(s.type) == 64
    names = [f"%x{4 + 4 * (prefix == 'o') + first + k}" if wide else f"%{prefix}{first + k}" for k in range(count)]
    pairs = [
        (name, f"{{%{prefix}{2 * (first + k)}, %{prefix}{2 * (first + k) + 1}}}")
        for k, name in enumerate(names)
        if wide
    ]
    moves = "".join(f"mov.b64 {name}, {pair};" if prefix == "i" else f"mov.b64 {pair}, {name};" for name, pair in pairs)
    return names[0] if count == 1 else "{" + ", ".join(names) + "}", moves, count * (1 + wide)


def addresses(s: Spelling) -> Kernel:
    """What can be asked of a mapped address, but not its bits. Thread t maps to rank t."""
    shape = clustered(s, 2, 4)
    body = f"""
        mapa.shared::cluster.u32 %r0, %tile, %thread; getctarank.shared::cluster.u32 %o0, %r0;
        getctarank.shared::cluster.u32 %o1, %tile;
        cvta.shared.u64 %x0, tile; mapa.u64 %x1, %x0, %thread; getctarank.u64 %o2, %x1;
        isspacep.shared::cluster %p0, %x1; selp.u32 %o3, 1, 0, %p0; isspacep.shared::cta %p0, %x1;
        selp.u32 %o4, 1, 0, %p0;
        isspacep.global %p0, %x1; selp.u32 %o5, 1, 0, %p0; isspacep.shared::cluster %p0, %x0; selp.u32 %o6, 1, 0, %p0;
        cvta.to.shared::cluster.u64 %x2, %x1; cvt.u32.u64 %r1, %x2; sub.u32 %o7, %r1, %r0;
        add.u32 %r1, %tile, 20; mapa.shared::cluster.u32 %r1, %r1, %thread; sub.u32 %o8, %r1, %r0;
        {next_rank("%r2")} mapa.shared::cluster.u32 %r1, %r1, %r2; ld.shared::cluster.u32 %o9, [%r1];
        ld.shared::cluster.u32 %o10, [%tile+8];
    """
    return Kernel(body, RESULTS, random_bytes(label(s), shape["grid"], 64), results=11, block=shape["cluster"], **shape)


def peer_bit(s: Spelling) -> Kernel:
    """Reaches a neighbour without mapa, as libraries do for pairs of blocks: by flipping or clearing bit 24 of an
    address.
    """
    shape = clustered(s, 1, 4)
    body = """
        mad.lo.u32 %r0, %thread, 4, %tile; shr.u32 %o0, %r0, 24;
        xor.b32 %r1, %r0, 0x1000000; ld.shared::cluster.u32 %o1, [%r1]; and.b32 %r1, %r0, 0xfeffffff;
        ld.shared::cluster.u32 %o2, [%r1];
        mapa.shared::cluster.u32 %r1, %r0, %rank; setp.eq.u32 %p0, %r1, %r0; selp.u32 %o3, 1, 0, %p0;
    """
    return Kernel(body, RESULTS, random_bytes(label(s), shape["grid"], 64), results=4, block=16, **shape)


def remote_load(s: Spelling) -> Kernel:
    """Each thread reads some place of some block. With `dynamic`, that is in 64 KiB of dynamic shared memory."""
    shape, size = clustered(s, 2), 65536 if s.has("dynamic") else 1024
    total, align = shape["grid"] * 32, s.number("v", 1) * width(s.type) // 8
    inputs = np.stack(
        [integers(label(s, "rank"), total, 0, shape["cluster"]), integers(label(s), total, 0, size // align) * align], 1
    )
    (locate, address), (value, moves, count) = remote(s, "%r0", "%i0"), operand(s, "o")
    body = f"add.u32 %r0, %tile, %i1; {locate} {s.op} {value}, [{address}]; {moves}"
    tile = random_bytes(label(s), shape["grid"], size)
    return Kernel(body, RESULTS, tile, inputs=inputs, results=count, block=32, dynamic=s.has("dynamic"), **shape)


def remote_store(s: Spelling) -> Kernel:
    """st, atom, red, st.async and red.async. Each thread has a slot in another block; with `contended`, 16 threads a
    slot.
    """
    shape, block = clustered(s, 1, 3), 32
    blocks, size = shape["grid"], s.number("v", 1) * width(s.type) // 8
    (value, moves, count), (old, unpack, _) = operand(s, "i"), operand(s, "o")
    updates, swaps = s.opcode != "st", s.has("cas")
    kind = s.type if updates else "b32"
    inputs = edge_values(label(s, "in"), kind, blocks * block, 4 * count * (1 + swaps)).view(np.uint32).copy()
    tile = edge_values(label(s), kind, blocks, block * size) if updates else filler(blocks, block * size)
    slot = "rem.u32 %r0, %thread, 2;" if s.has("contended") else "xor.b32 %r0, %thread, 5;"
    body = f"{moves} {slot} mad.lo.u32 %r0, %r0, {size}, %tile;"
    body += (
        f"div.u32 %r1, %thread, 3; rem.u32 %r1, %r1, {shape['cluster'] - 1}; add.u32 %r1, %r1, 1; "
        f"{next_rank('%r2', '%r1')}"
    )
    locate, address = remote(s, "%r0", "%r2")
    kernel = Kernel("", {"tile": s.type}, tile, inputs=inputs, block=block, **shape)
    if s.has("async"):
        locate_bar, bar = remote(s, "%bar", "%r2", 1)
        body += (
            f"{locate} {locate_bar} {s.op} [{address}], {value}, [{bar}]; {expect(block * size)} "
            f"{wait(order='.acquire.cluster')}"
        )
        return replace(kernel, body=body, barriers=(1,))
    if s.opcode == "atom" and not s.has("contended"):
        kernel = replace(kernel, keep=kernel.keep | {"results": s.type}, results=count)
    if swaps:
        # Even threads expect what their slot holds.
        new, more, _ = operand(s, "i", 1)
        thread, held = np.arange(block), tile.view(np.uint32).reshape(blocks, block, count)
        for rank in range(blocks):
            inputs[rank * block :][:block:2, :count] = held[
                (rank + 1 + thread // 3 % (blocks - 1)) % blocks, thread ^ 5
            ][::2]
        body, value = body + more, f"{value}, {new}"
    result = "" if s.opcode != "atom" else f"{old}," if kernel.results else "_,"
    return replace(
        kernel,
        body=f"{body} {locate} {s.op} {result} [{address}], {value}; {unpack if kernel.results else ''} {CLUSTER_SYNC}",
    )


def lock(s: Spelling) -> Kernel:
    """One lane of every warp adds to unguarded words of the last block, under a lock in the first."""
    shape = clustered(s, 2)
    body = f"""
        and.b32 %r0, %thread, 31; setp.ne.u32 %p0, %r0, 0; @%p0 bra PAST;
        mapa.shared::cluster.u32 %r0, %tile, 0; mapa.shared::cluster.u32 %r1, %tile, {shape["cluster"] - 1};
        mov.u32 %r4, 0;
        TAKE: atom.acquire.cluster.shared::cluster.cas.b32 %r2, [%r0], 0, 1; setp.ne.u32 %p0, %r2, 0; @%p0 bra TAKE;
        ld.shared::cluster.v2.u32 {{%r2, %r3}}, [%r1+8]; add.u32 %r2, %r2, 1; add.u32 %r3, %r3, %i0;
        st.shared::cluster.v2.u32 [%r1+8], {{%r2, %r3}}; st.release.cluster.shared::cluster.u32 [%r0], 0;
        add.u32 %r4, %r4, 1; setp.lt.u32 %p0, %r4, 5; @%p0 bra TAKE;
        PAST: {CLUSTER_SYNC}
    """
    return Kernel(
        body,
        {"tile": "u32"},
        np.zeros((shape["grid"], 16), np.uint8),
        inputs=words(label(s), shape["grid"] * 128, 1),
        **shape,
    )


def relay(s: Spelling) -> Kernel:
    """Each block spins on a word of its own that the next one writes, so blocks must run at once, the last first."""
    shape = clustered(s, 2)
    body = f"""
        @!%first bra PAST; mov.u32 %r1, 1; add.u32 %r0, %rank, 1; setp.eq.u32 %p0, %r0, %ranks; @%p0 bra SEND;
        SPIN: ld.acquire.cluster.shared::cta.u32 %r1, [%tile]; setp.eq.u32 %p0, %r1, 0; @%p0 bra SPIN;
        SEND: {mix("%r1", "%i0")} or.b32 %r1, %r1, 1; {next_rank("%r0", shape["cluster"] - 1)}
        mapa.shared::cluster.u32 %r0, %tile, %r0; st.release.cluster.shared::cluster.u32 [%r0], %r1;
        PAST: {CLUSTER_SYNC}
    """
    return Kernel(
        body,
        {"tile": "u32"},
        np.zeros((shape["grid"], 4), np.uint8),
        inputs=words(label(s), shape["grid"] * 128, 1),
        **shape,
    )


# mbarrier

STEPS = {
    "arrive": "mbarrier.arrive.shared::cta.b64 %x0, [%r0];",
    "arrives": "mbarrier.arrive.release.cta.shared::cta.b64 %x0, [%r0], {};",
    "both": "mbarrier.arrive.expect_tx.shared::cta.b64 %x0, [%r0], {};",
    "relaxed": "mbarrier.arrive.expect_tx.relaxed.cluster.shared::cta.b64 %x0, [%r0], {};",
    "generic": "mbarrier.arrive.expect_tx.b64 %x0, [%x1], {};",
    "expect": "mbarrier.expect_tx.relaxed.cta.shared::cta.b64 [%r0], {};",
    "complete": "mbarrier.complete_tx.relaxed.cta.shared::cta.b64 [%r0], {};",
    "drop": "mbarrier.arrive_drop.shared::cta.b64 %x0, [%r0];",
    "dropboth": "mbarrier.arrive_drop.expect_tx.shared::cta.b64 %x0, [%r0], {};",
    "init": "mbarrier.inval.shared::cta.b64 [%r0]; mbarrier.init.shared::cta.b64 [%r0], {};",
}


def phases(s: Spelling) -> Kernel:
    """Each of two threads takes an mbarrier of its own through the flags, which are a count and then STEPS.

    After each step the spelling asks about parity 0 (bit 0 of a result) and parity 1 (bit 1), or about the last
    arrival's state.
    """
    count, *steps = s.flags
    hint = ", 100" if s.has("try_wait") else ""
    body = "mad.lo.u32 %r0, %thread, 8, %bar; cvt.u64.u32 %x1, %r0; cvta.shared.u64 %x1, %x1;"
    for k, step in enumerate(steps):
        body += STEPS[step.rstrip("0123456789")].format(re.sub(r"\D", "", step))
        for bit, about in enumerate(("0", "1") if s.has("parity") else ("%x0",)):
            body += f"{s.op} %p0, [%r0], {about}{hint}; @%p0 or.b32 %o{k}, %o{k}, {1 << bit};"
    return Kernel(body, RESULTS, results=len(steps), barriers=(int(count),) * 2, block=2)


def ring(s: Spelling) -> Kernel:
    """A producer warp feeds consumer warps through `stagesN` buffers, each with a full and an empty mbarrier.

    The spelling says how it fills one: `stores`, `bulk`, or `remote`, where it feeds the next block with st.async.
    Flags: `warpsN` of consumers, `roundsN`.
    """
    stages, warps, rounds, far = s.number("stages", 2), s.number("warps", 2), s.number("rounds", 9), s.has("remote")
    shape = clustered(s) if far else {"grid": 2}
    load = "mad.wide.u32 %x1, %thread, 4, %x0; ld.global.u32 %r7, [%x1]; mad.lo.u32 %r8, %thread, 4, %r3;"
    fill = {
        "stores": f"{load} st.shared.u32 [%r8], %r7; mbarrier.arrive.shared::cta.b64 _, [%r4];",
        "bulk": f"{expect(128, '%r4')} @%first cp.async.bulk.shared::cluster.global.{TX} [%r3], [%x0], 128, [%r4];",
        "remote": f"""
            {load} {next_rank("%r9")} mapa.shared::cluster.u32 %r8, %r8, %r9; mapa.shared::cluster.u32 %r9, %r4, %r9;
            @%first mbarrier.arrive.expect_tx.release.cluster.shared::cluster.b64 _, [%r9], 128;
            st.async.shared::cluster.{TX}.u32 [%r8], %r7, [%r9];
        """,
    }[s.words[-1]]
    release, order = "@%p2 mbarrier.arrive.shared::cta.b64 _, [%r5];", ""
    if far:
        release = f"{next_rank('%r9', shape['cluster'] - 1)} mapa.shared::cluster.u32 %r9, %r5, %r9;"
        release, order = (
            release + "@%p2 mbarrier.arrive.release.cluster.shared::cluster.b64 _, [%r9];",
            ".acquire.cluster",
        )
    body = f"""
        mov.u32 %r0, 0; setp.lt.u32 %p1, %thread, 32; and.b32 %r10, %thread, 31; setp.eq.u32 %p2, %r10, 0;
        mad.wide.u32 %x0, %block, {128 * rounds}, %memory;
        ROUND: rem.u32 %r1, %r0, {stages}; div.u32 %r2, %r0, {stages}; and.b32 %r2, %r2, 1;
        mad.lo.u32 %r3, %r1, 128, %tile; mad.lo.u32 %r4, %r1, 8, %bar; add.u32 %r5, %r4, {8 * stages};
        @!%p1 bra CONSUME;
        xor.b32 %r6, %r2, 1; {wait("EMPTY", "%r5", "%r6", order)} bar.warp.sync 0xffffffff; {fill}
        add.u64 %x0, %x0, 128; bra NEXT;
        CONSUME: {wait("FULL", "%r4", "%r2", order)}
        shr.u32 %r6, %thread, 5; xor.b32 %r6, %r6, %r10; mad.lo.u32 %r6, %r6, 4, %r3; ld.shared.u32 %r6, [%r6];
        {mix("%o0", "%r6")}
        bar.warp.sync 0xffffffff; {release}
        NEXT: add.u32 %r0, %r0, 1; setp.lt.u32 %p0, %r0, {rounds}; @%p0 bra ROUND;
    """
    counts = (32 if s.has("stores") else 1,) * stages + (warps,) * stages
    tile, memory = filler(shape["grid"], 128 * stages), random_bytes(label(s), shape["grid"] * 128 * rounds)
    return Kernel(body, RESULTS, tile, memory, results=1, barriers=counts, block=32 + 32 * warps, **shape)


def remote_arrival(s: Spelling) -> Kernel:
    """Every thread stores to every block and arrives there; each block then sums what it got. The spelling is the
    arrival.
    """
    shape, block = clustered(s, 2), 32
    ranks, each = shape["cluster"], s.number("count", 1)
    (locate, bar), body = remote(s, "%bar", "%r1"), ""
    tail = ", 4" if s.has("expect_tx") else f", {each}" if each > 1 else ""
    for step in range(ranks):
        body += f"{next_rank('%r1', step)} mad.lo.u32 %r0, %rank, {block}, %thread; mad.lo.u32 %r0, %r0, 4, %tile;"
        body += (
            f"mapa.shared::cluster.u32 %r0, %r0, %r1; add.u32 %r2, %i0, {step}; "
            f"st.shared::cluster.u32 [%r0], %r2; {locate}"
        )
        body += f"{'fence.acq_rel.cluster;' if s.has('relaxed') else ''} {s.op} _, [{bar}]{tail};"
        if s.has("expect_tx"):
            body += f"mbarrier.complete_tx.relaxed.cluster.shared::cluster.b64 [{bar}], 4;"
    body += wait(order=".acquire.cluster") + "xor.b32 %r0, %thread, 9; mad.lo.u32 %r0, %r0, 4, %tile;"
    body += "".join(f"ld.shared.u32 %r1, [%r0+{4 * block * k}]; {mix('%o0', '%r1')}" for k in range(ranks))
    tile, inputs = filler(shape["grid"], 4 * block * ranks), words(label(s), shape["grid"] * block, 1)
    return Kernel(body, RESULTS, tile, inputs=inputs, results=1, barriers=(block * ranks * each,), block=block, **shape)


# Others


def store_matrix(s: Spelling) -> Kernel:
    """stmatrix from two warps, to rows in a shuffled order."""
    count = s.number("x")
    rows = np.argsort(random_bits(label(s), 64), kind="stable").astype(np.uint32)
    inputs = np.column_stack([words(label(s), 64, count), rows])
    address = "%r0" if s.has("shared", "shared::cta") else "%x0"
    body = f"mad.lo.u32 %r0, %i{count}, 16, %tile; cvt.u64.u32 %x0, %r0; cvta.shared.u64 %x0, %x0;"
    body += f"{s.op} [{address}], {{{', '.join(f'%i{k}' for k in range(count))}}};"
    return Kernel(body, {"tile": "u16"}, filler(1, 1024), inputs=inputs, block=64)


def elect(s: Spelling) -> Kernel:
    """The lanes of the mask, a flag in hexadecimal, hold two elections: who won, and whether this thread did, each
    time.
    """
    mask = s.flags[0]
    body = f"""
        mov.u32 %r0, %lanemask_eq; and.b32 %r0, %r0, {mask}; setp.eq.u32 %p0, %r0, 0; @%p0 bra PAST;
        elect.sync %o0|%p1, {mask}; selp.u32 %o1, 2, 1, %p1; elect.sync _|%p1, {mask}; selp.u32 %o2, 2, 1, %p1;
        PAST: bar.warp.sync 0xffffffff;
    """
    return Kernel(body, RESULTS, results=3, block=64)


def register_budget(s: Spelling) -> Kernel:
    """The first warpgroup gives registers up (`decN`), and the others (`groupsN` in all) take them (`incN`), from
    `maxN` each.
    """
    block = 128 * s.number("groups")
    body = f"""
        mad.lo.u32 %r0, %thread, 4, %tile; setp.ge.u32 %p0, %thread, 128; @%p0 bra TAKE;
        setmaxnreg.dec.sync.aligned.u32 {s.number("dec")}; st.shared.u32 [%r0], %i0; bar.arrive 1, {block};
        not.b32 %o0, %i0; bra PAST;
        TAKE: setmaxnreg.inc.sync.aligned.u32 {s.number("inc")}; bar.sync 1, {block};
        and.b32 %r0, %thread, 127; mad.lo.u32 %r0, %r0, 4, %tile; ld.shared.u32 %o0, [%r0]; {mix("%o0", "%i0")}
        PAST: and.b32 %o0, %o0, 255;
    """
    inputs, directives = words(label(s), block, 1), f".maxnreg {s.number('max')}"
    return Kernel(body, RESULTS, filler(1, 512), inputs=inputs, results=1, block=block, directives=directives)


def dependent_launches(s: Spelling):
    """A chain of `launchesN`, each of which may start early and must wait before it reads what the last one wrote.

    Flags: `silent` leaves out launch_dependents; `plain` leaves out the launch attribute.
    """
    signal = "" if s.has("silent") else "griddepcontrol.launch_dependents;"
    body = f"""
        {signal} griddepcontrol.wait; ld.param.u64 %x0, [tiles_pointer]; sub.u32 %r0, 255, %row;
        mad.wide.u32 %x0, %r0, 4, %x0;
        ld.u32 %o0, [%x0]; {mix("%o0", "%row")}
    """
    kernel = Kernel(body, RESULTS, results=1, block=64)

    def run(device: Device) -> Outputs:
        function = device.function(kernel.ptx(), "test")
        buffers = [device.upload(words(label(s, str(k)), 256)) for k in range(s.number("launches") + 1)]
        attributes = {} if s.has("plain") else {PROGRAMMATIC_STREAM_SERIALIZATION: [1]}
        for source, target in itertools.pairwise(buffers):
            device.start(function, 4, 64, source, source, source, target, attributes=attributes)
        device.call("cuCtxSynchronize")
        return {"results": buffers[-1].read()}

    return run
