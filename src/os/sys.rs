//! What tala needs of the C library that std does not offer. All unsafe code is here.

#![allow(unsafe_code)]

use std::fs::File;
use std::io;
use std::mem::MaybeUninit;
use std::net::TcpListener;
use std::os::fd::AsRawFd;
use std::os::unix::process::CommandExt;
use std::process::Command;

fn checked(status: libc::c_int) -> io::Result<libc::c_int> {
    if status < 0 {
        Err(io::Error::last_os_error())
    } else {
        Ok(status)
    }
}

/// The effective user id.
pub fn user() -> u32 {
    // SAFETY: it takes nothing and cannot fail.
    unsafe { libc::geteuid() }
}

/// Where `byte` first is. The C library's search is several times as fast as that of std.
pub fn find_byte(bytes: &[u8], byte: u8) -> Option<usize> {
    // SAFETY: it reads within the slice, and returns null or a pointer into it.
    let found = unsafe { libc::memchr(bytes.as_ptr().cast(), byte.into(), bytes.len()) };
    (!found.is_null()).then(|| found.addr() - bytes.as_ptr().addr())
}

/// Whether no process has this pid, as far as this pid namespace can tell.
pub fn is_unused_pid(pid: u64) -> bool {
    // SAFETY: it takes plain integers, and signal 0 is not sent.
    let asked = |pid| checked(unsafe { libc::kill(pid, 0) });
    libc::pid_t::try_from(pid)
        .is_ok_and(|pid| asked(pid).is_err_and(|error| error.raw_os_error() == Some(libc::ESRCH)))
}

/// The clock ticks in a second, the unit of start times in `/proc`.
pub fn ticks_per_second() -> u64 {
    // SAFETY: it takes a plain integer.
    u64::try_from(unsafe { libc::sysconf(libc::_SC_CLK_TCK) })
        .unwrap_or(100)
        .max(1)
}

/// Raises the limit on open files towards `wanted`, as far as is allowed, and returns the smaller of the two.
pub fn raise_file_limit(wanted: u16) -> usize {
    let mut limit = libc::rlimit {
        rlim_cur: 256,
        rlim_max: 256,
    };
    // SAFETY: `limit` is a valid rlimit, and is left as it is on failure.
    unsafe { libc::getrlimit(libc::RLIMIT_NOFILE, &raw mut limit) };
    let raised = libc::rlimit {
        rlim_cur: limit.rlim_max.min(wanted.into()),
        ..limit
    };
    // SAFETY: `raised` is a valid rlimit.
    if raised.rlim_cur > limit.rlim_cur
        && unsafe { libc::setrlimit(libc::RLIMIT_NOFILE, &raw const raised) } == 0
    {
        limit = raised;
    }
    usize::from(u16::try_from(limit.rlim_cur).unwrap_or(wanted).min(wanted))
}

/// Lets `listener` queue more connections than the 128 of std. Past the queue, a client waits a second to try again.
pub fn lengthen_queue(listener: &TcpListener) -> io::Result<()> {
    // SAFETY: it takes plain integers, and the descriptor is open.
    checked(unsafe { libc::listen(listener.as_raw_fd(), 1024) }).map(drop)
}

/// The columns of the terminal on standard output, if it is one.
pub fn terminal_width() -> Option<usize> {
    let mut size = libc::winsize {
        ws_row: 0,
        ws_col: 0,
        ws_xpixel: 0,
        ws_ypixel: 0,
    };
    // SAFETY: this request writes one winsize, and `size` is one.
    checked(unsafe { libc::ioctl(libc::STDOUT_FILENO, libc::TIOCGWINSZ, &raw mut size) }).ok()?;
    (size.ws_col > 0).then_some(size.ws_col.into())
}

/// Makes `command` a grandchild in a session of its own, with no descriptor but the three it is given.
///
/// The child that `spawn` returns exits at once, and should be waited for.
pub fn detach(command: &mut Command) {
    let listed = std::fs::read_dir("/dev/fd").into_iter().flatten().flatten();
    let inherited: Vec<libc::c_int> = listed
        .filter_map(|fd| fd.file_name().to_str()?.parse().ok())
        .collect();
    // SAFETY: between fork and exec, the closure allocates nothing and makes only async-signal-safe calls.
    unsafe {
        command.pre_exec(move || {
            checked(libc::setsid())?;
            if checked(libc::fork())? != 0 {
                libc::_exit(0);
            }
            // Not every system lists more than the first three in /dev/fd.
            for fd in inherited.iter().copied().chain(3..256).filter(|&fd| fd > 2) {
                libc::fcntl(fd, libc::F_SETFD, libc::FD_CLOEXEC);
            }
            Ok(())
        });
    }
}

