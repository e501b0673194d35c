//! Clones a PUF from its CRPs, and says how well that went. The attacks themselves are plugins.

mod ceiling;
mod entrants;
mod merge;
mod race;
mod raw;
mod score;
mod split;

pub use ceiling::noise_ceilings;
pub use race::{CurvePoint, Ending, Trial};
pub(crate) use raw::{Scale, mean};
pub use score::{BROKEN_AT, Score, Verdict};
pub(crate) use split::row_worth;

use crate::crp::CrpSet;
use crate::model::Model;
use crate::options::split_name;
use crate::{Count, Lab, OptionSpec, Options, Progress, Result, ensure};
use entrants::entrants;
use serde::Serialize;
use split::Split;
use std::time::{Duration, Instant};

/// Races every attack that offers itself for the data.
pub const DEFAULT_MODEL: &str = "auto";
const NAMED_MODEL_ATTEMPTS: u64 = 8;
/// So that a cheap model is restarted many more times than a costly one: some seconds' worth.
const NAMED_MODEL_WORK: f64 = 1e12;

pub const OPTIONS: &[OptionSpec] = &[
    OptionSpec::new("seed", "1", "picks the split and the starting weights"),
    OptionSpec::new(
        "time_limit",
        "",
        "seconds at most; half the square root of the CRPs, and at least 10",
    ),
    OptionSpec::new("attempts", "", "fresh starts for the likeliest variant; `auto` has no limit"),
    OptionSpec::new("test_crps", "", "challenges kept for the score; a tenth, from 200 to 20,000"),
    OptionSpec::new("ceiling", "", "what a perfect model would score; found from repeats if unset"),
];

#[derive(Clone, Debug, Default, Serialize)]
pub struct Report {
    /// One for each response column, in the order of the files.
    pub targets: Vec<Target>,
    /// The attack that won, with its options, as `--model` takes it. Where targets were raced
    /// apart and differ, this and `suggests` list them with semicolons.
    pub winner: String,
    /// What the winning model suggests the PUF is, if it is a clone and can say.
    pub suggests: Option<String>,
    pub attacks_tried: Vec<&'static str>,
    pub time_limit: f64,
    pub ending: Ending,
    pub seconds: f64,
    pub samples: u64,
    /// While training, which leaves out the split before and the score after.
    pub samples_per_second: f64,
    pub seed: u64,
    /// Every variant that was started.
    pub trials: Vec<Trial>,
    /// The winning run's progress on the validation set; of the last target, if they were raced apart.
    pub learning_curve: Vec<CurvePoint>,
}

#[derive(Clone, Debug, Serialize)]
pub struct Target {
    #[serde(flatten)]
    pub score: Score,
    /// What a perfect model would score, where repeats tell.
    pub noise_ceiling: Option<f64>,
    pub verdict: Verdict,
    pub model: &'static str,
    /// Distinct challenges that were learnt from or stopped on.
    pub train_crps: usize,
    /// Distinct challenges that only the score has seen.
    pub test_crps: usize,
}

