//! `tala registry show`.

use serde_json::{Map, Value};

use super::{PATH, Workspace};
use crate::cli::commands::filters::{self, KIND, SCOPE};
use crate::cli::output::columns::hanging;
use crate::cli::output::console::Console;
use crate::cli::parse::{Answer, Command, CommandLine, Count, JSON, Operand};
use crate::error::Result;
use crate::health::{Health, Listing, Roster};
use crate::registry::{Fields, Mention};
use crate::time::Timestamp;

pub static SHOW: Command = Command {
    name: "registry show",
    summary: "Print one entry, whole",
    page: "tala-registry",
    flags: &[&JSON, &KIND, &PATH, &SCOPE],
    operands: &[Operand::new::<String>("ID", Count::One)],
    ..Command::new(run)
};

const INDENT: usize = 16;

fn run(line: &CommandLine, console: &mut Console) -> Result<Answer> {
    let selection = filters::query(line)?.selection();
    let workspace = Workspace::new(line, selection, console)?;
    let registry = workspace.numbered_registry(console)?;
    let signals = workspace.signals(console)?;
    let roster = Roster::new(&registry, &signals);
    let listing = roster.find(&line.operand::<String>(0)?, selection)?;
    if console.json {
        console.document(listing)?;
        return Ok(Answer::Yes);
    }
    let width = console.width();
    for (label, value) in lines(listing) {
        if !value.is_empty() {
            console.text(&hanging(label, &value, INDENT, width))?;
        }
    }
    // In a pipe the description is repeated in the metadata, because programs count on that.
    let metadata = if console.is_terminal {
        metadata_but_description(&listing.fields)
    } else {
        listing.fields.metadata.clone()
    };
    if !metadata.is_empty() {
        console.say("metadata")?;
    }
    for (key, value) in &metadata {
        console.text(&hanging(&format!("  {key}"), &inline(value), INDENT, width))?;
    }
    Ok(Answer::Yes)
}

/// The description has a line of its own, and is often long.
fn metadata_but_description(fields: &Fields) -> Map<String, Value> {
    let is_description = |key: &str, value: &Value| {
        key.eq_ignore_ascii_case("description")
            && value.as_str().map(str::trim) == fields.description.as_deref()
            && value.is_string()
    };
    let mut metadata = fields.metadata.clone();
    metadata.retain(|key, value| !is_description(key, value));
    if let Some(Value::Object(nested)) = metadata.get_mut("metadata") {
        nested.retain(|key, value| !is_description(key, value));
    }
    metadata
}

fn lines(listing: &Listing<'_>) -> Vec<(&'static str, String)> {
    let fields = &listing.fields;
    let dialect = listing.dialect.map_or("", |dialect| dialect.name);
    let loads = match (listing.loads, listing.overridden_by) {
        (_, Some(winner)) => format!("no, because {winner} overrides it"),
        (Some(loads), None) => yes_or_no(loads).into(),
        (None, None) => "not known".into(),
    };
    let tools = match fields.tools.as_deref() {
        Some([]) => "none".into(),
        tools => tools.unwrap_or_default().join(", "),
    };
    let description = fields.description.clone().unwrap_or_default();
    let enforcement = fields.enforcement.as_ref().map(inline);
    let mut lines = vec![
        ("id", listing.id.into()),
        ("name", fields.name.clone()),
        ("dialect", dialect.into()),
        ("kind", listing.kind.to_string()),
        ("scope", listing.scope.to_string()),
        ("status", listing.status.to_string()),
        ("loads", loads),
        ("health", health(listing.health)),
        ("description", description),
        ("domains", fields.domains.join(", ")),
        ("authority", fields.authority.clone().unwrap_or_default()),
        ("capabilities", fields.capabilities.join(", ")),
        ("tools", tools),
        ("denied tools", fields.denied_tools.join(", ")),
        ("dependencies", names(&fields.dependencies)),
        ("external", fields.external_dependencies.join(", ")),
        ("handoffs", names(&fields.handoffs)),
        ("enforcement", enforcement.unwrap_or_default()),
    ];
    if let Some(provenance) = listing.provenance {
        let (modified, scan, hash) = (provenance.modified, provenance.scan, &provenance.hash);
        lines.push(("path", provenance.path.clone()));
        lines.push(("also in", provenance.also.join(", ")));
        let history = format!("modified {modified}, scan {scan}, hash {hash}");
        lines.push(("provenance", history));
    }
    for problem in listing.problems.all() {
        let (line, severity, message) = (problem.line, problem.severity, problem.message);
        lines.push(("problem", format!("line {line}: {severity}: {message}")));
    }
    lines
}

fn names(mentions: &[Mention]) -> String {
    let names: Vec<&str> = mentions.iter().map(|it| it.name.as_str()).collect();
    names.join(", ")
}

fn health(health: Health) -> String {
    let state = health.state;
    let spec = yes_or_no(health.spec);
    let process = yes_or_no(health.process);
    let activity = health.last_activity.map_or("never".into(), Timestamp::ago);
    format!("{state} (spec: {spec}, process: {process}, last activity: {activity})")
}

fn yes_or_no(answer: bool) -> &'static str {
    if answer { "yes" } else { "no" }
}

/// A value in YAML's flow style, less the quotes.
fn inline(value: &Value) -> String {
    match value {
        Value::String(text) => text.clone(),
        Value::Array(items) => {
            let items: Vec<String> = items.iter().map(inline).collect();
            format!("[{}]", items.join(", "))
        }
        Value::Object(map) => {
            let pair = |(key, value)| format!("{key}: {}", inline(value));
            let pairs: Vec<String> = map.iter().map(pair).collect();
            format!("{{{}}}", pairs.join(", "))
        }
        scalar => scalar.to_string(),
    }
}
