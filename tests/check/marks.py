"""Reads from faults.cu and streams.cu what each case should give."""

import re
from dataclasses import dataclass
from pathlib import Path

SOURCE = Path(__file__).resolve().with_name("faults.cu")


@dataclass
class Case:
    name: str
    is_kernel: bool
    kind: str = ""
    line: int = 0
    other_line: int = 0
    third_line: int = 0


def read_cases(source: Path = SOURCE) -> list[Case]:
    cases: list[Case] = []
    for number, text in enumerate(source.read_text().splitlines(), 1):
        if start := re.match(r"(HOST_)?CASE\((\w+)", text):
            cases.append(Case(start[2], not start[1]))
        elif mark := re.search(r"  // finds (\S+)$", text):
            cases[-1].kind, cases[-1].line = mark[1], number
        elif text.endswith("  // and"):
            cases[-1].other_line = number
        elif text.endswith("  // also"):
            cases[-1].third_line = number
    return cases
