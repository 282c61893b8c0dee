//===- Gil.cpp - Leaves Python and enters it again ------------------------===//

#include "python_bindings/module/Gil.h"

#include "runtime/os/Process.h"

#include <atomic>
#include <thread>

namespace fractile::python {

using namespace std::chrono_literals;

static std::atomic<int> threadsInCompiler = 0;
static std::atomic<bool> isExiting = false;

void sleepForEver() {
  while (true)
    std::this_thread::sleep_for(1h);
}

py::object steal(PyObject *object) {
  if (object == nullptr)
    throw py::error_already_set();
  return py::reinterpret_steal<py::object>(object);
}

InCompiler::InCompiler() {
  ++threadsInCompiler;
  if (isExiting) {
    --threadsInCompiler;
    sleepForEver();
  }
}

InCompiler::~InCompiler() { --threadsInCompiler; }

void InCompiler::delayExit() {
  runtime::os::onFork(nullptr, nullptr, [] { threadsInCompiler = 0; });
  Py_AtExit([] {
    isExiting = true;
    while (threadsInCompiler > 0)
      std::this_thread::sleep_for(1ms);
  });
}

} // namespace fractile::python
