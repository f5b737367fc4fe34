"""spark-submit jobs/stream.py takes the flags of `clustlib stream`."""

import sys

from clustlib.cli.main import main

sys.exit(main(["stream", *sys.argv[1:]]))
