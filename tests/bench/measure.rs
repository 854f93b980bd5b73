//! Timing two things in turn, and printing the result beside its target.

use std::process::{Command, Stdio};
use std::time::Instant;

#[derive(Clone, Copy)]
pub enum Target {
    AtMost(f64),
    AtLeast(f64),
    /// The figure is only reported.
    Unset,
}

pub fn median(mut values: Vec<f64>) -> f64 {
    values.sort_by(f64::total_cmp);
    values[values.len() / 2]
}

/// How long `work` takes, in milliseconds.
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

/// Times `a` and `b` in turn, and reports the median of their ratios.
pub fn compare(
    what: &str,
    rounds: usize,
    target: Target,
    mut a: impl FnMut() -> f64,
    mut b: impl FnMut() -> f64,
) {
    // The first round only warms the caches.
    a();
    b();
    let mut times_a = Vec::new();
    let mut times_b = Vec::new();
    let mut ratios = Vec::new();
    for _ in 0..rounds {
        let time_a = a();
        let time_b = b();
        times_a.push(time_a);
        times_b.push(time_b);
        ratios.push(time_a / time_b);
    }
    let least = |times: &[f64]| times.iter().copied().fold(f64::MAX, f64::min);
    let best = format!("{:.2} / {:.2}", least(&times_a), least(&times_b));
    let usual = format!("{:.2} ms / {:.2} ms", median(times_a), median(times_b));
    let detail = format!("{usual} (at best {best})");
    figure(what, median(ratios), "x", target, &detail);
}

pub fn figure(what: &str, value: f64, unit: &str, target: Target, detail: &str) {
    let verdict = |is_met| if is_met { "met" } else { "MISSED" };
    let (target, verdict) = match target {
        Target::AtMost(bound) => (format!("<= {bound}{unit}"), verdict(value <= bound)),
        Target::AtLeast(bound) => (format!(">= {bound}{unit}"), verdict(value >= bound)),
        Target::Unset => (String::new(), ""),
    };
    println!("{what:56} {value:8.2}{unit:3}  {target:10} {verdict:6} {detail}");
}

pub fn skipped(what: &str, why: &str) {
    println!("{what:56} skipped: {why}");
}

pub fn resident_megabytes(pid: u32) -> Option<f64> {
    let status = std::fs::read_to_string(format!("/proc/{pid}/status")).ok()?;
    let (_, rest) = status.split_once("VmRSS:")?;
    let kibibytes: f64 = rest.split_whitespace().next()?.parse().ok()?;
    Some(kibibytes * 1024.0 / 1e6)
}
