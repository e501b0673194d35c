//! Records and their log entries, on top of any database's bytes.

use super::backend::{Event, Transaction};
use crate::auth::{self, Record};
use crate::{Result, ensure, error};

/// No chip has this id. Its "nonces" are the revoked ids, a line each, so that enrollment finds
/// them without reading the whole fleet.
const REVOKED_LIST: &str = "";

impl dyn Transaction + '_ {
    pub(super) fn load(&mut self, id: &str) -> Result<Option<Record>> {
        let record = self.record(id)?.map(|bytes| Record::decode(&bytes)).transpose();
        record.map_err(|cause| error!(Store, "chip '{id}': {cause}"))
    }

    pub(super) fn enrolled(&mut self, id: &str) -> Result<Record> {
        self.load(id)?.ok_or_else(|| error!(Usage, "no chip is enrolled as {id:?}"))
    }

    pub(super) fn note(&mut self, id: &str, event: &str, detail: String) -> Result<()> {
        self.log(&Event { time: auth::now(), id: id.into(), event: event.into(), detail })
    }

    pub(super) fn save(
        &mut self,
        id: &str,
        record: &Record,
        event: &str,
        detail: String,
    ) -> Result<()> {
        self.put_record(id, &record.encode())?;
        if record.is_revoked() {
            self.add_nonce(REVOKED_LIST, format!("{id}\n").as_bytes())?;
        }
        self.note(id, event, detail)
    }

    /// Refuses silicon that is revoked under any id.
    pub(super) fn check_not_revoked(&mut self, record: &Record) -> Result<()> {
        for id in String::from_utf8_lossy(&self.nonces(REVOKED_LIST)?).lines() {
            let same = self.enrolled(id)?.same_silicon(record);
            ensure!(
                !same,
                Refused,
                "this chip is revoked as '{id}', and another id does not undo that"
            );
        }
        Ok(())
    }

    /// Saves what a refusal changed, which is rarely anything: strangers must not cause writes.
    pub(super) fn refuse(
        &mut self,
        id: &str,
        mut record: Record,
        before: &Record,
        reason: &str,
    ) -> Result<()> {
        if record.should_log_refusal(auth::now()) {
            self.note(id, "refused", reason.into())?;
        }
        if record == *before { Ok(()) } else { self.put_record(id, &record.encode()) }
    }

    pub(super) fn each_chip(
        &mut self,
        mut visit: impl FnMut(&mut Self, &str) -> Result<()>,
    ) -> Result<()> {
        let mut page = self.ids("", 1024)?;
        while let Some(last) = page.last() {
            page.iter().try_for_each(|id| visit(self, id))?;
            page = self.ids(last, 1024)?;
        }
        Ok(())
    }
}
