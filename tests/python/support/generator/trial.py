"""Compares kernels with NumPy, in another process so that a crash is a fault like any other."""

import collections
import contextlib
import faulthandler
import multiprocessing
import sys
import traceback

import numpy as np

import fractile as ft
import support.targets  # noqa: F401  (The other process needs them too.)
from support.generator import standin
from support.generator.writer import FILE

# What Python and NumPy raise for a divisor, an index, a shape, a step or a number out of range.
_REFUSALS = ZeroDivisionError, IndexError, ValueError, OverflowError
_HANG_SECONDS = 600


def _outcome(function, arguments):
    """The results and then the tensors as the call left them, or its error."""
    try:
        results = function(*arguments)
    except (ft.Error, *_REFUSALS) as error:
        return error
    return [x for x in (*results, *arguments) if not isinstance(x, int | float)]


def _oracle(case, arguments):
    """NumPy's outcome, and the lines that it ran."""
    lines, before = set(), sys.gettrace()

    def watch(frame, event, _):
        if frame.f_code.co_filename != FILE:
            return None
        lines.add(frame.f_lineno)
        return watch

    with np.errstate(all="ignore"):
        function = case.function(standin)
        sys.settrace(watch)
        try:
            return _outcome(function, arguments), lines
        finally:
            sys.settrace(before)


def _values(x):
    x = ft.format_cast(x, ft.Format.ND) if isinstance(x, ft.Blocked) else x
    return x if x.dtype.kind in "iu" else x.astype(np.float64)


def _verdict(case, actual, expected, lines):
    frames = traceback.extract_tb(getattr(actual, "__traceback__", None))
    # Python's own error may come from the kernel's own arithmetic, on compile-time numbers.
    if frames and not isinstance(actual, ft.Error) and frames[-1].filename != FILE:
        raise actual
    if isinstance(expected, Exception):
        assert isinstance(actual, Exception), f"no error, where NumPy raises {expected!r}"
        return "both raise"
    if isinstance(actual, Exception):
        # The tracer also runs the lines that this call skips, and refuses one that cannot work.
        is_skipped = any(f.filename == FILE and f.lineno not in lines for f in frames)
        may_refuse = case.may_refuse and isinstance(actual, case.refusals)
        assert may_refuse or is_skipped, f"NumPy gives values, not {actual!r}"
        return "refused"
    for place, (own, wanted) in enumerate(zip(actual, expected, strict=True)):
        own, wanted = _values(own), _values(wanted)
        assert own.shape == wanted.shape, f"array {place} is {own.shape}, not {wanted.shape}"
        np.testing.assert_array_equal(own, wanted, f"in array {place}")
    return "same"


def _assert_stored_alike(actual, earlier):
    """NumPy has no word on dtypes, which promote as in PyTorch, or on a layout's padding."""
    for own, other in zip(actual, earlier, strict=True):
        assert own.dtype == other.dtype, f"one target gives {own.dtype}, and another {other.dtype}"
        if isinstance(own, ft.Blocked):
            np.testing.assert_array_equal(_values(own.data), _values(other.data))


def judge(case, targets):
    """Counts the verdicts on the calls of a case, and gives its first fault."""
    verdicts, first, kernel = collections.Counter(), {}, case.kernel()
    expected = [_oracle(case, arguments) for arguments in case.calls(plain=True)]
    for target in targets:
        for call, arguments in enumerate(case.calls()):
            try:
                with ft.target(target):
                    actual = _outcome(kernel, arguments)
                verdicts[verdict := _verdict(case, actual, *expected[call])] += 1
                if verdict == "same":
                    _assert_stored_alike(actual, first.setdefault(call, actual))
            except Exception as fault:
                what = str(fault) if isinstance(fault, AssertionError) else traceback.format_exc()
                given = [getattr(x, "shape", x) for x in arguments]
                return verdicts, f"on {target}, call {call} with {given}: {what}"
    return verdicts, None


def _serve(connection):
    faulthandler.enable()
    while True:
        connection.send(judge(*connection.recv()))


class Trial(contextlib.AbstractContextManager):
    """Judges cases in a process that it keeps until a kernel ends it."""

    _process = None

    def judge(self, case, targets):
        if self._process is None:
            context = multiprocessing.get_context("spawn")
            self._connection, theirs = context.Pipe()
            self._process = context.Process(target=_serve, args=(theirs,))
            self._process.start()
            theirs.close()
        self._connection.send((case, targets))
        with contextlib.suppress(EOFError, ConnectionError):
            if self._connection.poll(_HANG_SECONDS):
                return self._connection.recv()
        status = self._stop()
        return collections.Counter(), f"on one of {targets}, a crash or a hang: status {status}"

    def _stop(self):
        process, self._process = self._process, None
        process.kill()
        process.join()
        return process.exitcode

    def __exit__(self, *error):
        if self._process:
            self._stop()
