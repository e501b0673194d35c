use crate::flags::declared_flags;
use crate::report::ReportFlag;
use crate::session::Session;
use puflab::Result;
use puflab::auth::{self, Basis, Plan, TestRates};
use std::process::ExitCode;

declared_flags!(PlanFlags, auth::PLAN_OPTIONS);

/// Size an authentication protocol for a loop PUF
#[derive(clap::Args)]
#[command(after_help = "Example:\n  puflab plan --snr 300\n\n\
    With --repeats 0 the enrollment is taken to be perfect.")]
pub struct Arguments {
    #[command(flatten)]
    options: PlanFlags,
    #[command(flatten)]
    page: ReportFlag,
}

pub fn run(arguments: &Arguments, session: &Session) -> Result<ExitCode> {
    let plan = auth::plan(&arguments.options.0)?;
    arguments.page.open()?.write(|| puflab::report::Page::of_plan(&arguments.options.0))?;
    session.show(&plan, || describe(&plan))
}

fn chance(log10: f64) -> String {
    let exponent = (log10 + 0.002).floor();
    format!("{:.1}e{exponent}", 10f64.powf(log10 - exponent))
}

fn bits_needed(bits: Option<usize>) -> String {
    bits.map_or("more bits than a message holds".into(), |bits| format!("{bits} bits"))
}

pub fn describe(plan: &Plan) -> String {
    let Plan { snr, elements, q, fold, rates, hamming, measurements, .. } = plan;
    let TestRates { bits, threshold, .. } = rates;
    let (usual, worst) = (100.0 * plan.reliability, 100.0 * plan.worst_reliability);
    let verdict = if plan.meets_targets { "meets" } else { "MISSES" };
    let window =
        plan.safety_window.map_or("none".into(), |[low, high]| format!("{low:.1} to {high:.1}"));
    let (chip, guesser) = (plan.chip_mean_score, plan.guesser_mean_score);
    let lockdown = plan.lockdown.as_ref().map_or("none: the chip answers anyone".into(), |proof| {
        let guess = chance(proof.log10_false_accept);
        format!(
            "{} bits, threshold {}; with the gate key a guess passes {guess}",
            proof.bits, proof.threshold
        )
    });
    let budget = match (plan.budget_authentications, plan.budget_bits) {
        (Some(count), Some(bits)) => {
            let basis = if plan.budget_basis == Some(Basis::Measured) {
                "measured"
            } else {
                "extrapolated"
            };
            let enforced = if plan.lockdown.is_some() { "" } else { "; it cannot be enforced" };
            let sooner = plan.authentications_to_strike_limit.filter(|&sooner| sooner < count);
            let sooner = sooner.map_or(String::new(), |sooner| {
                format!("; false rejects may end the chip's life after about {sooner}")
            });
            format!("{count} authentications ({bits} bits, {basis}){enforced}{sooner}")
        }
        _ => "unknown, so this profile cannot be enrolled".into(),
    };
    let (accept, sibling) = (chance(rates.log10_false_accept), chance(rates.log10_sibling_accept));
    let hamming = chance(hamming.log10_false_accept);
    let rows = [
        ("profile", format!("Q={q}, fold {fold}, {elements} elements, SNR {snr:.0}")),
        ("reliability", format!("{usual:.1}%, and {worst:.1}% at the worst drift")),
        ("answer", format!("{bits} bits, threshold {threshold:.1}")),
        ("targets", format!("{verdict} them; they take {}", bits_needed(plan.bits_needed))),
        ("false accept", format!("{accept}, and {sibling} for a sibling")),
        ("false reject", chance(rates.log10_false_reject)),
        (
            "safety window",
            format!("{window}; the chip scores {chip:.1} and a guesser {guesser:.1}"),
        ),
        (
            "Hamming's test",
            format!("false accept {hamming}; it takes {}", bits_needed(plan.hamming_bits_needed)),
        ),
        ("lockdown", lockdown),
        ("cost", format!("{measurements} measurements, {:.3} s", plan.seconds_per_authentication)),
        ("budget", budget),
    ];
    rows.map(|(name, value)| format!("{name:<16}{value}")).join("\n")
}
