/*
 * The ABI of puflab's plugins. A plugin takes only status codes from puflab.h, and never links the
 * library. Made by cbindgen; `make headers` refreshes it.
 */

#ifndef PUFLAB_PLUGIN_H
#define PUFLAB_PLUGIN_H

#include "puflab.h"

struct PuflabPlugin;

/** The one symbol that a plugin exports. Any thread may call it, any number of times. */
#ifdef __cplusplus
extern "C"
#endif
#ifdef _WIN32
__declspec(dllexport)
#else
__attribute__((visibility("default")))
#endif
const struct PuflabPlugin *puflab_plugin_entry(void);

/**
 * The value of `PuflabPlugin.abi_version` that this header describes.
 */
#define PUFLAB_PLUGIN_ABI 1

/**
 * The run has found nothing yet.
 */
#define PUFLAB_RUN_SEARCHING 0

/**
 * The run is clearly above the baseline, and still gaining.
 */
#define PUFLAB_RUN_IMPROVING 1

/**
 * The run has converged or is stuck; the host steps it no further.
 */
#define PUFLAB_RUN_FINISHED 2

/**
 * What `puflab_plugin_entry` returns. It, its strings and its tables live as long as the process.
 */
typedef struct PuflabPlugin {
  /**
   * `PUFLAB_PLUGIN_ABI`. The host reads nothing else until this matches.
   */
  uint32_t abi_version;
  /**
   * Returns the table with this name, or null. Any thread may call it.
   */
  const void *(*find_table)(const char *name);
} PuflabPlugin;

/**
 * One `key=value` option. The host rejects keys that are not declared.
 */
typedef struct PuflabOption {
  const char *key;
  /**
   * Empty if the option is unset unless given.
   */
  const char *default_value;
  const char *help;
} PuflabOption;

/**
 * How an attack or driver presents itself. All text is UTF-8.
 */
typedef struct PuflabAbout {
  const char *name;
  const char *help;
  const struct PuflabOption *options;
  uint64_t option_count;
} PuflabAbout;

/**
 * Challenges take `(challenge_bits + 63) / 64` words each. Bit `i` is bit `i % 64` of word
 * `i / 64`, and spare bits are 0.
 */
typedef struct PuflabSamples {
  uint64_t count;
  const uint64_t *challenges;
  /**
   * `count` × `targets` values: the share of repeats that gave 1, or the mean raw value.
   * NaN where a target was not measured.
   */
  const float *responses;
} PuflabSamples;

/**
 * What an attack may learn from, in random order. The host keeps the test set to itself.
 * The arrays stay valid until the run is destroyed.
 */
typedef struct PuflabTrainingData {
  uint64_t challenge_bits;
  uint64_t targets;
  /**
   * Measurements behind each response.
   */
  uint64_t repeats;
  /**
   * 1 if responses are raw values, else 0.
   */
  uint64_t real_valued;
  struct PuflabSamples train;
  struct PuflabSamples validation;
} PuflabTrainingData;

/**
 * Takes bytes from the plugin, for the length of one call. Writes add up.
 *
 * A function that fails writes its reason to its `error` sink and returns a negative
 * `PUFLAB_ERROR_` code. On success it returns 0.
 */
typedef struct PuflabSink {
  void *state;
  void (*write)(void *state, const uint8_t *bytes, uint64_t length);
} PuflabSink;

typedef struct PuflabTask {
  const void *state;
  void (*call)(const void *state, uint64_t index);
} PuflabTask;

/**
 * The host's threads, lent for the length of one call.
 */
typedef struct PuflabThreads {
  uint64_t count;
  /**
   * Calls `task->call` once for each index below `tasks`, in parallel, and then returns.
   */
  void (*run)(const struct PuflabTask *task, uint64_t tasks);
} PuflabThreads;

/**
 * What one step did. The losses are mean cross-entropy in nats, or NaN if there is none.
 */
typedef struct PuflabStep {
  /**
   * Training samples seen in this step.
   */
  uint64_t samples;
  /**
   * Floating-point operations spent in this step, roughly. The race is fair in these, not in
   * seconds, so that a seed repeats it.
   */
  uint64_t work;
  double train_loss;
  /**
   * Of the model that `predict` and `export_onnx` would use now.
   */
  double validation_loss;
  double validation_accuracy;
  /**
   * A `PUFLAB_RUN_` value.
   */
  int32_t state;
} PuflabStep;

/**
 * One attack. Different runs may be used on different threads at once; one run is used by one
 * thread at a time.
 */
typedef struct PuflabAttack {
  struct PuflabAbout about;
  /**
   * Writes a line `PRIORITY OPTIONS` for each variant worth racing on this data, such as
   * `4 features=parity`. The host appends a variant's options to the user's, and shares out
   * work by priority. `automatic` is 1 when the user named no attack; write nothing to stay out.
   */
  int32_t (*variants)(const struct PuflabTrainingData *data,
                      const char *options,
                      int32_t automatic,
                      const struct PuflabSink *lines,
                      const struct PuflabSink *error);
  /**
   * Starts a run. `attempt` counts this variant's earlier runs.
   */
  int32_t (*create)(const struct PuflabTrainingData *data,
                    const char *options,
                    uint64_t seed,
                    uint64_t attempt,
                    void **run,
                    const struct PuflabSink *error);
  /**
   * Trains for about `work` operations.
   */
  int32_t (*step)(void *run,
                  uint64_t work,
                  const struct PuflabThreads *threads,
                  struct PuflabStep *report,
                  const struct PuflabSink *error);
  /**
   * Writes `count` × `targets` probabilities of response 1, from the best model so far.
   */
  int32_t (*predict)(void *run,
                     const uint64_t *challenges,
                     uint64_t count,
                     float *probabilities,
                     const struct PuflabSink *error);
  /**
   * Writes the best model so far as ONNX.
   */
  int32_t (*export_onnx)(void *run, const struct PuflabSink *onnx, const struct PuflabSink *error);
  void (*destroy)(void *run);
  /**
   * May be null. Writes what the best model suggests the PUF is, such as `a 4-XOR arbiter PUF`.
   */
  int32_t (*describe)(void *run, const struct PuflabSink *text, const struct PuflabSink *error);
} PuflabAttack;

/**
 * The table `"puflab.attack/1"`.
 */
typedef struct PuflabAttackTable {
  const struct PuflabAttack *attacks;
  uint64_t attack_count;
} PuflabAttackTable;

/**
 * The table `"puflab.model/1"`, which runs stored models. A model is used by one thread at a time.
 */
typedef struct PuflabModelTable {
  /**
   * Its name is the format that it runs, such as `onnx`.
   */
  struct PuflabAbout about;
  /**
   * `folder` is where the plugin's file is, for finding what was shipped beside it.
   */
  int32_t (*load)(const uint8_t *bytes,
                  uint64_t length,
                  const char *folder,
                  void **model,
                  uint64_t *challenge_bits,
                  uint64_t *targets,
                  const struct PuflabSink *error);
  /**
   * Writes `count` × `targets` probabilities of response 1.
   */
  int32_t (*predict)(void *model,
                     const uint64_t *challenges,
                     uint64_t count,
                     const struct PuflabThreads *threads,
                     float *probabilities,
                     const struct PuflabSink *error);
  void (*destroy)(void *model);
} PuflabModelTable;

#endif  /* PUFLAB_PLUGIN_H */
