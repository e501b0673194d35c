//! Anything that answers challenges.

pub mod chip;
pub mod loop_chip;

use crate::{ChallengeSlice, Result, bail};
use std::any::Any;

/// Callers check the challenge length and size `out` to one value per challenge and column.
pub trait Device: Any + Send {
    fn challenge_bits(&self) -> usize;

    /// Responses to each challenge.
    fn columns(&self) -> usize {
        1
    }

    /// Whether the device gives raw measurements, not bits, as its responses.
    fn is_real_valued(&self) -> bool {
        false
    }

    /// Measures each challenge once, and writes 0 or 1.
    fn evaluate(&mut self, challenges: ChallengeSlice, out: &mut [u8]) -> Result<()>;

    /// Measures each challenge once, before any quantizer.
    fn measure_raw(&mut self, _challenges: ChallengeSlice, _out: &mut [f64]) -> Result<()> {
        bail!(Usage, "this device gives no raw measurements")
    }

    /// The interface of a chip that can be enrolled and authenticated.
    fn chip(&mut self) -> Option<&mut dyn chip::Chip> {
        None
    }
}
