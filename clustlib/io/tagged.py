"""Citations with a tag before each field: RIS, RefWorks, Web of Science, PubMed and EndNote."""

import re
from collections.abc import Iterator

from clustlib.io.base import Broken, FileSplit, Row
from clustlib.io.json_rows import RecordParser

_OPENING = re.compile(r"TY +- |PT [A-Z]$|RT [A-Z][\w ,/]+$|PMID- |%0 ")
_FIELD = re.compile(r"(%\S|[A-Z][A-Z\d]{1,3}(?= *-( |$))|[A-Z][A-Z\d])(?: *-(?: |$)| |$)(?P<value>.*)")
_NAMES = {
    **dict.fromkeys(("TI", "T1", "%T"), "title"),
    **dict.fromkeys(("AB", "N2", "%X"), "abstract"),
    "ID": "ID_tag",  # Web of Science lists keywords under it
}


def opening_tag(lines: list[str]) -> str | None:
    """The tag that opens each record, if these first lines are citations. Tweets start with `RT` too."""
    lines = [line.strip() for line in lines[:60]]
    start = next((at for at, line in enumerate(lines[:10]) if _OPENING.match(line)), len(lines))
    tags = [field[1] for field in map(_FIELD.match, lines[start:]) if field]
    return tags[0] if len(set(tags)) >= 3 and "title" in map(_NAMES.get, tags) else None


class TaggedRecords(RecordParser):
    """A citation is a row. The values of a repeated tag are joined by semicolons."""

    splittable = False

    def __init__(self, opening: str) -> None:
        super().__init__()
        self.opening = opening

    def rows(self, split: FileSplit) -> Iterator[Row]:
        split.notes.append("read as citations, a record a row (--format text reads a line a row)")
        record: dict[str, str] = {}
        broken, name = None, ""
        for number, line in enumerate(split.lines(), 1):
            field = _FIELD.match(line.lstrip("\ufeff"))
            if field and field[1] == self.opening:
                if record:
                    yield broken or self._row(record, number)
                record, broken = {}, None
            elif not record:
                continue  # the database's name, above the first record
            if fault := split.fault_in(line):
                broken = Broken(number, fault)
            if field and (value := field["value"].strip()):
                name = _NAMES.get(field[1], field[1])
                record[name] = f"{record[name]}; {value}" if name in record else value
            elif record and not field and line.strip():
                record[name] += " " + line.strip()
        if record:
            yield broken or self._row(record, split.line_count)
