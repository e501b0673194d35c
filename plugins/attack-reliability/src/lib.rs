//! The reliability attack, after Becker, and Tobisch, Aghaie and Becker.
//!
//! A response is unstable when the challenge lies near a plane on which some arbiter or quantizer
//! changes its mind, whatever the other chains do. So [`search`] finds the planes one by one,
//! [`wiring`] works out how their sides make the response, and [`replica`] trains the whole.

mod bumps;
mod plane;
mod profile;
mod replica;
mod search;
mod wiring;

use puflab_engine::{FEATURES, Recipe, Trainer, check_data, feature_variants};
use puflab_sdk::attack::{
    Attack, FINISHED, IMPROVING, Run, SEARCHING, Step, TrainingData, Variant, Window,
};
use puflab_sdk::random::seeded;
use puflab_sdk::{
    ChallengeSlice, FeatureMap, LentThreads, OptionSpec, Options, Plugin, Result, ensure,
};
use replica::Replica;
use search::Search;
use wiring::{Tracer, Wiring};

puflab_sdk::export_plugin!(Plugin::new().attack::<Reliability>());

struct Reliability;

impl Attack for Reliability {
    const NAME: &str = "reliability";
    const HELP: &str = "learns XOR, interpose and NMQ PUFs from which responses are unstable";

    fn options() -> Vec<OptionSpec<'static>> {
        let steps = "training steps in each round of the search; 1,000, and more on later attempts";
        vec![OptionSpec::new("steps", "", steps), FEATURES]
    }

    fn variants(data: &TrainingData, options: &Options, automatic: bool) -> Result<Vec<Variant>> {
        match check_suits(data) {
            Ok(()) => feature_variants(data, options),
            Err(_) if automatic => Ok(Vec::new()),
            Err(reason) => Err(reason),
        }
    }

    fn create<'a>(
        data: TrainingData<'a>,
        options: &Options,
        seed: u64,
        attempt: u64,
    ) -> Result<Box<dyn Run + 'a>> {
        let usual = 1000 * (1 + attempt.min(4) as u32);
        let recipe = Recipe {
            features: options.optional("features")?.unwrap_or(FeatureMap::Parity),
            batch: (data.train.challenges.len() / 100).clamp(128, 2048).next_multiple_of(64),
            rate: 0.003,
            decay: 0.0,
            settling_decay: 0.0,
            patience: 20.0,
        };
        check_data(&data, recipe.features)?;
        let bits = data.challenge_bits();
        let blank = Replica::new(bits, (0..data.targets).map(|_| Wiring::blank(bits)).collect());
        Ok(Box::new(Stages {
            trainer: Trainer::new(blank, data, recipe, seed)?,
            steps_per_round: options.optional_within("steps", 1..=1_000_000)?.unwrap_or(usual),
            stage: Stage::Starting,
            wirings: Vec::new(),
            data,
            recipe,
            seed,
        }))
    }
}

fn check_suits(data: &TrainingData) -> Result<()> {
    ensure!(!data.real_valued, Input, "it learns bits, and these responses are real numbers");
    ensure!(
        data.train.responses.iter().any(|&share| share > 0.0 && share < 1.0),
        Input,
        "it needs repeated measurements that sometimes differ, and these CRPs have none"
    );
    Ok(())
}

/// Each target is searched and traced in turn, and then all are trained together.
enum Stage<'a> {
    Starting,
    Searching(Box<Search<'a>>),
    Tracing(Tracer),
    Training,
    FoundNothing,
}

struct Stages<'a> {
    data: TrainingData<'a>,
    recipe: Recipe,
    steps_per_round: u32,
    seed: u64,
    stage: Stage<'a>,
    wirings: Vec<Wiring>,
    /// Of a model that knows nothing, until the last stage.
    trainer: Trainer<'a, Replica>,
}

impl Stages<'_> {
    /// Does a short piece of the work that comes before training.
    fn prepare(&mut self, step: &mut Step) -> Result<()> {
        let (data, map, target) = (self.data, self.recipe.features, self.wirings.len());
        let rng = |purpose| seeded(purpose, self.seed, target as u64);
        match &mut self.stage {
            Stage::Starting if target < data.targets => {
                let search = Search::new(data, target, map, self.steps_per_round, rng("search"));
                self.stage = Stage::Searching(Box::new(search?));
            }
            Stage::Starting if self.wirings.iter().all(Wiring::is_blank) => {
                self.stage = Stage::FoundNothing;
            }
            Stage::Starting => {
                let replica =
                    Replica::new(data.challenge_bits(), std::mem::take(&mut self.wirings));
                self.trainer = Trainer::new(replica, data, self.recipe, self.seed)?;
                self.stage = Stage::Training;
            }
            Stage::Searching(search) => {
                if let Some(found) = search.advance(step) {
                    self.stage = Stage::Tracing(Tracer::new(data, target, map, found));
                }
            }
            Stage::Tracing(tracer) => {
                if !tracer.advance(step) {
                    self.wirings.push(tracer.wiring(&mut rng("spare chains")));
                    self.stage = Stage::Starting;
                }
            }
            Stage::Training | Stage::FoundNothing => {}
        }
        Ok(())
    }
}

impl Run for Stages<'_> {
    fn step(&mut self, work: u64, threads: LentThreads) -> Result<Step> {
        if matches!(self.stage, Stage::Training) {
            return self.trainer.step(work, threads);
        }
        let mut step = Step { train_loss: f64::NAN, validation_loss: f64::NAN, ..Step::default() };
        while step.work < work && !matches!(self.stage, Stage::Training | Stage::FoundNothing) {
            self.prepare(&mut step)?;
        }
        step.state = match &self.stage {
            Stage::FoundNothing => FINISHED,
            Stage::Searching(search) if search.is_gaining() => IMPROVING,
            _ => SEARCHING,
        };
        Ok(step)
    }

    fn step_on(&mut self, window: &mut Window, work: u64, threads: LentThreads) -> Result<Step> {
        match self.stage {
            Stage::Training => self.trainer.step_on(window, work, threads),
            _ => self.step(work, threads),
        }
    }

    fn predict(&mut self, challenges: ChallengeSlice, probabilities: &mut [f32]) -> Result<()> {
        self.trainer.predict(challenges, probabilities)
    }

    fn export_onnx(&mut self) -> Result<Vec<u8>> {
        self.trainer.export_onnx()
    }

    fn describe(&mut self) -> String {
        self.trainer.best().0.describe()
    }
}
