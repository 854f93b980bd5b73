//! `tala registry check`.

use std::path::{Path, PathBuf};

use super::Place;
use crate::cli::Answer;
use crate::cli::output::console::{Console, Style};
use crate::cli::parse::args::{Args, cwd};
use crate::cli::parse::flags;
use crate::error::Result;
use crate::health::{Finding, Roster};
use crate::keyword::Keyword;

pub fn run(args: &Args, console: &mut Console) -> Result<Answer> {
    let (place, strict) = (Place::new(args, console)?, args.has(&flags::STRICT));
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
        for finding in findings
            .iter()
            .filter(|finding| finding.is_error() || strict || !args.has(&flags::QUIET))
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
