//! Threads that take turns at waiting for a job.
//!
//! The thread that gets a job also does it, while another waits for the next. So no job waits for
//! another to end, and most wait for no thread to be started or woken.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex};

use super::threads::{self, lock};
use crate::error::Result;

/// A thread that has done its job ends if so many others are idle.
const MOST_IDLE: usize = 2;

/// What a thread is to do next.
pub type Job = Box<dyn FnOnce()>;

struct Pool {
    next: Mutex<Box<dyn FnMut() -> Option<Job> + Send>>,
    idle: AtomicUsize,
}

/// Does each job that `next` gives, in the background, until that gives none.
///
/// A job that would leave no thread to wait for the next one is dropped.
pub fn serve(next: impl FnMut() -> Option<Job> + Send + 'static) -> Result<()> {
    let pool = Arc::new(Pool {
        next: Mutex::new(Box::new(next)),
        idle: AtomicUsize::new(1),
    });
    pool.add_thread()
}

impl Pool {
    /// The caller has already counted the new thread as idle.
    fn add_thread(self: &Arc<Self>) -> Result<()> {
        let pool = Arc::clone(self);
        threads::spawn(move || pool.work())
    }

    fn work(self: Arc<Self>) {
        loop {
            let mut next = lock(&self.next);
            let Some(job) = next() else { return };
            // Only the holder of the lock lowers the count, so it never reaches zero.
            if self.idle.load(Ordering::Relaxed) > 1 {
                self.idle.fetch_sub(1, Ordering::Relaxed);
            } else if self.add_thread().is_err() {
                continue;
            }
            drop(next);
            job();
            if self.idle.load(Ordering::Relaxed) >= MOST_IDLE {
                return;
            }
            self.idle.fetch_add(1, Ordering::Relaxed);
        }
    }
}
