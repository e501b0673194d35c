//! The first-order part of a response: its correlation with each stage's feature.
//!
//! Random challenges hold no pairs that differ in one bit, but where this part predicts the
//! responses well, it can be asked in the chip's place.

use super::estimate::Estimate;
use crate::ChallengeSlice;
use puflab_base::FeatureMap;

const MAX_WORDS: usize = 1 << 17;
const MAX_BITS: usize = 1024;
const LEAST_ACCURACY: f64 = 0.9;

pub struct Linear {
    pub map: FeatureMap,
    /// For each byte of features and each value of it, the sum of its set features' weights.
    tables: Vec<[f32; 256]>,
    threshold: f32,
}

impl Linear {
    /// The model and its accuracy on unseen CRPs, if that is high and beats guessing.
    pub fn fit(challenges: ChallengeSlice, responses: &[u8]) -> Option<(Self, Estimate)> {
        let (bits, count) =
            (challenges.bits(), challenges.len().min(MAX_WORDS / challenges.stride()));
        let train = count - count / 4;
        if bits > MAX_BITS || train < 16 * bits {
            return None;
        }
        let (known, answers) = (challenges.range(0..train), &responses[..train]);
        let ones = answers.iter().filter(|&&bit| bit == 1).count();
        let share = ones as f64 / train as f64;
        let strength = |weights: &[f64]| weights.iter().map(|weight| weight * weight).sum::<f64>();
        let maps = FeatureMap::ALL.into_iter().filter(|map| map.suits(bits));
        let fits = maps.map(|map| (map, correlations(map, known, answers, share)));
        let (map, weights) =
            fits.max_by(|left, right| strength(&left.1).total_cmp(&strength(&right.1)))?;
        let table = |weights: &[f64]| {
            std::array::from_fn(|byte| {
                weights
                    .iter()
                    .enumerate()
                    .map(|(at, weight)| (byte >> at & 1) as f64 * weight)
                    .sum::<f64>() as f32
            })
        };
        let mut model =
            Self { map, tables: weights.chunks(8).map(table).collect(), threshold: 0.0 };
        // The threshold that gives as many 1s as the chip does.
        let mut scores: Vec<_> = model.scores(known).collect();
        model.threshold =
            *scores.select_nth_unstable_by((train - ones).checked_sub(1)?, f32::total_cmp).1;

        let mut guesses = vec![0; count - train];
        model.answer(challenges.range(train..count), &mut guesses);
        let right = guesses
            .iter()
            .zip(&responses[train..])
            .filter(|(guess, answer)| guess == answer)
            .count();
        let accuracy = Estimate::share(right, count - train);
        let needed = LEAST_ACCURACY.max(1.0 - share.min(1.0 - share) / 2.0);
        (accuracy.interval[0] >= needed).then_some((model, accuracy))
    }

    fn scores(&self, challenges: ChallengeSlice) -> impl Iterator<Item = f32> {
        let mut features = vec![0; challenges.stride()];
        challenges.iter().map(move |challenge| {
            self.map.apply(challenges.bits(), challenge, &mut features);
            let bytes = bytemuck::cast_slice::<_, u8>(&features).iter();
            self.tables.iter().zip(bytes).map(|(table, &byte)| table[usize::from(byte)]).sum()
        })
    }

    pub fn answer(&self, challenges: ChallengeSlice, out: &mut [u8]) {
        out.iter_mut()
            .zip(self.scores(challenges))
            .for_each(|(bit, score)| *bit = u8::from(score > self.threshold));
    }
}

/// Each feature's covariance with the response, up to one factor.
fn correlations(
    map: FeatureMap,
    challenges: ChallengeSlice,
    responses: &[u8],
    share: f64,
) -> Vec<f64> {
    let bits = challenges.bits();
    let (mut features, mut counts) =
        (vec![0; challenges.stride()], vec![[[0_u32; 2]; 256]; bits.div_ceil(8)]);
    for (challenge, &response) in challenges.iter().zip(responses) {
        map.apply(bits, challenge, &mut features);
        for (counts, &byte) in counts.iter_mut().zip(bytemuck::cast_slice::<_, u8>(&features)) {
            counts[usize::from(byte)][usize::from(response & 1)] += 1;
        }
    }
    let covariance = |index: usize| {
        let set =
            counts[index / 8].iter().enumerate().filter(|(byte, _)| byte >> (index % 8) & 1 == 1);
        set.map(|(_, &[zeros, ones])| f64::from(ones) * (1.0 - share) - f64::from(zeros) * share)
            .sum()
    };
    (0..bits).map(covariance).collect()
}
