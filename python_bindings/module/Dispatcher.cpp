//===- Dispatcher.cpp - The cached call -----------------------------------===//

#include "python_bindings/module/Dispatcher.h"

#include "python_bindings/module/Keys.h"
#include "python_bindings/module/Results.h"
#include "python_bindings/module/Scalars.h"
#include "python_bindings/module/Tensors.h"
#include "python_bindings/module/Torch.h"

#include "llvm/ADT/STLExtras.h"
#include "llvm/Support/SaveAndRestore.h"

namespace fractile::python {
namespace {

/// Objects that every call needs. They live as long as the process.
struct Constants {
  PyObject *parameters = PyUnicode_InternFromString("_parameters");
  PyObject *entries = PyUnicode_InternFromString("_entries");
  PyObject *extra = PyUnicode_InternFromString("*args");
  PyObject *plans = PyUnicode_InternFromString("_plans");
  PyObject *activeBackend = hook("active_backend").release().ptr();
  PyObject *chosenTarget = hook("chosen_target").release().ptr();
  const py::detail::type_info *programClass =
      py::detail::get_type_info(typeid(Program));

  static const Constants &get() {
    static const Constants *constants = nullptr;
    if (constants == nullptr)
      constants = new Constants;
    return *constants;
  }
};

/// The fields of `fractile._jit.dispatch.Entry` and `Parameters`.
enum EntryField : uint8_t { kProgram, kGuards, kExpected, kOnLaunch };
enum ParametersField : uint8_t {
  kNames,
  kDefaults,
  kPositional,
  kScalars,
  kUses
};

py::object readVariable(PyObject *variable) {
  PyObject *value = nullptr;
  if (PyContextVar_Get(variable, Py_None, &value) != 0)
    throw py::error_already_set();
  return py::reinterpret_steal<py::object>(value);
}

/// `cast`, without its search for the class at each call.
const Program &unwrap(py::handle program) {
  py::detail::type_caster_generic caster(Constants::get().programClass);
  if (!caster.load(program, /*convert=*/false))
    throw py::cast_error("an entry holds no program");
  return *static_cast<const Program *>(caster.value);
}

/// A tensor or a run-time scalar.
struct Operand {
  Operand(py::handle object, py::handle name, bool isScalar)
      : object(object), name(name), isScalar(isScalar) {}

  py::handle object;
  py::handle name;
  bool isScalar;
  bool isBlocked = false;
  TensorInfo info;
  /// Where a scalar's value is kept.
  uint64_t bits = 0;
};

bool asksForGradient(const Operand &operand) {
  return operand.info.torch && needsGradient(operand.info.torch);
}

class Call {
public:
  Call(py::handle self, py::handle args, py::handle kwargs)
      : self(self), args(args), kwargs(kwargs) {}

  py::object run() {
    if (!readVariable(constants.activeBackend).is_none())
      return callPython(self.attr("_inline"), args, keywords());
    makeKey();
    if (llvm::any_of(operands, asksForGradient)) {
      py::object made =
          callPython(self.attr("_differentiate"), args, keywords());
      if (made.ptr() != Py_NotImplemented)
        return made;
    }
    py::object entry = find(key.digest());
    if (!entry)
      entry = callPython(self.attr("_miss"), args, keywords());
    if (py::handle log = PyTuple_GET_ITEM(entry.ptr(), kOnLaunch);
        !log.is_none())
      callPython(log);
    py::handle program = PyTuple_GET_ITEM(entry.ptr(), kProgram);
    if (program.is_none())
      return callPython(self.attr("_interpret"), args, keywords());
    const auto &compiled = unwrap(program);
    py::object link = linkToAutograd(compiled.signature());
    py::object returned = launch(compiled);
    if (link)
      callPython(link, returned);
    return returned;
  }

  /// What an entry with these guards is stored under, what they read now, and
  /// the objects whose addresses are in either.
  py::tuple describe(py::handle guards) {
    makeKey();
    Key read(&key);
    read.addGuards(guards);
    return py::make_tuple(key.digest(), read.toBytes(),
                          key.referents() + read.referents());
  }

private:
  void makeKey() {
    key.addValue(readVariable(constants.chosenTarget));
    if (const char *target = std::getenv("FRACTILE_TARGET"))
      key.addBytes(target);
    key.addRaw('\0');
    addArguments();
    addLayouts();
  }

  py::dict keywords() const {
    return kwargs ? py::reinterpret_borrow<py::dict>(kwargs) : py::dict();
  }

