"""spark-submit jobs/vectorize.py takes the flags of `clustlib vectorize`."""

import sys

from clustlib.cli.main import main

sys.exit(main(["vectorize", *sys.argv[1:]]))
