//! The index of a project's specs. It knows nothing of HTTP or of processes.
//!
//! The files are the truth, and three stages lead from them to a [`Registry`]:
//!
//! 1. [`scan`] has `locate` find the files, hashes them, and has `parse` read those that changed.
//! 2. `index` builds the table of `names`, and resolves references into `links`.
//! 3. `validate` blocks duplicates and cycles, and `problems` adds the dangling references.
//!
//! A [`Snapshot`] remembers one scan, to turn the next into events. A [`Task`] ranks entries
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

pub use entry::{Entry, EntryId};
pub use event::{Condition, Event, EventKind, Subject};
pub use graph::{Direction, Edge, EdgeKind, Graph, Node, Step};
pub use index::Registry;
pub use locate::{Extent, Watch, bases_above, bases_of, display_path, resolve};
pub use origin::Scope;
pub use query::{Filter, Selection};
pub use rank::{Evidence, Task};
pub use scan::{Provenance, Scanned, scan};
pub use snapshot::Snapshot;
pub use spec::{Fields, Mention, Problem, Severity, Spec, Status};
pub use words::fold;
