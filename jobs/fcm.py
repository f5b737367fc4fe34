"""spark-submit jobs/fcm.py takes the flags of `clustlib fcm`."""

import sys

from clustlib.cli.main import main

sys.exit(main(["fcm", *sys.argv[1:]]))
