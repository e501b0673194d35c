// The DPI functions that bench.sv imports. An exception must not unwind through the simulator, so
// each is noexcept, and a failure ends the run with its message.
#include <puflab.hpp>

using puflab::Device;

extern "C" {

void *golden_open(const char *name) noexcept { return new Device(name); }

double golden_weight(void *puf, int stage) noexcept {
    return static_cast<Device *>(puf)->weights(0).at(stage);
}

// Bit i of a SystemVerilog vector is bit i of a packed challenge.
uint8_t golden_response(void *puf, unsigned long long challenge) noexcept {
    return static_cast<Device *>(puf)->evaluate_packed({challenge}).at(0);
}

void golden_close(void *puf) noexcept { delete static_cast<Device *>(puf); }
}
