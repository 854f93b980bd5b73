//! Black-box tests: the real binary, real daemons and real files, in temporary folders.

#[cfg_attr(
    not(target_os = "linux"),
    allow(dead_code, reason = "some tests are for Linux alone")
)]
mod fixture;

mod access;
mod addresses;
mod agents;
mod attachments;
mod cancels;
mod changes;
mod command_line;
mod configs;
mod connect;
mod consent;
#[cfg(target_os = "linux")]
mod containers;
mod conversation;
mod copies;
mod delivery;
#[cfg(target_os = "linux")]
mod dialogs;
mod discover;
mod durability;
mod edits;
mod endings;
#[cfg(target_os = "linux")]
mod examples;
mod find;
mod following;
mod formats;
mod gate;
mod grants;
mod handover;
#[allow(dead_code, reason = "the program uses the rest")]
#[path = "../../src/hash.rs"]
mod hash;
mod health;
mod hooks;
#[cfg(target_os = "linux")]
mod hosts;
mod inbox;
mod kinds;
#[cfg(target_os = "linux")]
mod labels;
mod layouts;
mod lifecycle;
mod listing;
mod live;
mod loading;
mod manual;
mod memory;
mod model;
mod namesakes;
mod ownership;
mod privacy;
mod probe;
mod prune;
mod questions;
mod quoting;
mod references;
mod registry;
#[cfg(target_os = "linux")]
mod remote_mail;
#[cfg(target_os = "linux")]
mod remote_questions;
mod scan;
mod settings;
mod setup;
mod sources;
mod specs;
mod stalls;
mod stores;
mod timeline;
#[cfg(target_os = "linux")]
mod uninstall;
mod upheaval;
mod waking;
mod worktrees;
