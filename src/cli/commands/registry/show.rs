//! `tala registry show`.

use serde_json::Value;

use super::PATH;
use super::Place;
use crate::cli::output::columns::hanging;
use crate::cli::output::console::Console;
use crate::cli::parse::{Answer, Command, Count, Handler, Operand};
use crate::error::Result;
use crate::health::{Health, Listing, Roster};
use crate::time::Timestamp;
use std::path::PathBuf;

pub static SHOW: Command = Command {
    name: "registry show",
    summary: "Print one entry, whole",
    page: "tala-registry",
    json: true,
    handler: &Handler::<Options> {
        flags: &[(&PATH, |o| &mut o.paths)],
        operands: &[(Operand::new("ID", Count::One), |o| &mut o.id)],
        ..Handler::new(run)
    },
};

#[derive(Default)]
struct Options {
    id: String,
    paths: Vec<PathBuf>,
}

const INDENT: usize = 16;

fn run(options: Options, console: &mut Console) -> Result<Answer> {
    let place = Place::new(&options.paths, console)?;
    let (registry, signals) = (place.numbered_registry(console)?, place.signals(console)?);
    let roster = Roster::new(&registry, &signals);
    let listing = roster.find(&options.id)?;
    if console.json {
        console.document(listing)?;
        return Ok(Answer::Yes);
    }
    let width = console.width();
    for (label, value) in lines(listing).iter().filter(|(_, value)| !value.is_empty()) {
        console.text(&hanging(label, value, INDENT, width))?;
    }
    if !listing.fields.metadata.is_empty() {
        console.say("metadata")?;
    }
    for (key, value) in &listing.fields.metadata {
        console.text(&hanging(&format!("  {key}"), &inline(value), INDENT, width))?;
    }
    Ok(Answer::Yes)
}

fn lines(listing: &Listing<'_>) -> Vec<(&'static str, String)> {
    let (
        fields,
        Health {
            state,
            spec,
            process,
            last_activity,
        },
    ) = (&listing.fields, listing.health);
    let (has, activity) = (
        |yes| if yes { "yes" } else { "no" },
        last_activity.map_or_else(|| "never".into(), Timestamp::ago),
    );
    let tools = fields.tools.as_ref().map(|tools| {
        if tools.is_empty() {
            "none".into()
        } else {
            tools.join(", ")
        }
    });
    let mut lines = vec![
        ("id", listing.id.into()),
        ("name", fields.name.clone()),
        (
            "dialect",
            listing
                .dialect
                .map(|dialect| dialect.to_string())
                .unwrap_or_default(),
        ),
        ("status", listing.status.to_string()),
        (
            "health",
            format!(
                "{state} (spec: {}, process: {}, last activity: {activity})",
                has(spec),
                has(process)
            ),
        ),
        (
            "description",
            fields.description.clone().unwrap_or_default(),
        ),
        ("domains", fields.domains.join(", ")),
        ("authority", fields.authority.clone().unwrap_or_default()),
        ("capabilities", fields.capabilities.join(", ")),
        ("tools", tools.unwrap_or_default()),
        ("dependencies", fields.dependencies.join(", ")),
        ("external", fields.external_dependencies.join(", ")),
        ("handoffs", fields.handoffs.join(", ")),
        (
            "enforcement",
            fields.enforcement.as_ref().map(inline).unwrap_or_default(),
        ),
    ];
    if let Some(provenance) = listing.provenance {
        lines.push(("path", provenance.path.clone()));
        lines.push((
            "provenance",
            format!(
                "modified {}, scan {}, hash {}",
                provenance.modified, provenance.scan, provenance.hash
            ),
        ));
    }
    let problems = listing.problems.iter();
    lines.extend(problems.map(|problem| {
        (
            "problem",
            format!(
                "line {}: {}: {}",
                problem.line, problem.severity, problem.message
            ),
        )
    }));
    lines
}

/// A value in YAML's flow style, less the quotes.
fn inline(value: &Value) -> String {
    match value {
        Value::String(text) => text.clone(),
        Value::Array(items) => format!(
            "[{}]",
            items.iter().map(inline).collect::<Vec<_>>().join(", ")
        ),
        Value::Object(map) => {
            format!(
                "{{{}}}",
                map.iter()
                    .map(|(key, value)| format!("{key}: {}", inline(value)))
                    .collect::<Vec<_>>()
                    .join(", ")
            )
        }
        scalar => scalar.to_string(),
    }
}
