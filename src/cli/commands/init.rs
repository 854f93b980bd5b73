//! `tala init`.

use serde_json::json;

use crate::cli::Answer;
use crate::cli::output::console::Console;
use crate::cli::parse::args::{Args, cwd, utf8};
use crate::error::{Code, Error, Result};
use crate::project::Project;

pub fn run(args: &Args, console: &mut Console) -> Result<Answer> {
    let project = Project { root: cwd()? };
    let chosen = args
        .operands
        .first()
        .map(|name| utf8("name", name))
        .transpose()?;
    let folder = project
        .root
        .file_name()
        .unwrap_or_default()
        .to_string_lossy();
    let created = Project::init(&project.root, chosen.unwrap_or(&folder))?;
    let (name, root) = (project.name()?, project.root.to_string_lossy());
    if chosen.is_some_and(|chosen| chosen != name) {
        let why = format!("already names this project {name}; edit it to change that");
        return Err(Error::at(Code::Conflict, &project.config_path(), why));
    }
    let verb = if created { "is now" } else { "is already" };
    console.report(
        &json!({"project": root, "name": name, "created": created}),
        format_args!("{root} {verb} the project {name}"),
    )?;
    Ok(Answer::Yes)
}
