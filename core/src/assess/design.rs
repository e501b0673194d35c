//! What the trials of one design add up to, in figures and in words.

use super::{Adversary, Trial};
use crate::attack::Verdict;
use serde::{Deserialize, Serialize};
use std::collections::BTreeSet;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Design {
    pub device: String,
    /// The fewest CRPs found at which every instance fell.
    pub crps_to_break: Option<usize>,
    pub tried_up_to: usize,
    /// The fewest at which any instance fell.
    pub first_break_crps: Option<usize>,
    /// The worst that befell any instance.
    pub verdict: Verdict,
    pub instances: usize,
    pub instances_tried: usize,
    /// The mean over the instances tried.
    pub noise_ceiling: Option<f64>,
    /// At a loop chip's real verifier: the mean at `crps_to_break`, or else at `tried_up_to`.
    pub impersonation_rate: Option<f64>,
    pub attacks_tried: BTreeSet<String>,
    pub adversary: Option<Adversary>,
    /// By CRPs, then by instance.
    pub trials: Vec<Trial>,
}

fn average(values: impl Iterator<Item = f64>) -> Option<f64> {
    let (sum, count) = values.fold((0.0, 0.0), |(sum, count), value| (sum + value, count + 1.0));
    (count > 0.0).then(|| sum / count)
}

impl Design {
    pub(super) fn new(
        device: String,
        instances: usize,
        crps_to_break: Option<usize>,
        trials: &[Trial],
    ) -> Self {
        let mut trials = trials.to_vec();
        trials.sort_by_key(|trial| (trial.crps, trial.instance));
        let tried_up_to = trials.last().map_or(0, |trial| trial.crps);
        let first_break_crps = trials.iter().find(|trial| trial.falls()).map(|trial| trial.crps);
        let seen = |verdict| trials.iter().any(|trial| trial.verdict == verdict);
        let tried: BTreeSet<_> = trials.iter().map(|trial| trial.instance).collect();
        let ceiling = |&chip: &usize| trials.iter().find(|t| t.instance == chip)?.noise_ceiling;
        let deciding = trials.iter().filter(|t| t.crps == crps_to_break.unwrap_or(tried_up_to));
        Self {
            device,
            crps_to_break,
            tried_up_to,
            first_break_crps,
            verdict: match first_break_crps {
                Some(_) if seen(Verdict::Biased) && !seen(Verdict::Broken) => Verdict::Biased,
                Some(_) => Verdict::Broken,
                None if seen(Verdict::Weakened) => Verdict::Weakened,
                None => Verdict::NotBroken,
            },
            instances,
            instances_tried: tried.len(),
            noise_ceiling: average(tried.iter().filter_map(ceiling)),
            impersonation_rate: average(deciding.filter_map(|trial| trial.impersonation_rate)),
            attacks_tried: trials.iter().flat_map(|trial| trial.attacks_tried.clone()).collect(),
            adversary: None,
            trials,
        }
    }

    pub fn headline(&self) -> String {
        let Self { device, verdict, instances, tried_up_to, .. } = self;
        let at_most = self.trials.iter().filter(|trial| trial.crps == *tried_up_to).count();
        let lowest = self.trials.first().map(|trial| trial.crps);
        let outcome = match (self.crps_to_break, self.first_break_crps) {
            (Some(crps), _) => {
                let fewer = if Some(crps) == lowest { " or fewer" } else { "" };
                format!("{instances} of {instances} instances fall at {crps} CRPs{fewer}")
            }
            (None, Some(crps)) => {
                format!("one instance falls at {crps} CRPs, though another holds at {tried_up_to}")
            }
            (None, None) => format!(
                "no clone from {tried_up_to} CRPs, tried on {at_most} of {instances} instances"
            ),
        };
        format!("{device}: {verdict}: {outcome}")
    }

    /// What was tried, and what else was learnt.
    pub fn findings(&self) -> Vec<String> {
        let percent = |share: f64| format!("{:.1}%", 100.0 * share);
        let mut lines = Vec::new();
        if let Some((first, _)) =
            self.first_break_crps.zip(self.crps_to_break).filter(|(a, b)| a < b)
        {
            lines.push(format!("one instance already falls at {first} CRPs"));
        }
        if let Some(held) = self.trials.iter().rfind(|trial| !trial.falls()) {
            lines.push(format!(
                "at {} CRPs instance {} is {}: {} after {:.1} s, with a limit of {} s on {} threads",
                held.crps,
                held.instance,
                held.verdict,
                percent(held.accuracy),
                held.seconds,
                held.time_limit,
                held.threads
            ));
        }
        let attacks = Vec::from_iter(self.attacks_tried.iter().map(String::as_str)).join(", ");
        lines.push(format!("{} trials, with {attacks}", self.trials.len()));
        let noisy = self.noise_ceiling.filter(|&ceiling| ceiling < 1.0);
        lines.extend(noisy.map(|ceiling| format!("the noise ceiling is {}", percent(ceiling))));
        lines.extend(self.impersonation_rate.map(|rate| {
            let crps = self.crps_to_break.unwrap_or(self.tried_up_to);
            format!("clones from {crps} CRPs pass {} of tries at the real verifier", percent(rate))
        }));
        let unverified = self.trials.iter().find_map(|trial| trial.no_verifier.as_ref());
        lines.extend(unverified.map(|reason| {
            format!("no impersonation rate, unless the option 'verifier' asks less: {reason}")
        }));
        let Some(adversary) = &self.adversary else { return lines };
        let viable = match adversary.viable {
            Some(true) => "is viable",
            Some(false) => "got no clone",
            None => "is outside the range that was tried",
        };
        lines.push(format!("an adversary with {} CRPs before detection {viable}", adversary.crps));
        if let Some((rate, seconds)) = adversary.minimum_query_rate.zip(adversary.minimum_seconds) {
            lines.push(format!(
                "the minimum viable adversary needs {rate:.2e} queries a second, \
                 or {seconds:.2e} s at the given rate"
            ));
        }
        if let Some((accuracy, chance)) = adversary.accuracy.zip(adversary.log10_pass_chance) {
            lines.push(format!(
                "the best clone within reach gets {} of bits right, and passes {} bits with up to \
                 {} wrong with chance 10^{chance:.1}",
                percent(accuracy),
                adversary.response_bits,
                adversary.allowed_errors
            ));
        }
        let passes = |rate| format!("it passes {} of tries at the real verifier", percent(rate));
        lines.extend(adversary.impersonation_rate.map(passes));
        lines
    }
}
