//! Non-monotonic quantization (NMQ) and folding.
//!
//! NMQ cuts the line into Q intervals and labels them 0, 1, 0, 1… from the left. A folded bit is
//! the XOR of several NMQ bits. A bit's *lean* is P(0) − P(1), which multiplies under XOR.

use crate::challenges::last_word_mask;
use crate::{ChallengeSlice, Challenges, OptionSpec, Options, Result, ensure};
use statrs::function::erf::{erf, erf_inv};
use std::borrow::Cow;
use std::f64::consts::{SQRT_2, TAU};
use std::sync::LazyLock;

pub const MAX_Q: usize = 64;
pub const MAX_FOLD: usize = 64;

/// How raw responses become bits.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Profile {
    pub q: usize,
    pub fold: usize,
}

impl Profile {
    /// `docs/threat-model.md` has the measurements behind this choice.
    pub const DEFAULT: Self = Self { q: 2, fold: 13 };
    /// The scheme of Nasir et al.
    pub const PAPER: Self = Self { q: 16, fold: 1 };

    pub const OPTIONS: &[OptionSpec<'static>] = &[
        OptionSpec::new("q", "", "quantizer intervals; given alone, the fold is 1"),
        OptionSpec::new("fold", "", "quantizer bits XORed into each response"),
        OptionSpec::new("profile", "", "Q and fold by name: default (2, 13) or paper (16, 1)"),
    ];

    pub fn new(q: usize, fold: usize) -> Result<Self> {
        let even = q.is_multiple_of(2) && (2..=MAX_Q).contains(&q);
        ensure!(even, Usage, "q is {q}; it must be even, from 2 to {MAX_Q}");
        let fits = (1..=MAX_FOLD).contains(&fold);
        ensure!(fits, Usage, "fold is {fold}; it must be from 1 to {MAX_FOLD}");
        Ok(Self { q, fold })
    }

    /// The CRPs at which the weights' direction stands out in their lowest moment:
    /// n^(K/2) / (K (K−1) (K−3)!! κ^(2K)) for a fold K, where κ = |E[z · lean(z)]|.
    pub fn spectral_threshold(self, elements: usize) -> f64 {
        let density = |edge: f64| (-edge * edge / 2.0).exp() / TAU.sqrt();
        let kappa = 2.0 * standard_edges(self.q).fold(0.0, |sum, edge| density(edge) - sum);
        let pairings: f64 = (1..self.fold).rev().step_by(2).map(|k| k as f64).product();
        let signal = self.fold as f64 * pairings * kappa.powi(2 * self.fold as i32);
        (elements as f64).powf(self.fold as f64 / 2.0) / signal
    }

    /// Reads [`Self::OPTIONS`], or gives `None` when all are unset. `q` alone
    /// means plain NMQ, and `fold` alone keeps the default Q.
    pub fn from_options(options: &Options) -> Result<Option<Self>> {
        let (q, fold) = (options.optional("q")?, options.optional("fold")?);
        if options.is_given("profile") {
            ensure!(q.or(fold).is_none(), Usage, "give a profile, or q and fold, but not both");
            let named = [("default", Self::DEFAULT), ("paper", Self::PAPER)];
            return options.choice("profile", &named).map(Some);
        }
        let given = q.or(fold).is_some();
        given.then(|| Self::new(q.unwrap_or(Self::DEFAULT.q), fold.unwrap_or(1))).transpose()
    }
}

impl std::fmt::Display for Profile {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(formatter, "q={},fold={}", self.q, self.fold)
    }
}

/// The Q − 1 points that cut a standard normal into equally likely intervals.
pub fn standard_edges(q: usize) -> impl Iterator<Item = f64> {
    (1..q).map(move |index| SQRT_2 * erf_inv(2.0 * index as f64 / q as f64 - 1.0))
}

/// NMQ as hardware does it: the parity of the number of thresholds that a count exceeds.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Quantizer {
    thresholds: Vec<i16>,
}

impl Quantizer {
    pub fn new(thresholds: Vec<i16>) -> Result<Self> {
        Profile::new(thresholds.len() + 1, 1)?;
        let rising = thresholds.is_sorted_by(|low, high| low < high);
        ensure!(rising, Input, "the quantizer's thresholds must each be above the last");
        Ok(Self { thresholds })
    }

