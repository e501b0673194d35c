//! A clone: an ONNX file, and the plugin that runs it.

use crate::attack::{Score, mean, side_of};
use crate::crp::file::AtomicFile;
use crate::crp::{CrpSet, Responses};
use crate::plugin::LoadedModel;
use crate::{ChallengeSlice, Error, Lab, Progress, Result, ensure};
use serde::Serialize;
use std::path::Path;
use std::time::Instant;

/// Protocol buffers, and so ONNX files, end here.
const MOST_BYTES: u64 = 2 << 30;
/// Challenges between two looks at progress and cancellation.
const BATCH: usize = 1 << 17;

pub struct Model {
    onnx: Vec<u8>,
    lab: Lab,
    /// Loaded on first use, so that an attack never needs ONNX Runtime.
    loaded: Option<LoadedModel>,
}

#[derive(Clone, Debug, Serialize)]
pub struct PredictionReport {
    /// Scored on every row, whether or not the model was trained on it.
    pub targets: Vec<Score>,
    pub crps: usize,
    pub seconds: f64,
}

/// Insists on the extension, so that a slip of the hand cannot put a model over a file of CRPs.
pub fn create_file(path: &Path) -> Result<AtomicFile> {
    let named = path.extension().is_some_and(|ending| ending.eq_ignore_ascii_case("onnx"));
    ensure!(named, Usage, "{}: a model's file name ends in .onnx", path.display());
    AtomicFile::create(path)
}

impl Model {
    pub fn from_onnx(onnx: Vec<u8>, lab: &Lab) -> Self {
        Self { onnx, lab: lab.clone(), loaded: None }
    }

    pub fn read(path: &Path, lab: &Lab) -> Result<Self> {
        let size = path.metadata().map_err(|cause| Error::io(path, cause))?.len();
        ensure!(size < MOST_BYTES, Input, "{}: an ONNX file is under 2 GiB", path.display());
        let onnx = std::fs::read(path).map_err(|cause| Error::io(path, cause))?;
        let mut model = Self::from_onnx(onnx, lab);
        model.loaded().map_err(|error| error.at(path.display()))?;
        Ok(model)
    }

    pub fn onnx(&self) -> &[u8] {
        &self.onnx
    }

    pub fn write(&self, path: &Path) -> Result<()> {
        create_file(path)?.commit_bytes(&self.onnx)
    }

    fn loaded(&mut self) -> Result<&mut LoadedModel> {
        Ok(match &mut self.loaded {
            Some(loaded) => loaded,
            vacant => vacant.insert(self.lab.plugins().model_runner("onnx")?.load(&self.onnx)?),
        })
    }

    pub fn challenge_bits(&mut self) -> Result<usize> {
        Ok(self.loaded()?.challenge_bits())
    }

    pub fn targets(&mut self) -> Result<usize> {
        Ok(self.loaded()?.targets())
    }

    pub fn check_length(&mut self, given: usize) -> Result<()> {
        let own = self.challenge_bits()?;
        ensure!(given == own, Input, "the challenges have {given} bits; the model takes {own}");
        Ok(())
    }

    /// Writes each target's probability of response 1, one row for each challenge.
    pub fn probabilities(&mut self, challenges: ChallengeSlice, out: &mut [f32]) -> Result<()> {
        self.check_length(challenges.bits())?;
        let threads = self.lab.threads.clone();
        let model = self.loaded()?;
        match challenges.len() {
            // Handing so few to the pool would take longer than the work.
            ..256 => model.predict(challenges, out),
            _ => threads.install(|| model.predict(challenges, out))?,
        }
    }

    /// Predicts every challenge of `crps`, and scores the predictions against its responses.
    pub fn predict(
        &mut self,
        crps: &CrpSet,
        progress: &Progress,
    ) -> Result<(CrpSet, PredictionReport)> {
        let started = Instant::now();
        let (shape, targets) = (crps.shape(), self.targets()?);
        let columns = shape.columns;
        ensure!(
            columns == targets,
            Input,
            "the model has {targets} outputs, and the CRPs {columns} response columns"
        );
        ensure!(!crps.is_empty(), Input, "there are no CRPs to predict");
        let mut predicted = vec![0.0; crps.len() * targets];
        let batches = crps.challenges().chunks(BATCH).zip(predicted.chunks_mut(BATCH * targets));
        for (index, (challenges, out)) in batches.enumerate() {
            progress.advance((index * BATCH) as f64 / crps.len() as f64)?;
            self.probabilities(challenges, out)?;
        }
        let measured = measured_shares(crps);
        let column = |rows: &[f32], target| {
            rows[target..].iter().copied().step_by(targets).collect::<Vec<_>>()
        };
        let score = |target| {
            let mut shares = column(&measured, target);
            if shape.real_valued {
                let mean = mean(shares.iter().copied());
                shares.iter_mut().for_each(|value| *value = side_of(mean, *value));
            }
            Score::of(shares.into_iter(), predicted[target..].iter().copied().step_by(targets))
        };
        let scores = (0..targets).map(score).collect();
        let bits = Responses::Bits(predicted.iter().map(|&p| u8::from(p > 0.5)).collect());
        let predictions = CrpSet::new(crps.challenges().to_challenges(), bits, targets, 1)?;
        let seconds = started.elapsed().as_secs_f64();
        Ok((predictions, PredictionReport { targets: scores, crps: crps.len(), seconds }))
    }
}

/// The mean of each response's repeats.
fn measured_shares(crps: &CrpSet) -> Vec<f32> {
    let repeats = crps.shape().repeats;
    match crps.responses() {
        Responses::Bits(bits) => {
            bits.chunks(repeats).map(|cell| mean(cell.iter().map(|&bit| bit.into()))).collect()
        }
        Responses::Real(values) => {
            values.chunks(repeats).map(|cell| mean(cell.iter().map(|&v| v as f32))).collect()
        }
    }
}
