"""Lists what programs can rely on in the Softwarp that is on the path, a line for each thing.

`softwarp run -- python3 interface.py > interface.txt` records a release's.
"""

import inspect
import json
import os
import re
import shutil
import subprocess
import tempfile
from pathlib import Path

import softwarp

HERE = Path(__file__).resolve().parent
COMMANDS = ["run", "check", "profile", "doctor", "extract", "inspect", "launch", "compare", "cache"]
LAUNCH = ["softwarp", "launch", str(HERE / "overrun.ptx"), "overrun", "--grid=1", "--block=32", "zeros:u32:31"]


def output(*words):
    return subprocess.run(words, capture_output=True, text=True, timeout=60, check=False).stdout


def fields(value, path):
    if isinstance(value, dict):
        return {line for key, part in value.items() for line in fields(part, f"{path}.{key}")}
    if isinstance(value, list):
        return {line for part in value for line in fields(part, f"{path}[]")}
    return {f"json {path} {type(value).__name__}"}


def report(command):
    with tempfile.TemporaryDirectory() as folder:
        path = os.path.join(folder, "report.json")
        output("softwarp", command, "--json", path, "--", *LAUNCH)
        return json.loads(Path(path).read_text())


def python_names():
    for name in softwarp.__all__:
        thing = getattr(softwarp, name)
        yield f"python {name}"
        members = vars(thing).items() if inspect.isclass(thing) else [("call", thing)]
        for member, value in members:
            if member.startswith("_") and member != "__init__":
                continue
            parameters = inspect.signature(value).parameters if inspect.isfunction(value) else []
            yield f"python {name}.{member}"
            yield from (f"python {name}.{member} {parameter}" for parameter in parameters)


def interface():
    lines = set(python_names())
    for command in COMMANDS:
        words = re.findall(r"--[a-z-]+|SOFTWARP_\w+", output("softwarp", command, "--help"))
        lines |= {f"{command} {word}" for word in words}
    lines |= fields(json.loads(output("softwarp", "inspect", "--json", str(HERE / "overrun.ptx"))), "inspect")
    lines |= fields(report("check"), "check") | fields(report("profile"), "profile")
    libraries = Path(shutil.which("softwarp")).resolve().parents[1] / "lib/softwarp"
    for library in ["libcuda.so.1", "libcudart.so.12", "libcudart.so.13", "libcublas.so.13"]:
        symbols = output("nm", "--dynamic", "--defined-only", "--format=just-symbols", str(libraries / library))
        lines |= {f"{library} {symbol.split('@')[0]}" for symbol in symbols.split()}
    return lines


if __name__ == "__main__":
    print("\n".join(sorted(interface())))
