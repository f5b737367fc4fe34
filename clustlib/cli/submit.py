"""spark-submit joins Python's standard error to its standard output. This parts them again."""

import io
import os
import sys
from contextlib import AbstractContextManager, nullcontext, redirect_stderr


class _JvmError(io.TextIOBase):
    def __init__(self) -> None:
        from pyspark import SparkContext

        SparkContext._ensure_initialized()
        assert SparkContext._jvm is not None
        self._stream, self._fallback = SparkContext._jvm.System.err, sys.stderr

    def write(self, text: str) -> int:
        try:
            self._stream.write(text.encode(errors="replace"))
        except Exception:  # the JVM has gone
            self._fallback.write(text)
        return len(text)


def own_standard_error() -> AbstractContextManager[object]:
    """Under spark-submit, send `sys.stderr` to the JVM's, which is the caller's."""
    return redirect_stderr(_JvmError()) if "PYSPARK_GATEWAY_PORT" in os.environ else nullcontext()
