"""The `softwarp` command of the wheel."""

import os
import signal
import sys

from ._activation import find_command


def main() -> None:
    # Python ignores these, and the programs that `softwarp run` starts would inherit that.
    for number in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(number, signal.SIG_DFL)
    os.execv(find_command(), ["softwarp", *sys.argv[1:]])


if __name__ == "__main__":
    main()
