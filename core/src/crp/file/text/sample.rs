//! The top of a text file: its separator, its title and header, and its first rows.

use super::digits::Radix;
use super::fields::{BLANKS, Fields, Lines, comment, is_blank, number};
use crate::crp::file::EMPTY;
use crate::crp::file::reading::{Reading, printable, quoted};
use crate::{Result, ensure, error};
use std::cmp::Reverse;
use std::collections::BTreeMap;

const SAMPLE_ROWS: usize = 2000;

pub struct Sample<'a> {
    pub separator: u8,
    pub header_line: Option<&'a [u8]>,
    /// One for each field, or none.
    pub names: Vec<String>,
    /// Each field's values in the rows that have the usual number of fields.
    pub columns: Vec<Vec<&'a [u8]>>,
    /// The line number of each of those rows.
    pub line_numbers: Vec<usize>,
    pub lines_before_data: usize,
}

/// The commonest of `values`, and the smallest of several.
pub fn commonest<T: Ord + Copy>(values: impl Iterator<Item = T>) -> Option<T> {
    let mut counts = BTreeMap::new();
    values.for_each(|value| *counts.entry(value).or_insert(0_usize) += 1);
    counts.into_iter().max_by_key(|&(value, count)| (count, Reverse(value))).map(|(value, _)| value)
}

fn split(line: &[u8], separator: u8) -> Vec<&[u8]> {
    let mut fields: Vec<_> = Fields::new(line, separator).collect();
    fields.truncate(fields.iter().rposition(|field| !field.is_empty()).map_or(0, |last| last + 1));
    fields
}

fn is_value(field: &[u8]) -> bool {
    number(field, true).is_some() || Radix::of(field).is_some()
}

/// Whether the fields number the columns, as `c0,c1,c2` and pandas' `,0,1` do.
fn counts_up(fields: &[&[u8]]) -> bool {
    let split = |field: &[u8]| {
        let digits = field.iter().rev().take_while(|byte| byte.is_ascii_digit()).count();
        let (stem, digits) = field.split_at(field.len() - digits);
        Some((stem.to_vec(), str::from_utf8(digits).ok()?.parse::<u32>().ok()?))
    };
    let is_word = |stem: &[u8]| stem.iter().any(u8::is_ascii_alphabetic);
    let parts: Vec<_> = fields.iter().map(|field| split(field)).collect();
    let steps_up = |pair: &&[Option<(Vec<u8>, u32)>]| match pair {
        [Some((stem, this)), Some((same, next))] => {
            stem == same
                && (next.checked_sub(1) == Some(*this)
                    || (is_word(stem) && this.abs_diff(*next) == 1))
        }
        _ => false,
    };
    let starts_low = parts
        .iter()
        .flatten()
        .next()
        .is_some_and(|(stem, first)| is_word(stem) || (*first <= 1 && stem != b"-"));
    let steps = parts.windows(2).filter(steps_up).count();
    let passes_one = parts.iter().flatten().any(|(stem, number)| *number > 1 || is_word(stem));
    fields == [&b""[..], b"0", b"1"]
        || (starts_low && passes_one && steps >= 2 && steps * 2 >= fields.len())
}

