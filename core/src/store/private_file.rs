//! Files that hold secrets.

use super::location::check_file_name;
use crate::{Error, Result, ensure};
use std::io::{BufWriter, Write};
use std::path::Path;

/// Makes a new owner-only file, whole or not at all. It never overwrites one.
pub fn write_private<T>(path: &Path, fill: impl FnOnce(&mut dyn Write) -> Result<T>) -> Result<T> {
    check_file_name(path)?;
    ensure!(!path.exists(), Usage, "{} already exists, and is left as it is", path.display());
    let io = |cause: std::io::Error| Error::io(path, cause);
    let absolute = std::path::absolute(path).map_err(io)?;
    let folder = absolute.parent().unwrap_or(&absolute);
    let mut writer = BufWriter::new(tempfile::NamedTempFile::new_in(folder).map_err(io)?);
    let value = fill(&mut writer)?;
    let file = writer.into_inner().map_err(|cause| io(cause.into_error()))?;
    file.as_file().sync_all().map_err(io)?;
    file.persist_noclobber(path).map_err(|cause| io(cause.error))?;
    sync_folder(folder).map_err(io).map(|()| value)
}

/// Makes a new file's name survive a power cut.
pub(super) fn sync_folder(folder: &Path) -> std::io::Result<()> {
    if cfg!(unix) { std::fs::File::open(folder)?.sync_all() } else { Ok(()) }
}
