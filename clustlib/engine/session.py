"""The SparkSession: the caller's own if there is one, else one that is started when it is first needed."""

import atexit
import io
import locale
import os
import shutil
import signal
import sys
import tempfile
import threading
import warnings
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, contextmanager, redirect_stderr, suppress
from pathlib import Path
from typing import Any

import psutil
import pyspark
from pyspark.errors import PySparkRuntimeError
from pyspark.java_gateway import launch_gateway
from pyspark.sql import SparkSession

from clustlib.errors import InputError
from clustlib.settings.common import SparkSettings

_INSTALL_JAVA = """clustlib needs Java 17 or later to run Spark, and found none. Install it:
  Debian, Ubuntu:  sudo apt install openjdk-17-jre-headless
  Fedora, RHEL:    sudo dnf install java-17-openjdk-headless
  macOS:           brew install openjdk@17
If Java is installed, put it on PATH or set JAVA_HOME to its folder."""

_LOGGING = Path(__file__).with_name("log4j2.properties").as_uri()

# The JVM only moves bytes here, so the optimising compiler costs more CPU than it saves. Verifying the
# classes of Spark's own jars would take a sixth of the start.
_JVM_OPTIONS = (
    "-XX:TieredStopAtLevel=1 -XX:-UsePerfData -XX:+UseParallelGC "
    "-XX:+IgnoreUnrecognizedVMOptions -XX:+UnlockDiagnosticVMOptions -XX:-BytecodeVerificationRemote"
)

_DEFAULTS = {
    "spark.ui.showConsoleProgress": "false",
    # Blocks are cached as bytes, which no column encoding shrinks, and no plan of ours gains from adapting.
    "spark.sql.inMemoryColumnarStorage.compressed": "false",
    "spark.sql.adaptive.enabled": "false",
    "spark.sql.execution.arrow.maxBytesPerBatch": "1m",
    "spark.sql.legacy.parquet.nanosAsLong": "true",  # pandas writes such times, which Spark would refuse
    # Otherwise glibc hands each large array's memory back to the kernel, and the next one faults it in again.
    "spark.executorEnv.MALLOC_MMAP_THRESHOLD_": str(32 << 20),
    "spark.executorEnv.MALLOC_TRIM_THRESHOLD_": str(256 << 20),
}
# A site's own values of these would change which rows are read, or what their times mean.
_PINNED = {
    "spark.sql.session.timeZone": "UTC",
    "spark.sql.timestampType": "TIMESTAMP_LTZ",
    "spark.sql.ansi.enabled": "true",
    "spark.sql.ansi.doubleQuotedIdentifiers": "false",
    "spark.sql.caseSensitive": "false",
    "spark.sql.legacy.timeParserPolicy": "CORRECTED",
    "spark.sql.sources.partitionColumnTypeInference.enabled": "true",
    "spark.sql.parquet.inferTimestampNTZ.enabled": "true",
    "spark.sql.parquet.outputTimestampType": "TIMESTAMP_MICROS",
    "spark.sql.files.ignoreCorruptFiles": "false",
    "spark.sql.files.ignoreMissingFiles": "false",
}
_CONNECT_CORES = 8  # a client cannot ask how many the server has

_requested = SparkSettings()


def running_session() -> SparkSession | None:
    with suppress(PySparkRuntimeError):
        return SparkSession.active()
    return None


def spark_session() -> SparkSession:
    return running_session() or start_session(_requested)


def is_classic(spark: SparkSession) -> bool:
    """Whether the session has a JVM here, unlike a client of Spark Connect."""
    return ".connect." not in type(spark).__module__


def cores(spark: SparkSession) -> int:
    return spark.sparkContext.defaultParallelism if is_classic(spark) else _CONNECT_CORES


def shares_disk() -> bool:
    """Whether tasks run on this machine, as they do in any session that is not yet started."""
    spark = running_session()
    return spark is None or (is_classic(spark) and _is_local(str(spark.sparkContext.master)))


def _is_local(master: str) -> bool:
    return master == "local" or master.startswith("local[")


