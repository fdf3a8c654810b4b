"""What neither the recorded cases nor random kernels reach."""

import operator

import numpy as np
import pytest

LANES = np.arange(32)


@pytest.mark.parametrize("type", ["s32", "u32", "s64", "u64"])
def test_division_by_zero_gives_all_ones(run, type):
    a, b, c = (f"{'r' if '32' in type else 'd'}{n}" for n in (1, 2, 3))
    result = run(f"""ld.global.{type} {a}, [data+1024]; cvt.{type}.u32 {b}, t; and.b{type[1:]} {b}, {b}, 1;
        div.{type} {c}, 7, {a}; st.global.u32 [mine], {c};
        div.{type} {c}, 7, {b}; st.global.u32 [mine+128], {c};
        rem.{type} {c}, 7, {b}; st.global.u32 [mine+256], {c};""")
    assert list(result.data[:96].view(np.int32)) == [-1] * 32 + [-1, 7] * 16 + [-1, 0] * 16


def test_the_least_integer_over_minus_one_is_itself(run):
    result = run("""ld.global.u32 r0, [data+1024]; not.b32 r0, r0; shl.b32 r1, r0, 31; cvt.s64.s32 d0, r0;
        shl.b64 d1, d0, 63; div.s32 r2, r1, r0; rem.s32 r3, r1, r0; div.s64 d2, d1, d0;
        st.global.v2.u32 [data], {r2, r3}; st.global.u64 [data+8], d2;""")
    assert list(result.data[:4]) == [1 << 31, 0, 0, 1 << 31]


def test_a_nan_keeps_its_payload_from_f64_to_f32(run):
    body = "ld.global.u64 d0, [data+8]; or.b64 d0, d0, 0x7ff8000000000000; cvt.rn.f32.f64 r0, d0; st.u32 [data], r0;"
    assert run(body).data[0] == 0x7FC00000


def test_stackrestore_frees_what_alloca_took(run):
    result = run("""mad.wide.u32 d0, t, 8, 8; alloca.u64 d1, d0, 8; st.local.u32 [d1], t; mov.u32 r0, 0; mov.u32 r2, 0;
        again: stacksave.u64 d2; alloca.u64 d3, 256; st.local.u32 [d3+252], r0; ld.local.u32 r1, [d3+252];
        stackrestore.u64 d2; add.u32 r2, r2, r1; add.u32 r0, r0, 1; setp.lt.u32 p, r0, 1000; @p bra again;
        ld.local.u32 r1, [d1]; add.u32 r2, r2, r1; st.global.u32 [mine], r2;""")
    assert list(result.data[:32]) == list(sum(range(1000)) + LANES)


def test_a_local_pointer_plus_a_distance_reaches_global_memory(run):
    result = run(""".local .b32 frame[2]; cvta.local.u64 d0, frame; sub.u64 d1, mine, d0;
        add.u64 d0, d0, 4; add.u64 d0, d0, d1; st.u32 [d0], t;""")
    assert list(result.data[1:33]) == list(LANES)


def test_a_register_indexes_an_array_in_each_space(run):
    functions = """.const .u16 squares[4] = {0, 1, 4, 9}; .global .v2 .u32 pairs[2] = {{10, 20}, {30, 40}};
        .func (.reg .b32 byte) pick(.param .b8 bytes[4], .reg .b32 i) { ld.param.u8 byte, bytes[i]; }"""
    result = run(
        """.shared .b32 box[5]; .local .b32 frame[4]; .param .b32 four;
        ld.const.u16 r0, squares[t]; st.shared.u32 box[t+1], r0; bar.sync 0; mad.lo.u32 r1, t, 4, box+4;
        ld.shared.u32 r1, [r1]; st.local.u32 frame[t], r1; mov.u64 d0, frame[t]; ld.local.u32 r2, [d0];
        st.global.u32 [mine], r2; ld.u32 r3, pairs[t]; st.global.u32 [mine+16], r3+1;
        st.param.b32 [four], 0x08070605; call (r4), pick, (four, t); st.global.u32 [mine+32], r4;
        ld.param.u64 d1, pointer[block]; ld.global.u32 r5, pairs[1]; st.global.u32 [d1+48], r5;""",
        functions=functions,
        block=4,
    )
    assert list(result.data[:13]) == [0, 1, 4, 9, 11, 21, 31, 41, 5, 6, 7, 8, 20]