  void add(py::handle value, PyObject *name, bool takesScalar) {
    Kind kind = value ? kindOf(value) : Kind::Identity;
    bool isScalar = takesScalar && isNumber(kind);
    if (!isTensor(kind) && !isScalar) {
      key.addValue(value);
      return;
    }
    arguments.resize_for_overwrite(arguments.size() + 1);
    Operand &operand = operands.emplace_back(value, name, isScalar);
    if (isScalar) {
      key.addRaw('#');
      key.addRaw(kind);
      return;
    }
    // No entry is ever stored under a '!', so the package gets to say why.
    if (!describeTensor(value, kind, arguments.back(), operand.info)) {
      key.addRaw('!');
      return;
    }
    operand.isBlocked = kind == Kind::Blocked;
    if (operand.isBlocked)
      key.addRaw(value.attr("_tag").cast<int64_t>());
    key.addRaw(std::array{operand.isBlocked ? 'B' : 'A',
                          static_cast<char>(arguments.back().dtype),
                          static_cast<char>(operand.info.axes.size())});
  }

  /// Which axes are dynamic, and the dtypes of scalars, may depend on all that
  /// is in the key so far. Gives null for a kernel that has neither.
  py::object findPlan() {
    py::object plans = self.attr(constants.plans);
    if (plans.is_none())
      return {};
    py::bytes bytes = key.digest();
    if (PyObject *known = PyDict_GetItem(plans.ptr(), bytes.ptr()))
      return py::reinterpret_borrow<py::object>(PyTuple_GET_ITEM(known, 0));
    return callPython(self.attr("_add_plan"), bytes, key.referents(), args,
                      keywords());
  }

  void addLayouts() {
    py::object plan = findPlan();
    for (size_t i = 0; i < operands.size(); ++i) {
      Operand &operand = operands[i];
      runtime::Argument &argument = arguments[i];
      py::handle choice =
          plan ? PyTuple_GetItem(plan.ptr(), static_cast<Py_ssize_t>(i))
               : Py_None;
      if (!choice)
        throw py::error_already_set();
      if (operand.isScalar) {
        argument.dtype =
            static_cast<runtime::DType>(PyLong_AsLong(choice.ptr()));
        operand.bits = scalarBits(operand.object, argument.dtype, operand.name);
        argument.data = &operand.bits;
        argument.rank = 0;
        argument.writable = false;
        continue;
      }
      if (plan)
        key.addRaw(generalise(choice, argument, operand.info));
      // A shorter key is hashed sooner, and most axes have no blocks.
      for (const runtime::Axis &axis : operand.info.axes)
        if (operand.isBlocked)
          key.addRaw(axis);
        else
          key.addRaw(std::array{axis.size, axis.stride});
    }
  }

  /// Named parameters come first, then extra positional arguments, then extra
  /// keywords. A call that does not bind gets a key that no good call has.
  void addArguments() {
    PyObject *names = PyTuple_GET_ITEM(parameters.ptr(), kNames);
    PyObject *defaults = PyTuple_GET_ITEM(parameters.ptr(), kDefaults);
    PyObject *scalars = PyTuple_GET_ITEM(parameters.ptr(), kScalars);
    Py_ssize_t named = PyTuple_GET_SIZE(names);
    auto takesScalar = [&](Py_ssize_t i) {
      return PyTuple_GET_ITEM(scalars, i) == Py_True;
    };
    Py_ssize_t given = PyTuple_GET_SIZE(args.ptr());
    Py_ssize_t bound = std::min(given, PyLong_AsSsize_t(PyTuple_GET_ITEM(
                                           parameters.ptr(), kPositional)));
    auto rest = py::reinterpret_steal<py::object>(
        kwargs ? PyDict_Copy(kwargs.ptr()) : nullptr);

    for (Py_ssize_t i = 0; i < named; ++i) {
      PyObject *name = PyTuple_GET_ITEM(names, i);
      if (i < bound) {
        add(PyTuple_GET_ITEM(args.ptr(), i), name, takesScalar(i));
      } else if (PyObject *value =
                     rest ? PyDict_GetItem(rest.ptr(), name) : nullptr) {
        add(value, name, takesScalar(i));
        PyDict_DelItem(rest.ptr(), name);
      } else {
        add(PyDict_GetItem(defaults, name), name, takesScalar(i));
      }
    }
    for (Py_ssize_t i = bound; i < given; ++i)
      add(PyTuple_GET_ITEM(args.ptr(), i), constants.extra, takesScalar(named));
    if (rest)
      for (auto [name, value] : py::reinterpret_borrow<py::dict>(rest)) {
        key.addRaw('=');
        key.addValue(name);
        add(value, name.ptr(), takesScalar(named + 1));
      }
  }

  /// The entry for these arguments whose guards still hold.
  py::object find(py::handle bytes) const {
    auto candidates = py::reinterpret_borrow<py::object>(
        PyDict_GetItem(self.attr(constants.entries).ptr(), bytes.ptr()));
    if (!candidates)
      return {};
    for (py::handle entry : py::reinterpret_borrow<py::tuple>(candidates)) {
      Key now(&key);
      now.addGuards(PyTuple_GET_ITEM(entry.ptr(), kGuards));
      if (now.equals(PyTuple_GET_ITEM(entry.ptr(), kExpected)))
        return py::reinterpret_borrow<py::object>(entry);
    }
    return {};
  }