/// `model` is `NAME[:key=value,...]`, or empty for the default.
pub fn attack(
    sets: &[&CrpSet],
    model: &str,
    options: &str,
    lab: &Lab,
    progress: &Progress,
) -> Result<(Model, Report)> {
    let started = Instant::now();
    let options = Options::parse(options, OPTIONS)?;
    let (name, given) = split_name(if model.trim().is_empty() { DEFAULT_MODEL } else { model });
    let (seed, attempts) =
        (options.get("seed")?, options.optional_within("attempts", 1..=1_000_000)?);
    let time_limit = options.optional_within("time_limit", 0.001..=1e9)?;
    let test_crps = options.optional::<Count>("test_crps")?.map(|count| count.0);
    let ceiling = options.optional_within("ceiling", 0.5..=1.0)?;
    lab.threads.install(|| {
        let mut split = Split::new(sets, test_crps, seed)?;
        split.ceilings.iter_mut().for_each(|found| *found = ceiling.or(*found));
        let (attempts, least_work) = match attempts {
            Some(attempts) => (attempts, 0.0),
            None if name == DEFAULT_MODEL => (u64::MAX, 0.0),
            None => (NAMED_MODEL_ATTEMPTS, NAMED_MODEL_WORK),
        };
        // The targets may be of different designs, so `auto` gives each a race of its own, as
        // does any attack that learns only one at a time.
        let together = match split.targets == 1 || name != DEFAULT_MODEL {
            true => entrants(name, given, &split, lab)?,
            false => Vec::new(),
        };
        let races = if together.is_empty() { split.targets } else { 1 };
        let time_limit =
            time_limit.unwrap_or_else(|| races as f64 * default_time_limit(split.challenges()));
        let mut report = Report { time_limit, seed, ..Report::default() };
        let (mut together, mut models, mut racing) =
            (Some(together).filter(|e| !e.is_empty()), Vec::new(), 0.0);
        for index in 0..races {
            progress.advance(started.elapsed().as_secs_f64() / time_limit)?;
            let alone = (races > 1).then(|| split.only(index)).transpose()?;
            let part = alone.as_ref().unwrap_or(&split);
            let entrants = together.take().map_or_else(|| entrants(name, given, part, lab), Ok)?;
            ensure!(!entrants.is_empty(), Input, "{name} has no variant that suits these CRPs");
            let (now, limit) = (Instant::now(), Duration::from_secs_f64(time_limit));
            let deadline = now + limit.saturating_sub(now - started) / (races - index) as u32;
            let rules =
                race::Rules { seed, attempts, least_work, started, time_limit: limit, deadline };
            let outcome = race::run(entrants, part, &rules, progress)?;
            racing += now.elapsed().as_secs_f64();
            models.push(report.add(outcome, part, split.targets)?);
        }
        report.seconds = started.elapsed().as_secs_f64();
        report.samples_per_second = report.samples as f64 / racing;
        Ok((Model::from_onnx(merge::side_by_side(models)?, lab), report))
    })?
}

impl Report {
    /// Scores one race's winner on the test set, and returns it as ONNX.
    fn add(
        &mut self,
        mut outcome: race::Outcome,
        split: &Split,
        all_targets: usize,
    ) -> Result<Vec<u8>> {
        let scores = split.scores(split.test(), &outcome.run.predict(split.test().challenges)?);
        let target = |(index, score): (usize, Score)| Target {
            noise_ceiling: split.ceilings[index],
            verdict: score.verdict(all_targets, split.ceilings[index]),
            model: outcome.attack,
            train_crps: split.learning_crps(index),
            test_crps: score.challenges,
            score,
        };
        let targets: Vec<_> = scores.into_iter().enumerate().map(target).collect();
        if targets.iter().all(|target| target.verdict == Verdict::Broken)
            && let Some(design) = outcome.run.describe()?
        {
            list(self.suggests.get_or_insert_default(), &design);
        }
        list(&mut self.winner, &outcome.winner);
        self.targets.extend(targets);
        self.attacks_tried.extend(outcome.attacks_tried);
        self.attacks_tried.sort_unstable();
        self.attacks_tried.dedup();
        self.ending = self.ending.max(outcome.ending);
        self.samples += outcome.trials.iter().map(|trial| trial.samples).sum::<u64>();
        self.trials.extend(outcome.trials);
        self.learning_curve = outcome.curve;
        outcome.run.export_onnx()
    }
}

fn list(items: &mut String, item: &str) {
    if !items.split("; ").any(|listed| listed == item) {
        *items += &format!("{}{item}", if items.is_empty() { "" } else { "; " });
    }
}

/// In seconds. More CRPs put harder designs within reach, and those take longer.
pub fn default_time_limit(crps: usize) -> f64 {
    ((crps as f64).sqrt() / 2.0).round().max(10.0)
}
