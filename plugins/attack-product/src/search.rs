//! The way from a start to a clone: the lower product and, if it proves to be half of an
//! interpose PUF, the upper product and then both together.

use crate::describe::describe;
use crate::network::{Chain, Form, Product};
use crate::split::{find_position, negate_before};
use crate::start::{Correlations, MOST_BITS, random_chains};
use puflab_engine::{Network, Recipe, Trainer};
use puflab_sdk::attack::{FINISHED, IMPROVING, Run, Samples, Step, TrainingData};
use puflab_sdk::random::{SeededRng, seeded};
use puflab_sdk::{ChallengeSlice, FeatureMap, LentThreads, Options, Result};
use rand::{Rng, RngExt};

/// Validation accuracies between which a lower layer is worth splitting.
const HALF_LEARNT: std::ops::Range<f64> = 0.58..0.93;
const SAMPLES_TO_SPLIT_ON: usize = 20_000;
/// Turns through the sizes of the upper layer before giving up.
const UPPER_ROUNDS: usize = 4;

/// A gentle soft sign at the start; training sharpens it.
const STARTING_GAIN: f32 = 0.65;
/// For the two branches while the upper layer is sought: nearly their hard signs.
const BRANCH_GAIN: f32 = 6.0;
/// Multiples of the fewest CRPs that a size needs, past which more tell nothing new.
const AMPLE: f64 = 100.0;

pub struct Plan<'a> {
    pub data: TrainingData<'a>,
    pub options: Options,
    pub features: FeatureMap,
    pub chains: usize,
    /// The sizes of upper layer to try; none keeps the search to a plain XOR.
    pub uppers: Vec<usize>,
}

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
    /// For each training challenge on which the branches differ, whether the second was right.
    choices: Vec<Option<bool>>,
    /// Work on starts that no step has reported yet.
    owed: u64,
}

/// Each response's bit, where its repeats lean one way.
pub fn labels(samples: Samples) -> impl Iterator<Item = Option<bool>> + Clone {
    samples.responses.iter().map(|&share| (share != 0.5).then_some(share > 0.5))
}

impl<'a> Plan<'a> {
    fn trainer(
        &self,
        accuracy_to_beat: Option<f64>,
        network: Product,
        recipe: Recipe,
        rng: &mut SeededRng,
    ) -> Result<Trainer<'a, Product>> {
        let recipe = recipe.overridden(&self.data, &self.options)?;
        Trainer::to_beat(accuracy_to_beat, network, self.data, recipe, rng.next_u64())
    }

    /// How to search for a product of `chains`.
    fn recipe(&self, chains: usize) -> Recipe {
        let (crps, bits) = (self.data.train.challenges.len(), self.data.challenge_bits());
        // A start that will lift off mostly does so early, and a large file makes waiting dear.
        let passes = (1e7 / crps as f64).clamp(6.0, 20.0);
        Recipe {
            features: self.features,
            batch: (crps / 40).min(64 << chains).clamp(64, 16_384),
            rate: 0.015 * (64.0 / bits as f32).sqrt(),
            decay: 0.0,
            settling_decay: 0.0,
            patience: (AMPLE * crate::crps_needed(chains, bits) / crps as f64).min(passes),
        }
    }

    /// Random chains, steered by the correlations with `labels`, and the work that this took.
    fn start(
        &self,
        chains: usize,
        labels: impl Iterator<Item = Option<bool>> + Clone,
        rng: &mut SeededRng,
    ) -> Result<(Vec<Chain>, u64)> {
        let (challenges, bits) = (self.data.train.challenges, self.data.challenge_bits());
        let random = random_chains(chains, bits, rng);
        if bits > MOST_BITS {
            return Ok((random, 0));
        }
        let count = challenges.len().min((AMPLE * crate::crps_needed(chains, bits)) as usize);
        let challenges = challenges.range(0..count);
        let found = Correlations::measure(challenges, self.features, labels.clone())?;
        // An odd XOR shows mostly in single features, and an even one in pairs.
        let (singles, rounds) = if chains % 2 == 1 { (2.5, 1..=2) } else { (0.5, 2..=8) };
        let rounds = rng.random_range(rounds);
        let steer = |chain| found.steer(chain, rounds, rng.random_range(-singles..singles));
        let mut steered: Vec<Chain> = random.into_iter().map(steer).collect();
        // Half of all starts would begin by unlearning those correlations, as their sign is wrong.
        let trial = Product::new(
            Form { groups: vec![steered.clone()], gains: vec![STARTING_GAIN], scale: 1.0 },
            0,
        );
        let chances = puflab_engine::predict_untrained(&trial, self.features, challenges)?;
        let lean = |(chance, label): (f32, Option<bool>)| {
            Some(f64::from(if label? { chance - 0.5 } else { 0.5 - chance }))
        };
        if chances.into_iter().zip(labels).filter_map(lean).sum::<f64>() < 0.0 {
            steered[0].iter_mut().for_each(|weight| *weight = -*weight);
        }
        Ok((steered, count as u64 * (trial.work_per_sample() + (bits * bits / 16) as u64)))
    }
}

impl<'a> Search<'a> {
    pub fn new(plan: Plan<'a>, seed: u64) -> Result<Self> {
        let mut rng = seeded("product", seed, 0);
        let TrainingData { train, .. } = plan.data;
        let (chains, owed) = plan.start(plan.chains, labels(train), &mut rng)?;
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
        let choices = self.choices.iter().copied();
        let (upper, work) = self.plan.start(chains, choices, &mut self.rng)?;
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

    fn choices_between(&mut self, branches: &Form) -> Result<Vec<Option<bool>>> {
        let Plan { data: TrainingData { train, .. }, features, .. } = self.plan;
        let answers = |chains: &Vec<Chain>| {
            let form = Form { groups: vec![chains.clone()], gains: vec![BRANCH_GAIN], scale: 1.0 };
            puflab_engine::predict_untrained(&Product::new(form, 0), features, train.challenges)
        };
        let (first, second) = (answers(&branches.groups[0])?, answers(&branches.groups[1])?);
        self.owed +=
            2 * first.len() as u64 * Product::new(branches.clone(), 0).work_per_sample() / 3;
        let choice = |((first, second), label): ((f32, f32), Option<bool>)| {
            ((first > 0.5) != (second > 0.5)).then_some(label? == (second > 0.5))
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
