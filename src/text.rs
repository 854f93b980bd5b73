//! Other people's text: decoding it, and making it safe to show.

use std::borrow::Cow;

const BOM: char = '\u{FEFF}';

/// The most edits that count as a typing mistake.
const MOST_TYPOS: usize = 3;

/// Whether a name or an address is too short and plain to say anything to a model.
pub fn is_plain(address: &str) -> bool {
    let is_plain = |c: char| c.is_alphanumeric() || "-_.@:/".contains(c);
    address.len() <= 64 && address.chars().all(is_plain)
}

/// `address` for a model. Others choose names, so only a plain one is shown. One that ends in a
/// path may be plain without the folders in the middle, as in `dba@/.../api`.
pub fn plain_address(address: &str) -> Option<String> {
    let shortened = address.split_once('/').map(|(agent, path)| {
        let folder = path.rsplit('/').next().unwrap_or(path);
        format!("{agent}/.../{folder}")
    });
    let mut choices = [address.to_owned()].into_iter().chain(shortened);
    choices.find(|choice| is_plain(choice))
}

/// The same, or words that stand for it.
pub fn agent_label(address: &str) -> String {
    plain_address(address).unwrap_or_else(|| "another agent".into())
}

/// Decodes UTF-8 or UTF-16, with or without a byte order mark.
///
/// If the bytes are not valid, the error is the text with U+FFFD in place of the bad ones.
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
    let mut units: Vec<u16> = pairs.iter().copied().map(unit).collect();
    if !odd.is_empty() {
        // Half of a unit is invalid too, and this makes it decode as such.
        units.push(LONE_SURROGATE);
    }
    String::from_utf16(&units)
        .map(Cow::Owned)
        .map_err(|_| String::from_utf16_lossy(&units))
}

/// The line of `text` on which `c` first is, counted from 1.
pub fn line_of(text: &str, c: char) -> Option<usize> {
    let (before, _) = text.split_once(c)?;
    Some(before.matches('\n').count() + 1)
}

/// Whether a terminal would act on `c`, or reorder text because of it.
pub fn is_control(c: char) -> bool {
    c.is_control() || matches!(c, '\u{2028}'..='\u{202E}' | '\u{2066}'..='\u{2069}')
}

/// Whether `c` shows as nothing, and so can hide text or change its order: the direction marks, the
/// zero-width spaces, the invisible operators and the tags. The joiners U+200C and U+200D are not
/// among them, because some scripts and emoji need those.
///
/// Unlike control characters, these are valid in names.
fn is_invisible(c: char) -> bool {
    matches!(
        c,
        '\u{61C}' | '\u{200B}' | '\u{200E}' | '\u{200F}' | '\u{2060}'..='\u{2064}' | '\u{FEFF}' | '\u{E0000}'..='\u{E007F}'
    )
}

/// Whether [`escape`] spells `c` out.
pub fn is_escaped(c: char) -> bool {
    is_control(c) || is_invisible(c)
}

/// `text` as one line, with its control and invisible characters spelled out.
pub fn escape(text: &str) -> Cow<'_, str> {
    escape_where(text, is_escaped)
}

/// Like [`escape`], but newlines and tabs stay.
pub fn escape_body(text: &str) -> Cow<'_, str> {
    escape_where(text, |c| is_escaped(c) && c != '\n' && c != '\t')
}

fn escape_where(text: &str, needs_escape: impl Fn(char) -> bool) -> Cow<'_, str> {
    if !text.contains(&needs_escape) {
        return text.into();
    }
    let mut escaped = String::new();
    for c in text.chars() {
        match c {
            _ if !needs_escape(c) => escaped.push(c),
            '\0'..='\x7F' => escaped += &(c as u8).escape_ascii().to_string(),
            _ => escaped.extend(c.escape_unicode()),
        }
    }
    escaped.into()
}

/// `text` for a model, with a `|` before each line, so that none can pass for a line of tala's.
/// What would close one of the `wrapper_tags` around it gets a backslash.
pub fn quote_lines(text: &str, wrapper_tags: &[&str]) -> String {
    let closes_wrapper = |rest: &str| {
        let is_in_name = |c: char| c.is_alphanumeric() || "-_:".contains(c);
        let name = rest.trim_start().split(|c| !is_in_name(c)).next();
        name.is_some_and(|name| {
            wrapper_tags
                .iter()
                .any(|tag| name.eq_ignore_ascii_case(tag))
        })
    };
    let body = escape_body(text);
    let mut pieces = body.split("</");
    let mut safe = pieces.next().unwrap_or_default().to_owned();
    for rest in pieces {
        safe += if closes_wrapper(rest) { "<\\/" } else { "</" };
        safe += rest;
    }
    safe.lines().map(|line| format!("| {line}\n")).collect()
}

