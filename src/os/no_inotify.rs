//! The stand-in for inotify on systems other than Linux.

use std::ffi::OsStr;
use std::io;
use std::path::Path;

use super::sys::Share;

/// This type has no values: `new` always fails, and the caller then polls.
pub enum Inotify {}

impl Inotify {
    pub fn new(_: Share) -> io::Result<Self> {
        Err(io::ErrorKind::Unsupported.into())
    }

    pub fn add(&self, _: &Path, _: bool) -> io::Result<i32> {
        match *self {}
    }

    pub fn remove(&self, _: i32) {
        match *self {}
    }

    pub fn read(&self, _: impl FnMut(i32, &OsStr)) -> io::Result<()> {
        match *self {}
    }
}
