"""Runs the command line as `python -m tabtree`."""

import sys

from tabtree.cli.main import main

if __name__ == "__main__":
    sys.exit(main())
