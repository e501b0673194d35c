/* reload LIBRARY MODEL: loads the library, predicts and unloads it, a hundred times. */
#include "check.h"
#include <dlfcn.h>
#include <puflab.h>

#define CALL(name, ...)                                                                            \
    CHECK((__extension__(__typeof__(&(name))) dlsym(library, #name))(__VA_ARGS__) == 0)

int main(int argc, char **argv) {
    CHECK(argc == 3);
    for (int round = 0; round < 100; round++) {
        void *library = dlopen(argv[1], RTLD_NOW);
        CHECK(library != NULL);
        uint64_t context = 0, device = 0, model = 0, job = 0, crps = 0, report = 0;
        double accuracy = 0;
        CALL(puflab_context_create, NULL, &context);
        CALL(puflab_device_open, context, "arbiter", &device);
        CALL(puflab_capture_start, context, device, 0, NULL, "crps=500", &job);
        CALL(puflab_job_wait, context, job, -1, &crps, NULL);
        CALL(puflab_job_free, context, job);
        CALL(puflab_model_read, context, argv[2], &model);
        CALL(puflab_predict_start, context, model, crps, &job);
        CALL(puflab_job_wait, context, job, -1, NULL, &report);
        CALL(puflab_report_number, context, report, "targets/0/accuracy", &accuracy);
        CHECK(accuracy > 0.9);
        /* Every other round leaves its threads running, as a host that unloads in haste does. */
        if (round % 2 == 0) {
            CALL(puflab_job_free, context, job);
            CALL(puflab_model_free, context, model);
            CALL(puflab_device_free, context, device);
            CALL(puflab_context_free, context);
        }
        CHECK(dlclose(library) == 0);
    }
    puts("done");
}
