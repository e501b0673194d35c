//! Reports: a result as JSON, with plain getters for callers that have no JSON parser.

use super::boundary::{Buffer, call, output, text};
use super::handles::{self, Object};
use crate::{Result, error};
use serde_json::Value;
use std::ffi::c_char;

#[derive(Clone)]
pub struct Report(pub Value);

impl Object for Report {
    const KIND: &str = "report";
}

impl Report {
    pub fn new(result: &impl serde::Serialize) -> Result<Self> {
        serde_json::to_value(result).map(Self).map_err(|cause| error!(Internal, "{cause}"))
    }

    fn at(&self, key: &str) -> Result<&Value> {
        let found = match key {
            "" => Some(&self.0),
            _ => self.0.pointer(&format!("/{key}")),
        };
        found.ok_or_else(|| error!(Usage, "the report has nothing at '{key}'"))
    }
}

/// Gives the number at `key`, a path such as `targets/0/accuracy`. True is 1, false is 0, null is
/// NaN, and a list gives its length.
///
/// Threads: any.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn puflab_report_number(
    context: u64,
    report: u64,
    key: *const c_char,
    value: *mut f64,
) -> i32 {
    // SAFETY: the header's pointer rules.
    call(context, |_| unsafe {
        let (key, value) = (text(key, "key")?, output(value, "value")?);
        *value = match handles::get::<Report>(report)?.at(key)? {
            Value::Null => f64::NAN,
            Value::Bool(truth) => u8::from(*truth).into(),
            Value::Array(items) => items.len() as f64,
            other => other.as_f64().ok_or_else(|| error!(Usage, "'{key}' is not a number"))?,
        };
        Ok(())
    })
}

/// Gives the text at `key`, a path such as `targets/0/verdict`. Anything but a string comes as
/// JSON, so an empty key gives the whole report, as the command line's `--json` does.
///
/// Threads: any.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn puflab_report_text(
    context: u64,
    report: u64,
    key: *const c_char,
    text: *mut c_char,
    capacity: u64,
    needed: *mut u64,
) -> i32 {
    let buffer = Buffer(text, capacity, needed);
    // SAFETY: the header's pointer rules.
    call(context, |_| unsafe {
        match handles::get::<Report>(report)?.at(super::boundary::optional_text(key, "key")?)? {
            Value::String(string) => buffer.fill_text(string),
            other => buffer.fill_text(&other.to_string()),
        }
    })
}

/// Frees a report.
///
/// Threads: any.
#[unsafe(no_mangle)]
pub extern "C" fn puflab_report_free(context: u64, report: u64) -> i32 {
    call(context, |_| handles::free::<Report>(report))
}
