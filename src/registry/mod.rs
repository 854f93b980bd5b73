//! The index of a project's specs. It knows nothing of HTTP or of processes.
//!
//! The files are the truth, and three stages lead from them to a [`Registry`]:
//!
//! 1. `scan` has `locate` find the files, hashes them, and has `parse` read those that changed.
//! 2. `index` builds the table of `names`, and resolves references into `links`.
//! 3. `validate` blocks duplicates and cycles, and `problems` adds the dangling references.
//!
//! A `Snapshot` remembers one scan, to turn the next into events. A `Task` ranks entries
//! against a request in plain words.

mod diff;
mod entry;
mod event;
mod graph;
mod index;
mod links;
mod locate;
mod names;
mod origin;
mod parse;
mod problems;
mod query;
mod rank;
mod scan;
mod search;
mod snapshot;
mod spec;
mod stored;
mod suggest;
mod validate;
mod words;

// The benchmarks use these.
pub use graph::Direction;
pub use index::Registry;
pub use query::Filter;

pub(crate) use entry::{Entry, EntryId};
pub(crate) use event::{Condition, Event, EventKind, Subject};
pub(crate) use graph::{Graph, Node};
pub(crate) use links::EdgeKind;
pub(crate) use locate::{Extent, bases_above, bases_of, display_path, resolve};
pub(crate) use origin::Scope;
pub(crate) use query::Selection;
pub(crate) use rank::{Evidence, Task};
pub(crate) use scan::{Provenance, Scanned, scan};
pub(crate) use snapshot::Snapshot;
pub(crate) use spec::{Fields, Mention, Problem, Severity, Status};
pub(crate) use words::fold;
