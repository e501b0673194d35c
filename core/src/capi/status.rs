//! Status codes. The list is append-only.

// They exist for the header.
#![allow(dead_code)]

use crate::ErrorKind;

pub const PUFLAB_OK: i32 = 0;
/// A bad option or argument.
pub const PUFLAB_ERROR_USAGE: i32 = -1;
/// Data that cannot be understood, such as a truncated file.
pub const PUFLAB_ERROR_INPUT: i32 = -2;
/// A file that cannot be opened, read or written.
pub const PUFLAB_ERROR_IO: i32 = -3;
pub const PUFLAB_ERROR_DEVICE: i32 = -4;
pub const PUFLAB_ERROR_PLUGIN: i32 = -5;
pub const PUFLAB_ERROR_STORE: i32 = -6;
/// A policy forbids the request, such as a spent budget.
pub const PUFLAB_ERROR_REFUSED: i32 = -7;
pub const PUFLAB_ERROR_CANCELLED: i32 = -8;
pub const PUFLAB_ERROR_NULL_POINTER: i32 = -9;
/// A handle that was never made, is already freed, or is of another kind.
pub const PUFLAB_ERROR_BAD_HANDLE: i32 = -10;
/// A buffer is too short. Only `*needed` was written.
pub const PUFLAB_ERROR_SHORT_BUFFER: i32 = -11;
/// The job is still running.
pub const PUFLAB_ERROR_NOT_FINISHED: i32 = -12;
/// A bug in puflab.
pub const PUFLAB_ERROR_INTERNAL: i32 = -13;

// cbindgen needs literals; this keeps them true.
const _: () = assert!(
    PUFLAB_ERROR_USAGE == ErrorKind::Usage as i32
        && PUFLAB_ERROR_INPUT == ErrorKind::Input as i32
        && PUFLAB_ERROR_IO == ErrorKind::Io as i32
        && PUFLAB_ERROR_DEVICE == ErrorKind::Device as i32
        && PUFLAB_ERROR_PLUGIN == ErrorKind::Plugin as i32
        && PUFLAB_ERROR_STORE == ErrorKind::Store as i32
        && PUFLAB_ERROR_REFUSED == ErrorKind::Refused as i32
        && PUFLAB_ERROR_CANCELLED == ErrorKind::Cancelled as i32
        && PUFLAB_ERROR_NULL_POINTER == ErrorKind::NullPointer as i32
        && PUFLAB_ERROR_BAD_HANDLE == ErrorKind::BadHandle as i32
        && PUFLAB_ERROR_SHORT_BUFFER == ErrorKind::ShortBuffer as i32
        && PUFLAB_ERROR_NOT_FINISHED == ErrorKind::NotFinished as i32
        && PUFLAB_ERROR_INTERNAL == ErrorKind::Internal as i32
);
