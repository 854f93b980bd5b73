//! `tala registry graph`. Names are escaped, so that none is read as DOT or as Mermaid.

use std::collections::{BTreeMap, HashMap, HashSet};

use super::{PATH, Workspace};
use crate::cli::commands::filters::{self, KIND, SCOPE};
use crate::cli::output::columns::wrap;
use crate::cli::output::console::Console;
use crate::cli::parse::{Answer, Command, CommandLine, Flag, JSON};
use crate::error::Result;
use crate::registry::{EdgeKind, Graph, Node, Status, fold};
use crate::text;

static MERMAID: Flag = Flag::new("mermaid", "Print Mermaid, not DOT.");
static RANKED: Flag = Flag::new("authority", "Rank the specs by level, `L0` to `L5`.");

pub static GRAPH: Command = Command {
    name: "registry graph",
    summary: "Draw dependencies and handoffs, for Graphviz or Mermaid",
    page: "tala-registry",
    flags: &[&JSON, &KIND, &MERMAID, &PATH, &RANKED, &SCOPE],
    conflicts: &[[&JSON, &MERMAID]],
    ..Command::new(run)
};

const LABEL_WIDTH: usize = 28;
const LONGEST_LABEL: usize = 4 * LABEL_WIDTH;

/// The indexes of the nodes at each level.
type Ranks<'a> = BTreeMap<&'a str, Vec<usize>>;

fn run(line: &CommandLine, console: &mut Console) -> Result<Answer> {
    let selection = filters::query(line)?.selection();
    let registry = Workspace::new(line, selection, console)?.registry()?;
    let graph = registry.graph(selection);
    let mut ranks = Ranks::new();
    for (index, node) in graph.nodes.iter().enumerate() {
        if line.has(&RANKED)
            && let Some(level) = node.authority
            && matches!(level.as_bytes(), [b'L', b'0'..=b'5'])
        {
            ranks.entry(level).or_default().push(index);
        }
    }
    if console.json {
        console.document(&graph)?;
    } else if line.has(&MERMAID) {
        console.text(&mermaid(&graph, &ranks))?;
    } else {
        console.text(&dot(&graph, &ranks))?;
    }
    Ok(Answer::Yes)
}

/// The id, the name if it says more, the authority, and the status if it is not the usual.
fn label(node: &Node<'_>) -> Vec<String> {
    let mut lines = vec![text::escape(&node.id).into_owned()];
    let wrapped = |text: &str| wrap(&format!("{text:.LONGEST_LABEL$}"), LABEL_WIDTH);
    if !fold(&node.id).ends_with(&fold(node.name)) {
        lines.extend(wrapped(node.name));
    }
    if let Some(authority) = node.authority {
        lines.extend(wrapped(authority));
    }
    if node.status != Status::Registered {
        lines.push(format!("({})", node.status));
    }
    lines
}

fn direction(ranks: &Ranks<'_>) -> &'static str {
    if ranks.is_empty() { "LR" } else { "TB" }
}

/// Graphviz reads backslash escapes and HTML entities in a quoted string.
fn escape_dot(text: &str) -> String {
    text::escape(text)
        .replace('\\', "\\\\")
        .replace('"', "\\\"")
        .replace('&', "&amp;")
}

fn dot(graph: &Graph<'_>, ranks: &Ranks<'_>) -> String {
    let mut lines = vec![
        format!("rankdir={}", direction(ranks)),
        "node [shape=box, style=rounded, fontname=Helvetica]".into(),
    ];
    for node in &graph.nodes {
        let id = escape_dot(&node.id);
        let label: Vec<String> = label(node).iter().map(|line| escape_dot(line)).collect();
        let label = label.join("\\n");
        let colour = match node.status {
            Status::Registered => "",
            Status::Deprecated => ", color=gray50, fontcolor=gray50",
            _ => ", color=red",
        };
        lines.push(format!("\"{id}\" [label=\"{label}\"{colour}]"));
    }
    let mut ranked_ids = HashSet::new();
    for (level, indexes) in ranks {
        // No id begins with a space, so the node of a level clashes with none.
        let mut line = format!("{{ rank=same; \" {level}\" [label=\"{level}\", shape=plaintext];");
        for &index in indexes {
            let id = &graph.nodes[index].id;
            line += &format!(" \"{}\";", escape_dot(id));
            ranked_ids.insert(id);
        }
        lines.push(line + " }");
    }
    for (upper, lower) in ranks.keys().zip(ranks.keys().skip(1)) {
        let attributes = "[style=invis, weight=1000]";
        lines.push(format!("\" {upper}\" -> \" {lower}\" {attributes}"));
    }
    for edge in &graph.edges {
        let is_ranked = ranked_ids.contains(&edge.from) && ranked_ids.contains(&edge.to);
        let attributes = match (edge.kind, is_ranked) {
            (EdgeKind::Dependency, false) => "",
            (EdgeKind::Dependency, true) => " [constraint=false]",
            (EdgeKind::Handoff, false) => " [style=dashed]",
            (EdgeKind::Handoff, true) => " [style=dashed, constraint=false]",
        };
        let from = escape_dot(&edge.from);
        let to = escape_dot(&edge.to);
        lines.push(format!("\"{from}\" -> \"{to}\"{attributes}"));
    }
    format!("digraph agents {{\n  {};\n}}\n", lines.join(";\n  "))
}

/// Mermaid reads HTML, Markdown and its own directives in a label. A numbered entity is none of
/// those.
fn escape_mermaid(text: &str) -> String {
    let mut escaped = String::new();
    for c in text.chars() {
        if c.is_alphanumeric() || " -.,/".contains(c) {
            escaped.push(c);
        } else {
            escaped += &format!("#{};", u32::from(c));
        }
    }
    escaped
}

fn mermaid(graph: &Graph<'_>, ranks: &Ranks<'_>) -> String {
    let mut lines = vec![format!("flowchart {}", direction(ranks))];
    let mut indexes = HashMap::new();
    for (index, node) in graph.nodes.iter().enumerate() {
        let label: Vec<String> = label(node).iter().map(|it| escape_mermaid(it)).collect();
        lines.push(format!("n{index}[\"{}\"]", label.join("<br>")));
        indexes.insert(&node.id, index);
    }
    for (level, members) in ranks {
        lines.push(format!("subgraph {level}"));
        lines.extend(members.iter().map(|index| format!("  n{index}")));
        lines.push("end".into());
    }
    for (upper, lower) in ranks.keys().zip(ranks.keys().skip(1)) {
        lines.push(format!("{upper} ~~~ {lower}"));
    }
    for edge in &graph.edges {
        let arrow = match edge.kind {
            EdgeKind::Dependency => "-->",
            EdgeKind::Handoff => "-.->",
        };
        let from = indexes[&edge.from];
        let to = indexes[&edge.to];
        lines.push(format!("n{from} {arrow} n{to}"));
    }
    lines.join("\n  ") + "\n"
}
