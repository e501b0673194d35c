//! Collects one window's rows in bounded memory, however often their challenges recur.

use crate::attack::rows::{Layout, Merged, Rows, Sum, add_measurements, hash};
use crate::crp::CrpSet;
use crate::{Challenges, Result};

/// The share of the room that a window's distinct challenges are planned to fill.
pub const FILL: f64 = 0.85;

/// The challenges whose hashes lie in one of several equal ranges.
pub struct Gathering {
    rows: Gathered,
    layout: Layout,
    key: u64,
    window: u64,
    windows: u64,
    room: usize,
}

impl Gathering {
    pub fn new(
        layout: Layout,
        key: u64,
        window: usize,
        windows: usize,
        room: usize,
    ) -> Result<Self> {
        let (window, windows) = (window as u64, windows as u64);
        Ok(Self { rows: Gathered::new(layout, room)?, layout, key, window, windows, room })
    }

    /// Keeps this window's rows of `set`, whose columns are the targets from `first_target` on.
    pub fn take_from(&mut self, set: &CrpSet, first_target: usize) -> Result<()> {
        let mut sums = vec![(0.0, 0); self.layout.targets];
        let mut chosen = [0; 1024];
        for (run, challenges) in set.challenges().chunks(chosen.len()).enumerate() {
            // Without a branch, since which rows belong is as random as can be.
            let mut count = 0;
            for (row, challenge) in challenges.iter().enumerate() {
                chosen[count] = row;
                let window = ((hash(challenge, self.key) >> 32) * self.windows) >> 32;
                count += usize::from(window == self.window);
            }
            if self.rows.count() + count > self.room {
                self.merge_repeats()?;
            }
            for &row in &chosen[..count] {
                sums.fill((0.0, 0));
                add_measurements(set, run * chosen.len() + row, &mut sums[first_target..]);
                self.rows.push(challenges.get(row), &sums);
            }
        }
        Ok(())
    }

    fn merge_repeats(&mut self) -> Result<()> {
        let (mut fewer, targets) = (Gathered::new(self.layout, self.room)?, self.layout.targets);
        self.rows
            .for_each_distinct(targets, self.key, |challenge, sums| fewer.push(challenge, sums));
        self.rows = fewer;
        // A window with more than its share must not be sorted again for every few rows.
        self.room = self.room.max(self.rows.count() + self.rows.count() / 10);
        Ok(())
    }

    pub fn finish(self) -> Result<Merged> {
        self.rows.merged(self.layout, self.key)
    }
}

struct Gathered {
    challenges: Challenges,
    targets: usize,
    /// For each row and target, the mean of the measurements and their count.
    cells: Vec<(f32, u32)>,
}

impl Gathered {
    fn new(Layout { bits, targets, .. }: Layout, room: usize) -> Result<Self> {
        let mut challenges = Challenges::new(bits)?;
        challenges.reserve(room);
        Ok(Self { challenges, targets, cells: Vec::with_capacity(room * targets) })
    }

    #[inline]
    fn push(&mut self, challenge: &[u64], sums: &[Sum]) {
        self.challenges.push(challenge);
        let cell = |&(sum, count): &Sum| {
            ((sum / count.max(1) as f64) as f32, u32::try_from(count).unwrap_or(u32::MAX))
        };
        self.cells.extend(sums.iter().map(cell));
    }
}

impl Rows for Gathered {
    fn count(&self) -> usize {
        self.challenges.len()
    }

    fn challenge(&self, row: usize) -> &[u64] {
        self.challenges.as_slice().get(row)
    }

    fn add(&self, row: usize, sums: &mut [Sum]) {
        for ((sum, total), &(mean, count)) in sums.iter_mut().zip(&self.cells[row * self.targets..])
        {
            *sum += f64::from(mean) * f64::from(count);
            *total += count as usize;
        }
    }
}
