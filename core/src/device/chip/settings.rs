//! What a chip keeps, for good, when it is locked.

use super::GateKey;
use crate::{Result, ensure, error};
use bytes::{Buf, BufMut};
use puflab_base::quantize::{Profile, Quantizer};

pub const MAX_ELEMENTS: usize = 1024;
/// The most response bits in one message.
pub const MAX_MESSAGE_BITS: usize = 8192;

const VERSION: u8 = 1;
const FIXED_BYTES: usize = 31;

/// Holds the gate key, so it has no `Debug`.
#[derive(Clone, PartialEq)]
pub struct LockSettings {
    pub elements: usize,
    pub fold: usize,
    pub quantizer: Quantizer,
    /// Bits that the verifier sends first. With none, the chip is never locked.
    pub proof_bits: usize,
    /// By how many the proof's right bits must outnumber its wrong ones.
    pub proof_threshold: usize,
    /// A proof bit is skipped if one of its counts is this close to a threshold.
    pub margin: usize,
    pub answer_bits: usize,
    /// Wrong proofs with a right tag after which the chip falls silent for good.
    pub strike_limit: usize,
    pub gate_key: GateKey,
}

impl LockSettings {
    pub fn profile(&self) -> Profile {
        Profile { q: self.quantizer.thresholds().len() + 1, fold: self.fold }
    }

    pub fn encode(&self) -> Vec<u8> {
        let mut bytes = vec![VERSION, self.profile().q as u8, self.fold as u8];
        let Self {
            elements, proof_bits, proof_threshold, margin, answer_bits, strike_limit, ..
        } = *self;
        for count in [elements, proof_bits, proof_threshold, margin, answer_bits, strike_limit] {
            bytes.put_u16_le(count as u16);
        }
        bytes.put_slice(&self.gate_key.0);
        self.quantizer.thresholds().iter().for_each(|&threshold| bytes.put_i16_le(threshold));
        bytes
    }

    pub fn decode(mut bytes: &[u8]) -> Result<Self> {
        ensure!(bytes.len() >= FIXED_BYTES, Input, "the lock settings are cut short");
        let version = bytes.get_u8();
        ensure!(version == VERSION, Input, "the lock settings have unknown version {version}");
        let profile = Profile::new(bytes.get_u8().into(), bytes.get_u8().into())
            .map_err(|cause| error!(Input, "in the lock settings, {cause}"))?;
        let [elements, proof_bits, proof_threshold, margin, answer_bits, strike_limit] =
            [(); 6].map(|()| usize::from(bytes.get_u16_le()));
        let mut gate_key = GateKey::default();
        bytes.copy_to_slice(&mut gate_key.0);
        let (q, whole) = (profile.q, bytes.len() == 2 * (profile.q - 1));
        ensure!(whole, Input, "the lock settings have the wrong length for q={q}");
        let quantizer = Quantizer::new((1..q).map(|_| bytes.get_i16_le()).collect())?;
        let sound = (1..=MAX_ELEMENTS).contains(&elements)
            && (1..=MAX_MESSAGE_BITS).contains(&answer_bits)
            && strike_limit > 0
            && proof_bits <= MAX_MESSAGE_BITS
            && (proof_bits.min(1)..=proof_bits).contains(&proof_threshold);
        ensure!(sound, Input, "a count in the lock settings is out of range");
        let fold = profile.fold;
        Ok(Self {
            elements,
            fold,
            quantizer,
            proof_bits,
            proof_threshold,
            margin,
            answer_bits,
            strike_limit,
            gate_key,
        })
    }
}
