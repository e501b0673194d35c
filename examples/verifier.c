/* A verifier: enrolls a simulated chip, then authenticates it and an impostor, message by message.
 *
 *     verifier STORE
 *
 * A real verifier replaces `ask` with its own transport, and gets the chip's id from there too. */

#include <puflab.h>

#include <stdio.h>
#include <stdlib.h>

static uint64_t context;

typedef struct {
    uint8_t bytes[PUFLAB_MESSAGE_CAPACITY];
    uint64_t length;
} Message;

static const char *last_error(void) {
    static char text[1024];
    return puflab_context_error(context, text, sizeof text, NULL) == 0 ? text : "unknown error";
}

static void check(int32_t status) {
    if (status != 0) {
        (void)fprintf(stderr, "verifier: %s\n", last_error());
        exit(EXIT_FAILURE);
    }
}

/* Sends one message to the chip, and waits for its reply. */
static void ask(uint64_t chip, const Message *message, Message *reply) {
    check(puflab_chip_exchange(context, chip, message->bytes, message->length, reply->bytes,
                               sizeof reply->bytes, &reply->length));
}

/* Returns 1 if the chip is the one enrolled as `id`, and 0 if it is turned away. */
static int authenticate(uint64_t store, const char *id, uint64_t chip) {
    const Message start = {{PUFLAB_MESSAGE_START}, 1};
    Message hello;
    Message request;
    Message answer;
    uint64_t attempt = 0;

    ask(chip, &start, &hello);
    int32_t status =
        puflab_store_begin(context, store, id, hello.bytes, hello.length, request.bytes,
                           sizeof request.bytes, &request.length, &attempt);
    if (status == 0) {
        ask(chip, &request, &answer);
        status =
            puflab_store_finish(context, store, id, attempt, answer.bytes, answer.length, NULL);
    }
    if (status != PUFLAB_ERROR_REFUSED) {
        check(status);
    }
    printf("%s: %s\n", id, status == 0 ? "accepted" : last_error());
    return status == 0;
}

/* In the factory. The library locks the chip once its model is on disk. */
static uint64_t make_chip(uint64_t store, const char *id, const char *device) {
    uint64_t chip = 0;
    uint64_t job = 0;
    uint64_t report = 0;
    double budget = 0;

    check(puflab_device_open(context, device, &chip));
    check(puflab_store_enroll_start(context, store, id, chip, NULL, &job));
    check(puflab_job_wait(context, job, -1, NULL, &report));
    check(puflab_report_number(context, report, "budget_authentications", &budget));
    printf("%s: enrolled for %.0f authentications\n", id, budget);
    check(puflab_report_free(context, report));
    check(puflab_job_free(context, job));
    return chip;
}

int main(int argc, char **argv) {
    if (argc != 2) {
        (void)fprintf(stderr, "usage: verifier STORE\n");
        return EXIT_FAILURE;
    }
    uint64_t store = 0;
    check(puflab_context_create(NULL, &context));
    check(puflab_store_open(context, argv[1], "create=true", &store));

    const uint64_t door = make_chip(store, "door", "loop:seed=1");
    const uint64_t meter = make_chip(store, "meter", "loop:seed=2");
    const int right = authenticate(store, "door", door) && !authenticate(store, "door", meter);

    check(puflab_device_free(context, door));
    check(puflab_device_free(context, meter));
    check(puflab_store_free(context, store));
    check(puflab_context_free(context));
    return right ? EXIT_SUCCESS : EXIT_FAILURE;
}
