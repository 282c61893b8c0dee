"""Runs the system's C compiler: to build C source, or to link a library with the runtime."""

import contextlib
import functools
import os
import platform
import shlex
import shutil
import subprocess
import tempfile
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from fractile import _core
from fractile._cache import code_cache
from fractile._types.errors import CompileError

SDK = Path(_core.__file__).with_name("sdk")

Command = tuple[str, ...]

# The pool's threads run the library's code, so it must never be unloaded.
_LINK_FLAGS = "-shared -Wl,--gc-sections,--version-script=symbols.map,-z,nodelete,-z,defs -s"
_LIBRARIES = "-l:libstdc++.so.6 -lm -ldl -pthread"
_CXX_FLAGS = "-x c++ -std=c++20 -O2 -fPIC -ffunction-sections -fvisibility=hidden -DFMT_HEADER_ONLY"


def _run(command: Iterable[object], folder: str | None = None, remedy: str = "") -> str:
    words = list(map(str, command))
    try:
        done = subprocess.run(words, cwd=folder, capture_output=True, text=True, errors="replace")
    except OSError as error:
        raise CompileError._at(f"cannot run {words[0]}: {error.strerror}", remedy) from None
    if done.returncode != 0:
        raise CompileError._at(f"{words[0]} failed:\n{done.stderr.strip()[-2000:]}", remedy)
    return done.stdout


def _words_of(variable: str, remedy: str = "") -> list[str]:
    try:
        return shlex.split(os.environ.get(variable, ""))
    except ValueError as error:
        raise CompileError._at(f"{variable} cannot be read: {error}", remedy) from None


def _find_compiler(architecture: str, purpose: str = "export") -> Command:
    """``CC``, or else the usual names. One for another architecture is passed over."""
    is_native, cross = architecture == platform.machine(), f"{architecture}-linux-gnu-gcc"
    package = "gcc" if is_native else f"g++-{architecture.replace('_', '-')}-linux-gnu"
    remedy = (
        f"Install {package}, or name a compiler in CC. The other targets run a kernel without one."
    )
    chosen = _words_of("CC", remedy)
    if chosen and not shutil.which(chosen[0]):
        raise CompileError._at(
            f"{purpose} needs a C compiler, and CC={chosen[0]} is not found", remedy
        )
    usual = [[name] for name in (("cc", "gcc", "clang") if is_native else (cross,))]
    for name, *flags in [chosen] * bool(chosen) + usual:
        if found := shutil.which(name):
            command = (os.path.abspath(found), *flags)
            if _run([*command, "-dumpmachine"], remedy=remedy).startswith(architecture):
                return command
    raise CompileError._at(
        f"{purpose} needs a C compiler for {architecture}, and finds none", remedy
    )


@functools.cache
def _cross_runtime(compiler: Command) -> bytes:
    """One object, built from the runtime's sources the first time."""
    key = code_cache.key_of("runtime", _core.build_id(), *compiler, _run([*compiler, "--version"]))
    if stored := code_cache.load(key):
        return stored
    remedy = "A cross build compiles the runtime once, so the compiler must take C++20."
    with tempfile.TemporaryDirectory() as folder, ThreadPoolExecutor(os.cpu_count()) as pool:
        commands = [
            [*compiler, *_CXX_FLAGS.split(), "-I", SDK, "-c", source]
            for source in sorted(SDK.rglob("*.cpp"))
        ]
        list(pool.map(lambda command: _run(command, folder, remedy), commands))
        _run([*compiler, "-r", "-nostdlib", "-o", "all", *sorted(Path(folder).glob("*.o"))], folder)
        built = Path(folder, "all").read_bytes()
    code_cache.store(key, built)
    return built


def link(architecture: str, kernels: list[bytes], source: str, symbols: list[str]) -> bytes:
    """Works under fixed names, so that none of the user's reaches a command line. ``source`` knows
    the kernels as ``fractile_entry0`` and so on."""
    compiler = _find_compiler(architecture)
    with tempfile.TemporaryDirectory() as folder:
        objcopy = _run([*compiler, "-print-prog-name=objcopy"]).strip()
        objects = [f"kernel{i}.o" for i in range(len(kernels))]
        for i, kernel in enumerate(kernels):
            Path(folder, objects[i]).write_bytes(kernel)
            _run([objcopy, f"--redefine-sym=fractile_entry=fractile_entry{i}", objects[i]], folder)
        Path(folder, "entry.c").write_text(source)
        Path(folder, "symbols.map").write_text(f"{{ global: {'; '.join(symbols)}; local: *; }};")
        runtime = SDK / "libFractileRuntime.a"
        if architecture != platform.machine():
            (runtime := Path(folder, "runtime.o")).write_bytes(_cross_runtime(compiler))
        inputs = ["-fPIC", "-O1", "-I", SDK, "entry.c", *objects, runtime]
        _run(
            [*compiler, *_LINK_FLAGS.split(), "-o", "out.so", *inputs, *_LIBRARIES.split()], folder
        )
        return Path(folder, "out.so").read_bytes()


def _compile(command: Command, source: str) -> bytes:
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "kernel.c").write_text(source, encoding="utf-8")
        _run([*command, "-fPIC", "-shared", "-o", "out.so", "kernel.c", "-lm"], folder)
        return Path(folder, "out.so").read_bytes()


@functools.cache
def _usual_flags(compiler: Command) -> Command:
    """Not every compiler has OpenMP's library, or can ask this processor what it has."""
    flags = ["-O2"]
    for flag in ("-march=native", "-fopenmp"):
        with contextlib.suppress(CompileError):
            _compile((*compiler, flag), "int nothing;")
            flags.append(flag)
    return tuple(flags)


def build(source: str) -> bytes:
    """A library for this process, with ``CFLAGS`` if that is set."""
    compiler = _find_compiler(platform.machine(), "the target 'c'")
    command = (*compiler, "-std=c11", *(_words_of("CFLAGS") or _usual_flags(compiler)))
    host, version = _core.identify_compiler("cpu"), _run([*compiler, "--version"])
    key = code_cache.key_of("c", host, *command, version, source)
    if not (library := code_cache.load(key)):
        code_cache.store(key, library := _compile(command, source))
    return library
