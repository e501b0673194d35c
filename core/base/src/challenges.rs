//! Bit-packed challenges.
//!
//! A challenge of `n` bits takes `ceil(n / 64)` words. Bit `i`, counted from the left of a
//! written challenge, is bit `i % 64` of word `i / 64`. Bits past `n` are zero.

use crate::{Result, ensure, error};
use fearless_simd::{dispatch, i8x64, prelude::*};
use rand::RngExt;
use std::array::from_fn;
use std::ops::Range;

/// Room for a folded challenge of 64 sub-challenges with 1,024 bits each.
pub const MAX_CHALLENGE_BITS: usize = 65_536;

/// The mask of the bits in use in the last word of a `bits`-bit challenge.
#[inline]
pub const fn last_word_mask(bits: usize) -> u64 {
    u64::MAX >> (bits.wrapping_neg() % 64)
}

#[inline]
pub fn bit(challenge: &[u64], index: usize) -> bool {
    challenge[index / 64] >> (index % 64) & 1 == 1
}

fn check_length(bits: usize) -> Result<()> {
    let fits = (1..=MAX_CHALLENGE_BITS).contains(&bits);
    ensure!(fits, Input, "challenges have {bits} bits; the range is 1 to {MAX_CHALLENGE_BITS}");
    Ok(())
}

/// Borrowed challenges of one length.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ChallengeSlice<'a> {
    bits: usize,
    words: &'a [u64],
}

impl<'a> ChallengeSlice<'a> {
    /// Checks the length, and that no bit past it is set.
    pub fn new(bits: usize, words: &'a [u64]) -> Result<Self> {
        check_length(bits)?;
        let (stride, count) = (bits.div_ceil(64), words.len());
        let whole = count.is_multiple_of(stride);
        ensure!(whole, Input, "{count} words are not whole challenges of {stride} words");
        let slice = Self { bits, words };
        let spare = !last_word_mask(bits);
        if spare != 0
            && let Some(index) = slice.iter().position(|row| row[stride - 1] & spare != 0)
        {
            return Err(error!(Input, "challenge {index} has a bit set past its {bits} bits"));
        }
        Ok(slice)
    }

    /// For words that have been through [`Self::new`] before, and are too many to look at again.
    pub fn already_checked(bits: usize, words: &'a [u64]) -> Self {
        Self { bits, words }
    }

    #[inline]
    pub fn bits(self) -> usize {
        self.bits
    }

    /// Words per challenge.
    #[inline]
    pub fn stride(self) -> usize {
        self.bits.div_ceil(64)
    }

    #[inline]
    pub fn len(self) -> usize {
        self.words.len() / self.stride()
    }

    #[inline]
    pub fn is_empty(self) -> bool {
        self.words.is_empty()
    }

    #[inline]
    pub fn words(self) -> &'a [u64] {
        self.words
    }

    #[inline]
    pub fn get(self, index: usize) -> &'a [u64] {
        &self.words[index * self.stride()..][..self.stride()]
    }

    #[inline]
    pub fn iter(self) -> std::slice::ChunksExact<'a, u64> {
        self.words.chunks_exact(self.stride())
    }

    #[inline]
    pub fn range(self, range: Range<usize>) -> Self {
        let stride = self.stride();
        Self { bits: self.bits, words: &self.words[range.start * stride..range.end * stride] }
    }

    /// Consecutive runs of at most `size` challenges.
    pub fn chunks(self, size: usize) -> impl ExactSizeIterator<Item = Self> {
        self.words.chunks(size * self.stride()).map(move |words| Self { bits: self.bits, words })
    }

    /// Writes `zero` or `one` for each bit, one challenge after another.
    pub fn unpack<T: Copy>(self, zero: T, one: T, out: &mut [T]) {
        assert_eq!(out.len(), self.len() * self.bits);
        let fours: [[T; 4]; 16] =
            from_fn(|nibble| from_fn(|index| if nibble >> index & 1 == 1 { one } else { zero }));
        for (challenge, row) in self.iter().zip(out.chunks_exact_mut(self.bits)) {
            let (eights, rest) = row.as_chunks_mut::<8>();
            for (word, eights) in challenge.iter().zip(eights.chunks_mut(8)) {
                for (byte, eight) in word.to_le_bytes().into_iter().zip(eights) {
                    eight[..4].copy_from_slice(&fours[usize::from(byte & 15)]);
                    eight[4..].copy_from_slice(&fours[usize::from(byte >> 4)]);
                }
            }
            for (index, value) in (self.bits / 8 * 8..).zip(rest) {
                *value = if bit(challenge, index) { one } else { zero };
            }
        }
    }

    pub fn to_challenges(self) -> Challenges {
        Challenges { bits: self.bits, words: self.words.to_vec() }
    }
}

/// Owned challenges of one length.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Challenges {
    bits: usize,
    words: Vec<u64>,
}

impl Challenges {
    pub fn new(bits: usize) -> Result<Self> {
        Self::from_words(bits, Vec::new())
    }

    pub fn from_words(bits: usize, words: Vec<u64>) -> Result<Self> {
        ChallengeSlice::new(bits, &words)?;
        Ok(Self { bits, words })
    }

    /// Uniformly random challenges.
    pub fn random(bits: usize, count: usize, rng: &mut impl rand::Rng) -> Result<Self> {
        let mut challenges = Self::new(bits)?;
        challenges.refill_random(count, rng);
        Ok(challenges)
    }

