/* What a running kernel calls: faults, memory, and threads if there is OpenMP.
 */

#include <stdlib.h>
#ifdef _OPENMP
#include <omp.h>
#define OMP(...) _Pragma(#__VA_ARGS__)
#else
#define OMP(...)
#endif

enum { ALIGNMENT = 64, MOST_THREADS = 1024, WAKE_CYCLES = 9000 };

/* What the threads of one call share. The first fault is kept. */
struct call {
  fractile_tensor *results;
  fractile_status status;
  const char *file, *message;
  int32_t line;
  int64_t values[2];
};

/* It lies just before the workspace that it describes. */
struct block {
  struct block *next;
  int64_t bytes;
  bool is_busy;
};

/* One thread's part in a call. */
struct worker {
  struct call *call;
  struct block *blocks;
  int threads;
};

static fractile_status fail(struct worker *w, fractile_status status,
                            const char *file, int32_t line, const char *message,
                            int64_t first, int64_t second) {
  OMP(omp critical(fractile_fault))
  if (w->call->status == FRACTILE_OK)
    *w->call = (struct call){w->call->results, status, file,
                             message,          line,   {first, second}};
  return status;
}

/* `bytes` times a size that is rounded up to whole blocks, or more than any
 * memory has. */
static int64_t times_blocks(int64_t bytes, int64_t size, int64_t block) {
  size = (size + block - 1) / block * block;
  return size > 0 && bytes > INT64_MAX / size ? INT64_MAX : bytes * size;
}

static void *allocate(int64_t bytes) {
  if (bytes < 0 || bytes > INT64_C(1) << 39 || (uint64_t)bytes > SIZE_MAX / 2)
    return NULL;
  return aligned_alloc(ALIGNMENT, (size_t)(bytes / ALIGNMENT + 1) * ALIGNMENT);
}

static void free_blocks(struct worker *w, bool busy_too) {
  for (struct block **link = &w->blocks; *link != NULL;) {
    struct block *block = *link;
    if (block->is_busy && !busy_too) {
      link = &block->next;
    } else {
      *link = block->next;
      free(block);
    }
  }
}

/* Gives 0 if there is no memory. */
static address acquire(struct worker *w, int64_t bytes) {
  struct block *best = NULL;
  for (struct block *block = w->blocks; block != NULL; block = block->next)
    if (!block->is_busy && block->bytes >= bytes &&
        (best == NULL || block->bytes < best->bytes))
      best = block;
  if (best == NULL) {
    free_blocks(w, false);
    best = bytes < INT64_MAX - ALIGNMENT ? allocate(bytes + ALIGNMENT) : NULL;
    if (best == NULL)
      return 0;
    *best = (struct block){w->blocks, bytes, false};
    w->blocks = best;
  }
  best->is_busy = true;
  return (address)best + ALIGNMENT;
}

static void release(address memory) {
  ((struct block *)(memory - ALIGNMENT))->is_busy = false;
}

static address new_result(struct worker *w, int number, int64_t bytes,
                          const int64_t *shape) {
  fractile_tensor *result = &w->call->results[number];
  memcpy(result->shape, shape, (size_t)result->rank * sizeof *shape);
  result->data = allocate(bytes);
  return (address)result->data;
}

/* Independent cells, cut into bands of rows and of columns. No result depends
 * on the cuts. */
struct grid {
  int64_t rows, columns, row_bands, column_bands;
};

struct part {
  int64_t top, bottom, left, right;
};

/* The costs are the cycles for each cell, and those that a part pays again for
 * each of its rows and columns. */
static struct grid cut_grid(const struct worker *w, int64_t rows,
                            int64_t columns, double cell, double row,
                            double column) {
  struct grid best = {rows, columns, rows > 0 && columns > 0, 1};
  /* Where cuts are free, several parts for each thread even out cells of
   * unequal cost. */
  const int64_t most =
      w->threads > 1 && row + column == 0 ? 4 * w->threads : w->threads;
  double least = INFINITY;
  for (int64_t down = 1; down <= most && down <= rows && columns > 0; ++down) {
    for (int64_t bands = 1; bands * down <= most && bands <= columns; ++bands) {
      const double height = (double)((rows + down - 1) / down),
                   width = (double)((columns + bands - 1) / bands);
      const double cycles = height * (width * cell + row) + width * column +
                            (down * bands > 1 ? WAKE_CYCLES : 0);
      if (cycles < least) {
        least = cycles;
        best = (struct grid){rows, columns, down, bands};
      }
    }
  }
  return best;
}

static int64_t edge_of(int64_t size, int64_t bands, int64_t band) {
  return size / bands * band + size % bands * band / bands;
}

static struct part part_of(const struct grid *grid, int64_t number) {
  const int64_t row = number / grid->column_bands,
                column = number % grid->column_bands;
  return (struct part){edge_of(grid->rows, grid->row_bands, row),
                       edge_of(grid->rows, grid->row_bands, row + 1),
                       edge_of(grid->columns, grid->column_bands, column),
                       edge_of(grid->columns, grid->column_bands, column + 1)};
}

/* Runs `task`, which names a `part` and the worker that is its `own`, for each
 * part of a grid. */
#define SHARE(cut, task)                                                           \
  do {                                                                             \
    const struct grid grid = cut;                                                  \
    const int64_t parts = grid.row_bands * grid.column_bands;                      \
    OMP(omp parallel for schedule(dynamic) num_threads(w->threads) if (parts > 1)) \
    for (int64_t number = 0; number < parts; ++number) {                           \
      const struct part part = part_of(&grid, number);                             \
      struct worker alone = {w->call, NULL, 1}, *own = parts > 1 ? &alone : w;     \
      task;                                                                        \
      free_blocks(&alone, true);                                                   \
    }                                                                              \
    fractile_status status;                                                        \
    OMP(omp critical(fractile_fault))                                              \
    status = w->call->status;                                                      \
    if (status != FRACTILE_OK)                                                     \
      return status;                                                               \
  } while (0)

static int threads_asked;

static void set_threads(int threads) {
  OMP(omp critical(fractile_threads))
  threads_asked = threads;
}

static int count_threads(void) {
  long threads = 1;
#ifdef _OPENMP
  const char *text = getenv("FRACTILE_NUM_THREADS");
  OMP(omp critical(fractile_threads))
  threads = threads_asked;
  if (threads < 1 && text != NULL)
    threads = strtol(text, NULL, 10);
  if (threads < 1)
    threads = omp_get_max_threads();
#endif
  return threads < MOST_THREADS ? (int)threads : MOST_THREADS;
}
