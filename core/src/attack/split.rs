//! Divides CRPs into training, validation and test sets that share no challenge.

use super::ceiling::RepeatCounts;
use super::raw::Scale;
use super::score::Score;
use crate::crp::{CrpSet, Responses};
use crate::{ChallengeSlice, Challenges, Result, bail, ensure, random};
use puflab_sdk::attack::{Samples, TrainingData};
use rand::Rng;
use rayon::prelude::*;
use std::ops::Range;

const FEWEST_CHALLENGES: usize = 100;
const MOST_TARGETS: usize = 256;
/// With fewer, even a good clone is seldom significant.
const USEFUL_TEST: usize = 200;
const MOST_TEST_BY_DEFAULT: usize = 20_000;
const MOST_VALIDATION: usize = 10_000;

/// One row for each distinct challenge, in random order: the test set, the validation set, and
/// then the training set.
pub struct Split {
    challenges: Challenges,
    /// Means over repeats and duplicates; NaN where a target's file lacks the challenge.
    responses: Vec<f32>,
    pub targets: usize,
    pub ceilings: Vec<Option<f64>>,
    /// For raw measurements, each target's scale in the training set, and `responses` as bits.
    scales: Vec<Scale>,
    sides: Vec<f32>,
    /// For each target, the mean count of measurements behind a response.
    repeats: Vec<usize>,
    real_valued: bool,
    test: usize,
    validation: usize,
}

impl Split {
    /// Runs on the caller's thread pool.
    pub fn new(sets: &[&CrpSet], test_crps: Option<usize>, seed: u64) -> Result<Self> {
        let rows = Rows::new(sets)?;
        let shape = sets[0].shape();
        let mut split = Self {
            challenges: Challenges::new(shape.challenge_bits)?,
            responses: Vec::new(),
            targets: rows.targets,
            ceilings: Vec::new(),
            scales: Vec::new(),
            sides: Vec::new(),
            repeats: Vec::new(),
            real_valued: shape.real_valued,
            test: 0,
            validation: 0,
        };
        split.merge(&rows, seed);
        let count = split.challenges.len();
        ensure!(
            count >= FEWEST_CHALLENGES,
            Input,
            "{count} distinct challenges are too few to learn from and test on; \
             the least is {FEWEST_CHALLENGES}"
        );
        let usual =
            (count / 10).clamp((count / 3).min(USEFUL_TEST), MOST_TEST_BY_DEFAULT * sets.len());
        split.test = test_crps.unwrap_or(usual);
        let most = count - FEWEST_CHALLENGES / 2;
        let fits = (1..=most).contains(&split.test);
        ensure!(fits, Usage, "with {count} distinct challenges, test_crps runs from 1 to {most}");
        let learning = count - split.test;
        split.validation = (learning / 20).clamp((learning / 10).min(200), MOST_VALIDATION);
        for target in 0..split.targets {
            let measured = |samples: Samples| split.measured(samples.responses, target) > 0;
            let TrainingData { train, validation, .. } = split.training_data();
            let enough = [train, validation, split.test()].into_iter().all(measured);
            ensure!(enough, Input, "target {target} has too few CRPs beside the other files");
        }
        if split.real_valued {
            let train = split.training_data().train.responses;
            let scale = |target| Scale::of(split.column(train, target));
            split.scales = (0..split.targets).map(scale).collect::<Result<_>>()?;
        }
        Ok(split.scaled())
    }

    fn scaled(mut self) -> Self {
        for (value, scale) in self.responses.iter_mut().zip(self.scales.iter().cycle()) {
            *value = scale.clip(*value);
            self.sides.push(scale.side(*value));
        }
        self
    }

