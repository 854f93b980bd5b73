//! `make soak`: agents ask and answer while everything around them is killed.
//!
//! The `storm` starts a `stand_in` for each agent in the `checkouts`, prompts them, and kills. They
//! note what they send in the `ledger`, and what tala gives them goes to their `transcript`. The
//! `verdict` compares the ledger with the `evidence`, which is those and tala's own history.
//!
//! `KILLS` sets the length, and with 0 nothing may come twice. `SEED` sets the choices but not the
//! timing, so no two runs are the same.

mod checkouts;
mod evidence;
#[allow(dead_code, unused_imports, reason = "the suite uses the rest")]
#[path = "../suite/fixture/mod.rs"]
mod fixture;
mod ledger;
mod stand_in;
mod storm;
mod transcript;
mod verdict;

use std::panic::{self, AssertUnwindSafe};
use std::{env, process};

use fixture::{Dice, World, until};
use storm::Storm;

fn main() {
    if let Ok(part) = env::var(stand_in::PART) {
        return stand_in::run(serde_json::from_str(&part).unwrap());
    }
    let (kills, seed) = (setting("KILLS", 10_000), setting("SEED", 1));
    println!("soak: KILLS={kills} SEED={seed}");
    let world = World::new();
    let outcome = panic::catch_unwind(AssertUnwindSafe(|| {
        let mut storm = Storm::new(&world, Dice(seed as u64), kills > 0);
        match kills {
            0 => storm.chatter(),
            _ => storm.rage(kills),
        }
        let verdict = storm.calm();
        verdict.print();
        verdict.is_good()
    }));
    end_processes(&world);
    if !matches!(outcome, Ok(true)) {
        let kept = world.home.parent().unwrap().display();
        eprintln!("soak: failed with KILLS={kills} SEED={seed}; its files are kept in {kept}");
        // This runs no destructor, so the folder stays.
        process::exit(1);
    }
}

fn setting(name: &str, default: usize) -> usize {
    match env::var(name).unwrap_or_default().as_str() {
        "" => default,
        value => value.parse().expect(name),
    }
}

/// Kills the daemons, and what the agents have left running. Nothing else has the world's home.
fn end_processes(world: &World) {
    let home = world.folder(&world.home);
    until("no process is left", || {
        let pids = world.processes("");
        let words: Vec<String> = pids.iter().map(u32::to_string).collect();
        home.sh(&format!("kill -s KILL {}", words.join(" ")));
        pids.is_empty()
    });
}
