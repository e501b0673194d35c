//! Parses rows whose layout is known.

use super::digits::Notation;
use super::fields::{Fields, Lines, comment, in_parentheses, is_blank, number, plain_length};
use super::layout::Layout;
use crate::crp::Responses;
use crate::crp::file::reading::quoted;
use crate::crp::file::rows::Rows;
use crate::crp::file::values::Coding;
use puflab_base::challenges::bit;

#[derive(Clone, Copy, Debug)]
pub enum Step {
    Unused,
    /// Empty in the sample, so a value here is not understood.
    Empty,
    Chip,
    /// `count` fields, for the challenge's bits from `first` on.
    ChallengeBits {
        first: usize,
        count: usize,
    },
    Challenge(Notation),
    Response,
    Responses(Notation),
}

/// How a file writes bit 0 and bit 1, with the separator after them. Matching these whole is
/// several times quicker than splitting and parsing.
pub struct Spelling {
    texts: [Vec<u8>; 2],
    /// The first 8 bytes of each, and which of them count.
    heads: [u64; 2],
    masks: [u64; 2],
}

impl Spelling {
    pub fn new(values: [&[u8]; 2], separator: u8) -> Option<Self> {
        let texts = values.map(|value| [value, &[separator]].concat());
        let word = |bytes: &[u8]| {
            bytes.iter().take(8).rev().fold(0, |word, &byte| word << 8 | u64::from(byte))
        };
        let heads = texts.each_ref().map(|text| word(text));
        let masks = texts.each_ref().map(|text| word(&vec![0xff; text.len()]));
        let plain = values.iter().all(|value| !value.contains(&separator));
        (plain && heads[0] != heads[1]).then_some(Self { texts, heads, masks })
    }

    /// Takes up to `most` bits (at most 64) off `text`, and returns them and their number.
    #[inline]
    fn take(&self, text: &mut &[u8], most: usize) -> (u64, usize) {
        let (mut bits, mut count) = (0, 0);
        let lengths = [self.texts[0].len(), self.texts[1].len()];
        if lengths == [2, 2] && self.heads[0] ^ self.heads[1] == 1 {
            const EACH: u64 = 0x0001_0001_0001_0001;
            while count + 4 <= most
                && let Some((&head, rest)) = text.split_first_chunk()
                && let four = u64::from_le_bytes(head) ^ (self.heads[0] * EACH)
                && four & !EACH == 0
            {
                // The product gathers the four low bits at its top.
                bits |= four.wrapping_mul(0x1000_2000_4000_8000) >> 60 << count;
                (*text, count) = (rest, count + 4);
            }
        }
        let long = lengths[0].max(lengths[1]) > 8;
        while count < most
            && let Some(&head) = text.first_chunk()
        {
            let [zero, one] =
                [0, 1].map(|bit| u64::from_le_bytes(head) & self.masks[bit] == self.heads[bit]);
            if !(zero | one) || (long && !text.starts_with(&self.texts[usize::from(one)])) {
                break;
            }
            bits |= u64::from(one) << count;
            (*text, count) =
                (&text[std::hint::select_unpredictable(one, lengths[1], lengths[0])..], count + 1);
        }
        (bits, count)
    }
}

/// What a run of whole lines held.
pub struct Parsed {
    pub rows: Rows,
    /// Up to and including a faulty one.
    pub lines: usize,
    /// Comments and repeats of the header.
    pub remarks: usize,
    pub fault: Option<String>,
}

impl Layout {
    pub fn parse(&self, text: &[u8]) -> Parsed {
        let mut parsed = Parsed { rows: Rows::new(self.shape), lines: 0, remarks: 0, fault: None };
        let mut lines = Lines(text);
        loop {
            if let [Step::Challenge(notation), Step::Response] = self.steps[..] {
                let (text, rows) = (&mut lines.0, &mut parsed.rows);
                parsed.lines += match notation.bits.div_ceil(64) {
                    1 => self.parse_pairs::<1>(notation, text, rows),
                    2 => self.parse_pairs::<2>(notation, text, rows),
                    4 => self.parse_pairs::<4>(notation, text, rows),
                    _ => 0,
                };
            }
            let Some(line) = lines.next() else { break };
            parsed.lines += 1;
            if is_blank(line) {
                continue;
            }
            if comment(line).is_some() || self.header_line.as_deref() == Some(line) {
                parsed.remarks += 1;
            } else if let Err(fault) = self.parse_row(line, &mut parsed.rows) {
                parsed.fault = Some(self.explain(line, fault));
                break;
            }
        }
        parsed
    }