def test_branch_targets_may_be_a_range(run):
    result = run(
        """cases: .branchtargets last, case<2>; mov.u32 r0, 0; brx.idx t, cases;
        case0: add.u32 r0, r0, 100; case1: add.u32 r0, r0, 10; last: st.global.u32 [mine], r0;""",
        block=3,
    )
    assert list(result.data[:3]) == [0, 110, 10]


def test_128_bit_accesses_and_atomics(run):
    result = run(
        """.reg .b128 old, new, seen; ld.relaxed.gpu.global.b128 old, [data];
        again: mov.b128 {d0, d1}, old; add.u64 d2, d0, 1; add.u64 d3, d1, 3; mov.b128 new, {d2, d3};
        atom.global.cas.b128 seen, [data], old, new; mov.b128 {d2, d3}, seen; mov.b128 old, {d2, d3};
        setp.ne.u64 p, d0, d2; setp.ne.or.u64 p, d1, d3, p; @p bra again;
        setp.ne.u32 p, id, 0; @p ret; mov.u64 d0, 5; mov.u64 d1, 6; mov.b128 new, {d0, d1};
        st.global.b128 [data+16], new; mov.b128 new, {d1, d0}; atom.global.exch.b128 seen, [data+16], new;
        st.global.b128 [data+32], seen;""",
        grid=16,
        threads=4,
    )
    assert list(result.data.view(np.uint64)[:6]) == [512, 1536, 6, 5, 5, 6]


def test_shuffles_and_votes_without_sync_take_the_running_lanes(run):
    result = run(
        """setp.ge.u32 p, t, 8; @p bra skip; shfl.bfly.b32 r0, t, 1, 31; st.global.u32 [mine], r0;
        setp.gt.u32 q, t, 3; vote.ballot.b32 r0, q; st.global.u32 [mine+32], r0;
        vote.all.pred q, !p; selp.u32 r0, 1, 0, q; st.global.u32 [mine+64], r0; skip: bar.sync 0;""",
        header=".version 6.0 .target sm_60",
    )
    assert list(result.data[:24]) == [*(LANES[:8] ^ 1), *[0xF0] * 8, *[1] * 8]


# Ways to wait until data[0] reaches r7.
WAITS = {
    "one thread polls": "@!q bra done; poll: ld.volatile.u32 r0, [data]; setp.lt.u32 p, r0, r7; @p bra poll; done:",
    "all poll": "poll: ld.acquire.gpu.u32 r0, [data]; setp.lt.u32 p, r0, r7; @p bra poll;",
    "all vote": """poll: mov.u32 r0, 0; @q atom.add.u32 r0, [data], 0; setp.ge.u32 p, r0, r7;
        bar.red.or.pred p, 0, p; @!p bra poll;""",
    "one tells the others": """.shared .b32 seen; poll: bar.sync 0; @q ld.volatile.u32 r0, [data];
        @q st.shared.u32 [seen], r0; bar.sync 0; ld.shared.u32 r1, [seen]; setp.lt.u32 p, r1, r7; @p bra poll;""",
}


@pytest.mark.parametrize("wait", WAITS.values(), ids=WAITS)
def test_a_grid_barrier_over_more_blocks_than_host_threads(run, wait):
    result = run(
        f"""mov.u32 r7, %nctaid.x; setp.eq.u32 q, t, 0; st.global.u32 [mine+4], id; membar.gl; bar.sync 0;
        @q red.global.add.u32 [data], 1; {wait} bar.sync 0; membar.gl;
        sub.u32 r0, 1023, id; mad.wide.u32 d0, r0, 4, data; ld.global.u32 r0, [d0+4]; st.global.u32 [mine+8192], r0;""",
        grid=16,
        block=64,
        threads=2,
        timeout=10,
    )
    assert result.code == 0, result.log
    assert list(result.data[2048:3072]) == list(range(1023, -1, -1))


