//! Attacks.

use super::boundary::{call, optional_text, output, slice};
use super::handles::{self, Entry};
use super::job;
use super::report::Report;
use crate::Result;
use crate::crp::CrpSet;
use std::ffi::c_char;
use std::sync::{Arc, Mutex};

/// Starts a job that learns a clone from `set_count` CRP sets, with one target for each of their
/// response columns. Its result is a model.
///
/// `model` is `NAME[:key=value,...]`, or null or empty for the default. Options: `seed`,
/// `time_limit` (seconds), `attempts`, `test_crps` and `ceiling`.
///
/// Threads: any.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn puflab_attack_start(
    context: u64,
    sets: *const u64,
    set_count: u64,
    model: *const c_char,
    options: *const c_char,
    job: *mut u64,
) -> i32 {
    // SAFETY: the header's pointer rules.
    call(context, |lab| unsafe {
        let (job, lab) = (output(job, "job")?, lab.clone());
        let sets = slice(sets, set_count, "sets")?.iter().map(|&set| handles::get(set));
        let sets: Vec<Arc<CrpSet>> = sets.collect::<Result<_>>()?;
        let model = optional_text(model, "model")?.to_owned();
        let options = optional_text(options, "options")?.to_owned();
        *job = job::start(move |progress| {
            let sets: Vec<&CrpSet> = sets.iter().map(Arc::as_ref).collect();
            let (clone, report) = crate::attack::attack(&sets, &model, &options, &lab, progress)?;
            Ok((Report::new(&report)?, Some(Entry::new(Mutex::new(clone)))))
        })?;
        Ok(())
    })
}
