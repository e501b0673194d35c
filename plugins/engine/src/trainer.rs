//! One training run, which the host advances in slices.

use crate::adam::Adam;
use crate::batch::{Tally, Worker};
use crate::crew::with_crew;
use crate::onnx::Graph;
use crate::order::Order;
use crate::schedule::Schedule;
use crate::{BLOCK, Floats, Network, Recipe, Weights};
use puflab_sdk::attack::{FINISHED, Run, Step, TrainingData};
use puflab_sdk::random::seeded;
use puflab_sdk::{ChallengeSlice, LentThreads, Result};
use std::sync::{Mutex, RwLock};

/// A batch is cut into shards by its size alone, and their gradients are summed in order, so the
/// thread count never changes a result.
const MOST_SHARDS: usize = 32;
/// The work below which a shard costs more to hand over and add up than it saves.
const SHARD_WORK: u64 = 8_000_000;
/// Training samples between two looks at the validation set, on a large file.
const CHECK_EVERY: usize = 200_000;
const UNPOISONED: &str = "a panic ends the run";

pub struct Trainer<'a, N: Network> {
    shared: Shared<'a, N>,
    leader: Leader,
    workers: Vec<Worker<N>>,
}

/// What every thread sees.
struct Shared<'a, N> {
    network: N,
    data: TrainingData<'a>,
    round: RwLock<Round>,
    shards: Vec<Mutex<Shard>>,
}

/// What the shards are to do next.
struct Round {
    /// Whether to score `averaged` on validation rows, or else train `current` on training rows.
    validating: bool,
    rows: Vec<usize>,
    current: Weights,
    averaged: Weights,
}

struct Shard {
    gradient: Floats,
    tally: Tally,
}

/// What only the leading thread touches.
struct Leader {
    recipe: Recipe,
    order: Order,
    adam: Adam,
    schedule: Schedule,
    steps: u64,
    steps_per_check: u64,
    since_check: Tally,
    train_loss: f64,
    best: Weights,
    best_score: Option<Tally>,
}

impl<'a, N: Network> Trainer<'a, N> {
    pub fn new(network: N, data: TrainingData<'a>, recipe: Recipe, seed: u64) -> Result<Self> {
        Self::to_beat(None, network, data, recipe, seed)
    }

    /// As [`Self::new`], but the run has lifted off only once it beats this accuracy, not guessing.
    pub fn to_beat(
        accuracy: Option<f64>,
        network: N,
        data: TrainingData<'a>,
        recipe: Recipe,
        seed: u64,
    ) -> Result<Self> {
        let baseline = accuracy.unwrap_or_else(|| baseline(&data));
        let (level, zeros) =
            (puflab_sdk::simd::chosen()?.1, Floats::zeros(network.parameter_count()));
        let blank = || Weights { level, values: zeros.clone(), transposed: zeros.clone() };
        let (mut current, mut rng) = (blank(), seeded("training", seed, 0));
        network.initialize(&mut rng, &mut current.values);
        let count = data.train.challenges.len();
        let steps_per_check = (count.min(CHECK_EVERY) / recipe.batch).max(16);
        let leader = Leader {
            recipe,
            order: Order::new(count, rng),
            adam: Adam::new(zeros.len()),
            schedule: Schedule::new(recipe, steps_per_check, count, baseline),
            steps: 0,
            steps_per_check: steps_per_check as u64,
            since_check: Tally::default(),
            train_loss: f64::NAN,
            best: blank(),
            best_score: None,
        };
        let shard = |_| Mutex::new(Shard { gradient: zeros.clone(), tally: Tally::default() });
        let shared = Shared {
            shards: (0..shard_count(recipe.batch, network.work_per_sample())).map(shard).collect(),
            round: RwLock::new(Round {
                validating: false,
                rows: Vec::new(),
                current,
                averaged: blank(),
            }),
            network,
            data,
        };
        Ok(Self { shared, leader, workers: Vec::new() })
    }

    /// The network, and its best parameters so far.
    pub fn best(&self) -> (&N, &[f32]) {
        (&self.shared.network, &self.leader.best.values)
    }

    fn hire(&mut self, workers: usize) {
        let (Shared { network, data, .. }, features) = (&self.shared, self.leader.recipe.features);
        self.workers.resize_with(workers, || {
            Worker::new(network, features, data.challenge_bits(), data.targets)
        });
    }
}

/// A power of two. Two shards pay off early; beyond that each gets four times the least work.
fn shard_count(batch: usize, work_per_sample: u64) -> usize {
    let most = ((batch as u64 * work_per_sample / SHARD_WORK) as usize).min(batch / BLOCK);
    1 << most.min(2).max(most / 4).clamp(1, MOST_SHARDS).ilog2()
}

