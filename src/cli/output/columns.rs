//! Tables and paragraphs for people. All text in them is escaped.

use std::borrow::Cow;

use crate::cli::output::console::{Console, Style, chosen_width};
use crate::error::Result;
use crate::text;

/// A fitted table pads no column beyond this or a third of the console, whichever is more, so that
/// one long name does not widen every row.
const WIDEST_FITTED: usize = 28;

/// No column is made narrower than this, or than its title.
const NARROWEST: usize = 10;

/// The same for a remark.
const NARROWEST_REMARK: usize = 20;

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

/// What a column holds. All but names give way where a table is too wide.
#[derive(Clone, Copy, PartialEq)]
enum Content {
    Name,
    /// It is aligned to the right.
    Number,
    /// It loses its end.
    Prose,
    /// It loses its beginning.
    Path,
    /// Prose in the last column, which goes under its row where that has too little room.
    Remark,
}

#[derive(Default)]
pub struct Table {
    /// The first has the titles.
    rows: Vec<Row>,
    columns: Vec<Content>,
    /// Whether it is fitted to `COLUMNS` in a pipe too.
    has_prose: bool,
}

impl Table {
    /// A title that begins with `>` heads numbers, one with `~` prose, one with `/` paths, and one with `+`
    /// remarks. On a terminal, the table is fitted to the width.
    pub fn new(titles: &[&str]) -> Self {
        let mut table = Self::default();
        let mut head = Vec::new();
        for title in titles {
            table.columns.push(match title.chars().next() {
                Some('>') => Content::Number,
                Some('~') => Content::Prose,
                Some('/') => Content::Path,
                Some('+') => Content::Remark,
                _ => Content::Name,
            });
            head.push(styled(
                title.trim_start_matches(['>', '~', '/', '+']),
                Style::Bold,
            ));
        }
        table.row(head);
        table
    }

    /// A table whose last column is prose. It is also fitted in a pipe, if `COLUMNS` is set.
    pub fn with_prose(titles: &[&str]) -> Self {
        let mut table = Self::new(titles);
        table.columns.pop();
        table.columns.push(Content::Prose);
        table.has_prose = true;
        table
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
            self.columns.remove(column);
            for row in &mut self.rows {
                row.cells.remove(column);
            }
        }
    }

    pub fn print(&self, console: &mut Console) -> Result<()> {
        let is_fitted = console.is_terminal || (self.has_prose && chosen_width().is_some());
        let room = is_fitted.then(|| console.width());
        let widths = self.column_widths(room);
        let has_moved = self.columns[widths.len()..].contains(&Content::Remark);
        for (index, row) in self.rows.iter().enumerate() {
            self.print_row(&row.cells, &widths, room, console)?;
            let remark = row
                .cells
                .last()
                .filter(|it| has_moved && index > 0 && it.text != "-");
            if let (Some(remark), Some(room)) = (remark, room) {
                console.line(format_args!("  {}", cut(&remark.text, room - GAP)))?;
            }
            for note in &row.notes {
                let lines = match room {
                    Some(room) => wrap(note, room - GAP)
                        .iter()
                        .map(|it| cut(it, room - GAP))
                        .collect(),
                    None => vec![note.clone()],
                };
                for line in lines {
                    console.say(format_args!("  {line}"))?;
                }
            }
        }
        Ok(())
    }

    /// The widths of the columns that are printed. To fit the `room`, prose and paths are narrowed,
    /// then left out with what is to their right, and only then are names cut.
    fn column_widths(&self, room: Option<usize>) -> Vec<usize> {
        let mut widths = vec![0; self.columns.len()];
        for row in &self.rows {
            for (widest, cell) in widths.iter_mut().zip(&row.cells) {
                *widest = width(&cell.text).max(*widest);
            }
        }
        let Some(room) = room else { return widths };
        let gives_way =
            |column: usize| !matches!(self.columns[column], Content::Name | Content::Number);
        let narrowest = |column: usize| match self.columns[column] {
            Content::Remark => NARROWEST_REMARK,
            _ => NARROWEST.max(width(&self.rows[0].cells[column].text)),
        };
        for (column, widest) in widths.iter_mut().enumerate() {
            let is_capped = self.has_prose && !gives_way(column);
            *widest = (*widest).min(if is_capped {
                WIDEST_FITTED.max(room / 3)
            } else {
                room
            });
        }
        while widths.iter().map(|it| it + GAP).sum::<usize>() > room + GAP {
            let has_prose_left = (1..widths.len()).any(gives_way);
            let widest = (0..widths.len())
                .filter(|&it| widths[it] > narrowest(it))
                .max_by_key(|&it| (gives_way(it), widths[it]));
            match widest {
                Some(column) if gives_way(column) || !has_prose_left => widths[column] -= 1,
                _ => _ = widths.pop(),
            }
        }
        widths
    }

    fn print_row(
        &self,
        cells: &[Cell],
        widths: &[usize],
        room: Option<usize>,
        console: &mut Console,
    ) -> Result<()> {
        let mut line = String::new();
        let (mut line_width, mut column_start) = (0, 0);
        for (column, (cell, &own)) in cells.iter().zip(widths).enumerate() {
            let (content, mut start) = (self.columns[column], column_start);
            if content == Content::Number {
                start += own.saturating_sub(width(&cell.text));
            }
            if column > 0 {
                // An earlier cell that overflowed its column pushes this one to the right.
                start = start.max(line_width + GAP);
            }
            let mut text = Cow::Borrowed(cell.text.as_str());
            if let Some(room) = room {
                let later = widths.iter().zip(&self.columns).skip(column + 1);
                let kept = later.filter(|it| !self.has_prose || *it.1 != Content::Prose);
                let left = room.saturating_sub(start + kept.map(|it| it.0 + GAP).sum::<usize>());
                text = match content {
                    Content::Path => cut_start(&text, left.min(own)),
                    _ if self.has_prose => cut(&text, left),
                    _ => cut(&text, left.min(own)),
                }
                .into();
            }
            if !text.is_empty() {
                line.extend(std::iter::repeat_n(' ', start - line_width));
                line += &console.paint(&text, cell.style);
                line_width = start + width(&text);
            }
            column_start += own + GAP;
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
pub fn cut(text: &str, room: usize) -> String {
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

/// The same with the ellipsis in front.
fn cut_start(text: &str, room: usize) -> String {
    let reversed = |text: &str| text.chars().rev().collect::<String>();
    reversed(&cut(&reversed(text), room))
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
