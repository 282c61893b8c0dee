"""Carries tuning records from one cache to another, as one JSON file."""

import contextlib
from pathlib import Path

from fractile._files import publish
from fractile._tuning import records
from fractile._tuning.records import Record


def export_records(path: Path) -> int:
    found = records.read_all()
    text = records.dumps({"format": records.FORMAT, "records": found})
    publish(path, f"{text}\n".encode(), durable=True, mode=0o666)
    return len(found)


def _merge(record: Record, incoming: Record) -> None:
    """Every search is kept. The incoming winner prevails, and the one it replaces is noted."""
    searches = record["searches"]
    searches += [search for search in incoming["searches"] if search not in searches]
    if incoming["best"] is not None:
        if record["best"] not in (None, incoming["best"]):
            record["replaced"] = record["best"]
        record |= {name: value for name, value in incoming.items() if name != "searches"}


def import_records(path: Path) -> int:
    """Takes an export or a single record. If any record in it is unreadable, it takes none."""
    whole = records.parse(path.read_bytes())
    listed = whole.get("records", [whole]) if isinstance(whole, dict) else whole
    if not isinstance(listed, list):
        raise records.UnreadableError('its "records" is not a list')
    incoming = list(map(records.check, listed))
    for each in incoming:
        records.write(each, lambda record, each=each: _merge(record, each))  # type: ignore[misc]
    return len(incoming)


def delete_records() -> int:
    paths = list(records.path_of("").parent.glob("*.json"))
    for path in paths:
        with contextlib.suppress(FileNotFoundError):
            path.unlink()
    return len(paths)
