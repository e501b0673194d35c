//! A loop PUF's raw response: a weighted sum of the challenge's bits, read as ±1.

/// `offset + Σ weight · (1 − 2·bit)`, as one table of partial sums for each challenge byte.
#[derive(Clone)]
pub struct LinearForm {
    words: Vec<[[f32; 256]; 8]>,
}

impl LinearForm {
    pub fn new(weights: &[f64], offset: f64) -> Self {
        let mut words = vec![[[0.0; 256]; 8]; weights.len().div_ceil(64)];
        for (index, (table, weights)) in
            words.as_flattened_mut().iter_mut().zip(weights.chunks(8)).enumerate()
        {
            let base = if index == 0 { offset } else { 0.0 };
            table[0] = (base + weights.iter().sum::<f64>()) as f32;
            for bit in 0..8 {
                // Bits past the length get no weight, so callers need not mask them.
                let step = weights.get(bit).map_or(0.0, |weight| (2.0 * weight) as f32);
                let (clear, set) = table.split_at_mut(1 << bit);
                set.iter_mut().zip(clear).for_each(|(set, clear)| *set = *clear - step);
            }
        }
        Self { words }
    }

    /// Words per challenge.
    pub fn stride(&self) -> usize {
        self.words.len()
    }

    /// Writes the sum for each packed challenge in `challenges`.
    pub fn evaluate(&self, challenges: &[u64], out: &mut [f32]) {
        assert_eq!(challenges.len(), out.len() * self.stride());
        if let [tables] = &self.words[..] {
            out.iter_mut().zip(challenges).for_each(|(out, &word)| *out = word_sum(tables, word));
        } else {
            for (out, challenge) in out.iter_mut().zip(challenges.chunks_exact(self.stride())) {
                *out = self.words.iter().zip(challenge).map(|(t, &word)| word_sum(t, word)).sum();
            }
        }
    }
}

#[inline(always)]
fn word_sum(tables: &[[f32; 256]; 8], word: u64) -> f32 {
    let part = |byte: usize| tables[byte][usize::from((word >> (8 * byte)) as u8)];
    ((part(0) + part(1)) + (part(2) + part(3))) + ((part(4) + part(5)) + (part(6) + part(7)))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{Challenges, challenges::bit, random::seeded};

    #[test]
    fn tables_match_the_definition() {
        for bits in [1, 13, 64, 65, 200] {
            let weights: Vec<f64> = (0..bits).map(|index| (index as f64).sin()).collect();
            let challenges = Challenges::random(bits, 20, &mut seeded("test", 3, 0)).unwrap();
            let mut sums = [0.0; 20];
            LinearForm::new(&weights, 7.0).evaluate(challenges.as_slice().words(), &mut sums);
            for (challenge, sum) in challenges.as_slice().iter().zip(sums) {
                let term = |i: usize| if bit(challenge, i) { -weights[i] } else { weights[i] };
                let expected = 7.0 + (0..bits).map(term).sum::<f64>();
                assert!((f64::from(sum) - expected).abs() < 1e-4);
            }
        }
    }
}
