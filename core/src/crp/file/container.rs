//! Tells a file's format from its first bytes, and unpacks archives within a limit.

use super::array::{Arrays, mat, npy};
use super::reading::{Reading, listed, quoted};
use super::settings::Settings;
use super::{packed, read_error, sheet};
use crate::{Error, Result, bail, ensure, error};
use flate2::bufread::MultiGzDecoder;
use std::cell::Cell;
use std::fs::File;
use std::io::{self, BufReader, Cursor, Read, Seek};
use std::path::Path;
use std::rc::Rc;
use zip::ZipArchive;
use zip::result::ZipError;

/// What any archive may unpack to, whatever its size.
const FREE_BYTES: u64 = 32 << 20;
const MAX_NESTING: usize = 2;

pub enum Content {
    Text(Stream),
    Arrays(Box<dyn Arrays>),
    Packed(packed::Blocks),
}

/// Bytes in order, and how far they have come through the file on disk.
pub struct Stream {
    pub bytes: Box<dyn Read>,
    pub position: Position,
}

#[derive(Clone, Default)]
pub struct Position {
    consumed: Rc<Cell<u64>>,
    /// 0 for a pipe.
    size: u64,
}

impl Position {
    pub fn fraction(&self) -> f64 {
        if self.size == 0 { 0.0 } else { self.consumed.get() as f64 / self.size as f64 }
    }
}

/// Bounds what is unpacked by what has been read from disk, over all levels of nesting.
#[derive(Clone)]
pub struct Allowance {
    position: Position,
    unpacked: Rc<Cell<u64>>,
    ratio: u64,
}

impl Allowance {
    fn check(&self, unpacked: u64, packed: u64) -> io::Result<()> {
        if unpacked <= packed.saturating_mul(self.ratio).saturating_add(FREE_BYTES) {
            return Ok(());
        }
        Err(io::Error::other(format!(
            "the archive unpacks to more than {} times its size plus {} MiB, which is the limit; \
             if it is genuine, raise --max-ratio",
            self.ratio,
            FREE_BYTES >> 20
        )))
    }

    pub fn limit<R: Read>(&self, unpacking: R) -> impl Read + use<R> {
        let allowance = self.clone();
        Counted(unpacking, move |count| {
            allowance.unpacked.set(allowance.unpacked.get() + count);
            allowance.check(allowance.unpacked.get(), allowance.position.consumed.get())
        })
    }
}

struct Counted<R, F>(R, F);

impl<R: Read, F: FnMut(u64) -> io::Result<()>> Read for Counted<R, F> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.0.read(buffer)?;
        self.1(count as u64).map(|()| count)
    }
}

