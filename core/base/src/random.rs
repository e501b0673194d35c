//! Seeded randomness that is the same on every CPU. Not for secrets.

use rand::SeedableRng;
pub use rand::rngs::Xoshiro256PlusPlus as BulkRng;
pub use rand_chacha::ChaCha8Rng as SeededRng;

/// A generator for one `purpose`, so that equal seeds for, say, a chip and its challenges are
/// still independent. `stream` numbers the pieces of parallel work.
pub fn seeded(purpose: &str, seed: u64, stream: u64) -> SeededRng {
    let mut key = [0; 32];
    key[..8].copy_from_slice(&seed.to_le_bytes());
    key[8..][..purpose.len()].copy_from_slice(purpose.as_bytes());
    let mut rng = SeededRng::from_seed(key);
    rng.set_stream(stream);
    rng
}

/// As [`seeded`], for challenges and noise, where ChaCha would cost more than the simulation.
pub fn bulk(purpose: &str, seed: u64, stream: u64) -> BulkRng {
    BulkRng::from_rng(&mut seeded(purpose, seed, stream))
}

/// A seed that differs on every call and every run.
pub fn fresh_seed() -> u64 {
    rand::random()
}
