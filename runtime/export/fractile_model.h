/* The further types of an exported model, in version 1 of the ABI. */

#ifndef FRACTILE_MODEL_ABI_1_H
#define FRACTILE_MODEL_ABI_1_H

#ifndef FRACTILE_ABI_1_H
#include "fractile.h"
#endif

/* A mapped file of weights, which any number of sessions share. */
typedef struct fractile_weights fractile_weights;

/* The state of one use of a model, such as a key-value cache. */
typedef struct fractile_session fractile_session;

/* The type of the symbol "fractile_model", for programs that load models by
   path. The functions are those that the header declares by name. */
typedef struct {
  int32_t abi_version;
  fractile_status (*open)(const char *path, fractile_weights **weights);
  void (*close)(fractile_weights *weights);
  fractile_status (*start)(fractile_weights *weights,
                           fractile_session **session);
  void (*end)(fractile_session *session);
  /* `seconds` is null, or receives the time of each step. */
  fractile_status (*call)(fractile_session *session,
                          const fractile_tensor *arguments,
                          fractile_tensor *results, double *seconds);
  void (*reset)(fractile_session *session);
  const fractile_fault *(*fault)(void);
  void (*set_threads)(int threads);
} fractile_model_interface;

#endif /* FRACTILE_MODEL_ABI_1_H */
