//! An inspection in words, for the terminal and for reports.

use super::{Column, Comparison, Estimate, Inspection, Quality};
use crate::crp::file::printable;
use std::fmt::{self, Display};
use std::iter::once;

/// The terminal shows this many response columns; JSON has them all.
const SHOWN_COLUMNS: usize = 32;

impl Estimate {
    /// Such as `54.72% (54.28 to 55.16)`.
    pub fn percent(self) -> String {
        self.map(|share| 100.0 * share).written("%", 2)
    }

    /// With as many decimals as the interval's width earns, and at least `least`.
    pub fn written(self, unit: &str, least: usize) -> String {
        let Self { value, interval: [low, high] } = self;
        let digits = ((1.0 - (high - low).log10().floor()) as usize).clamp(least, 6);
        format!("{value:.digits$}{unit} ({low:.digits$} to {high:.digits$})")
    }
}

/// Four significant digits.
fn short(value: f64) -> String {
    format!(
        "{value:.0$}",
        ((3.0 - value.abs().log10().floor()) as usize).min(if value == 0.0 { 0 } else { 12 })
    )
}

impl Column {
    /// The name and text of each figure that is known.
    pub fn figures(&self) -> Vec<(&'static str, String)> {
        let (bits, raw, flips) = (self.bits.as_ref(), self.raw.as_ref(), self.sensitivity.as_ref());
        let noise = flips.and_then(|flips| flips.noise_sensitivity.first());
        let range = flips.map(|flips| {
            let values = || flips.influence.iter().map(|each| 100.0 * each.value);
            format!(
                "{:.1}% to {:.1}%, {}",
                values().fold(100.0, f64::min),
                values().fold(0.0, f64::max),
                flips.basis
            )
        });
        let figures = [
            ("uniformity", bits.map(|bits| bits.uniformity.percent())),
            ("min-entropy", bits.map(|bits| bits.min_entropy.written(" bit", 3))),
            ("reliability", bits.and_then(|bits| bits.reliability).map(Estimate::percent)),
            (
                "majority agreement",
                bits.and_then(|bits| bits.majority_agreement).map(Estimate::percent),
            ),
            ("mean", raw.map(|raw| raw.mean.written("", 0))),
            ("spread", raw.map(|raw| short(raw.spread))),
            ("noise", raw.and_then(|raw| raw.noise).map(short)),
            ("SNR", raw.and_then(|raw| raw.snr).map(|snr| snr.written("", 0))),
            ("avalanche", flips.map(|flips| flips.avalanche.percent())),
            (
                "noise sensitivity",
                noise.map(|point| format!("{} at ε = {}", point.change.percent(), point.epsilon)),
            ),
            ("influence", range),
        ];
        figures.into_iter().filter_map(|(name, text)| Some((name, text?))).collect()
    }
}

impl Comparison {
    pub fn figures(&self) -> Vec<(&'static str, String)> {
        let [first, second] = self.closest.chips.map(|chip| printable(&self.names[chip]));
        let chips = self.names.len();
        let unanimous =
            (self.aliasing_counts[0] + self.aliasing_counts[chips]) as f64 / self.responses as f64;
        let ideal = 100.0 * 0.5_f64.powi(chips as i32 - 1);
        vec![
            ("uniqueness", format!("{}; ideal 50%", self.uniqueness.percent())),
            ("bit aliasing", format!("{}; ideal 50%", self.bit_aliasing.percent())),
            (
                "same on all chips",
                format!("{:.2}% of responses; ideal {ideal:.2}%", 100.0 * unanimous),
            ),
            (
                "min-entropy",
                format!(
                    "{}; ideal {:.3}",
                    self.min_entropy.written(" bit", 3),
                    self.ideal_min_entropy
                ),
            ),
            (
                "closest similarity",
                format!("{}: {first} and {second}", self.closest.similarity.percent()),
            ),
        ]
    }
}

