//! Export and import. The file is JSON lines: a header, a line for each chip, and a count.

use super::location::check_file_name;
use super::{Store, Transaction, check_id, returning, write_private};
use crate::auth::Record;
use crate::{Error, Result, bail, ensure, error};
use serde::{Deserialize, Serialize};
use std::collections::HashMap;
use std::io::{BufRead, BufReader, Read};
use std::path::Path;

const FORMAT: u32 = 1;
const NONCE_BYTES: usize = 12;
/// Room for ten million nonces.
const MAX_LINE_BYTES: u64 = 1 << 28;

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Line {
    PuflabExport(u32),
    Chip {
        id: String,
        #[serde(with = "hex")]
        record: Vec<u8>,
        #[serde(with = "hex")]
        nonces: Vec<u8>,
    },
    /// The number of chips, by which a file that was cut short is known.
    End(usize),
}

impl Store {
    /// Writes every chip to a new file, which is as secret as the store. Returns their number.
    pub fn export(&self, path: &Path) -> Result<usize> {
        write_private(path, |file| {
            let mut put = |line: Line| {
                let text = serde_json::to_string(&line).expect("a line is plain data");
                writeln!(file, "{text}").map_err(|cause| Error::io(path, cause))
            };
            let mut count = 0;
            put(Line::PuflabExport(FORMAT))?;
            self.read(|transaction| {
                transaction.each_chip(|transaction, id| {
                    let mut record = transaction.enrolled(id)?;
                    record.drop_pending();
                    count += 1;
                    let nonces = transaction.nonces(id)?;
                    put(Line::Chip { id: id.into(), record: record.encode(), nonces })
                })
            })?;
            put(Line::End(count))?;
            self.write("", |transaction| {
                transaction.note("", "exported", format!("{count} chips"))
            })?;
            Ok(count)
        })
    }

    /// Merges an export, whole or not at all, and returns its number of chips. `replace` lets it
    /// bring another enrollment for an id that is in use.
    pub fn import(&self, path: &Path, replace: bool) -> Result<usize> {
        check_file_name(path)?;
        let file = std::fs::File::open(path).map_err(|cause| Error::io(path, cause))?;
        let mut lines = Lines { reader: BufReader::new(file), number: 0 };
        returning(
            |work| self.backend.write(work),
            |transaction| {
                let imported = import_lines(transaction, &mut lines, replace);
                imported
                    .map_err(|error| error.at(format!("{}, line {}", path.display(), lines.number)))
            },
        )
    }
}

struct Lines {
    reader: BufReader<std::fs::File>,
    number: usize,
}

impl Lines {
    fn next(&mut self) -> Result<Option<Line>> {
        let mut text = String::new();
        while text.trim().is_empty() {
            self.number += 1;
            let read = (&mut self.reader).take(MAX_LINE_BYTES).read_line(&mut text);
            if read.map_err(|cause| error!(Input, "not a puflab export: {cause}"))? == 0 {
                return Ok(None);
            }
        }
        // The parser's own message could quote a model.
        let line = serde_json::from_str(text.trim_start_matches('\u{feff}'));
        line.map(Some).map_err(|_| error!(Input, "not a line of a puflab export"))
    }
}

fn import_lines(
    transaction: &mut dyn Transaction,
    lines: &mut Lines,
    replace: bool,
) -> Result<usize> {
    let Some(Line::PuflabExport(format)) = lines.next()? else {
        bail!(Input, "not a puflab export")
    };
    ensure!(format == FORMAT, Input, "the export has format {format}; upgrade puflab to read it");
    // A gate key names an enrollment. Under two ids it would have two budgets.
    let key = |record: &Record| record.verifier().lock_settings().gate_key.0;
    let (mut holders, mut count) = (HashMap::new(), 0);
    transaction.each_chip(|transaction, id| {
        // A damaged record must not stop the others from being imported.
        let record = transaction.record(id)?.and_then(|bytes| Record::decode(&bytes).ok());
        holders.extend(record.map(|record| (key(&record), id.to_owned())));
        Ok(())
    })?;
    loop {
        match lines.next()? {
            Some(Line::Chip { id, record, nonces }) => {
                check_id(&id)?;
                let record = Record::decode(&record)?;
                let holder = holders.entry(key(&record)).or_insert_with(|| id.clone());
                ensure!(
                    *holder == id,
                    Refused,
                    "'{id}' is the chip that is enrolled as '{holder}'"
                );
                merge(transaction, &id, record, &nonces, replace)?;
                count += 1;
            }
            Some(Line::End(chips)) => {
                ensure!(
                    chips == count,
                    Input,
                    "the export had {chips} chips, and {count} are here"
                );
                ensure!(lines.next()?.is_none(), Input, "text follows the end of the export");
                return Ok(count);
            }
            _ => bail!(Input, "the export is cut short"),
        }
    }
}

fn merge(
    transaction: &mut dyn Transaction,
    id: &str,
    mut record: Record,
    nonces: &[u8],
    replace: bool,
) -> Result<()> {
    record.drop_pending();
    if let Some(mut present) = transaction.load(id)? {
        if present.is_copy_of(&record) || present.supersedes(&record) {
            // The store's own record is kept, and with it the requests that are pending.
            std::mem::swap(&mut record, &mut present);
        } else {
            ensure!(
                replace,
                Refused,
                "'{id}' has another enrollment here; 'replace' discards it for good"
            );
        }
        record.inherit(&present);
    }
    transaction.add_nonces(id, &nonces.chunks(NONCE_BYTES).collect::<Vec<_>>())?;
    transaction.save(id, &record, "imported", String::new())
}
