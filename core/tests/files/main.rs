//! CRP files, read and written through the public calls.

mod round_trip;
mod shared_data;

use puflab::crp::file::{self, Reading};
use puflab::crp::{CrpSet, Responses};
use puflab::random::seeded;
use puflab::{Challenges, Result, Threads};
use rand::RngExt;
use std::path::Path;

fn random_set(count: usize, bits: usize, columns: usize, repeats: usize, real: bool) -> CrpSet {
    let mut rng = seeded("files", (count + bits) as u64, 0);
    let challenges = Challenges::random(bits, count, &mut rng).unwrap();
    let values = 0..count * columns * repeats;
    let responses = match real {
        true => Responses::Real(values.map(|_| rng.random_range(-50.0..50.0)).collect()),
        false => Responses::Bits(values.map(|_| rng.random_range(0..2)).collect()),
    };
    CrpSet::new(challenges, responses, columns, repeats).unwrap()
}

fn read(path: &Path, options: &str) -> Result<(CrpSet, Reading)> {
    file::read(path, options, &Threads::new(2).unwrap())
}
