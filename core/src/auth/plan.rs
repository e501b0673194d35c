//! Sizes the protocol for a chip, or for a kind of chip, from the target error rates.

use super::budget::{Basis, BudgetTable};
use super::channel::Channel;
use super::lockdown;
use super::rates::{LEAST_BITS, Laws, TestRates, highest};
use super::tails::ln_add;
use super::targets::{self, Targets, Test};
use crate::device::chip::{MAX_ELEMENTS, MAX_MESSAGE_BITS};
use crate::enroll::{ChipModel, MAX_REPEATS};
use crate::{OptionSpec, Options, Result};
use puflab_base::quantize::{Profile, standard_edges};
use serde::Serialize;
use std::f64::consts::LOG10_E;
use std::sync::LazyLock;

pub static PLAN_OPTIONS: LazyLock<Vec<OptionSpec>> = LazyLock::new(|| {
    let own = [
        OptionSpec::new("snr", "", "variance over challenges, divided by the noise's"),
        OptionSpec::new("n", "64", "delay elements"),
    ];
    [&own, Profile::OPTIONS, targets::OPTIONS].concat()
});

/// The chip's verdict and the verifier's are each one more bit that an onlooker learns.
pub(super) const VERDICT_BITS: usize = 2;

#[derive(Clone, Debug, Serialize)]
pub struct Plan {
    pub snr: f64,
    pub elements: usize,
    pub q: usize,
    pub fold: usize,
    /// The share of right bits, with no drift and a perfect model.
    pub reliability: f64,
    pub worst_reliability: f64,
    pub test: Test,
    /// The chosen test. Its false-reject rate includes the lockdown's.
    #[serde(flatten)]
    pub rates: TestRates,
    pub meets_targets: bool,
    /// The lowest and highest log-likelihood thresholds that meet the targets, if any do.
    pub safety_window: Option<[f64; 2]>,
    pub chip_mean_score: f64,
    pub guesser_mean_score: f64,
    /// The fewest bits that meet the targets, if a message can hold them.
    pub bits_needed: Option<usize>,
    pub hamming_bits_needed: Option<usize>,
    /// Hamming's test on the same answer, for comparison.
    pub hamming: TestRates,
    /// The chip's test of the proof. Its threshold is for right bits less wrong ones.
    pub lockdown: Option<TestRates>,
    /// The uncounted answers that a thief with the chip and its gate key can expect to get by
    /// guessing proofs, before the chip falls silent.
    pub forced_answers: Option<f64>,
    /// When the chip's own false rejects, at the worst drift, can be expected to reach the strike
    /// limit on one side. With a loose target that ends its life before the budget does.
    pub authentications_to_strike_limit: Option<u64>,
    pub measurements: usize,
    pub seconds_per_authentication: f64,
    pub exposure_per_authentication: u64,
    /// The rest is absent for a profile outside the budget table.
    pub budget_bits: Option<u64>,
    pub budget_authentications: Option<u64>,
    pub budget_basis: Option<Basis>,
}

/// A kind of chip and the targets for it, as [`PLAN_OPTIONS`] give them.
pub(super) struct TypicalChip {
    model: ChipModel,
    snr: f64,
    elements: usize,
    profile: Profile,
    pub targets: Targets,
}

impl TypicalChip {
    pub fn parse(options: &str) -> Result<Self> {
        let options = Options::parse(options, &PLAN_OPTIONS)?;
        let profile = Profile::from_options(&options)?.unwrap_or(Profile::DEFAULT);
        let targets = Targets::from_options(&options)?;
        let (snr, elements) =
            (options.within("snr", 0.01..=1e6)?, options.within("n", 1..=MAX_ELEMENTS)?);
        let model = ChipModel::typical(snr, elements, options.within("repeats", 0..=MAX_REPEATS)?);
        Ok(Self { model, snr, elements, profile, targets })
    }

    pub fn channel(&self) -> Channel<'_> {
        let Self { model, profile, targets, .. } = self;
        let edges = standard_edges(profile.q).map(|edge| edge * model.spread()).collect();
        Channel { model, edges, fold: profile.fold, tolerance: targets.tolerance }
    }
}

