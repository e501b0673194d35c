//! Notices when the process was stopped, as by Ctrl-Z or a scheduler's suspension. The clock runs
//! on meanwhile, and uses up a trial's time limit.

use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::{Duration, Instant};

const TICK: Duration = Duration::from_millis(100);
/// A busy machine does not keep a sleeping thread waiting this long.
const SHORTEST_PAUSE: Duration = Duration::from_secs(1);

/// What `work` gives, and the seconds for which the process stood still meanwhile.
pub fn during<T>(work: impl FnOnce() -> T) -> (T, f64) {
    let (working, ended) = mpsc::channel::<()>();
    let mut last = Instant::now();
    let watch = move || {
        let mut paused = Duration::ZERO;
        loop {
            let goes_on = ended.recv_timeout(TICK) == Err(RecvTimeoutError::Timeout);
            let gap = std::mem::replace(&mut last, Instant::now()).elapsed();
            if gap >= SHORTEST_PAUSE {
                paused += gap;
            }
            if !goes_on {
                return paused.as_secs_f64();
            }
        }
    };
    let watcher = std::thread::spawn(watch);
    let outcome = work();
    drop(working);
    (outcome, watcher.join().expect("the watcher never panics"))
}
