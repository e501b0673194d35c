//! The engine's view of the GPU.

use crate::driver::Driver;
use crate::leg::{Leg, Pace, State};
use crate::program::{Accelerated, TILE};
use crate::queue::Queue;
use crate::resident::Resident;
use cudarc::driver::CudaStream;
use puflab_engine::{Adam, Backend, Coach, Hardware, Order, Outset, starting_values};
use puflab_sdk::attack::{Samples, Window};
use puflab_sdk::random::seeded;
use puflab_sdk::{FeatureMap, LentThreads, Result};
use std::sync::{Arc, Mutex, MutexGuard, OnceLock};

/// The runs that are started on one of these share their launches.
#[derive(Clone)]
pub struct Gpu {
    pub driver: &'static Driver,
    stream: Arc<CudaStream>,
    queue: Arc<Mutex<Queue>>,
    /// Held on to, since a start goes on to train on the rows that it leant on.
    last_leant_on: Arc<Mutex<Option<Arc<Resident>>>>,
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().expect("a panic ends the run")
}

impl Gpu {
    pub fn open() -> Result<Self> {
        let driver = Driver::get()?;
        let queue = Queue::new(driver)?;
        let stream = queue.stream.clone();
        Ok(Self { driver, stream, queue: Arc::new(queue.into()), last_leant_on: Arc::default() })
    }

    /// Training steps launched since the last call, however many runs shared them.
    pub fn take_steps(&self) -> u64 {
        std::mem::take(&mut lock(&self.queue).steps)
    }

    fn state(&self, network: &impl Accelerated, start: &[f32]) -> Result<Arc<State>> {
        let kernels = self.driver.kernels(network.program()?)?;
        State::upload(kernels, (network.parameter_count(), &network.table()), start, &self.stream)
    }

    pub fn start(&self, network: &impl Accelerated, outset: Outset) -> Result<OnGpu> {
        let Outset { data, recipe, values, rng } = outset;
        let train = Resident::of(data.train, recipe.features, &self.stream)?;
        Ok(OnGpu {
            gpu: self.clone(),
            state: self.state(network, &values)?,
            order: Order::new(train.tiles, rng),
            validation: Resident::of(data.validation, recipe.features, &self.stream)?,
            window: 0,
            train,
            asked: None,
        })
    }
}

impl<N: Accelerated> Hardware<N> for Gpu {
    fn backend<'a>(&self, network: &N, outset: Outset<'a>) -> Result<Box<dyn Backend<N> + 'a>>
    where
        N: 'a,
    {
        Ok(Box::new(self.start(network, outset)?))
    }

    fn lean(&self, network: &N, map: FeatureMap, samples: Samples, rows: usize) -> Result<f64> {
        let validation_tiles = rows.div_ceil(TILE);
        let rows = Resident::of(samples, map, &self.stream)?;
        *lock(&self.last_leant_on) = Some(rows.clone());
        let values = starting_values(network, &mut seeded("unused", 0, 0));
        let leg = Leg {
            state: self.state(network, &values)?,
            is_fresh: false,
            train: rows.clone(),
            validation: rows,
            validation_tiles,
            tiles_per_step: 0,
            paces: Vec::new(),
            outcome: OnceLock::new(),
        };
        let mut queue = lock(&self.queue);
        let leg = queue.submit(leg);
        Ok(queue.outcome(&leg)?.lean)
    }
}

pub struct OnGpu {
    gpu: Gpu,
    pub state: Arc<State>,
    /// Of tiles.
    order: Order,
    /// The number of the window that `train` holds.
    window: u64,
    train: Arc<Resident>,
    validation: Arc<Resident>,
    asked: Option<Arc<Leg>>,
}

impl OnGpu {
    fn next_leg(&mut self, coach: &Coach, mut window: Option<&mut Window>) -> Leg {
        let tiles_per_step = coach.recipe.batch.div_ceil(TILE);
        let pace = |step: u64| {
            let (first, stride) = match &mut window {
                None => self.order.leap(tiles_per_step),
                Some(window) => {
                    let first = window.drawn as usize % window.rows.challenges.len() / TILE;
                    window.drawn += (tiles_per_step * TILE) as u64;
                    (first, 1)
                }
            };
            let (rate, decay) = coach.rate_and_decay(step);
            Pace {
                first_tile: first as u32,
                tile_stride: stride as u32,
                stride_and_kept: Adam::pace((step + 1).try_into().unwrap_or(i32::MAX), rate, decay),
            }
        };
        Leg {
            paces: (coach.steps..coach.steps + coach.steps_per_check).map(pace).collect(),
            state: self.state.clone(),
            is_fresh: coach.steps == 0,
            train: self.train.clone(),
            validation: self.validation.clone(),
            validation_tiles: self.validation.tiles,
            tiles_per_step,
            outcome: OnceLock::new(),
        }
    }
}

/// A run is short and repeatable, so it is not saved: the host resumes it by repeating its steps.
impl<N: Accelerated> Backend<N> for OnGpu {
    /// Whatever the work, this reads one leg and asks for the next, so that runs can take turns.
    fn train(
        &mut self,
        window: Option<&mut Window>,
        network: &N,
        coach: &mut Coach,
        _: u64,
        _: LentThreads,
    ) -> Result<u64> {
        let before = coach.steps;
        if let Some(leg) = self.asked.take() {
            let outcome = lock(&self.gpu.queue).outcome(&leg)?;
            coach.steps += leg.paces.len() as u64;
            coach.review(outcome.train, outcome.validation, &outcome.averaged);
        }
        if !coach.is_finished() {
            if let Some(window) = window.as_ref().filter(|window| window.number != self.window) {
                self.train = Resident::of(window.rows, coach.recipe.features, &self.gpu.stream)?;
                self.window = window.number;
            }
            let leg = self.next_leg(coach, window);
            self.asked = Some(lock(&self.gpu.queue).submit(leg));
        }
        Ok((coach.steps - before) * coach.recipe.batch as u64 * network.work_per_sample())
    }
}
