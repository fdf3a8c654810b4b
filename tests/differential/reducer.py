"""Makes a failing kernel small enough to read."""

import re
from collections import Counter
from collections.abc import Callable

from writer import Kernel, Statement

REGISTER = re.compile(r"%\w+")
# An unguarded instruction that does nothing but set one register.
DEFINITION = re.compile(r"  (?!atom|bar|shfl|vote|redux|match|brx|\w+\.cc)\w[\w.]* (%\w+),")


def delete_statements(statement: Statement, still_fails: Callable[[], bool]) -> None:
    for at in reversed(range(len(statement))):
        if isinstance(statement[at], str):
            continue
        part = statement.pop(at)
        if not still_fails():
            statement.insert(at, part)
            delete_statements(part, still_fails)


def delete_unused(statement: Statement, mentions: Counter[str]) -> Statement:
    def is_unused(line: str) -> bool:
        definition = DEFINITION.match(line)
        return bool(definition) and mentions[definition[1]] == 1

    kept = [part for part in statement if not (isinstance(part, str) and is_unused(part))]
    return [part if isinstance(part, str) else delete_unused(part, mentions) for part in kept]


def reduce(kernel: Kernel, still_fails: Callable[[], bool]) -> None:
    """Edits the kernel in place; `still_fails` runs it as it then is."""
    delete_statements(kernel.body, still_fails)
    whole, before = kernel.body, None
    while kernel.body != before:
        before = kernel.body
        kernel.body = delete_unused(before, Counter(REGISTER.findall(kernel.text())))
    if not still_fails():
        kernel.body = whole
