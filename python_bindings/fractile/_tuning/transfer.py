"""Carries tuning records from one cache to another, as one JSON file."""

import re
from pathlib import Path
from typing import Any

from fractile._cache import records
from fractile._cache.files import DRAFT, begins_with, plain_files, publish, replaceable
from fractile._cache.records import Record
from fractile._tuning import review

_KEY = "[0-9a-f]{32}"
# How `records.dumps` begins a record.
_HEAD = b'{\n  "format": '


def _fields(data: bytes) -> dict[str, Any]:
    """Of a record or an export of any release; none for another file."""
    try:
        whole = records.parse(data)
    except records.UnreadableError:
        return {}
    return whole if isinstance(whole, dict) and type(whole.get("format")) is int else {}


def _is_record(value: object) -> bool:
    """Of any release, and whatever its user has put in the fields."""
    return (
        isinstance(value, dict)
        and value.keys() >= {"format", "key", "best"}
        and re.fullmatch(_KEY, str(value["key"])) is not None
    )


def _is_export(data: bytes) -> bool:
    fields = _fields(data)
    listed = fields.get("records")
    return len(fields) == 2 and isinstance(listed, list) and all(map(_is_record, listed))


def export_records(path: Path) -> int:
    found = records.read_all()
    text = records.dumps({"format": records.FORMAT, "records": found})
    publish(replaceable(path, _is_export), f"{text}\n".encode(), durable=True, mode=0o666)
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
    incoming = list(map(review.check_fully, listed))
    for each in incoming:
        records.write(each, lambda record, each=each: _merge(record, each))  # type: ignore[misc]
    return len(incoming)


def delete_records() -> int:
    """A file that cannot be read as a record stays, since it may be anybody's."""
    folder, count = records.path_of("").parent, 0
    for path in map(Path, plain_files(folder, rf"{_KEY}\.json")):
        try:
            fields = _fields(path.read_bytes())
        except OSError:
            continue
        if _is_record(fields) and fields["key"] == path.stem:
            path.unlink(missing_ok=True)
            count += 1
    for draft in plain_files(folder, DRAFT):
        if begins_with(draft, _HEAD):
            Path(draft).unlink(missing_ok=True)
    return count
