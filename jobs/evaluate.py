"""spark-submit jobs/evaluate.py takes the flags of `clustlib evaluate`."""

import sys

from clustlib.cli.main import main

sys.exit(main(["evaluate", *sys.argv[1:]]))
