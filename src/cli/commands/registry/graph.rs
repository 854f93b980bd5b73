//! `tala registry graph`. Whatever a name holds, it stays text in both languages.

use std::collections::{BTreeMap, HashMap};

use super::PATH;
use super::Place;
use crate::cli::output::columns::wrap;
use crate::cli::output::console::Console;
use crate::cli::parse::{Answer, Command, Flag, Handler, JSON};
use crate::error::Result;
use crate::registry::{EdgeKind, Graph, Node, Status};
use crate::text;
use std::path::PathBuf;

static MERMAID: Flag = Flag::new("mermaid", "Print Mermaid, not DOT.");
static RANKED: Flag = Flag::new("authority", "Rank the specs by level, `L0` to `L5`.");

pub static GRAPH: Command = Command {
    name: "registry graph",
    summary: "Draw dependencies and handoffs, for Graphviz or Mermaid",
    page: "tala-registry",
    json: true,
    handler: &Handler::<Options> {
        flags: &[
            (&MERMAID, |o| &mut o.mermaid),
            (&PATH, |o| &mut o.paths),
            (&RANKED, |o| &mut o.ranked),
        ],
        conflicts: &[[&JSON, &MERMAID]],
        ..Handler::new(run)
    },
};

#[derive(Default)]
struct Options {
    paths: Vec<PathBuf>,
    mermaid: bool,
    ranked: bool,
}

const LABEL_WIDTH: usize = 28;

/// The places of the nodes at each level.
type Ranks<'a> = BTreeMap<&'a str, Vec<usize>>;

fn run(options: Options, console: &mut Console) -> Result<Answer> {
    let registry = Place::new(&options.paths, console)?.registry()?;
    let (graph, mut ranks) = (registry.graph(), Ranks::new());
    for (place, node) in graph.nodes.iter().enumerate().filter(|_| options.ranked) {
        if let Some(level) = node
            .authority
            .filter(|word| matches!(word.as_bytes(), [b'L', b'0'..=b'5']))
        {
            ranks.entry(level).or_default().push(place);
        }
    }
    if console.json {
        console.document(&graph)?;
    } else {
        console.text(&if options.mermaid {
            mermaid(&graph, &ranks)
        } else {
            dot(&graph, &ranks)
        })?;
    }
    Ok(Answer::Yes)
}

/// The id, the name if it says more, the authority, and the status if it is not the usual.
fn label(node: &Node<'_>) -> Vec<String> {
    let name = Some(node.name)
        .filter(|&name| !crate::registry::fold(&node.id).ends_with(&crate::registry::fold(name)));
    let status = (node.status != Status::Registered).then(|| format!("({})", node.status));
    let [name, authority] = [name, node.authority].map(|text| {
        wrap(
            &format!("{:.1$}", text.unwrap_or_default(), 4 * LABEL_WIDTH),
            LABEL_WIDTH,
        )
    });
    [text::escape(&node.id).into()]
        .into_iter()
        .chain(name)
        .chain(authority)
        .chain(status)
        .collect()
}

fn dot(graph: &Graph<'_>, ranks: &Ranks<'_>) -> String {
    // Graphviz reads backslash escapes and HTML entities in a quoted string.
    let escape = |text: &str| {
        text::escape(text)
            .replace('\\', "\\\\")
            .replace('"', "\\\"")
            .replace('&', "&amp;")
    };
    let direction = if ranks.is_empty() { "LR" } else { "TB" };
    let mut lines = vec![
        format!("rankdir={direction}"),
        "node [shape=box, style=rounded, fontname=Helvetica]".into(),
    ];
    for node in &graph.nodes {
        let label: Vec<String> = label(node).iter().map(|line| escape(line)).collect();
        let colour = match node.status {
            Status::Registered => "",
            Status::Deprecated => ", color=gray50, fontcolor=gray50",
            _ => ", color=red",
        };
        lines.push(format!(
            "\"{}\" [label=\"{}\"{colour}]",
            escape(&node.id),
            label.join("\\n")
        ));
    }
    // No id begins with a space, so these nodes clash with none.
    for (level, places) in ranks {
        let members: String = places
            .iter()
            .map(|&place| format!(" \"{}\";", escape(&graph.nodes[place].id)))
            .collect();
        lines.push(format!(
            "{{ rank=same; \" {level}\" [label=\"{level}\", shape=plaintext];{members} }}"
        ));
    }
    let pairs = ranks.keys().zip(ranks.keys().skip(1));
    lines.extend(
        pairs.map(|(upper, lower)| {
            format!("\" {upper}\" -> \" {lower}\" [style=invis, weight=1000]")
        }),
    );
    let levels: HashMap<&str, _> = ranks
        .iter()
        .flat_map(|(level, places)| {
            places
                .iter()
                .map(move |&place| (graph.nodes[place].id.as_str(), level))
        })
        .collect();
    for edge in &graph.edges {
        let ranked =
            levels.contains_key(edge.from.as_str()) && levels.contains_key(edge.to.as_str());
        let attributes = [
            (edge.kind == EdgeKind::Handoff, "style=dashed"),
            (ranked, "constraint=false"),
        ];
        let attributes: Vec<&str> = attributes
            .iter()
            .filter(|(applies, _)| *applies)
            .map(|&(_, attribute)| attribute)
            .collect();
        let attributes = if attributes.is_empty() {
            String::new()
        } else {
            format!(" [{}]", attributes.join(", "))
        };
        lines.push(format!(
            "\"{}\" -> \"{}\"{attributes}",
            escape(&edge.from),
            escape(&edge.to)
        ));
    }
    format!("digraph agents {{\n  {};\n}}\n", lines.join(";\n  "))
}

fn mermaid(graph: &Graph<'_>, ranks: &Ranks<'_>) -> String {
    // Mermaid reads HTML, Markdown and its own directives in a label. A numbered entity is none of those.
    let entity = |c: char| {
        if c.is_alphanumeric() || " -.,/".contains(c) {
            c.to_string()
        } else {
            format!("#{};", u32::from(c))
        }
    };
    let mut lines = vec![format!(
        "flowchart {}",
        if ranks.is_empty() { "LR" } else { "TB" }
    )];
    for (place, node) in graph.nodes.iter().enumerate() {
        let label: Vec<String> = label(node)
            .iter()
            .map(|line| line.chars().map(entity).collect())
            .collect();
        lines.push(format!("n{place}[\"{}\"]", label.join("<br>")));
    }
    for (level, places) in ranks {
        lines.push(format!("subgraph {level}"));
        lines.extend(places.iter().map(|place| format!("  n{place}")));
        lines.push("end".into());
    }
    lines.extend(
        ranks
            .keys()
            .zip(ranks.keys().skip(1))
            .map(|(upper, lower)| format!("{upper} ~~~ {lower}")),
    );
    let places: HashMap<&String, usize> =
        graph.nodes.iter().map(|node| &node.id).zip(0..).collect();
    for edge in &graph.edges {
        let arrow = if edge.kind == EdgeKind::Handoff {
            "-.->"
        } else {
            "-->"
        };
        lines.push(format!(
            "n{} {arrow} n{}",
            places[&edge.from], places[&edge.to]
        ));
    }
    lines.join("\n  ") + "\n"
}
