//! Finding the neighbours and their agents. It starts no daemon and writes in no project.
//!
//! `walk` lists the folders that could be projects, `survey` reads their configs and adds what
//! `--all` adds, and `daemons` has `probe` ask each distinct address once. `neighbours` joins that
//! with the running agents and the `specs`, and `changes` compares it with an earlier run.
//!
//! Whatever is wrong with one project becomes a problem on its row, and the rest go on. Only
//! running out of descriptors fails the whole, because any row might then be wrong.

pub mod changes;
mod daemons;
pub mod find;
mod neighbours;
mod probe;
mod specs;
mod surroundings;
pub mod survey;
mod walk;

pub use neighbours::{Neighbour, Options, Relation, discover};
pub use probe::{Agent, Probe};
pub use specs::Match;
pub use surroundings::Surroundings;
pub use walk::{REACH, Scope};
