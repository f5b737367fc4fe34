import sys

from clustlib.cli.main import main

sys.exit(main())
