//! The verifier's half of the protocol, with no transport and no storage.
//! `docs/authentication.md` explains its use, and `docs/threat-model.md` its limits.

mod budget;
mod channel;
mod curves;
mod enrollment;
mod lean_law;
mod ledger;
mod lockdown;
mod plan;
mod rates;
mod record;
mod record_format;
mod tails;
mod targets;
mod transcript;
mod verdict;
mod verifier;

pub use budget::{Basis, BudgetRow, BudgetTable};
pub use curves::Curves;
pub use enrollment::{ENROLL_OPTIONS, Source, enroll};
pub use ledger::{Millis, now};
pub use plan::{PLAN_OPTIONS, Plan, plan};
pub use rates::TestRates;
pub use record::{Record, Request, Summary};
pub use targets::{Targets, Test};
pub use verdict::{Denial, Verdict};
pub use verifier::{Score, Verifier};
