use clap::CommandFactory;
use puflab::Result;
use std::process::ExitCode;

/// Print a shell's completion script
#[derive(clap::Args)]
#[command(after_help = "Example:\n  source <(puflab completions bash)")]
pub struct Arguments {
    shell: clap_complete::Shell,
}

pub fn run(arguments: &Arguments, session: &crate::Session) -> Result<ExitCode> {
    let mut script = Vec::new();
    clap_complete::generate(
        arguments.shell,
        &mut crate::Arguments::command(),
        "puflab",
        &mut script,
    );
    let script = String::from_utf8_lossy(&script);
    session.show(&serde_json::json!({"script": script}), || script.to_string())
}
