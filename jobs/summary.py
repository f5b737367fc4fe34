"""spark-submit jobs/summary.py RUN prints a finished run's summary as one line of JSON.

The DAGs call it for a folder that only Hadoop can open.
"""

import json
import sys

from clustlib.engine.hadoop import locate
from clustlib.engine.session import request_session
from clustlib.errors import InputError
from clustlib.runs.folder import finished_summary
from clustlib.settings.common import SparkSettings

request_session(SparkSettings())
try:
    print(json.dumps(finished_summary(locate(sys.argv[1]))))
except InputError as error:
    sys.exit(f"clustlib: {error}")
