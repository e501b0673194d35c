/*
 * A puflab driver in plain C. Copy this file, and replace the pretend board with your own.
 *
 *     cc -shared -fPIC -I PREFIX/include myboard.c -o libmyboard.so
 *     puflab plugins check libmyboard.so
 *     PUFLAB_PLUGIN_PATH=$PWD puflab capture myboard:seed=2 --crps 5000 -o run.npz
 */
#include <puflab_plugin.h>
#include <stdlib.h>
#include <string.h>

enum { STAGES = 64 };

/* What one open device needs: for a real board, perhaps a file descriptor. */
typedef struct {
    int delays[STAGES];
} Board;

/* `board_open` gets their values in this order. */
static const PuflabOption OPTIONS[] = {{"seed", "1", "picks the pretend chip"}};

static int32_t fail(const PuflabSink *error, int32_t status, const char *reason) {
    error->write(error->state, (const uint8_t *)reason, strlen(reason));
    return status;
}

static int32_t board_open(const char *const *values, const PuflabFiles *files, void **device,
                          PuflabShape *shape, const PuflabSink *error) {
    (void)files;
    char *end = NULL;
    uint64_t random = strtoull(values[0], &end, 10);
    if (*end != '\0')
        return fail(error, PUFLAB_ERROR_USAGE, "option 'seed' must be a whole number");
    Board *board = malloc(sizeof *board);
    if (board == NULL)
        return fail(error, PUFLAB_ERROR_DEVICE, "out of memory");
    for (int stage = 0; stage < STAGES; stage++) {
        random = random * 6364136223846793005u + 1442695040888963407u;
        board->delays[stage] = (int)(random >> 54) - 512;
    }
    *device = board;
    *shape = (PuflabShape){.challenge_bits = STAGES, .columns = 1, .real_valued = 0};
    return PUFLAB_OK;
}

/* A 64-bit challenge is one word, with stage 0 in its lowest bit. */
static int32_t board_evaluate(void *device, const uint64_t *challenges, uint64_t count,
                              uint8_t *responses, const PuflabSink *error) {
    (void)error;
    const Board *board = device;
    for (uint64_t row = 0; row < count; row++) {
        int lead = 0;
        for (int stage = 0; stage < STAGES; stage++)
            lead = (challenges[row] >> stage & 1 ? -lead : lead) + board->delays[stage];
        responses[row] = lead > 0;
    }
    return PUFLAB_OK;
}

static const PuflabDriverTable DRIVER = {
    .about = {"myboard", "a pretend arbiter PUF", OPTIONS, sizeof OPTIONS / sizeof *OPTIONS},
    .open = board_open,
    .evaluate = board_evaluate,
    .close = free,
};

static const void *find_table(const char *name) {
    return strcmp(name, "puflab.driver/1") == 0 ? &DRIVER : NULL;
}

const PuflabPlugin *puflab_plugin_entry(void) {
    static const PuflabPlugin plugin = {PUFLAB_PLUGIN_ABI, find_table};
    return &plugin;
}
