"""Streams of formats 1 and 2. The first call on one rewrites its state, in the commit of its own rows."""

import json
from contextlib import suppress

from clustlib.engine.files import Location
from clustlib.io.publishing import SUCCESS, Publication
from clustlib.runs.stream.ledger import UNDATED, WINDOWS, Ledger, Part, damaged, refuse_newer


def old_ledgers(folder: Location) -> list[str]:
    return [name for name in (folder / "state").names() if name.startswith("ledger-")]


def migrate(publication: Publication) -> tuple[Ledger, set[str]]:
    """Stage the history, and give the ledger and the paths that go. Its windows are all closed."""
    target = publication.target
    saved = _committed(target)
    refuse_newer(saved["format_version"])
    parts = [
        Part(**part, kind=UNDATED if undated else WINDOWS, has_topics=not undated, has_keys=False)
        for part in saved["parts"]
        for undated in [part["name"].endswith("-undated")]
    ]
    for part in parts:
        for name in [f"{part.name}-updates"] * part.has_updates + [
            f"{part.name}-snapshot"
        ] * part.has_snapshot:
            for file in (target / "state" / name).names():
                content = (target / "state" / name / file).read_bytes()
                (publication.staged / "history" / name / file).write_bytes(content)
    listed = {part.name for part in parts}
    # A call that was killed may have left files that its ledger never listed.
    removed = {
        f"{kind}/{name}"
        for kind in ("assignments", "topics")
        for name in (target / kind).names()
        if name.partition(".")[0] not in listed
    }
    removed |= {"state", "_writers", *(name for name in target.names() if name.startswith("_staging-"))}
    settings = {
        name: value for name, value in saved["settings"].items() if name not in ("user_dict", "stopwords")
    }
    newest, through = saved["call"]["newest"], saved["call"]["through"]
    serial = max(int(name.removeprefix("ledger-").removesuffix(".json")) for name in old_ledgers(target))
    return Ledger(serial, settings, saved["text"], saved["date_order"], newest, through, None, parts), removed


def _committed(target: Location) -> dict:
    """Only the last ledger can have been cut short by a kill, and then its call did not commit."""
    for name in old_ledgers(target)[::-1][: 1 if (target / SUCCESS).exists() else 2]:
        with suppress(ValueError):
            return dict(json.loads((target / "state" / name).read_bytes()))
    raise damaged(target)
