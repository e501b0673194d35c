//! What a database must offer. The rules of authentication are not its business.

use crate::auth::Millis;
use crate::{Error, ErrorKind, Result, ensure};
use serde::Serialize;
use std::fmt::Display;

/// The version of the tables, which are alike in every database.
pub(super) const FORMAT: i32 = 1;
pub(super) const NO_STORE: &str = "there is no store here; enrolling makes one";
pub(super) const NOT_A_STORE: &str = "this database is not a puflab store";

/// An entry of the audit log. It never holds anything that depends on a model.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Event {
    /// Milliseconds since 1970.
    pub time: Millis,
    pub id: String,
    pub event: String,
    pub detail: String,
}

pub type Work<'a> = &'a mut dyn FnMut(&mut dyn Transaction) -> Result<()>;

pub trait Backend: Send + Sync {
    /// Runs `work` once. If this succeeds, all that it wrote is on disk; if `work` fails, none is.
    /// After any other error it is all or none. No other write runs meanwhile.
    fn write(&self, work: Work) -> Result<()>;

    /// As [`Self::write`], for work that changes no chip but `id`. Only writes to that id, present
    /// or not, need be kept out.
    fn write_chip(&self, _id: &str, work: Work) -> Result<()> {
        self.write(work)
    }

    /// Runs `work` on one consistent view, without holding up other processes' writers.
    fn read(&self, work: Work) -> Result<()>;
}

pub trait Transaction {
    fn record(&mut self, id: &str) -> Result<Option<Vec<u8>>>;

    fn put_record(&mut self, id: &str, record: &[u8]) -> Result<()>;

    /// Up to `limit` ids that sort after `after`, in order.
    fn ids(&mut self, after: &str, limit: usize) -> Result<Vec<String>>;

    /// Remembers a chip's nonce, and says whether it is new.
    fn add_nonce(&mut self, id: &str, nonce: &[u8]) -> Result<bool>;

    fn add_nonces(&mut self, id: &str, nonces: &[&[u8]]) -> Result<()> {
        nonces.iter().try_for_each(|nonce| self.add_nonce(id, nonce).map(drop))
    }

    /// All of a chip's nonces, end to end.
    fn nonces(&mut self, id: &str) -> Result<Vec<u8>>;

    fn log(&mut self, event: &Event) -> Result<()>;

    /// The last `limit` events, of one chip or of all, oldest first.
    fn events(&mut self, id: Option<&str>, limit: usize) -> Result<Vec<Event>>;
}

pub(super) fn check_format(format: i32) -> Result<()> {
    ensure!(format == FORMAT, Store, "the store has format {format}; upgrade puflab to open it");
    Ok(())
}

/// Names the store in its own faults, and not in the work's refusals.
pub(super) fn locate(error: Error, place: impl Display) -> Error {
    if error.kind == ErrorKind::Store { error.at(place) } else { error }
}

pub(super) fn sql_limit(limit: usize) -> i64 {
    i64::try_from(limit).unwrap_or(i64::MAX)
}
