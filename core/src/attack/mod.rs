//! Clones a PUF from its CRPs, and says how well that went. The attacks themselves are plugins.

mod ceiling;
mod checkpoint;
mod entrants;
mod merge;
mod race;
mod raw;
mod report;
mod rows;
mod score;
mod series;
mod settings;
mod split;
mod stream;

pub use ceiling::noise_ceilings;
pub use race::{CurvePoint, Ending, Trial};
pub(crate) use raw::{Scale, mean};
pub use report::{Report, Target};
pub(crate) use rows::row_worth;
pub use score::{BROKEN_AT, Score, Verdict};
pub use settings::{OPTIONS, SIMULATOR_OPTIONS};

use crate::crp::CrpSet;
use crate::crp::file::READ_OPTIONS;
use crate::model::Model;
use crate::{Lab, Options, Progress, Result};
use series::Series;
use settings::{Settings, given_text};
use std::path::PathBuf;
use stream::{Simulated, Stored};

/// Races every attack that offers itself for the data.
pub const DEFAULT_MODEL: &str = "auto";

/// `model` is `NAME[:key=value,...]`, or empty for the default.
pub fn attack(
    sets: &[&CrpSet],
    model: &str,
    options: &str,
    lab: &Lab,
    progress: &Progress,
) -> Result<(Model, Report)> {
    let settings = Settings::new(model, &Options::parse(options, OPTIONS)?)?;
    let series = Series::new(&settings, lab, progress)?;
    let sets = Stored::of_sets(sets, series.memory, settings.seed, progress)?;
    series.run(&sets)
}

/// As [`attack`], for files, which are streamed if they do not fit in memory. `options` may also
/// hold [`READ_OPTIONS`].
pub fn attack_files(
    paths: &[PathBuf],
    model: &str,
    options: &str,
    lab: &Lab,
    progress: &Progress,
) -> Result<(Model, Report)> {
    let options = Options::parse(options, &[OPTIONS, READ_OPTIONS].concat())?;
    let (settings, reading) =
        (Settings::new(model, &options)?, given_text(&options, READ_OPTIONS)?);
    let series = Series::new(&settings, lab, progress)?;
    let (files, read) =
        Stored::of_files(paths, &reading, series.memory, settings.seed, &lab.threads, progress)?;
    series.run(&files).map(|(model, report)| (model, Report { read, ..report }))
}

/// As [`attack`], for CRPs that the simulator `device` makes as they are needed. `options` also
/// holds [`SIMULATOR_OPTIONS`].
pub fn attack_simulator(
    device: &str,
    model: &str,
    options: &str,
    lab: &Lab,
    progress: &Progress,
) -> Result<(Model, Report)> {
    let options = Options::parse(options, &[OPTIONS, SIMULATOR_OPTIONS].concat())?;
    let settings = Settings::new(model, &options)?;
    let series = Series::new(&settings, lab, progress)?;
    let simulator = Simulated::new(device, &options, series.memory, settings.seed, lab)?;
    series.run(&simulator)
}

/// In seconds. More CRPs put harder designs within reach, and those take longer.
pub fn default_time_limit(crps: usize) -> f64 {
    ((crps as f64).sqrt() / 2.0).round().max(10.0)
}
