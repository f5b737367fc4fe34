import re
from contextlib import suppress

import psutil

# spark-submit prints these before any job starts.
_LAUNCHER = re.compile(r"incubator modules|default log4j profile|WARN (Utils|NativeCodeLoader):")
_NOISE = re.compile(r"\b(INFO|WARN|ERROR)\b|Traceback|Exception|Warning|^\s+at ")


def stray_lines(standard_error):
    return [
        line for line in standard_error.splitlines() if _NOISE.search(line) and not _LAUNCHER.search(line)
    ]


def listening_hosts(parent):
    """The addresses on which a process and its descendants accept connections."""
    hosts = set()
    with suppress(psutil.NoSuchProcess):
        for process in [parent, *parent.children(recursive=True)]:
            with suppress(psutil.NoSuchProcess):
                sockets = process.net_connections()
                hosts |= {each.laddr.ip for each in sockets if each.status == psutil.CONN_LISTEN}
    return {host.removeprefix("::ffff:") for host in hosts}
