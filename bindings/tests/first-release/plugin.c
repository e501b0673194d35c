/* A driver as written for the first release. Never edit it: it must keep working as it is.
 * Its device answers with the one challenge bit that its option names. */
#include "puflab_plugin.h"
#include <stdlib.h>
#include <string.h>

static int32_t open_tap(const char *const *values, const PuflabFiles *files, void **device,
                        PuflabShape *shape, const PuflabSink *error) {
    (void)files;
    const unsigned long bit = strtoul(values[0], NULL, 10);
    unsigned long *kept = bit < 16 ? malloc(sizeof bit) : NULL;
    if (!kept) {
        error->write(error->state, (const uint8_t *)"no such bit", 11);
        return PUFLAB_ERROR_USAGE;
    }
    *kept = bit;
    *device = kept;
    *shape = (PuflabShape){16, 1, 0};
    return PUFLAB_OK;
}

static int32_t evaluate(void *device, const uint64_t *challenges, uint64_t count,
                        uint8_t *responses, const PuflabSink *error) {
    (void)error;
    for (uint64_t row = 0; row < count; row++) {
        responses[row] = (challenges[row] >> *(unsigned long *)device) & 1U;
    }
    return PUFLAB_OK;
}

static const void *find_table(const char *name) {
    static const PuflabOption option = {"bit", "0", "the bit to answer with"};
    static const PuflabDriverTable driver = {
        {"tap", "answers with one challenge bit", &option, 1}, open_tap, evaluate, NULL, free};
    return strcmp(name, "puflab.driver/1") == 0 ? &driver : NULL;
}

const PuflabPlugin *puflab_plugin_entry(void) {
    static const PuflabPlugin plugin = {PUFLAB_PLUGIN_ABI, find_table};
    return &plugin;
}
