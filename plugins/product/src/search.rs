//! The way from a start to a clone: the lower product and, if it proves to be half of an
//! interpose PUF, the upper product and then both together.

use crate::describe::describe;
use crate::network::{Chain, Form, Product};
use crate::plan::{Plan, STARTING_GAIN, labels};
use crate::split::{find_position, negate_before};
use crate::start::random_chains;
use puflab_engine::{Network, Recipe, Trainer};
use puflab_sdk::attack::{FINISHED, IMPROVING, Run, Step, TrainingData};
use puflab_sdk::random::{SeededRng, seeded};
use puflab_sdk::{ChallengeSlice, LentThreads, Result};

/// Validation accuracies between which a lower layer is worth splitting.
const HALF_LEARNT: std::ops::Range<f64> = 0.58..0.93;
const SAMPLES_TO_SPLIT_ON: usize = 20_000;
/// Turns through the sizes of the upper layer before giving up.
const UPPER_ROUNDS: usize = 4;

/// For the two branches while the upper layer is sought: nearly their hard signs.
const BRANCH_GAIN: f32 = 6.0;

enum Stage {
    Lower,
    /// The second branch is only a guess so far, so both learn, under one upper chain.
    Branches,
    /// The two branches are fixed; `tried` upper layers have been started.
    Upper {
        branches: Form,
        tried: usize,
    },
    Joint,
    Done,
}

pub struct Search<'a> {
    plan: Plan<'a>,
    rng: SeededRng,
    stage: Stage,
    current: Trainer<'a, Product>,
    /// The best of the stages that have ended.
    kept: Option<(Trainer<'a, Product>, Step)>,
    last: Step,
    position: Option<usize>,
    /// For each training challenge on which the branches differ, 1 if the second was right and 0
    /// if the first was. NaN for the others.
    choices: Vec<f32>,
    /// Work on starts that no step has reported yet.
    owed: u64,
}

impl<'a> Search<'a> {
    pub fn new(plan: Plan<'a>, seed: u64) -> Result<Self> {
        let mut rng = seeded("product", seed, 0);
        let (chains, owed) = plan.lower_start(&mut rng)?;
        let start = Form { groups: vec![chains], gains: vec![STARTING_GAIN], scale: 1.0 };
        let current =
            plan.trainer(None, Product::new(start, 0), plan.recipe(plan.chains), &mut rng)?;
        Ok(Self {
            plan,
            rng,
            stage: Stage::Lower,
            current,
            kept: None,
            last: Step::default(),
            position: None,
            choices: Vec::new(),
            owed,
        })
    }

    /// A later stage has more chains, so it must be clearly better to be believed.
    fn current_leads(&self) -> bool {
        self.kept.as_ref().is_none_or(|(_, kept)| {
            let (accuracy, count) =
                (kept.validation_accuracy, self.plan.data.validation.challenges.len());
            self.last.validation_accuracy
                > accuracy + 2.0 * (accuracy * (1.0 - accuracy) / count as f64).sqrt()
        })
    }

    fn best(&mut self) -> (&mut Trainer<'a, Product>, Step) {
        let current_leads = self.current_leads();
        match &mut self.kept {
            Some((kept, step)) if !current_leads => (kept, *step),
            _ => (&mut self.current, self.last),
        }
    }

    /// Starts the stage that follows the one that has just ended.
    fn advance(&mut self) -> Result<()> {
        let (network, values) = self.current.best();
        let (learnt, accuracy) = (network.form(values), self.last.validation_accuracy);
        let to_beat = self.kept.as_ref().map_or(0.0, |(_, step)| step.validation_accuracy);
        match std::mem::replace(&mut self.stage, Stage::Done) {
            Stage::Lower if !self.plan.uppers.is_empty() && HALF_LEARNT.contains(&accuracy) => {
                self.position = find_position(&learnt.groups[0], self.labelled_features());
                let Some(position) = self.position else { return Ok(()) };
                let mut groups =
                    vec![learnt.groups[0].clone(), negate_before(&learnt.groups[0], position)];
                groups.push(random_chains(1, self.plan.data.challenge_bits(), &mut self.rng));
                let start = Form { groups, gains: vec![2.0, 2.0, STARTING_GAIN], scale: 3.0 };
                self.refine(Stage::Branches, start)
            }
            Stage::Branches if accuracy < HALF_LEARNT.end => {
                let groups = learnt.groups[..2].into();
                let branches = Form { groups, gains: vec![BRANCH_GAIN; 2], scale: 3.0 };
                self.choices = self.choices_between(&branches)?;
                self.try_upper(branches, 0)
            }
            Stage::Upper { .. } if accuracy > to_beat + (1.0 - to_beat) / 4.0 => {
                self.refine(Stage::Joint, learnt)
            }
            Stage::Upper { branches, tried } => self.try_upper(branches, tried),
            _ => Ok(()),
        }
    }

