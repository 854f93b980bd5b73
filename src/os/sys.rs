//! The calls to the C library that std does not offer. All unsafe code is here and in `inotify`.

#![allow(unsafe_code)]

use std::ffi::{CStr, CString, OsStr};
use std::fs::File;
use std::io;
use std::mem::MaybeUninit;
use std::net::TcpListener;
use std::os::fd::{AsRawFd, FromRawFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::Command;
use std::ptr::null_mut;
use std::time::Duration;

/// Who asks for inotify. Linux gives a user 128 instances by default, and their editor needs some
/// too. So each kind has a share, and no number of daemons slows down a wake.
#[derive(Clone, Copy)]
pub enum Share {
    Daemons,
    Waiters,
}

/// Turns the status of a C call into a result.
pub(super) fn checked(status: libc::c_int) -> io::Result<libc::c_int> {
    if status < 0 {
        Err(io::Error::last_os_error())
    } else {
        Ok(status)
    }
}

pub(super) fn c_string(path: &Path) -> io::Result<CString> {
    Ok(CString::new(path.as_os_str().as_encoded_bytes())?)
}

/// Makes what is at `a` and what is at `b` change places, in one step. It fails between two file
/// systems, and on those that cannot do it.
pub fn exchange(a: &Path, b: &Path) -> io::Result<()> {
    let (a, b) = (c_string(a)?, c_string(b)?);
    let (a, b, here) = (a.as_ptr(), b.as_ptr(), libc::AT_FDCWD);
    // SAFETY: both paths are live C strings.
    #[cfg(target_os = "linux")]
    let status =
        unsafe { libc::syscall(libc::SYS_renameat2, here, a, here, b, libc::RENAME_EXCHANGE) };
    // SAFETY: both paths are live C strings.
    #[cfg(target_os = "macos")]
    let status = unsafe { libc::renameatx_np(here, a, here, b, libc::RENAME_SWAP) };
    #[cfg(not(any(target_os = "linux", target_os = "macos")))]
    let status = -1;
    checked(status as libc::c_int).map(drop)
}

/// When the file at `path` was created, as the time since 1970. With musl, std does not ask.
#[cfg(target_env = "musl")]
pub fn creation_time(path: &Path) -> Option<Duration> {
    /// The kernel's `struct statx`, which the `libc` crate lacks for musl.
    #[repr(C)]
    struct Statx {
        mask: u32,
        before: [u32; 19],
        birth_seconds: u64,
        birth_nanos: u32,
        after: [u32; 41],
    }
    const STATX_BTIME: u32 = 0x800;
    let path = c_string(path).ok()?;
    // SAFETY: all zeros are a valid Statx, which has the kernel's 256 bytes, and `path` is a C string.
    let found = unsafe {
        let mut found: Statx = std::mem::zeroed();
        libc::syscall(
            libc::SYS_statx,
            libc::AT_FDCWD,
            path.as_ptr(),
            0,
            STATX_BTIME,
            &raw mut found,
        );
        found
    };
    (found.mask & STATX_BTIME != 0).then(|| Duration::new(found.birth_seconds, found.birth_nanos))
}

/// The effective user id.
pub fn user() -> u32 {
    // SAFETY: it takes nothing and cannot fail.
    unsafe { libc::geteuid() }
}

/// The name of the effective user.
pub fn user_name() -> Option<String> {
    let mut entry = MaybeUninit::<libc::passwd>::uninit();
    let mut buffer = [0; 4096];
    let mut found = null_mut();
    // SAFETY: the pointers are to live values, the length is the buffer's, and an entry that was
    // found has a C string in that buffer for its name.
    unsafe {
        libc::getpwuid_r(
            user(),
            entry.as_mut_ptr(),
            buffer.as_mut_ptr(),
            buffer.len(),
            &raw mut found,
        );
        let name = CStr::from_ptr(found.as_ref()?.pw_name);
        name.to_str().ok().map(String::from)
    }
}

/// The name of this machine, without its domain.
pub fn host_name() -> String {
    let mut buffer = [0_u8; 256];
    // SAFETY: the length is the buffer's.
    unsafe { libc::gethostname(buffer.as_mut_ptr().cast(), buffer.len()) };
    let name = buffer.split(|byte| b"\0.".contains(byte)).next();
    String::from_utf8_lossy(name.unwrap_or_default()).into()
}

/// The time since the boot, on the clock by which `/proc` dates processes.
#[cfg(all(target_os = "linux", not(feature = "portable")))]
pub fn uptime() -> Option<Duration> {
    let mut time = MaybeUninit::uninit();
    // SAFETY: on success, it has written one timespec.
    let time = unsafe {
        checked(libc::clock_gettime(libc::CLOCK_BOOTTIME, time.as_mut_ptr())).ok()?;
        time.assume_init()
    };
    Some(Duration::new(time.tv_sec as u64, time.tv_nsec as u32))
}

/// Whether no process has this pid, as far as this pid namespace can tell.
pub fn is_unused_pid(pid: u64) -> bool {
    let Ok(pid) = libc::pid_t::try_from(pid) else {
        return false;
    };
    // SAFETY: it takes plain integers, and signal 0 is not sent.
    let result = checked(unsafe { libc::kill(pid, 0) });
    result.is_err_and(|error| error.raw_os_error() == Some(libc::ESRCH))
}

/// The clock ticks in a second, the unit of start times in `/proc`.
#[cfg(all(target_os = "linux", not(feature = "portable")))]
pub fn ticks_per_second() -> u64 {
    // SAFETY: it takes a plain integer.
    let ticks = unsafe { libc::sysconf(libc::_SC_CLK_TCK) };
    u64::try_from(ticks).unwrap_or(100).max(1)
}

/// Raises the limit on open files towards `wanted`, as far as the system allows. Returns the
/// resulting limit, or `wanted` if that is smaller.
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

/// Lets `listener` queue more connections than std's 128. A client that finds the queue full
/// waits a second before it tries again.
pub fn lengthen_queue(listener: &TcpListener) -> io::Result<()> {
    // SAFETY: it takes plain integers, and the descriptor is open.
    checked(unsafe { libc::listen(listener.as_raw_fd(), 1024) }).map(drop)
}

/// Connects to the Unix socket at `path`. If its queue is full, std would wait for ever.
pub fn connect_at_once(path: &Path) -> io::Result<OwnedFd> {
    // SAFETY: all zeros are a valid sockaddr_un.
    let mut address: libc::sockaddr_un = unsafe { std::mem::zeroed() };
    address.sun_family = libc::AF_UNIX as _;
    for (place, byte) in address.sun_path.iter_mut().zip(c_string(path)?.as_bytes()) {
        *place = *byte as _;
    }
    // SAFETY: it takes plain integers, and nothing else owns the descriptor that it returns.
    let socket = unsafe {
        UnixStream::from_raw_fd(checked(libc::socket(libc::AF_UNIX, libc::SOCK_STREAM, 0))?)
    };
    socket.set_nonblocking(true)?;
    let (fd, length) = (socket.as_raw_fd(), size_of_val(&address) as libc::socklen_t);
    // SAFETY: the descriptor is open, and the length is that of `address`.
    unsafe {
        checked(libc::fcntl(fd, libc::F_SETFD, libc::FD_CLOEXEC))?;
        checked(libc::connect(fd, (&raw const address).cast(), length))?;
    }
    socket.set_nonblocking(false)?;
    Ok(socket.into())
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

/// The path of the terminal of the process `pid`, if that is a window's.
#[cfg(target_os = "macos")]
pub fn terminal_of(pid: u32) -> Option<String> {
    use std::os::unix::fs::MetadataExt;
    let mut info = MaybeUninit::<libc::proc_bsdinfo>::uninit();
    let (place, size) = (info.as_mut_ptr().cast(), size_of_val(&info) as libc::c_int);
    // SAFETY: the size is that of `info`, which is filled if that size is returned.
    let device = unsafe {
        let filled = libc::proc_pidinfo(pid as _, libc::PROC_PIDTBSDINFO, 0, place, size);
        (filled == size).then(|| info.assume_init().e_tdev)?
    };
    let path = format!("/dev/ttys{:03}", device & 0xFF_FFFF);
    (std::fs::metadata(&path).ok()?.rdev() == u64::from(device)).then_some(path)
}

/// Elsewhere that is taken to be its standard input, where the system shows that.
#[cfg(all(
    not(target_os = "macos"),
    any(not(target_os = "linux"), feature = "portable")
))]
pub fn terminal_of(pid: u32) -> Option<String> {
    let input = std::fs::read_link(format!("/proc/{pid}/fd/0")).ok()?;
    input
        .starts_with("/dev/pts")
        .then(|| input.display().to_string())
}

