//! Tables and paragraphs for people. All text in them is escaped.

use std::borrow::Cow;

use crate::cli::output::console::{Console, Style, chosen_width};
use crate::error::Result;
use crate::text;

/// A fitted table pads no column beyond this or a third of the console, whichever is more, so that
/// one long name does not widen every row.
const WIDEST_FITTED: usize = 28;

/// The spaces between two columns.
const GAP: usize = 2;

pub struct Cell {
    /// The text, already escaped.
    text: String,
    style: Style,
}

pub fn cell(text: impl ToString) -> Cell {
    styled(text, Style::Plain)
}

/// The cell for a value that may be missing.
pub fn or_dash(value: Option<impl ToString>) -> Cell {
    value.map_or_else(|| cell("-"), cell)
}

pub fn styled(text: impl ToString, style: Style) -> Cell {
    let text = text::escape(&text.to_string()).into();
    Cell { text, style }
}

struct Row {
    cells: Vec<Cell>,
    /// Indented lines under it.
    notes: Vec<String>,
}

#[derive(Default)]
pub struct Table {
    /// The first has the titles.
    rows: Vec<Row>,
    right_aligned: Vec<bool>,
    /// Whether the last column is cut to fit the console.
    fitted: bool,
}

impl Table {
    /// A title that begins with `>` heads a column that is aligned to the right.
    pub fn new(titles: &[&str]) -> Self {
        let mut table = Self::default();
        let mut head = Vec::new();
        for title in titles {
            table.right_aligned.push(title.starts_with('>'));
            head.push(styled(title.trim_start_matches('>'), Style::Bold));
        }
        table.row(head);
        table
    }

    /// A table whose last column is prose. That is cut on a terminal, and in a pipe only if
    /// `COLUMNS` is set.
    pub fn with_prose(titles: &[&str], console: &Console) -> Self {
        Self {
            fitted: console.is_terminal || chosen_width().is_some(),
            ..Self::new(titles)
        }
    }

    pub fn row(&mut self, cells: Vec<Cell>) {
        let notes = Vec::new();
        self.rows.push(Row { cells, notes });
    }

    /// An indented line under the last row.
    pub fn note(&mut self, note: String) {
        if let Some(row) = self.rows.last_mut() {
            row.notes.push(note);
        }
    }

    pub fn remove_column(&mut self, title: &str) {
        if let Some(column) = self.rows[0].cells.iter().position(|it| it.text == title) {
            self.right_aligned.remove(column);
            for row in &mut self.rows {
                row.cells.remove(column);
            }
        }
    }

    pub fn print(&self, console: &mut Console) -> Result<()> {
        let room = console.width();
        let widths = self.column_widths(room);
        for row in &self.rows {
            self.print_row(&row.cells, &widths, room, console)?;
            for note in &row.notes {
                console.say(format_args!("  {note}"))?;
            }
        }
        Ok(())
    }

    fn column_widths(&self, room: usize) -> Vec<usize> {
        let mut widths = vec![0; self.right_aligned.len()];
        for row in &self.rows {
            for (widest, cell) in widths.iter_mut().zip(&row.cells) {
                *widest = width(&cell.text).max(*widest);
            }
        }
        if self.fitted {
            let limit = WIDEST_FITTED.max(room / 3);
            for widest in &mut widths {
                *widest = limit.min(*widest);
            }
        }
        widths
    }

    fn print_row(
        &self,
        cells: &[Cell],
        widths: &[usize],
        room: usize,
        console: &mut Console,
    ) -> Result<()> {
        let mut line = String::new();
        let mut line_width = 0;
        let mut column_start = 0;
        for (column, cell) in cells.iter().enumerate() {
            let mut start = column_start;
            if self.right_aligned[column] {
                start += widths[column].saturating_sub(width(&cell.text));
            }
            if column > 0 {
                // An earlier cell that overflowed its column pushes this one to the right.
                start = start.max(line_width + GAP);
            }
            let mut text = Cow::Borrowed(cell.text.as_str());
            if self.fitted && column + 1 == widths.len() {
                text = cut(&text, room.saturating_sub(start)).into();
            }
            if !text.is_empty() {
                line.extend(std::iter::repeat_n(' ', start - line_width));
                line += &console.paint(&text, cell.style);
                line_width = start + width(&text);
            }
            column_start += widths[column] + GAP;
        }
        line.push('\n');
        console.text(&line)
    }
}

/// How many columns `c` takes. This knows the common combining marks, East Asian scripts and emoji,
/// but not all of Unicode.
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
    let mut kept = String::new();
    for c in text.chars() {
        used += char_width(c);
        if used > room {
            break;
        }
        kept.push(c);
    }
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

/// Wraps `text` into lines of at most `room` columns. A longer word gets a line of its own.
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

/// A paragraph with a hanging indent: `label` at the left, and `text` wrapped between the columns
/// `indent` and `room`.
pub fn hanging(label: &str, text: &str, indent: usize, room: usize) -> String {
    let label = text::escape(label);
    let mut paragraph = label.to_string();
    let mut used = width(&label);
    for line in wrap(text, room.saturating_sub(indent)) {
        if used + GAP > indent {
            paragraph.push('\n');
            used = 0;
        }
        paragraph += &format!("{:1$}{line}", "", indent - used);
        used = indent;
    }
    paragraph + "\n"
}