    /// Trains every group, gently enough to keep what they know.
    fn refine(&mut self, stage: Stage, start: Form) -> Result<()> {
        let usual = self.plan.recipe(self.plan.chains);
        let recipe = Recipe { rate: usual.rate / 3.0, patience: usual.patience / 4.0, ..usual };
        self.begin(stage, Product::new(start, 0), recipe)
    }

    fn try_upper(&mut self, branches: Form, tried: usize) -> Result<()> {
        if tried == UPPER_ROUNDS * self.plan.uppers.len() {
            return Ok(());
        }
        let chains = self.plan.uppers[tried % self.plan.uppers.len()];
        let (upper, work) = self.plan.upper_start(chains, &self.choices, &mut self.rng)?;
        self.owed += work;
        let mut start = branches.clone();
        start.groups.push(upper);
        start.gains.push(STARTING_GAIN);
        let recipe = self.plan.recipe(chains);
        self.begin(Stage::Upper { branches, tried: tried + 1 }, Product::new(start, 2), recipe)
    }

    fn begin(&mut self, stage: Stage, network: Product, recipe: Recipe) -> Result<()> {
        let searching = matches!(stage, Stage::Upper { .. });
        let accuracy_to_beat = searching.then(|| self.best().1.validation_accuracy);
        let fresh = self.plan.trainer(accuracy_to_beat, network, recipe, &mut self.rng)?;
        let leads = self.current_leads();
        let ended = (std::mem::replace(&mut self.current, fresh), std::mem::take(&mut self.last));
        if leads {
            self.kept = Some(ended);
        }
        self.stage = stage;
        Ok(())
    }

    fn choices_between(&mut self, branches: &Form) -> Result<Vec<f32>> {
        let Plan { data: TrainingData { train, .. }, features, .. } = self.plan;
        let answers = |chains: &Vec<Chain>| {
            let form = Form { groups: vec![chains.clone()], gains: vec![BRANCH_GAIN], scale: 1.0 };
            puflab_engine::predict_untrained(&Product::new(form, 0), features, train.challenges)
        };
        let (first, second) = (answers(&branches.groups[0])?, answers(&branches.groups[1])?);
        self.owed +=
            2 * first.len() as u64 * Product::new(branches.clone(), 0).work_per_sample() / 3;
        let choice = |((first, second), label): ((f32, f32), Option<bool>)| {
            let label = label.filter(|_| (first > 0.5) != (second > 0.5));
            label.map_or(f32::NAN, |label| f32::from(label == (second > 0.5)))
        };
        Ok(first.into_iter().zip(second).zip(labels(train)).map(choice).collect())
    }

    fn labelled_features(&self) -> impl Iterator<Item = (Vec<u64>, bool)> {
        let (TrainingData { train, .. }, map) = (self.plan.data, self.plan.features);
        let features = move |(challenge, label): (&[u64], Option<bool>)| {
            let mut features = challenge.to_vec();
            map.apply(train.challenges.bits(), challenge, &mut features);
            Some((features, label?))
        };
        train.challenges.iter().zip(labels(train)).filter_map(features).take(SAMPLES_TO_SPLIT_ON)
    }
}

impl Run for Search<'_> {
    fn step(&mut self, work: u64, threads: LentThreads) -> Result<Step> {
        let mut step = Step { samples: 0, work: 0, ..self.last };
        if !matches!(self.stage, Stage::Done) {
            step = self.current.step(work, threads)?;
            self.last = step;
            if step.state == FINISHED {
                self.advance()?;
            }
        }
        let Step { validation_accuracy, validation_loss, .. } = self.best().1;
        let state = match self.stage {
            Stage::Lower => step.state,
            Stage::Done => FINISHED,
            _ => IMPROVING,
        };
        let work = step.work + std::mem::take(&mut self.owed);
        Ok(Step { validation_accuracy, validation_loss, state, work, ..step })
    }

    fn predict(&mut self, challenges: ChallengeSlice, probabilities: &mut [f32]) -> Result<()> {
        self.best().0.predict(challenges, probabilities)
    }

    fn export_onnx(&mut self) -> Result<Vec<u8>> {
        self.best().0.export_onnx()
    }

    fn describe(&mut self) -> String {
        let (position, features) = (self.position, self.plan.features);
        let (network, values) = self.best().0.best();
        describe(&network.form(values), position, features)
    }
}
