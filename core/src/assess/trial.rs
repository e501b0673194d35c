//! One attack on one chip with one count of CRPs.

use super::Method;
use super::folder::{Folder, Key};
use super::instance::{Instance, Probe};
use crate::attack::{self, Verdict};
use crate::model::Model;
use crate::{ErrorKind, Lab, Progress, Result, error};
use serde::{Deserialize, Serialize};

const IMPERSONATION_TRIES: usize = 200;
/// So far above 90% that the verdict will be `biased`, whatever the attack does with its time.
const PLAINLY_BIASED: f64 = 0.94;
const TOKEN_SECONDS: f64 = 0.01;

#[derive(Deserialize)]
#[serde(remote = "Verdict", rename_all = "kebab-case")]
pub(super) enum StoredVerdict {
    Broken,
    Weakened,
    Biased,
    NotBroken,
}

/// With several response columns, the figures are those of the one that held best.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Trial {
    /// Counted from 0.
    pub instance: usize,
    pub device: String,
    /// Learnt from and stopped on. The test set is extra.
    pub crps: usize,
    #[serde(deserialize_with = "StoredVerdict::deserialize")]
    pub verdict: Verdict,
    pub accuracy: f64,
    pub accuracy_interval: [f64; 2],
    pub baseline: f64,
    pub noise_ceiling: Option<f64>,
    /// The share of authentications that the clone passes at a loop chip's real verifier.
    pub impersonation_rate: Option<f64>,
    /// Why a loop chip has no such rate.
    pub no_verifier: Option<String>,
    pub winner: String,
    pub suggests: Option<String>,
    pub attacks_tried: Vec<String>,
    pub time_limit: f64,
    pub threads: usize,
    pub seconds: f64,
    pub seed: u64,
}

impl Trial {
    /// A likelihood test forgives errors, so a clone may pass it well short of the noise ceiling.
    pub fn falls(&self) -> bool {
        matches!(self.verdict, Verdict::Broken | Verdict::Biased)
            || self.impersonation_rate.is_some_and(|rate| rate >= 0.5)
    }
}

/// The trials of one design. Each is run once, here or in an earlier search.
pub(super) struct Trials<'a> {
    instances: Vec<Instance>,
    /// Each instance's, from its first use.
    probes: Vec<Option<(Probe, Option<String>)>>,
    method: &'a Method,
    folder: &'a Folder,
    lab: &'a Lab,
    progress: &'a Progress,
    finished: Vec<Trial>,
    reused: usize,
}

impl<'a> Trials<'a> {
    pub fn new(
        instances: Vec<Instance>,
        method: &'a Method,
        folder: &'a Folder,
        lab: &'a Lab,
        progress: &'a Progress,
    ) -> Self {
        let probes = instances.iter().map(|_| None).collect();
        Self { instances, probes, method, folder, lab, progress, finished: Vec::new(), reused: 0 }
    }

    pub fn finished(&self) -> &[Trial] {
        &self.finished
    }

    pub fn reused(&self) -> usize {
        self.reused
    }

    pub fn falls(&mut self, index: usize, crps: usize) -> Result<bool> {
        if let Some(trial) = self.finished.iter().find(|t| (t.instance, t.crps) == (index, crps)) {
            return Ok(trial.falls());
        }
        let Self { method, folder, lab, progress, .. } = *self;
        let instance = &mut self.instances[index];
        progress.set_stage(format!("{} at {crps} CRPs", instance.device));
        let (probe, chip) = match &mut self.probes[index] {
            Some(known) => known,
            vacant => {
                let probe = instance.probe(lab, progress)?;
                let chip = (!instance.seeded).then(|| folder.recognise(&instance.device, &probe));
                vacant.insert((probe, chip.transpose()?))
            }
        };
        let key = Key {
            device: instance.device.clone(),
            chip: chip.clone(),
            crps,
            test_crps: instance.test_crps(method),
            repeats: method.repeats,
            model: method.model.clone(),
            time_limit: method
                .time_limit
                .unwrap_or_else(|| probe.columns as f64 * attack::default_time_limit(crps)),
            seed: instance.seed,
            verifier: method.verifier.clone(),
            tools: folder.tools.clone(),
        };
        // A failure on fewer threads had less work in it than this search would give it.
        let counts = |trial: &Trial| trial.falls() || trial.threads >= lab.threads.count();
        let trial = match folder.find(&key).filter(counts) {
            Some(stored) => {
                self.reused += 1;
                stored
            }
            None => {
                // Opened first, so that a folder that cannot be written costs no trial.
                let slot = folder.slot(&key)?;
                let (mut trial, mut clone) = run(index, instance, probe, &key, lab, progress)?;
                impersonate(&mut trial, &mut clone, instance, method)?;
                slot.fill(&trial)?;
                trial
            }
        };
        let falls = trial.falls();
        self.finished.push(Trial { instance: index, ..trial });
        Ok(falls)
    }
}

fn run(
    index: usize,
    instance: &mut Instance,
    probe: &Probe,
    key: &Key,
    lab: &Lab,
    progress: &Progress,
) -> Result<(Trial, Model)> {
    let Key { crps, test_crps, seed, .. } = *key;
    let measured = instance.capture(crps + test_crps, key.repeats, lab, progress)?;
    let time_limit = if probe.baseline > PLAINLY_BIASED { TOKEN_SECONDS } else { key.time_limit };
    let mut options = format!("seed={seed},test_crps={test_crps},time_limit={time_limit}");
    // One figure cannot serve several columns, whose noise may differ.
    options.extend(
        probe
            .noise_ceiling
            .filter(|_| probe.columns == 1)
            .map(|top| format!(",ceiling={}", top.clamp(0.5, 1.0))),
    );
    let (clone, report) = attack::attack(&[&measured], &key.model, &options, lab, progress)?;
    let fell =
        |target: &attack::Target| matches!(target.verdict, Verdict::Broken | Verdict::Biased);
    let toughest = report
        .targets
        .iter()
        .min_by(|a, b| fell(a).cmp(&fell(b)).then(a.score.accuracy.total_cmp(&b.score.accuracy)));
    let target = toughest.ok_or_else(|| error!(Internal, "the attack had no target"))?;
    let any_learnt = report.targets.iter().any(|target| target.verdict != Verdict::NotBroken);
    let trial = Trial {
        instance: index,
        device: key.device.clone(),
        crps,
        verdict: match target.verdict {
            Verdict::NotBroken if any_learnt => Verdict::Weakened,
            verdict => verdict,
        },
        accuracy: target.score.accuracy,
        accuracy_interval: target.score.accuracy_interval,
        baseline: target.score.baseline,
        noise_ceiling: target.noise_ceiling,
        impersonation_rate: None,
        no_verifier: None,
        attacks_tried: report.attacks_tried.iter().map(ToString::to_string).collect(),
        winner: report.winner,
        suggests: report.suggests,
        time_limit,
        threads: lab.threads.count(),
        seconds: report.seconds,
        seed,
    };
    Ok((trial, clone))
}

fn impersonate(
    trial: &mut Trial,
    clone: &mut Model,
    instance: &Instance,
    method: &Method,
) -> Result<()> {
    match instance.victim(method) {
        Ok(None) => {}
        Ok(Some(victim)) => {
            let passes = victim.impersonations(clone, IMPERSONATION_TRIES)?;
            trial.impersonation_rate = Some(passes as f64 / IMPERSONATION_TRIES as f64);
        }
        // A chip that no verifier would enroll can still be cloned.
        Err(error) if error.kind != ErrorKind::Internal => trial.no_verifier = Some(error.message),
        Err(error) => return Err(error),
    }
    Ok(())
}
