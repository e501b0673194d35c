//! Files that appear whole or not at all.

use crate::{Error, Result};
use std::io::{self, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};
use tempfile::NamedTempFile;

/// An unbuffered temporary file that takes its name at [`Self::commit`], and is removed if
/// dropped before that.
#[derive(Debug)]
pub struct AtomicFile {
    file: NamedTempFile,
    path: PathBuf,
    /// Where `path` leads, so that a symbolic link is written through.
    target: PathBuf,
}

impl AtomicFile {
    /// Fails at once if the place cannot be written.
    pub fn create(path: &Path) -> Result<Self> {
        let existing = path.metadata().ok();
        let resolved = existing.as_ref().and_then(|_| path.canonicalize().ok());
        let target = resolved.unwrap_or_else(|| path.into());
        match &existing {
            Some(old) if !old.is_file() => return Err(Error::io(path, "not an ordinary file")),
            Some(old) if old.permissions().readonly() => {
                return Err(Error::io(path, "the file is read-only"));
            }
            _ => {}
        }
        let folder = target.parent().filter(|folder| *folder != Path::new(""));
        // Opened here, so that it gets the permissions of any new file.
        let file = tempfile::Builder::new()
            .prefix(".puflab-")
            .suffix(".part")
            .make_in(folder.unwrap_or(Path::new(".")), |name| std::fs::File::create_new(name))
            .map_err(|cause| Error::io(path, cause))?;
        if let Some(old) = existing {
            let kept = file.as_file().set_permissions(old.permissions());
            kept.map_err(|cause| Error::io(path, cause))?;
        }
        Ok(Self { file, path: path.into(), target })
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    /// Writes `bytes` and commits.
    pub fn commit_bytes(mut self, bytes: &[u8]) -> Result<()> {
        self.write_all(bytes).map_err(|cause| Error::io(&self.path, cause))?;
        self.commit()
    }

    /// As [`Self::commit`], and a power cut too leaves either the old file or the new.
    pub fn commit_durably(self) -> Result<()> {
        self.file.as_file().sync_all().map_err(|cause| Error::io(&self.path, cause))?;
        self.commit()
    }

    pub fn commit(self) -> Result<()> {
        self.file
            .persist(&self.target)
            .map(drop)
            .map_err(|cause| Error::io(&self.path, cause.error))
    }
}

impl Write for AtomicFile {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.file.as_file().write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl Seek for AtomicFile {
    fn seek(&mut self, position: SeekFrom) -> io::Result<u64> {
        self.file.as_file().seek(position)
    }
}
