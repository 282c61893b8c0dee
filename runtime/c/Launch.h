/* Checks the arguments, runs the kernel, and says why it failed. */

#include <stdarg.h>
#include <stdio.h>

/* A returned value. One that is an argument has a rank of -1. */
struct result {
  int32_t dtype, rank;
  /* The axes as they are stored, slowest first, and the block along each axis.
   */
  int64_t order[FRACTILE_MAX_RANK], blocks[FRACTILE_MAX_RANK];
};

struct signature {
  fractile_status (*kernel)(struct worker *, const fractile_tensor *);
  const char *const *dtype_names;
  int parameter_count, result_count;
  const struct parameter *parameters;
  const struct result *results;
};

static _Thread_local char fault_text[2048];
static _Thread_local fractile_fault last_fault = {"", "", "", 0};

static const fractile_fault *get_fault(void) { return &last_fault; }

static void say(const char *format, ...) {
  const size_t used = strlen(fault_text);
  va_list values;
  va_start(values, format);
  vsnprintf(fault_text + used, sizeof fault_text - used, format, values);
  va_end(values);
}

static void say_size(int axis, int64_t size) {
  say(axis > 0 ? ", " : "");
  say(size == ANY_NUMBER ? "?" : "%lld", (long long)size);
}

/* These say what is wrong, and give whether anything is. */
static bool is_senseless(const char *name, const fractile_tensor *tensor) {
  const char *flaw = NULL;
  if (tensor->rank < 0 || tensor->rank > FRACTILE_MAX_RANK)
    flaw = "is null, or has a rank outside 0 to 16";
  else if (width_of(tensor->dtype) == 0)
    flaw = "has a dtype that is no fractile_dtype";
  else if (tensor->data == NULL && !is_empty(tensor))
    flaw = "has no data";
  for (int i = 0; flaw == NULL && i < tensor->rank; ++i)
    if (tensor->shape[i] < 0)
      flaw = "has a negative size";
  if (flaw != NULL)
    say("argument '%s' %s", name, flaw);
  return flaw != NULL;
}

static bool has_wrong_shape(const struct parameter *parameter,
                            const fractile_tensor *tensor) {
  bool differs = tensor->rank != parameter->rank;
  for (int i = 0; !differs && i < tensor->rank; ++i)
    differs = parameter->axes[i].size == ANY_NUMBER
                  ? tensor->shape[i] >= INT64_C(1) << 40
                  : tensor->shape[i] != parameter->axes[i].size;
  if (!differs)
    return false;
  say("argument '%s' has shape [", parameter->name);
  for (int i = 0; i < tensor->rank; ++i)
    say_size(i, tensor->shape[i]);
  say("]; the kernel expects [");
  for (int i = 0; i < parameter->rank; ++i)
    say_size(i, parameter->axes[i].size);
  say("]");
  return true;
}

static bool is_mismatch(const struct signature *signature,
                        const struct parameter *parameter,
                        const fractile_tensor *tensor) {
  if (is_senseless(parameter->name, tensor))
    return true;
  if (tensor->dtype != parameter->dtype) {
    say("argument '%s' has dtype %s; the kernel expects %s", parameter->name,
        signature->dtype_names[tensor->dtype],
        signature->dtype_names[parameter->dtype]);
    return true;
  }
  if (has_wrong_shape(parameter, tensor))
    return true;
  for (int i = 0; i < tensor->rank && !is_empty(tensor); ++i) {
    const struct axis *axis = &parameter->axes[i];
    if (axis->stride == ANY_NUMBER || tensor->shape[i] <= axis->block ||
        tensor->strides[i] == axis->stride * width_of(tensor->dtype))
      continue;
    say("argument '%s' has a stride of %lld bytes on axis %d; the kernel was "
        "compiled for %lld",
        parameter->name, (long long)tensor->strides[i], i,
        (long long)(axis->stride * width_of(tensor->dtype)));
    return true;
  }
  return false;
}

/* Refuses outputs that overlap, and points each input that one could overwrite
 * at a copy. */
