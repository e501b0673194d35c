use crate::session::Session;
use puflab::Result;
use puflab::plugin::About;
use std::process::ExitCode;

/// List the device kinds, attacks and other plugins, and any plugin that failed to load
#[derive(clap::Args)]
#[command(after_help = "Example:\n  puflab plugins --options")]
pub struct Arguments {
    /// Show each one's options too
    #[arg(long)]
    options: bool,
}

pub fn run(arguments: &Arguments, session: &Session) -> Result<ExitCode> {
    let catalogue = session.lab.catalogue();
    session.show(&catalogue, || {
        let mut lines = Vec::new();
        for about in catalogue.devices.iter().chain(catalogue.plugins.iter().copied()) {
            let About { name, kind, path, help, options } = about;
            let place = if path.is_empty() { String::new() } else { format!(" ({path})") };
            lines.push(format!("{kind:<10} {name:<12} {help}{place}"));
            for option in options.iter().filter(|_| arguments.options) {
                let setting = format!("{}={}", option.key, option.default);
                lines.push(format!("    {setting:<24} {}", option.help));
            }
        }
        let failures = catalogue.errors.iter();
        lines.extend(failures.map(|error| format!("failed     {}: {}", error.path, error.reason)));
        lines.join("\n")
    })
}
