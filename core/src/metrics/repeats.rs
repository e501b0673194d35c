//! Finds the rows that repeat a challenge, however unevenly.

use crate::ChallengeSlice;
use crate::crp::CrpSet;
use std::borrow::Cow;
use std::collections::{BTreeMap, HashMap};

/// A bit for each hash value: a quick "certainly not" before a look in a map.
pub struct Sieve(Vec<u64>);

impl Sieve {
    pub fn new(entries: usize) -> Self {
        Self(vec![0; (entries / 2).next_power_of_two()])
    }

    #[inline]
    fn place(&self, challenge: &[u64]) -> (usize, u64) {
        let hash = challenge.iter().fold(0, |hash, &word| {
            let product = u128::from(word ^ hash ^ 0x243f_6a88_85a3_08d3) * 0x9e37_79b9_7f4a_7c15;
            product as u64 ^ (product >> 64) as u64
        });
        ((hash >> 12) as usize & (self.0.len() - 1), 1 << (hash % 64) | 1 << (hash / 64 % 64))
    }

    /// Returns whether it may have been there already.
    #[inline]
    pub fn insert(&mut self, challenge: &[u64]) -> bool {
        let (word, bits) = self.place(challenge);
        let before = self.0[word];
        self.0[word] |= bits;
        before & bits == bits
    }

    #[inline]
    pub fn may_hold(&self, challenge: &[u64]) -> bool {
        let (word, bits) = self.place(challenge);
        self.0[word] & bits == bits
    }
}

/// The rows of each challenge that has more than one, in order.
pub fn groups(challenges: ChallengeSlice) -> Vec<Vec<usize>> {
    let mut seen = Sieve::new(challenges.len());
    let doubtful: Vec<_> = challenges.iter().filter(|challenge| seen.insert(challenge)).collect();
    let mut twice = Sieve::new(doubtful.len());
    doubtful.iter().for_each(|challenge| _ = twice.insert(challenge));
    let mut rows: HashMap<_, Vec<_>> = HashMap::new();
    for (row, challenge) in
        challenges.iter().enumerate().filter(|(_, challenge)| twice.may_hold(challenge))
    {
        rows.entry(challenge).or_default().push(row);
    }
    let mut groups: Vec<_> = rows.into_values().filter(|rows| rows.len() > 1).collect();
    groups.sort_unstable_by_key(|rows| rows[0]);
    groups
}

/// The first `most` challenges, each with the responses of its first row.
pub fn distinct(crps: &CrpSet, groups: &[Vec<usize>], most: usize) -> CrpSet {
    if groups.is_empty() && crps.len() <= most {
        return crps.clone();
    }
    let rows = rows_without(crps, groups.iter().flat_map(|rows| &rows[1..]));
    crps.select(&rows.take(most).collect::<Vec<_>>(), 1, 1)
}

/// The same measurements with each challenge once, as one set for each number of repeats.
pub fn merge<'a>(crps: &'a CrpSet, groups: &[Vec<usize>]) -> Vec<Cow<'a, CrpSet>> {
    if groups.is_empty() {
        return vec![Cow::Borrowed(crps)];
    }
    let mut by_size =
        BTreeMap::from([(1, rows_without(crps, groups.iter().flatten()).collect::<Vec<_>>())]);
    groups.iter().for_each(|rows| by_size.entry(rows.len()).or_default().extend(rows));
    by_size.into_iter().map(|(size, rows)| Cow::Owned(crps.select(&rows, 1, size))).collect()
}

fn rows_without<'a>(
    crps: &CrpSet,
    left_out: impl Iterator<Item = &'a usize>,
) -> impl Iterator<Item = usize> {
    let mut kept = vec![true; crps.len()];
    left_out.for_each(|&row| kept[row] = false);
    (0..kept.len()).filter(move |&row| kept[row])
}
