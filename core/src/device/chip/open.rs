//! The open interface for chips that have none of their own.

use super::Chip;
use super::wire::{self, OpenRequest, Refusal};
use crate::{ChallengeSlice, Result};

/// Answers from raw counts an open request that an unlocked chip has just refused.
pub fn serve_open_request(
    chip: &mut dyn Chip,
    message: &[u8],
    reply: &[u8],
) -> Result<Option<Vec<u8>>> {
    if message.first() != Some(&wire::OPEN_REQUEST)
        || Refusal::read(reply) != Some(Refusal::NotLocked)
    {
        return Ok(None);
    }
    let elements = chip.status()?.elements;
    let Some(request) = OpenRequest::read(message, elements) else { return Ok(None) };
    let challenges = ChallengeSlice::new(elements, &request.challenges)?;
    let mut counts = vec![0; challenges.len()];
    chip.measure(challenges, &mut counts)?;
    let bits = counts.chunks_exact(request.fold).map(|counts| request.quantizer.folded_bit(counts));
    Ok(Some(wire::open_answer(&bits.collect::<Vec<_>>())))
}
