//! The tala library.

pub mod api;
pub mod client;
pub mod daemon;
pub mod discover;
pub mod error;
pub mod files;
pub mod hash;
pub mod health;
pub mod presence;
pub mod project;
pub mod registry;
pub mod session;
pub mod stored;
pub mod sys;
pub mod text;
pub mod threads;
pub mod time;
pub mod timed;
pub mod words;
