//! The order in which training samples are visited.

use puflab_sdk::random::SeededRng;
use rand::RngExt;

/// Visits every row once per pass, by a fresh stride each time. The rows are already shuffled,
/// so that mixes the batches as well as a stored permutation would.
pub struct Order {
    count: usize,
    left: usize,
    next: usize,
    stride: usize,
    rng: SeededRng,
}

impl Order {
    pub fn new(count: usize, rng: SeededRng) -> Self {
        Self { count, left: 0, next: 0, stride: 0, rng }
    }

    pub fn draw(&mut self, rows: &mut [usize]) {
        for row in rows {
            if self.left == 0 {
                self.left = self.count;
                self.next = self.rng.random_range(0..self.count);
                self.stride = self.rng.random_range(0..self.count);
                while !coprime(self.stride, self.count) {
                    self.stride += 1;
                }
            }
            *row = self.next;
            self.next += self.stride;
            self.next -= if self.next >= self.count { self.count } else { 0 };
            self.left -= 1;
        }
    }
}

fn coprime(a: usize, b: usize) -> bool {
    if b == 0 { a == 1 } else { coprime(b, a % b) }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_pass_visits_every_row_once() {
        for count in [1, 2, 360, 1009] {
            let mut order = Order::new(count, puflab_sdk::random::seeded("test", 1, 0));
            for _ in 0..5 {
                let mut rows = vec![0; count];
                order.draw(&mut rows);
                rows.sort_unstable();
                assert!(rows.into_iter().eq(0..count));
            }
        }
    }
}
