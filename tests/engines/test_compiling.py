"""When kernels are compiled, and when they come from the cache."""

from pathlib import Path

SMALL = "st.global.u32 [mine], id;"


def compiled_and_loaded(launch, body=SMALL, **options):
    result = launch(body, verbose=1, **{"engine": "jit"} | options)
    assert list(result.data[:32]) == list(range(32))
    return result.log.count("compiled kernel"), result.log.count("loaded kernel from the cache")


def test_a_second_process_compiles_nothing(launch):
    assert compiled_and_loaded(launch, launches=3) == (1, 0)
    assert compiled_and_loaded(launch) == (0, 1)


def test_other_code_needs_other_entries(launch):
    assert compiled_and_loaded(launch) == (1, 0)
    assert compiled_and_loaded(launch, block=64) == (1, 0)
    assert compiled_and_loaded(launch, cpu="x86-64-v3") == (1, 0)
    assert compiled_and_loaded(launch, SMALL + "st.global.u32 [mine+128], 1;") == (1, 0)


def test_a_corrupted_entry_is_compiled_again(launch, tmp_path):
    compiled_and_loaded(launch)
    (entry,) = (tmp_path / "softwarp/kernels").iterdir()
    entry.write_bytes(entry.read_bytes()[:200] + b"\xcc" * 16 + entry.read_bytes()[216:])
    assert compiled_and_loaded(launch) == (1, 0)
    assert compiled_and_loaded(launch) == (0, 1)


def test_the_cache_can_be_switched_off(launch, tmp_path):
    assert compiled_and_loaded(launch, cache="off") == (1, 0)
    assert not list(tmp_path.iterdir())


def test_auto_only_interprets_a_small_launch(launch):
    assert compiled_and_loaded(launch, engine="auto") == (0, 0)


def test_auto_switches_to_compiled_code_within_a_launch(launch):
    result = launch(
        """mov.u32 r0, 0; mov.u32 r1, 0; again: add.u32 r1, r1, 3; add.u32 r0, r0, 1; setp.lt.u32 p, r0, 5000;
        @p bra again; setp.eq.u32 p, t, 0; @p red.global.add.u32 [data], r1;""",
        grid=20000,
        verbose=1,
    )
    assert result.log.count("compiled kernel") == 1
    assert result.data[0] == 20000 * 15000


def test_auto_compiles_a_large_kernel_quickly_and_then_in_full(launch):
    steps = "mad.lo.u32 r1, r1, r1, id; xor.b32 r1, r1, r0;" * 1600
    body = f"mov.u32 r0, 0; again: {steps} add.u32 r0, r0, 2; setp.ne.u32 p, r0, 1; @p bra again;"
    log = launch(body + "st.global.u32 [mine], r1;", verbose=1, timeout=3).log
    assert log.index("compiled kernel quickly in") < log.index("compiled kernel in")


def test_each_tier_has_its_entry_in_the_cache(launch):
    assert compiled_and_loaded(launch, engine="quick") == (1, 0)
    assert compiled_and_loaded(launch, engine="quick") == (0, 1)
    assert compiled_and_loaded(launch) == (1, 0)


def test_auto_starts_compiling_within_a_long_block(launch):
    body = "mov.u32 r0, 0; again: add.u32 r0, r0, 2; setp.ne.u32 p, r0, 1; @p bra again;"
    log = launch(body, verbose=1, timeout=2).log
    assert log.index("compiled kernel") < log.index("ran past the timeout")


def test_perf_gets_the_names_of_kernels(launch, monkeypatch):
    before = set(Path("/tmp").glob("perf-*.map"))
    monkeypatch.setenv("PERF_BUILDID_DIR", "set by perf")
    launch(SMALL, engine="jit")
    (written,) = set(Path("/tmp").glob("perf-*.map")) - before
    start, size, name = written.read_text().split()
    written.unlink()
    assert (int(start, 16) > 0, int(size, 16) > 0, name) == (True, True, "kernel")
