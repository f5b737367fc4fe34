"""spark-submit jobs/export.py takes the flags of `clustlib export`."""

import sys

from clustlib.cli.main import main

sys.exit(main(["export", *sys.argv[1:]]))