impl<N: Network> Shared<'_, N> {
    fn run_shard(&self, worker: &mut Worker<N>, index: usize) {
        let round = self.round.read().expect(UNPOISONED);
        let Shard { gradient, tally } = &mut *self.shards[index].lock().expect(UNPOISONED);
        let each = round.rows.len().div_ceil(self.shards.len()).next_multiple_of(BLOCK);
        let (weights, samples) = match round.validating {
            true => (&round.averaged, self.data.validation),
            false => (&round.current, self.data.train),
        };
        gradient.fill(0.0);
        *tally = Tally::default();
        for block in round.rows.chunks(each).nth(index).unwrap_or_default().chunks(BLOCK) {
            let gradient = (!round.validating).then_some(&mut gradient[..]);
            *tally += worker.pass((&self.network, weights), samples, block, gradient);
        }
    }
}

impl Leader {
    fn train_on_batch<N: Network>(
        &mut self,
        shared: &Shared<N>,
        run_shards: &mut dyn FnMut(usize),
    ) {
        let (batch, (rate, decay)) = (self.recipe.batch, self.schedule.at(self.steps));
        {
            let round = &mut *shared.round.write().expect(UNPOISONED);
            round.validating = false;
            round.rows.resize(batch, 0);
            self.order.draw(&mut round.rows);
            shared.network.prepare(&mut round.current);
        }
        run_shards(shared.shards.len());
        let shards: Vec<_> =
            shared.shards.iter().map(|shard| shard.lock().expect(UNPOISONED)).collect();
        shards.iter().for_each(|shard| self.since_check += shard.tally);
        let gradients: Vec<&[f32]> = shards.iter().map(|shard| &shard.gradient[..]).collect();
        let weights = &mut shared.round.write().expect(UNPOISONED).current;
        self.adam.step(weights, &gradients, batch, rate, decay);
        self.steps += 1;
    }

    /// Scores the recent average of the weights, and keeps it if it is the best so far.
    fn check<N: Network>(&mut self, shared: &Shared<N>, run_shards: &mut dyn FnMut(usize)) {
        {
            let round = &mut *shared.round.write().expect(UNPOISONED);
            round.validating = true;
            round.rows = (0..shared.data.validation.challenges.len()).collect();
            self.adam.take_average(&mut round.averaged.values);
            shared.network.prepare(&mut round.averaged);
        }
        run_shards(shared.shards.len());
        let mut score = Tally::default();
        shared.shards.iter().for_each(|shard| score += shard.lock().expect(UNPOISONED).tally);
        let train = std::mem::take(&mut self.since_check);
        self.train_loss = train.cross_entropy / train.count;
        self.schedule.observe(&score);
        // Squared error follows accuracy better than cross-entropy, which a few confident
        // mistakes can swamp.
        let is_best = self.best_score.is_none_or(|best| score.squared_error < best.squared_error);
        if is_best && score.squared_error.is_finite() {
            std::mem::swap(&mut self.best, &mut shared.round.write().expect(UNPOISONED).averaged);
            self.best_score = Some(score);
        }
    }
}

impl<N: Network> Run for Trainer<'_, N> {
    fn step(&mut self, work: u64, threads: LentThreads) -> Result<Step> {
        self.hire(threads.count().min(self.shared.shards.len()));
        let Self { shared, leader, workers } = self;
        let (mut samples, per_sample) = (0, shared.network.work_per_sample());
        let job = |worker: &mut Worker<N>, index| shared.run_shard(worker, index);
        with_crew(threads, workers, job, |run_shards| {
            while samples * per_sample < work && leader.schedule.state != FINISHED {
                leader.train_on_batch(shared, run_shards);
                samples += leader.recipe.batch as u64;
                if leader.steps.is_multiple_of(leader.steps_per_check) {
                    leader.check(shared, run_shards);
                }
            }
        });
        let best = leader.best_score.unwrap_or_default();
        Ok(Step {
            samples,
            work: samples * per_sample,
            train_loss: leader.train_loss,
            validation_loss: best.cross_entropy / best.count,
            validation_accuracy: best.matches / best.count.max(1.0),
            state: leader.schedule.state,
        })
    }

    fn predict(&mut self, challenges: ChallengeSlice, probabilities: &mut [f32]) -> Result<()> {
        self.hire(self.workers.len().max(1));
        self.workers[0].predict(&self.shared.network, &self.leader.best, challenges, probabilities);
        Ok(())
    }

    fn export_onnx(&mut self) -> Result<Vec<u8>> {
        let Shared { network, data, .. } = &self.shared;
        let mut graph = Graph::new(data.challenge_bits(), data.targets);
        let features = graph.features(self.leader.recipe.features);
        let logits = network.export(&self.leader.best.values, &mut graph, &features);
        let probability = graph.node("Sigmoid", &[&logits]);
        Ok(graph.finish(&probability))
    }
}

/// The validation accuracy of guessing each target's commoner bit.
fn baseline(data: &TrainingData) -> f64 {
    let (mut matches, mut count) = (0.0, 0.0);
    for target in 0..data.targets {
        let column = data.validation.responses.iter().skip(target).step_by(data.targets);
        let measured = column.filter(|share| !share.is_nan());
        let (ones, all) =
            measured.fold((0.0, 0.0), |(ones, all), &share| (ones + f64::from(share), all + 1.0));
        matches += f64::max(ones, all - ones);
        count += all;
    }
    matches / count
}
