//! Other people's text: decoding it, and making it safe to show.

use std::borrow::Cow;
use std::fmt::Write;

const BOM: char = '\u{FEFF}';

/// Decodes UTF-8, or UTF-16 with or without a byte order mark. The error is the text with U+FFFD for what is neither.
pub fn decode(bytes: &[u8]) -> Result<Cow<'_, str>, String> {
    match bytes {
        [0xFF, 0xFE, rest @ ..] => utf16(rest, u16::from_le_bytes),
        [0xFE, 0xFF, rest @ ..] => utf16(rest, u16::from_be_bytes),
        [1..=0x7F, 0, ..] => utf16(bytes, u16::from_le_bytes),
        [0, 1..=0x7F, ..] => utf16(bytes, u16::from_be_bytes),
        _ => match str::from_utf8(bytes) {
            Ok(text) => Ok(text.trim_start_matches(BOM).into()),
            Err(_) => Err(String::from_utf8_lossy(bytes)
                .trim_start_matches(BOM)
                .into()),
        },
    }
}

fn utf16(bytes: &[u8], unit: fn([u8; 2]) -> u16) -> Result<Cow<'static, str>, String> {
    const LONE_SURROGATE: u16 = 0xDC00;
    let (pairs, odd) = bytes.as_chunks::<2>();
    let units: Vec<u16> = pairs
        .iter()
        .copied()
        .map(unit)
        .chain(odd.iter().map(|_| LONE_SURROGATE))
        .collect();
    String::from_utf16(&units)
        .map(Cow::Owned)
        .map_err(|_| String::from_utf16_lossy(&units))
}

/// The line of `text` on which `c` first is, counted from 1.
pub fn line_of(text: &str, c: char) -> Option<usize> {
    text.split_once(c)
        .map(|(before, _)| before.matches('\n').count() + 1)
}

/// Whether a terminal would act on `c`, or reorder text because of it.
pub fn is_control(c: char) -> bool {
    c.is_control() || matches!(c, '\u{2028}'..='\u{202E}' | '\u{2066}'..='\u{2069}')
}

/// `text` as one line, with its control characters spelled out.
pub fn escape(text: &str) -> Cow<'_, str> {
    escape_where(text, is_control)
}

/// Like [`escape`], but newlines and tabs stay.
pub fn escape_body(text: &str) -> Cow<'_, str> {
    escape_where(text, |c| is_control(c) && c != '\n' && c != '\t')
}

fn escape_where(text: &str, unsafe_char: impl Fn(char) -> bool) -> Cow<'_, str> {
    if text.bytes().all(|byte| matches!(byte, b' '..=b'~')) || !text.contains(&unsafe_char) {
        return text.into();
    }
    let mut escaped = String::with_capacity(text.len() + 8);
    for c in text.chars() {
        // Writing to a String cannot fail.
        let _ = match c {
            _ if !unsafe_char(c) => escaped.write_char(c),
            '\0'..='\x7F' => write!(escaped, "{}", (c as u8).escape_ascii()),
            _ => write!(escaped, "{}", c.escape_unicode()),
        };
    }
    escaped.into()
}

/// `1 file`, `2 files`.
pub fn plural(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

/// Up to three of `candidates` that `wanted` may be a slip for, the likeliest first.
pub fn nearest<'a>(wanted: &str, candidates: impl Iterator<Item = &'a str>) -> Vec<&'a str> {
    // The distance is quadratic, and nobody types more than this.
    let candidates = candidates.filter(|candidate| candidate.len().max(wanted.len()) <= 100);
    let wanted = wanted.to_lowercase();
    let letters: Vec<char> = wanted.chars().collect();
    let allowed = (letters.len() / 3).clamp(1, 3);
    let score = |candidate: &str| {
        let candidate = candidate.to_lowercase();
        let close = candidate.chars().count().abs_diff(letters.len()) <= allowed;
        let edits = close
            .then(|| distance(&letters, &candidate))
            .filter(|&edits| edits <= allowed);
        edits
            .or((letters.len() > 2 && candidate.contains(&wanted))
                .then_some(allowed + candidate.len()))
    };
    let mut near: Vec<_> = candidates
        .filter_map(|candidate| Some((score(candidate)?, candidate)))
        .collect();
    near.sort_unstable();
    near.dedup();
    near.into_iter()
        .take(3)
        .map(|(_, candidate)| candidate)
        .collect()
}

/// `; did you mean a or b?`, or nothing without candidates.
pub fn did_you_mean(near: &[&str]) -> String {
    if near.is_empty() {
        String::new()
    } else {
        format!("; did you mean {}?", near.join(" or "))
    }
}

/// The insertions, deletions, replacements and swaps of neighbours that turn `a` into `b`.
fn distance(a: &[char], b: &str) -> usize {
    let b: Vec<char> = b.chars().collect();
    let (mut older, mut old): (Vec<usize>, Vec<usize>) = (Vec::new(), (0..=b.len()).collect());
    for i in 0..a.len() {
        let mut row = vec![i + 1];
        for j in 0..b.len() {
            let mut best = (old[j] + usize::from(a[i] != b[j]))
                .min(old[j + 1] + 1)
                .min(row[j] + 1);
            if i > 0 && j > 0 && a[i] == b[j - 1] && a[i - 1] == b[j] {
                best = best.min(older[j - 1] + 1);
            }
            row.push(best);
        }
        older = std::mem::replace(&mut old, row);
    }
    old[b.len()]
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_encoding_gives_the_same_text() {
        let text = "{\"né\": \"🦀\"}";
        let marked = format!("\u{FEFF}{text}");
        for source in [text, &marked] {
            let little: Vec<u8> = source.encode_utf16().flat_map(u16::to_le_bytes).collect();
            let big: Vec<u8> = source.encode_utf16().flat_map(u16::to_be_bytes).collect();
            for bytes in [source.as_bytes(), &little, &big] {
                assert_eq!(decode(bytes).unwrap(), text);
            }
        }
        assert_eq!(decode(b"a\nb\n\xFF"), Err("a\nb\n\u{FFFD}".into()));
    }

    #[test]
    fn control_characters_are_spelled_out() {
        assert_eq!(
            escape("a\x1b[2J\n\u{9b}\u{202e}é"),
            "a\\x1b[2J\\n\\u{9b}\\u{202e}é"
        );
        assert_eq!(escape_body("a\n\tb\r"), "a\n\tb\\r");
    }

    #[test]
    fn slips_find_their_word() {
        let words = ["reviewer", "planner", "code-reviewer", "list"];
        assert_eq!(nearest("reveiwer", words.into_iter()), ["reviewer"]);
        assert_eq!(nearest("lsit", words.into_iter()), ["list"]);
        assert_eq!(
            nearest("review", words.into_iter()),
            ["reviewer", "code-reviewer"]
        );
        assert!(nearest("zebra", words.into_iter()).is_empty());
    }
}
