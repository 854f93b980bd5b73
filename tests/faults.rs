//! Faults for the suite to preload into tala on Linux. The suite builds this file by itself, as a
//! shared library.

use std::ffi::{CStr, c_char, c_int, c_long, c_void};
use std::mem::transmute;
use std::path::PathBuf;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;
use std::{env, fs, thread};

const EPERM: c_int = 1;
const SIGKILL: c_int = 9;
const EAGAIN: c_int = 11;
const EMFILE: c_int = 24;
const CLOCK_REALTIME: c_int = 0;
const CLOCK_MONOTONIC: c_int = 1;
const RTLD_NEXT: *mut c_void = -1isize as *mut c_void;

#[repr(C)]
pub struct Timespec {
    seconds: c_long,
    nanoseconds: c_long,
}

type ClockGettime = extern "C" fn(c_int, &mut Timespec) -> c_int;

unsafe extern "C" {
    safe fn fsync(fd: c_int) -> c_int;
    safe fn raise(signal: c_int) -> c_int;
    safe fn __errno_location() -> *mut c_int;
    fn dlsym(handle: *mut c_void, name: *const c_char) -> Option<ClockGettime>;
}

/// Stalls for as long as the file that `variable` names exists, and creates `FILE.entered` to say so.
fn stall(variable: &str) {
    let file = env::var_os(variable).map(PathBuf::from).unwrap_or_default();
    while file.exists() {
        let _ = fs::write(file.with_extension("entered"), "");
        thread::sleep(Duration::from_millis(2));
    }
}

/// Stalls by `$STALL`. With `$SYNC_ERROR` it fails with that number.
#[unsafe(no_mangle)]
pub extern "C" fn fdatasync(fd: c_int) -> c_int {
    if let Ok(Ok(number)) = env::var("SYNC_ERROR").map(|it| it.parse()) {
        return fail(number);
    }
    stall("STALL");
    fsync(fd)
}

/// While the file `$STEP` exists, each look at the daemon's socket creates `$STEP.entered`, and
/// stalls until that is removed.
///
/// # Safety
///
/// As for the C library's function.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn statx(
    folder: c_int,
    path: *const c_char,
    flags: c_int,
    mask: c_int,
    status: usize,
) -> c_int {
    let step = env::var_os("STEP").map(PathBuf::from).unwrap_or_default();
    // SAFETY: a path that is not null is a C string.
    if !path.is_null() && unsafe { CStr::from_ptr(path) } == c"socket" && step.exists() {
        let entered = step.with_extension("entered");
        let _ = fs::write(&entered, "");
        while step.exists() && entered.exists() {
            thread::sleep(Duration::from_millis(2));
        }
    }
    // SAFETY: the name is a C string, and the C library's function has the type of this one.
    let real: extern "C" fn(c_int, *const c_char, c_int, c_int, usize) -> c_int =
        unsafe { transmute(dlsym(RTLD_NEXT, c"statx".as_ptr())) };
    real(folder, path, flags, mask, status)
}

/// Fails as it does for a user who has too many instances.
#[unsafe(no_mangle)]
pub extern "C" fn inotify_init1(_: c_int) -> c_int {
    fail(EMFILE)
}

/// Puts the monotonic clock `$JUMP_SECONDS` ahead, or ten, while the file `$CLOCK_JUMP` exists.
/// Adds `$SHIFT_SECONDS` to the time of day.
#[unsafe(no_mangle)]
pub extern "C" fn clock_gettime(clock: c_int, time: &mut Timespec) -> c_int {
    // SAFETY: the name is a C string, and the C library's function has the declared type.
    let real = unsafe { dlsym(RTLD_NEXT, c"clock_gettime".as_ptr()) };
    let status = real.expect("the C library has clock_gettime")(clock, time);
    let jumped = env::var_os("CLOCK_JUMP").is_some_and(|path| PathBuf::from(path).exists());
    if clock == CLOCK_MONOTONIC && jumped {
        let seconds = env::var("JUMP_SECONDS").ok();
        time.seconds += seconds.and_then(|it| it.parse().ok()).unwrap_or(10);
    }
    if clock == CLOCK_REALTIME {
        let seconds = env::var("SHIFT_SECONDS").ok();
        time.seconds += seconds.and_then(|it| it.parse().ok()).unwrap_or(0);
    }
    status
}

/// With `$NO_NETWORK` set, it fails as it does in a sandbox.
#[unsafe(no_mangle)]
pub extern "C" fn socket(domain: c_int, kind: c_int, protocol: c_int) -> c_int {
    if env::var_os("NO_NETWORK").is_some() {
        return fail(EPERM);
    }
    // SAFETY: the name is a C string, and the C library's function has the type of this one.
    let real: extern "C" fn(c_int, c_int, c_int) -> c_int =
        unsafe { transmute(dlsym(RTLD_NEXT, c"socket".as_ptr())) };
    real(domain, kind, protocol)
}

