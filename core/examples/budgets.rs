//! Measures where the attacks first clone a chip from real two-way transcripts.
//!
//! `budgets table FILE` writes the budget table. `budgets overhear OPTIONS MODEL...` lets each
//! attack hear
//! the default profile's whole budget. The `make` targets `budgets` and `budget-check` run these.

#![allow(clippy::print_stdout)]

use puflab::assess;
use puflab::auth::{Basis, BudgetRow, BudgetTable, ENROLL_OPTIONS, Targets};
use puflab::sim::loop_puf::{self, LoopPuf};
use puflab::{Lab, Options, Progress, Result, attack, error};
use puflab_base::quantize::Profile;
use rayon::prelude::*;

const CHIPS: u64 = 8;
/// The CRP counts that are tried are this factor apart.
const STEP: f64 = 1.189_207_115;
/// A clone succeeds if it passes the verifier once in this many tries.
const TABLE_TRIES: usize = 100;
const CHECK_TRIES: usize = 1000;
const FEWEST_CRPS: f64 = 100.0;
const TEST_CRPS: usize = 1000;

/// Lengths and Qs, with the folds at which an attack is within reach.
const MEASURED: &[(usize, usize, &[usize])] = &[
    (32, 2, &[1, 2, 4, 6, 8]),
    (32, 4, &[1, 2]),
    (32, 8, &[1]),
    (32, 16, &[1]),
    (64, 2, &[1, 2, 3, 4, 5, 6, 7, 8]),
    (64, 4, &[1, 2, 3]),
    (64, 8, &[1, 2]),
    (64, 16, &[1]),
    (64, 32, &[1]),
    (64, 64, &[1]),
];
/// Lengths and Qs, with the folds that the law is carried to.
const EXTRAPOLATED: &[(usize, usize, &[usize])] = &[
    (32, 2, &[10, 12, 13, 14, 16]),
    (64, 2, &[9, 10, 11, 12, 13, 14, 15, 16]),
    (64, 4, &[4, 5, 6, 7, 8]),
    (128, 2, &[8, 9, 10, 11, 12, 13, 14]),
    (128, 4, &[4, 5, 6]),
];
/// Small folds owe much to lucky starts, so the law is scaled by the folds from here up.
const LARGE_FOLD: usize = 7;
const SHORT_FOLD: usize = 4;

/// Every attack that is tried, told all but the weights, with its attempts. The general ones
/// are costly and cannot use that a fold's parts share their weights, so only short folds get them.
fn attacks(profile: Profile) -> Vec<(String, u32)> {
    let general =
        [format!("product:k={},features=plain", profile.fold), "mope:features=plain".into()];
    let general =
        general.into_iter().filter(|_| profile.fold <= SHORT_FOLD).map(|model| (model, 1));
    [(format!("nmq:{profile},inverted=false"), 8)].into_iter().chain(general).collect()
}

struct Victim {
    device: String,
    seed: u64,
    enrolled: assess::Victim,
}

impl Victim {
    /// At SNR 300, or at the next tenfold at which the profile meets the default targets.
    fn new(elements: usize, profile: Profile, seed: u64) -> Result<Self> {
        let enrolled = |snr: u32, options: &str| {
            let device = format!("n={elements},snr={snr},seed={seed},noise_seed={seed}");
            let targets = Targets::from_options(&Options::parse(options, &ENROLL_OPTIONS)?)?;
            let enrolled = assess::Victim::enroll(&device, profile, None, &targets, seed)?;
            Ok(Self { device, seed, enrolled })
        };
        enrolled(300, "").or_else(|_: puflab::Error| enrolled(3000, "gain_drift=0.01"))
    }

    /// How often the clone that `model` learns from `crps` overheard bits passes the verifier.
    fn passes(
        &self,
        model: &str,
        crps: usize,
        limits: &str,
        tries: usize,
        lab: &Lab,
    ) -> Result<usize> {
        let mut silicon = LoopPuf::new(&Options::parse(&self.device, loop_puf::OPTIONS)?)?;
        let heard = self.enrolled.verifier.overhear(&mut silicon, crps + TEST_CRPS, self.seed)?;
        let options = format!("seed={},test_crps={TEST_CRPS},{limits}", self.seed);
        let (mut clone, _) = attack::attack(&[&heard], model, &options, lab, &Progress::default())?;
        self.enrolled.impersonations(&mut clone, tries)
    }

    fn falls(&self, crps: f64, lab: &Lab) -> Result<bool> {
        for (model, attempts) in attacks(self.enrolled.verifier.lock_settings().profile()) {
            let limits = format!("attempts={attempts},time_limit=1e6");
            if self.passes(&model, crps as usize, &limits, TABLE_TRIES, lab)? > 0 {
                return Ok(true);
            }
        }
        Ok(false)
    }
}