def hide_cache(spark: SparkSession) -> None:
    """Spark's cache and shuffles hold raw text, which in local mode any user of the machine could read."""
    if is_classic(spark) and _is_local(str(spark.sparkContext.master)):
        own = Path(pyspark.SparkFiles.getRootDirectory())
        for folder in own.parents[1].glob("blockmgr-*"):
            with suppress(OSError):
                if folder.stat().st_uid == own.stat().st_uid:
                    folder.chmod(0o700)


def request_session(settings: SparkSettings) -> None:
    """For a command: Spark starts with these settings, and at once if it decides what a path means."""
    global _requested
    _requested = settings
    if settings.master or _is_submitted() or "HADOOP_CONF_DIR" in os.environ or "fs." in str(settings.conf):
        start_session(settings)
    elif spark := running_session():
        _pin(spark)


@contextmanager
def pinned(spark: SparkSession) -> Iterator[None]:
    """Frames that are built within mean the same on every site. The session's settings are then put back."""
    before = {key: spark.conf.get(key, None) for key in _PINNED}
    _pin(spark)
    try:
        yield
    finally:
        for key, value in before.items():
            spark.conf.unset(key) if value is None else spark.conf.set(key, value)


def _pin(spark: SparkSession) -> None:
    for key, value in _PINNED.items():
        spark.conf.set(key, value)


def _is_submitted() -> bool:
    return "PYSPARK_GATEWAY_PORT" in os.environ


def start_session(settings: SparkSettings) -> SparkSession:
    """Join spark-submit's JVM, or start one that suits this machine."""
    conf, asked = dict(_DEFAULTS), dict(pair.split("=", 1) for pair in settings.conf)
    is_new = running_session() is None
    warnings.filterwarnings("ignore", "PySpark does not yet fully support pandas")
    if _is_submitted():
        pyspark.SparkContext._ensure_initialized()
        given = dict(pyspark.SparkConf().getAll())
    else:
        given = {}
        conf |= _launch_conf(asked)
    master = settings.master or given.get("spark.master", "local[*]")
    is_local = is_new and _is_local(master)
    if is_local:
        conf |= _local_conf()
        # The workers need this environment's packages, whether or not it is activated.
        os.environ["PYSPARK_PYTHON"] = sys.executable
    conf = {key: value for key, value in conf.items() if key not in given} | asked | _PINNED
    conf |= {"spark.master": master, "spark.app.name": given.get("spark.app.name", "clustlib")}
    if is_local:
        disks = os.environ.pop("SPARK_LOCAL_DIRS", (given | asked).get("spark.local.dir"))
        conf["spark.local.dir"] = ",".join(map(_private_folder, (disks or tempfile.gettempdir()).split(",")))
    if pyspark.SparkContext._gateway is None:
        _launch_jvm(conf)
    if _is_submitted() and "spark.log.level" not in given | conf:
        _quieten(pyspark.SparkContext._jvm)
    on_interrupt = signal.getsignal(signal.SIGINT)
    spark = SparkSession.Builder().config(map={**conf}).getOrCreate()
    hide_cache(spark)
    if threading.current_thread() is threading.main_thread():
        signal.signal(signal.SIGINT, on_interrupt)  # PySpark's calls the JVM in the middle of another call
    return spark


def _private_folder(parent: str) -> str:
    """It goes with this process; the JVM would tidy up only later, and leave its sockets."""
    os.makedirs(parent, exist_ok=True)
    folder = tempfile.mkdtemp(prefix="clustlib-", dir=parent)
    atexit.register(shutil.rmtree, folder, ignore_errors=True)
    return folder


def _quieten(jvm: Any) -> None:
    """Give spark-submit's JVM our log settings. Spark loads its own on first use, so that goes first."""
    jvm.org.apache.spark.deploy.SparkSubmit().initializeLogIfNecessary(False, True)
    jvm.org.apache.logging.log4j.core.config.Configurator.reconfigure(jvm.java.net.URI(_LOGGING))


