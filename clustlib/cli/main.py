"""The `clustlib` command, which `jobs/*.py` also run. Exit status: 0 done, 2 the user can mend it, 1 else."""

import logging
import os
import sys
import traceback
from collections.abc import Sequence
from contextlib import ExitStack

from clustlib.cli.arguments import Request, parse
from clustlib.errors import OutputError, input_error_in, redact

_JVM_DEATHS = ("java.lang.OutOfMemoryError", "Py4JNetworkError", "Py4JJavaError: <exception str() failed>")
_JVM_DIED = "Spark ran out of memory or was stopped. Give it more, as in --conf spark.driver.memory=4g."


def main(arguments: Sequence[str] | None = None) -> int:
    for stream in (sys.stdout, sys.stderr):
        if hasattr(stream, "reconfigure"):
            stream.reconfigure(encoding="utf-8")  # a scheduler's locale may have no Chinese
    with ExitStack() as stack:
        if "PYSPARK_GATEWAY_PORT" in os.environ:
            from clustlib.engine.session import own_standard_error

            stack.enter_context(own_standard_error())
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
        return _fail(fault.args[0], 2) if fault else _fail(trace, 1)
    return 0


def _run(request: Request) -> str:
    from clustlib.cli.calls import call
    from clustlib.cli.display import show_stage
    from clustlib.engine.progress import Journal, keeping, log
    from clustlib.engine.session import request_session

    for name in ("py4j", "DataFrameQueryContextLogger", "SQLQueryContextLogger"):
        logging.getLogger(name).disabled = True
    handler = logging.StreamHandler()
    log.handlers, log.propagate = [handler], False
    log.setLevel(logging.INFO)

    logging.getLogger().addHandler(logging.NullHandler())  # Py4J logs a traceback there on Ctrl-C
    request_session(request.spark)
    with keeping(Journal(show_stage, worded=str)):
        return call(request.job, *request.groups)


def _fail(message: str, status: int) -> int:
    print(f"clustlib: {redact(message)}", file=sys.stderr)
    return status
