//! Jobs: long work on a thread of its own.

use super::boundary::{Buffer, call, put};
use super::handles::{self, Entry, Object};
use super::report::Report;
use crate::threads::lock;
use crate::{Error, Progress, Result, error};
use std::ffi::c_char;
use std::sync::{Arc, Condvar, Mutex, PoisonError};
use std::thread::JoinHandle;
use std::time::Duration;

/// A finished job's report, and the object that it made, if any.
pub type Product = (Report, Option<Entry>);

pub struct Job {
    shared: Arc<Shared>,
    thread: Option<JoinHandle<()>>,
}

#[derive(Default)]
struct Shared {
    progress: Progress,
    outcome: Mutex<Option<Result<Product>>>,
    finished: Condvar,
}

impl Object for Job {
    const KIND: &str = "job";
}

/// Starts `work`, and returns the job's handle.
pub fn start(work: impl FnOnce(&Progress) -> Result<Product> + Send + 'static) -> Result<u64> {
    let shared = Arc::<Shared>::default();
    let own = Arc::clone(&shared);
    let thread = std::thread::Builder::new().name("puflab-job".into()).spawn(move || {
        let outcome = Error::catch(|| work(&own.progress));
        *lock(&own.outcome) = Some(outcome);
        own.finished.notify_all();
    });
    let thread = thread.map_err(|cause| error!(Internal, "cannot start a thread: {cause}"))?;
    Ok(handles::insert(Job { shared, thread: Some(thread) }))
}

/// As [`start`], but `work` is done before this returns, being brief beside starting a thread.
pub fn run(work: impl FnOnce(&Progress) -> Result<Product>) -> u64 {
    let shared = Arc::<Shared>::default();
    *lock(&shared.outcome) = Some(Error::catch(|| work(&shared.progress)));
    handles::insert(Job { shared, thread: None })
}

impl Drop for Job {
    fn drop(&mut self) {
        self.shared.progress.cancel();
        drop(self.thread.take().map(JoinHandle::join));
    }
}

/// Says whether a job has finished, and what share of it is done, from 0 to 1. For an attack that
/// is the share of its time limit. Either output may be null.
///
/// Threads: any.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn puflab_job_poll(
    context: u64,
    job: u64,
    finished: *mut i32,
    fraction: *mut f64,
) -> i32 {
    // SAFETY: the header's pointer rules.
    call(context, |_| unsafe {
        let job = handles::get::<Job>(job)?;
        let done = lock(&job.shared.outcome).is_some();
        put(finished, done.into());
        put(fraction, if done { 1.0 } else { job.shared.progress.fraction() });
        Ok(())
    })
}

/// Gives one line on what a job is doing, for a progress display.
///
/// Threads: any.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn puflab_job_message(
    context: u64,
    job: u64,
    text: *mut c_char,
    capacity: u64,
    needed: *mut u64,
) -> i32 {
    // SAFETY: the header's pointer rules.
    call(context, |_| unsafe {
        Buffer(text, capacity, needed)
            .fill_text(&handles::get::<Job>(job)?.shared.progress.message())
    })
}

/// Asks a job to stop, and returns at once. Unless it finishes first, its status becomes
/// `PUFLAB_ERROR_CANCELLED`.
///
/// Threads: any.
#[unsafe(no_mangle)]
pub extern "C" fn puflab_job_cancel(context: u64, job: u64) -> i32 {
    call(context, |_| handles::get::<Job>(job).map(|job| job.shared.progress.cancel()))
}

/// Waits up to `timeout_ms`, or for ever if that is negative, and returns the job's own status or
/// `PUFLAB_ERROR_NOT_FINISHED`.
///
/// On success, gives new handles to what the job made (0 if it makes nothing) and to its report.
/// Either output may be null. The caller frees each handle that it takes.
///
/// Threads: any.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn puflab_job_wait(
    context: u64,
    job: u64,
    timeout_ms: i32,
    result: *mut u64,
    report: *mut u64,
) -> i32 {
    call(context, |_| {
        let job = handles::get::<Job>(job)?;
        let patience = u64::try_from(timeout_ms).map_or(Duration::MAX, Duration::from_millis);
        let Shared { outcome, finished, .. } = &*job.shared;
        let waited = finished.wait_timeout_while(lock(outcome), patience, |o| o.is_none());
        let outcome = waited.unwrap_or_else(PoisonError::into_inner).0.clone();
        let (summary, made) =
            outcome.ok_or_else(|| error!(NotFinished, "the job is still running"))??;
        // SAFETY: the header's pointer rules.
        unsafe {
            if !result.is_null() {
                put(result, made.map_or(0, Entry::into_handle));
            }
            if !report.is_null() {
                put(report, handles::insert(summary));
            }
        }
        Ok(())
    })
}

/// Frees a job. One that is still running is cancelled and waited for.
///
/// Threads: any.
#[unsafe(no_mangle)]
pub extern "C" fn puflab_job_free(context: u64, job: u64) -> i32 {
    call(context, |_| handles::free::<Job>(job))
}
