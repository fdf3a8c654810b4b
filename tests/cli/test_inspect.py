import json
from pathlib import Path

import pytest
from conftest import DATA, NVCC, call, refusal, softwarp

PTX = (DATA / "kernels.ptx").read_text()
FORMS = {
    "traceback": f"TypeError: {PTX!r}, 89\n" * 3,
    "json": json.dumps({"ptx": PTX}),
    "dump": f"\x01\x02sm_75\n{PTX}\x00\x7fELF\x02.text.saxpy",
    "one line": " ".join(PTX.split()),
    "titled": f"kernels.1.sm_75.ptx\n\n{PTX}",
    "numbered": "".join(f"{number:6}\t{line}\n" for number, line in enumerate(PTX.splitlines())),
    "windows": "\ufeff" + PTX.replace("\n", "\r\n"),
}


def survey(*words, **options):
    return json.loads(softwarp("inspect", "--json", *words, **options).stdout)["modules"]


@pytest.mark.parametrize("form", FORMS)
def test_text_as_people_pass_it_around(form):
    Path("found.txt").write_bytes(FORMS[form].encode())
    report = softwarp("extract", "found.txt", "-o", "out/ptx").stdout.splitlines()
    assert report[0].startswith("out/ptx/found.1.sm_75.ptx: 3 kernels")
    assert len(report) > 1, "a repair went unmentioned"
    assert [path.name for path in Path("out/ptx").iterdir()] == ["found.1.sm_75.ptx"]
    assert survey("out/ptx/found.1.sm_75.ptx") == survey("found.txt") == survey("kernels.ptx")


@pytest.mark.parametrize("mode", ["none", "speed", "size"])
def test_nvidias_fatbins(mode):
    call(NVCC, "-fatbin", "-arch=sm_80", f"--compress-mode={mode}", "kernels.ptx", "-o", "kernels.fatbin")
    assert survey("kernels.fatbin")[0]["kernels"] == survey("kernels.ptx")[0]["kernels"]


def test_cubins_and_archives(saxpy_object):
    call(NVCC.parent / "ptxas", "-arch=sm_80", "-lineinfo", "kernels.ptx", "-o", "kernels.cubin")
    call("ar", "rc", "both.a", saxpy_object, "kernels.cubin")
    assert [len(module["kernels"]) for module in survey("both.a")] == [1, 3]
    assert "--module" in refusal("inspect", "both.a", "saxpy", "--ir")
    assert "fma" in softwarp("inspect", "both.a", "saxpy", "--ir", "--module", "2").stdout


@pytest.mark.parametrize("line_end", ["\r", "\r\n", " "])
def test_a_ptx_file_with_other_line_ends(line_end):
    Path("saved.ptx").write_bytes(PTX.replace("\n", line_end).encode())
    assert survey("saved.ptx") == survey("kernels.ptx")


def test_a_nul_does_not_hide_the_rest_of_a_file():
    Path("cut.ptx").write_text(PTX.replace("// unpack", "\0// unpack"))
    assert "cut.ptx:36: the text goes on after a NUL" in refusal("inspect", "cut.ptx")


def test_files_without_ptx():
    Path("wide.ptx").write_text(PTX, encoding="utf-16")
    assert "UTF-16" in refusal("inspect", "wide.ptx")
    assert "no PTX" in refusal("extract", "saxpy.cu")
    assert "cannot read" in refusal("extract", ".")
    assert "cannot make the folder" in refusal("extract", "kernels.ptx", "-o", "saxpy.cu/out")


def test_the_survey():
    (module,) = survey("-", input=PTX)
    saxpy, unpack, look_up = module["kernels"]
    assert module["target"] == "sm_75"
    assert {"name": "weights", "kind": "constant", "bytes": 16} in module["variables"]
    assert saxpy["parameters"][2] == {"name": "x", "type": "u64", "offset": 8, "bytes": 8}
    assert saxpy["instructions"] == 17
    assert saxpy["instruction_mix"] == {"ld": 6, "mad": 3, "mov": 3, "bra": 1, "fma": 1, "ret": 1, "setp": 1, "st": 1}
    assert (unpack["demangled"], unpack["max_threads"]) == ("unpack(Record)", 64)
    assert (look_up["shared_bytes"], look_up["unsupported"]) == (16, None)
    assert "b8[24]" in softwarp("inspect", "kernels.ptx", "unpack").stdout


def test_an_unsupported_instruction_spoils_only_its_kernel():
    newer = PTX.replace("7.0", "8.0").replace("sm_75", "sm_90a").replace("done:", "done: multimem.st.u32 [0], 0;")
    reasons = [kernel["unsupported"] for kernel in survey("-", input=newer)[0]["kernels"]]
    assert "multimem" in reasons[0]
    assert reasons[1:] == [None, None]


def test_invalid_ptx_is_placed_in_the_users_file():
    line = PTX[: PTX.index("fma.rn")].count("\n") + 1
    Path("bad.log").write_text("a title\n\n" + PTX.replace("fma.rn", "fmx.rn"))
    assert f"bad.log:{line + 2}:" in softwarp("inspect", "bad.log", status=1).stderr
    for damaged in (PTX + "}", PTX[:-3], PTX.replace(".version", ".verson")):
        Path("bad.ptx").write_text(damaged)
        assert "bad.ptx:" in softwarp("inspect", "bad.ptx", status=1).stderr


def test_the_ir_after_any_pass():
    def stage(*options):
        return softwarp("inspect", "kernels.ptx", "saxpy", *options).stdout

    assert "write." in stage("--ir=link_calls")
    assert "write." not in stage("--ir=build_ssa")
    assert stage("--ir=tabulate").count("// after tabulate") == 2
    assert "load_lanes" in stage("--ir=scalarize", "--block=64")
    assert "the passes are link_calls, " in refusal("inspect", "kernels.ptx", "saxpy", "--ir=absent")


def test_views_of_a_kernel():
    assert "function saxpy" in softwarp("inspect", "kernels.ptx", "saxpy", "--ir").stdout
    assert softwarp("inspect", "kernels.ptx", "saxpy", "--cfg").stdout.startswith('digraph "saxpy"')
    assert "vfmadd" in softwarp("inspect", "kernels.ptx", "saxpy", "--asm", "--cpu", "x86-64-v3").stdout
    assert "zmm" in softwarp("inspect", "kernels.ptx", "saxpy", "--asm", "--cpu", "x86-64-v4").stdout
    assert "has 3 kernels; name one" in refusal("inspect", "kernels.ptx", "--ir")
    assert "only for --asm" in refusal("inspect", "kernels.ptx", "--block=32")
    assert "look_up" in refusal("inspect", "kernels.ptx", "absent", "--ir")


def test_the_directives_that_cutile_adds():
    Path("tile.ptx").write_text(
        """.version 9.5
        .target sm_80
        .address_size 64
        .entry tile() .language 7 { ret; }
        .nv_intermediate_source_section { .code_block { .ir_name: "}" .source_begin @f<?, {}> .source_end } }
        .entry after() .language "cuda c++", 3 { ret; }"""
    )
    assert [kernel["name"] for kernel in survey("tile.ptx")[0]["kernels"]] == ["tile", "after"]
