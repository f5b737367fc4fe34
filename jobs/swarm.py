"""spark-submit jobs/swarm.py takes the flags of `clustlib swarm`."""

import sys

from clustlib.cli.main import main

sys.exit(main(["swarm", *sys.argv[1:]]))