/// With `$MOST_THREADS` set, it fails after so many, as it does at a user's limit on processes.
#[unsafe(no_mangle)]
pub extern "C" fn pthread_create(
    thread: usize,
    attributes: usize,
    start: usize,
    argument: usize,
) -> c_int {
    static STARTED: AtomicUsize = AtomicUsize::new(0);
    let most = env::var("MOST_THREADS")
        .ok()
        .and_then(|most| most.parse().ok());
    if most.is_some_and(|most: usize| STARTED.fetch_add(1, Ordering::SeqCst) >= most) {
        return EAGAIN;
    }
    // SAFETY: the name is a C string, and the C library's function takes four pointers.
    let real: extern "C" fn(usize, usize, usize, usize) -> c_int =
        unsafe { transmute(dlsym(RTLD_NEXT, c"pthread_create".as_ptr())) };
    real(thread, attributes, start, argument)
}

/// With `$KILL_AT` set, the process is killed before that one of its changes to a folder.
fn count_change() {
    static CHANGES: AtomicUsize = AtomicUsize::new(1);
    let change = CHANGES.fetch_add(1, Ordering::SeqCst);
    if env::var("KILL_AT").is_ok_and(|at| at == change.to_string()) {
        raise(SIGKILL);
    }
}

/// Defines calls that count as such a change. None has more than three arguments of a word each.
macro_rules! changes {
    ($($name:ident)*) => {$(
        #[unsafe(no_mangle)]
        pub extern "C" fn $name(a: usize, b: usize, c: usize) -> c_int {
            count_change();
            let name = concat!(stringify!($name), "\0");
            // SAFETY: the name is a C string, and the function ignores the arguments that it lacks.
            let real: extern "C" fn(usize, usize, usize) -> c_int =
                unsafe { transmute(dlsym(RTLD_NEXT, name.as_ptr().cast())) };
            real(a, b, c)
        }
    )*};
}

changes!(rename symlink unlink unlinkat);

/// For `$KILL_AT`, whatever follows the cutting of a file counts as a change too.
#[unsafe(no_mangle)]
pub extern "C" fn ftruncate64(fd: c_int, length: i64) -> c_int {
    // SAFETY: the name is a C string, and the C library's function has the type of this one.
    let real: extern "C" fn(c_int, i64) -> c_int =
        unsafe { transmute(dlsym(RTLD_NEXT, c"ftruncate64".as_ptr())) };
    let status = real(fd, length);
    count_change();
    status
}

fn fail(error: c_int) -> c_int {
    // SAFETY: it points to this thread's errno.
    unsafe { *__errno_location() = error };
    -1
}

/// Creates the file `$LISTED`, to show that every process has been listed.
fn note_listing() {
    // Between a fork and its exec, the variables are already those of the next program.
    let variables = fs::read_to_string("/proc/self/environ").unwrap_or_default();
    if let Some(path) = variables
        .split('\0')
        .find_map(|it| it.strip_prefix("LISTED="))
    {
        let _ = fs::write(path, "");
    }
}

/// Notes a listing of `/proc`, and stalls one of the agents' records by `$STALL_RECORDS`.
///
/// # Safety
///
/// As for the C library's function.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn opendir(path: *const c_char) -> *mut c_void {
    // SAFETY: the names are C strings, and the C library's function has the type of this one.
    unsafe {
        if CStr::from_ptr(path) == c"/proc" {
            note_listing();
        }
        if CStr::from_ptr(path).to_bytes().ends_with(b"/agents") {
            stall("STALL_RECORDS");
        }
        let real: extern "C" fn(*const c_char) -> *mut c_void =
            transmute(dlsym(RTLD_NEXT, c"opendir".as_ptr()));
        real(path)
    }
}

/// Notes a run of `ps -A`.
///
/// # Safety
///
/// As for the C library's function.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn execvp(program: *const c_char, words: *const *const c_char) -> c_int {
    // SAFETY: `words` are C strings up to a null, of which the first is the program's name. The C
    // library's function has the type of this one.
    unsafe {
        if CStr::from_ptr(program) == c"ps" && CStr::from_ptr(*words.add(1)) == c"-A" {
            note_listing();
        }
        let real: extern "C" fn(*const c_char, *const *const c_char) -> c_int =
            transmute(dlsym(RTLD_NEXT, c"execvp".as_ptr()));
        real(program, words)
    }
}
