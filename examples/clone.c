/* Simulates a XOR PUF, clones it, saves the clone as ONNX and scores it on fresh CRPs.
 *
 *   cc examples/clone.c -Iinclude -Ltarget/release -Wl,-rpath,"$PWD/target/release" -lpuflab
 *   ./a.out clone.onnx [DEVICE] [crps=N]
 */
#include <puflab.h>
#include <stdio.h>
#include <stdlib.h>

static uint64_t context;

static void check(int32_t status) {
    if (status != PUFLAB_OK) {
        char text[1024] = "";
        puflab_context_error(context, text, sizeof text, NULL);
        fprintf(stderr, "puflab error %d: %s\n", status, text);
        exit(EXIT_FAILURE);
    }
}

/* Waits for a job, showing its progress each second, and frees it. */
static void finish(uint64_t job, uint64_t *result, uint64_t *report) {
    int32_t status;
    while ((status = puflab_job_wait(context, job, 1000, result, report)) ==
           PUFLAB_ERROR_NOT_FINISHED) {
        char message[256] = "";
        puflab_job_message(context, job, message, sizeof message, NULL);
        fprintf(stderr, "%s\n", message);
    }
    check(status);
    check(puflab_job_free(context, job));
}

static uint64_t capture(uint64_t device, const char *options) {
    uint64_t job, crps;
    check(puflab_capture_start(context, device, 0, NULL, options, &job));
    finish(job, &crps, NULL);
    return crps;
}

int main(int argc, char **argv) {
    const char *path = argc > 1 ? argv[1] : "clone.onnx";
    const char *name = argc > 2 ? argv[2] : "xor:k=4,seed=7";
    const char *amount = argc > 3 ? argv[3] : "crps=100k";
    uint64_t device, job, clone, loaded, report;
    char verdict[32];
    double accuracy;

    check(puflab_context_create(NULL, &context));
    check(puflab_device_open(context, name, &device));
    uint64_t train = capture(device, amount);
    uint64_t fresh = capture(device, amount);

    check(puflab_attack_start(context, &train, 1, NULL, NULL, &job));
    finish(job, &clone, &report);
    check(puflab_report_text(context, report, "targets/0/verdict", verdict, sizeof verdict, NULL));
    check(puflab_report_free(context, report));
    check(puflab_model_write(context, clone, path));

    check(puflab_model_read(context, path, &loaded));
    check(puflab_predict_start(context, loaded, fresh, &job));
    finish(job, NULL, &report);
    check(puflab_report_number(context, report, "targets/0/accuracy", &accuracy));
    printf("%s: %s matches %.2f%% of fresh responses\n", verdict, path, 100 * accuracy);

    check(puflab_report_free(context, report));
    check(puflab_model_free(context, loaded));
    check(puflab_model_free(context, clone));
    check(puflab_crps_free(context, fresh));
    check(puflab_crps_free(context, train));
    check(puflab_device_free(context, device));
    check(puflab_context_free(context));
    return EXIT_SUCCESS;
}
