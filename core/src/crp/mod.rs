//! Challenge-response pairs, in memory and in files.

mod set;

pub use set::{CrpSet, Responses, Shape};
