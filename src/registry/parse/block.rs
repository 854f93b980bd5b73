//! Finds the metadata in a Markdown file: its frontmatter, or AIAD's fenced block.

use super::fields::AIAD_ID;
use crate::registry::spec::{Dialect, Problem};

/// The key that marks a fenced block as AIAD's metadata.
pub const MARKER: &str = "agent-spec";

pub struct Block<'a> {
    pub yaml: &'a str,
    /// The line of the file on which `yaml` begins.
    pub line: usize,
    /// The text before and after it.
    pub prose: [&'a str; 2],
}

impl Block<'_> {
    /// If all of it is a map under the marker, that map by itself, with every line where it was.
    pub fn unnested(&self) -> Option<String> {
        let mut rest = lines(self.yaml).filter(|line| !line.is_blank());
        let marker = rest
            .next()
            .filter(|line| line.entry().is_some_and(|entry| entry == (MARKER, "")))?;
        let first = rest.next().filter(Line::is_indented)?.text;
        let indent = &first[..first.len() - first.trim_start().len()];
        let below = self.yaml[marker.end..]
            .split_inclusive('\n')
            .map(|line| line.strip_prefix(indent).unwrap_or(line));
        rest.all(|line| line.text.starts_with(indent))
            .then(|| "\n".repeat(marker.index + 1) + &below.collect::<String>())
    }
}

/// A line, and where it is in its text.
#[derive(Clone, Copy)]
pub struct Line<'a> {
    /// Without trailing space.
    pub text: &'a str,
    /// Counted from 0.
    pub index: usize,
    pub start: usize,
    pub end: usize,
}

pub fn lines(text: &str) -> impl Iterator<Item = Line<'_>> {
    text.split_inclusive('\n')
        .enumerate()
        .scan(0, |at, (index, line)| {
            let start = std::mem::replace(at, *at + line.len());
            Some(Line {
                text: line.trim_end(),
                index,
                start,
                end: *at,
            })
        })
}

impl<'a> Line<'a> {
    /// The key and the rest, if the line is an unindented `key:`.
    pub fn entry(&self) -> Option<(&'a str, &'a str)> {
        let (key, rest) = self.text.split_once(':')?;
        let spaced = rest.is_empty() || rest.starts_with([' ', '\t']);
        (spaced && !self.is_indented()).then(|| (key.trim_end(), rest.trim_start()))
    }

    pub fn is_indented(&self) -> bool {
        self.text.starts_with([' ', '\t'])
    }

    fn is_blank(&self) -> bool {
        self.text.is_empty() || self.text.trim_start().starts_with('#')
    }

    /// The run of backticks or tildes and what follows it, if the line opens or closes a code block.
    fn fence(&self) -> Option<(&'a str, &'a str)> {
        let text = self.text.trim_start();
        let mark = text
            .chars()
            .next()
            .filter(|&mark| mark == '`' || mark == '~')?;
        let (run, info) = text.split_at(text.len() - text.trim_start_matches(mark).len());
        (run.len() >= 3 && !info.contains('`')).then(|| (run, info.trim_start()))
    }

    fn closes(&self, opening: &str) -> bool {
        self.fence()
            .is_some_and(|(run, info)| run.starts_with(opening) && info.is_empty())
    }
}

pub fn find(text: &str, dialect: Dialect) -> Result<Block<'_>, Problem> {
    let front = frontmatter(text);
    if dialect != Dialect::Aiad {
        let message = match text.trim_start().starts_with("```") {
            true => "no metadata, because the file begins with a code fence; remove the fence",
            false => {
                "no metadata; begin the file with YAML between `---` lines, or move it out of this folder"
            }
        };
        return front?.ok_or_else(|| Problem::error("no_metadata", 1, message));
    }
    // Frontmatter that names no agent may be there for a site generator.
    let names = |key: &str| {
        AIAD_ID
            .iter()
            .chain(&[MARKER])
            .any(|id| id.eq_ignore_ascii_case(key))
    };
    match front {
        Ok(Some(front))
            if lines(front.yaml).any(|line| line.entry().is_some_and(|(key, _)| names(key))) =>
        {
            Ok(front)
        }
        front => fenced(text)
            .map_or(front, |block| Ok(Some(block)))?
            .ok_or_else(|| {
                Problem::error(
                    "no_metadata",
                    1,
                    "no metadata; add frontmatter, or a fenced YAML block with `agent-spec:`",
                )
            }),
    }
}

fn frontmatter(text: &str) -> Result<Option<Block<'_>>, Problem> {
    let mut rest = lines(text).skip_while(|line| line.text.is_empty());
    let Some(open) = rest.next().filter(|line| line.text == "---") else {
        return Ok(None);
    };
    let Some(close) = rest.find(|line| line.text == "---") else {
        return Err(Problem::error(
            "invalid_yaml",
            open.index + 1,
            "the frontmatter never ends; close it with `---`",
        ));
    };
    Ok(Some(Block {
        yaml: &text[open.end..close.start],
        line: open.index + 2,
        prose: ["", &text[close.end..]],
    }))
}

fn fenced(text: &str) -> Option<Block<'_>> {
    let mut rest = lines(text);
    loop {
        let (open, (run, info)) = rest.find_map(|line| Some((line, line.fence()?)))?;
        let end = rest
            .find(|line| line.closes(run))
            .map_or(text.len(), |close| close.start);
        let language = info.split_whitespace().next().unwrap_or("yaml");
        if (language.eq_ignore_ascii_case("yaml") || language.eq_ignore_ascii_case("yml"))
            && let Some((first, start, length)) = marked(&text[open.end..end])
        {
            let (start, end) = (open.end + start, open.end + start + length);
            return Some(Block {
                yaml: &text[start..end],
                line: open.index + 2 + first,
                prose: [&text[..start], &text[end..]],
            });
        }
    }
}

/// The line, offset and length of the metadata in a fenced block: the marker's map if it has one, else the whole.
fn marked(block: &str) -> Option<(usize, usize, usize)> {
    let mut rest = lines(block).filter(|line| !line.is_blank()).peekable();
    let marker = |line: Line<'_>| {
        line.entry()
            .is_some_and(|(key, _)| key.eq_ignore_ascii_case(MARKER))
    };
    let marker = rest.find(|&line| marker(line))?;
    if !rest.peek().is_some_and(Line::is_indented) {
        return Some((0, 0, block.len()));
    }
    let end = rest
        .find(|line| !line.is_indented())
        .map_or(block.len(), |line| line.start);
    Some((marker.index, marker.start, end - marker.start))
}

/// The unindented bullets under the `## Capabilities` heading of a file.
pub fn capabilities(text: &str) -> Vec<String> {
    let (mut found, mut inside) = (Vec::new(), false);
    let mut rest = lines(text);
    while let Some(line) = rest.next() {
        if let Some((run, _)) = line.fence() {
            rest.find(|line| line.closes(run));
        } else if let Some(title) = line
            .text
            .strip_prefix("## ")
            .or(line.text.strip_prefix("# "))
        {
            if inside {
                break;
            }
            inside = title
                .trim()
                .trim_end_matches(':')
                .eq_ignore_ascii_case("capabilities");
        } else if inside
            && let Some(bullet) = ["- ", "* ", "+ "]
                .iter()
                .find_map(|mark| line.text.strip_prefix(mark))
        {
            // `* * *` is a rule.
            found.extend(
                bullet
                    .contains(char::is_alphanumeric)
                    .then(|| bullet.trim().to_owned()),
            );
        }
    }
    found
}
