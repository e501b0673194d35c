//! CRPs as text. The layout is worked out from the first rows; every row must then fit it.

mod digits;
mod encoder;
mod fields;
mod grouping;
mod layout;
mod roles;
mod row;
mod sample;

pub use digits::Radix;
pub use encoder::Encoder;
pub use roles::{Meaning, meaning};

use super::container::Stream;
use super::reading::Reading;
use super::rows::Rows;
use super::settings::Part;
use super::{Source, read_error};
use crate::{Result, bail, ensure};
use fields::Lines;
use layout::Layout;
use rayon::prelude::*;
use row::Parsed;
use sample::Sample;
use std::io::Read;

/// The first chunk is longer, since it is the sample and must hold the longest row.
const CHUNK_BYTES: usize = 1 << 20;
const FIRST_BYTES: usize = 1 << 14;
const MAX_LINE_BYTES: usize = 4 << 20;

/// Cuts a stream into runs of whole lines.
struct Chunks<R> {
    bytes: R,
    unfinished_line: Vec<u8>,
    ended: bool,
}

impl<R: Read> Chunks<R> {
    /// Leaves `chunk` empty at the end.
    fn fill(&mut self, chunk: &mut Vec<u8>, size: usize) -> Result<()> {
        if self.ended {
            chunk.clear();
            return Ok(());
        }
        // The old contents stay, to save clearing the memory again.
        let mut filled = self.unfinished_line.len();
        let mut wanted = filled + size;
        // A new chunk grows as the text comes, so that a small file clears little memory.
        chunk.resize(wanted.min(chunk.len().max(filled + FIRST_BYTES)), 0);
        chunk[..filled].swap_with_slice(&mut self.unfinished_line);
        self.unfinished_line.clear();
        loop {
            match self.bytes.read(&mut chunk[filled..]) {
                Ok(0) => {
                    self.ended = true;
                    chunk.truncate(filled);
                    return Ok(());
                }
                Ok(count) => filled += count,
                Err(cause) if cause.kind() == std::io::ErrorKind::Interrupted => {}
                Err(cause) => return Err(read_error(cause)),
            }
            if filled < chunk.len() {
                continue;
            }
            if filled < wanted {
                chunk.resize(wanted.min(2 * filled), 0);
                continue;
            }
            // A CR at the very end may be half of a CRLF.
            let end = memchr::memrchr2(b'\n', b'\r', chunk.strip_suffix(b"\r").unwrap_or(chunk));
            if let Some(end) = end {
                self.unfinished_line.extend(chunk.drain(end + 1..));
                return Ok(());
            }
            ensure!(
                filled < MAX_LINE_BYTES,
                Input,
                "a line is longer than the limit of {} MiB, or this is not a CRP file",
                MAX_LINE_BYTES >> 20
            );
            wanted += size;
            chunk.resize(wanted, 0);
        }
    }
}

pub fn read(stream: Stream, part: Part, source: Source, reading: &mut Reading) -> Result<Rows> {
    let mut decoder = encoding_rs_io::DecodeReaderBytesBuilder::new();
    let bytes = decoder.utf8_passthru(true).strip_bom(true).build(stream.bytes);
    let mut input = Chunks { bytes, unfinished_line: Vec::new(), ended: false };
    let mut chunks = vec![Vec::new(); source.threads.count().min(32) * 2];
    input.fill(&mut chunks[0], MAX_LINE_BYTES)?;
    let sample = Sample::take(&chunks[0], source.settings.skip, reading)?;
    let layout = Layout::infer(&sample, part, source.settings, reading)?;
    let (mut lines, mut remarks) = (sample.lines_before_data, 0);
    let mut rest = Lines(&chunks[0]);
    rest.by_ref().take(lines).for_each(drop);
    let top = chunks[0].len() - rest.0.len();
    chunks[0].drain(..top);

    let mut rows = Rows::new(layout.shape);
    let mut gather = |pieces: Vec<Parsed>| -> Result<()> {
        for piece in pieces {
            (lines, remarks) = (lines + piece.lines, remarks + piece.remarks);
            if let Some(fault) = piece.fault {
                let at_top = rows.count + piece.rows.count <= 1 && layout.header_line.is_none();
                let hint = if at_top {
                    format!("; if the line is a title, give --skip {lines}")
                } else {
                    String::new()
                };
                bail!(Input, "line {lines}: {fault}{hint}");
            }
            rows.append(piece.rows)?;
        }
        source.settings.check_room(rows.count, rows.bits, layout.shape.response_bytes())
    };
    let mut fill = |chunks: &mut [Vec<u8>]| {
        chunks.iter_mut().try_for_each(|chunk| input.fill(chunk, CHUNK_BYTES))
    };
    fill(&mut chunks[1..])?;
    if chunks[1].is_empty() {
        gather(vec![layout.parse(&chunks[0])])?;
    } else {
        let mut next = vec![Vec::new(); chunks.len()];
        while chunks.iter().any(|chunk| !chunk.is_empty()) {
            let parse = || gather(chunks.par_iter().map(|chunk| layout.parse(chunk)).collect());
            let (parsed, filled) = source.threads.alongside(parse, || fill(&mut next))?;
            parsed.and(filled)?;
            source.progress.advance(stream.position.fraction())?;
            std::mem::swap(&mut chunks, &mut next);
        }
    }
    if remarks > 0 {
        reading
            .notes
            .push(format!("skipped {remarks} comments or repeated headers among the rows"));
    }
    Ok(rows)
}
