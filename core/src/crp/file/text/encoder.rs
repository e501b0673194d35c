//! Writes `.csv` (a bit in each field) and `.txt` (`hex;bit`).

use crate::crp::{CrpSet, Responses};
use puflab_base::challenges::bit;
use std::io::{self, Write};

const FLUSH_BYTES: usize = 1 << 18;

pub struct Encoder {
    one_field: bool,
    started: bool,
}

impl Encoder {
    pub fn csv() -> Self {
        Self { one_field: false, started: false }
    }

    pub fn hex() -> Self {
        Self { one_field: true, started: false }
    }

    /// A header, unless the rows read back the same without one.
    fn header(&self, crps: &CrpSet, separator: &str) -> Option<String> {
        let shape = crps.shape();
        let bits = shape.challenge_bits;
        let plain =
            shape.columns * shape.repeats == 1 && !shape.real_valued && bits.is_multiple_of(8);
        // Rows without a letter would pass for decimal, and those with an E for numbers.
        let has_letter =
            |row: &[u64]| (0..bits / 4).any(|at| matches!(nibble(row, at), 10..=13 | 15));
        let shows_hex = || {
            bits >= 32
                && crps.challenges().iter().take(256).filter(|row| has_letter(row)).count() * 2
                    > 256.min(crps.len().max(32))
        };
        if plain && (!self.one_field || shows_hex()) {
            return None;
        }
        let mut names: Vec<_> = match self.one_field {
            true if bits.is_multiple_of(4) => vec!["challenge_hex".into()],
            true => vec!["challenge".into()],
            false => (0..bits).map(|index| format!("c{index}")).collect(),
        };
        let stem = if shape.real_valued { "raw" } else { "r" };
        names.extend((0..shape.columns * shape.repeats).map(|at| match shape.repeats {
            1 => format!("{stem}{at}"),
            repeats => format!("{stem}{}_{}", at / repeats, at % repeats),
        }));
        Some(names.join(separator) + "\n")
    }

    pub fn append(&mut self, crps: &CrpSet, out: &mut impl Write) -> io::Result<()> {
        let (shape, separator) = (crps.shape(), if self.one_field { ";" } else { "," });
        let (bits, width) = (shape.challenge_bits, shape.columns * shape.repeats);
        let mut text = Vec::new();
        if !self.started && !crps.is_empty() {
            text.extend(self.header(crps, separator).unwrap_or_default().bytes());
            self.started = true;
        }
        let separator = separator.as_bytes()[0];
        for (row, challenge) in crps.challenges().iter().enumerate() {
            let digit = |index| b'0' + u8::from(bit(challenge, index));
            if !self.one_field {
                text.extend((0..bits).flat_map(|index| [digit(index), separator]));
                text.pop();
            } else if bits.is_multiple_of(4) {
                text.extend((0..bits / 4).map(|at| b"0123456789ABCDEF"[nibble(challenge, at)]));
            } else {
                text.extend((0..bits).map(digit));
            }
            for at in row * width..(row + 1) * width {
                match crps.responses() {
                    Responses::Bits(values) => text.extend([separator, b'0' + values[at]]),
                    Responses::Real(values) => {
                        write!(text, "{}{:?}", char::from(separator), values[at])?
                    }
                }
            }
            text.push(b'\n');
            if text.len() >= FLUSH_BYTES {
                out.write_all(&text)?;
                text.clear();
            }
        }
        out.write_all(&text)
    }
}

/// The value of hex digit `at`, whose highest bit is the leftmost.
fn nibble(challenge: &[u64], at: usize) -> usize {
    usize::from(((challenge[at / 16] >> (at % 16 * 4)) as u8).reverse_bits() >> 4)
}
