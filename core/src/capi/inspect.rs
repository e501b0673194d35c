//! Quality metrics.

use super::boundary::{call, optional_text, output, slice, text};
use super::device::SharedDevice;
use super::handles;
use super::job;
use super::report::Report;
use crate::Progress;
use crate::crp::CrpSet;
use crate::threads::lock;
use crate::{Result, metrics};
use std::ffi::c_char;
use std::sync::Arc;

/// Up to this many words and responses, a set is inspected on the caller's thread.
const BRIEF_VALUES: usize = 1 << 14;

/// Starts a job that measures the quality of CRP files, and compares them as chips. `paths` has
/// one on each line, and `options` are those of `puflab_crps_read`.
///
/// Its report has keys such as `files/0/crps`, `files/0/responses/0/reliability/value` and
/// `chips/uniqueness/interval/0`.
///
/// Threads: any.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn puflab_file_inspect_start(
    context: u64,
    paths: *const c_char,
    options: *const c_char,
    job: *mut u64,
) -> i32 {
    // SAFETY: the header's pointer rules.
    call(context, |lab| unsafe {
        let (job, threads) = (output(job, "job")?, lab.threads.clone());
        let paths: Vec<_> = text(paths, "paths")?
            .lines()
            .filter(|path| !path.is_empty())
            .map(String::from)
            .collect();
        let options = optional_text(options, "options")?.to_owned();
        *job = job::start(move |progress| {
            Ok((Report::new(&metrics::inspect_files(&paths, &options, &threads, progress)?)?, None))
        })?;
        Ok(())
    })
}

/// As `puflab_file_inspect_start`, for `set_count` CRP sets.
///
/// Threads: any.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn puflab_crps_inspect_start(
    context: u64,
    sets: *const u64,
    set_count: u64,
    job: *mut u64,
) -> i32 {
    // SAFETY: the header's pointer rules.
    call(context, |_| unsafe {
        let job = output(job, "job")?;
        let sets = slice(sets, set_count, "sets")?.iter().map(|&set| handles::get(set));
        let sets: Vec<Arc<CrpSet>> = sets.collect::<Result<_>>()?;
        let size = |set: &Arc<CrpSet>| set.challenges().words().len() + set.responses().len();
        let is_brief =
            matches!(&sets[..], [set] if set.shape().columns == 1 && size(set) <= BRIEF_VALUES);
        let work = move |progress: &Progress| {
            let sets: Vec<&CrpSet> = sets.iter().map(Arc::as_ref).collect();
            Ok((Report::new(&metrics::inspect_sets(&sets, progress)?)?, None))
        };
        *job = if is_brief { job::run(work) } else { job::start(work)? };
        Ok(())
    })
}

/// As `puflab_file_inspect_start`, for `device_count` devices, which are measured in turn on the
/// same challenges. Options: `crps`, `repeats`, `seed`, `flips` and `epsilon`.
///
/// Threads: any. The job holds each device only while it measures that one.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn puflab_device_inspect_start(
    context: u64,
    devices: *const u64,
    device_count: u64,
    options: *const c_char,
    job: *mut u64,
) -> i32 {
    // SAFETY: the header's pointer rules.
    call(context, |_| unsafe {
        let (job, options) = (output(job, "job")?, optional_text(options, "options")?.to_owned());
        let devices =
            slice(devices, device_count, "devices")?.iter().map(|&each| handles::get(each));
        let devices: Vec<Arc<SharedDevice>> = devices.collect::<Result<_>>()?;
        *job = job::start(move |progress| {
            let named = devices
                .iter()
                .enumerate()
                .map(|(index, device)| (format!("device {index}"), lock(device)));
            Ok((Report::new(&metrics::inspect_devices(named, &options, progress)?)?, None))
        })?;
        Ok(())
    })
}
