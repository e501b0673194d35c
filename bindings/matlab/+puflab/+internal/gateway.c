/* The one MEX file: [status, results...] = gateway('NAME', inputs...) calls puflab_NAME.
 * It uses only what MATLAB and Octave share. Text crosses as UTF-8 bytes. */
#include <mex.h>
#include <puflab.h>
#include <stdlib.h>
#include <string.h>

enum { MOST_RESULTS = 8, TILE = 1 << 16, KEPT_WORDS = 1 << 22 };

typedef struct {
    const mxArray **inputs, **inputs_end;
    int result_count;
    mxArray *results[MOST_RESULTS];
    mxArray *buffer;
    uint64_t capacity, needed;
    uint64_t rows, bits, repeats;
    /* Kept for the second try that a short buffer needs. */
    uint64_t *words;
} Call;

static uint64_t context;

static void require(int holds, const char *message) {
    if (!holds) {
        mexErrMsgIdAndTxt("puflab:usage", "%s", message);
        abort(); /* Never reached, though mex.h does not say so. */
    }
}

static const mxArray *take(Call *call) {
    require(call->inputs < call->inputs_end, "too few arguments");
    const mxArray *array = *call->inputs++;
    require(!mxIsSparse(array) && !mxIsComplex(array), "arrays must be full and real");
    return array;
}

static uint64_t take_number(Call *call) {
    const mxArray *array = take(call);
    require(mxIsNumeric(array) && mxGetNumberOfElements(array) == 1, "expected one number");
    if (mxGetClassID(array) == mxUINT64_CLASS) {
        return *(const uint64_t *)mxGetData(array);
    }
    const double value = mxGetScalar(array);
    require(value >= 0 && value < 0x1p53 && value == (double)(uint64_t)value,
            "expected a whole number, 0 or more");
    return (uint64_t)value;
}

static const void *take_array(Call *call, mxClassID kind, uint64_t *length) {
    const mxArray *array = take(call);
    require(mxGetClassID(array) == kind, "an array is of the wrong class");
    *length = mxGetNumberOfElements(array);
    return mxGetData(array);
}

static const char *take_text(Call *call) {
    uint64_t length = 0;
    const void *bytes = take_array(call, mxUINT8_CLASS, &length);
    char *text = mxCalloc(length + 1, 1);
    if (length > 0) {
        memcpy(text, bytes, length);
    }
    require(strlen(text) == length, "text holds a NUL character");
    return text;
}

/* Repeats x columns x count, which is C's order, followed by the number of columns. */
static const void *take_responses(Call *call, mxClassID kind, uint64_t *columns) {
    uint64_t length = 0;
    const void *responses = take_array(call, kind, &length);
    *columns = take_number(call);
    require(call->rows > 0 && *columns > 0, "a set needs challenges and responses");
    call->repeats = length / call->rows / *columns;
    require(call->repeats * call->rows * *columns == length, "responses and challenges differ");
    return responses;
}

static const uint8_t *take_matrix(Call *call) {
    const mxArray *matrix = take(call);
    require(mxIsLogical(matrix) && mxGetNumberOfDimensions(matrix) == 2 && mxGetN(matrix) > 0,
            "challenges must be a matrix with one in each row");
    call->rows = mxGetM(matrix);
    call->bits = mxGetN(matrix);
    return mxGetData(matrix);
}

/* Packs up to 64 columns of one tile of rows. Working down the columns lets it vectorise. */
#if defined(__x86_64__) && defined(__GLIBC__)
__attribute__((target_clones("avx2", "default")))
#endif
static void
pack_tile(const uint8_t *first, uint64_t stride, uint64_t columns, uint64_t rows,
          uint8_t *restrict packed) {
    static uint8_t zeros[TILE], planes[8][TILE];
    for (uint64_t plane = 0; plane < 8; plane++) {
        const uint8_t *in[8];
        for (uint64_t bit = 0; bit < 8; bit++) {
            in[bit] = 8 * plane + bit < columns ? first + (8 * plane + bit) * stride : zeros;
        }
        for (uint64_t row = 0; row < rows; row++) {
            uint8_t byte = 0;
            for (int bit = 7; bit >= 0; bit--) {
                byte = (uint8_t)(byte + byte + in[bit][row]);
            }
            planes[plane][row] = byte;
        }
    }
    for (uint64_t row = 0; row < rows; row++) {
        for (uint64_t plane = 0; plane < 8; plane++) {
            packed[8 * row + plane] = planes[plane][row];
        }
    }
}

