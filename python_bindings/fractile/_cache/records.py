"""Tuning records: a JSON file for each kernel and target. docs/tuning.md has the format.

They are the user's data. One that cannot be read is reported and never overwritten.
"""

import contextlib
import fcntl
import json
import math
import os
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple, cast

from fractile._cache import code_cache
from fractile._cache.files import cache_root, private_folder, publish, read_file
from fractile._targets.target import Target
from fractile._trace.kernel_text import essence, ops_in
from fractile._types.errors import ArgumentError
from fractile._types.logs import warn_once
from fractile._types.tiling import Tiling

FORMAT = 1
_FOLDER = "tuning"

Record = dict[str, Any]


class Trial(NamedTuple):
    """One tiling that was tried. If it was rejected, ``problem`` says why and the time is inf."""

    tiling: Tiling
    seconds: float
    problem: str | None = None


class UnreadableError(ValueError):
    """A file that is not a record."""


class LaterFormatError(UnreadableError):
    """A record from a later release."""


# Records that the disk refused still hold in this process.
_unsaved: dict[Path, Record] = {}


def key_of(texts: Iterable[str], target: Target) -> str:
    bare = map(essence, texts)
    return code_cache.key_of(*target.record_scope(), *bare)[:32]


def path_of(key: str) -> Path:
    return cache_root() / _FOLDER / f"{key}.json"


def check(record: Any) -> Record:
    """Raises ``UnreadableError`` unless it is a record."""
    version = record.get("format") if isinstance(record, dict) else None
    if type(version) is not int or version < 1:
        raise UnreadableError('it has no "format" number')
    if version > FORMAT:
        raise LaterFormatError(f"it has format {version}, from a later release of Fractile")
    if not isinstance(key := record.get("key"), str) or not re.fullmatch("[0-9a-f]{32}", key):
        raise UnreadableError('its "key" is not 32 hexadecimal digits')
    if not isinstance(best := record.get("best", ...), dict | None):
        raise UnreadableError('its "best" is neither an object nor null')
    for name, value in (best or {}).items():
        try:
            Tiling(**{name: value})
        except ArgumentError:
            field = f"{json.dumps(name)}: {json.dumps(value)}"
            raise UnreadableError(
                f'its "best" has {field}, and can hold only integers, sizes, booleans and text'
            ) from None
    if not isinstance(record.setdefault("searches", []), list):
        raise UnreadableError('its "searches" is not a list')
    return cast(Record, record)


def parse(data: bytes) -> Any:
    try:
        return json.loads(data)
    except (ValueError, RecursionError) as error:
        raise UnreadableError(f"it is not JSON: {error}") from None


def _read(path: Path) -> Record | None:
    if path in _unsaved:
        return _unsaved[path]
    try:
        private_folder(_FOLDER)
        record = check(parse(read_file(path)))
    except (FileNotFoundError, NotADirectoryError):
        return None
    if record["key"] != path.stem:
        raise UnreadableError('its "key" is not its name')
    return record


def read(key: str) -> Record | None:
    try:
        return _read(path_of(key))
    except (OSError, UnreadableError) as error:
        warn_once(f"the tuning record {path_of(key)} is not used: {error}")
        return None


def best_of(key: str) -> Tiling | None:
    record = read(key)
    return Tiling(**record["best"]) if record and record["best"] else None


def read_all() -> list[Record]:
    found = (read(path.stem) for path in sorted(path_of("").parent.glob("*.json")))
    return [record for record in found if record]


def _checksum(searches: object) -> str:
    return code_cache.key_of(json.dumps(searches, sort_keys=True))[:16]


def trusted_searches(record: Record) -> list[Any]:
    """Times that were damaged or edited are kept, but guide no search."""

    def is_intact(search: Any) -> bool:
        return isinstance(search, dict) and search.get("checksum") == _checksum(
            [search.get("conditions"), search.get("trials")]
        )

    return list(filter(is_intact, record["searches"]))


def _search_under(record: Record, conditions: dict[str, Any]) -> Any:
    """The first. One that was imported later has times from another machine."""
    return next((s for s in trusted_searches(record) if s["conditions"] == conditions), None)


def trials_of(record: Record | None, conditions: dict[str, Any]) -> list[Trial]:
    search = _search_under(record, conditions) if record else None
    return [
        Trial(Tiling(**trial["tiling"]), trial.get("seconds", math.inf), trial.get("problem"))
        for trial in (search["trials"] if search else [])
    ]


def add_trial(record: Record, conditions: dict[str, Any], trial: Trial) -> None:
    if (search := _search_under(record, conditions)) is None:
        record["searches"].append(search := {"conditions": conditions, "trials": []})
    outcome = {"problem": trial.problem} if trial.problem else {"seconds": trial.seconds}
    search["trials"].append({**outcome, "tiling": dict(trial.tiling)})
    search["checksum"] = _checksum([conditions, search["trials"]])


def dumps(value: Any, indent: str = "") -> str:
    """JSON with a line for each field and each trial."""
    inner = indent + "  "
    if isinstance(value, dict) and value.keys() & {"format", "trials"}:
        lines = [f"{inner}{json.dumps(name)}: {dumps(part, inner)}" for name, part in value.items()]
        return "{\n" + ",\n".join(lines) + f"\n{indent}}}"
    if isinstance(value, list) and value:
        return "[\n" + ",\n".join(inner + dumps(part, inner) for part in value) + f"\n{indent}]"
    return json.dumps(value)


@contextlib.contextmanager
def _locked() -> Iterator[None]:
    folder = os.open(private_folder(_FOLDER, create=True), os.O_RDONLY)
    try:
        fcntl.flock(folder, fcntl.LOCK_EX)
        yield
    finally:
        # A process that forked meanwhile holds the descriptor too.
        fcntl.flock(folder, fcntl.LOCK_UN)
        os.close(folder)


def blank(texts: Sequence[str], kernel: str, target: Target) -> Record:
    return {
        "format": FORMAT,
        "key": key_of(texts, target),
        "kernel": kernel,
        "target": target.name,
        "machine": target.machine(),
        "ops": ops_in("".join(texts)),
        "best": None,
        "searches": [],
    }


def write(fresh: Record, change: Callable[[Record], object]) -> None:
    """Changes the record that has the key of ``fresh``, or else a copy of that one."""
    path = path_of(fresh["key"])
    with _locked():
        try:
            record = _read(path)
        except LaterFormatError:
            raise
        except UnreadableError as error:
            kept = path.rename(path.with_suffix(f".{os.urandom(4).hex()}.damaged"))
            warn_once(f"the tuning record is kept as {kept}, since {error}")
            record = None
        record = record or json.loads(json.dumps(fresh))
        change(record)
        publish(path, f"{dumps(record)}\n".encode(), durable=True)
        _unsaved.pop(path, None)


def update(fresh: Record, change: Callable[[Record], object]) -> None:
    """As ``write``, but keeps the record in memory if it must."""
    path = path_of(fresh["key"])
    if path not in _unsaved:
        try:
            return write(fresh, change)
        except (OSError, LaterFormatError) as error:
            reason = getattr(error, "strerror", None) or error
            warn_once(f"tuning holds in this process only, as {path} is not written: {reason}")
    change(_unsaved.setdefault(path, read(fresh["key"]) or json.loads(json.dumps(fresh))))
