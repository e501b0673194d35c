//! Products share nothing, so each target gets a search of its own.

use crate::search::{Plan, Search};
use puflab_engine::onnx::Graph;
use puflab_sdk::attack::{FINISHED, IMPROVING, Run, SEARCHING, Step};
use puflab_sdk::random::seeded;
use puflab_sdk::{ChallengeSlice, LentThreads, Result};

/// With several targets, one lucky start for all at once is too much to ask, so a target that is
/// no better than this is started again, up to [`RESTARTS`] times.
const CLONED: f64 = 0.9;
const RESTARTS: u64 = 8;

pub struct EachTarget<'a> {
    plan: Plan<'a>,
    seed: u64,
    targets: Vec<Target<'a>>,
}

struct Target<'a> {
    best: (Search<'a>, Step),
    retry: Option<Search<'a>>,
    restarts: u64,
}

impl<'a> EachTarget<'a> {
    pub fn new(plan: Plan<'a>, seed: u64) -> Result<Self> {
        let target = |index: usize| {
            let search = Search::new(plan.clone(), index, seeded("product", seed, index as u64))?;
            Ok(Target { best: (search, Step::default()), retry: None, restarts: 0 })
        };
        Ok(Self { targets: (0..plan.data.targets).map(target).collect::<Result<_>>()?, plan, seed })
    }
}

impl Target<'_> {
    fn is_done(&self) -> bool {
        self.best.1.state == FINISHED && self.retry.is_none()
    }

    fn step(&mut self, work: u64, threads: LentThreads) -> Result<Step> {
        let Some(retry) = &mut self.retry else {
            self.best.1 = self.best.0.step(work, threads)?;
            return Ok(self.best.1);
        };
        let step = retry.step(work, threads)?;
        if let Some(ended) = self.retry.take_if(|_| step.state == FINISHED)
            && step.validation_accuracy > self.best.1.validation_accuracy
        {
            self.best = (ended, step);
        }
        Ok(step)
    }
}

impl Run for EachTarget<'_> {
    fn step(&mut self, work: u64, threads: LentThreads) -> Result<Step> {
        let (count, mut total) = (self.targets.len(), Step::default());
        let busy = self.targets.iter().filter(|target| !target.is_done()).count().max(1);
        // Restarts are only worth it once one target has shown that the form fits.
        let fits = self.targets.iter().any(|target| target.best.1.validation_accuracy >= CLONED);
        let mut moving = false;
        for (index, target) in self.targets.iter_mut().enumerate() {
            if !target.is_done() {
                let step = target.step(work / busy as u64, threads)?;
                (total.samples, total.work) =
                    (total.samples + step.samples, total.work + step.work);
                moving |= step.state == IMPROVING;
            }
            let best = target.best.1;
            if fits
                && target.is_done()
                && best.validation_accuracy < CLONED
                && target.restarts < RESTARTS
            {
                target.restarts += 1;
                let rng = seeded("product", self.seed, target.restarts << 32 | index as u64);
                target.retry = Some(Search::new(self.plan.clone(), index, rng)?);
            }
            total.train_loss += best.train_loss / count as f64;
            total.validation_loss += best.validation_loss / count as f64;
            total.validation_accuracy += best.validation_accuracy / count as f64;
        }
        total.state = match (self.targets.iter().all(Target::is_done), moving || fits) {
            (true, _) => FINISHED,
            (_, true) => IMPROVING,
            _ => SEARCHING,
        };
        Ok(total)
    }

    fn predict(&mut self, challenges: ChallengeSlice, probabilities: &mut [f32]) -> Result<()> {
        let (count, mut column) = (self.targets.len(), vec![0.0; challenges.len()]);
        for (index, target) in self.targets.iter_mut().enumerate() {
            target.best.0.best().0.predict(challenges, &mut column)?;
            probabilities.chunks_exact_mut(count).zip(&column).for_each(|(row, &p)| row[index] = p);
        }
        Ok(())
    }

    fn export_onnx(&mut self) -> Result<Vec<u8>> {
        use puflab_engine::Network;
        let mut graph = Graph::new(self.plan.data.challenge_bits(), self.targets.len());
        let features = graph.features(self.plan.features);
        let logit = |target: &mut Target| {
            let (network, values) = target.best.0.best().0.best();
            network.export(values, &mut graph, &features)
        };
        let logits: Vec<String> = self.targets.iter_mut().map(logit).collect();
        let logits = graph.side_by_side(&logits);
        let probability = graph.node("Sigmoid", &[&logits]);
        Ok(graph.finish(&probability))
    }

    fn describe(&mut self) -> String {
        let mut findings: Vec<_> =
            self.targets.iter_mut().map(|target| target.best.0.describe()).collect();
        findings.dedup();
        findings.join("; ")
    }
}
