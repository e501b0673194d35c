//! The quality of a PUF, from files or devices. `docs/metrics.md` has the definitions.

mod chips;
mod columns;
mod estimate;
mod linear;
mod raw;
mod repeats;
mod sensitivity;
mod summary;

pub use chips::{Comparison, Pair, WORD_BITS, compare};
pub use columns::{BitQuality, Column, Tally};
pub use estimate::Estimate;
pub use raw::{Histogram, RawQuality};
pub use sensitivity::{Probe, Sensitivity};

use crate::crp::file::{self, READ_OPTIONS, Reading};
use crate::crp::{CrpSet, Responses};
use crate::device::Device;
use crate::random::seeded;
use crate::{Challenges, Count, OptionSpec, Options, Progress, Result, Threads, ensure};
use serde::{Deserialize, Serialize};
use std::borrow::Cow;
use std::path::Path;

pub const DEVICE_OPTIONS: &[OptionSpec] = &[
    OptionSpec::new("crps", "10k", "Random challenges to measure a device on"),
    OptionSpec::new("repeats", "11", "Measurements of each challenge"),
    OptionSpec::new("seed", "0", "Picks the challenges"),
    OptionSpec::new("flips", "10k", "Challenges on which each bit is flipped; 0 skips that"),
    OptionSpec::new("epsilon", "0.01+0.02+0.05+0.1+0.2", "Flip rates for noise sensitivity"),
];

