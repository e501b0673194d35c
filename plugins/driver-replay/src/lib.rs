//! The `replay` device: answers the challenges of a CRP file as they were answered then.

use puflab_sdk::driver::{Driver, Files, Shape};
use puflab_sdk::{ChallengeSlice, Challenges, OptionSpec, Options, Plugin, Result};
use puflab_sdk::{ensure, error, export_plugin};

export_plugin!(Plugin::new().driver::<Replay>());

struct Replay {
    file: String,
    shape: Shape,
    repeats: usize,
    challenges: Challenges,
    responses: Vec<f64>,
    /// The rows in the order of their challenges, and equal ones in the file's order.
    sorted_rows: Vec<usize>,
    /// How often each challenge has been asked, at the place of its first sorted row.
    times_asked: Vec<usize>,
}

impl Replay {
    /// Each asking gets the challenge's next recorded measurement, and after the last the first.
    fn answer<T>(
        &mut self,
        asked: ChallengeSlice,
        out: &mut [T],
        cast: fn(f64) -> T,
    ) -> Result<()> {
        let (recorded, columns) = (self.challenges.as_slice(), self.shape.columns as usize);
        for (challenge, out) in asked.iter().zip(out.chunks_exact_mut(columns)) {
            let first = self.sorted_rows.partition_point(|&row| recorded.get(row) < challenge);
            let rest = &self.sorted_rows[first..];
            let rows = rest.partition_point(|&row| recorded.get(row) == challenge);
            if rows == 0 {
                let file = &self.file;
                return Err(error!(
                    Input,
                    "{file} has no response to a challenge that was asked; \
                     to capture its own, add --challenges {file}"
                ));
            }
            // Row by row first, since a capture makes one whole pass for each repeat.
            let turn = self.times_asked[first];
            let (row, repeat) = (rest[turn % rows], turn / rows % self.repeats);
            self.times_asked[first] += 1;
            for (column, out) in out.iter_mut().enumerate() {
                *out = cast(self.responses[(row * columns + column) * self.repeats + repeat]);
            }
        }
        Ok(())
    }
}

impl Driver for Replay {
    const NAME: &str = "replay";
    const HELP: &str = "the responses recorded in a CRP file";
    const OPTIONS: &[OptionSpec<'static>] = &[
        OptionSpec::new("file", "", "any CRP file that puflab reads"),
        OptionSpec::new("read", "", "options for reading it, as key=value in double quotes"),
    ];

    fn open(options: &Options, files: Files) -> Result<Self> {
        let (file, reading) = (options.get::<String>("file")?, options.optional::<String>("read")?);
        let recording = files.read(&file, &reading.unwrap_or_default())?;
        let mut sorted_rows: Vec<_> = (0..recording.challenges.len()).collect();
        sorted_rows.sort_by_key(|&row| recording.challenges.get(row));
        Ok(Self {
            file,
            shape: recording.shape,
            repeats: recording.repeats,
            challenges: recording.challenges.to_challenges(),
            responses: recording.responses.to_vec(),
            times_asked: vec![0; sorted_rows.len()],
            sorted_rows,
        })
    }

    fn shape(&self) -> Shape {
        self.shape
    }

    fn evaluate(&mut self, challenges: ChallengeSlice, out: &mut [u8]) -> Result<()> {
        ensure!(self.shape.real_valued == 0, Usage, "{} holds raw values, not bits", self.file);
        self.answer(challenges, out, |value| value as u8)
    }

    fn measure_raw(&mut self, challenges: ChallengeSlice, out: &mut [f64]) -> Result<()> {
        ensure!(self.shape.real_valued == 1, Usage, "{} holds bits, not raw values", self.file);
        self.answer(challenges, out, |value| value)
    }
}
