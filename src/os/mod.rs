//! What tala needs from the operating system: bounded files, streams with deadlines, threads, and
//! the calls that std does not offer.

pub mod deadline;
pub mod files;
pub mod sys;
pub mod threads;