/// The beginning of `text` as one safe line, cut after `limit` characters.
pub fn excerpt(text: &str, limit: usize) -> String {
    let words = Vec::from_iter(text.split_whitespace().take(limit));
    cut(&escape(&words.join(" ")), limit)
}

/// `text`, or its first `limit` characters and an ellipsis.
pub fn cut(text: &str, limit: usize) -> String {
    match text.char_indices().nth(limit) {
        Some((end, _)) => format!("{}...", &text[..end]),
        None => text.into(),
    }
}

/// `1 file`, `2 files`.
pub fn plural(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

/// Up to three of the `candidates` that the user may have meant by `wanted`, the likeliest first.
pub fn nearest<'a>(wanted: &str, candidates: impl Iterator<Item = &'a str>) -> Vec<&'a str> {
    // The edit distance takes quadratic time, and nobody types a name longer than this.
    const LONGEST: usize = 100;
    if wanted.len() > LONGEST {
        return Vec::new();
    }
    let wanted = wanted.to_lowercase();
    let mut ranked = Vec::new();
    for candidate in candidates.filter(|candidate| candidate.len() <= LONGEST) {
        if let Some(rank) = rank(&wanted, &candidate.to_lowercase()) {
            ranked.push((rank, candidate));
        }
    }
    ranked.sort();
    ranked.dedup();
    ranked.truncate(3);
    ranked.into_iter().map(|(_, candidate)| candidate).collect()
}

/// How far `candidate` is from `wanted`, if it is near at all. A typing mistake ranks before a
/// candidate that only contains `wanted`.
fn rank(wanted: &str, candidate: &str) -> Option<usize> {
    let is_part = wanted.chars().count() > 2 && candidate.contains(wanted);
    typos(wanted, candidate).or(is_part.then_some(MOST_TYPOS + candidate.len()))
}

/// Whether `word` is `meant`, but for its letter case or a typing mistake.
pub fn is_typo_of(word: &str, meant: &str) -> bool {
    typos(&word.to_lowercase(), meant).is_some()
}

/// How many edits turn `word` into `meant`, if they are few for its length.
fn typos(word: &str, meant: &str) -> Option<usize> {
    let length = word.chars().count();
    let allowed = (length / 3).clamp(1, MOST_TYPOS);
    if meant.chars().count().abs_diff(length) > allowed {
        return None;
    }
    Some(distance(word, meant)).filter(|&edits| edits <= allowed)
}

/// `; did you mean a or b?`, or nothing without candidates.
pub fn did_you_mean(near: &[&str]) -> String {
    if near.is_empty() {
        String::new()
    } else {
        format!("; did you mean {}?", near.join(" or "))
    }
}

/// How many insertions, deletions, replacements and swaps of neighbours turn `a` into `b`.
fn distance(a: &str, b: &str) -> usize {
    let a: Vec<char> = a.chars().collect();
    let b: Vec<char> = b.chars().collect();
    // A row has the distances from one prefix of `a` to each prefix of `b`.
    let mut before_previous: Vec<usize> = Vec::new();
    let mut previous: Vec<usize> = (0..=b.len()).collect();
    for i in 0..a.len() {
        let mut row = vec![i + 1];
        for j in 0..b.len() {
            let replace = previous[j] + usize::from(a[i] != b[j]);
            let delete = previous[j + 1] + 1;
            let insert = row[j] + 1;
            let mut best = replace.min(delete).min(insert);
            let is_swap = i > 0 && j > 0 && a[i] == b[j - 1] && a[i - 1] == b[j];
            if is_swap {
                best = best.min(before_previous[j - 1] + 1);
            }
            row.push(best);
        }
        before_previous = previous;
        previous = row;
    }
    previous[b.len()]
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
    fn invisible_characters_are_spelled_out_but_are_no_control_characters() {
        let singles = [0x61C, 0x200B, 0x200E, 0x200F, 0xFEFF];
        for code in singles
            .into_iter()
            .chain(0x2060..=0x2064)
            .chain(0xE0000..=0xE007F)
        {
            let c = char::from_u32(code).unwrap();
            let text = format!("a{c}b");
            let spelled = format!("a\\u{{{code:x}}}b");
            assert_eq!(escape(&text), spelled);
            assert_eq!(escape_body(&text), spelled);
            assert!(!is_control(c), "a name with U+{code:X} must stay valid");
        }
        let joined = "👩\u{200D}💻 a\u{200C}b";
        assert_eq!(escape(joined), joined);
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
    fn typing_mistakes_find_their_word() {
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
