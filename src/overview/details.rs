//! What `ps --long` adds to an agent's row.

use std::cell::LazyCell;
use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use crate::address::AddressBook;
use crate::agent::{self, Process, tmux};

#[derive(Clone, Default, Deserialize, Serialize)]
pub struct Details {
    pub title: Option<String>,
    pub tty: Option<String>,
    pub pane: Option<String>,
    pub files: BTreeSet<String>,
    pub overlaps: Vec<Overlap>,
}

/// Another agent, and the files that both have edited.
#[derive(Clone, Deserialize, Serialize)]
pub struct Overlap {
    pub address: String,
    pub files: BTreeSet<String>,
}

impl Details {
    pub fn all(agents: &[Process], book: &AddressBook) -> Vec<Self> {
        let mut editors = Vec::new();
        for other in book.here.running().iter().flat_map(|it| &it.agents) {
            if let (Some(edits), Some(project)) = (other.edits(), &other.project) {
                editors.push((other, project, edits.files(), edits));
            }
        }
        let panes = LazyCell::new(tmux::panes);
        let mut all = Vec::new();
        for agent in agents {
            let labels = agent.labels();
            let pane = agent.tty.as_ref().and_then(|tty| panes.get(tty).cloned());
            // Each tmux server counts its panes from 0, so another's id would lead to the wrong one.
            let is_taken =
                |told: &String| panes.values().any(|id| told.rsplit('.').next() == Some(id));
            let mut details = Self {
                title: labels.title,
                tty: agent.tty.clone(),
                pane: pane.or_else(|| labels.pane.filter(|told| !is_taken(told))),
                ..Self::default()
            };
            if let Some((.., files, own)) = editors.iter().find(|it| it.0.pid == agent.pid) {
                details.files = own.own_paths(files);
                for (other, project, theirs, _) in editors.iter().filter(|it| it.3 != *own) {
                    let shared = agent::shared(files, theirs);
                    if !shared.is_empty() {
                        details.overlaps.push(Overlap {
                            address: book.address(project, other.name()),
                            files: shared.into_iter().map(|it| it.path).collect(),
                        });
                    }
                }
            }
            all.push(details);
        }
        all
    }
}
