#!/usr/bin/env bash
# Runs the C++ tests, the lit tests and the tools under ASan and UBSan, and the
# runtime's tests under TSan. It takes its compiler and MLIR from build/.
set -euo pipefail

setting() { sed -n "s/^$1:[A-Z]*=//p" build/CMakeCache.txt; }

build() {
  cmake -S . -B "build/$1" -G Ninja --log-level=WARNING -DFRACTILE_BUILD_TESTS=ON \
    -DFRACTILE_SANITIZE="$2" -DMLIR_DIR="$(setting MLIR_DIR)" \
    -DCMAKE_C_COMPILER="$(setting CMAKE_C_COMPILER)" \
    -DCMAKE_CXX_COMPILER="$(setting CMAKE_CXX_COMPILER)"
  cmake --build "build/$1" --target "$3" -- --quiet
}

build tsan thread fractile-runtime-tests
TSAN_OPTIONS=halt_on_error=1 build/tsan/bin/fractile-runtime-tests --gtest_brief=1

# LLVM's archives are not instrumented, so they would not undo the poisoning that its headers do here.
export ASAN_OPTIONS=allow_user_poisoning=0:allocator_may_return_null=1:exitcode=77
export UBSAN_OPTIONS=print_stacktrace=1:exitcode=77
build asan address,undefined all
build/asan/bin/fractile-unit-tests --gtest_brief=1
lit --succinct --verbose build/asan/tests/lit
FRACTILE_TOOLS=$PWD/build/asan/bin pytest -q -n auto tests/python/tools/test_tools.py
