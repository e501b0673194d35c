"""Runs the command line that the wheel carries."""

import os
import subprocess
import sys
from pathlib import Path


def main() -> None:
    command = [str(Path(__file__).parent / "native" / "puflab"), *sys.argv[1:]]
    if sys.platform == "win32":
        sys.exit(subprocess.call(command))
    os.execv(command[0], command)


if __name__ == "__main__":
    main()
