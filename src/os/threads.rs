//! Helpers on top of `std::thread` and `std::sync`.

use std::panic::resume_unwind;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Condvar, Mutex, MutexGuard, PoisonError};
use std::thread;
use std::time::Instant;

use crate::error::{Error, Result};
use crate::sort;
use crate::time;

/// How many items a worker of [`map`] takes at a time.
const BATCH_SIZE: usize = 16;
const MOST_WORKERS: usize = 8;

/// Locks `mutex`, and ignores poison so that a panic in one request does not end the daemon.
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

/// Runs `work` on a detached thread. Where `thread::spawn` would panic, this returns an error.
pub fn spawn(work: impl FnOnce() + Send + 'static) -> Result<()> {
    thread::Builder::new()
        .spawn(work)
        .map(drop)
        .map_err(|error| Error::io("starting a thread", &error))
}

/// Maps `items` in order, on several cores when there are enough items to pay for the threads.
pub fn map<T: Sync, U: Send>(items: &[T], work: impl Fn(&T) -> U + Sync) -> Vec<U> {
    let next = AtomicUsize::new(0);
    let map_batches = || {
        let mut batches = Vec::new();
        loop {
            let start = next.fetch_add(BATCH_SIZE, Ordering::Relaxed);
            let Some(rest) = items.get(start..) else {
                return batches;
            };
            let results = rest.iter().take(BATCH_SIZE).map(&work).collect();
            batches.push(Batch { start, results });
        }
    };
    let mut batches = Vec::new();
    // This thread only waits. A new thread often starts on its parent's core, and would wait
    // milliseconds to be moved if the parent kept that core busy.
    thread::scope(|scope| {
        let mut workers = Vec::new();
        for _ in 0..worker_count(items.len()) {
            if let Ok(worker) = thread::Builder::new().spawn_scoped(scope, map_batches) {
                workers.push(worker);
            }
        }
        for worker in workers {
            batches.extend(worker.join().unwrap_or_else(|panic| resume_unwind(panic)));
        }
    });
    // If there were no workers, all of the work is done here.
    batches.extend(map_batches());
    sort::by_key(&mut batches, |batch| batch.start);
    let mut mapped = Vec::with_capacity(items.len());
    for batch in batches {
        mapped.extend(batch.results);
    }
    mapped
}

/// The results for consecutive items, the first of which has the index `start`.
struct Batch<U> {
    start: usize,
    results: Vec<U>,
}

/// How many threads are worth starting for this many items. Each should get at least two batches.
fn worker_count(items: usize) -> usize {
    let worthwhile = items / (2 * BATCH_SIZE);
    if worthwhile < 2 {
        return 0;
    }
    let cores = thread::available_parallelism().map_or(0, usize::from);
    cores.min(worthwhile).min(MOST_WORKERS)
}
