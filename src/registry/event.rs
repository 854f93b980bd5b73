//! The events that scans report. tala-registry(1) defines them.
//!
//! The daemon stores its recent events, so a field that is added here must have a default.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::diff::Change;
use crate::time::Timestamp;
use crate::tools::specs::Kind;

/// Something that a scan found, or its end.
#[derive(Clone, Debug, Deserialize, Serialize)]
pub struct Event {
    /// It rises with every event.
    pub seq: u64,
    #[serde(flatten)]
    pub what: EventKind,
    /// When the scan found it.
    pub at: Timestamp,
}

#[derive(Clone, Debug, Deserialize, Serialize)]
#[serde(tag = "event", rename_all = "snake_case")]
pub enum EventKind {
    Added(Subject),
    Modified {
        #[serde(flatten)]
        subject: Subject,
        fields: Vec<String>,
        changes: BTreeMap<String, Change>,
    },
    Removed(Subject),
    ScanComplete {
        metric: String,
        scan: u64,
        specs: usize,
        added: usize,
        modified: usize,
        removed: usize,
        duration_ms: f64,
    },
}

/// The entry that an event is about: as it now is, or as it last was.
#[derive(Clone, Debug, Deserialize, Serialize)]
pub struct Subject {
    pub id: String,
    pub dialect: String,
    #[serde(default)]
    pub kind: Kind,
    pub path: String,
    pub hash: String,
    /// Present if the change broke the spec or mended it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub condition: Option<Condition>,
    /// What broke it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub message: Option<String>,
}

#[derive(Clone, Copy, Debug, Deserialize, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Condition {
    Broken,
    Mended,
}