def _launch_jvm(conf: dict[str, str]) -> None:
    home = os.environ.get("JAVA_HOME")
    if not shutil.which(str(Path(home, "bin", "java")) if home else "java"):
        raise InputError(_INSTALL_JAVA)
    # A stray SPARK_HOME would pair this pyspark with another version's jars.
    os.environ["SPARK_HOME"] = pyspark.__path__[0]
    os.environ.setdefault("PYSPARK_PYTHON", sys.executable)
    # The JVM takes the encoding of file names from the locale.
    if locale.getencoding().lower() in ("ascii", "us-ascii", "ansi_x3.4-1968"):
        os.environ["LC_ALL"] = "C.UTF-8"
    # The JVM's banners and its workers' last words are noise, unless it fails to start or a log is asked for.
    with tempfile.TemporaryFile() as noise, ThreadPoolExecutor(1) as thread:
        try:
            # In a thread, which Ctrl-C lets finish: a JVM whose launch was cut short would never exit.
            gateway = thread.submit(
                launch_gateway,
                pyspark.SparkConf().setAll(list(conf.items())),
                {} if "spark.log.level" in conf else {"stderr": noise},
            ).result()
        except PySparkRuntimeError:
            noise.seek(0)
            said = "\n".join(noise.read().decode(errors="replace").strip().splitlines()[:4])
            raise InputError(
                f"Spark did not start. It needs Java 17 or later, and a valid --master and --conf.\n{said}"
            ) from None
    pyspark.SparkContext._ensure_initialized(gateway=gateway)


def _launch_conf(asked: dict[str, str]) -> dict[str, str]:
    options = f"{_JVM_OPTIONS} -Dlog4j2.configurationFile={_LOGGING}"
    megabytes = max(1024, _memory_bytes() // 3 >> 20)
    if "spark.driver.memory" not in asked:
        # A small young generation spares the kernel gigabytes of page faults.
        options += f" -Xmn{min(384, megabytes // 4)}m"
    return {"spark.driver.memory": f"{megabytes}m", "spark.driver.extraJavaOptions": options}


def _local_conf() -> dict[str, str]:
    conf = {
        "spark.driver.host": "127.0.0.1",
        "spark.driver.bindAddress": "127.0.0.1",
        "spark.ui.enabled": "false",
        # Nothing crosses a network, and the files are mostly read back from the system's memory.
        "spark.rdd.compress": "false",
        "spark.shuffle.compress": "false",
        "spark.sql.shuffle.partitions": str(2 * (os.cpu_count() or 1)),
    }
    if os.name == "posix":
        conf["spark.python.unix.domain.socket.enabled"] = "true"
        # A socket's path is limited to about 100 bytes.
        conf["spark.python.unix.domain.socket.dir"] = _private_folder("/tmp")
    return conf


def _memory_bytes() -> int:
    """The machine's memory, or the container's limit where that is lower."""
    limit = Path("/sys/fs/cgroup/memory.max")
    text = limit.read_text().strip() if limit.exists() else ""
    total = psutil.virtual_memory().total
    return min(total, int(text)) if text.isdigit() else total


def task_counts() -> tuple[int, int]:
    """Finished and all tasks of the stages now running."""
    if (spark := running_session()) is None:
        return 0, 0
    tracker = spark.sparkContext.statusTracker()
    stages = [info for id_ in tracker.getActiveStageIds() if (info := tracker.getStageInfo(id_))]
    return sum(info.numCompletedTasks for info in stages), sum(info.numTasks for info in stages)


class _JvmError(io.TextIOBase):
    def __init__(self) -> None:
        pyspark.SparkContext._ensure_initialized()
        jvm: Any = pyspark.SparkContext._jvm
        self._stream, self._fallback = jvm.System.err, sys.stderr

    def write(self, text: str) -> int:
        try:
            self._stream.write(text.encode(errors="replace"))
        except Exception:  # the JVM has gone
            self._fallback.write(text)
        return len(text)


def own_standard_error() -> AbstractContextManager[object]:
    """spark-submit joins Python's standard error to its standard output. This sends it to the JVM's."""
    return redirect_stderr(_JvmError())
