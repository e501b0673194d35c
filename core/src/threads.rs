//! The thread pool that a caller's work runs on.

use crate::{Result, ensure, error};
use once_cell::sync::OnceCell;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::thread::JoinHandle;

const MAX_THREADS: usize = 1024;

/// Work runs under `Error::catch`, so a panic has been reported as an error and leaves no
/// transaction half done. It does not also poison the object.
pub(crate) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// A shared pool that starts on first use. rayon's global pool is never used: it would outlive
/// the caller and ignore its thread count.
#[derive(Clone)]
pub struct Threads(Arc<Shared>);

struct Shared {
    count: usize,
    asked_for: Option<usize>,
    pool: OnceCell<rayon::ThreadPool>,
    workers: Mutex<Vec<JoinHandle<()>>>,
}

impl Threads {
    /// A `count` of 0 means one thread for each core.
    pub fn new(count: usize) -> Result<Self> {
        ensure!(
            count <= MAX_THREADS,
            Usage,
            "{count} threads asked for; the most is {MAX_THREADS}"
        );
        let cores = || std::thread::available_parallelism().map_or(1, usize::from);
        let asked_for = (count > 0).then_some(count);
        let (count, workers) = (asked_for.unwrap_or_else(cores), Mutex::default());
        Ok(Self(Arc::new(Shared { count, asked_for, pool: OnceCell::new(), workers })))
    }

    /// The count, unless it was left to the machine.
    pub fn asked_for(&self) -> Option<usize> {
        self.0.asked_for
    }

    pub fn count(&self) -> usize {
        self.0.count
    }

    /// Runs `work` so that rayon's parallel iterators inside it use this pool.
    pub fn install<T: Send>(&self, work: impl FnOnce() -> T + Send) -> Result<T> {
        Ok(self.pool()?.install(work))
    }

    /// Runs `work` as [`Self::install`] does, and meanwhile `here` on the caller's own thread.
    pub fn alongside<T: Send, U>(
        &self,
        work: impl FnOnce() -> T + Send,
        here: impl FnOnce() -> U,
    ) -> Result<(T, U)> {
        if self.count() == 1 {
            return Ok((self.install(work)?, here()));
        }
        let mut done = None;
        let own = self.pool()?.in_place_scope(|scope| {
            scope.spawn(|_| done = Some(work()));
            here()
        });
        Ok((done.expect("a scope waits for its work"), own))
    }

    fn pool(&self) -> Result<&rayon::ThreadPool> {
        self.0.pool.get_or_try_init(|| {
            let spawn = |worker: rayon::ThreadBuilder| {
                let thread = std::thread::Builder::new().name("puflab".into());
                let handle = thread.spawn(|| worker.run())?;
                self.0.workers.lock().expect("pushing never panics").push(handle);
                Ok(())
            };
            let builder = rayon::ThreadPoolBuilder::new().num_threads(self.0.count);
            let pool = builder.spawn_handler(spawn).build();
            pool.map_err(|cause| error!(Usage, "cannot start {} threads: {cause}", self.0.count))
        })
    }
}

impl Drop for Shared {
    /// Waits for the workers, so that none is left running in the caller's process.
    fn drop(&mut self) {
        let on_worker = self.pool.take().is_some_and(|pool| pool.current_thread_index().is_some());
        if let (false, Ok(workers)) = (on_worker, self.workers.get_mut()) {
            workers.drain(..).for_each(|worker| drop(worker.join()));
        }
    }
}
