//! Faults for the suite to preload into a daemon on Linux. It builds this file by itself, as a shared library.

use std::ffi::c_int;
use std::path::PathBuf;
use std::time::Duration;
use std::{env, fs, thread};

const EMFILE: c_int = 24;

unsafe extern "C" {
    safe fn fsync(fd: c_int) -> c_int;
    safe fn __errno_location() -> *mut c_int;
}

/// Stalls for as long as the file `$STALL` exists, and shows that it does by making `$STALL.entered`.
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