    /// For raw measurements, their sides of the mean, which attacks on bits can learn.
    pub fn sides(&self) -> Option<TrainingData<'_>> {
        let data = self.real_valued.then(|| self.training_data())?;
        let (validation, train) =
            self.sides[self.test * self.targets..].split_at(self.validation * self.targets);
        Some(TrainingData {
            real_valued: false,
            validation: Samples { responses: validation, ..data.validation },
            train: Samples { responses: train, ..data.train },
            ..data
        })
    }

    /// Sorting by a keyed hash shuffles the rows and brings duplicates together at once.
    fn merge(&mut self, rows: &Rows, seed: u64) {
        let key = random::seeded("split", seed, 0).next_u64();
        let tag = |row: usize| hash(rows.challenge(row), key) & !ROW_MASK | row as u64;
        let mut order: Vec<u64> = (0..rows.count).into_par_iter().map(tag).collect();
        let challenge = |tag: &u64| rows.challenge((tag & ROW_MASK) as usize);
        order.par_sort_unstable();
        self.challenges.reserve(rows.count);
        self.responses.reserve(rows.count * self.targets);
        let mut sums = vec![(0.0, 0_usize); self.targets];
        let mut totals = vec![(0, 0); self.targets];
        let mut repeats = vec![RepeatCounts::default(); self.targets];
        for same_hash in order.chunk_by_mut(|a, b| (a ^ b) & !ROW_MASK == 0) {
            same_hash.sort_by_key(challenge);
            for duplicates in same_hash.chunk_by(|a, b| challenge(a) == challenge(b)) {
                duplicates.iter().for_each(|tag| rows.add((tag & ROW_MASK) as usize, &mut sums));
                self.challenges.push(challenge(&duplicates[0]));
                for (((sum, count), repeats), (measurements, cells)) in
                    sums.iter_mut().map(std::mem::take).zip(&mut repeats).zip(&mut totals)
                {
                    repeats.add(if self.real_valued { 0 } else { count }, sum as usize);
                    self.responses.push((sum / count as f64) as f32);
                    *measurements += count;
                    *cells += usize::from(count > 0);
                }
            }
        }
        self.repeats =
            totals.iter().map(|&(measurements, cells)| measurements / cells.max(1)).collect();
        self.ceilings = repeats.iter().map(RepeatCounts::ceiling).collect();
    }

    fn samples(&self, rows: Range<usize>) -> Samples<'_> {
        Samples {
            responses: &self.responses[rows.start * self.targets..rows.end * self.targets],
            challenges: self.challenges.as_slice().range(rows),
        }
    }

    pub fn test(&self) -> Samples<'_> {
        self.samples(0..self.test)
    }

    pub fn training_data(&self) -> TrainingData<'_> {
        TrainingData {
            later_crps: 0,
            targets: self.targets,
            repeats: self.repeats.iter().copied().min().unwrap_or(1),
            real_valued: self.real_valued,
            validation: self.samples(self.test..self.test + self.validation),
            train: self.samples(self.test + self.validation..self.challenges.len()),
        }
    }

    /// Each target's score for rows of `predicted` probabilities.
    pub fn scores(&self, samples: Samples, predicted: &[f32]) -> Vec<Score> {
        let score = |target: usize| {
            let share = |value| self.scales.get(target).map_or(value, |scale| scale.side(value));
            Score::of(
                self.column(samples.responses, target).map(share),
                self.column(predicted, target),
            )
        };
        (0..self.targets).map(score).collect()
    }

    /// One target alone, with each of its challenges on the side where it already is.
    pub fn only(&self, target: usize) -> Result<Self> {
        let (mut challenges, mut responses) =
            (Challenges::new(self.challenges.bits())?, Vec::new());
        let rows = self.challenges.as_slice().iter().zip(self.column(&self.responses, target));
        for (challenge, response) in rows.filter(|(_, response)| !response.is_nan()) {
            challenges.push(challenge);
            responses.push(response);
        }
        Ok(Self {
            challenges,
            responses,
            targets: 1,
            ceilings: vec![self.ceilings[target]],
            scales: self.scales.get(target).into_iter().copied().collect(),
            sides: Vec::new(),
            repeats: vec![self.repeats[target]],
            real_valued: self.real_valued,
            test: self.measured(self.test().responses, target),
            validation: self.measured(self.training_data().validation.responses, target),
        }
        .scaled())
    }

    pub fn challenges(&self) -> usize {
        self.challenges.len()
    }

    /// One target's values from rows of all targets.
    fn column<'a>(
        &self,
        rows: &'a [f32],
        target: usize,
    ) -> impl Iterator<Item = f32> + Clone + use<'a> {
        rows.iter().copied().skip(target).step_by(self.targets)
    }

    fn measured(&self, rows: &[f32], target: usize) -> usize {
        self.column(rows, target).filter(|value| !value.is_nan()).count()
    }

    pub fn learning_crps(&self, target: usize) -> usize {
        self.measured(&self.responses[self.test * self.targets..], target)
    }
}

const ROW_MASK: u64 = u32::MAX as u64;

/// What a row is worth as an independent trial, by Kish's rule: 1 if no challenge recurs.
pub fn row_worth(challenges: ChallengeSlice) -> f64 {
    let mut hashes: Vec<u64> = challenges.iter().map(|challenge| hash(challenge, 0)).collect();
    hashes.sort_unstable();
    let squares: f64 = hashes.chunk_by(u64::eq).map(|same| (same.len() as f64).powi(2)).sum();
    hashes.len() as f64 / squares
}

/// The split does not rest on this: it compares challenges with equal hashes in full.
fn hash(challenge: &[u64], key: u64) -> u64 {
    let mix = |value: u64| (value ^ value >> 32).wrapping_mul(0x9e37_79b9_7f4a_7c15);
    challenge.iter().fold(key, |state, word| mix(mix(mix(state ^ word))))
}

/// The rows of several sets, numbered one after another.
struct Rows<'a> {
    /// Each set, with its first row and its first target.
    sets: Vec<(&'a CrpSet, usize, usize)>,
    count: usize,
    targets: usize,
}

