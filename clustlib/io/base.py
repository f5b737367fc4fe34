"""What every parser of a byte format shares. Parsers know nothing of Spark."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from clustlib.io.decoding import UNDECODABLE, Decoder

MAX_ROW_CHARACTERS = 50_000_000
MAX_COLUMNS = 10_000
SKIP_HINT = "Mend it, or give --on-malformed skip to keep such rows as skipped."


class Broken(NamedTuple):
    """A row that cannot be read. `line` counts from the start of its split."""

    line: int
    reason: str
    fatal: bool = False  # what follows is unreadable too, so skipping would lose rows


Row = list[str | None] | Broken


@dataclass
class FileSplit:
    """Whole lines of one file: all of them, or one task's share."""

    chunks: Iterable[bytes]
    encoding: str | None = None
    starts_file: bool = True
    ends_file: bool = True
    starts_row: bool = False  # known to start between two rows, though not at the file's start
    # Lines of rows that cross the split's edges, which the parser leaves to be joined with the neighbours'.
    head: list[str] = field(default_factory=list)
    tail: list[str] = field(default_factory=list)
    line_count: int = 0
    notes: list[str] = field(default_factory=list)

    def __post_init__(self) -> None:
        self.decoder = Decoder(self.encoding)

    def texts(self) -> Iterator[str]:
        return self.decoder.texts(self.chunks)

    def lines(self) -> Iterator[str]:
        """The lines without their ends. One past the limit comes as soon as it is, without its rest."""
        unfinished: list[str] = []
        size = 0
        for text in self.texts():
            *whole, rest = text.split("\n")
            if whole:
                whole[:1] = [] if size > MAX_ROW_CHARACTERS else ["".join([*unfinished, whole[0]])]
                unfinished, size = [], 0
                self.line_count += len(whole)
                yield from whole
            if size <= MAX_ROW_CHARACTERS:
                unfinished.append(rest)
                if (size := size + len(rest)) > MAX_ROW_CHARACTERS:
                    self.line_count += 1
                    yield "".join(unfinished)
                    unfinished = []
        if last := "".join(unfinished).rstrip("\x1a"):  # DOS's end-of-file mark
            self.line_count += 1
            yield last

    def fault_in(self, text: str) -> str | None:
        """Why this text cannot be a row of any format."""
        if UNDECODABLE in text:
            return self.decoder.fault
        if len(text) > MAX_ROW_CHARACTERS:
            return f"it is longer than the limit of {MAX_ROW_CHARACTERS:,} characters"
        return None


class Parser:
    """Turns splits of one file into rows. A row's cells follow `names`, which may grow as rows are read."""

    names: list[str]
    splittable = True  # whether a split may start at any line

    def rows(self, split: FileSplit) -> Iterator[Row]:
        raise NotImplementedError


class TextLines(Parser):
    """A document a line."""

    def __init__(self) -> None:
        self.names = ["text"]

    def rows(self, split: FileSplit) -> Iterator[Row]:
        for number, line in enumerate(split.lines(), 1):
            if fault := split.fault_in(line):
                yield Broken(number, fault)
            elif text := line.strip():
                yield [text]
