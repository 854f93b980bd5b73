//! `tala init`.

use serde_json::json;

use super::cwd;
use crate::cli::output::console::Console;
use crate::cli::parse::{Answer, Command, CommandLine, Count, JSON, Name, Operand};
use crate::error::{Code, Error, Result};
use crate::project::{Project, Repository, Store, is_addressable};

pub static INIT: Command = Command {
    name: "init",
    summary: "Give the working directory a name and a config",
    page: "tala-init",
    flags: &[&JSON],
    operands: &[Operand::new::<Name>("NAME", Count::AtMostOne)],
    ..Command::new(init)
};

fn init(line: &CommandLine, console: &mut Console) -> Result<Answer> {
    let project = Project { root: cwd()? };
    let chosen = line.operands::<String>()?.pop();
    let folder = project.root.file_name().unwrap_or_default();
    let folder = folder.to_string_lossy();
    // A worktree that takes its main checkout's name keeps it.
    let inherited = Project::at(&project.root).and_then(|project| project.name().ok());
    let inherited = inherited.unwrap_or(folder.into());
    let stores = Repository::listed().into_iter().flat_map(|it| it.stores());
    let in_use: Vec<Store> = stores.filter(|it| it.project.is_some()).collect();
    let created = project.init(chosen.as_deref().unwrap_or(&inherited))?;
    let name = project.name()?;
    if chosen.is_some_and(|chosen| chosen != name) {
        let why = format!("already names this project {name}; edit it to change that");
        return Err(Error::at(Code::Conflict, &project.config_path(), why));
    }
    if !is_addressable(&name) {
        console.warn(format_args!(
            "{name}: a name with @, :, / or * is no address, so others need this project's folder or path"
        ));
    }
    for store in in_use {
        if store.present_project().is_none() {
            console.warn(format_args!(
                "{}: now a part of this project, so its own messages are not read; run `tala init` there too",
                store.root.display()
            ));
        }
    }
    let root = project.root.to_string_lossy();
    let verb = if created { "is now" } else { "is already" };
    console.report(
        &json!({"project": root, "name": name, "created": created}),
        format_args!("{root} {verb} the project {name}"),
    )?;
    Ok(Answer::Yes)
}
