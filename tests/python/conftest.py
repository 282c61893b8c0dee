import os
import tempfile
import zlib

import pytest
from hypothesis import HealthCheck, settings

# Inherited by the subprocesses that some tests start.
os.environ["FRACTILE_VERIFY_PASSES"] = "1"
os.environ["FRACTILE_CACHE_DIR"] = (_cache := tempfile.TemporaryDirectory()).name
os.environ["FRACTILE_CACHE_MIB"] = "0"

import fractile as ft
from support.targets import host_runs

settings.register_profile(
    "quick", deadline=None, derandomize=True, suppress_health_check=list(HealthCheck)
)
settings.load_profile("quick")


COMPILED = ["cpu", "cpu:x86-64-v3", "cpu:x86-64", "cube:910b", "cube:950", "c", "cube:910"]

# These take one test in so many, unless FRACTILE_TEST_ALL is set.
SAMPLED = {"c": 16, "cube:910": 3}


def pytest_collection_modifyitems(items):
    def is_kept(item):
        own = getattr(getattr(item, "callspec", None), "params", {})
        every = SAMPLED.get(own.get("target", own.get("compiled_target")), 1)
        is_ours = "request" in item.fixturenames
        return not is_ours or zlib.crc32(item.nodeid.encode()) % every == 0

    if not os.environ.get("FRACTILE_TEST_ALL"):
        items[:] = filter(is_kept, items)


@pytest.hookimpl(wrapper=True)
def pytest_runtest_call(item):
    try:
        return (yield)
    except ft.CompileError as error:
        if "the 910 multiplies only fp16" not in str(error):
            raise
        pytest.skip("the first 910 has no fp32 or bf16 products")


def _on(name):
    if not host_runs(name):
        pytest.skip(f"this machine cannot run {name}")
    with ft.target(name):
        yield name


@pytest.fixture(params=[*COMPILED, "interpret"])
def target(request):
    """Runs the test on each target that this machine can run."""
    yield from _on(request.param)


@pytest.fixture(params=COMPILED)
def compiled_target(request):
    yield from _on(request.param)


@pytest.fixture(params=["cpu", "cube", "interpret"])
def kind(request):
    """Runs the test on one target of each kind."""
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


@pytest.fixture
def cache(tmp_path, monkeypatch):
    """An empty cache folder of the test's own, which keeps code too."""
    monkeypatch.setenv("FRACTILE_CACHE_DIR", str(tmp_path / "cache"))
    monkeypatch.delenv("FRACTILE_CACHE_MIB")
    return tmp_path / "cache"
