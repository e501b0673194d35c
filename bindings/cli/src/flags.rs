//! Flags made from the library's declared options, so that both always agree.

use clap::{Arg, ArgMatches, Command};
use puflab::OptionSpec;

/// Declares a type to `#[command(flatten)]`. It has a flag for each option, `--time-limit` for
/// `time_limit`, and holds those that were given as `key=value` text.
macro_rules! declared_flags {
    ($name:ident, $specs:expr) => {
        $crate::flags::declared_flags!($name, $specs, None::<&str>);
    };
    ($name:ident, $specs:expr, $heading:expr) => {
        pub struct $name(pub String);

        impl clap::Args for $name {
            fn augment_args(command: clap::Command) -> clap::Command {
                $crate::flags::add(command, &$specs, $heading.into())
            }

            fn augment_args_for_update(command: clap::Command) -> clap::Command {
                Self::augment_args(command)
            }
        }

        impl clap::FromArgMatches for $name {
            fn from_arg_matches(matches: &clap::ArgMatches) -> Result<Self, clap::Error> {
                Ok(Self($crate::flags::given(matches, &$specs)))
            }

            fn update_from_arg_matches(
                &mut self,
                matches: &clap::ArgMatches,
            ) -> Result<(), clap::Error> {
                Self::from_arg_matches(matches).map(|new| *self = new)
            }
        }
    };
}
pub(crate) use declared_flags;

declared_flags!(ReadFlags, puflab::crp::file::READ_OPTIONS, "Reading files");

pub fn add(
    command: Command,
    specs: &[OptionSpec<'static>],
    heading: Option<&'static str>,
) -> Command {
    command.args(specs.iter().map(|spec| {
        let help = match spec.default {
            "" => spec.help.into(),
            default => format!("{} [default: {default}]", spec.help),
        };
        let flag =
            Arg::new(spec.key).long(spec.key.replace('_', "-")).help(help).help_heading(heading);
        match spec.default {
            "false" => flag.num_args(0..=1).require_equals(true).default_missing_value("true"),
            _ => flag.allow_negative_numbers(true),
        }
        .value_name(spec.key.to_uppercase())
    }))
}

pub fn given(matches: &ArgMatches, specs: &[OptionSpec]) -> String {
    let pair = |spec: &OptionSpec| {
        matches.get_one::<String>(spec.key).map(|value| puflab::options::pair(spec.key, value))
    };
    specs.iter().filter_map(pair).collect::<Vec<_>>().join(",")
}