/* MATLAB stores columns, so packing is also the transposition. Its machines are little-endian. */
static const uint64_t *take_words(Call *call) {
    /* Fresh pages would cost as much as the packing. */
    static uint64_t kept[KEPT_WORDS], tile[TILE];
    const uint8_t *matrix = take_matrix(call);
    const uint64_t rows = call->rows, width = (call->bits + 63) / 64;
    if (call->words) {
        return call->words;
    }
    call->words = rows * width <= KEPT_WORDS ? kept : mxMalloc(rows * width * sizeof(uint64_t));
    for (uint64_t top = 0; top < rows; top += TILE) {
        const uint64_t height = rows - top < TILE ? rows - top : TILE;
        for (uint64_t word = 0; word < width; word++) {
            uint64_t *out = width == 1 ? call->words + top : tile;
            pack_tile(matrix + 64 * word * rows + top, rows, call->bits - 64 * word, height,
                      (uint8_t *)out);
            for (uint64_t row = 0; width > 1 && row < height; row++) {
                call->words[(top + row) * width + word] = tile[row];
            }
        }
    }
    return call->words;
}

static const uint8_t *take_challenges(Call *call) {
    const uint64_t *words = take_words(call);
    const uint64_t rows = call->rows, bits = call->bits, width = (bits + 63) / 64;
    uint8_t *bytes = mxMalloc(rows * bits + 8);
    for (uint64_t row = 0; row < rows; row++) {
        for (uint64_t bit = 0; bit < bits; bit += 8) {
            /* Spreads eight bits over eight bytes. Any excess is overwritten by the next row. */
            const uint64_t byte = ((const uint8_t *)(words + row * width))[bit / 8];
            const uint64_t picked = (byte * 0x0101010101010101U) & 0x8040201008040201U;
            const uint64_t spread = ((picked + 0x7F7F7F7F7F7F7F7FU) >> 7) & 0x0101010101010101U;
            memcpy(bytes + row * bits + bit, &spread, sizeof spread);
        }
    }
    return bytes;
}

static void *give_number(Call *call, mxClassID kind) {
    call->results[call->result_count] = mxCreateNumericMatrix(1, 1, kind, mxREAL);
    return mxGetData(call->results[call->result_count++]);
}

static void *give_buffer(Call *call, mxClassID kind) {
    call->capacity = call->capacity < call->rows ? call->rows : call->capacity;
    const mwSize length = (mwSize)call->capacity;
    call->buffer = kind == mxLOGICAL_CLASS ? mxCreateLogicalMatrix(length, 1)
                                           : mxCreateNumericMatrix(length, 1, kind, mxREAL);
    call->results[call->result_count++] = call->buffer;
    return mxGetData(call->buffer);
}

static int32_t dispatch(const char *name, Call *call) {
    if (strcmp(name, "configure") == 0) {
        /* Even a failed call makes a context, with the defaults and the error's text. */
        const uint64_t old = context;
        const int32_t status = puflab_context_create(take_text(call), &context);
        puflab_context_free(old);
        return status;
    }
#include "calls.inc"
    require(0, "no such function");
    return PUFLAB_ERROR_USAGE;
}

static void release(void) { puflab_context_free(context); }

void mexFunction(int wanted, mxArray *results[], int given, const mxArray *inputs[]) {
    if (context == 0) {
        require(puflab_context_create(NULL, &context) == PUFLAB_OK, "cannot make a context");
        /* Threads and objects outlive a `clear all`, so this code must too. */
        mexLock();
        mexAtExit(release);
    }
    char name[64] = "";
    require(given > 0 && mxGetString(inputs[0], name, sizeof name) == 0, "expected a name");
    Call call = {.inputs_end = inputs + given, .needed = PUFLAB_MESSAGE_CAPACITY};
    int32_t status = PUFLAB_OK;
    do {
        call.inputs = inputs + 1;
        call.result_count = 0;
        call.capacity = call.needed;
        status = dispatch(name, &call);
    } while (status == PUFLAB_ERROR_SHORT_BUFFER && call.needed > call.capacity);
    if (call.buffer) {
        mxSetM(call.buffer, status == PUFLAB_OK ? (mwSize)call.needed : 0);
    }
    require(wanted <= call.result_count + 1, "too many results are asked for");
    results[0] = mxCreateDoubleScalar(status);
    for (int index = 1; index < wanted; index++) {
        results[index] = call.results[index - 1];
    }
}
