//! Estimates how many distinct challenges there are, from the lowest of their hashes.

use crate::ChallengeSlice;
use crate::attack::rows::hash;
use std::collections::BTreeSet;

/// The estimate's standard error is one over the square root of this.
const KEPT: usize = 1 << 14;

pub struct Census {
    key: u64,
    lowest: BTreeSet<u64>,
    /// The highest of them, once there are enough.
    bar: u64,
    pub rows: usize,
}

impl Census {
    pub fn new(key: u64) -> Self {
        Self { key, lowest: BTreeSet::new(), bar: u64::MAX, rows: 0 }
    }

    pub fn add(&mut self, challenges: ChallengeSlice) {
        self.rows += challenges.len();
        for hash in challenges.iter().map(|challenge| hash(challenge, self.key)) {
            if hash < self.bar && self.lowest.insert(hash) && self.lowest.len() > KEPT {
                self.bar = self.lowest.pop_last().unwrap_or(self.bar);
            }
        }
    }

    pub fn distinct(&self) -> usize {
        let share = self.bar as f64 / u64::MAX as f64;
        ((self.lowest.len() as f64 / share) as usize).min(self.rows)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn counters_are_counted_however_often_they_recur() {
        for (distinct, slack) in [(1000, 0.0), (300_000, 0.03)] {
            let (mut census, words) = (Census::new(7), (0..distinct).collect::<Vec<_>>());
            (0..3).for_each(|_| census.add(ChallengeSlice::new(32, &words).unwrap()));
            assert!((census.distinct() as f64 / distinct as f64 - 1.0).abs() <= slack);
        }
    }
}