    /// Equally likely intervals for counts that are normal with this mean and standard deviation.
    pub fn equiprobable(q: usize, mean: f64, spread: f64) -> Result<Self> {
        // A count exceeds T when its value before rounding exceeds T + ½.
        let thresholds = standard_edges(q).map(|edge| (mean + spread * edge).floor() as i16);
        Self::new(thresholds.collect())
            .map_err(|_| crate::error!(Usage, "the counter is too coarse to cut into q={q} parts"))
    }

    pub fn thresholds(&self) -> &[i16] {
        &self.thresholds
    }

    /// Where the label changes, for a value that is yet to be rounded to a count.
    pub fn edges(&self) -> impl Iterator<Item = f64> {
        self.thresholds.iter().map(|&threshold| f64::from(threshold) + 0.5)
    }

    /// Whether moving one of `counts` by at most `margin` would carry it across a threshold.
    #[inline]
    pub fn is_near(&self, counts: &[i16], margin: i32) -> bool {
        self.thresholds.iter().any(|&threshold| {
            let near = i32::from(threshold) - margin + 1..=i32::from(threshold) + margin;
            counts.iter().fold(false, |any, &count| any | near.contains(&count.into()))
        })
    }

    /// The XOR of the labels of `counts`.
    #[inline]
    pub fn folded_bit(&self, counts: &[i16]) -> u8 {
        parity_above(&self.thresholds, counts)
    }
}

/// The parity of the number of pairs in which a value exceeds an edge.
#[inline]
pub fn parity_above<T: PartialOrd>(edges: &[T], values: &[T]) -> u8 {
    let above = |edge| values.iter().fold(0, |parity, value| parity ^ u8::from(value > edge));
    edges.iter().fold(0, |parity, edge| parity ^ above(edge))
}

/// The table of `erf(x / √2)` covers this many standard deviations each way.
const ERF_REACH: f32 = 8.0;
const ERF_STEPS: usize = 1024;

/// Each entry holds a value and the step to the next.
static ERF: LazyLock<[[f64; 2]; ERF_STEPS]> = LazyLock::new(|| {
    let deviations = |index| (2.0 * index as f64 / ERF_STEPS as f64 - 1.0) * f64::from(ERF_REACH);
    let at = |index: usize| erf(deviations(index) / SQRT_2);
    std::array::from_fn(|index| [at(index), at(index + 1) - at(index)])
});

/// NMQ of a value with Gaussian noise on it, whose width may differ from edge to edge.
#[derive(Clone, Debug)]
pub struct NoisyQuantizer {
    /// Each edge, and table steps for each unit of distance from it.
    edges: Vec<(f32, f32)>,
}

impl NoisyQuantizer {
    /// Takes each edge, in rising order, with the noise's standard deviation there.
    pub fn new(edges: impl Iterator<Item = (f64, f64)>) -> Self {
        let per_deviation = ERF_STEPS as f64 / f64::from(2.0 * ERF_REACH);
        let edges = edges.map(|(edge, width)| (edge as f32, (per_deviation / width) as f32));
        Self { edges: edges.collect() }
    }

    /// P(label 0) − P(label 1).
    pub fn lean(&self, value: f32) -> f64 {
        self.folded_lean(&[value])
    }

    /// The lean of the XOR of the labels of `values`, each with noise of its own.
    #[inline]
    pub fn folded_lean(&self, values: &[f32]) -> f64 {
        let table = &*ERF;
        let below = |&(edge, scale): &(f32, f32), value: f32| {
            let steps = ERF_STEPS as f32;
            let place = ((edge - value) * scale + steps / 2.0).clamp(0.0, steps - 1.0);
            let index = place as i32;
            let [start, step] = table[index as usize % ERF_STEPS];
            start + step * f64::from(place - index as f32)
        };
        if let [edge] = &self.edges[..] {
            return values.iter().map(|&value| below(edge, value)).product();
        }
        let lean = |&value: &f32| {
            let sum = self.edges.iter().fold(0.0, |sum, edge| below(edge, value) - sum);
            sum.clamp(-1.0, 1.0)
        };
        values.iter().map(lean).product()
    }
}

