import os

import pytest
from hypothesis import HealthCheck, settings

# Inherited by the subprocesses that some tests start.
os.environ["FRACTILE_VERIFY_PASSES"] = "1"

import fractile as ft

settings.register_profile(
    "quick", deadline=None, derandomize=True, suppress_health_check=list(HealthCheck)
)
settings.load_profile("quick")


def _host_runs(name):
    import numpy as np

    try:
        with ft.target(name):
            ft.jit(lambda x: x.move(0))(np.empty(1, np.float32))
    except ft.ExecutionError:
        return False
    return True


@pytest.fixture(params=["cpu", "cpu:x86-64-v3", "cpu:x86-64", "cube:910b", "cube:950"])
def target(request):
    """Runs the test on each target that this machine can run."""
    if not _host_runs(request.param):
        pytest.skip(f"this machine cannot run {request.param}")
    with ft.target(request.param):
        yield request.param


@pytest.fixture
def set_threads():
    before = ft.get_num_threads()
    yield ft.set_num_threads
    ft.set_num_threads(before)


@pytest.fixture(params=["cube:910b", "cube:950"])
def chip(request):
    with ft.target(request.param):
        yield request.param


@pytest.fixture
def cube():
    with ft.target("cube"):
        yield