impl<'a> Sample<'a> {
    pub fn take(text: &'a [u8], skip: usize, reading: &mut Reading) -> Result<Self> {
        ensure!(
            !text[..text.len().min(4096)].contains(&0),
            Input,
            "this is not text, .crp, .npz, .npy, .mat, .xlsx, .zip or gzip; if it is text, save it as UTF-8"
        );
        let lines = (1..).zip(Lines(text)).skip(skip).filter(|(_, line)| !is_blank(line));
        let body: Vec<_> =
            lines.clone().filter(|(_, line)| comment(line).is_none()).take(SAMPLE_ROWS).collect();
        // Titles are at the top, so the lower half shows best what a row looks like.
        let lower = || body[body.len() / 2..].iter().take(64).map(|&(_, line)| line);
        let splits = |&separator: &u8| {
            lower().filter(|line| split(line, separator).len() > 1).count() * 2 >= lower().count()
        };
        let ends =
            |&separator: &u8| lower().all(|line| line.trim_ascii_end().ends_with(&[separator]));
        let marks = || b"\t;|,:".iter().copied();
        let separator =
            marks().find(splits).or_else(|| marks().skip(1).find(ends)).unwrap_or(BLANKS);
        let rows: Vec<_> = body.iter().map(|&(_, line)| split(line, separator)).collect();
        let values_in = |row: &[&[u8]]| row.iter().filter(|field| is_value(field)).count();
        let width = commonest(rows[rows.len() / 3..].iter().map(|row| Reverse(row.len())));
        let Reverse(width) = width.ok_or_else(|| error!(Input, "{EMPTY}"))?;
        let typical = rows
            .iter()
            .rev()
            .filter(|row| row.len() == width)
            .take(5)
            .map(|row| values_in(row))
            .max();
        // A damaged first row must count as data, so that it is reported and not dropped.
        let is_data = |row: &Vec<&[u8]>| {
            let (values, mut filled) =
                (values_in(row), row.iter().filter(|field| !field.is_empty()));
            let only_values = values == filled.clone().count();
            let starts_with_word = filled.next().is_some_and(|first| {
                !first.iter().any(u8::is_ascii_digit) && (first.len() < 2 || !is_value(first))
            });
            let ends_in_bit = matches!(row.last().copied(), Some(b"0" | b"1" | b"-1"));
            let like_the_rest = ends_in_bit
                || values * 2 + usize::from(!starts_with_word) > typical.unwrap_or_default();
            values > 0 && !counts_up(row) && (only_values || (row.len() == width && like_the_rest))
        };
        let first = rows.iter().position(is_data).ok_or_else(|| {
            error!(
                Input,
                "{EMPTY}: no line holds a challenge and a response (line {} is {})",
                body[0].0,
                quoted(body[0].1)
            )
        })?;
        let lines_before_data = body[first].0 - 1;
        let mut above: Vec<_> =
            lines.take_while(|&(number, _)| number <= lines_before_data).collect();
        let names_of = |line: &'a [u8]| {
            let mut names = split(
                comment(line)
                    .filter(|rest| rest.first() != Some(&separator) || separator == BLANKS)
                    .unwrap_or(line),
                separator,
            );
            // R and pandas leave out the heading of an index.
            if names.len() + 1 == width && names.len() > 1 && comment(line).is_none() {
                names.insert(0, b"");
            }
            let names: Vec<_> = names.into_iter().map(printable).collect();
            let known = names.iter().any(|name| super::meaning(name).is_some());
            (names.len() == width && (known || comment(line).is_none())).then_some(names)
        };
        // Units or a rule may stand between the header and the rows.
        let known = |names: &Vec<String>| {
            names.iter().filter(|name| !name.is_empty() && super::meaning(name).is_some()).count()
        };
        let headers = above
            .iter()
            .enumerate()
            .rev()
            .take(3)
            .filter_map(|(at, &(_, line))| Some((at, names_of(line)?)));
        let header = headers
            .max_by_key(|(at, names)| (known(names), *at))
            .map(|(at, names)| (above.remove(at), names));
        if skip > 0 {
            reading.notes.push(format!("skipped the first {skip} lines, as asked"));
        }
        match above[..] {
            [] => {}
            [(number, line)] => {
                reading.notes.push(format!("skipped line {number} as a title: {}", quoted(line)))
            }
            [(number, line), .., (last, _)] => reading.notes.push(format!(
                "skipped {} lines from {number} to {last} as titles: {}",
                above.len(),
                quoted(line)
            )),
        }
        let mut sample = Self {
            separator,
            header_line: None,
            names: vec![],
            columns: vec![vec![]; width],
            line_numbers: vec![],
            lines_before_data,
        };
        if let Some(((number, line), names)) = header {
            reading.notes.push(format!("line {number} is the header"));
            (sample.header_line, sample.names) = (Some(line), names);
        }
        for (&(number, line), row) in body.iter().zip(&rows).skip(first) {
            if row.len() == width && Some(line) != sample.header_line {
                sample.line_numbers.push(number);
                sample.columns.iter_mut().zip(row).for_each(|(column, field)| column.push(field));
            }
        }
        ensure!(
            !sample.line_numbers.is_empty(),
            Input,
            "line {}: the rows do not agree on their number of fields",
            body[first].0
        );
        Ok(sample)
    }
}