/// The packed words of each folded challenge's `fold` parts, one part after another.
pub fn unfold(folded: ChallengeSlice<'_>, fold: usize) -> Result<Cow<'_, [u64]>> {
    let bits = folded.bits();
    ensure!(bits.is_multiple_of(fold), Input, "{bits} challenge bits are not {fold} equal parts");
    if fold == 1 || (bits / fold).is_multiple_of(64) {
        return Ok(Cow::Borrowed(folded.words()));
    }
    let elements = bits / fold;
    let mut words = Vec::with_capacity(folded.len() * fold * elements.div_ceil(64));
    for challenge in folded.iter() {
        for part in 0..fold {
            let (mut at, end) = (part * elements, (part + 1) * elements);
            while at < end {
                let next = challenge.get(at / 64 + 1).copied().unwrap_or(0);
                let pair = u128::from(next) << 64 | u128::from(challenge[at / 64]);
                words.push((pair >> (at % 64)) as u64 & last_word_mask((end - at).min(64)));
                at += 64;
            }
        }
    }
    Ok(Cow::Owned(words))
}

/// The same run of bits, cut into challenges of another length.
pub fn regroup(challenges: ChallengeSlice, bits: usize) -> Result<Challenges> {
    if challenges.bits().is_multiple_of(64) && bits.is_multiple_of(64) {
        return Challenges::from_words(bits, challenges.words().to_vec());
    }
    let mut regrouped = Challenges::new(bits)?;
    let mut bytes = Vec::new();
    // A run of `bits` challenges always makes whole new ones.
    for chunk in challenges.chunks(bits) {
        bytes.resize(chunk.len() * chunk.bits(), 0);
        chunk.unpack(0, 1, &mut bytes);
        regrouped.extend(Challenges::from_bytes(bits, &bytes)?.as_slice());
    }
    Ok(regrouped)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::random::seeded;

    #[test]
    fn a_count_on_a_threshold_belongs_to_the_interval_below() {
        let quantizer = Quantizer::equiprobable(4, 100.0, 1000.0).unwrap();
        assert_eq!(quantizer.thresholds(), [-575, 100, 774]);
        let counts = [i16::MIN, -575, -574, 100, 101, 774, 775, i16::MAX];
        assert_eq!(counts.map(|count| quantizer.folded_bit(&[count])), [0, 0, 1, 1, 0, 0, 1, 1]);
        assert_eq!(
            [97, 98, 103, 104].map(|count| quantizer.is_near(&[0, count], 3)),
            [false, true, true, false]
        );
        assert_eq!(quantizer.folded_bit(&[100, 775, 0]), 1);
    }

    #[test]
    fn bad_profiles_and_coarse_counters_are_refused() {
        for (q, fold) in [(0, 1), (3, 1), (66, 1), (2, 0), (2, 65)] {
            assert!(Profile::new(q, fold).is_err());
        }
        assert!(Quantizer::equiprobable(64, 0.0, 5.0).is_err());
        assert!(Quantizer::equiprobable(64, 0.0, 50.0).is_ok());
    }

    #[test]
    fn the_lean_is_the_mass_of_alternate_intervals() {
        let noisy = NoisyQuantizer::new([-1.0, 0.0, 1.0].into_iter().map(|edge| (edge, 0.5)));
        // From normal tables, for a value of 0.5: the edges are at −3, −1 and +1 deviations.
        let zero = 0.001_350 + (0.841_345 - 0.158_655);
        assert!((noisy.lean(0.5) - (2.0 * zero - 1.0)).abs() < 1e-4);
        assert!((noisy.folded_lean(&[0.5, -9.0, 9.0]) + noisy.lean(0.5)).abs() < 1e-12);
    }

    #[test]
    fn spectral_thresholds_match_the_reference_values() {
        for (q, fold, crps) in [(4, 4, 1.4e5), (4, 6, 2.3e7), (2, 12, 1.2e8), (4, 8, 3.2e9)] {
            assert!((Profile { q, fold }.spectral_threshold(64) / crps - 1.0).abs() < 0.04);
        }
    }

    #[test]
    fn unfolding_undoes_folding() {
        for bits in [5, 24, 64, 100] {
            let parts = Challenges::random(bits, 3 * 211, &mut seeded("test", 4, 0)).unwrap();
            let folded = regroup(parts.as_slice(), 3 * bits).unwrap();
            assert_eq!(folded.len(), 211);
            assert_eq!(unfold(folded.as_slice(), 3).unwrap(), parts.as_slice().words());
        }
    }
}
