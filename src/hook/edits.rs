//! Notes the files that an agent edits, and finds those that another has edited too.

use std::collections::BTreeSet;
use std::env;
use std::path::{Path, PathBuf};

use serde::Deserialize;
use serde_json::Value;

use super::agent::Agent;
use super::call::Call;
use super::frame::HookOutput;
use crate::address::AddressBook;
use crate::agent::{EditedFile, Edits, Record, SharedFile};
use crate::error::Result;
use crate::hash::Id;
use crate::project::{Project, Repository, Store, git, stamp};

/// What comes before a path in a patch.
const PATCH_MARKS: [&str; 4] = [
    "*** Add File: ",
    "*** Update File: ",
    "*** Delete File: ",
    "*** Move to: ",
];

/// Another agent is added to a notice only while that has fewer bytes.
const ROOM: usize = 600;

/// What the tools say of an edit.
#[derive(Deserialize)]
struct Edit {
    #[serde(alias = "toolArgs", alias = "args")]
    tool_input: Value,
    #[serde(default)]
    tool_response: Value,
}

impl Edit {
    fn paths(self) -> Vec<PathBuf> {
        let exit_code = self
            .tool_response
            .as_str()
            .and_then(|it| it.strip_prefix("Exit code: "));
        if !self.tool_response["error"].is_null()
            || exit_code.is_some_and(|it| !it.starts_with('0'))
        {
            return Vec::new();
        }
        // The arguments may be JSON in a string, or a patch alone.
        let inner = self
            .tool_input
            .as_str()
            .and_then(|text| serde_json::from_str(text).ok());
        let arguments: Value = inner.unwrap_or(self.tool_input);
        let text = |key| arguments[key].as_str();
        let named = ["file_path", "filePath", "notebook_path", "path"]
            .into_iter()
            .find_map(text);
        let patch = ["command", "input", "patchText"].into_iter().find_map(text);
        let lines = patch.or(arguments.as_str()).unwrap_or_default().lines();
        let patched =
            lines.filter_map(|line| PATCH_MARKS.iter().find_map(|it| line.strip_prefix(it)));
        named
            .into_iter()
            .chain(patched.map(str::trim))
            .map(Into::into)
            .collect()
    }
}

/// Notes what `call` has edited. A failure is only logged, so that it costs no message.
pub fn note(call: &Call<'_>, agent: &Agent) {
    let edit = call.edit().map(serde_json::from_slice::<Edit>);
    let (Some(Ok(edit)), Some(edits)) = (edit, Edits::of(&agent.record)) else {
        return;
    };
    let directory = call.directory().unwrap_or_default();
    let whole = |path: PathBuf| match (path.strip_prefix("~"), env::home_dir()) {
        (Ok(below), Some(home)) => home.join(below),
        _ => directory.join(path),
    };
    let locate = |path| locate(&whole(path), agent);
    if let Err(error) = edits.add(edit.paths().into_iter().filter_map(locate).collect()) {
        agent.log(error);
    }
}

/// The file at `path`. Outside any project, its folder stands for a checkout.
fn locate(path: &Path, agent: &Agent) -> Option<EditedFile> {
    // The edit may have deleted it.
    let (known, real) = path
        .ancestors()
        .find_map(|it| Some((it, it.canonicalize().ok()?)))?;
    let path = real.join(path.strip_prefix(known).ok()?);
    let below = |top: &Path| {
        Some(
            path.strip_prefix(top)
                .ok()?
                .components()
                .as_path()
                .to_string_lossy(),
        )
    };
    let checkout = git::Checkout::around(&path);
    let nearest = match &checkout {
        Some(checkout) => checkout.top.clone(),
        None => Project::nearest(&path)
            .map(|it| it.root)
            .or(path.parent().map(Into::into))?,
    };
    let on_disk = Id::of(&format!("{} {}", stamp(&nearest).ok()?, below(&nearest)?));
    let (top, repository) = match own_top(&path, &agent.home) {
        Some(top) => (top, agent.record.stamp),
        None => {
            let repository = checkout.as_ref().and_then(|it| it.repository());
            (nearest.clone(), stamp(repository.unwrap_or(&nearest)).ok()?)
        }
    };
    Some(EditedFile {
        path: below(&top)?.into(),
        repository,
        on_disk: Some(on_disk),
    })
}

/// The top of the checkout around `path`, if that is one of the repository of `home`.
fn own_top(path: &Path, home: &Store) -> Option<PathBuf> {
    let Some(own) = git::Checkout::around(&home.root) else {
        return path.starts_with(&home.root).then(|| home.root.clone());
    };
    // The nearest checkout may be a submodule's.
    let mut checkouts = path.ancestors().filter_map(git::Checkout::at);
    Some(checkouts.find(|it| it.is_of_same_repository(&own))?.top)
}

/// Whether `agent` may share a file of which it has not been told.
pub fn may_overlap(agent: &Agent) -> bool {
    Edits::of(&agent.record)
        .is_some_and(|edits| edits.last_overlap() != agent.connection.last_overlap)
}

/// The shared files of which an agent is about to be told.
#[derive(Default)]
pub struct Overlaps {
    /// [`Edits::last_overlap`] before they were found. `None` if there are more than fit.
    last_overlap: Option<String>,
    others: Vec<(Edits, Vec<SharedFile>)>,
    pub output: HookOutput,
}

impl Overlaps {
    pub fn of(agent: &Agent) -> Self {
        let mut overlaps = Self::default();
        let Some(own) = Edits::of(&agent.record) else {
            return overlaps;
        };
        overlaps.last_overlap = Some(own.last_overlap());
        let book = AddressBook::new(&agent.home.root);
        let mut repositories = BTreeSet::from_iter(Repository::listed());
        repositories.insert(agent.home.repository.clone());
        let records = |it| Record::all(it).into_iter().map(move |record| (it, record));
        for (repository, record) in repositories.iter().flat_map(records) {
            if let Some(other) = Edits::of(&record).filter(|other| *other != own)
                && record.live_connection().is_some()
                && let files = own.untold(&other)
                && !files.is_empty()
                && let Some(project) = repository
                    .store(&record.seat.store)
                    .and_then(|it| it.project)
            {
                if overlaps.output.for_model.len() >= ROOM {
                    overlaps.last_overlap = None;
                    break;
                }
                let address = book.address(&project, record.name());
                for alike in files.chunk_by(|a, b| a.is_same_on_disk == b.is_same_on_disk) {
                    overlaps
                        .output
                        .add(HookOutput::of_overlap(&agent.connection, &address, alike));
                }
                overlaps.others.push((other, files));
            }
        }
        overlaps
    }

    pub fn note_told(self, agent: &mut Agent) -> Result<()> {
        if let Some(own) = Edits::of(&agent.record) {
            for (other, files) in &self.others {
                own.note_told(other, files)?;
            }
        }
        if let Some(last) = self.last_overlap {
            agent.connection.last_overlap = last;
        }
        Ok(())
    }
}
