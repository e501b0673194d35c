//! The protocol's two uses of one ChaCha8 core: challenges from nonces, and message tags.

use super::keystream;
use fearless_simd::Level;
use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;

/// Who answers the challenges. The value is the stream's domain.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Direction {
    Proof = 0x10,
    Answer = 0x11,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Nonces {
    pub chip: [u8; 12],
    pub verifier: [u8; 16],
}

/// The key, a counter that starts at `domain << 24`, and the nonce.
fn start(secret: &[u8; 16], input: &[u8], chip_nonce: &[u8; 12], domain: u8) -> [u8; 48] {
    let mut start = [0; 48];
    start[..16].copy_from_slice(secret);
    start[16..][..input.len()].copy_from_slice(input);
    start[35] = domain;
    start[36..].copy_from_slice(chip_nonce);
    start
}

/// The block function of RFC 8439 with 8 rounds.
fn chacha(start: &[u8; 48]) -> ChaCha8Rng {
    let key = std::array::from_fn(|index| start[index]);
    // The library reads the last four words as a 64-bit counter and a 64-bit stream number.
    let tail = u128::from_le_bytes(std::array::from_fn(|index| start[32 + index]));
    let mut rng = ChaCha8Rng::from_seed(key);
    rng.set_stream((tail >> 64) as u64);
    rng.set_word_pos(u128::from(tail as u64) * 16);
    rng
}

impl Nonces {
    /// The first `count` packed challenges of one direction.
    pub fn challenges(&self, direction: Direction, elements: usize, count: usize) -> Vec<u64> {
        let stride = elements.div_ceil(64);
        // Every path gives the same words, so a bad `PUFLAB_SIMD` need not stop a verifier.
        let level = puflab_base::simd::chosen().map_or(Level::baseline(), |(_, level)| level);
        let start = start(&[0; 16], &self.verifier, &self.chip, direction as u8);
        let mut words = keystream::words(level, &start, count * stride);
        if !elements.is_multiple_of(64) {
            let mask = puflab_base::challenges::last_word_mask(elements);
            words.chunks_exact_mut(stride).for_each(|challenge| challenge[stride - 1] &= mask);
        }
        words
    }
}

/// Keeps strangers from spending a chip's budget or probing a verdict. It proves nothing of the
/// silicon: every error rate holds against someone who has it.
#[derive(Clone, Copy, Default, PartialEq)]
pub struct GateKey(pub [u8; 16]);

impl GateKey {
    /// A cascade over 16-byte pieces, which is sound since each kind of message has one length.
    pub fn tag(&self, kind: u8, nonces: &Nonces, bits: &[u8]) -> [u8; 8] {
        let mut state = self.0;
        for piece in [&nonces.verifier[..]].into_iter().chain(bits.chunks(16)) {
            chacha(&start(&state, piece, &nonces.chip, kind)).fill_bytes(&mut state);
        }
        std::array::from_fn(|index| state[index])
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_vector_path_gives_the_librarys_stream() {
        let start = start(&[7; 16], b"sixteen bytes in", b"twelve bytes", 0x11);
        for (name, level) in puflab_base::simd::available() {
            for count in [0, 1, 127, 128, 129, 5000] {
                let mut library = chacha(&start);
                let expected: Vec<_> = (0..count).map(|_| library.next_u64()).collect();
                assert!(keystream::words(level, &start, count) == expected, "{name}, {count}");
            }
        }
    }
}
