"""The `dfmine` program, which runs in the extension module."""

import signal
import sys

from dfmine import _native


def main() -> int:
    # The program handles Ctrl-C itself. Python's handler would also raise KeyboardInterrupt when it returns.
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    return _native.run_program(["dfmine", *sys.argv[1:]])


if __name__ == "__main__":
    sys.exit(main())
