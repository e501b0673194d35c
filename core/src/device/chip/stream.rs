//! The protocol's two uses of one ChaCha8 core: challenges from nonces, and message tags.

use rand::{Rng, RngExt, SeedableRng};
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

/// The block function of RFC 8439 with 8 rounds, its counter starting at `domain << 24`.
fn chacha(secret: &[u8; 16], input: &[u8], chip_nonce: &[u8; 12], domain: u8) -> ChaCha8Rng {
    let mut key = [0; 32];
    key[..16].copy_from_slice(secret);
    key[16..][..input.len()].copy_from_slice(input);
    let mut tail = [0; 16];
    tail[3] = domain;
    tail[4..].copy_from_slice(chip_nonce);
    // The library reads the last four words as a 64-bit counter and a 64-bit stream number.
    let tail = u128::from_le_bytes(tail);
    let mut rng = ChaCha8Rng::from_seed(key);
    rng.set_stream((tail >> 64) as u64);
    rng.set_word_pos(u128::from(tail as u64) * 16);
    rng
}

impl Nonces {
    /// The first `count` packed challenges of one direction.
    pub fn challenges(&self, direction: Direction, elements: usize, count: usize) -> Vec<u64> {
        let stride = elements.div_ceil(64);
        let mut words = vec![0; count * stride];
        chacha(&[0; 16], &self.verifier, &self.chip, direction as u8).fill(&mut words[..]);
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
            chacha(&state, piece, &nonces.chip, kind).fill_bytes(&mut state);
        }
        std::array::from_fn(|index| state[index])
    }
}