    /// Replaces the contents with uniformly random challenges, reusing the memory.
    pub fn refill_random(&mut self, count: usize, rng: &mut impl rand::Rng) {
        let stride = self.bits.div_ceil(64);
        self.words.resize(count * stride, 0);
        rng.fill(&mut self.words[..]);
        if !self.bits.is_multiple_of(64) {
            let mask = last_word_mask(self.bits);
            self.words.chunks_exact_mut(stride).for_each(|row| row[stride - 1] &= mask);
        }
    }

    /// Packs rows of `bits` bytes, each 0 or 1.
    pub fn from_bytes(bits: usize, bytes: &[u8]) -> Result<Self> {
        let mut challenges = Self::new(bits)?;
        challenges.refill_from_bytes(bytes, 0)?;
        Ok(challenges)
    }

    /// As [`Self::from_bytes`], reusing the memory. Errors number the rows from `first_row`.
    pub fn refill_from_bytes(&mut self, bytes: &[u8], first_row: usize) -> Result<()> {
        let (bits, length) = (self.bits, bytes.len());
        let whole = length.is_multiple_of(bits);
        ensure!(whole, Input, "{length} values are not whole challenges of {bits} bits");
        self.words.resize(length / bits * bits.div_ceil(64), 0);
        let (_, level) = crate::simd::chosen()?;
        if dispatch!(level, simd => pack(simd, bits, bytes, &mut self.words)) {
            return Ok(());
        }
        self.words.clear();
        let at = bytes.iter().position(|&byte| byte > 1).unwrap_or_default();
        let (row, column, value) = (first_row + at / bits, at % bits, bytes[at] as i8);
        Err(error!(Input, "bit {column} of challenge {row} is {value}; expected 0 or 1"))
    }

    /// Appends one challenge, ignoring any bits past the length.
    #[inline]
    pub fn push(&mut self, challenge: &[u64]) {
        assert_eq!(challenge.len(), self.bits.div_ceil(64));
        if let Some((last, rest)) = challenge.split_last() {
            self.words.extend(rest.iter().copied().chain([last & last_word_mask(self.bits)]));
        }
    }

    pub fn extend(&mut self, more: ChallengeSlice) {
        assert_eq!(more.bits, self.bits);
        self.words.extend_from_slice(more.words);
    }

    pub fn reserve(&mut self, count: usize) {
        self.words.reserve(count * self.bits.div_ceil(64));
    }

    pub fn try_reserve(&mut self, count: usize) -> Result<(), std::collections::TryReserveError> {
        self.words.try_reserve(count * self.bits.div_ceil(64))
    }

    pub fn clear(&mut self) {
        self.words.clear();
    }

    #[inline]
    pub fn as_slice(&self) -> ChallengeSlice<'_> {
        ChallengeSlice { bits: self.bits, words: &self.words }
    }

    #[inline]
    pub fn bits(&self) -> usize {
        self.bits
    }

    #[inline]
    pub fn len(&self) -> usize {
        self.as_slice().len()
    }

    #[inline]
    pub fn is_empty(&self) -> bool {
        self.words.is_empty()
    }

    pub fn into_words(self) -> Vec<u64> {
        self.words
    }
}

/// Returns whether every byte was 0 or 1.
#[inline(always)]
fn pack<S: Simd>(simd: S, bits: usize, bytes: &[u8], words: &mut [u64]) -> bool {
    let zero = i8x64::splat(simd, 0);
    let mut seen = zero;
    if bits.is_multiple_of(64) {
        for (word, values) in words.iter_mut().zip(bytes.as_chunks::<64>().0) {
            let values: i8x64<S> = fearless_simd::u8x64::load_array_ref(simd, values).bitcast();
            seen |= values;
            *word = !values.simd_eq(zero).to_bitmask();
        }
        return (seen & !1).simd_eq(zero).all_true();
    }
    let (stride, mut start) = (bits.div_ceil(64), 0);
    for row in words.chunks_exact_mut(stride) {
        for (index, word) in row.iter_mut().enumerate() {
            // Reading on into the next row is harmless, and quicker than a partial load.
            let rest = &bytes[start + index * 64..];
            let values = rest.first_chunk::<64>().copied().unwrap_or_else(|| {
                let mut padded = [0; 64];
                padded[..rest.len()].copy_from_slice(rest);
                padded
            });
            let values: i8x64<S> = fearless_simd::u8x64::from_slice(simd, &values).bitcast();
            seen |= values;
            *word = !values.simd_eq(zero).to_bitmask();
        }
        row[stride - 1] &= last_word_mask(bits);
        start += bits;
    }
    (seen & !1).simd_eq(zero).all_true()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::random::seeded;

    #[test]
    fn the_leftmost_bit_is_the_lowest() {
        assert_eq!(Challenges::from_bytes(4, &[1, 0, 1, 1]).unwrap().into_words(), [0b1101]);
    }

    #[test]
    fn packing_undoes_unpacking_at_every_length() {
        for bits in [1, 7, 63, 64, 65, 128, 200, 1024] {
            let challenges = Challenges::random(bits, 37, &mut seeded("test", 1, 0)).unwrap();
            let mut bytes = vec![9; 37 * bits];
            challenges.as_slice().unpack(0, 1, &mut bytes);
            assert_eq!(Challenges::from_bytes(bits, &bytes).unwrap(), challenges);
        }
    }

    #[test]
    fn bad_values_are_located() {
        let error = Challenges::from_bytes(3, &[0, 1, 0, 1, 255, 0]).unwrap_err();
        assert_eq!(error.message, "bit 1 of challenge 1 is -1; expected 0 or 1");
        let error = ChallengeSlice::new(3, &[7, 8]).unwrap_err();
        assert_eq!(error.message, "challenge 1 has a bit set past its 3 bits");
    }
}