pub fn open(path: &Path, settings: &Settings, reading: &mut Reading) -> Result<Content> {
    let file = File::open(path).map_err(read_error)?;
    let size = file.metadata().map_err(read_error)?.len();
    let position = Position { consumed: Rc::default(), size };
    let consumed = position.consumed.clone();
    let mut seekable = if size > 0 { Some(file.try_clone().map_err(read_error)?) } else { None };
    let mut bytes: Box<dyn Read> = Box::new(Counted(file, move |count| {
        consumed.set(consumed.get() + count);
        Ok(())
    }));
    let allowance = Allowance {
        position: position.clone(),
        unpacked: Rc::default(),
        ratio: settings.max_ratio,
    };
    let mut wrappers = String::new();
    for _ in 0..=MAX_NESTING {
        let mut start = Vec::new();
        bytes.by_ref().take(128).read_to_end(&mut start).map_err(read_error)?;
        bytes = Box::new(Cursor::new(start.clone()).chain(bytes));
        let (file, position) = (seekable.take(), position.clone());
        let (format, content) = match start[..] {
            [0x1f, 0x8b, ..] => {
                bytes = Box::new(allowance.limit(MultiGzDecoder::new(BufReader::new(bytes))));
                wrappers.insert_str(0, ", in gzip");
                continue;
            }
            [b'P', b'K', 3, 4, ..] | [b'P', b'K', 5, 6, ..] => {
                let file = file.map_or_else(|| spool(&mut bytes), Ok)?;
                let (mut archive, names) = open_zip(file, &allowance)?;
                if names.iter().any(|(_, name)| name == "xl/workbook.xml") {
                    let (text, name) = sheet::to_text(archive, settings, reading)?;
                    let stream = Stream { bytes: Box::new(Cursor::new(text)), position };
                    (format!("Excel sheet {}", quoted(name)), Content::Text(stream))
                } else if !names.is_empty() && names.iter().all(|(_, name)| name.ends_with(".npy"))
                {
                    (
                        "NumPy .npz".into(),
                        Content::Arrays(Box::new(npy::Bundle::open(archive, &names)?)),
                    )
                } else {
                    let (index, name) = only_member(&names, settings)?;
                    let mut file = spool(allowance.limit(member(&mut archive, *index)?))?;
                    file.rewind().map_err(read_error)?;
                    bytes = Box::new(file);
                    wrappers.insert_str(0, &format!(", {} in a zip", quoted(name)));
                    continue;
                }
            }
            _ if start.starts_with(packed::MAGIC) => {
                let blocks = packed::Blocks::open(Stream { bytes, position })?;
                settings.check_bits(blocks.shape().challenge_bits)?;
                ("packed .crp".into(), Content::Packed(blocks))
            }
            _ if start.starts_with(npy::MAGIC) => {
                ("NumPy .npy".into(), Content::Arrays(Box::new(npy::Single::open(bytes)?)))
            }
            _ if mat::is_mat(&start) => (
                "MATLAB .mat".into(),
                Content::Arrays(Box::new(mat::Workspace::open(bytes, file, &allowance)?)),
            ),
            [0xd0, 0xcf, 0x11, 0xe0, ..] => {
                bail!(
                    Input,
                    "this is an .xls or password-protected workbook; save it as .xlsx or .csv"
                )
            }
            [0x89, b'H', b'D', b'F', ..] => {
                bail!(Input, "HDF5 is not read; save the arrays as .npz")
            }
            _ => ("text".into(), Content::Text(Stream { bytes, position })),
        };
        reading.format = format + &wrappers;
        return Ok(content);
    }
    bail!(Input, "archives are nested more than {MAX_NESTING} deep")
}

pub type Archive = ZipArchive<BufReader<File>>;

/// Copies to an unnamed temporary file, since a zip is read from its end.
fn spool(mut bytes: impl Read) -> Result<File> {
    let mut file = tempfile::tempfile().map_err(read_error)?;
    io::copy(&mut bytes, &mut file).map_err(read_error)?;
    Ok(file)
}

/// Also returns the index and name of each file inside.
fn open_zip(file: File, allowance: &Allowance) -> Result<(Archive, Vec<(usize, String)>)> {
    let archive = ZipArchive::new(BufReader::new(file)).map_err(zip_error)?;
    let Position { consumed, size } = &allowance.position;
    consumed.set(consumed.get().max(*size));
    let (mut names, mut total) = (Vec::new(), 0_u64);
    for index in 0..archive.len() {
        let entry = archive.by_index_data(index).map_err(zip_error)?;
        total = total.saturating_add(entry.size());
        let name = String::from_utf8_lossy(entry.name_raw()).into_owned();
        let hidden = name.split('/').any(|part| part.starts_with('.') || part == "__MACOSX");
        if entry.is_file() && !hidden {
            names.push((index, name));
        }
    }
    allowance.check(total, consumed.get()).map_err(read_error)?;
    Ok((archive, names))
}

/// A file in a zip, held to the size that the zip declares for it.
pub fn member(archive: &mut Archive, index: usize) -> Result<impl Read + '_> {
    let file = archive.by_index(index).map_err(zip_error)?;
    let mut left = file.size();
    Ok(Counted(file, move |count| {
        let rest = left.checked_sub(count);
        left = rest.ok_or_else(|| io::Error::other("the zip unpacks past the size it declares"))?;
        Ok(())
    }))
}

fn only_member<'a>(
    names: &'a [(usize, String)],
    settings: &Settings,
) -> Result<&'a (usize, String)> {
    ensure!(!names.is_empty(), Input, "the zip is empty");
    let found = match &settings.member {
        Some(wanted) => names.iter().find(|(_, name)| name == wanted),
        None => names.first().filter(|_| names.len() == 1),
    };
    let all = || listed(names.iter().map(|(_, name)| name));
    found.ok_or_else(|| error!(Input, "the zip holds {}; choose one with --member NAME", all()))
}

fn zip_error(cause: ZipError) -> Error {
    match cause {
        ZipError::Io(cause) => read_error(cause),
        ZipError::InvalidArchive(_) => error!(Input, "the file is cut short or damaged ({cause})"),
        _ => error!(Input, "{cause}"),
    }
}
