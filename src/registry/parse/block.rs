//! Finds the metadata in a Markdown file: its frontmatter, or AIAD's fenced block.

use super::keys::{self, MARKER};
use crate::registry::spec::Problem;

/// The YAML in a Markdown file.
pub struct Block<'a> {
    pub yaml: &'a str,
    /// The line of the file on which `yaml` begins.
    pub line: usize,
    /// The text before and after it.
    pub prose: [&'a str; 2],
}

impl Block<'_> {
    /// If all of the block is a map under the marker, that map by itself, with every line where it
    /// was.
    pub fn unnested(&self) -> Option<String> {
        let mut rest = lines(self.yaml).filter(|line| !line.is_blank());
        let marker = rest.next()?;
        if marker.pair() != Some((MARKER, "")) {
            return None;
        }
        let first = rest.next().filter(Line::is_indented)?.text;
        let indent = &first[..first.len() - first.trim_start().len()];
        if !rest.all(|line| line.text.starts_with(indent)) {
            return None;
        }
        let mut unnested = "\n".repeat(marker.index + 1);
        for line in self.yaml[marker.end..].split_inclusive('\n') {
            unnested += line.strip_prefix(indent).unwrap_or(line);
        }
        Some(unnested)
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
    let mut end = 0;
    let numbered = text.split_inclusive('\n').enumerate();
    numbered.map(move |(index, line)| {
        end += line.len();
        Line {
            text: line.trim_end(),
            index,
            start: end - line.len(),
            end,
        }
    })
}

/// The rest of the first unindented line of `text` that has `key`, in any letter case.
pub fn written_value<'a>(text: &'a str, key: &str) -> Option<&'a str> {
    let mut pairs = lines(text).filter_map(|line| line.pair());
    let (_, value) = pairs.find(|(written, _)| written.eq_ignore_ascii_case(key))?;
    Some(value)
}

impl<'a> Line<'a> {
    /// The key and the rest, if the line is an unindented `key:`.
    pub fn pair(&self) -> Option<(&'a str, &'a str)> {
        let (key, rest) = self.text.split_once(':')?;
        let is_spaced = rest.is_empty() || rest.starts_with([' ', '\t']);
        (is_spaced && !self.is_indented()).then(|| (key.trim_end(), rest.trim_start()))
    }

    pub fn has_key(&self, wanted: &str) -> bool {
        self.pair()
            .is_some_and(|(key, _)| key.eq_ignore_ascii_case(wanted))
    }

    pub fn is_indented(&self) -> bool {
        self.text.starts_with([' ', '\t'])
    }

    /// Whether it is empty or a comment.
    pub fn is_blank(&self) -> bool {
        self.text.is_empty() || self.text.trim_start().starts_with('#')
    }

    /// The run of backticks or tildes and the label after it, if the line opens or closes a code
    /// block.
    fn fence(&self) -> Option<(&'a str, &'a str)> {
        let text = self.text.trim_start();
        let mark = text.chars().next().filter(|c| matches!(c, '`' | '~'))?;
        let label = text.trim_start_matches(mark);
        let run = &text[..text.len() - label.len()];
        (run.len() >= 3 && !label.contains('`')).then(|| (run, label.trim_start()))
    }

    fn closes(&self, opening: &str) -> bool {
        self.fence()
            .is_some_and(|(run, label)| run.starts_with(opening) && label.is_empty())
    }
}

/// The YAML between the `---` lines that begin `text`.
pub fn frontmatter(text: &str) -> Result<Option<Block<'_>>, Problem> {
    let mut rest = lines(text).skip_while(|line| line.text.is_empty());
    let Some(open) = rest.next().filter(|line| line.text == "---") else {
        return Ok(None);
    };
    let Some(close) = rest.find(|line| line.text == "---") else {
        let message = "the frontmatter never ends; close it with `---`";
        return Err(Problem::error("invalid_yaml", open.index + 1, message));
    };
    Ok(Some(Block {
        yaml: &text[open.end..close.start],
        line: open.index + 2,
        prose: ["", &text[close.end..]],
    }))
}

/// The metadata of an AIAD file. Frontmatter that names no agent may be there for a site generator,
/// so a fenced block comes before that.
pub fn aiad_metadata(text: &str) -> Result<Option<Block<'_>>, Problem> {
    let front = frontmatter(text);
    if let Ok(Some(block)) = &front {
        let mut naming_keys = keys::ID.iter().chain(&[MARKER]);
        if naming_keys.any(|key| written_value(block.yaml, key).is_some()) {
            return front;
        }
    }
    match fenced(text) {
        Some(block) => Ok(Some(block)),
        None => front,
    }
}

/// The first fenced YAML block that has the marker.
fn fenced(text: &str) -> Option<Block<'_>> {
    let mut rest = lines(text);
    while let Some(open) = rest.next() {
        let Some((run, label)) = open.fence() else {
            continue;
        };
        let close = rest.find(|line| line.closes(run));
        let content = &text[open.end..close.map_or(text.len(), |close| close.start)];
        let mut words = label.split(|c: char| !c.is_alphanumeric());
        let is_yaml = label.is_empty() || words.any(|word| keys::contains(&["yaml", "yml"], word));
        if is_yaml && let Some(part) = marked_part(content) {
            let start = open.end + part.start;
            let end = open.end + part.end;
            return Some(Block {
                yaml: &text[start..end],
                line: open.index + 2 + content[..part.start].matches('\n').count(),
                prose: [&text[..start], &text[end..]],
            });
        }
    }
    None
}

/// Where the metadata is in a fenced block: the marker's map if it has one, else the whole block.
fn marked_part(block: &str) -> Option<std::ops::Range<usize>> {
    let mut rest = lines(block).filter(|line| !line.is_blank()).peekable();
    let marker = rest.find(|line| line.has_key(MARKER))?;
    if !rest.peek().is_some_and(Line::is_indented) {
        return Some(0..block.len());
    }
    let after = rest.find(|line| !line.is_indented());
    Some(marker.start..after.map_or(block.len(), |line| line.start))
}

/// The unindented bullets under the `## Capabilities` heading of a file.
pub fn capabilities(text: &str) -> Vec<String> {
    let mut bullets = Vec::new();
    let mut is_inside = false;
    let mut rest = lines(text);
    while let Some(line) = rest.next() {
        if let Some((run, _)) = line.fence() {
            rest.find(|line| line.closes(run));
            continue;
        }
        match line.text.split_once(' ') {
            Some(("#" | "##", _)) if is_inside => break,
            Some(("#" | "##", title)) => {
                let title = title.trim().trim_end_matches(':');
                is_inside = title.eq_ignore_ascii_case("capabilities");
            }
            // `* * *` is a rule, not a bullet.
            Some(("-" | "*" | "+", text)) if is_inside && text.contains(char::is_alphanumeric) => {
                bullets.push(text.trim().to_owned());
            }
            _ => {}
        }
    }
    bullets
}
