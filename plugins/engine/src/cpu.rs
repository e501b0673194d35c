//! Training on the host's threads.

use crate::batch::{Tally, Worker, predict_untrained};
use crate::crew::with_crew;
use crate::saved::{Snapshot, refill};
use crate::{Adam, BLOCK, Backend, Coach, Floats, Hardware, Network, Order, Outset, Weights};
use puflab_sdk::attack::{Samples, TrainingData, Window};
use puflab_sdk::{FeatureMap, LentThreads, Result};
use std::sync::{Mutex, RwLock};

/// A batch is cut into shards by its size alone, and their gradients are summed in order, so the
/// thread count never changes a result.
const MOST_SHARDS: usize = 32;
/// The work below which a shard costs more to hand over and add up than it saves.
const SHARD_WORK: u64 = 8_000_000;
const UNPOISONED: &str = "a panic ends the run";

pub struct Cpu;

impl<N: Network> Hardware<N> for Cpu {
    fn backend<'a>(&self, network: &N, outset: Outset<'a>) -> Result<Box<dyn Backend<N> + 'a>>
    where
        N: 'a,
    {
        let Outset { data, recipe, values, rng } = outset;
        let zeros = Floats::zeros(values.len());
        let shard = |_| Mutex::new(Shard { gradient: zeros.clone(), tally: Tally::default() });
        let shared = Shared {
            shards: (0..shard_count(recipe.batch, network.work_per_sample())).map(shard).collect(),
            round: RwLock::new(Round {
                validating: false,
                rows: Vec::new(),
                current: Weights::new(values)?,
                averaged: Weights::new(zeros.clone())?,
            }),
            data,
        };
        let leader = Leader {
            order: Order::new(data.train.challenges.len(), rng),
            adam: Adam::new(zeros.len()),
            since_check: Tally::default(),
        };
        Ok(Box::new(OnCpu { shared, leader, workers: Vec::new() }))
    }

    fn lean(&self, network: &N, map: FeatureMap, samples: Samples) -> Result<f64> {
        let chances = predict_untrained(network, map, samples.challenges)?;
        let lean = |(chance, share): (f32, &f32)| {
            Some(f64::from(share.partial_cmp(&0.5)? as i8) * f64::from(chance - 0.5))
        };
        Ok(chances.into_iter().zip(samples.responses).filter_map(lean).sum())
    }
}

struct OnCpu<'a, N: Network> {
    shared: Shared<'a>,
    leader: Leader,
    workers: Vec<Worker<N>>,
}

/// What every thread sees.
struct Shared<'a> {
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
    order: Order,
    adam: Adam,
    since_check: Tally,
}

impl<N: Network> Backend<N> for OnCpu<'_, N> {
    fn train(
        &mut self,
        network: &N,
        coach: &mut Coach,
        work: u64,
        threads: LentThreads,
    ) -> Result<u64> {
        Ok(self.take_steps(None, network, coach, work, threads))
    }

    fn train_on(
        &mut self,
        window: &mut Window,
        network: &N,
        coach: &mut Coach,
        work: u64,
        threads: LentThreads,
    ) -> Result<u64> {
        Ok(self.take_steps(Some(window), network, coach, work, threads))
    }

    fn save(&mut self) -> Result<Option<Snapshot>> {
        Ok(Some(Snapshot {
            values: self.shared.round.read().expect(UNPOISONED).current.values.to_vec(),
            adam: self.leader.adam.save(),
            order: self.leader.order.save(),
            since_check: self.leader.since_check.into(),
        }))
    }

    fn restore(&mut self, saved: Snapshot) -> Result<()> {
        refill(&mut self.shared.round.write().expect(UNPOISONED).current.values, &saved.values)?;
        self.leader.since_check = saved.since_check.into();
        self.leader.adam.restore(&saved.adam)?;
        self.leader.order.restore(&saved.order)
    }
}

