//! What every command shares: the library, the progress bar, Ctrl-C and the form of the output.

use indicatif::{ProgressBar, ProgressStyle};
use puflab::{Lab, Progress, Result, error};
use std::fmt::Display;
use std::io::Write;
use std::process::ExitCode;
use std::sync::LazyLock;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::Duration;

pub struct Session {
    pub lab: Lab,
    pub json: bool,
}

/// The first Ctrl-C cancels the work, so that it can tidy up. The second ends the process.
static PROGRESS: LazyLock<Progress> = LazyLock::new(|| {
    // Without a handler Ctrl-C still ends the process, only less tidily.
    let _ = ctrlc::set_handler(interrupt);
    Progress::default()
});

#[allow(clippy::exit)]
fn interrupt() {
    if PROGRESS.is_cancelled() { std::process::exit(130) } else { PROGRESS.cancel() }
}

/// Takes SIGTERM as Ctrl-C, for work that has something to save. ctrlc's own way would also take
/// SIGHUP, and so undo `nohup`.
pub fn cancel_on_termination() {
    #[cfg(unix)]
    if let Ok(mut signals) = signal_hook::iterator::Signals::new([signal_hook::consts::SIGTERM]) {
        std::thread::spawn(move || signals.forever().for_each(|_| PROGRESS.cancel()));
    }
}

impl Session {
    /// Runs `work` with a progress bar, which shows only on a terminal.
    pub fn watch<T>(&self, work: impl FnOnce(&Progress) -> Result<T>) -> Result<T> {
        const STEPS: f64 = 1e4;
        let progress = &*PROGRESS;
        let style =
            ProgressStyle::with_template("{bar:30} {elapsed}, up to {eta} left  {wide_msg}");
        let bar = ProgressBar::new(STEPS as u64).with_style(style.expect("the template is valid"));
        let (working, ended) = mpsc::channel::<()>();
        std::thread::scope(|scope| {
            scope.spawn(move || {
                while ended.recv_timeout(Duration::from_millis(200))
                    == Err(RecvTimeoutError::Timeout)
                {
                    bar.set_position((progress.fraction() * STEPS) as u64);
                    bar.set_message(progress.message());
                }
                bar.finish_and_clear();
            });
            let _working = working;
            work(progress)
        })
    }

    /// Prints `report` under `--json`, and `text` otherwise.
    pub fn show(
        &self,
        report: &impl serde::Serialize,
        text: impl FnOnce() -> String,
    ) -> Result<ExitCode> {
        match self.json {
            true => print(&to_json(report)?),
            false => print(&text().trim_end()),
        }
        Ok(ExitCode::SUCCESS)
    }
}

pub fn to_json(report: &impl serde::Serialize) -> Result<serde_json::Value> {
    serde_json::to_value(report).map_err(|cause| error!(Internal, "{cause}"))
}

/// A closed pipe, as after `| head`, is the reader's choice and no fault.
pub fn print(text: &impl Display) {
    let _ = writeln!(std::io::stdout(), "{text}");
}

/// A report, beside how its input files were read.
#[derive(serde::Serialize)]
pub struct WithReadings<'a, T> {
    #[serde(flatten)]
    pub report: &'a T,
    pub read: &'a [puflab::crp::file::Reading],
}