    /// Takes tidy lines such as `B99F531A;1` off `text`, up to the first that is anything else, and
    /// returns their number. Lines this short cost more to split than to parse.
    fn parse_pairs<const WORDS: usize>(
        &self,
        notation: Notation,
        text: &mut &[u8],
        rows: &mut Rows,
    ) -> usize {
        let (before, mut usual) = (rows.count, 0);
        let mut pair = |text: &[u8]| {
            if notation.width.is_none() || text.get(usual) != Some(&self.separator) {
                usual = plain_length(text);
                (text.get(usual) == Some(&self.separator)).then_some(())?;
            }
            let (mut words, rest) = ([0; WORDS], &text[usual + 1..]);
            notation.parse_bare(&text[..usual], &mut words).then_some(())?;
            let after_line_end = |length: usize| match rest.get(length..)? {
                [b'\n', ..] => Some(usual + length + 2),
                [b'\r', b'\n', ..] => Some(usual + length + 3),
                _ => None,
            };
            let end;
            match &mut rows.responses {
                Responses::Real(values) => {
                    let (value, length) = fast_float2::parse_partial::<f64, _>(rest).ok()?;
                    end = after_line_end(length).filter(|_| value.is_finite())?;
                    values.push(value);
                }
                Responses::Bits(bits) if self.response_coding == Coding::Signs => {
                    let minus = *rest.first()? == b'-';
                    end = after_line_end(usize::from(minus) + 1)
                        .filter(|_| rest[usize::from(minus)] == b'1')?;
                    bits.push(minus.into());
                }
                Responses::Bits(bits) => {
                    end = after_line_end(1).filter(|_| rest[0] | 1 == b'1')?;
                    bits.push(rest[0] & 1);
                }
            }
            rows.words.extend(words);
            rows.count += 1;
            Some(end)
        };
        while let Some(length) = pair(text) {
            *text = &text[length..];
        }
        rows.count - before
    }

    /// A wrong number of fields explains more than the first field that it spoils.
    #[cold]
    fn explain(&self, line: &[u8], fault: String) -> String {
        let filled =
            Fields::new(line, self.separator).enumerate().filter(|(_, field)| !field.is_empty());
        match filled.last().map_or(0, |(last, _)| last + 1) {
            count if count == self.fields => fault,
            1 => format!("{} has 1 field where the other rows have {}", quoted(line), self.fields),
            count => format!(
                "{} has {count} fields where the other rows have {}",
                quoted(line),
                self.fields
            ),
        }
    }

    #[inline]
    fn parse_row(&self, line: &[u8], rows: &mut Rows) -> Result<(), String> {
        let mut fields = Fields::new(line, self.separator);
        let start = rows.words.len();
        rows.words.resize(start + rows.bits.div_ceil(64), 0);
        let challenge = &mut rows.words[start..];
        for &step in &self.steps {
            if let Step::ChallengeBits { first, count } = step {
                self.parse_bits(&mut fields, first..first + count, challenge)?;
                continue;
            }
            let field = fields.next().ok_or_else(String::new)?;
            match (step, &mut rows.responses) {
                (Step::Challenge(notation), _) => notation
                    .parse(field, challenge)
                    .map_err(|fault| format!("the challenge {fault}"))?,
                (Step::Response, _) if self.may_be_negative && in_parentheses(field, line) => {
                    return Err(format!(
                        "the response {} is in parentheses, which may mean that it is negative; save the file with minus signs and no parentheses",
                        quoted(field)
                    ));
                }
                (Step::Response, Responses::Bits(bits)) => {
                    let bit = number(field, true).and_then(|value| self.response_coding.bit(value));
                    bits.push(bit.ok_or_else(|| self.bad_response(field))?);
                }
                (Step::Response, Responses::Real(values)) => {
                    let value = number(field, self.decimal_comma).filter(|value| value.is_finite());
                    values.push(value.ok_or_else(|| self.bad_response(field))?);
                }
                (Step::Responses(notation), Responses::Bits(bits)) => {
                    let (mut one, mut many) = ([0], Vec::new());
                    if notation.bits > 64 {
                        many.resize(notation.bits.div_ceil(64), 0);
                    }
                    let words = if many.is_empty() { &mut one[..] } else { &mut many };
                    notation
                        .parse(field, words)
                        .map_err(|fault| format!("the response {fault}"))?;
                    bits.extend((0..notation.bits).map(|index| u8::from(bit(words, index))));
                }
                (Step::Chip, _) if field.is_empty() => {
                    return Err("the chip's name is missing".into());
                }
                (Step::Chip, _) => rows.chips.push(field),
                (Step::Empty, _) if !field.is_empty() => {
                    return Err(format!(
                        "{} stands in a field that is empty in the other rows",
                        quoted(field)
                    ));
                }
                _ => {}
            }
        }
        rows.count += 1;
        if fields.all(<[u8]>::is_empty) { Ok(()) } else { Err(String::new()) }
    }

    #[inline]
    fn parse_bits(
        &self,
        fields: &mut Fields,
        mut places: std::ops::Range<usize>,
        challenge: &mut [u64],
    ) -> Result<(), String> {
        while !places.is_empty() {
            let (at, room) = (places.start, places.len().min(64 - places.start % 64));
            let (mut bits, mut count) = match (&self.spelling, &mut fields.rest) {
                (Some(spelling), Some(rest)) => spelling.take(rest, room),
                _ => (0, 0),
            };
            if count < room {
                let (field, coding) =
                    (fields.next().ok_or_else(String::new)?, self.challenge_coding);
                let Some(bit) = number(field, true).and_then(|value| coding.bit(value)) else {
                    return Err(format!(
                        "challenge bit {} is {}; expected {}",
                        at + count + 1,
                        quoted(field),
                        coding.expected()
                    ));
                };
                bits |= u64::from(bit) << count;
                count += 1;
            }
            challenge[at / 64] |= bits << (at % 64);
            places.start += count;
        }
        Ok(())
    }

    #[cold]
    fn bad_response(&self, field: &[u8]) -> String {
        let is_number =
            self.response_coding != Coding::Real && number(field, true).is_some_and(f64::is_finite);
        let hint = if is_number {
            " (--values bits, signs or real says what the responses are)"
        } else {
            ""
        };
        format!(
            "the response is {}; expected {}{hint}",
            quoted(field),
            self.response_coding.expected()
        )
    }
}
