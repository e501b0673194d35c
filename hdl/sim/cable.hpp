// One direction of the cable, which can drop, corrupt or double whole frames.
#pragma once

#include <cstdint>
#include <deque>
#include <random>
#include <vector>

class Cable {
  public:
    std::deque<uint8_t> arrived;

    Cable(double fault_rate, uint64_t seed) : is_faulty(fault_rate), random(seed) {}

    void send(uint8_t byte) {
        frame.push_back(byte);
        if (byte != 0)
            return;
        const int copies = is_faulty(random) ? damage() : 1;
        for (int copy = 0; copy < copies; copy++)
            arrived.insert(arrived.end(), frame.begin(), frame.end());
        frame.clear();
    }

  private:
    std::bernoulli_distribution is_faulty;
    std::mt19937_64 random;
    std::vector<uint8_t> frame;

    // Gives the number of copies that arrive. A single one has a flipped bit.
    int damage() {
        const int copies = random() % 3;
        if (copies == 1)
            frame[random() % frame.size()] ^= 1 << random() % 8;
        return copies;
    }
};
