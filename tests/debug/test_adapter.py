"""`softwarp debug --dap`, as an editor drives it."""

import pytest
from conftest import OPTIMISED, SOURCE, WITH_VARIABLES, line
from editor import Editor

IN_THREAD = "blockIdx.x == 1 && threadIdx.x == 37"


def test_a_session_from_a_breakpoint_to_the_end(program):
    with Editor() as editor:
        thread, frames = editor.start(program, ["reverse"], SOURCE, line("barrier"), IN_THREAD)
        assert (frames[0].name, frames[0].source.path, frames[0].line) == ("reverse", str(SOURCE), line("barrier"))
        names = {each.id: each.name for each in editor.ask("threads").threads}
        assert len(names) == 64
        assert names[thread] == "block (1,0,0), thread (37,0,0): running"
        assert "waiting at the barrier" in editor.ask("evaluate", expression="info warps", context="repl").result
        editor.ask("next", threadId=thread)
        assert editor.stopped("step")[1][0].line == line("mirror" if program == WITH_VARIABLES else "store")
        editor.ask("continue", threadId=thread)
        assert editor.event("Exited").exitCode == 0
        editor.event("Terminated")
        assert "out[1] = 158" in "".join(getattr(each, "output", "") for each in editor.events)


def test_variables_open_into_their_parts_and_can_be_watched():
    with Editor() as editor:
        thread, (frame,) = editor.start(WITH_VARIABLES, ["reverse"], SOURCE, line("store"), "i == 70")
        assert editor.scope(frame, "Arguments")["settings"].value == "{count = 101, scale = 2.5}"
        node = editor.open(editor.scope(frame, "Locals")["node"])
        count = editor.open(editor.open(node["settings"])["[1]"])["count"]
        assert (count.value, count.type, count.evaluateName) == ("7", "int", "node.settings[1].count")
        assert editor.ask("evaluate", expression="tile[0] + 1", frameId=frame.id, context="hover").result == "163"
        with pytest.raises(RuntimeError, match="there is no 'absent' here"):
            editor.ask("evaluate", expression="absent", frameId=frame.id)
        watched = editor.ask("dataBreakpointInfo", name="out[99]").dataId
        editor.ask("setDataBreakpoints", breakpoints=[{"dataId": watched}])
        editor.ask("continue", threadId=thread)
        assert editor.stopped("data breakpoint")[0] == 1 + 35


def test_a_running_kernel_can_be_paused():
    with Editor() as editor:
        thread, _ = editor.start(OPTIMISED, ["hang"], SOURCE, line("stuck"))
        editor.ask("continue", threadId=thread)
        editor.ask("pause", threadId=thread)
        assert editor.stopped("pause")[1][0].name == "hang"


def test_a_fault_is_an_exception_with_its_inlined_frames():
    with Editor() as editor:
        editor.ask("configurationDone")
        editor.ask("launch", program=OPTIMISED, args=["wild"])
        thread, frames = editor.stopped("exception")
        assert (thread, [frame.line for frame in frames]) == (1 + 37, [line("load"), line("stray")])
