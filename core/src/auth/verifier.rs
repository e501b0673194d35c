//! The verifier's arithmetic for one chip. It keeps no state: [`super::Record`] adds the rules.

use super::channel::{Channel, Tolerance};
use super::plan::{Plan, VERDICT_BITS};
use super::targets::{Targets, Test};
use crate::device::chip::wire::{self, OpenRequest};
use crate::device::chip::{Chip, Direction, GateKey, LockSettings, MAX_MESSAGE_BITS, Nonces};
use crate::enroll::ChipModel;
use crate::{Result, ensure, error};
use puflab_base::quantize::{Quantizer, parity_above};
use rand::TryRng;

/// Holds the model and the gate key, so it has no `Debug`.
#[derive(Clone, PartialEq)]
pub struct Verifier {
    pub(super) model: ChipModel,
    pub(super) lock: LockSettings,
    pub(super) tolerance: Tolerance,
    pub(super) test: Test,
    pub(super) threshold: f64,
}

#[derive(Clone, Copy, Debug)]
pub struct Score {
    pub log_likelihood_ratio: f64,
    pub mismatches: usize,
    pub passes: bool,
}

pub(super) fn system_random() -> Result<[u8; 16]> {
    let mut bytes = [0; 16];
    let filled = rand::rngs::SysRng.try_fill_bytes(&mut bytes);
    filled.map(|()| bytes).map_err(|cause| error!(Io, "the system gives no randomness: {cause}"))
}

impl Verifier {
    /// Sizes the protocol for this chip, and draws its gate key.
    pub fn new(
        model: ChipModel,
        quantizer: Quantizer,
        fold: usize,
        targets: &Targets,
    ) -> Result<(Self, Plan)> {
        let (elements, tolerance) = (model.weights.len(), targets.tolerance);
        let channel =
            Channel { model: &model, edges: quantizer.edges().collect(), fold, tolerance };
        let plan = Plan::new(&channel, elements, targets);
        let (q, snr) = (plan.q, plan.snr);
        ensure!(
            plan.meets_targets,
            Refused,
            "at this chip's SNR of {snr:.0}, q={q},fold={fold} {}",
            match plan.bits_needed.filter(|&needed| needed > plan.rates.bits) {
                Some(needed) => format!("needs {needed} bits to meet the target error rates"),
                None => format!("misses the target error rates even with {MAX_MESSAGE_BITS} bits"),
            }
        );
        let proof = plan.lockdown.as_ref();
        let lock = LockSettings {
            elements,
            fold,
            quantizer,
            proof_bits: proof.map_or(0, |proof| proof.bits),
            proof_threshold: proof.map_or(0, |proof| proof.threshold as usize),
            margin: channel.margin() as usize,
            answer_bits: plan.rates.bits,
            strike_limit: targets.strike_limit,
            gate_key: GateKey(system_random()?),
        };
        let (test, threshold) = (targets.test, plan.rates.threshold);
        Ok((Self { model, lock, tolerance, test, threshold }, plan))
    }

    pub fn model(&self) -> &ChipModel {
        &self.model
    }

    pub fn lock_settings(&self) -> &LockSettings {
        &self.lock
    }

    /// Checks that an unlocked chip is this one, and is within the drift that its rates allow.
    pub fn confirm(&self, chip: &mut dyn Chip) -> Result<()> {
        self.model.confirm(chip, self.tolerance.gain_drift, self.tolerance.worst_noise(&self.model))
    }

    pub fn is_open(&self) -> bool {
        self.lock.proof_bits == 0
    }

    /// The bits that one attempt may reveal.
    pub fn exposure(&self) -> u64 {
        (self.lock.proof_bits + self.lock.answer_bits + VERDICT_BITS) as u64
    }

    /// The packed challenges of one direction, `fold` for each bit.
    pub fn challenges(&self, nonces: &Nonces, direction: Direction) -> Vec<u64> {
        let bits = match direction {
            Direction::Proof => self.lock.proof_bits,
            Direction::Answer => self.lock.answer_bits,
        };
        nonces.challenges(direction, self.lock.elements, bits * self.lock.fold)
    }

    fn predict(&self, nonces: &Nonces, direction: Direction) -> Vec<f32> {
        self.model.predict_words(&self.challenges(nonces, direction))
    }

    /// What the chip would answer if it had no noise.
    pub fn expected_bits(&self, nonces: &Nonces, direction: Direction) -> Vec<u8> {
        let edges: Vec<f32> = self.lock.quantizer.edges().map(|edge| edge as f32).collect();
        let predicted = self.predict(nonces, direction);
        predicted.chunks_exact(self.lock.fold).map(|parts| parity_above(&edges, parts)).collect()
    }

    /// The message for the chip: a proof or, on the open interface, the challenges themselves.
    pub fn request(&self, nonces: &Nonces) -> Vec<u8> {
        if self.is_open() {
            let challenges = self.challenges(nonces, Direction::Answer);
            let (quantizer, fold) = (self.lock.quantizer.clone(), self.lock.fold);
            return OpenRequest { quantizer, fold, challenges }.encode();
        }
        wire::proof(&self.lock, nonces, &self.expected_bits(nonces, Direction::Proof))
    }

    /// The answer's bits, if `message` is an answer to this very request.
    pub fn read_answer(&self, nonces: &Nonces, message: &[u8]) -> Option<Vec<u8>> {
        if self.is_open() {
            return wire::read_open_answer(message, self.lock.answer_bits);
        }
        wire::read_answer(&self.lock, nonces, message)
    }

    /// Sums ln(2 · P(bit)) over an answer. With error rate p, P is 1 − p if the bit is the
    /// expected one and p if not.
    pub fn score(&self, nonces: &Nonces, bits: &[u8]) -> Score {
        assert_eq!(bits.len(), self.lock.answer_bits);
        let (fold, tolerance) = (self.lock.fold, self.tolerance);
        let edges = self.lock.quantizer.edges().collect();
        let expected = Channel { model: &self.model, edges, fold, tolerance }.expected();
        let (ceiling, predicted) = (tolerance.ceiling(), self.predict(nonces, Direction::Answer));
        let (mut log_likelihood_ratio, mut mismatches) = (0.0, 0);
        // Sixteen factors cannot underflow, and they share one logarithm.
        for (bits, predicted) in bits.chunks(16).zip(predicted.chunks(16 * fold)) {
            let mut ratio = 1.0;
            for (&bit, parts) in bits.iter().zip(predicted.chunks_exact(fold)) {
                let agreement = expected.folded_lean(parts) * (1.0 - 2.0 * f64::from(bit));
                ratio *= 1.0 + agreement.clamp(-ceiling, ceiling);
                mismatches += usize::from(agreement < 0.0);
            }
            log_likelihood_ratio += ratio.ln();
        }
        let statistic = match self.test {
            Test::NeymanPearson => log_likelihood_ratio,
            Test::Hamming => (bits.len() - mismatches) as f64,
        };
        Score { log_likelihood_ratio, mismatches, passes: statistic >= self.threshold }
    }
}
