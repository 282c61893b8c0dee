"""``python -m fractile``."""

import argparse
import platform
import sys
from importlib import metadata
from pathlib import Path

import numpy as np

from fractile import _core
from fractile._cache import code_cache, records
from fractile._cache.files import cache_root
from fractile._targets.kinds import DEFAULT, KINDS
from fractile._tuning import review, transfer
from fractile._types.tiling import show
from fractile.ops._define import revisions_on


def _info(_: argparse.Namespace) -> None:
    rows = {
        "Fractile": f"{metadata.version('fractile')} (build {_core.build_id()[:12]})",
        "LLVM": _core.llvm_version(),
        "Python": platform.python_version(),
        "NumPy": np.__version__,
        "CPU": f"{DEFAULT.machine()}, {_core.describe_target(DEFAULT.name)}",
        "Threads": _core.get_num_threads(),
        "Targets": ", ".join(name for kind in KINDS for name in kind.names()),
        "Cache": cache_root(),
    }
    print("\n".join(f"{name:10}{value}" for name, value in rows.items()))


def _show(_: argparse.Namespace) -> None:
    sizes, found = code_cache.sizes(), records.read_all()
    limit = code_cache.limit_in_bytes() >> 20
    print(
        f"{cache_root()}\ncompiled kernels: {len(sizes)}, {sum(sizes) / 2**20:.1f} of {limit} MiB"
    )
    print(f"tuning records: {len(found)}")
    for record in found:
        kernel, target, machine = (record.get(name) for name in ("kernel", "target", "machine"))
        best = show(dict(sorted((record["best"] or {}).items()))) or "the default"
        print(f"  {record['key']}  {kernel} on {target}, {machine}\n    {best}")
        if outdated := review.why_outdated(record, revisions_on(str(record.get("target")))):
            print(f"    {outdated}")
    revisions = revisions_on("")
    if any(review.may_be_outdated(record, revisions) for record in found):
        names = " or ".join(f"ft.ops.{name}" for name, number in revisions.items() if number > 1)
        print(f"A record of the first release is not used if its kernel calls {names}.")


def _clear(options: argparse.Namespace) -> None:
    count = len(code_cache.sizes())
    code_cache.clear()
    print(f"compiled kernels removed: {count}")
    if options.records:
        print(f"tuning records removed: {transfer.delete_records()}")
    else:
        print("tuning records are kept; --records removes them too")


def _export(options: argparse.Namespace) -> None:
    print(f"tuning records exported: {transfer.export_records(options.file)}")


def _import(options: argparse.Namespace) -> None:
    try:
        print(f"tuning records imported: {transfer.import_records(options.file)}")
    except records.UnreadableError as error:
        sys.exit(f"fractile: cannot import {options.file}: {error}")


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="python -m fractile")
    commands = parser.add_subparsers(required=True, metavar="{info,cache}")
    commands.add_parser("info", help="the CPU, the targets and the versions").set_defaults(
        run=_info
    )
    cache = commands.add_parser("cache", help="compiled code and tuning records")
    cache.set_defaults(run=_show)
    actions = cache.add_subparsers()
    actions.add_parser("show", help="what is stored (the default)")
    clear = actions.add_parser("clear", help="remove the compiled code")
    clear.add_argument("--records", action="store_true", help="and the tuning records")
    clear.set_defaults(run=_clear)
    for name, run, summary in [
        ("export", _export, "write all tuning records to a file"),
        ("import", _import, "add the tuning records in a file"),
    ]:
        action = actions.add_parser(name, help=summary)
        action.add_argument("file", type=Path)
        action.set_defaults(run=run)
    return parser


def _main() -> None:
    options = _parser().parse_args()
    try:
        options.run(options)
    except OSError as error:
        sys.exit(f"fractile: {getattr(options, 'file', cache_root())}: {error.strerror or error}")


if __name__ == "__main__":
    _main()