/// Plans for a typical chip. With `repeats=0` the enrollment is taken to be perfect.
pub fn plan(options: &str) -> Result<Plan> {
    let chip = TypicalChip::parse(options)?;
    Ok(Plan { snr: chip.snr, ..Plan::new(&chip.channel(), chip.elements, &chip.targets) })
}

impl Plan {
    pub(super) fn new(channel: &Channel, elements: usize, targets: &Targets) -> Self {
        let responders = channel.responders(targets.shared);
        let ceiling = targets.tolerance.ceiling();
        let laws = Laws::new(&responders, ceiling);
        let (accept, lockdown_accept) = (targets.false_accept, targets.lockdown_false_accept);
        // The two directions share the false rejects, and leave a little for rounding.
        let share = if lockdown_accept.is_some() { 0.49 } else { 0.99 };
        let ln_reject = (share * targets.false_reject).ln();

        let needed = |test| laws.bits_needed(test, accept, ln_reject);
        let bits_needed = needed(targets.test);
        let bits = targets.bits.or(bits_needed).unwrap_or(MAX_MESSAGE_BITS);
        let mut rates = laws.rates(targets.test, bits, ln_reject);
        let log10_answer_reject = rates.log10_false_reject;
        let mut meets_targets = bits >= LEAST_BITS && rates.keeps_out(accept);
        let lockdown = lockdown_accept.map(|accept| {
            let proof = lockdown::size(responders.proof, accept, ln_reject.exp());
            meets_targets &=
                proof.keeps_out(accept) && proof.log10_false_reject <= ln_reject * LOG10_E;
            let [answer, own] = [&rates, &proof].map(|rates| rates.log10_false_reject / LOG10_E);
            rates.log10_false_reject = ln_add(answer, own) * LOG10_E;
            proof
        });

        let impostors = laws.impostor_scores.iter();
        let lowest = highest(impostors.map(|law| law.quantile_above(bits, accept.ln())));
        let top = laws.rates(Test::NeymanPearson, bits, ln_reject).threshold;
        let profile = Profile { q: channel.edges.len() + 1, fold: channel.fold };
        let proof_bits = lockdown.as_ref().map_or(0, |proof| proof.bits);
        let measurements = (bits + proof_bits) * profile.fold;
        let mut plan = Self {
            snr: channel.model.snr(),
            elements,
            q: profile.q,
            fold: profile.fold,
            reliability: 1.0 - responders.ideal.error_rate(),
            worst_reliability: 1.0 - laws.chip_errors,
            test: targets.test,
            rates,
            meets_targets,
            safety_window: (lowest <= top).then_some([lowest, top]),
            chip_mean_score: bits as f64 * responders.ideal.score(ceiling).mean(),
            guesser_mean_score: bits as f64 * laws.impostor_scores[0].mean(),
            bits_needed,
            hamming_bits_needed: needed(Test::Hamming),
            hamming: laws.rates(Test::Hamming, bits, ln_reject),
            forced_answers: lockdown.as_ref().map(|proof| {
                targets.strike_limit as f64 / (10f64.powf(-proof.log10_false_accept) - 1.0)
            }),
            authentications_to_strike_limit: lockdown.as_ref().map(|proof| {
                let likelier = proof.log10_false_reject.max(log10_answer_reject);
                (targets.strike_limit as f64 / 10f64.powf(likelier)) as u64
            }),
            lockdown,
            measurements,
            seconds_per_authentication: measurements as f64 * targets.measurement_time,
            exposure_per_authentication: (bits + proof_bits + VERDICT_BITS) as u64,
            budget_bits: None,
            budget_authentications: None,
            budget_basis: None,
        };
        if let Some(row) = BudgetTable::bundled().find(elements, profile) {
            plan.budget_basis = Some(row.basis);
            plan.set_budget(row.budget_bits());
        }
        plan
    }

    pub(super) fn set_budget(&mut self, bits: u64) {
        let authentications = bits / self.exposure_per_authentication;
        (self.budget_bits, self.budget_authentications) = (Some(bits), Some(authentications));
    }
}
