//! Black-box tests: the real binary, real daemons and real files, in temporary folders.

mod fixture;

mod access;
mod addresses;
mod agents;
mod changes;
mod command_line;
mod conversation;
mod discover;
mod durability;
mod formats;
mod gate;
mod health;
mod lifecycle;
mod live;
mod manual;
mod model;
mod probe;
mod prune;
mod registry;
mod scan;
mod specs;
mod upheaval;
mod worktrees;