/// What needs the challenges is taken from this many bytes at the top of a `.crp` file.
const SAMPLE_BYTES: usize = 9 << 20;
const MAX_DEVICE_VALUES: usize = 1 << 28;
/// Sensitivity is estimated for this many response columns in all.
const SENSITIVE_COLUMNS: usize = 16;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Inspection {
    /// One for each file or device.
    pub files: Vec<Quality>,
    /// Present when there are several files, or several response columns.
    pub chips: Option<Comparison>,
    /// What was not measured, and why.
    pub notes: Vec<String>,
    /// The seed of the challenges that devices were given.
    pub seed: Option<u64>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Quality {
    pub name: String,
    #[serde(flatten)]
    pub reading: Reading,
    /// The share of 1s in each response column; empty for raw responses.
    pub ones: Vec<f64>,
    /// Rows whose challenge an earlier row has, and which count as its repeats.
    pub repeated_rows: usize,
    pub responses: Vec<Column>,
}

/// Takes CRPs block by block, in bounded memory.
#[derive(Default)]
struct Gauge {
    top: Option<CrpSet>,
    below: Tally,
}

impl Gauge {
    fn add(&mut self, block: CrpSet) -> Result<()> {
        match &mut self.top {
            None => self.top = Some(block),
            Some(top) if top.len() < sample_rows(top) => top.try_extend(&block)?,
            Some(_) => self.below.add(&block),
        }
        Ok(())
    }

    /// Also returns a sample of the CRPs, each challenge once.
    fn finish(self, name: String, reading: Reading) -> (Quality, CrpSet) {
        let (top, mut tally) = (self.top.expect("an empty file is an error"), self.below);
        let groups = repeats::groups(top.challenges());
        let repeated_rows = groups.iter().map(|rows| rows.len() - 1).sum();
        let sample = repeats::distinct(&top, &groups, sample_rows(&top));
        repeats::merge(&top, &groups).iter().for_each(|part| tally.add(part));
        let mut responses = tally.columns();
        for (index, column) in responses.iter_mut().enumerate() {
            column.name =
                reading.column_names.get(index).cloned().unwrap_or_else(|| format!("r{index}"));
            if let Some(raw) = column.raw.as_mut().filter(|_| index < SENSITIVE_COLUMNS) {
                raw.histogram = Some(Histogram::of(&sample, index));
            }
        }
        (Quality { name, reading, ones: tally.ones(), repeated_rows, responses }, sample)
    }
}

fn sample_rows(crps: &CrpSet) -> usize {
    let shape = crps.shape();
    let responses = shape.columns * shape.repeats * if shape.real_valued { 8 } else { 1 };
    SAMPLE_BYTES.div_ceil(shape.challenge_bits.div_ceil(64) * 8 + responses).max(WORD_BITS)
}

/// Measures each file, and compares them as chips. `options` is text over [`READ_OPTIONS`].
pub fn inspect_files(
    paths: &[impl AsRef<Path>],
    options: &str,
    threads: &Threads,
    progress: &Progress,
) -> Result<Inspection> {
    ensure!(!paths.is_empty(), Usage, "no file is given");
    let paired = Options::parse(options, READ_OPTIONS)?.is_given("responses");
    ensure!(
        !paired || paths.len() == 1,
        Usage,
        "--responses goes with one file of challenges, and {} are given",
        paths.len()
    );
    let (mut files, mut samples, mut probed) = (Vec::new(), Vec::new(), 0);
    for (index, path) in paths.iter().map(AsRef::as_ref).enumerate() {
        progress.set_message(format!("reading file {} of {}", index + 1, paths.len()));
        let mut gauge = Gauge::default();
        let reading =
            file::read_blocks(path, options, threads, progress, |block| gauge.add(block))?;
        let (mut quality, sample) = gauge.finish(path.display().to_string(), reading);
        for (index, column) in
            quality.responses.iter_mut().enumerate().take(SENSITIVE_COLUMNS - probed)
        {
            progress.advance(1.0)?;
            column.sensitivity =
                sensitivity::of_crps(sample.challenges(), &column_bits(&sample, index))?;
            probed += 1;
        }
        files.push(quality);
        samples.push(sample);
    }
    let mut inspection = Inspection::new(files, &samples)?;
    let mut columns = inspection.files.iter().flat_map(|file| &file.responses);
    if columns.clone().all(|column| column.sensitivity.is_none()) {
        let note = "Influence needs challenges that differ in one bit, a PUF that is nearly linear, or the device itself.";
        inspection.notes.push(note.into());
    } else if columns.nth(SENSITIVE_COLUMNS).is_some() {
        inspection.notes.push(format!(
            "Influence was sought for the first {SENSITIVE_COLUMNS} response columns only."
        ));
    }
    Ok(inspection)
}

/// Measures named devices on the same challenges. `options` is text over [`DEVICE_OPTIONS`].
pub fn inspect_devices(
    devices: &mut [(String, &mut dyn Device)],
    options: &str,
    progress: &Progress,
) -> Result<Inspection> {
    ensure!(!devices.is_empty(), Usage, "no device is given");
    let options = Options::parse(options, DEVICE_OPTIONS)?;
    let Count(count) = options.within("crps", Count(2)..=Count(10_000_000))?;
    let (repeats, seed) = (options.within("repeats", 1..=10_000_usize)?, options.get("seed")?);
    let probe = Probe::from_options(&options)?;
    let (mut files, mut samples, total) = (Vec::new(), Vec::new(), devices.len());
    for (index, (name, device)) in devices.iter_mut().enumerate() {
        progress.set_message(format!("measuring device {} of {total}", index + 1));
        let (bits, columns) = (device.challenge_bits(), device.columns());
        let values = count.max(probe.challenges) * (columns * repeats).max(bits / 8);
        ensure!(
            values <= MAX_DEVICE_VALUES,
            Usage,
            "that is too much to hold; capture to a .crp file and inspect that"
        );
        let (mut done, work) = (0, count * repeats + probe.evaluations(bits));
        let mut advance = |evaluations: usize| {
            done += evaluations;
            progress.advance((index as f64 + done as f64 / work as f64) / total as f64)
        };
        let challenges = Challenges::random(bits, count, &mut seeded("inspect", seed, 0))?;
        let responses = match device.is_real_valued() {
            true => Responses::Real(repeat(count * columns, repeats, |out| {
                device.measure_raw(challenges.as_slice(), out).and_then(|()| advance(count))
            })?),
            false => Responses::Bits(repeat(count * columns, repeats, |out| {
                device.evaluate(challenges.as_slice(), out).and_then(|()| advance(count))
            })?),
        };
        let (mut gauge, mut reading) =
            (Gauge::default(), Reading { format: "device".into(), ..Reading::default() });
        let crps = CrpSet::new(challenges, responses, columns, repeats)?;
        reading.count(&crps);
        gauge.add(crps)?;
        let (mut quality, sample) = gauge.finish(name.clone(), reading);
        let centres: Vec<_> = quality
            .responses
            .iter()
            .filter_map(|column| Some(column.raw.as_ref()?.mean.value))
            .collect();
        let mut raw = Vec::new();
        let measured = probe.run(bits, columns, |challenges, out| {
            if centres.is_empty() {
                device.evaluate(challenges, out)?;
            } else {
                raw.resize(out.len(), 0.0);
                device.measure_raw(challenges, &mut raw)?;
                let above =
                    raw.iter().zip(centres.iter().cycle()).map(|(value, centre)| value > centre);
                out.iter_mut().zip(above).for_each(|(bit, above)| *bit = above.into());
            }
            advance(challenges.len())
        })?;
        quality
            .responses
            .iter_mut()
            .zip(measured)
            .for_each(|(column, found)| column.sensitivity = Some(found));
        files.push(quality);
        samples.push(sample);
    }
    Ok(Inspection { seed: Some(seed), ..Inspection::new(files, &samples)? })
}

/// Calls `measure` `repeats` times, and lays each value's repeats side by side.
fn repeat<T: Copy + Default>(
    values: usize,
    repeats: usize,
    mut measure: impl FnMut(&mut [T]) -> Result<()>,
) -> Result<Vec<T>> {
    let (mut once, mut all) = (vec![T::default(); values], vec![T::default(); values * repeats]);
    for pass in 0..repeats {
        measure(&mut once)?;
        all.chunks_exact_mut(repeats).zip(&once).for_each(|(slots, &value)| slots[pass] = value);
    }
    Ok(all)
}

impl Inspection {
    fn new(files: Vec<Quality>, samples: &[CrpSet]) -> Result<Self> {
        let mut notes = Vec::new();
        let repeated = |column: &Column| {
            column.bits.as_ref().is_some_and(|bits| bits.reliability.is_some())
                || column.raw.as_ref().is_some_and(|raw| raw.noise.is_some())
        };
        if !files.iter().flat_map(|file| &file.responses).any(repeated) {
            notes
                .push("Reliability and SNR need repeated measurements, and there are none.".into());
        }
        let names: Vec<_> = match &files[..] {
            [file] => file.responses.iter().map(|column| column.name.clone()).collect(),
            _ => files.iter().map(|file| file.name.clone()).collect(),
        };
        let chips = (names.len() > 1).then(|| compare(names, samples)).transpose().unwrap_or_else(
            |cause| {
                notes.push(format!("The chips are not compared: {cause}."));
                None
            },
        );
        Ok(Self { files, chips, notes, seed: None })
    }
}

/// One bit for each CRP: the majority of its repeats, with the first breaking a tie, or whether
/// their mean is above the column's.
fn column_bits(crps: &CrpSet, column: usize) -> Cow<'_, [u8]> {
    let (columns, repeats) = (crps.shape().columns, crps.shape().repeats);
    match crps.responses() {
        Responses::Bits(bits) if columns * repeats == 1 => bits.into(),
        Responses::Bits(bits) if repeats == 1 => {
            bits.chunks_exact(columns).map(|row| row[column]).collect()
        }
        Responses::Bits(bits) => {
            let doubled = |same: &[u8]| 2 * same.iter().map(|&bit| usize::from(bit)).sum::<usize>();
            let majority = |same: &[u8]| u8::from(doubled(same) + usize::from(same[0]) > repeats);
            bits.chunks_exact(repeats).skip(column).step_by(columns).map(majority).collect()
        }
        Responses::Real(values) => {
            let sums = || {
                values
                    .chunks_exact(repeats)
                    .skip(column)
                    .step_by(columns)
                    .map(|same| same.iter().sum::<f64>())
            };
            let centre = sums().sum::<f64>() / crps.len() as f64;
            sums().map(|sum| u8::from(sum > centre)).collect()
        }
    }
}
