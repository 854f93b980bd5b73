//! Timing two things in turn, and printing the result beside its target.

use std::process::{Command, Stdio};
use std::time::Instant;

#[derive(Clone, Copy)]
pub enum Target {
    AtMost(f64),
    AtLeast(f64),
}

pub fn median(mut values: Vec<f64>) -> f64 {
    values.sort_by(f64::total_cmp);
    values[values.len() / 2]
}

/// In milliseconds.
pub fn time(work: impl FnOnce()) -> f64 {
    let began = Instant::now();
    work();
    began.elapsed().as_secs_f64() * 1e3
}

/// Times the whole process of `command`, with its output thrown away.
pub fn process(mut command: Command) -> impl FnMut() -> f64 {
    command.stdin(Stdio::null()).stdout(Stdio::null());
    move || time(|| assert!(command.status().unwrap().success(), "{command:?}"))
}

/// Alternates `a` and `b`, after a round to warm the caches, and reports the median of their ratios.
pub fn compare(
    what: &str,
    rounds: usize,
    target: Target,
    mut a: impl FnMut() -> f64,
    mut b: impl FnMut() -> f64,
) {
    let pairs: Vec<(f64, f64)> = (0..=rounds).map(|_| (a(), b())).skip(1).collect();
    let ratio = median(pairs.iter().map(|(a, b)| a / b).collect());
    let (a, b) = pairs.into_iter().unzip();
    figure(
        what,
        ratio,
        "x",
        target,
        &format!("{:.2} ms / {:.2} ms", median(a), median(b)),
    );
}

pub fn figure(what: &str, value: f64, unit: &str, target: Target, detail: &str) {
    let (met, sign, bound) = match target {
        Target::AtMost(bound) => (value <= bound, "<=", bound),
        Target::AtLeast(bound) => (value >= bound, ">=", bound),
    };
    let (target, verdict) = (
        format!("{sign} {bound}{unit}"),
        if met { "met" } else { "MISSED" },
    );
    println!("{what:52} {value:8.2}{unit:3}  {target:10} {verdict:6} {detail}");
}

pub fn skipped(what: &str, why: &str) {
    println!("{what:52} skipped: {why}");
}
