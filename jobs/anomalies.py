"""spark-submit jobs/anomalies.py takes the flags of `clustlib anomalies`."""

import sys

from clustlib.cli.main import main

sys.exit(main(["anomalies", *sys.argv[1:]]))