impl<N: Network> OnCpu<'_, N> {
    /// Draws from `window`, or else from the rows that the run began with.
    fn take_steps(
        &mut self,
        mut window: Option<&mut Window>,
        network: &N,
        coach: &mut Coach,
        work: u64,
        threads: LentThreads,
    ) -> u64 {
        let Self { shared, leader, workers } = self;
        let (recipe, data) = (coach.recipe, shared.data);
        workers.resize_with(threads.count().min(shared.shards.len()), || {
            Worker::new(network, recipe.features, data.challenge_bits(), data.targets)
        });
        let mut spent = 0;
        let train = window.as_ref().map_or(data.train, |window| window.rows);
        let job = |worker: &mut Worker<N>, index| shared.run_shard(network, train, worker, index);
        with_crew(threads, workers, job, |run_shards| {
            while spent < work && !coach.is_finished() {
                leader.train_on_batch(network, coach, shared, window.as_deref_mut(), run_shards);
                spent += recipe.batch as u64 * network.work_per_sample();
                if coach.steps.is_multiple_of(coach.steps_per_check) {
                    leader.check(network, coach, shared, run_shards);
                }
            }
        });
        spent
    }
}

/// A power of two. Two shards pay off early; beyond that each gets four times the least work.
fn shard_count(batch: usize, work_per_sample: u64) -> usize {
    let most = ((batch as u64 * work_per_sample / SHARD_WORK) as usize).min(batch / BLOCK);
    1 << most.min(2).max(most / 4).clamp(1, MOST_SHARDS).ilog2()
}

impl Shared<'_> {
    fn run_shard<N: Network>(
        &self,
        network: &N,
        train: Samples,
        worker: &mut Worker<N>,
        index: usize,
    ) {
        let round = self.round.read().expect(UNPOISONED);
        let Shard { gradient, tally } = &mut *self.shards[index].lock().expect(UNPOISONED);
        let each = round.rows.len().div_ceil(self.shards.len()).next_multiple_of(BLOCK);
        let (weights, samples) = match round.validating {
            true => (&round.averaged, self.data.validation),
            false => (&round.current, train),
        };
        gradient.fill(0.0);
        *tally = Tally::default();
        for block in round.rows.chunks(each).nth(index).unwrap_or_default().chunks(BLOCK) {
            let gradient = (!round.validating).then_some(&mut gradient[..]);
            *tally += worker.pass((network, weights), samples, block, gradient);
        }
    }
}

impl Leader {
    fn train_on_batch<N: Network>(
        &mut self,
        network: &N,
        coach: &mut Coach,
        shared: &Shared,
        window: Option<&mut Window>,
        run_shards: &mut dyn FnMut(usize),
    ) {
        let (batch, (rate, decay)) = (coach.recipe.batch, coach.rate_and_decay(coach.steps));
        {
            let round = &mut *shared.round.write().expect(UNPOISONED);
            round.validating = false;
            round.rows.resize(batch, 0);
            match window {
                Some(window) => window.draw(&mut round.rows),
                None => self.order.draw(&mut round.rows),
            }
            network.prepare(&mut round.current);
        }
        run_shards(shared.shards.len());
        let shards: Vec<_> =
            shared.shards.iter().map(|shard| shard.lock().expect(UNPOISONED)).collect();
        shards.iter().for_each(|shard| self.since_check += shard.tally);
        let gradients: Vec<&[f32]> = shards.iter().map(|shard| &shard.gradient[..]).collect();
        let weights = &mut shared.round.write().expect(UNPOISONED).current;
        self.adam.step(weights, &gradients, batch, rate, decay);
        coach.steps += 1;
    }

    /// Scores the recent average of the weights.
    fn check<N: Network>(
        &mut self,
        network: &N,
        coach: &mut Coach,
        shared: &Shared,
        run_shards: &mut dyn FnMut(usize),
    ) {
        {
            let round = &mut *shared.round.write().expect(UNPOISONED);
            round.validating = true;
            round.rows = (0..shared.data.validation.challenges.len()).collect();
            self.adam.take_average(&mut round.averaged.values);
            network.prepare(&mut round.averaged);
        }
        run_shards(shared.shards.len());
        let mut score = Tally::default();
        shared.shards.iter().for_each(|shard| score += shard.lock().expect(UNPOISONED).tally);
        let averaged = &shared.round.read().expect(UNPOISONED).averaged;
        coach.review(std::mem::take(&mut self.since_check), score, &averaged.values);
    }
}
