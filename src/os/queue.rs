//! A queue between threads. Each type that goes through std's channel adds 11 KB to the binary.

use std::collections::VecDeque;
use std::sync::{Arc, Condvar, Mutex};
use std::time::{Duration, Instant};

use super::threads::{lock, wait_until};

pub struct Queue<T> {
    items: Mutex<VecDeque<T>>,
    filled: Condvar,
}

impl<T> Queue<T> {
    pub fn new() -> Arc<Self> {
        Arc::new(Self {
            items: Mutex::default(),
            filled: Condvar::new(),
        })
    }

    pub fn push(&self, item: T) {
        lock(&self.items).push_back(item);
        self.filled.notify_one();
    }

    /// The oldest item, if there is one within `patience`.
    pub fn pop(&self, patience: Duration) -> Option<T> {
        let deadline = Instant::now() + patience;
        let is_filled = |items: &VecDeque<T>| !items.is_empty();
        wait_until(&self.items, &self.filled, deadline, is_filled).pop_front()
    }
}
