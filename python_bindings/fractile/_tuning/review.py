"""Says what is amiss with a tuning record, without the kernel that it is for."""

import re
from collections.abc import Mapping

from fractile import _core
from fractile._cache.records import Record, UnreadableError, check
from fractile._targets.kinds import KINDS
from fractile._targets.target import Target
from fractile._trace.kernel_text import apply_tiling
from fractile._types.errors import CompileError
from fractile._types.tiling import Tiling

_NO_KERNEL = "func.func @none() { return }"


def _objection(tiling: Tiling, target: Target) -> str | None:
    try:
        _core.survey(apply_tiling(tiling, _NO_KERNEL), target.name)
    except CompileError as error:
        return str(error).splitlines()[0].partition(": ")[2]
    return None


def _is_of_constants(record: Record) -> bool:
    """``ft.autotune`` records the user's own names, and starts from no tiling."""
    conditions = (s.get("conditions") for s in record["searches"] if isinstance(s, dict))
    return any(isinstance(each, dict) and "start" not in each for each in conditions)


def check_fully(record: object) -> Record:
    """As ``records.check``, and each field of its tiling must be one that some target takes."""
    checked = check(record)
    # The record's own kind comes first, since its objection is the one to report.
    kinds = sorted(KINDS, key=lambda kind: not kind.claims(str(checked.get("target"))))
    targets = [kind(kind.kind) for kind in kinds if kind.compiles]
    for name, value in () if _is_of_constants(checked) else (checked["best"] or {}).items():
        field = Tiling(**{re.sub(r"^op\d+_(?!vec_|block_|stages)", "", name): value})
        objections = [_objection(field, target) for target in targets]
        if all(objections):
            raise UnreadableError(f'"{name}" in the "best" of {checked["key"]}: {objections[0]}')
    return checked


def why_outdated(record: Record, revisions: Mapping[str, int]) -> str | None:
    """``revisions`` has that of each ready op. The first release noted no ops in its records."""
    ran, kernel = record.get("ops"), str(record.get("kernel"))
    if not isinstance(ran, dict):
        ran = {kernel: 1} if kernel in revisions else {}
    names = [f"ft.ops.{name}" for name, revision in ran.items() if revisions.get(name) != revision]
    if not names:
        return None
    return f"no longer applies, since {' and '.join(names)} has been rewritten; tune again"


def may_be_outdated(record: Record, revisions: Mapping[str, int]) -> bool:
    """Whether it is for a user's kernel, and does not say which ops that runs."""
    return "ops" not in record and str(record.get("kernel")) not in revisions
