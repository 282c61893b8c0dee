"""Tuning that ends after a number of trials, so that no result depends on the clock."""

import itertools
from unittest import mock

from fractile._tuning import tuner, workers

ENDLESS = 1e9


def tune(kernel, *args, trials=12, **options):
    """``kernel.tune``, which tries at most so many tilings beside the default and the finalists."""

    def sweep(judge, executor, ask, deadline):
        offered = itertools.islice(iter(ask, None), trials)
        return workers.sweep(judge, executor, lambda: next(offered, None), deadline)

    with mock.patch.object(tuner, "sweep", sweep):
        return kernel.tune(*args, budget_s=ENDLESS, **options)
