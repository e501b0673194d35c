//! Many starts of one variant side by side, which the host sees as one run.

use crate::backend::Gpu;
use puflab_sdk::attack::{FINISHED, IMPROVING, Run, SEARCHING, Step, TrainingData, Window};
use puflab_sdk::{ChallengeSlice, LentThreads, Result};

/// The race is fair in operations, so the GPU's are counted at about what they cost in time: a
/// multiprocessor does this many for one of a core's, and launching a step takes this many of those.
const SPEED_UP: u64 = 4;
const LAUNCH_WORK: u64 = 2_000_000;
/// Standard errors above the baseline at which one start gets the whole GPU. Among so many, luck
/// alone reaches the schedule's own bar.
const CLEAR_LEAD: f64 = 8.0;

pub struct Restarts<'a> {
    gpu: Gpu,
    /// With its last report, and the leader first.
    runs: Vec<(Box<dyn Run + 'a>, Step)>,
    clear_accuracy: f64,
}

impl<'a> Restarts<'a> {
    pub fn new(gpu: Gpu, runs: Vec<Box<dyn Run + 'a>>, data: &TrainingData) -> Self {
        let baseline = puflab_engine::baseline(data);
        let count = data.validation.responses.iter().filter(|share| !share.is_nan()).count();
        Self {
            gpu,
            runs: runs.into_iter().map(|run| (run, Step::default())).collect(),
            clear_accuracy: baseline
                + CLEAR_LEAD * (baseline * (1.0 - baseline) / count as f64).sqrt(),
        }
    }

    fn state(&self) -> i32 {
        match &self.runs[..] {
            [(_, only)] => only.state,
            all if all.iter().all(|(_, last)| last.state == FINISHED) => FINISHED,
            _ => SEARCHING,
        }
    }

    fn leader(&mut self) -> &mut dyn Run {
        &mut *self.runs[0].0
    }

    fn take_turns(
        &mut self,
        mut window: Option<&mut Window>,
        work: u64,
        threads: LentThreads,
    ) -> Result<Step> {
        let (mut samples, mut spent) = (0, 0);
        while spent < work && self.state() != FINISHED {
            // Every start reads the same rows of a window, so the window lasts as long for any number.
            let place = window.as_deref().copied();
            for (run, last) in self.runs.iter_mut().filter(|(_, last)| last.state != FINISHED) {
                *last = match place.zip(window.as_deref_mut()) {
                    None => run.step(1, threads)?,
                    Some((mut own, shared)) => {
                        let step = run.step_on(&mut own, 1, threads)?;
                        shared.drawn = shared.drawn.max(own.drawn);
                        step
                    }
                };
                samples += last.samples;
                spent += last.work / (SPEED_UP * self.gpu.driver.multiprocessors as u64);
            }
            spent += LAUNCH_WORK * self.gpu.take_steps();
            self.runs.sort_by(|a, b| b.1.validation_accuracy.total_cmp(&a.1.validation_accuracy));
            let (_, leader) = self.runs[0];
            if leader.state == IMPROVING && leader.validation_accuracy > self.clear_accuracy {
                self.runs.truncate(1);
            }
        }
        Ok(Step { samples, work: spent, state: self.state(), ..self.runs[0].1 })
    }
}

impl Run for Restarts<'_> {
    fn step(&mut self, work: u64, threads: LentThreads) -> Result<Step> {
        self.take_turns(None, work, threads)
    }

    fn step_on(&mut self, window: &mut Window, work: u64, threads: LentThreads) -> Result<Step> {
        self.take_turns(Some(window), work, threads)
    }

    fn predict(&mut self, challenges: ChallengeSlice, probabilities: &mut [f32]) -> Result<()> {
        self.leader().predict(challenges, probabilities)
    }

    fn export_onnx(&mut self) -> Result<Vec<u8>> {
        self.leader().export_onnx()
    }

    fn describe(&mut self) -> String {
        self.leader().describe()
    }
}
