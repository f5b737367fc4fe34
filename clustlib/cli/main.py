"""The `clustlib` command, which `jobs/*.py` also run. Exit status: 0 done, 2 the user can mend it, 1 else."""

import logging
import sys
import threading
import traceback
import warnings
from collections.abc import Sequence
from functools import partial
from importlib import import_module

from clustlib.cli.arguments import Request, parse
from clustlib.cli.submit import own_standard_error
from clustlib.errors import OutputError, input_error_in, redact

_JVM_DEATHS = ("java.lang.OutOfMemoryError", "Py4JNetworkError", "Py4JJavaError: <exception str() failed>")
_JVM_DIED = "Spark ran out of memory or was stopped. Give it more, as in --conf spark.driver.memory=4g."


def main(arguments: Sequence[str] | None = None) -> int:
    for stream in (sys.stdout, sys.stderr):
        if hasattr(stream, "reconfigure"):
            stream.reconfigure(encoding="utf-8")  # a scheduler's locale may have no Chinese
    with own_standard_error():
        return _status(sys.argv[1:] if arguments is None else arguments)


def _status(arguments: Sequence[str]) -> int:
    try:
        print(_run(parse(arguments)), flush=True)
    except KeyboardInterrupt:
        return _fail("Interrupted.", 130)
    except OutputError as error:
        return _fail(str(error), 1)
    except Exception as error:
        trace = traceback.format_exc()
        if any(sign in trace for sign in _JVM_DEATHS):
            return _fail(_JVM_DIED, 1)
        fault = input_error_in(error)
        return _fail(str(fault), 2) if fault else _fail(trace, 1)
    return 0


def _run(request: Request) -> str:
    from clustlib.cli.display import show_stage
    from clustlib.engine.progress import Journal, keeping, log
    from clustlib.engine.session import start_session

    warnings.filterwarnings("ignore", "PySpark does not yet fully support pandas")
    for name in ("py4j", "DataFrameQueryContextLogger", "SQLQueryContextLogger"):
        logging.getLogger(name).disabled = True
    handler = logging.StreamHandler()
    log.handlers, log.propagate = [handler], False
    log.setLevel(logging.INFO)

    # The job's libraries load while the JVM starts.
    module = f"clustlib.runs.{request.job}"
    loading = threading.Thread(target=import_module, args=[module])
    loading.start()
    try:
        spark = start_session(request.job, request.spark)
    finally:
        loading.join()
    with keeping(Journal(partial(show_stage, spark))):
        return str(import_module(module).run(spark, *request.groups))


def _fail(message: str, status: int) -> int:
    print(f"clustlib: {redact(message)}", file=sys.stderr)
    return status
