//! Replaying only the end of a journal, for a look at its last messages.

use std::collections::HashSet;
use std::fs::File;
use std::io::{self, BufRead, BufReader, Read};
use std::os::unix::fs::FileExt;

use super::Page;
use super::index::Index;
use super::lines::{self, Span};
use super::record::{Change, JournalRecord};

const FIRST_SIZE: u64 = 16 << 10;
/// An end that is longer is not worth holding in memory.
const LIMIT: u64 = 16 << 20;

type Records<'a> = Vec<(JournalRecord<'a>, Span)>;

/// Applies an end of the journal in `file` that has all the messages of `page`. It says false and
/// applies nothing if only a whole replay will do, as for damage.
pub fn replay(index: &mut Index, file: &File, page: &Page) -> io::Result<bool> {
    if page.since == 0 && page.limit.is_none() {
        return Ok(false);
    }
    let length = file.metadata()?.len();
    let mut size = FIRST_SIZE;
    while size < length.min(LIMIT) {
        let start = length - size;
        let mut bytes = vec![0; size as usize];
        file.read_exact_at(&mut bytes, start)?;
        let Some(records) = decode(&bytes, start) else {
            return Ok(false);
        };
        let mut ids = Vec::new();
        for (record, _) in &records {
            if let Change::Message(message) = record.change {
                ids.push(message.id);
            }
        }
        let is_enough =
            |&first: &u64| first <= page.since + 1 || page.limit.is_some_and(|it| ids.len() >= it);
        if ids.first().is_some_and(is_enough) {
            if !ids.is_sorted_by(|a, b| a < b) || !apply_names(index, file, &records)? {
                return Ok(false);
            }
            for (record, span) in &records {
                index.apply(record, *span);
            }
            index.first_read = ids[0];
            return Ok(true);
        }
        size *= 2;
    }
    Ok(false)
}

/// The records on the whole lines in `bytes`, which begin at `offset`. `None` means damage.
fn decode(bytes: &[u8], mut offset: u64) -> Option<Records<'_>> {
    let mut lines = bytes.split_inclusive(|&byte| byte == b'\n');
    offset += lines.next()?.len() as u64;
    let mut records = Vec::new();
    for line in lines.filter_map(|line| line.strip_suffix(b"\n")) {
        let length = line.len() as u32;
        records.push((JournalRecord::decode(line)?, Span { offset, length }));
        offset += u64::from(length) + 1;
    }
    Some(records)
}

/// Applies the records before `end` that name its sessions and visitors. They are mostly among the
/// first. It says false if the journal is not of this release's format.
fn apply_names(index: &mut Index, file: &File, end: &Records<'_>) -> io::Result<bool> {
    let (mut sessions, mut visitors) = (HashSet::new(), HashSet::new());
    for (record, _) in end.iter().rev() {
        match record.change {
            Change::Message(message) => {
                match message.original() {
                    Some(original) => visitors.insert(original.checkout),
                    None => sessions.insert(record.session),
                };
                visitors.extend(message.sender.visitor());
                visitors.extend(message.to.and_then(|to| to.visitor()));
            }
            Change::Create { .. } => _ = sessions.remove(&record.session),
            Change::Visitor { id, .. } => _ = visitors.remove(&id),
            _ => {}
        }
    }
    let mut reader = BufReader::with_capacity(32 << 10, file.take(end[0].1.offset));
    let mut line = Vec::new();
    reader.read_until(b'\n', &mut line)?;
    if line != lines::header(lines::VERSION).as_bytes() {
        return Ok(false);
    }
    while !sessions.is_empty() || !visitors.is_empty() {
        line.clear();
        if (&mut reader).take(LIMIT).read_until(b'\n', &mut line)? == 0 {
            break;
        }
        let kind = line.split(|&byte| byte == b'\t').nth(1);
        if let Some(b"create" | b"visitor") = kind
            && let Some(record) = JournalRecord::decode(&line[..line.len() - 1])
        {
            let was_missing = match record.change {
                Change::Visitor { id, .. } => visitors.remove(&id),
                _ => sessions.remove(&record.session),
            };
            if was_missing {
                index.apply(&record, Span::default());
            }
        }
    }
    Ok(true)
}
