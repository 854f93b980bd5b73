//! Linux's inotify, which reports changes in folders.

#![allow(unsafe_code)]

use std::env;
use std::ffi::OsStr;
use std::fs::File;
use std::io::{self, Read};
use std::os::fd::{AsRawFd, FromRawFd};
use std::os::linux::net::SocketAddrExt;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::net::{SocketAddr, UnixDatagram};
use std::path::Path;

use super::sys::{self, Share, c_string, checked};
use crate::hash;

/// The size of `inotify_event` without its name: a watch, a mask, a cookie and the name's length.
const EVENT_HEAD: usize = 16;

pub struct Inotify {
    file: File,
    _place: UnixDatagram,
}

impl Inotify {
    /// Makes an instance, unless the processes of `share` have all theirs, or the user has.
    pub fn new(share: Share) -> io::Result<Self> {
        let _place = take_place(share)?;
        // SAFETY: it takes a plain integer.
        let fd = checked(unsafe { libc::inotify_init1(libc::IN_CLOEXEC) })?;
        // SAFETY: the descriptor is new, and nothing else owns it.
        let file = unsafe { File::from_raw_fd(fd) };
        Ok(Self { file, _place })
    }

    /// Watches for names that come and go in `folder`, and if `with_content`, also for writes to
    /// its files. A folder has one watch, which only widens. Returns its number.
    pub fn add(&self, folder: &Path, with_content: bool) -> io::Result<i32> {
        let names = libc::IN_CREATE
            | libc::IN_DELETE
            | libc::IN_MOVE
            | libc::IN_DELETE_SELF
            | libc::IN_MOVE_SELF;
        let content = if with_content {
            libc::IN_MODIFY | libc::IN_CLOSE_WRITE | libc::IN_ATTRIB
        } else {
            0
        };
        let mask = names | content | libc::IN_ONLYDIR | libc::IN_MASK_ADD;
        let path = c_string(folder)?;
        // SAFETY: `path` is a live C string.
        checked(unsafe { libc::inotify_add_watch(self.file.as_raw_fd(), path.as_ptr(), mask) })
    }

    /// Ends a watch. It is harmless if the watch has already ended with its folder.
    pub fn remove(&self, watch: i32) {
        // SAFETY: it takes plain integers.
        unsafe { libc::inotify_rm_watch(self.file.as_raw_fd(), watch as _) };
    }

    /// Waits for events, and calls `notice` with the watch and the file name of each.
    ///
    /// The name is empty for the folder itself. The watch is -1 if the kernel has dropped events.
    pub fn read(&self, mut notice: impl FnMut(i32, &OsStr)) -> io::Result<()> {
        let mut buffer = [0; 8192];
        let length = match (&self.file).read(&mut buffer) {
            Err(error) if error.kind() == io::ErrorKind::Interrupted => 0,
            read => read?,
        };
        let mut rest = &buffer[..length];
        while let Some((head, tail)) = rest.split_first_chunk::<EVENT_HEAD>() {
            let (fields, _) = head.as_chunks::<4>();
            let watch = i32::from_ne_bytes(fields[0]);
            let name_length = u32::from_ne_bytes(fields[3]) as usize;
            let (padded, tail) = tail.split_at(name_length);
            let name = padded.split(|&byte| byte == 0).next().unwrap_or_default();
            notice(watch, OsStr::from_bytes(name));
            rest = tail;
        }
        Ok(())
    }
}

/// A place in a share is the name of an abstract socket, which only one process can bind. It leaves
/// no file, and is free again however that process ends. Another `HOME` counts as another user.
fn take_place(share: Share) -> io::Result<UnixDatagram> {
    let (name, places) = match share {
        Share::Daemons => ("daemons", 16),
        Share::Waiters => ("waiters", 32),
    };
    let home = hash::hex(env::var_os("HOME").unwrap_or_default().as_bytes());
    for place in 0..places {
        let address = format!("tala/{}/{home}/{name}/{place}", sys::user());
        match UnixDatagram::bind_addr(&SocketAddr::from_abstract_name(address)?) {
            Err(error) if error.kind() == io::ErrorKind::AddrInUse => {}
            bound => return bound,
        }
    }
    let why = format!("{places} {name} have it, and the rest is left to other programs");
    Err(io::Error::other(why))
}
