"""The bytes of files, as blocks. Tasks open local ones themselves; Spark carries the lines of Hadoop's."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial, reduce
from itertools import groupby
from typing import NamedTuple, TypeVar
from urllib.parse import unquote

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from clustlib.engine.blocks import Blocks, LocalBlocks
from clustlib.engine.files import CHUNK_BYTES, LocalPath
from clustlib.engine.session import cores, spark_session
from clustlib.engine.spark_blocks import SparkBlocks
from clustlib.io.listing import InputFile, literal_glob, path_of

T = TypeVar("T")

SPLIT_BYTES = 4 << 20  # the least that is worth a task of its own, as in Spark
_TASK_BYTES = 128 << 20
_TASK_FILES = 20_000
_WHOLE_BYTES = 32 << 20  # a file that a small JVM can carry in one cell
_WHOLE = -1  # in place of a start: the bytes are as stored, and may be packed


class Split(NamedTuple):
    """The lines of a file that start within one range of its bytes. `chunks` are unpacked, and read once."""

    file: InputFile
    start: int
    ends_file: bool
    chunks: Iterator[bytes]


def whole(file: InputFile) -> Split:
    return Split(file, 0, True, file.chunks())


def map_splits(
    files: Sequence[InputFile], shared: set[str], parse: Callable[[Iterator[Split]], Iterable[T]]
) -> Blocks[T]:
    """`parse` of each task's splits. A file is one split, unless its name is in `shared`."""
    if not files[0].location.shared:
        return LocalBlocks(parse(map(whole, files)))
    size, workers = sum(file.size for file in files), cores(spark_session())
    tasks = workers * -(-max(len(files) // _TASK_FILES, size // _TASK_BYTES, 1) // workers)
    if isinstance(files[0].location, LocalPath):
        step = max(SPLIT_BYTES, size // tasks + 1)
        ranges = [
            (file, start, start + step if file.name in shared else file.size)
            for file in files
            for start in (range(0, file.size, step) if file.name in shared else [0])
        ]
        return SparkBlocks.of_items(ranges, tasks).map(lambda own: _local_split(*own)).map_partitions(parse)
    # Spark's readers see no line in an empty file, and pass over some names without a word.
    here = [file for file in files if file.hidden_from_spark]
    blocks: Blocks[T] = LocalBlocks(parse(map(whole, here)))
    if by_path := {path_of(file.location.uri): file for file in set(files) - set(here)}:
        lines = SparkBlocks[Split](
            [(_lines(by_path.values(), shared, tasks), partial(_carried_splits, by_path))], tasks
        )
        blocks = lines.map_partitions(parse).union(blocks)
    return blocks


def _local_split(file: InputFile, start: int, end: int) -> Split:
    def line_start(position: int) -> int:
        """Of the first line that starts there or later."""
        for chunk in file.location.chunks(position - 1) if position else ():
            if (found := chunk.find(b"\n")) >= 0:
                return position + found
            position += len(chunk)
        return min(position, file.size)

    def chunks(first: int, left: int) -> Iterator[bytes]:
        for chunk in file.location.chunks(first) if left else ():
            yield chunk[:left]
            if (left := left - len(chunk)) <= 0:
                return

    if start == 0 and end >= file.size:
        return whole(file)
    first, last = line_start(start), line_start(end)
    return Split(file, start, first < last == file.size, chunks(first, last - first))


def _lines(files: Iterable[InputFile], shared: set[str], tasks: int) -> DataFrame:
    """`path`, `start`, `ends_file` and `line`, with the lines of a split together and in order."""

    def kind(file: InputFile) -> tuple[bool, str]:
        """Whether its lines come in order, and what ends one; nothing does if the file comes whole."""
        if file.name in shared:
            return True, "\n"
        # JSON may be one line of any length. It is cut at its commas, and one more at its end does no harm.
        return file.compressed, "" if file.size <= _WHOLE_BYTES else "," if file.suffix == ".json" else "\n"

    frames, start = [], F.col("_metadata.file_block_start")
    for (in_order, end), own in groupby(sorted(files, key=kind), kind):
        reader = spark_session().read.options(ignoreCorruptFiles=False, ignoreMissingFiles=False)
        paths = [literal_glob(file.location.uri) for file in own]
        if not end:
            stored = reader.load(paths, format="binaryFile", recursiveFileLookup=True)
            frames.append(
                stored.select("_metadata.file_path", F.lit(_WHOLE).cast("long"), F.lit(True), "content")
            )
            continue
        lines = reader.text(paths, lineSep=end, recursiveFileLookup=True).select(
            F.col("_metadata.file_path").alias("path"),
            start.alias("start"),
            (start + F.col("_metadata.file_block_length") >= F.col("_metadata.file_size")).alias("ends_file"),
            F.concat(F.col("value").cast("binary"), F.lit(end.encode())).alias("line"),
        )
        if not in_order:
            moved = lines.withColumn("order", F.monotonically_increasing_id()).repartition(tasks, "path")
            gathered = moved.sortWithinPartitions("path", "start", "order")
            lines = gathered.select("path", F.lit(0).cast("long"), F.lit(True), "line").toDF(*lines.columns)
        frames.append(lines)
    return reduce(lambda one, other: one.union(other), frames)


def _carried_splits(files: dict[str, InputFile], batches: Iterator[pa.RecordBatch]) -> Iterator[Split]:
    for (path, start, ends_file), runs in groupby(_runs(batches), key=lambda run: run[0]):
        file, chunks = files[path_of(unquote(path))], (chunk for _, chunk in runs)
        yield Split(file, max(0, start), ends_file, file.unpacked(chunks) if start == _WHOLE else chunks)


def _runs(batches: Iterable[pa.RecordBatch]) -> Iterator[tuple[tuple[str, int, bool], bytes]]:
    """The lines' bytes in chunks, each with the split that it is of."""
    for batch in batches:
        paths, starts, ends_file, lines = batch.columns
        changes = [pc.run_end_encode(column).run_ends.to_numpy() for column in (paths, starts)]
        lines = lines.cast(pa.large_binary())
        offsets, data = (
            np.frombuffer(lines.buffers()[1], np.int64)[lines.offset :],
            memoryview(lines.buffers()[2]),
        )
        first = 0
        for end in np.union1d(*changes).tolist():
            split = (paths[first].as_py(), starts[first].as_py(), ends_file[first].as_py())
            run = data[offsets[first] : offsets[end]]
            for position in range(0, len(run), CHUNK_BYTES):
                yield split, bytes(run[position : position + CHUNK_BYTES])
            first = end
