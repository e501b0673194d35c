// A test bench: clones a XOR PUF, then enrolls a loop PUF and authenticates it and an impostor.
#include <puflab.hpp>

#include <iostream>

int main(int argc, char **argv) try {
    puflab::Device puf("xor:k=2,seed=7");
    const auto [clone, report] = puflab::attack(puf.capture("crps=20k,seed=1"), "product:k=2");
    const double accuracy =
        clone.score(puf.capture("crps=10k,seed=2")).number("targets/0/accuracy");
    std::cout << report.text("targets/0/verdict") << ": " << 100 * accuracy
              << "% of fresh responses\n";

    puflab::Store store(argc > 1 ? argv[1] : "fleet.db", "create=true");
    puflab::Device door("loop:seed=1");
    puflab::Device meter("loop:seed=2");
    store.enroll("door", door);
    store.enroll("meter", meter);
    std::cout << "door: " << (store.authenticate("door", door) ? "accepted" : "rejected") << '\n';
    std::cout << "impostor: " << (store.authenticate("door", meter) ? "accepted" : "rejected")
              << '\n';
} catch (const puflab::Error &error) {
    std::cerr << "puflab: " << error.what() << '\n';
    return 1;
}