@pytest.mark.parametrize("first", [0, 1, 3])
def test_atomics_on_neighbouring_words_lose_nothing(run, first):
    """Half of the blocks add to the same words from lanes that are no neighbours. Lane 9 adds nothing."""
    result = run(
        f"""and.b32 r0, block, 1; mul.lo.u32 r0, r0, 21; xor.b32 r0, r0, t; setp.ne.u32 p, r0, 9;
        mad.wide.u32 d0, r0, 4, data; add.u32 r3, r0, 1; mov.u32 r1, 0; mov.u32 r2, 0;
        again: mov.u32 r4, 0; @p atom.global.add.u32 r4, [d0+{4 * first}], r3; add.u32 r2, r2, r4;
        add.u32 r1, r1, 1; setp.lt.u32 q, r1, 500; @q bra again; red.global.add.u32 [d0+256], r2;""",
        grid=16,
        threads=2,
    )
    steps, count = (LANES + 1) * (LANES != 9), 16 * 500
    assert list(result.data[first : first + 32]) == list(steps * count)
    assert list(result.data[64:96]) == list(steps * (count * (count - 1) // 2)), "each old value is seen once"


def test_a_shuffle_seed_gives_one_order_of_its_own(run):
    def tickets(seed):
        body = "atom.global.add.u32 r0, [data+8192], 1; st.global.u32 [mine], r0;"
        return run(body, grid=8, block=128, shuffle=seed).data[:1024].reshape(8, 128)

    first = tickets(1)
    assert sorted(first.flat) == list(range(1024))
    assert (tickets(1) == first).all()
    assert (tickets(2) != first).any()
    assert (np.diff(first[:, 0].astype(int)) < 0).any(), "the blocks ran in order"
    assert (np.diff(first[:, ::32].astype(int)) < 0).any(), "the warps ran in order"


@pytest.mark.parametrize("target", ["total, (less)", "address, (less), prototype"])
def test_a_guarded_recursive_call_keeps_its_callers_registers_and_frame(run, target):
    total = f""".func (.reg .b32 sum) total(.reg .b32 n) {{
        .reg .b32 less, rest, kept; .reg .b64 address; .reg .pred deeper; .local .b32 frame;
        prototype: .callprototype (.reg .b32 _) _ (.reg .b32 _);
        mov.u64 address, total; st.local.u32 [frame], n; sub.u32 less, n, 1; mul.lo.u32 rest, n, 0;
        setp.ne.u32 deeper, n, 0; @deeper call (rest), {target};
        ld.local.u32 kept, [frame]; mad.lo.u32 sum, kept, n, rest; @!deeper mov.u32 sum, 1000; }}"""
    result = run("call (r0), total, (t); st.global.u32 [mine], r0;", functions=total)
    assert list(result.data[:32]) == list(1000 + np.cumsum(LANES**2))


def test_warps_hand_values_over_through_named_barriers(run):
    result = run(
        """.shared .b32 box[32]; and.b32 r0, t, 31; mov.u32 r1, box; mad.lo.u32 r1, r0, 4, r1;
        mov.u32 r2, 0; mov.u32 r3, 0;
        setp.lt.u32 q, t, 32; again: add.u32 r2, r2, 1; @q bra consume;
        st.shared.u32 [r1], r2; bar.arrive 1, 64; bar.sync 2, 64; bra next;
        consume: bar.sync 1, 64; ld.shared.u32 r4, [r1]; mad.lo.u32 r3, r3, 10, r4; bar.arrive 2, 64;
        next: setp.lt.u32 p, r2, 5; @p bra again; st.global.u32 [mine], r3;""",
        block=64,
    )
    assert list(result.data[:64]) == [12345] * 32 + [0] * 32


def test_an_index_wraps_only_in_a_lane_that_is_off(run):
    """Lane 0 has the largest index, and the others the least ones, which seem to follow it."""
    result = run("""st.global.u32 [mine], t; bar.sync 0; ld.global.u32 r0, [mine];
        add.u32 r0, r0, 0x7fffffff; add.u64 d0, data, 0x200000000; mad.wide.s32 d0, r0, 4, d0;
        setp.eq.u32 p, t, 0; @p ret; ld.global.u32 r2, [d0]; st.global.u32 [d0+128], r2;""")
    assert result.code == 0, result.log
    assert list(result.data[32:63]) == list(range(31))


@pytest.mark.parametrize("a", [-128, -32, -31, 32, 33, 127])
def test_mma_on_bytes_is_exact_where_16_bit_sums_would_overflow(run, a):
    """B's even columns are all -128, and its odd ones 127."""
    result = run(f"""mov.b32 r0, {(a & 255) * 0x01010101}; and.b32 r1, t, 4; setp.eq.u32 p, r1, 0;
        selp.b32 r1, 0x80808080, 0x7f7f7f7f, p;
        mma.sync.aligned.m16n8k32.row.col.s32.s8.s8.s32
            {{r2, r3, r4, r5}}, {{r0, r0, r0, r0}}, {{r1, r1}}, {{t, t, t, t}};
        mad.wide.u32 d0, t, 16, data; st.global.v4.u32 [d0], {{r2, r3, r4, r5}};""")
    assert (result.data[:128].view(np.int32).reshape(32, 4) == 32 * a * np.tile([-128, 127], 2) + LANES[:, None]).all()


@pytest.mark.parametrize("type", ["s32", "u32", "s64", "u64"])
@pytest.mark.parametrize("order", ["lt", "le", "gt", "ge"])
def test_a_bounds_test_holds_for_each_lane_where_the_index_wraps(run, type, order):
    """The index passes the bound in the second warp, and wraps in the third. Those that stay meet at a barrier."""
    width, r = int(type[1:]), "r" if "32" in type else "d"
    first = 2 ** (width - (type[0] == "s")) - 80
    result = run(
        f"""ld.global.{type} {r}0, [data+4096]; add.{type} {r}0, {r}0, {first}; cvt.{type}.u32 {r}1, t;
        add.{type} {r}1, {r}1, {r}0; add.{type} {r}2, {r}0, 40; setp.{order}.{type} p, {r}1, {r}2; @p ret;
        st.global.u32 [mine], 1; barrier.sync 0; xor.b32 r3, t, 127; mad.wide.u32 d3, r3, 4, data;
        ld.global.u32 r4, [d3]; add.u32 r4, r4, 1; st.global.u32 [mine+512], r4;""",
        block=128,
    )
    index = (np.arange(128).astype(f"u{width // 8}") + np.array(first, f"u{width // 8}")).view(
        f"{'i' if type[0] == 's' else 'u'}{width // 8}"
    )
    stays = ~getattr(operator, order)(index, index[40])
    assert list(result.data[:256]) == [*stays, *(stays * (1 + stays[::-1]))]


def test_lanes_that_do_not_store_may_point_past_shared_memory(run):
    result = run(""".shared .b32 box[256]; mad.lo.u32 r0, t, 4, box+1012; ld.global.u32 r1, [data+4096];
        add.u32 r1, r1, 3; setp.lt.u32 p, t, r1; st.shared.u32 [r0+-128], 9; @p st.shared.u32 [r0], t;
        @p st.shared.u32 [r0+-128], 7; bar.sync 0; ld.shared.u32 r2, [r0+-116]; st.global.u32 [mine], r2;
        ld.shared.u32 r2, [r0+-128]; st.global.u32 [mine+128], r2;""")
    assert list(result.data[:64]) == [9] * 29 + [0, 1, 2] + [7] * 3 + [9] * 29


@pytest.mark.parametrize("chooser", ["t", "r1"], ids=["by index", "by data"])
@pytest.mark.parametrize(("op", "identity"), [("mul", 1.0), ("div.rn", 1.0), ("sub", 0.0), ("add", -0.0)])
def test_ftz_flushes_in_lanes_whose_other_operand_changes_nothing(run, chooser, op, identity):
    result = run(f"""ld.global.u32 r0, [mine]; add.u32 r1, r0, t; add.u32 r0, r1, 1; setp.lt.u32 p, {chooser}, 16;
        selp.f32 r2, {identity}, 3.0, p; {op}.ftz.f32 r3, r0, r2; st.global.u32 [mine], r3;""")
    assert list(result.data[:16]) == [0] * 16


# Each lane counts its rounds in r1, and walks zeros. Its pointer and limit come from memory, so no pass foresees them.
UNEVEN_ROUNDS = [2 + t % 3 + 2 * t * (t % 8 == 5) for t in range(32)]
UNEVEN_WALK = """and.b32 r0, t, 7; setp.eq.u32 p, r0, 5; rem.u32 r0, t, 3; add.u32 r0, r0, 2;
    @p mad.lo.u32 r0, t, 2, r0; mad.wide.u32 d0, t, 256, data;
    st.global.u32 [mine], r0; st.global.u64 [d0+4096], d0; bar.sync 0;
    ld.global.u32 r0, [mine]; ld.global.u64 d0, [d0+4096]; mov.u32 r1, 0;
    again: ld.global.u32 r2, [d0+4104]; add.u64 d0, d0, 4; add.u32 r1, r1, r2; add.u32 r1, r1, 1;
    {}
    setp.lt.u32 p, r1, r0; @p bra again;"""


def test_the_last_lanes_in_a_loop_leave_it_by_their_own_ways_and_meet_the_others(run):
    ways = "setp.eq.u32 q, r1, 40; @q bra far; mad.lo.u32 r3, r1, 32, t; setp.eq.u32 q, r3, 20 * 32 + 13; @q exit;"
    result = run(
        UNEVEN_WALK.format(ways)
        + """bra join; far: add.u32 r1, r1, 1000;
        join: vote.sync.ballot.b32 r4, 1, -1; st.global.u32 [mine+128], r1; st.global.u32 [mine+256], r4;"""
    )
    counts = [0 if t == 13 else 1040 if rounds >= 40 else rounds for t, rounds in enumerate(UNEVEN_ROUNDS)]
    assert list(result.data[32:64]) == counts
    assert list(result.data[64:96]) == [0 if t == 13 else 0xFFFFDFFF for t in range(32)]


def test_the_last_lanes_in_a_loop_draw_tickets_round_by_round(run):
    result = run(UNEVEN_WALK.format("atom.global.add.u32 r5, [data+512], 1;") + "st.global.u32 [mine+128], r5;")
    draws = [t for turn in range(64) for t in range(32) if turn < UNEVEN_ROUNDS[t]]
    last_tickets = {t: ticket for ticket, t in enumerate(draws)}
    assert list(result.data[32:64]) == [last_tickets[t] for t in range(32)]


def test_a_lane_that_left_two_loops_keeps_its_values_while_the_others_go_round(run):
    leave = "mad.lo.u32 r3, r1, 32, t; setp.eq.u32 q, r3, 20 * 32 + 13; @q bra out;"
    loads = "".join(f"ld.global.u32 s{i}, [d0+{4104 + 4 * i}];" for i in range(8))
    sums = "".join(f"add.u32 r2, r2, s{i}; xor.b32 r2, r2, r5;" for i in range(8))
    result = run(
        ".reg .b32 s<8>; mov.u32 r6, 0;"
        + UNEVEN_WALK.format(leave).replace("mov.u32 r1, 0;", "mov.u64 d1, d0; outer: mov.u64 d0, d1; mov.u32 r1, 0;")
        + f"""{loads} mov.u32 r5, 0; second: ld.global.u32 r2, [d0+4104]; sub.u64 d0, d0, 4; {sums}
        add.u32 r5, r5, 1; setp.lt.u32 p, r5, r0; @p bra second;
        st.global.u32 [mine+256], r2; add.u32 r6, r6, 1; setp.lt.u32 p, r6, 3; @p bra outer;
        out: st.global.u32 [mine+128], r1;"""
    )
    assert list(result.data[32:64]) == [20 if t == 13 else rounds for t, rounds in enumerate(UNEVEN_ROUNDS)]


@pytest.mark.parametrize("op", ["or", "xor"])
def test_predicates_from_before_a_barrier_are_used_alone_and_combined(run, op):
    result = run(
        f""".reg .pred c; ld.global.u32 r0, [mine+1024]; add.u32 r0, r0, t; and.b32 r1, r0, 3;
        setp.lt.u32 p, r0, 20; setp.eq.u32 q, r1, 0; st.global.u32 [mine+1024], t; bar.sync 0;
        ld.global.u32 r2, [mine+1024]; mul.wide.u32 d0, r2, r2; {op}.pred c, p, q; selp.b64 d0, d0, 0, c;
        selp.b32 r3, r2, 0, p; selp.b32 r4, r2, 0, q; mad.wide.u32 d1, t, 8, data;
        st.global.u64 [d1+512], d0; st.global.u32 [mine], r3; st.global.u32 [mine+256], r4;""",
        block=64,
    )
    t = np.arange(64)
    p, q = t < 20, t % 4 == 0
    assert list(result.data[:128]) == [*t * p, *t * q]
    assert list(result.data[128:256].view(np.uint64)) == list(t * t * (p | q if op == "or" else p ^ q))


def test_the_interpreter_runs_a_very_long_block_in_a_bounded_stack(launch):
    rounds = 100_000
    body = "mov.u32 r0, id;" + "mad.lo.u32 r0, r0, r0, id; brev.b32 r0, r0;\n" * rounds + "st.global.u32 [mine], r0;"
    expected = 7
    for _ in range(rounds):
        expected = int(f"{(expected * expected + 7) % 2**32:032b}"[::-1], 2)
    assert launch(body, engine="interp").data[7] == expected


@pytest.mark.parametrize("guard", ["setp.eq.u32 q, t, t", "setp.ne.u32 q, t, 5"], ids=["all lanes", "some lanes"])
@pytest.mark.parametrize("kind, middle", [("u", 0), ("s", 1 << 31)])
@pytest.mark.parametrize("step", [1, -1])
def test_an_index_may_wrap_around_within_a_warp(run, guard, kind, middle, step):
    """The ring spans all 2^32 indexes, so lanes on both sides of the wrap are in bounds."""
    result = run(
        f"""{guard}; mov.u64 d0, ring; add.u64 d0, d0, {middle};
        mov.u32 r0, %nctaid.y; mad.lo.u32 r0, r0, {-11 * step}, {middle}; mad.lo.u32 r0, t, {step}, r0;
        cvt.{kind}64.{kind}32 d1, r0; add.u64 d1, d1, d0; add.u32 r1, t, 1; @q st.global.u8 [d1], r1; bar.sync 0;
        @q ld.global.u8 r2, [d1]; @q st.global.u32 [mine], r2;
        and.b32 r3, t, 15; cvt.u64.u32 d2, r3; setp.ge.u32 p, t, 16; @p add.u64 d2, d2, 0xfffffff0;
        mov.u64 d3, ring; add.u64 d3, d3, d2; ld.global.u8 r4, [d3]; st.global.u32 [mine+128], r4;""",
        functions=".global .b8 ring[0x100000000];",
    )
    stored = {(t - 11) * step % (1 << 32): t + 1 for t in range(32) if t != 5 or "t, t" in guard}
    assert list(result.data[:32]) == [stored.get((t - 11) * step % (1 << 32), 0) for t in range(32)]
    assert list(result.data[32:64]) == [stored.get(at % (1 << 32), 0) for at in [*range(16), *range(-16, 0)]]


@pytest.mark.parametrize(
    "chosen", ["and.b32 r0, t, 31; setp.ne.u32 p, r0, 3", "rem.u32 r0, t, 37; setp.ne.u32 p, r0, 0"]
)
def test_a_lone_lane_of_each_warp_works_on_its_own_values(run, chosen):
    result = run(
        f"""mul.lo.u32 r1, id, id; st.global.u32 [mine], r1; bar.sync 0; {chosen}; @p bra done;
        atom.global.add.u32 r2, [mine], 3; mov.u32 r3, 0;
        again: mad.lo.u32 r2, r2, 3, t; add.u32 r3, r3, 1; setp.le.u32 q, r3, t; @q bra again;
        ld.global.u32 r1, [mine]; add.u32 r1, r1, r2;
        done: st.global.u32 [mine], r1;""",
        grid=2,
        block=100,
    )

    def expected(id, t):
        value = id * id
        if t % 32 != 3 if "and" in chosen else t % 37:
            return value
        for _ in range(t + 1):
            value = value * 3 + t
        return (value + id * id + 3) % (1 << 32)

    assert list(result.data[:200]) == [expected(id, id % 100) for id in range(200)]


def test_the_count_of_multiprocessors_can_be_fixed(run):
    body = "mov.u32 r0, %nsmid; st.global.u32 [data], r0;"
    assert [run(body, multiprocessors=132, threads=threads).data[0] for threads in (1, 3)] == [132, 132]
