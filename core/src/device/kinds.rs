//! From a device string, `KIND:key=value,...`, to a device.

use super::{Device, delay};
use crate::options::split_name;
use crate::{Lab, OptionSpec, Options, Result, error};

pub struct Kind {
    pub name: &'static str,
    pub help: &'static str,
    /// In groups, so that kinds can share some.
    pub options: &'static [&'static [OptionSpec<'static>]],
    pub open: fn(&Options, &Lab) -> Result<Box<dyn Device>>,
}

pub const KINDS: &[Kind] = &[
    delay::ARBITER,
    delay::XOR,
    delay::FEED_FORWARD,
    delay::INTERPOSE,
    delay::LIGHTWEIGHT,
    delay::PERMUTATION,
    delay::BISTABLE,
    super::loop_chip::LOOP,
    super::model::MODEL,
];

pub fn open(device: &str, lab: &Lab) -> Result<Box<dyn Device>> {
    let (name, options) = split_name(device);
    let Some(kind) = KINDS.iter().find(|kind| kind.name == name) else {
        return open_driver(name, options, lab);
    };
    let options = Options::parse(options, &kind.options.concat());
    options.and_then(|options| (kind.open)(&options, lab)).map_err(|error| error.at(name))
}

fn open_driver(name: &str, options: &str, lab: &Lab) -> Result<Box<dyn Device>> {
    let plugins = lab.plugins();
    let driver = plugins.driver(name).ok_or_else(|| {
        let drivers = plugins.drivers().iter().map(|driver| driver.about.name);
        let known: Vec<_> = KINDS.iter().map(|kind| kind.name).chain(drivers).collect();
        let known = known.join(", ");
        plugins.with_failures(error!(Usage, "unknown device kind '{name}'; known kinds: {known}"))
    })?;
    driver.open(options, &lab.threads)
}