fn write_figures(formatter: &mut fmt::Formatter<'_>, figures: Vec<(&str, String)>) -> fmt::Result {
    figures.iter().try_for_each(|(name, text)| write!(formatter, "\n  {name:19} {text}"))
}

/// One line for each column, with the figures that fit.
fn write_table(formatter: &mut fmt::Formatter<'_>, columns: &[(String, &Column)]) -> fmt::Result {
    let shown = &columns[..columns.len().min(SHOWN_COLUMNS)];
    let rows: Vec<_> = shown.iter().map(|(_, column)| column.figures()).collect();
    let mut table = vec![
        once(String::new())
            .chain(shown.iter().map(|(name, _)| printable(name)))
            .collect::<Vec<_>>(),
    ];
    for name in ["uniformity", "reliability", "mean", "spread", "SNR", "avalanche"] {
        let cell = |row: &Vec<(&str, String)>| {
            row.iter().find(|figure| figure.0 == name).map(|figure| figure.1.clone())
        };
        if rows.iter().any(|row| cell(row).is_some()) {
            table.push(
                once(name.into())
                    .chain(rows.iter().map(|row| cell(row).unwrap_or_default()))
                    .collect(),
            );
        }
    }
    for line in 0..=shown.len() {
        let width =
            |cells: &[String]| cells.iter().map(|cell| cell.chars().count()).max().unwrap_or(0);
        let cells = table.iter().map(|cells| format!("  {:1$}", cells[line], width(cells)));
        write!(formatter, "\n{}", cells.collect::<String>().trim_end())?;
    }
    match columns.len() - shown.len() {
        0 => Ok(()),
        more => write!(formatter, "\n  and {more} more, which --json lists"),
    }
}

impl Inspection {
    /// Every response column, with as much of its file's name and its own as tells it apart.
    pub fn columns(&self) -> Vec<(String, &Column)> {
        let mut columns = Vec::new();
        for Quality { name, responses, .. } in &self.files {
            columns.extend(responses.iter().map(|column| {
                match (self.files.len(), responses.len()) {
                    (_, 1) => (name.clone(), column),
                    (1, _) => (column.name.clone(), column),
                    _ => (format!("{name}: {}", column.name), column),
                }
            }));
        }
        columns
    }

    /// How each run of files that read alike was read, after their names.
    pub fn readings(&self) -> impl Iterator<Item = (String, String)> {
        let alike = |this: &Quality, next: &Quality| {
            (&this.reading, this.repeated_rows) == (&next.reading, next.repeated_rows)
        };
        self.files.chunk_by(alike).map(|files| {
            let names: Vec<_> = files.iter().map(|file| printable(&file.name)).collect();
            let repeated = match files[0].repeated_rows {
                0 => String::new(),
                rows => {
                    format!("\n  {rows} rows repeat an earlier challenge, and count as its repeats")
                }
            };
            let each = if files.len() > 1 { "each " } else { "" };
            (names.join(", "), format!("{each}{}{repeated}", files[0].reading))
        })
    }
}

impl Display for Inspection {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.readings()
            .try_for_each(|(names, reading)| writeln!(formatter, "{names}: {reading}"))?;
        match &self.columns()[..] {
            [(_, column)] => write_figures(formatter, column.figures())?,
            columns => write_table(formatter, columns)?,
        }
        write!(formatter, "\n\n")?;
        if let Some(chips) = &self.chips {
            let kind = if self.files.len() == 1 { "columns as chips" } else { "chips" };
            write!(
                formatter,
                "{} {kind}, on {} common responses",
                chips.names.len(),
                chips.responses
            )?;
            write_figures(formatter, chips.figures())?;
            write!(formatter, "\n\n")?;
        }
        self.notes.iter().try_for_each(|note| writeln!(formatter, "{note}"))?;
        write!(formatter, "Brackets hold 95% confidence intervals.")
    }
}