/// Makes `command` run as a grandchild in a session of its own, with no open descriptor except
/// standard input, output and error.
///
/// The child that `spawn` returns exits at once, and should be waited for.
pub fn detach(command: &mut Command) {
    let listed = std::fs::read_dir("/dev/fd").into_iter().flatten().flatten();
    let inherited: Vec<libc::c_int> = listed
        .filter_map(|fd| fd.file_name().to_str()?.parse().ok())
        .collect();
    // SAFETY: between fork and exec, the closure allocates nothing and makes only async-signal-safe
    // calls.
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

/// On Linux, makes `command` lead a session of its own, and end when the thread that starts it does.
/// Elsewhere it stays in this process's group, so that a Ctrl-C ends both.
pub fn tether(command: &mut Command) {
    // SAFETY: between fork and exec, the closure makes only async-signal-safe calls.
    unsafe {
        command.pre_exec(|| {
            #[cfg(target_os = "linux")]
            checked(libc::setsid())
                .and(checked(libc::prctl(libc::PR_SET_PDEATHSIG, libc::SIGKILL)))?;
            Ok(())
        });
    }
}

/// Kills the group that the child `pid` leads, if it leads one.
pub fn kill_group(pid: u32) {
    // SAFETY: it takes plain integers.
    unsafe { libc::killpg(pid as libc::pid_t, libc::SIGKILL) };
}

/// Sleeps for `period`, and says whether standard output may still have a reader.
pub fn sleep_while_read(period: Duration) -> bool {
    std::thread::sleep(period);
    may_be_read(&io::stdout())
}

/// Whether `stream` is anything but a pipe, a socket or a terminal whose reader has gone.
pub fn may_be_read(stream: &impl AsRawFd) -> bool {
    // macOS reports a hang-up only beside an event that is asked for.
    let mut output = libc::pollfd {
        fd: stream.as_raw_fd(),
        events: libc::POLLOUT,
        revents: 0,
    };
    // SAFETY: `output` is one valid pollfd.
    unsafe { libc::poll(&raw mut output, 1, 0) };
    output.revents & (libc::POLLERR | libc::POLLHUP) == 0
}

/// Gives `synced`, unless the file system has refused that way to sync `file`, and then tries the plain
/// one. On macOS std asks for a flush of the drive, which network and some other file systems lack.
pub fn or_plain_sync(synced: io::Result<()>, file: &File) -> io::Result<()> {
    let refusals = [libc::ENOTSUP, libc::EOPNOTSUPP, libc::ENOTTY, libc::EINVAL];
    match synced.as_ref().map_err(io::Error::raw_os_error) {
        // SAFETY: the descriptor is open.
        Err(Some(code)) if refusals.contains(&code) => {
            checked(unsafe { libc::fsync(file.as_raw_fd()) }).map(drop)
        }
        _ => synced,
    }
}

/// Whether every writer has closed the pipe at `path`. Nothing is read from it.
#[cfg(all(target_os = "linux", not(feature = "portable")))]
pub fn has_no_writer(path: &Path) -> bool {
    use std::os::unix::fs::OpenOptionsExt;
    let Ok(pipe) = File::options()
        .read(true)
        .custom_flags(libc::O_NONBLOCK)
        .open(path)
    else {
        return false;
    };
    let mut input = libc::pollfd {
        fd: pipe.as_raw_fd(),
        events: libc::POLLIN,
        revents: 0,
    };
    // SAFETY: `input` is one valid pollfd.
    unsafe { libc::poll(&raw mut input, 1, 0) };
    input.revents & libc::POLLHUP != 0
}

/// Opens `name` in `folder` for reading, unless it is a symbolic link.
pub fn open_in(folder: &File, name: &OsStr) -> io::Result<File> {
    let name = CString::new(name.as_encoded_bytes())?;
    let flags =
        libc::O_RDONLY | libc::O_NOFOLLOW | libc::O_NONBLOCK | libc::O_NOCTTY | libc::O_CLOEXEC;
    // SAFETY: `name` ends with a NUL, and a new descriptor has no other owner.
    match unsafe { libc::openat(folder.as_raw_fd(), name.as_ptr(), flags) } {
        -1 => Err(io::Error::last_os_error()),
        descriptor => Ok(unsafe { File::from_raw_fd(descriptor) }),
    }
}

/// Ends this process with status 0 after `limit`, whatever it is doing then.
///
/// A thread that slept would do the same, and would add a fifth to the time of a short command.
pub fn exit_after(limit: Duration) -> io::Result<()> {
    extern "C" fn exit(_: libc::c_int) {
        // SAFETY: it takes a plain integer, and may be called in a signal handler.
        unsafe { libc::_exit(0) }
    }
    let timer = libc::itimerval {
        it_interval: libc::timeval {
            tv_sec: 0,
            tv_usec: 0,
        },
        it_value: libc::timeval {
            tv_sec: limit.as_secs() as _,
            tv_usec: limit.subsec_micros() as _,
        },
    };
    let mut set = MaybeUninit::uninit();
    // SAFETY: sigemptyset initializes `set` before anything reads it, the handler has the type that
    // signal expects, and `timer` is a valid itimerval.
    unsafe {
        libc::signal(libc::SIGALRM, exit as *const () as libc::sighandler_t);
        // A blocked signal is inherited from the parent.
        libc::sigemptyset(set.as_mut_ptr());
        libc::sigaddset(set.as_mut_ptr(), libc::SIGALRM);
        libc::pthread_sigmask(libc::SIG_UNBLOCK, set.as_ptr(), null_mut());
        let status = libc::setitimer(libc::ITIMER_REAL, &raw const timer, null_mut());
        checked(status).map(drop)
    }
}

/// Points standard error at `/dev/null`. If it was a pipe, the reader then sees its end.
pub fn release_stderr() -> io::Result<()> {
    let null = File::options().write(true).open("/dev/null")?;
    // SAFETY: both descriptors are open, and nothing owns the one that is replaced.
    checked(unsafe { libc::dup2(null.as_raw_fd(), libc::STDERR_FILENO) }).map(drop)
}

/// SIGINT and SIGTERM, blocked so that one thread can wait for them.
pub struct StopSignals(libc::sigset_t);

impl StopSignals {
    /// Blocks the signals in this thread and in the threads that it starts later. Call this before
    /// starting any thread.
    ///
    /// It also turns SIGXFSZ, which would end the process, into a failed write.
    pub fn block() -> Self {
        let mut set = MaybeUninit::uninit();
        // SAFETY: sigemptyset initializes `set` before anything reads it, and the signal numbers
        // are valid.
        unsafe {
            libc::sigemptyset(set.as_mut_ptr());
            libc::sigaddset(set.as_mut_ptr(), libc::SIGINT);
            libc::sigaddset(set.as_mut_ptr(), libc::SIGTERM);
            libc::pthread_sigmask(libc::SIG_BLOCK, set.as_ptr(), null_mut());
            libc::signal(libc::SIGINT, libc::SIG_DFL);
            libc::signal(libc::SIGTERM, libc::SIG_DFL);
            libc::signal(libc::SIGXFSZ, libc::SIG_IGN);
            Self(set.assume_init())
        }
    }

    /// Waits for one of the signals, and returns its name.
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

/// Whether `path` is on a file system that is mounted read-only.
pub fn is_read_only(path: &Path) -> bool {
    let Ok(path) = c_string(path) else {
        return false;
    };
    // SAFETY: `path` is a live C string.
    let asked = checked(unsafe { libc::access(path.as_ptr(), libc::W_OK) });
    asked.is_err_and(|error| error.kind() == io::ErrorKind::ReadOnlyFilesystem)
}
