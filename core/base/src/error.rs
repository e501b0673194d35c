//! The one error type. Its kind becomes a C status or an exit status; its text is for people.

use std::fmt::{self, Display};
use std::path::Path;

/// The values are the C API's status codes, so the list is append-only.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(i32)]
pub enum ErrorKind {
    /// A bad option or argument.
    Usage = -1,
    /// Data that cannot be understood.
    Input = -2,
    /// A file that cannot be opened, read or written.
    Io = -3,
    Device = -4,
    Plugin = -5,
    Store = -6,
    /// A policy forbids the request, such as a spent budget.
    Refused = -7,
    Cancelled = -8,
    NullPointer = -9,
    BadHandle = -10,
    ShortBuffer = -11,
    /// The job is still running.
    NotFinished = -12,
    /// A bug in puflab.
    Internal = -13,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Error {
    pub kind: ErrorKind,
    pub message: String,
}

pub type Result<T, E = Error> = std::result::Result<T, E>;

impl Error {
    #[cold]
    pub fn new(kind: ErrorKind, message: impl Into<String>) -> Self {
        Self { kind, message: message.into() }
    }

    pub fn io(path: &Path, cause: impl Display) -> Self {
        Self::new(ErrorKind::Io, format!("{}: {cause}", path.display()))
    }

    /// Puts the place, such as a file name, in front of the cause.
    #[must_use]
    pub fn at(self, place: impl Display) -> Self {
        Self::new(self.kind, format!("{place}: {}", self.message))
    }

    /// Runs `body` and turns a panic into an error, for use at an ABI boundary.
    pub fn catch<T>(body: impl FnOnce() -> Result<T>) -> Result<T> {
        std::panic::catch_unwind(std::panic::AssertUnwindSafe(body)).unwrap_or_else(|panic| {
            let text = panic.downcast_ref::<String>().map(String::as_str);
            let text = text.or_else(|| panic.downcast_ref::<&str>().copied());
            Err(crate::error!(Internal, "panic: {}", text.unwrap_or("no message")))
        })
    }
}

impl Display for Error {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&self.message)
    }
}

impl std::error::Error for Error {}

/// `error!(Usage, "k is {k}")` builds an [`Error`].
#[macro_export]
macro_rules! error {
    ($kind:ident, $($text:tt)+) => {
        $crate::Error::new($crate::ErrorKind::$kind, format!($($text)+))
    };
}

/// `bail!(Usage, "k is {k}")` returns an [`Error`].
#[macro_export]
macro_rules! bail {
    ($($error:tt)+) => { return Err($crate::error!($($error)+)) };
}

/// `ensure!(k > 0, Usage, "k is {k}")` returns an [`Error`] unless the condition holds.
#[macro_export]
macro_rules! ensure {
    ($condition:expr, $($error:tt)+) => {
        match $condition {
            true => {}
            false => $crate::bail!($($error)+),
        }
    };
}