/// The fewest CRPs at which any chip falls: each is tried just under the lowest count so far.
fn first_success(elements: usize, profile: Profile, lab: &Lab) -> Result<u64> {
    let victims = (1..=CHIPS).map(|seed| Victim::new(elements, profile, seed));
    let victims = victims.collect::<Result<Vec<_>>>()?;
    let mut lowest = (profile.spectral_threshold(elements) / 2.0).max(FEWEST_CRPS * STEP);
    loop {
        let mut fallen = false;
        for victim in &victims {
            while lowest / STEP >= FEWEST_CRPS && victim.falls(lowest / STEP, lab)? {
                (lowest, fallen) = (lowest / STEP, true);
            }
        }
        if fallen {
            // An attack cannot be run on fewer, so success there bounds nothing.
            return Ok(if lowest / STEP < FEWEST_CRPS { 0 } else { lowest as u64 });
        }
        lowest *= STEP * STEP;
    }
}

fn each(list: &[(usize, usize, &[usize])]) -> impl Iterator<Item = (usize, Profile)> {
    list.iter().flat_map(|&(n, q, folds)| folds.iter().map(move |&fold| (n, Profile { q, fold })))
}

fn table(path: &str, lab: &Lab) -> Result<()> {
    let row = |elements, Profile { q, fold }, first_success_crps, basis| {
        serde_json::json!(BudgetRow { elements, q, fold, first_success_crps, basis }).to_string()
    };
    let (mut rows, mut large) = (Vec::new(), Vec::new());
    let measure = |(elements, profile): (usize, Profile)| {
        let crps = first_success(elements, profile, lab)?;
        let ratio = crps as f64 / profile.spectral_threshold(elements);
        println!("n={elements},{profile}: first cloned from {crps} CRPs, {ratio:.2} of the law");
        Ok((elements, profile, crps, ratio))
    };
    let profiles: Vec<_> = each(MEASURED).collect();
    let measured = lab.threads.install(|| {
        profiles.into_par_iter().with_max_len(1).map(measure).collect::<Result<Vec<_>>>()
    });
    for (elements, profile, crps, ratio) in measured?? {
        rows.push(row(elements, profile, crps, Basis::Measured));
        large.extend((profile.fold >= LARGE_FOLD).then_some((elements, ratio)));
    }
    for (elements, profile) in each(EXTRAPOLATED) {
        let length = large.iter().map(|&(length, _)| length).filter(|&n| n <= elements).max();
        let ratios = large.iter().filter(|&&(n, _)| Some(n) == length).map(|&(_, ratio)| ratio);
        let crps = ratios.fold(1.0, f64::min) * profile.spectral_threshold(elements);
        rows.push(row(elements, profile, crps as u64, Basis::Extrapolated));
    }
    let names = attacks(Profile { q: 2, fold: 1 });
    let names: Vec<_> =
        names.iter().map(|(model, _)| puflab::options::split_name(model).0).collect();
    let rows = rows.join(",\n");
    let text = format!("{{\"format\":1,\"attacks\":{names:?},\"rows\":[\n{rows}\n]}}\n");
    puflab::crp::file::AtomicFile::create(path.as_ref())?.commit_bytes(text.as_bytes())
}

fn overhear(limits: &str, models: &[String], lab: &Lab) -> Result<()> {
    let row = BudgetTable::bundled().find(64, Profile::DEFAULT).expect("the default is tabulated");
    let (victim, crps) = (Victim::new(64, Profile::DEFAULT, 1)?, row.budget_bits() as usize);
    for model in models {
        let passes = victim.passes(model, crps, limits, CHECK_TRIES, lab)?;
        println!("{model}, after {crps} bits: {passes} of {CHECK_TRIES} tries pass");
        puflab::ensure!(passes == 0, Refused, "the budget is too high");
    }
    Ok(())
}

fn main() -> Result<()> {
    // Cargo puts examples one folder below the plugins.
    let program = std::env::current_exe().map_err(|cause| error!(Io, "{cause}"))?;
    let lab = Lab::new(0, program.ancestors().skip(2).take(1).map(Into::into).collect())?;
    match &std::env::args().skip(1).collect::<Vec<_>>()[..] {
        [command, path] if command == "table" => table(path, &lab),
        [command, limits, models @ ..] if command == "overhear" => overhear(limits, models, &lab),
        _ => Err(error!(Usage, "usage: budgets table FILE | budgets overhear OPTIONS MODEL...")),
    }
}
