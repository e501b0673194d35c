/* A program as written for the first release. Never edit it: it must keep working as it is.
 * It holds the library to its option names, report keys and seeded chips too. */
#include "../check.h"
#include "puflab.h"
#include <string.h>

static uint64_t context, job, report;

static uint64_t result_of(int32_t started) {
    uint64_t result = 0;
    CHECK(started == PUFLAB_OK);
    CHECK(puflab_job_wait(context, job, -1, &result, &report) == PUFLAB_OK);
    return result;
}

static double number(const char *key) {
    double value = 0;
    CHECK(puflab_report_number(context, report, key, &value) == PUFLAB_OK);
    return value;
}

static uint64_t device(const char *name) {
    uint64_t opened = 0;
    CHECK(puflab_device_open(context, name, &opened) == PUFLAB_OK);
    return opened;
}

/* The responses to 64 fixed challenges, as the bits of one number. */
static uint64_t fingerprint(const char *name, uint64_t bits) {
    uint64_t words[64], print = 0;
    uint8_t responses[64];
    for (uint64_t row = 0; row < 64; row++) {
        words[row] = (row * 0x9E3779B97F4A7C15U) >> (64 - bits);
    }
    CHECK(puflab_device_evaluate_packed(context, device(name), words, 64, bits, responses, 64,
                                        NULL) == PUFLAB_OK);
    for (uint64_t row = 0; row < 64; row++) {
        print |= (uint64_t)responses[row] << row;
    }
    return print;
}

int main(void) {
    uint64_t store = 0, unused = 0;
    CHECK(puflab_context_create("threads=2,plugins=./plugin", &context) == PUFLAB_OK);
    CHECK(fingerprint("xor:k=4,seed=7", 64) == 0x1F355C5C1E3C3514U);

    const uint64_t crps = result_of(
        puflab_capture_start(context, device("arbiter"), 0, NULL, "crps=5k,seed=1", &job));
    const uint64_t clone = result_of(puflab_attack_start(context, &crps, 1, "lr", "seed=1", &job));
    result_of(puflab_predict_start(context, clone, crps, &job));
    CHECK(number("targets/0/accuracy") > 0.95);

    const uint64_t chip = device("loop:seed=1");
    CHECK(puflab_store_open(context, "fleet.db", "create=true", &store) == PUFLAB_OK);
    result_of(puflab_store_enroll_start(context, store, "door", chip, NULL, &job));
    CHECK(puflab_store_authenticate(context, store, "door", chip, &report) == PUFLAB_OK);
    CHECK(number("log_likelihood_ratio") > number("threshold"));
    CHECK(puflab_store_revoke(context, store, "door") == PUFLAB_OK);
    CHECK(puflab_store_authenticate(context, store, "door", chip, NULL) == PUFLAB_ERROR_REFUSED);

    char text[256];
    CHECK(fingerprint("tap:bit=15", 16) == 0xA5AD2D29696B4B4AU);
    CHECK(puflab_device_open(context, "tap:bit=16", &unused) == PUFLAB_ERROR_USAGE);
    CHECK(puflab_context_error(context, text, sizeof text, NULL) == PUFLAB_OK);
    CHECK(strstr(text, "no such bit") != NULL);
    puts("done");
}
