//! Faults for the suite to preload into tala on Linux. The suite builds this file by itself, as a
//! shared library.

use std::ffi::{c_char, c_int, c_long, c_void};
use std::path::PathBuf;
use std::time::Duration;
use std::{env, fs, thread};

const EMFILE: c_int = 24;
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
    safe fn __errno_location() -> *mut c_int;
    fn dlsym(handle: *mut c_void, name: *const c_char) -> Option<ClockGettime>;
}

/// Stalls for as long as the file `$STALL` exists, and creates `$STALL.entered` to say so.
#[unsafe(no_mangle)]
pub extern "C" fn fdatasync(fd: c_int) -> c_int {
    let stall = env::var_os("STALL").map(PathBuf::from).unwrap_or_default();
    while stall.exists() {
        let _ = fs::write(stall.with_extension("entered"), "");
        thread::sleep(Duration::from_millis(2));
    }
    fsync(fd)
}

/// Fails as it does for a user who has too many instances.
#[unsafe(no_mangle)]
pub extern "C" fn inotify_init1(_: c_int) -> c_int {
    // SAFETY: it points to this thread's errno.
    unsafe { *__errno_location() = EMFILE };
    -1
}

/// Puts the monotonic clock ten seconds ahead while the file `$CLOCK_JUMP` exists.
#[unsafe(no_mangle)]
pub extern "C" fn clock_gettime(clock: c_int, time: &mut Timespec) -> c_int {
    // SAFETY: the name is a C string, and the C library's function has the declared type.
    let real = unsafe { dlsym(RTLD_NEXT, c"clock_gettime".as_ptr()) };
    let status = real.expect("the C library has clock_gettime")(clock, time);
    let jumped = env::var_os("CLOCK_JUMP").is_some_and(|path| PathBuf::from(path).exists());
    if clock == CLOCK_MONOTONIC && jumped {
        time.seconds += 10;
    }
    status
}
