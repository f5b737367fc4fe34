"""spark-submit jobs/predict.py takes the flags of `clustlib predict`."""

import sys

from clustlib.cli.main import main

sys.exit(main(["predict", *sys.argv[1:]]))
