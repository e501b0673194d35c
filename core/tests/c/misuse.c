/* Misuses the C API in the ways that callers do. Each must give its own error, and no crash. */
#include <puflab.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static uint64_t context;

static void expect(int line, int32_t status, int32_t wanted, const char *reason) {
    char text[512] = "";
    puflab_context_error(context, text, sizeof text, NULL);
    if (status != wanted || !strstr(text, reason)) {
        fprintf(stderr, "line %d: status %d, text '%s'\n", line, status, text);
        exit(EXIT_FAILURE);
    }
}
#define FAILS(call, kind, reason) expect(__LINE__, call, PUFLAB_ERROR_##kind, reason)
#define WORKS(call) expect(__LINE__, call, PUFLAB_OK, "")
#define HOLDS(condition) WORKS(!(condition))

static void contexts(void) {
    char text[4];
    uint64_t needed = 0;
    FAILS(puflab_context_create(NULL, NULL), NULL_POINTER, "");
    FAILS(puflab_context_create("thread=2", &context), USAGE, "");
    FAILS(puflab_context_error(context, text, sizeof text, &needed), SHORT_BUFFER, "'thread'");
    HOLDS(needed > sizeof text);
    WORKS(puflab_context_free(context));
    FAILS(puflab_context_free(context), BAD_HANDLE, "");
    FAILS(puflab_device_open(context, "xor", &needed), BAD_HANDLE, "");
    WORKS(puflab_context_create("threads=2", &context));
}

static void devices(void) {
    uint8_t challenges[2][8] = {{0}}, responses[2] = {7, 7};
    uint64_t device, needed = 0, word = 256;
    double weights[9] = {0, 0, 0, 0, 0, 0, 0, 1, 0.5}, copy[9];
    FAILS(puflab_device_open(context, NULL, &device), NULL_POINTER, "name is a null pointer");
    FAILS(puflab_device_open(context, "xor", NULL), NULL_POINTER, "device is a null pointer");
    FAILS(puflab_device_open(context, "\xff", &device), USAGE, "not UTF-8");
    WORKS(puflab_device_open(context, "arbiter:n=8", &device));

    FAILS(puflab_device_evaluate(context, device, NULL, 2, 8, responses, 2, NULL), NULL_POINTER,
          "challenges");
    FAILS(puflab_device_evaluate(context, device, *challenges, 2, 8, NULL, 2, NULL), NULL_POINTER,
          "responses");
    FAILS(puflab_device_evaluate(context, device, *challenges, 2, 8, responses, 1, &needed),
          SHORT_BUFFER, "holds 1 and needs 2");
    HOLDS(needed == 2 && responses[0] == 7);
    FAILS(puflab_device_evaluate(context, device, *challenges, 1, 16, responses, 2, NULL), INPUT,
          "the device takes 8");
    FAILS(puflab_device_evaluate(context, device, *challenges, UINT64_MAX, 8, responses, 2, NULL),
          USAGE, "cannot have");
    FAILS(puflab_device_evaluate_packed(context, device, &word, 1, 8, responses, 2, NULL), INPUT,
          "past its 8 bits");
    WORKS(puflab_device_evaluate(context, device, NULL, 0, 8, NULL, 0, NULL));
    challenges[1][7] = 255;
    FAILS(puflab_device_evaluate(context, device, *challenges, 2, 8, responses, 2, NULL), INPUT,
          "bit 7 of challenge 1 is -1");

    FAILS(puflab_device_set_weights(context, device, 0, weights, 8), USAGE, "takes 9 weights");
    FAILS(puflab_device_set_weights(context, device, 1, weights, 9), USAGE, "no chain 1");
    WORKS(puflab_device_set_weights(context, device, 0, weights, 9));
    WORKS(puflab_device_get_weights(context, device, 0, copy, 9, NULL));
    challenges[1][7] = 1;
    WORKS(puflab_device_evaluate(context, device, *challenges, 2, 8, responses, 2, NULL));
    HOLDS(copy[8] == 0.5 && responses[0] == 0 && responses[1] == 1);

    FAILS(puflab_model_free(context, device), BAD_HANDLE, "is a device, not a model");
    WORKS(puflab_device_free(context, device));
    FAILS(puflab_device_free(context, device), BAD_HANDLE, "already freed");
    FAILS(puflab_device_shape(context, device, NULL, NULL), BAD_HANDLE, "already freed");
    FAILS(puflab_device_shape(context, 0, NULL, NULL), BAD_HANDLE, "never made");
}

static void jobs(void) {
    uint64_t device, job, crps, report;
    int32_t finished = 1;
    double number = 0;
    WORKS(puflab_device_open(context, "xor:k=12", &device));
    WORKS(puflab_capture_start(context, device, 0, NULL, "crps=many", &job));
    FAILS(puflab_job_wait(context, job, -1, &crps, NULL), USAGE, "crps=many");
    WORKS(puflab_job_free(context, job));

    /* A job keeps what it uses, whatever the caller frees. */
    WORKS(puflab_capture_start(context, device, 0, NULL, "crps=200k", &job));
    WORKS(puflab_device_free(context, device));
    WORKS(puflab_job_wait(context, job, -1, &crps, &report));
    WORKS(puflab_job_free(context, job));
    WORKS(puflab_report_number(context, report, "crps", &number));
    HOLDS(number == 200000);
    FAILS(puflab_report_number(context, report, "crps/0", &number), USAGE, "nothing at 'crps/0'");
    FAILS(puflab_report_number(context, report, "device", &number), USAGE, "not a number");
    WORKS(puflab_report_free(context, report));

    WORKS(puflab_attack_start(context, &crps, 1, NULL, NULL, &job));
    FAILS(puflab_job_wait(context, job, 10, NULL, NULL), NOT_FINISHED, "still running");
    WORKS(puflab_job_poll(context, job, &finished, NULL));
    HOLDS(!finished);
    WORKS(puflab_job_cancel(context, job));
    FAILS(puflab_job_wait(context, job, -1, NULL, NULL), CANCELLED, "cancelled");
    WORKS(puflab_job_free(context, job));

    /* Freeing a running job cancels it. */
    WORKS(puflab_attack_start(context, &crps, 1, NULL, NULL, &job));
    WORKS(puflab_crps_free(context, crps));
    WORKS(puflab_job_free(context, job));
    FAILS(puflab_attack_start(context, &crps, 1, NULL, NULL, &job), BAD_HANDLE, "already freed");
}

static void data(void) {
    const uint8_t challenges[2][3] = {{0, 1, 1}, {1, 0, 0}}, responses[2] = {1, 2};
    uint8_t copy[2][3];
    uint64_t crps, model;
    FAILS(puflab_crps_create(context, *challenges, 2, 3, responses, 1, 1, &crps), INPUT,
          "challenge 1 is not 0 or 1");
    FAILS(puflab_crps_create(context, *challenges, 2, 0, responses, 1, 1, &crps), INPUT, "0 bits");
    WORKS(puflab_crps_create(context, *challenges, 2, 3, *challenges, 3, 1, &crps));
    WORKS(puflab_crps_challenges(context, crps, *copy, sizeof copy, NULL));
    HOLDS(memcmp(copy, challenges, sizeof copy) == 0);
    WORKS(puflab_crps_free(context, crps));
    FAILS(puflab_model_read(context, "no-such.onnx", &model), IO, "no-such.onnx");
}

int main(void) {
    contexts();
    devices();
    jobs();
    data();
    WORKS(puflab_context_free(context));
    return EXIT_SUCCESS;
}
