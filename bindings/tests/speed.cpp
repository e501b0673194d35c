// Prints the best seconds of the C API and of puflab.hpp, for bench_bindings.py.
#include <puflab.hpp>

#include <algorithm>
#include <chrono>
#include <cstdio>

template <class Work> static void best(const char *name, int calls, Work work) {
    double least = 1e9;
    for (int round = 0; round < 25; round++) {
        const auto begun = std::chrono::steady_clock::now();
        for (int call = 0; call < calls; call++) {
            work();
        }
        const std::chrono::duration<double> spent = std::chrono::steady_clock::now() - begun;
        least = std::min(least, spent.count() / calls);
    }
    std::printf("%s\t%g\n", name, least);
}

int main() {
    puflab::configure("threads=1");
    puflab::Device puf("xor:k=4");
    const puflab::Bytes many = puf.capture("crps=1M").challenges();
    const puflab::Bytes one(many.begin(), many.begin() + 64);
    puflab::Bytes out(1000000);
    const uint64_t context = puflab::context();
    const auto from_c = [&](uint64_t count) {
        if (puflab_device_evaluate(context, puf.handle(), many.data(), count, 64, out.data(), count,
                                   nullptr) != PUFLAB_OK) {
            std::abort();
        }
    };
    best("C, a million", 1, [&] { from_c(1000000); });
    best("C++, a million", 1, [&] { puf.evaluate(many); });
    best("C, one", 5000, [&] { from_c(1); });
    best("C++, one", 5000, [&] { puf.evaluate(one); });
}
