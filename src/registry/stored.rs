//! An entry as `scan.json` and `feed.json` keep it.
//!
//! The fields of a spec are kept as JSON text, so a new one changes nothing here.

use serde::{Deserialize, Serialize};
use serde_json::value::{RawValue, to_raw_value};
use serde_json::{Map, Value};

use super::scan::{Provenance, Scanned};
use super::spec::{Fields, Problem, Spec, Status, fault};
use crate::tools::specs::Kind;

#[derive(Clone, Deserialize, Serialize)]
pub struct StoredEntry {
    pub spec: StoredSpec,
    pub provenance: Provenance,
}

#[derive(Clone, Deserialize, Serialize)]
pub struct StoredSpec {
    pub id: String,
    pub dialect: String,
    #[serde(default)]
    pub kind: Kind,
    pub status: Status,
    fields: Box<RawValue>,
    pub body: String,
    problems: Vec<Problem>,
}

impl StoredEntry {
    pub fn new(scanned: &Scanned) -> Self {
        let spec = StoredSpec::new(&scanned.spec);
        let mut provenance = scanned.provenance.clone();
        // The stored format has no `also`.
        provenance.also.clear();
        Self { spec, provenance }
    }

    /// What tells it from every other entry, and orders them.
    pub fn key(&self) -> (&str, &str, &str) {
        (&self.provenance.path, &self.spec.id, &self.spec.dialect)
    }
}

impl StoredSpec {
    fn new(spec: &Spec) -> Self {
        #[derive(Serialize)]
        struct AllFields<'a> {
            #[serde(flatten)]
            fields: &'a Fields,
            loads: Option<bool>,
        }
        let fields = AllFields {
            fields: &spec.fields,
            loads: spec.loads,
        };
        Self {
            id: spec.id.clone(),
            dialect: spec.dialect().to_string(),
            kind: spec.kind(),
            status: spec.status,
            // Strings, lists and maps with string keys always serialize.
            fields: to_raw_value(&fields).unwrap_or_default(),
            body: spec.body.clone(),
            problems: spec.problems.clone(),
        }
    }

    /// The fields that the release which stored it knew of.
    pub fn fields(&self) -> Map<String, Value> {
        serde_json::from_str(self.fields.get()).unwrap_or_default()
    }

    pub fn fault(&self) -> Option<&Problem> {
        fault(self.status, &self.problems)
    }

    /// Whether `other` is the same reading of a file.
    pub fn reads_as(&self, other: &Self) -> bool {
        self.status == other.status
            && self.fields.get() == other.fields.get()
            && self.problems == other.problems
    }
}
