//! `make bench`. tala-performance(7) describes the method and has the figures.
//!
//! Arguments pick parts by name. A missed target is reported but is no failure, because the figures
//! depend on the machine.

mod daemon;
mod departed;
mod discover;
#[allow(dead_code, unused_imports, reason = "the suite uses the rest")]
#[path = "../suite/fixture/mod.rs"]
mod fixture;
#[path = "../../src/hash.rs"]
mod hash;
mod hcom;
mod history;
mod hook;
mod hosts;
mod journal;
mod measure;
mod ps;
mod questions;
mod registry;
#[allow(dead_code, reason = "`make ssh-check` uses the rest")]
#[path = "../ssh/server.rs"]
mod server;

fn main() {
    let parts: [(&str, fn()); 10] = [
        ("hook", hook::run),
        ("departed", departed::run),
        ("questions", questions::run),
        ("hcom", hcom::run),
        ("ps", ps::run),
        ("hosts", hosts::run),
        ("discover", discover::run),
        ("daemon", daemon::run),
        ("history", history::run),
        ("registry", registry::run),
    ];
    let wanted: Vec<String> = std::env::args()
        .skip(1)
        .filter(|argument| !argument.starts_with('-'))
        .collect();
    for (name, run) in parts {
        if wanted.is_empty() || wanted.iter().any(|part| part == name) {
            run();
        }
    }
}
