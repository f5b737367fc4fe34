"""The SparkSession of a command. The Python API never comes here: it uses the caller's."""

import locale
import os
import shutil
import sys
import tempfile
import threading
from contextlib import suppress
from pathlib import Path
from typing import Any

import psutil
import pyspark
from pyspark.errors import PySparkRuntimeError
from pyspark.java_gateway import launch_gateway
from pyspark.sql import SparkSession

from clustlib.errors import InputError
from clustlib.settings.common import SparkSettings

_INSTALL_JAVA = """clustlib needs Java 17 or later, and found none. Install it:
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

_EVERYWHERE = {
    "spark.ui.showConsoleProgress": "false",
    "spark.sql.session.timeZone": "UTC",
    # Parsed files are cached as text, and the search for a dictionary takes as long as all the rest.
    "spark.sql.inMemoryColumnarStorage.compressed": "false",
    "spark.sql.execution.arrow.maxBytesPerBatch": "16m",
    # Otherwise glibc hands each large array's memory back to the kernel, and the next one faults it in again.
    "spark.executorEnv.MALLOC_MMAP_THRESHOLD_": str(32 << 20),
    "spark.executorEnv.MALLOC_TRIM_THRESHOLD_": str(256 << 20),
}


def start_session(name: str, settings: SparkSettings) -> SparkSession:
    """Join spark-submit's JVM, or start one that suits this machine."""
    submitted = "PYSPARK_GATEWAY_PORT" in os.environ
    conf, asked = dict(_EVERYWHERE), dict(pair.split("=", 1) for pair in settings.conf)
    if submitted:
        pyspark.SparkContext._ensure_initialized()
        given = dict(pyspark.SparkConf().getAll())
    else:
        given = {}
        conf |= _launch_conf(asked)
    master = settings.master or given.get("spark.master", "local[*]")
    if master == "local" or master.startswith("local["):
        conf |= _local_conf()
        # The workers need this environment's packages, whether or not it is activated.
        os.environ["PYSPARK_PYTHON"] = sys.executable
        if sys.platform == "linux":  # elsewhere these libraries don't survive a fork
            conf["spark.python.daemon.module"] = "clustlib.engine.daemon"
    conf = {key: value for key, value in conf.items() if key not in given}
    conf |= asked
    conf |= {"spark.master": master, "spark.app.name": f"clustlib {name}"}
    if pyspark.SparkContext._gateway is None:
        _launch_jvm(conf)
    if submitted and "spark.log.level" not in given | conf:
        _quieten(pyspark.SparkContext._jvm)
    is_new = pyspark.SparkContext._active_spark_context is None
    spark = SparkSession.Builder().config(map={**conf}).getOrCreate()
    if is_new and "spark.python.daemon.module" in conf:
        threading.Thread(target=_start_workers, args=[spark], daemon=True).start()
    return spark


def _start_workers(spark: SparkSession) -> None:
    """An empty job, so that the workers start on a spare core while the driver opens the input."""
    with suppress(Exception):  # a real job will meet the same fault, and report it
        spark.sparkContext.parallelize([], 1).count()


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
    with tempfile.TemporaryFile() as noise:
        try:
            gateway = launch_gateway(
                pyspark.SparkConf().setAll(list(conf.items())),
                {} if "spark.log.level" in conf else {"stderr": noise},
            )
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
    return {
        "spark.driver.host": "127.0.0.1",
        "spark.driver.bindAddress": "127.0.0.1",
        "spark.ui.enabled": "false",
        # Nothing crosses a network, and the files are mostly read back from the system's memory.
        "spark.rdd.compress": "false",
        "spark.shuffle.compress": "false",
        "spark.python.unix.domain.socket.enabled": "true",
        "spark.python.unix.domain.socket.dir": "/tmp",  # a socket's path is limited to about 100 bytes
        "spark.sql.shuffle.partitions": str(2 * (os.cpu_count() or 1)),
    }


def _memory_bytes() -> int:
    """The machine's memory, or the container's limit where that is lower."""
    limit = Path("/sys/fs/cgroup/memory.max")
    text = limit.read_text().strip() if limit.exists() else ""
    total = psutil.virtual_memory().total
    return min(total, int(text)) if text.isdigit() else total


def task_counts(spark: SparkSession) -> tuple[int, int]:
    """Finished and all tasks of the stages now running."""
    tracker = spark.sparkContext.statusTracker()
    stages = [info for id_ in tracker.getActiveStageIds() if (info := tracker.getStageInfo(id_))]
    return sum(info.numCompletedTasks for info in stages), sum(info.numTasks for info in stages)
