//! `tala registry check`.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use super::{PATH, Workspace, absolute, warn_of_no_specs};
use crate::cli::commands::cwd;
use crate::cli::commands::filters::{self, KIND, SCOPE};
use crate::cli::output::console::{Console, Style};
use crate::cli::parse::{Answer, Command, CommandLine, Count, Flag, JSON, Operand};
use crate::error::{Error, Result};
use crate::health::{Finding, Roster, Signals};
use crate::keyword::Keyword;
use crate::project::Project;
use crate::registry::{Entry, Severity, bases_of, display_path, resolve};

static STRICT: Flag = Flag::new("strict", "Fail on warnings too.")
    .more("Each AIAD spec must then also have the key `enforcement`.");

pub static CHECK: Command = Command {
    name: "registry check",
    summary: "Report what is wrong with the specs",
    page: "tala-registry",
    flags: &[&JSON, &KIND, &PATH, &SCOPE, &STRICT],
    operands: &[Operand::new::<PathBuf>("PATH", Count::Any)],
    ..Command::new(run)
};

fn run(line: &CommandLine, console: &mut Console) -> Result<Answer> {
    let cwd = cwd()?;
    let root = Project::nearest_set_up(&cwd).map_or_else(|| cwd.clone(), |project| project.root);
    let findings = if line.operands.is_empty() {
        check_workspace(line, console)?
    } else {
        check_targets(line, &cwd, &root, console)?
    };
    let fails =
        |finding: &Finding| line.has(&STRICT) || finding.problem.severity == Severity::Error;
    if console.json {
        console.document(&findings)?;
    } else {
        for finding in &findings {
            if fails(finding) || !console.quiet {
                print(finding, &cwd, &root, console)?;
            }
        }
    }
    Ok((!findings.iter().any(fails)).into())
}

fn check_workspace(line: &CommandLine, console: &Console) -> Result<Vec<Finding>> {
    let selection = filters::query(line)?.selection();
    let workspace = Workspace::new(line, selection, console)?;
    let registry = workspace.registry()?;
    let signals = workspace.processes(console)?;
    let findings = Roster::new(&registry, &signals).findings(selection, line.has(&STRICT));
    let mut entries = registry.entries().iter();
    if findings.is_empty() && !entries.any(|entry| selection.admits(&entry.spec)) {
        warn_of_no_specs(&workspace.root, selection, console);
    }
    Ok(findings)
}

/// Checks the specs at or below each target. Each is read among its own neighbours, so that its
/// references resolve as they do in its own folder. The paths in the result are from `root`.
fn check_targets(
    line: &CommandLine,
    cwd: &Path,
    root: &Path,
    console: &Console,
) -> Result<Vec<Finding>> {
    if line.has(&PATH) {
        return Err(Error::usage("--path: does not go with a PATH to check"));
    }
    // A path says which specs are meant, so they are of any kind unless one was chosen.
    let query = filters::query(line)?;
    let mut selection = query.selection();
    selection.scope = None;
    if !query.has_kind {
        selection.kind = None;
    }
    let given: Vec<PathBuf> = line.operands()?;
    let targets = given.iter().map(|path| absolute(cwd, path));
    let targets: Vec<PathBuf> = targets.collect::<Result<_>>()?;
    let mut bases = BTreeSet::new();
    for target in &targets {
        bases.extend(bases_of(target));
    }
    let mut has_specs = vec![false; targets.len()];
    let mut findings: Vec<Finding> = Vec::new();
    for base in bases {
        let workspace = Workspace::at(&base)?;
        let registry = workspace.registry()?;
        let is_at = |entry: &Entry, target: &PathBuf| {
            let mut paths = entry.provenance.also.iter().chain([&entry.provenance.path]);
            selection.admits(&entry.spec)
                && paths.any(|path| resolve(&workspace.root, path).starts_with(target))
        };
        for (target, has_specs) in targets.iter().zip(&mut has_specs) {
            *has_specs = *has_specs || registry.entries().iter().any(|it| is_at(it, target));
        }
        let is_wanted = |entry: &Entry| targets.iter().any(|target| is_at(entry, target));
        let earlier = findings.len();
        let signals = Signals::default();
        for mut finding in
            Roster::new(&registry, &signals).findings_of(is_wanted, line.has(&STRICT))
        {
            finding.path = display_path(root, &resolve(&workspace.root, &finding.path));
            // The specs at a project's top are also read with each of its packages.
            if !findings[..earlier].iter().any(|it| it.path == finding.path) {
                findings.push(finding);
            }
        }
    }
    for (target, has_specs) in given.iter().zip(has_specs) {
        if !has_specs {
            warn_of_no_specs(target, selection, console);
        }
    }
    findings.sort_by(|a, b| a.path.cmp(&b.path));
    Ok(findings)
}

fn print(finding: &Finding, cwd: &Path, root: &Path, console: &mut Console) -> Result<()> {
    // An editor opens the path from the working directory.
    let file = resolve(root, &finding.path);
    let path = match file.strip_prefix(cwd) {
        Ok(below) if below != Path::new("") => below.into(),
        _ => {
            let down = cwd.strip_prefix(root).unwrap_or(Path::new(""));
            let up: PathBuf = down.iter().map(|_| "..").collect();
            up.join(&finding.path)
        }
    };
    let problem = &finding.problem;
    let location = format!("{}:{}:", path.display(), problem.line);
    let location = console.paint(&location, Style::Bold);
    let severity = match problem.severity {
        Severity::Error => console.paint(problem.severity.word(), Style::Red),
        Severity::Warning => console.paint(problem.severity.word(), Style::Yellow),
    };
    let message = console.paint(&problem.message, Style::Plain);
    console.line(format_args!("{location} {severity}: {message}"))
}
