//! What long work shares with whoever watches it: how far it is, and whether to stop.

use crate::{Result, ensure};
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};

#[derive(Debug, Default)]
pub struct Progress {
    cancelled: AtomicBool,
    fraction_bits: AtomicU64,
    stage: Mutex<String>,
    message: Mutex<String>,
}

impl Progress {
    pub fn cancel(&self) {
        self.cancelled.store(true, Relaxed);
    }

    pub fn is_cancelled(&self) -> bool {
        self.cancelled.load(Relaxed)
    }

    /// Records the share of the work done, and fails once the work is cancelled.
    pub fn advance(&self, fraction: f64) -> Result<()> {
        self.fraction_bits.store(fraction.clamp(0.0, 1.0).to_bits(), Relaxed);
        ensure!(!self.is_cancelled(), Cancelled, "cancelled");
        Ok(())
    }

    pub fn fraction(&self) -> f64 {
        f64::from_bits(self.fraction_bits.load(Relaxed))
    }

    pub fn set_message(&self, message: String) {
        *self.message.lock().expect("assignment never panics") = message;
    }

    /// Names one step of longer work, in front of whatever that step then says.
    pub fn set_stage(&self, stage: String) {
        *self.stage.lock().expect("assignment never panics") = stage + ": ";
        self.set_message(String::new());
    }

    pub fn message(&self) -> String {
        let parts = [&self.stage, &self.message];
        parts.map(|part| part.lock().expect("assignment never panics").clone()).concat()
    }
}
