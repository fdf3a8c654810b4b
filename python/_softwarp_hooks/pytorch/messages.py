import sys


def report(message: str) -> None:
    print(f"softwarp: {message}", file=sys.stderr, flush=True)
