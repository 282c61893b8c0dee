"""Checks and times the candidates of ``ft.autotune``."""

import math
from collections.abc import Callable

from fractile import _core
from fractile._cache import records
from fractile._cache.records import Trial
from fractile._tuning.operands import Output, completes, find_difference
from fractile._tuning.rig import Rig
from fractile._types.logs import log
from fractile._types.tiling import Tiling, show

_FINAL_SECONDS = 0.5


class Contest:
    def __init__(self, rig: Rig, record: records.Record, failures: dict[Tiling, Exception]) -> None:
        self._rig, self._record, self._failures = rig, record, failures
        self._conditions = {"threads": _core.get_num_threads(), "build": _core.build_id()}

    def _note(self, trial: Trial) -> None:
        if trial.problem:
            name = self._record["kernel"]
            log.warning("fractile: %s rejects %s: %s", name, show(trial.tiling), trial.problem)
        records.update(
            self._record, lambda record: records.add_trial(record, self._conditions, trial)
        )

    def _sound(
        self, texts: dict[Tiling, str], build: Callable[[str], _core.Program]
    ) -> dict[Tiling, _core.Program]:
        """Those that agree with the first; or with a later one, if the first left a gap."""
        programs: dict[Tiling, _core.Program] = {}
        expected: list[Output] = []
        for label, text in texts.items():
            try:
                outputs = self._rig.outputs(program := build(text))
            except Exception as error:
                self._failures[label] = error
                continue
            problem = find_difference(outputs, expected) if programs else None
            if problem and not completes(outputs, expected):
                self._note(Trial(label, math.inf, problem))
                continue
            while problem and programs:
                self._note(
                    Trial(programs.popitem()[0], math.inf, find_difference(expected, outputs))
                )
            expected = expected if programs else outputs
            programs[label] = program
        if not programs:
            raise next(iter(self._failures.values()))
        for label, failure in self._failures.items():
            self._note(Trial(label, math.inf, (str(failure) or repr(failure)).splitlines()[0]))
        return programs

    def run(self, texts: dict[Tiling, str], build: Callable[[str], _core.Program]) -> Tiling:
        programs = self._sound(texts, build)
        (best, holder), *rivals = programs.items()
        seconds = self._rig.burst(holder)
        self._note(Trial(best, seconds))
        ratios = {}
        for label, program in rivals:
            ratios[label] = self._rig.ratio(program, holder)
            self._note(Trial(label, ratios[label] * seconds))
        finalists = [
            label for label in sorted(ratios, key=ratios.__getitem__)[:3] if ratios[label] < 1
        ]
        if finalists and (
            won := self._rig.winner([programs[f] for f in finalists], holder, _FINAL_SECONDS)
        ):
            best = finalists[won[0]]
        records.update(self._record, lambda record: record.update(best=dict(best)))
        return best