static fractile_status keep_apart(struct worker *w,
                                  const struct signature *signature,
                                  const fractile_tensor *given,
                                  fractile_tensor *used) {
  const struct parameter *all = signature->parameters;
  struct lattice written, other;
  for (int i = 0; i < signature->parameter_count; ++i) {
    if (!all[i].is_written)
      continue;
    find_lattice(&written, &all[i], &given[i]);
    if (overlaps_itself(&written)) {
      say("the kernel writes to argument '%s', whose elements share memory, as "
          "in a broadcast; pass a copy",
          all[i].name);
      return FRACTILE_BAD_ARGUMENT;
    }
    for (int j = 0; j < signature->parameter_count; ++j) {
      find_lattice(&other, &all[j], &used[j]);
      if (j == i || !(all[j].is_read || all[j].is_written) ||
          !overlap(&written, &other))
        continue;
      if (all[j].is_written) {
        say("the kernel writes to arguments '%s' and '%s', which overlap; pass "
            "separate arrays",
            all[i].name, all[j].name);
        return FRACTILE_BAD_ARGUMENT;
      }
      const address copy = acquire(w, other.span);
      if (copy == 0) {
        say("no memory to copy argument '%s', which overlaps an output",
            all[j].name);
        return FRACTILE_NO_MEMORY;
      }
      copy_lattice(&other, 0, copy, 0);
      used[j].data = (void *)((address)used[j].data - other.start + copy);
    }
  }
  return FRACTILE_OK;
}

static void report(const struct call *call) {
  if (call->line > 0)
    say("%.1000s:%d: ", call->file, (int)call->line);
  last_fault = (fractile_fault){fault_text, fault_text + strlen(fault_text),
                                call->file, call->line};
  for (const char *rest = call->message; *rest != '\0'; ++rest)
    if (strncmp(rest, "{0}", 3) == 0 || strncmp(rest, "{1}", 3) == 0) {
      say("%lld", (long long)call->values[rest[1] - '0']);
      rest += 2;
    } else {
      say("%c", *rest);
    }
}

static void set_strides(const struct result *type, fractile_tensor *tensor) {
  int64_t stride = width_of(type->dtype);
  for (int i = 0; i < type->rank; ++i)
    stride *= type->blocks[i];
  for (int i = type->rank; i-- > 0;) {
    const int64_t axis = type->order[i];
    tensor->strides[axis] = stride;
    stride = times_blocks(
        stride,
        (tensor->shape[axis] + type->blocks[axis] - 1) / type->blocks[axis], 1);
  }
}

/* `used` has room for the arguments. */
static fractile_status launch(const struct signature *signature,
                              const fractile_tensor *arguments,
                              fractile_tensor *used, fractile_tensor *results) {
  /* Not every kernel calls these. */
  (void)fail, (void)release, (void)new_result, (void)cut_grid, (void)part_of;
  fault_text[0] = '\0';
  last_fault = (fractile_fault){fault_text, fault_text, "", 0};
  for (int i = 0; i < signature->parameter_count; ++i) {
    if (is_mismatch(signature, &signature->parameters[i], &arguments[i]))
      return FRACTILE_BAD_ARGUMENT;
    used[i] = arguments[i];
  }
  for (int i = 0; i < signature->result_count; ++i)
    if (signature->results[i].rank >= 0)
      results[i] = (fractile_tensor){NULL,
                                     signature->results[i].dtype,
                                     signature->results[i].rank,
                                     {0},
                                     {0}};

  struct call call = {results, FRACTILE_OK, "", "", 0, {0, 0}};
  struct worker worker = {&call, NULL, count_threads()};
  fractile_status status = keep_apart(&worker, signature, arguments, used);
  if (status == FRACTILE_OK &&
      signature->kernel(&worker, used) != FRACTILE_OK) {
    status = call.status;
    report(&call);
  }
  free_blocks(&worker, true);
  for (int i = 0; i < signature->result_count; ++i)
    if (signature->results[i].rank >= 0 && status == FRACTILE_OK) {
      set_strides(&signature->results[i], &results[i]);
    } else if (signature->results[i].rank >= 0) {
      free(results[i].data);
      results[i].data = NULL;
    }
  return status;
}
