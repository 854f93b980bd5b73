//! The little that tala needs on top of `std::thread` and `std::sync`.

use std::panic::resume_unwind;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Condvar, Mutex, MutexGuard, PoisonError};
use std::thread;
use std::time::Instant;

use crate::error::{Error, Result};
use crate::time;

/// Locks `mutex`. A request that panicked must not take the daemon with it, so poison is ignored.
pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Sleeps on `changed` until `ready` holds or `deadline` comes.
pub fn wait_until<'a, T>(
    mutex: &'a Mutex<T>,
    changed: &Condvar,
    deadline: Instant,
    mut ready: impl FnMut(&T) -> bool,
) -> MutexGuard<'a, T> {
    let patience = time::left(deadline).unwrap_or_default();
    let waited = changed.wait_timeout_while(lock(mutex), patience, |state| !ready(state));
    waited.unwrap_or_else(PoisonError::into_inner).0
}

/// Runs `work` on a thread that nobody joins. Unlike `thread::spawn`, it does not panic when there is none to be had.
pub fn spawn(work: impl FnOnce() + Send + 'static) -> Result<()> {
    thread::Builder::new()
        .spawn(work)
        .map(drop)
        .map_err(|error| Error::io("starting a thread", &error))
}

/// Maps `items` in order, on several cores when there are enough items to pay for the threads.
pub fn map<T: Sync, U: Send>(items: &[T], work: impl Fn(&T) -> U + Sync) -> Vec<U> {
    const BATCH: usize = 16;
    const MOST_THREADS: usize = 8;
    let next = AtomicUsize::new(0);
    let drain = || {
        let mut done = Vec::new();
        loop {
            let start = next.fetch_add(BATCH, Ordering::Relaxed);
            let Some(rest) = items.get(start..) else {
                return done;
            };
            done.push((
                start,
                rest.iter().take(BATCH).map(&work).collect::<Vec<U>>(),
            ));
        }
    };
    let threads = match items.len() / (2 * BATCH) {
        ..2 => 0,
        worthwhile => thread::available_parallelism()
            .map_or(0, usize::from)
            .min(worthwhile)
            .min(MOST_THREADS),
    };
    // This thread waits rather than works: a new one often starts on its core, and is moved only milliseconds later.
    let mut batches: Vec<_> = thread::scope(|scope| {
        let workers: Vec<_> = (0..threads)
            .filter_map(|_| thread::Builder::new().spawn_scoped(scope, drain).ok())
            .collect();
        workers
            .into_iter()
            .flat_map(|worker| worker.join().unwrap_or_else(|panic| resume_unwind(panic)))
            .collect()
    });
    batches.extend(drain());
    batches.sort_unstable_by_key(|&(start, _)| start);
    let mut mapped = Vec::with_capacity(items.len());
    batches
        .into_iter()
        .for_each(|(_, batch)| mapped.extend(batch));
    mapped
}
