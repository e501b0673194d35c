//! Testing a plugin.

use super::boundary::{self, call, optional_text, output};
use super::handles;
use super::report::Report;
use crate::device::conformance;
use std::ffi::c_char;

/// Tests the plugin file at `path` for conformance. The report has `passed`, and `checks`, each with
/// its `name`, `outcome` and `detail`. A plugin that fails them is not an error of this call.
///
/// Options: `device`, the device string with which to open a driver, and `challenges`, a file of
/// challenges to use in place of random ones. It measures a few thousand, and never locks a chip.
///
/// Threads: any.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn puflab_plugin_check(
    context: u64,
    path: *const c_char,
    options: *const c_char,
    report: *mut u64,
) -> i32 {
    // SAFETY: the header's pointer rules.
    call(context, |lab| unsafe {
        let (report, options) = (output(report, "report")?, optional_text(options, "options")?);
        let checked = conformance::check(boundary::path(path)?, options, lab)?;
        *report = handles::insert(Report::new(&checked)?);
        Ok(())
    })
}