impl<'a> Rows<'a> {
    fn new(sets: &[&'a CrpSet]) -> Result<Self> {
        let Some(first) = sets.first().map(|set| set.shape()) else {
            bail!(Usage, "no CRPs to attack")
        };
        let mut rows = Self { sets: Vec::new(), count: 0, targets: 0 };
        for (number, set) in (1..).zip(sets) {
            let shape = set.shape();
            let (bits, wanted) = (shape.challenge_bits, first.challenge_bits);
            ensure!(
                bits == wanted,
                Input,
                "set {number} has {bits}-bit challenges, and set 1 {wanted}-bit"
            );
            let alike = shape.real_valued == first.real_valued;
            ensure!(alike, Input, "of sets 1 and {number}, one has bits and one has real numbers");
            rows.sets.push((set, rows.count, rows.targets));
            rows.count += set.len();
            rows.targets += shape.columns;
        }
        ensure!(rows.count as u64 <= ROW_MASK, Input, "an attack takes at most {ROW_MASK} CRPs");
        let targets = rows.targets;
        ensure!(
            targets <= MOST_TARGETS,
            Input,
            "{targets} response columns; the most is {MOST_TARGETS}"
        );
        Ok(rows)
    }

    fn locate(&self, row: usize) -> (&'a CrpSet, usize, usize) {
        let after = self.sets.partition_point(|&(_, first_row, _)| first_row <= row);
        let (set, first_row, first_target) = self.sets[after - 1];
        (set, row - first_row, first_target)
    }

    fn challenge(&self, row: usize) -> &'a [u64] {
        let (set, index, _) = self.locate(row);
        set.challenges().get(index)
    }

    /// Adds a row's measurements to each target's sum and count.
    fn add(&self, row: usize, sums: &mut [(f64, usize)]) {
        let (set, index, first_target) = self.locate(row);
        let shape = set.shape();
        for (column, (sum, count)) in sums[first_target..][..shape.columns].iter_mut().enumerate() {
            let start = (index * shape.columns + column) * shape.repeats;
            let cell = start..start + shape.repeats;
            *sum += match set.responses() {
                Responses::Bits(bits) => bits[cell].iter().map(|&bit| f64::from(bit)).sum::<f64>(),
                Responses::Real(values) => values[cell].iter().sum(),
            };
            *count += shape.repeats;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use std::collections::HashSet;

    /// The response is bit 0 of the challenge, except that every fourth copy is flipped.
    fn set(challenges: Range<u64>, copies: u64) -> CrpSet {
        let rows = (0..copies).flat_map(|copy| challenges.clone().map(move |word| (word, copy)));
        let (words, bits) =
            rows.map(|(word, copy)| (word, word as u8 & 1 ^ u8::from(copy == 3))).unzip();
        CrpSet::new(Challenges::from_words(64, words).unwrap(), Responses::Bits(bits), 1, 1)
            .unwrap()
    }

    #[test]
    fn duplicates_become_one_row_on_one_side() {
        let split = Split::new(&[&set(0..5000, 4)], None, 1).unwrap();
        let data = split.training_data();
        let parts = [split.test(), data.validation, data.train];
        assert_eq!(parts.map(|part| part.challenges.len()), [500, 225, 4275]);
        let words: HashSet<_> = parts.iter().flat_map(|part| part.challenges.words()).collect();
        assert_eq!((words.len(), data.repeats), (5000, 4));
        for (word, share) in data.train.challenges.words().iter().zip(data.train.responses) {
            assert_eq!(*share, if word & 1 == 1 { 0.75 } else { 0.25 });
        }
    }

    #[test]
    fn the_test_set_is_drawn_from_the_whole_file_by_seed() {
        let crps = set(0..10_000, 1);
        let [first, second] = [1, 2].map(|seed| Split::new(&[&crps], None, seed).unwrap());
        assert_ne!(first.test().challenges, second.test().challenges);
        let late = first.test().challenges.words().iter().filter(|&&word| word >= 5000).count();
        assert!((440..560).contains(&late));
    }

    #[test]
    fn files_share_a_row_where_they_share_a_challenge() {
        let split = Split::new(&[&set(0..1000, 1), &set(600..2000, 1)], None, 1).unwrap();
        assert_eq!(split.challenges.len(), 2000);
        for (&word, row) in
            split.challenges.as_slice().words().iter().zip(split.responses.chunks(2))
        {
            assert_eq!([row[0].is_nan(), row[1].is_nan()], [word >= 1000, word < 600]);
        }
    }

    #[test]
    fn many_copies_of_few_challenges_are_refused() {
        let error = Split::new(&[&set(0..50, 100)], None, 1).err().unwrap();
        assert!(error.message.starts_with("50 distinct challenges are too few"));
    }
}
