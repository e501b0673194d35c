//! What a database must offer. The rules of authentication are not its business.

use crate::Result;
use crate::auth::Millis;
use serde::Serialize;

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
    fn write(&self, work: Work) -> Result<()>;

    /// Runs `work` on one consistent view, without holding up other processes' writers.
    fn read(&self, work: Work) -> Result<()>;
}

pub trait Transaction {
    /// In a write, no one else can change this id, present or not, until the write ends.
    fn record(&mut self, id: &str) -> Result<Option<Vec<u8>>>;

    fn put_record(&mut self, id: &str, record: &[u8]) -> Result<()>;

    /// Up to `limit` ids that sort after `after`, in order.
    fn ids(&mut self, after: &str, limit: usize) -> Result<Vec<String>>;

    /// Remembers a chip's nonce, and says whether it is new.
    fn add_nonce(&mut self, id: &str, nonce: &[u8]) -> Result<bool>;

    /// All of a chip's nonces, end to end.
    fn nonces(&mut self, id: &str) -> Result<Vec<u8>>;

    fn log(&mut self, event: &Event) -> Result<()>;

    /// The last `limit` events, of one chip or of all, oldest first.
    fn events(&mut self, id: Option<&str>, limit: usize) -> Result<Vec<Event>>;
}
