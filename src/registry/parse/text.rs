//! A file's bytes as text, and what was odd about them.

use std::borrow::Cow;

use crate::registry::spec::Problem;
use crate::text;

pub struct Text<'a> {
    /// Without a byte order mark, and with every kind of line end made a newline.
    pub content: Cow<'a, str>,
    /// The first line that has bytes which are not text.
    pub bad_line: Option<usize>,
    pub has_bom: bool,
    pub is_utf16: bool,
    pub has_crlf: bool,
    /// Whether the lines end in a carriage return alone.
    pub has_only_cr: bool,
}

impl<'a> Text<'a> {
    pub fn decode(bytes: &'a [u8]) -> Self {
        let decoded = text::decode(bytes);
        let is_lossy = decoded.is_err();
        let mut content = decoded.unwrap_or_else(Cow::Owned);
        let has_cr = content.contains('\r');
        let has_crlf = has_cr && content.contains("\r\n");
        let has_only_cr = has_cr && !content.contains('\n');
        if has_cr {
            content = content.replace("\r\n", "\n").replace('\r', "\n").into();
        }
        let mut bad_line = None;
        if is_lossy {
            bad_line = text::line_of(&content, char::REPLACEMENT_CHARACTER);
        }
        Self {
            content,
            bad_line,
            has_bom: bytes.starts_with("\u{FEFF}".as_bytes()),
            is_utf16: matches!(bytes, [0xFE | 0xFF | 0, _, ..] | [_, 0, ..]),
            has_crlf,
            has_only_cr,
        }
    }

    /// The error for bytes that are not text, if there are any.
    pub fn encoding_error(&self) -> Option<Problem> {
        let message = "not UTF-8 or UTF-16 text; save it as UTF-8";
        Some(Problem::error("encoding", self.bad_line?, message))
    }
}

/// Turns offsets in a text into line numbers.
pub struct LineIndex {
    newlines: Vec<usize>,
}

impl LineIndex {
    pub fn new(text: &str) -> Self {
        let newlines = text.trim_end().match_indices('\n');
        Self {
            newlines: newlines.map(|(offset, _)| offset).collect(),
        }
    }

    pub fn line_at(&self, offset: usize) -> usize {
        self.newlines.partition_point(|&newline| newline < offset) + 1
    }
}
