//! `tala registry check`.

use std::path::{Path, PathBuf};

use super::PATH;
use super::Place;
use crate::cli::commands::cwd;
use crate::cli::output::console::{Console, Style};
use crate::cli::parse::{Answer, Command, Flag, Handler};
use crate::error::Result;
use crate::health::{Finding, Roster};
use crate::keyword::Keyword;

static STRICT: Flag = Flag::new("strict", "Fail on warnings too.")
    .more("It also requires `enforcement` of AIAD specs.");

pub static CHECK: Command = Command {
    name: "registry check",
    summary: "Report what is wrong with the specs",
    page: "tala-registry",
    json: true,
    handler: &Handler::<Options> {
        flags: &[(&PATH, |o| &mut o.paths), (&STRICT, |o| &mut o.strict)],
        ..Handler::new(run)
    },
};

#[derive(Default)]
struct Options {
    paths: Vec<PathBuf>,
    strict: bool,
}

fn run(options: Options, console: &mut Console) -> Result<Answer> {
    let (place, strict) = (Place::new(&options.paths, console)?, options.strict);
    let (registry, signals) = (place.registry()?, place.processes()?);
    let findings = Roster::new(&registry, &signals).findings(strict);
    if console.json {
        console.document(&findings)?;
    } else {
        // An editor opens these paths from the working directory.
        let up: PathBuf = cwd()?
            .strip_prefix(&place.root)
            .unwrap_or(Path::new(""))
            .iter()
            .map(|_| "..")
            .collect();
        let quiet = console.quiet;
        for finding in findings
            .iter()
            .filter(|finding| finding.is_error() || strict || !quiet)
        {
            let Finding { path, problem, .. } = finding;
            let location = format!("{}:{}:", up.join(path).display(), problem.line);
            let severity = console.paint(
                problem.severity.word(),
                if finding.is_error() {
                    Style::Red
                } else {
                    Style::Yellow
                },
            );
            let (location, message) = (
                console.paint(&location, Style::Bold),
                console.paint(&problem.message, Style::Plain),
            );
            console.line(format_args!("{location} {severity}: {message}"))?;
        }
    }
    Ok((!findings.iter().any(|finding| strict || finding.is_error())).into())
}
