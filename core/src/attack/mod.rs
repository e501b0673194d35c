//! Clones a PUF from its CRPs, and says how well that went. The attacks themselves are plugins.

mod race;
mod score;
mod split;

pub use race::{CurvePoint, Ending, Trial};
pub use score::{Score, Verdict};

use crate::crp::CrpSet;
use crate::model::Model;
use crate::options::split_name;
use crate::{Count, Lab, OptionSpec, Options, Progress, Result, ensure};
use race::Entrant;
use serde::Serialize;
use split::Split;
use std::time::{Duration, Instant};

pub const DEFAULT_MODEL: &str = "mope";

pub const OPTIONS: &[OptionSpec] = &[
    OptionSpec::new("seed", "1", "picks the split and the starting weights"),
    OptionSpec::new("time_limit", "600", "seconds after which the best model so far is taken"),
    OptionSpec::new("attempts", "8", "fresh starts for the likeliest variant; others get fewer"),
    OptionSpec::new("test_crps", "", "challenges kept for the score; a tenth, up to 20,000"),
];

#[derive(Clone, Debug, Serialize)]
pub struct Report {
    /// One for each response column, in the order of the files.
    pub targets: Vec<Target>,
    /// The attack that won, with its options, as `--model` takes it.
    pub winner: String,
    pub ending: Ending,
    pub seconds: f64,
    pub samples: u64,
    pub samples_per_second: f64,
    pub seed: u64,
    /// Every run that was started.
    pub trials: Vec<Trial>,
    /// The winning run's progress on the validation set.
    pub learning_curve: Vec<CurvePoint>,
}

#[derive(Clone, Debug, Serialize)]
pub struct Target {
    #[serde(flatten)]
    pub score: Score,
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
    let rules = race::Rules {
        seed: options.get("seed")?,
        attempts: options.within("attempts", 1..=1_000_000)?,
        started,
        time_limit: Duration::from_secs_f64(options.within("time_limit", 0.001..=1e9)?),
    };
    let test_crps = options.optional::<Count>("test_crps")?.map(|count| count.0);
    lab.threads.install(|| {
        let split = Split::new(sets, test_crps, rules.seed)?;
        let entrants = entrants(model, &split, lab)?;
        let mut outcome = race::run(entrants, &split, &rules, progress)?;
        let test = split.test();
        let predicted = outcome.run.predict(test.challenges)?;
        let target = |index| {
            let score =
                Score::of(split.column(test.responses, index), split.column(&predicted, index));
            Target {
                verdict: score.verdict(split.targets),
                model: outcome.attack,
                train_crps: split.learning_crps(index),
                test_crps: score.challenges,
                score,
            }
        };
        let targets = (0..split.targets).map(target).collect();
        let model = Model::from_onnx(outcome.run.export_onnx()?, lab);
        let seconds = started.elapsed().as_secs_f64();
        let samples = outcome.trials.iter().map(|trial| trial.samples).sum();
        let report = Report {
            targets,
            winner: outcome.winner,
            ending: outcome.ending,
            seconds,
            samples,
            samples_per_second: samples as f64 / seconds,
            seed: rules.seed,
            trials: outcome.trials,
            learning_curve: outcome.curve,
        };
        Ok((model, report))
    })?
}

fn entrants<'a>(model: &str, split: &Split, lab: &'a Lab) -> Result<Vec<Entrant<'a>>> {
    let (name, given) = split_name(if model.trim().is_empty() { DEFAULT_MODEL } else { model });
    let attack = lab.plugins().attack(name)?;
    let variants = attack.variants(&split.training_data(), given, false)?;
    ensure!(!variants.is_empty(), Input, "{name} has no variant that suits these CRPs");
    Ok(variants.into_iter().map(|variant| Entrant::new(attack, given, variant)).collect())
}
