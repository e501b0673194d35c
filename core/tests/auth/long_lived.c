/* Holds a store open for each argument. For each line of input it uses them, in a forked child
 * and in itself at once. */
#include "puflab.h"

#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

enum { STORES = 2, CALLS = 50 };

static void check(int holds) {
    if (!holds) {
        abort();
    }
}

static void use(uint64_t context, const uint64_t *stores) {
    for (int call = 0; call < CALLS; call++) {
        check(puflab_store_revoke(context, stores[call % STORES], "unknown") == PUFLAB_ERROR_USAGE);
    }
}

static void close_all(uint64_t context, const uint64_t *stores) {
    for (int index = 0; index < STORES; index++) {
        check(puflab_store_free(context, stores[index]) == PUFLAB_OK);
    }
}

int main(int argc, char **argv) {
    uint64_t context = 0;
    uint64_t stores[STORES] = {0};
    check(argc == 1 + STORES && puflab_context_create(NULL, &context) == PUFLAB_OK);
    for (int index = 0; index < STORES; index++) {
        check(puflab_store_open(context, argv[1 + index], "create=true", &stores[index]) == 0);
    }
    do {
        int status = 1;
        const pid_t child = fork();
        use(context, stores);
        if (child == 0) {
            close_all(context, stores);
            _exit(EXIT_SUCCESS);
        }
        check(waitpid(child, &status, 0) == child && status == 0);
        use(context, stores);
        check(puts("served") >= 0 && fflush(stdout) == 0);
    } while (getchar() != EOF);
    close_all(context, stores);
    return puflab_context_free(context);
}
