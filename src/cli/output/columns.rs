//! Tables and paragraphs for people. All text in them is escaped.

use std::borrow::Cow;

use crate::cli::output::console::{Console, Style};
use crate::error::Result;
use crate::text;

/// In a table that must fit, one long name does not widen its column for every row.
const WIDEST_FITTED: usize = 28;

pub struct Cell(String, Style);

pub fn cell(text: impl ToString) -> Cell {
    styled(text, Style::Plain)
}

pub fn styled(text: impl ToString, style: Style) -> Cell {
    let text = text.to_string();
    Cell(
        if let Cow::Owned(escaped) = text::escape(&text) {
            escaped
        } else {
            text
        },
        style,
    )
}

enum Line {
    Row(Vec<Cell>),
    Note(String),
}

pub struct Table {
    lines: Vec<Line>,
    right: Vec<bool>,
    fitted: bool,
}

impl Table {
    /// A title that begins with `>` heads a column that is aligned to the right.
    pub fn new(titles: &[&str]) -> Self {
        let head = titles
            .iter()
            .map(|title| styled(title.trim_start_matches('>'), Style::Bold))
            .collect();
        Self {
            lines: vec![Line::Row(head)],
            right: titles.iter().map(|title| title.starts_with('>')).collect(),
            fitted: false,
        }
    }

    /// Makes the last column prose, cut to fit the console.
    pub fn fitted(self) -> Self {
        Self {
            fitted: true,
            ..self
        }
    }

    pub fn row(&mut self, cells: Vec<Cell>) {
        self.lines.push(Line::Row(cells));
    }

    /// An indented line under the last row.
    pub fn note(&mut self, note: String) {
        self.lines.push(Line::Note(note));
    }

    pub fn print(&self, console: &mut Console) -> Result<()> {
        let (mut widths, room) = (vec![0; self.right.len()], console.width());
        for line in &self.lines {
            let Line::Row(cells) = line else { continue };
            widths
                .iter_mut()
                .zip(cells)
                .for_each(|(widest, cell)| *widest = width(&cell.0).max(*widest));
        }
        if self.fitted {
            widths
                .iter_mut()
                .for_each(|widest| *widest = WIDEST_FITTED.max(room / 3).min(*widest));
        }
        for line in &self.lines {
            match line {
                Line::Row(cells) => self.print_row(cells, &widths, room, console)?,
                Line::Note(note) => console.say(format_args!("  {note}"))?,
            }
        }
        Ok(())
    }

    fn print_row(
        &self,
        cells: &[Cell],
        widths: &[usize],
        room: usize,
        console: &mut Console,
    ) -> Result<()> {
        let (mut line, mut used, mut start) = (String::with_capacity(2 * room.min(200)), 0, 0);
        for (column, Cell(text, style)) in cells.iter().enumerate() {
            let own = if self.right[column] {
                start + widths[column].saturating_sub(width(text))
            } else {
                start
            };
            let at = if column == 0 { own } else { own.max(used + 2) };
            let shortened = (self.fitted && column + 1 == widths.len())
                .then(|| cut(text, room.saturating_sub(at)));
            let text = shortened.as_ref().unwrap_or(text);
            if !text.is_empty() {
                line.extend(std::iter::repeat_n(' ', at - used));
                line += &console.paint(text, *style);
                used = at + width(text);
            }
            start += widths[column] + 2;
        }
        line.push('\n');
        console.text(&line)
    }
}

/// The columns that `c` takes. This knows the common combining marks, East Asian scripts and emoji, not all of Unicode.
fn char_width(c: char) -> usize {
    match u32::from(c) {
        0x300..=0x36F | 0x200B..=0x200F | 0xFE00..=0xFE0F => 0,
        0x1100..=0x115F | 0x2E80..=0xA4CF | 0xAC00..=0xD7A3 | 0xF900..=0xFAFF | 0xFF01..=0xFF60 => {
            2
        }
        0x1F300..=0x1FAFF | 0x20000..=0x3FFFD => 2,
        _ => 1,
    }
}

fn width(text: &str) -> usize {
    if text.is_ascii() {
        text.len()
    } else {
        text.chars().map(char_width).sum()
    }
}

/// `text`, or as much of it as fits in `room` with an ellipsis.
fn cut(text: &str, room: usize) -> String {
    if width(text) <= room {
        return text.into();
    }
    let mut used = "...".len();
    let fits = |&c: &char| {
        used += char_width(c);
        used <= room
    };
    let kept: String = text.chars().take_while(fits).collect();
    if kept.is_empty() {
        kept
    } else {
        format!("{}...", kept.trim_end())
    }
}

/// The words of `text` on one line.
pub fn one_line(text: &str) -> String {
    text.split_whitespace().collect::<Vec<_>>().join(" ")
}

/// The words of `text` in lines of at most `room` columns, but for words that are longer.
pub fn wrap(text: &str, room: usize) -> Vec<String> {
    let mut lines: Vec<String> = Vec::new();
    for word in text.split_whitespace().map(text::escape) {
        match lines.last_mut() {
            Some(line) if width(line) + 1 + width(&word) <= room => line.extend([" ", &word]),
            _ => lines.push(word.into()),
        }
    }
    lines
}

/// `label`, and beside it `text` wrapped to `room`, with every line of that beginning at column `indent`.
pub fn hanging(label: &str, text: &str, indent: usize, room: usize) -> String {
    let label = text::escape(label);
    let (mut paragraph, mut used) = (label.to_string(), width(&label));
    for line in wrap(text, room.saturating_sub(indent)) {
        if used + 2 > indent {
            paragraph.push('\n');
            used = 0;
        }
        paragraph += &format!("{:1$}{line}", "", indent - used);
        used = indent;
    }
    paragraph + "\n"
}
