//! Finds the project that `--project` or `--to` means.

use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::path::Path;
use std::time::Duration;

use super::{Neighbour, Options, REACH, Scope, survey};
use crate::error::{Code, Error, Result};
use crate::project::Project;
use crate::text;

/// The project at the path `wanted`, or with that name, as seen from `cwd` and from the top of its project `home`.
pub fn resolve(cwd: &Path, home: Option<&Project>, wanted: &OsStr) -> Result<Project> {
    if wanted.is_empty() {
        return Err(Error::usage("--project: must not be empty"));
    }
    let at_path = || Project::at(&cwd.join(wanted).canonicalize().ok()?);
    let missing = |why: &str| Error::new(Code::NoProject, format!("{}: {why}", wanted.display()));
    let is_path = wanted.as_encoded_bytes().contains(&b'/') || wanted == "." || wanted == "..";
    if is_path && let Some(project) = at_path() {
        return Ok(project);
    }

    let scope = Scope::Upward {
        levels: REACH,
        with_self: true,
    };
    let options = Options {
        scope,
        timeout: Duration::ZERO,
        shared: None,
        remote: false,
    };
    let (mut names, mut broken) = (BTreeMap::new(), None);
    for from in [cwd].into_iter().chain(
        home.map(|home| home.root.as_path())
            .filter(|&root| root != cwd),
    ) {
        let (found, _) = survey(from, &options)?;
        for Neighbour {
            project,
            name,
            problems,
            ..
        } in found.neighbours
        {
            match name {
                Some(name) => _ = names.insert(project, name),
                None if project.root.file_name() == Some(wanted) => {
                    broken = problems.into_iter().next()
                }
                None => {}
            }
        }
    }
    let mut fits: Vec<&Project> = names
        .iter()
        .filter(|(_, name)| wanted == name.as_str())
        .map(|(project, _)| project)
        .collect();
    if fits.len() > 1 {
        // Discover leaves the current project out, so its name is not what the user saw.
        fits.retain(|&project| Some(project) != home);
    }
    match fits[..] {
        [project] => Ok(project.clone()),
        [] if is_path => Err(missing("no tala project at this path")),
        [] => at_path().ok_or_else(|| {
            if let Some(problem) = broken {
                return Error::new(Code::Config, problem);
            }
            let in_folder = names
                .iter()
                .filter(|(project, _)| project.root.file_name() == Some(wanted));
            let mut near: Vec<&str> = in_folder.map(|(_, name)| name.as_str()).collect();
            if near.is_empty() {
                near = text::nearest(
                    &wanted.to_string_lossy(),
                    names.values().map(String::as_str),
                );
            }
            let next = if near.is_empty() {
                "; `tala discover` lists them".into()
            } else {
                text::did_you_mean(&near)
            };
            missing(&format!("no project of that name nearby{next}"))
        }),
        _ => {
            let paths: Vec<String> = fits
                .iter()
                .map(|project| project.root.display().to_string())
                .collect();
            let why = format!(
                "{}: ambiguous; give one of these paths: {}",
                wanted.display(),
                paths.join(", ")
            );
            Err(Error::new(Code::Ambiguous, why))
        }
    }
}
