//! Helpers on top of `std::thread` and `std::sync`.

use std::cell::Cell;
use std::sync::{Condvar, Mutex, MutexGuard, PoisonError};
use std::thread;
use std::time::Instant;

use crate::error::{Error, Result};
use crate::time;

/// How many items a worker of [`map`] takes at a time.
const BATCH_SIZE: usize = 16;
const MOST_WORKERS: usize = 8;

thread_local! {
    /// A worker starts no workers, because the other cores are busy already.
    static IS_WORKER: Cell<bool> = const { Cell::new(false) };
}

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
    match thread::Builder::new().spawn(work) {
        Ok(_) => Ok(()),
        Err(error) => Err(Error::io("starting a thread", &error)),
    }
}

/// Maps `items` in order, on several cores when there are enough items to pay for the threads.
pub fn map<T: Sync, U: Send>(items: &[T], work: impl Fn(&T) -> U + Sync) -> Vec<U> {
    map_batches(items, BATCH_SIZE, worker_count(items.len()), work)
}

/// The same where each item is worth a thread, as a whole project is.
pub fn map_large<T: Sync, U: Send>(items: &[T], work: impl Fn(&T) -> U + Sync) -> Vec<U> {
    // With few items, the cores are better shared out within each.
    let workers = if items.len() < 2 * cores() {
        0
    } else {
        cores()
    };
    map_batches(items, 1, workers, work)
}

fn map_batches<T: Sync, U: Send>(
    items: &[T],
    size: usize,
    workers: usize,
    work: impl Fn(&T) -> U + Sync,
) -> Vec<U> {
    let mut mapped: Vec<Vec<U>> = items.chunks(size).map(|_| Vec::new()).collect();
    let batches = Mutex::new(items.chunks(size).zip(&mut mapped));
    let next_batch = || lock(&batches).next();
    let take_batches = || {
        while let Some((batch, results)) = next_batch() {
            results.extend(batch.iter().map(&work));
        }
    };
    // This thread only waits. A new thread often starts on its parent's core, and would wait
    // milliseconds to be moved if the parent kept that core busy.
    thread::scope(|scope| {
        for _ in 0..workers {
            let _ = thread::Builder::new().spawn_scoped(scope, || {
                IS_WORKER.set(true);
                take_batches();
            });
        }
    });
    // If there were no workers, all of the work is done here.
    take_batches();
    mapped.into_iter().flatten().collect()
}

/// How many threads are worth starting for this many items. Each should get at least two batches.
fn worker_count(items: usize) -> usize {
    let worthwhile = items / (2 * BATCH_SIZE);
    if worthwhile < 2 || IS_WORKER.get() {
        return 0;
    }
    cores().min(worthwhile)
}

fn cores() -> usize {
    thread::available_parallelism()
        .map_or(0, usize::from)
        .min(MOST_WORKERS)
}
