//! `make bench`. tala-performance(7) describes the method and has the figures.
//!
//! Arguments pick parts by name. A missed target is reported, and fails nothing: figures depend on the machine.

mod daemon;
mod discover;
#[allow(dead_code, unused_imports, reason = "the suite uses the rest")]
#[path = "../suite/fixture/mod.rs"]
mod fixture;
mod measure;
mod registry;

use measure::Target::AtMost;

fn main() {
    let parts: [(&str, fn()); 4] = [
        ("discover", discover::run),
        ("daemon", daemon::run),
        ("registry", registry::run),
        ("size", size),
    ];
    let wanted: Vec<String> = std::env::args()
        .skip(1)
        .filter(|argument| !argument.starts_with('-'))
        .collect();
    for (_, run) in parts
        .iter()
        .filter(|(name, _)| wanted.is_empty() || wanted.iter().any(|part| part == name))
    {
        run();
    }
}

fn size() {
    measure::figure(
        "stripped binary",
        std::fs::metadata(fixture::TALA).unwrap().len() as f64 / 1e6,
        " MB",
        AtMost(2.5),
        "",
    );
}
