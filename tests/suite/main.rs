//! Black-box tests: the real binary, real daemons and real files, in temporary folders.

mod fixture;

mod access;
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
mod probe;
mod registry;
mod scan;
mod specs;
