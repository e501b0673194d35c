//! Results as HTML pages.

use super::boundary::{self, call, optional_text};
use super::handles;
use super::report::Report;
use crate::report::{Page, ReportFile};
use std::ffi::c_char;

/// Writes the report of an inspection, an attack or an assessment as one HTML page with plots.
/// `path` ends in `.html`.
/// `command`, which may be null, is shown as the way to get the result again.
///
/// Threads: any.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn puflab_report_write_html(
    context: u64,
    report: u64,
    command: *const c_char,
    path: *const c_char,
) -> i32 {
    // SAFETY: the header's pointer rules.
    call(context, |_| unsafe {
        let page = Page::of_result(&handles::get::<Report>(report)?.0)?;
        ReportFile::create(boundary::path(path)?)?.write(&page, optional_text(command, "command")?)
    })
}

/// Plans a protocol with these options, such as `snr=300,q=4`, and writes the plan as one HTML
/// page with plots. `path` ends in `.html`.
///
/// Threads: any.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn puflab_plan_write_html(
    context: u64,
    options: *const c_char,
    path: *const c_char,
) -> i32 {
    // SAFETY: the header's pointer rules.
    call(context, |_| unsafe {
        let (options, file) =
            (optional_text(options, "options")?, ReportFile::create(boundary::path(path)?)?);
        file.write(
            &Page::of_plan(options)?,
            &format!("puflab_plan_write_html(context, {options:?}, path)"),
        )
    })
}
