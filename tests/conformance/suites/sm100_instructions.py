"""The narrow conversions, f32x2, mixed precision, min and max of three, redux.f32, and 256-bit loads and stores."""

from collections.abc import Iterator

from _blackwell import instructions
from case import Case


def cases() -> Iterator[Case]:
    return instructions("sm100")
