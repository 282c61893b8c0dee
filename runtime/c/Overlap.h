/* Whether tensors share memory. Interleaved ones, such as the halves of a
 * matrix, do not. */

#define ANY_NUMBER INT64_MIN

/* In elements. Index i lies at i / block * stride + i % block * inner. */
struct axis {
  int64_t size, stride, block, inner;
};

struct parameter {
  const char *name;
  int32_t dtype, rank;
  bool is_read, is_written;
  struct axis axes[FRACTILE_MAX_RANK];
};

/* A stride in bytes, taken from `first` to `last` times. */
struct term {
  int64_t stride, first, last;
};

/* The elements of a tensor, from its lowest byte on. The strides fall. */
struct lattice {
  address start;
  int64_t width, span;
  int count;
  struct term terms[4 * FRACTILE_MAX_RANK];
};

static int64_t width_of(int32_t dtype) {
  return fractile_dense(NULL, (fractile_dtype)dtype, 1, (const int64_t[]){1})
      .strides[0];
}

static void insert_term(struct lattice *lattice, struct term term) {
  int at = lattice->count++;
  for (; at > 0 && lattice->terms[at - 1].stride < term.stride; --at)
    lattice->terms[at] = lattice->terms[at - 1];
  lattice->terms[at] = term;
}

static void add_axis(struct lattice *lattice, int64_t count, int64_t stride) {
  if (count < 2)
    return;
  if (stride < 0) {
    stride = -stride;
    lattice->start -= (address)((count - 1) * stride);
  }
  lattice->span += (count - 1) * stride;
  insert_term(lattice, (struct term){stride, 0, count - 1});
}

static bool is_empty(const fractile_tensor *tensor) {
  for (int i = 0; i < tensor->rank; ++i)
    if (tensor->shape[i] == 0)
      return true;
  return false;
}

static void find_lattice(struct lattice *lattice,
                         const struct parameter *parameter,
                         const fractile_tensor *tensor) {
  lattice->start = (address)tensor->data;
  lattice->width = width_of(tensor->dtype);
  lattice->span = is_empty(tensor) ? 0 : lattice->width;
  lattice->count = 0;
  for (int i = 0; i < tensor->rank && lattice->span > 0; ++i) {
    const struct axis *axis = &parameter->axes[i];
    add_axis(lattice, (tensor->shape[i] + axis->block - 1) / axis->block,
             tensor->strides[i]);
    add_axis(lattice, axis->block, axis->inner * lattice->width);
  }
}

/* Whether the terms can add up to a number from `low` to `high`. It says yes
 * once `fuel` is spent. */
static bool reaches(const struct term *terms, int count, int64_t low,
                    int64_t high, int32_t *fuel) {
  if (count == 0 || terms->stride == 0)
    return low <= 0 && 0 <= high;
  struct term own = *terms;
  for (++terms, --count; count > 0 && terms->stride == own.stride;
       ++terms, --count)
    own = (struct term){own.stride, own.first + terms->first,
                        own.last + terms->last};
  int64_t least = low, most = high;
  for (int i = 0; i < count; ++i) {
    least -= terms[i].stride * terms[i].last;
    most -= terms[i].stride * terms[i].first;
  }
  for (int64_t times = least / own.stride > own.first ? least / own.stride
                                                      : own.first;
       times <= own.last && times * own.stride <= most; ++times)
    if (--*fuel < 0 || reaches(terms, count, low - times * own.stride,
                               high - times * own.stride, fuel))
      return true;
  return false;
}

static bool overlap(const struct lattice *one, const struct lattice *other) {
  const int64_t distance = (intptr_t)(other->start - one->start);
  if (one->span == 0 || other->span == 0 || distance >= one->span ||
      -distance >= other->span)
    return false;
  struct lattice difference = *one;
  for (int i = 0; i < other->count; ++i)
    insert_term(&difference, (struct term){other->terms[i].stride,
                                           -other->terms[i].last, 0});
  return reaches(difference.terms, difference.count, distance - one->width + 1,
                 distance + other->width - 1, &(int32_t){1 << 20});
}

/* Two indices differ first on some axis, and freely on those after it. */
static bool overlaps_itself(const struct lattice *lattice) {
  struct term terms[2 * FRACTILE_MAX_RANK];
  for (int i = lattice->count; i-- > 0;) {
    terms[i] = lattice->terms[i];
    terms[i].first = 1;
    if (reaches(&terms[i], lattice->count - i, 1 - lattice->width,
                lattice->width - 1, &(int32_t){1 << 20}))
      return true;
    terms[i].first = -terms[i].last;
  }
  return false;
}

/* Copies the elements to the same offsets from `target`, and touches no gap. */
static void copy_lattice(const struct lattice *lattice, int axis,
                         address target, int64_t offset) {
  if (axis == lattice->count ||
      (axis + 1 == lattice->count &&
       lattice->terms[axis].stride == lattice->width)) {
    const int64_t count =
        axis == lattice->count ? 1 : lattice->terms[axis].last + 1;
    memcpy((void *)(target + (address)offset),
           (const void *)(lattice->start + (address)offset),
           (size_t)(count * lattice->width));
    return;
  }
  const struct term *term = &lattice->terms[axis];
  for (int64_t i = 0; i <= (term->stride == 0 ? 0 : term->last); ++i)
    copy_lattice(lattice, axis + 1, target, offset + i * term->stride);
}
