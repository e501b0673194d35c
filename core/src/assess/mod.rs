//! Searches for the fewest CRPs that break a design. `docs/assess.md` explains the method.

mod adversary;
mod design;
mod folder;
mod instance;
mod search;
mod sweep;
mod trial;
mod victim;

pub use adversary::Adversary;
pub use design::Design;
pub use trial::Trial;
pub use victim::Victim;

use crate::attack::DEFAULT_MODEL;
use crate::options::split_name;
use crate::{Count, Lab, OptionSpec, Options, Progress, Result, auth, ensure};
use adversary::Threat;
use folder::Folder;
use instance::Instance;
use serde::{Deserialize, Serialize};
use std::ops::RangeInclusive;
use std::path::PathBuf;
use std::time::Instant;
use trial::Trials;

const CRP_COUNTS: RangeInclusive<Count> = Count(100)..=Count(1_000_000_000);

pub const OPTIONS: &[OptionSpec] = &[
    OptionSpec::new("max_crps", "1M", "the most CRPs to learn from"),
    OptionSpec::new("min_crps", "100", "the fewest CRPs to try"),
    OptionSpec::new("steps", "5", "CRP counts tried in each tenfold"),
    OptionSpec::new("instances", "3", "chips that must all break; a device with no seed is one"),
    OptionSpec::new("model", DEFAULT_MODEL, "the attack, as NAME[:key=value,...]"),
    OptionSpec::new("time_limit", "", "seconds for each trial; unset, as for an attack"),
    OptionSpec::new("repeats", "1", "measurements of each challenge that the attacker gets"),
    OptionSpec::new("test_crps", "10k", "further CRPs that each clone is scored on"),
    OptionSpec::new("seed", "1", "picks the challenges, the noise and the attack's starts"),
    OptionSpec::new("results", "puflab-trials", "the folder that keeps each finished trial"),
    OptionSpec::new("query_rate", "", "challenges a second that the system answers"),
    OptionSpec::new("detection_time", "", "seconds until an active adversary is noticed"),
    OptionSpec::new("response_bits", "128", "bits that one authentication asks for"),
    OptionSpec::new("allowed_errors", "0", "wrong bits that an authentication forgives"),
    OptionSpec::new("verifier", "", "for a loop PUF, enrollment targets such as bits=300"),
];

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Report {
    pub designs: Vec<Design>,
    pub model: String,
    pub repeats: usize,
    pub seed: u64,
    /// The folder of finished trials.
    pub results: String,
    pub trials_run: usize,
    pub trials_reused: usize,
    pub seconds: f64,
}

/// How each trial is run.
struct Method {
    model: String,
    time_limit: Option<f64>,
    repeats: usize,
    test_crps: usize,
    seed: u64,
    verifier: String,
}

impl Method {
    fn new(options: &Options, lab: &Lab) -> Result<Self> {
        let method = Self {
            model: options.get("model")?,
            time_limit: options.optional_within("time_limit", 0.001..=1e9)?,
            repeats: options.within("repeats", 1..=100_000)?,
            test_crps: options.within("test_crps", Count(1000)..=Count(10_000_000))?.0,
            seed: options.get("seed")?,
            verifier: options.optional("verifier")?.unwrap_or_default(),
        };
        // Checked now, so that a slip does not cost a board's whole capture.
        let (name, given) = split_name(&method.model);
        let known = match name {
            DEFAULT_MODEL => &[][..],
            _ => &lab.plugins().attack(name)?.about.options,
        };
        Options::parse(given, known).map_err(|error| error.at(name))?;
        method.targets().map_err(|error| error.at("verifier"))?;
        Ok(method)
    }

    fn targets(&self) -> Result<auth::Targets> {
        auth::Targets::from_options(&Options::parse(&self.verifier, &auth::ENROLL_OPTIONS)?)
    }
}

/// Each of `devices` is a device string, in which a value such as `2..6` stands for a sweep.
/// `progress` follows one trial at a time.
pub fn assess(
    devices: &[impl AsRef<str>],
    options: &str,
    lab: &Lab,
    progress: &Progress,
) -> Result<Report> {
    let started = Instant::now();
    let options = Options::parse(options, OPTIONS)?;
    let (method, threat) = (Method::new(&options, lab)?, Threat::from_options(&options)?);
    let most = options.within("max_crps", CRP_COUNTS)?;
    let fewest = options.within("min_crps", *CRP_COUNTS.start()..=most)?.0;
    let (steps, chips) = (options.within("steps", 1..=50)?, options.within("instances", 1..=1000)?);
    let results: PathBuf = options.get("results")?;

    let devices = sweep::expand(devices)?;
    ensure!(!devices.is_empty(), Usage, "name at least one device");
    // A mistake in the last design shows before the first has taken any time.
    let lineup = |device: &String| Instance::all_of(device, chips, method.seed, lab);
    let lineups = devices.iter().map(lineup).collect::<Result<Vec<_>>>()?;
    let folder = Folder::open(&results, lab)?;

    let (mut designs, mut trials_run, mut trials_reused) = (Vec::new(), 0, 0);
    for (device, instances) in devices.into_iter().zip(lineups) {
        let (chips, most) = (instances.len(), most.0.min(instances[0].most_crps()));
        let mut trials = Trials::new(instances, &method, &folder, lab, progress);
        let mut falls = |chip, crps| trials.falls(chip, crps).map_err(|error| error.at(&device));
        let crps_to_break = search::fewest(&search::grid(fewest, most, steps), chips, &mut falls)?;
        if let Some(crps) = threat.as_ref().map(|threat| threat.crps(method.repeats)) {
            // An adversary who can afford `crps_to_break` is settled without another trial.
            let open = crps_to_break.is_none_or(|enough| crps < enough);
            if open && (CRP_COUNTS.start().0..=most).contains(&crps) {
                search::any(crps, chips, &mut falls)?;
            }
        }
        trials_reused += trials.reused();
        trials_run += trials.finished().len() - trials.reused();
        let mut design = Design::new(device, chips, crps_to_break, trials.finished());
        design.adversary = threat.as_ref().map(|threat| threat.against(&design, method.repeats));
        designs.push(design);
    }
    Ok(Report {
        designs,
        results: results.display().to_string(),
        trials_run,
        trials_reused,
        seconds: started.elapsed().as_secs_f64(),
        repeats: method.repeats,
        seed: method.seed,
        model: method.model,
    })
}
