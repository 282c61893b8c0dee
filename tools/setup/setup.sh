#!/usr/bin/env bash
# Makes .venv hold a current build of this checkout, with the named extras
# (test, bench, lint, sanitize, wheel). Run it from the project's root.
set -euo pipefail

extras=" $* "
python=${PYTHON:-python3}
wants() { [[ $extras == *" $1 "* ]]; }
have() { command -v "$1" >/dev/null; }

find_mlir() {
  local prefix version
  for prefix in "${MLIR_DIR:+$MLIR_DIR/../../..}" "${CONDA_PREFIX:-}" /usr/lib/llvm-22; do
    version=$prefix/lib/cmake/llvm/LLVMConfig.cmake
    if [[ -n $prefix && -f $prefix/lib/cmake/mlir/MLIRConfig.cmake && -x $prefix/bin/mlir-tblgen ]] &&
      grep -qs 'LLVM_VERSION_MAJOR 22' "$version"; then
      (cd "$prefix" && pwd)
      return
    fi
  done
}

has_header() {
  local prefix
  for prefix in "$mlir" "${CONDA_PREFIX:-/usr}" /usr/local /usr; do
    [[ -f $prefix/include/$1 ]] && return
  done
  return 1
}

python_can_build() {
  "$python" -c 'import ensurepip, os, sysconfig
assert os.path.exists(sysconfig.get_path("include") + "/Python.h")' 2>/dev/null
}

# Sets `debian` and `conda` to the packages that are missing, by each one's names.
list_missing() {
  debian=() conda=()
  need() { read -ra names <<<"$1" && debian+=("${names[@]}") && conda+=("$2"); }
  [[ -n $mlir ]] || need "libmlir-22-dev mlir-22-tools llvm-22-dev libzstd-dev zlib1g-dev \
    clang-22 lld-22 ccache" "mlir=22 llvmdev=22 zlib zstd"
  have "${CXX:-c++}" || need g++ cxx-compiler
  has_header fmt/format.h || need libfmt-dev fmt
  python_can_build || need "python3 python3-dev python3-venv" python=3.11
  if wants test; then
    has_header gtest/gtest.h || need libgtest-dev gtest
    [[ -x $mlir/bin/FileCheck || -x $mlir/libexec/llvm/FileCheck ]] || have FileCheck ||
      need llvm-22-tools llvm-tools=22
    # Conda has no QEMU, so without apt the tests for other CPUs are skipped.
    if have apt-get && [[ $HOSTTYPE == x86_64 ]]; then
      have aarch64-linux-gnu-g++ || debian+=(g++-aarch64-linux-gnu)
      have riscv64-linux-gnu-gcc || debian+=(gcc-riscv64-linux-gnu libc6-dev-riscv64-cross)
      have gcc || debian+=(gcc)
      have qemu-aarch64 || debian+=(qemu-user)
    fi
  fi
  if wants test && [[ $mlir != /* || $mlir == /usr/lib/* ]]; then
    compgen -G '/usr/lib/llvm-22/lib/clang/22/lib/*/libclang_rt.tsan*' >/dev/null ||
      need libclang-rt-22-dev compiler-rt=22
  fi
  if wants lint; then
    [[ -x /usr/lib/llvm-22/bin/clang-tidy || -x $mlir/bin/clang-tidy ]] ||
      need clang-tidy-22 clang-tools=22
    [[ -x /usr/lib/llvm-22/bin/clang-format || -x $mlir/bin/clang-format ]] ||
      need clang-format-22 clang-format=22
  fi
}

explain_and_stop() {
  cat >&2 <<EOF
Fractile needs packages that could not be installed here. Either, on Debian 12 or 13:
  sudo apt-get install ${debian[*]}
or, in an active conda environment:
  conda install -c conda-forge ${conda[*]}
An MLIR 22 from elsewhere works too: set MLIR_DIR to the folder of its MLIRConfig.cmake.
EOF
  exit 1
}

install_missing() {
  local as_root=()
  [[ $EUID == 0 ]] || as_root=(sudo)
  have apt-get && { [[ $EUID == 0 ]] || have sudo; } || explain_and_stop
  echo "Installing with apt: ${debian[*]}"
  "${as_root[@]}" apt-get update -qq || explain_and_stop
  "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive \
    apt-get install -y -qq --no-install-recommends "${debian[@]}" || explain_and_stop
}

mlir=$(find_mlir)
if [[ -n ${MLIR_DIR:-} && ! $mlir/lib/cmake/mlir -ef $MLIR_DIR ]]; then
  echo "MLIR_DIR=$MLIR_DIR is not the lib/cmake/mlir of an installed MLIR 22." >&2
  exit 1
fi
list_missing
if ((${#debian[@]})); then
  install_missing
  # A package may bring newer system headers with older dates, which Ninja would miss.
  [[ ! -d build ]] || find build -name '*.[pg]ch' -delete
  mlir=$(find_mlir)
fi

if [[ ! -x .venv/bin/pip ]]; then
  "$python" -c 'import sys; sys.exit(sys.version_info < (3, 11) and
    "Fractile needs Python 3.11 or later; name one with make PYTHON=...")'
  "$python" -m venv .venv
fi
export PATH=$PWD/.venv/bin:$PATH
pip install --quiet 'scikit-build-core>=0.11' 'pybind11>=3.0' cmake ninja

# Clang and lld build in half the time. A configured build keeps its compiler.
if [[ -z ${CXX:-} && -x $mlir/bin/clang++ && $mlir == /usr/lib/* ]]; then
  export CC=$mlir/bin/clang CXX=$mlir/bin/clang++
fi
export CMAKE_PREFIX_PATH=$mlir${CONDA_PREFIX:+:$CONDA_PREFIX}${CMAKE_PREFIX_PATH:+:$CMAKE_PREFIX_PATH}
options=(-Cbuild-dir=build "-Ccmake.define.MLIR_DIR=$mlir/lib/cmake/mlir")
if wants test; then
  options+=(-Ccmake.define.FRACTILE_BUILD_TESTS=ON)
fi
[[ -d build ]] || echo "Building Fractile; the first time takes some minutes."
pip install --quiet --no-build-isolation "${options[@]}" \
  --editable ".${*:+[$(IFS=, && echo "$*")]}"
