//! Which of an inspection's figures count as flaws.

use super::percent;
use crate::metrics::{Column, Comparison, Estimate};

/// A share counts as off when its whole interval is this far from one half.
const TOLERANCE: f64 = 0.05;
const LEAST_RELIABILITY: f64 = 0.9;

/// For raw responses, the reliability that their SNR gives a bit cut at the mean.
fn reliability(column: &Column) -> Option<Estimate> {
    let of_snr = |snr: f64| 1.0 - (snr / (snr + 1.0)).acos() / std::f64::consts::PI;
    column
        .bits
        .as_ref()
        .map_or_else(|| Some(column.raw.as_ref()?.snr?.map(of_snr)), |bits| bits.reliability)
}

/// Each kind of flaw, with its worst case in a sentence. The worst of many cases is far out by
/// chance alone, so its interval is widened by their number.
pub fn flaws(
    columns: &[(String, &Column)],
    chips: Option<&Comparison>,
) -> Vec<(&'static str, String)> {
    let off_half =
        |share: Estimate| (share.interval[0] - 0.5).max(0.5 - share.interval[1]) - TOLERANCE;
    let worst = |flaw,
                 figure,
                 count: usize,
                 get: &dyn Fn(&Column) -> Option<Estimate>,
                 excess: &dyn Fn(Estimate) -> f64| {
        let cases = columns.iter().filter_map(|(name, column)| Some((name, get(column)?)));
        let excess = |estimate: Estimate| excess(estimate.one_of(count));
        let (name, estimate) =
            cases.max_by(|left, right| excess(left.1).total_cmp(&excess(right.1)))?;
        (excess(estimate) > 0.0)
            .then(|| (flaw, format!("{name} has {figure} {}.", estimate.percent())))
    };
    let flips = columns.iter().filter_map(|(_, column)| column.sensitivity.as_ref());
    let influences: usize = flips.map(|flips| flips.influence.len()).sum();
    let related = |chips: &&Comparison| {
        let pairs = chips.names.len() * chips.names.len().saturating_sub(1) / 2;
        off_half(chips.closest.similarity.one_of(pairs)) > 0.0
    };
    let most_uneven = |column: &Column| {
        column
            .sensitivity
            .as_ref()?
            .influence
            .iter()
            .copied()
            .max_by(|left, right| off_half(*left).total_cmp(&off_half(*right)))
    };
    let flaws = [
        worst(
            "bias",
            "a uniformity of",
            columns.len(),
            &|column| Some(column.bits.as_ref()?.uniformity),
            &off_half,
        ),
        worst("noise", "a reliability of", columns.len(), &reliability, &|share| {
            LEAST_RELIABILITY - share.interval[1]
        }),
        worst(
            "uneven influence",
            "a challenge bit whose influence is",
            influences,
            &most_uneven,
            &off_half,
        ),
        chips.filter(related).map(|chips| {
            let [first, second] = chips.closest.chips.map(|chip| &chips.names[chip]);
            (
                "related chips",
                format!(
                    "{first} and {second} agree on {} of responses.",
                    percent(chips.closest.similarity.value)
                ),
            )
        }),
    ];
    flaws.into_iter().flatten().collect()
}