  /// Null unless gradients may be wanted; see `fractile._types.autograd.link`.
  py::object linkToAutograd(const runtime::Signature &signature) const {
    auto isTorch = [](const Operand &operand) {
      return static_cast<bool>(operand.info.torch);
    };
    if (llvm::none_of(operands, isTorch) ||
        (!isInForwardMode() && llvm::none_of(operands, asksForGradient)))
      return {};
    py::list uses;
    for (auto [operand, parameter] : llvm::zip(operands, signature.parameters))
      uses.append(py::make_tuple(decode(parameter.name), operand.object,
                                 parameter.read, parameter.written));
    return callHook("link", self.attr("_name"), uses);
  }

  py::object launch(const Program &program) {
    const runtime::Signature &signature = program.signature();
    auto *first = llvm::find_if(
        operands, [](const Operand &operand) { return !operand.isScalar; });
    // A float that only ever meets fp32 is passed as that.
    for (auto [operand, argument, parameter] :
         llvm::zip(operands, arguments, signature.parameters))
      if (operand.isScalar && argument.dtype != parameter.dtype) {
        argument.dtype = parameter.dtype;
        operand.bits = scalarBits(operand.object, argument.dtype, operand.name);
      }
    bool asTorch = first != operands.end() && first->info.torch;
    TorchResults tensors(signature);
    runtime::Outcome outcome;
    {
      GilReleased released;
      outcome =
          program.run(arguments, {.allocator = asTorch ? &tensors : nullptr});
    }
    for (auto [operand, parameter] : llvm::zip(operands, signature.parameters))
      if (operand.info.torch && parameter.written)
        markWritten(operand.info.torch);
    if (outcome.failure)
      raise(*outcome.failure);

    auto result = [&](size_t i) {
      if (std::optional<int> number = signature.results[i].argument)
        return py::reinterpret_borrow<py::object>(operands[*number].object);
      return asTorch
                 ? tensors.take(i, outcome.results[i])
                 : toNumPy(std::move(outcome.results[i]), signature.results[i]);
    };
    if (signature.results.size() <= 1 && !signature.tuple)
      return signature.results.empty() ? py::none() : result(0);
    py::tuple results(signature.results.size());
    for (size_t i = 0; i < signature.results.size(); ++i)
      results[i] = result(i);
    return results;
  }

  const Constants &constants = Constants::get();
  py::handle self, args, kwargs;
  py::object parameters = self.attr(constants.parameters);
  Key key{PyTuple_GET_ITEM(parameters.ptr(), kUses)};
  llvm::SmallVector<Operand, 6> operands;
  llvm::SmallVector<runtime::Argument, 6> arguments;
};

/// Dynamo's hook serves all threads, so it may outlast being hidden from it.
thread_local bool isHiddenFromDynamo = false;

/// Dynamo would take the tracer, and the kernel's function, for a model.
py::object callOutsideDynamo(py::handle self, py::handle args,
                             py::handle kwargs) {
  static PyObject *hidden = nullptr;
  if (hidden == nullptr)
    hidden =
        hideFromDynamo(py::cpp_function([](py::handle self, py::handle args,
                                           py::handle kwargs) {
          return Call(self, args, kwargs).run();
        }))
            .release()
            .ptr();
  llvm::SaveAndRestore hiding(isHiddenFromDynamo, true);
  return callPython(hidden, self, args,
                    kwargs ? py::reinterpret_borrow<py::dict>(kwargs)
                           : py::dict());
}

PyObject *call(PyObject *self, PyObject *args, PyObject *kwargs) {
  try {
    if (isUnderDynamo() && !isHiddenFromDynamo)
      return callOutsideDynamo(self, args, kwargs).release().ptr();
    return Call(self, args, kwargs).run().release().ptr();
  } catch (py::error_already_set &error) {
    error.restore();
  } catch (const std::bad_alloc &) {
    PyErr_NoMemory();
  } catch (const std::exception &error) {
    PyErr_SetString(PyExc_RuntimeError, error.what());
  }
  return nullptr;
}

} // namespace

void bindDispatcher(py::module_ &module) {
  // A slot, not a pybind11 method: overload resolution would cost as much as
  // all the rest.
  static std::array slots{
      PyType_Slot{Py_tp_call, reinterpret_cast<void *>(call)},
      PyType_Slot{0, nullptr}};
  static PyType_Spec spec{"fractile._core.Dispatcher", sizeof(PyObject), 0,
                          Py_TPFLAGS_DEFAULT | Py_TPFLAGS_BASETYPE,
                          slots.data()};
  module.attr("Dispatcher") = steal(PyType_FromSpec(&spec));
  module.def("describe_call",
             [](py::handle self, const py::tuple &args, const py::dict &kwargs,
                const py::tuple &guards) {
               return Call(self, args, kwargs).describe(guards);
             });
}

} // namespace fractile::python