/// Points standard error at `/dev/null`, which ends the pipe that it was.
pub fn release_stderr() -> io::Result<()> {
    let null = File::options().write(true).open("/dev/null")?;
    // SAFETY: both descriptors are open, and nothing owns the one that is replaced.
    checked(unsafe { libc::dup2(null.as_raw_fd(), libc::STDERR_FILENO) }).map(drop)
}

/// The signals that ask a daemon to stop, held back until a thread waits for them.
pub struct StopSignals(libc::sigset_t);

impl StopSignals {
    /// Blocks them in this thread and in those it starts, so call it before starting any.
    ///
    /// It also turns SIGXFSZ, which would end the process, into a failed write.
    pub fn block() -> Self {
        let mut set = MaybeUninit::uninit();
        // SAFETY: sigemptyset initializes `set` before anything reads it, and the signal numbers are valid.
        unsafe {
            libc::sigemptyset(set.as_mut_ptr());
            libc::sigaddset(set.as_mut_ptr(), libc::SIGINT);
            libc::sigaddset(set.as_mut_ptr(), libc::SIGTERM);
            libc::pthread_sigmask(libc::SIG_BLOCK, set.as_ptr(), std::ptr::null_mut());
            libc::signal(libc::SIGINT, libc::SIG_DFL);
            libc::signal(libc::SIGTERM, libc::SIG_DFL);
            libc::signal(libc::SIGXFSZ, libc::SIG_IGN);
            Self(set.assume_init())
        }
    }

    /// Sleeps until one comes, and returns its name.
    pub fn wait(&self) -> &'static str {
        let mut signal = 0;
        // SAFETY: both pointers are to live values of the right type.
        while unsafe { libc::sigwait(&raw const self.0, &raw mut signal) } != 0 {}
        if signal == libc::SIGINT {
            "SIGINT"
        } else {
            "SIGTERM"
        }
    }
}

#[cfg(target_os = "linux")]
pub use inotify::Inotify;

#[cfg(target_os = "linux")]
mod inotify {
    use std::ffi::{CString, OsStr};
    use std::fs::File;
    use std::io::{self, Read};
    use std::os::fd::{AsRawFd, FromRawFd};
    use std::os::unix::ffi::OsStrExt;
    use std::path::Path;

    use super::checked;

    /// The kernel's notices of changes in folders.
    pub struct Inotify(File);

    impl Inotify {
        /// A new instance, of which a user may have only so many.
        pub fn new() -> io::Result<Self> {
            // SAFETY: it takes a plain integer.
            let fd = checked(unsafe { libc::inotify_init1(libc::IN_CLOEXEC) })?;
            // SAFETY: the descriptor is new, and nothing else owns it.
            Ok(Self(unsafe { File::from_raw_fd(fd) }))
        }

        /// Watches the names in `folder`, and `with_content` also writes to its files. Returns the watch's number.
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
            let mask = names | content | libc::IN_ONLYDIR;
            let path = CString::new(folder.as_os_str().as_bytes())?;
            // SAFETY: `path` is a live C string.
            checked(unsafe { libc::inotify_add_watch(self.0.as_raw_fd(), path.as_ptr(), mask) })
        }

        /// Ends a watch, unless it ended with its folder.
        pub fn remove(&self, watch: i32) {
            // SAFETY: it takes plain integers.
            unsafe { libc::inotify_rm_watch(self.0.as_raw_fd(), watch as _) };
        }

        /// Sleeps until there are notices, and gives each one's watch and file name to `notice`.
        ///
        /// The name is empty for the folder itself. The watch is -1 when the kernel has dropped notices.
        pub fn read(&self, mut notice: impl FnMut(i32, &OsStr)) -> io::Result<()> {
            let mut buffer = [0; 8192];
            let length = (&self.0).read(&mut buffer)?;
            let mut rest = &buffer[..length];
            while let Some((head, tail)) = rest.split_first_chunk::<16>() {
                let (fields, _) = head.as_chunks::<4>();
                let (padded, tail) = tail.split_at(u32::from_ne_bytes(fields[3]) as usize);
                let name = padded.split(|&byte| byte == 0).next().unwrap_or_default();
                notice(i32::from_ne_bytes(fields[0]), OsStr::from_bytes(name));
                rest = tail;
            }
            Ok(())
        }
    }
}

/// Stands where Linux has inotify. None can be made, so its user polls.
#[cfg(not(target_os = "linux"))]
pub enum Inotify {}

#[cfg(not(target_os = "linux"))]
impl Inotify {
    pub fn new() -> io::Result<Self> {
        Err(io::ErrorKind::Unsupported.into())
    }

    pub fn add(&self, _: &std::path::Path, _: bool) -> io::Result<i32> {
        match *self {}
    }

    pub fn remove(&self, _: i32) {
        match *self {}
    }

    pub fn read(&self, _: impl FnMut(i32, &std::ffi::OsStr)) -> io::Result<()> {
        match *self {}
    }
}
