use std::collections::BTreeSet;

use super::set::Set;
use super::*;
use crate::session::record::{Change, JournalRecord, StoredMessage};
use crate::session::{Checkout, UnreadQuery};

const HERE: Option<Checkout> = Some(Checkout::Here);

fn agent(name: &str, checkout: Option<Checkout>) -> Identity<&str> {
    Identity {
        name,
        checkout,
        ..Identity::default()
    }
}

fn visitor(number: u8) -> Option<Checkout> {
    number.to_string().parse().ok().map(Checkout::Visitor)
}

/// Each record is a millisecond later than the last message.
fn apply(index: &mut Index, session: u64, change: Change<'_>) {
    let at = Timestamp::from_millis(index.last_message + 1);
    let record = JournalRecord {
        at,
        session: SessionId(session),
        change,
    };
    assert!(index.can_apply(&record));
    index.apply(&record, Span::default());
}

fn send(index: &mut Index, session: u64, sender: Identity<&str>, to: Option<Identity<&str>>) {
    let message = StoredMessage {
        id: index.last_message + 1,
        sender,
        to,
        mark: index.mark(),
        ..StoredMessage::default()
    };
    apply(index, session, Change::Message(message));
}

fn read(index: &mut Index, session: u64, reader: Identity<&str>, id: u64) {
    let ids = vec![id];
    apply(index, session, Change::Read { reader, ids });
}

fn unread_in(index: &Index, query: &UnreadQuery) -> Vec<u64> {
    let unread = index.unread(query, 100);
    unread.iter().map(|slot| slot.id).collect()
}

fn unread(index: &Index, reader: Identity<&str>) -> Vec<u64> {
    unread_in(index, &UnreadQuery::of(reader.owned()))
}

#[test]
fn namesakes_are_two_agents_and_a_bare_name_is_both() {
    let mut index = Index::default();
    send(&mut index, 1, agent("rev", visitor(1)), None);
    send(&mut index, 1, agent("rev", visitor(2)), None);
    send(
        &mut index,
        1,
        agent("rev", HERE),
        Some(agent("rev", visitor(2))),
    );
    assert_eq!(unread(&index, agent("rev", HERE)), [1, 2]);
    assert_eq!(unread(&index, agent("rev", visitor(1))), [0; 0]);
    assert_eq!(unread(&index, agent("rev", visitor(2))), [3]);
    assert_eq!(unread(&index, agent("rev", None)), [0; 0]);
    read(&mut index, 1, agent("rev", None), 1);
    assert_eq!(unread(&index, agent("rev", HERE)), [2]);
    assert_eq!(index.agents()[0].message_count, 3);
}

#[test]
fn an_unnamed_agent_keeps_its_marks_under_a_new_name() {
    let unnamed = |name| Identity {
        unnamed: true,
        ..agent(name, HERE)
    };
    let mut index = Index::default();
    for _ in 0..3 {
        send(&mut index, 1, agent("ann", HERE), None);
    }
    read(&mut index, 1, agent("web", None), 1);
    read(&mut index, 1, unnamed("web"), 2);
    assert_eq!(unread(&index, unnamed("site")), [3]);
    assert_eq!(unread(&index, agent("site", HERE)), [1, 2, 3]);
}

#[test]
fn a_closed_session_is_over_only_for_newcomers() {
    let mut index = Index::default();
    send(&mut index, 1, agent("member", HERE), None);
    send(&mut index, 1, agent("ann", HERE), None);
    read(&mut index, 1, agent("bob", HERE), 2);
    send(&mut index, 1, agent("ann", HERE), None);
    apply(&mut index, 1, Change::Close);
    assert_eq!(unread(&index, agent("member", HERE)), [2, 3]);
    assert_eq!(unread(&index, agent("new", HERE)), [3]);
    read(&mut index, 1, agent("new", HERE), 3);
    assert_eq!(unread(&index, agent("new", HERE)), [0; 0]);
    assert!(index.agents().is_empty());
    apply(&mut index, 1, Change::Reopen);
    assert_eq!(unread(&index, agent("later", HERE)), [1, 2, 3]);
    assert_eq!(index.agents()[0].last_seen, Timestamp::from_millis(3));
}

#[test]
fn a_young_agent_gets_what_is_its_own_or_new_or_read_by_nobody() {
    let mut index = Index::default();
    index.marks.push(Id::default());
    let ann = agent("ann", HERE);
    for to in [None, None, Some(agent("young", HERE)), None] {
        send(&mut index, 1, ann, to);
    }
    for id in [1, 4] {
        read(&mut index, 1, agent("bob", HERE), id);
    }
    let mut query = UnreadQuery::of(agent("young", HERE).owned());
    query.only_local = true;
    for (started_at, expected) in [(4, &[2, 3, 4][..]), (5, &[2, 3])] {
        query.started_at = Some(Timestamp::from_millis(started_at));
        assert_eq!(unread_in(&index, &query), expected);
    }
}

#[test]
fn a_conversation_gets_its_answers_under_any_name_and_a_successor_none() {
    let talking = |name, session| Identity {
        conversation: Some(Id::of(session)),
        ..agent(name, visitor(1))
    };
    let (asker, dba) = (talking("claude", "first"), agent("dba", HERE));
    let mut index = Index::default();
    send(&mut index, 1, asker, None);
    send(&mut index, 1, dba, Some(asker));
    send(&mut index, 1, dba, None);
    send(&mut index, 1, talking("claude", "second"), None);
    assert_eq!(unread(&index, talking("claude", "second")), [0; 0]);
    assert_eq!(unread(&index, agent("claude", visitor(1))), [0; 0]);
    assert_eq!(unread(&index, asker), [2, 3]);
    read(&mut index, 1, talking("claude-2", "first"), 2);
    assert_eq!(unread(&index, asker), [3]);
}

#[test]
fn ids_only_rise_even_past_those_that_were_pruned() {
    let mut index = Index::default();
    apply(
        &mut index,
        7,
        Change::Used {
            last_message: 9,
            prune: None,
        },
    );
    assert_eq!(
        (index.last_message, index.next_session()),
        (9, SessionId(8))
    );
    let change = Change::Message(StoredMessage {
        id: 9,
        ..StoredMessage::default()
    });
    assert!(!index.can_apply(&JournalRecord {
        at: Timestamp::now(),
        session: SessionId(1),
        change
    }));
}

#[test]
fn sets_agree_with_those_of_std() {
    let mut state = 1_u64;
    let mut below = |bound: u64| {
        state = hash(&state.to_le_bytes());
        (state % bound) as u32
    };
    for _ in 0..500 {
        let [a, b] = [(); 2].map(|()| BTreeSet::from_iter((0..below(40)).map(|_| below(300))));
        let [set, other] = [&a, &b].map(|numbers| Set::from_iter(numbers.iter().copied()));
        let first = below(300);
        assert!(set.from(first).iter().eq(a.range(first..).copied()));
        assert_eq!(set.last_outside(&other), a.difference(&b).last().copied());
        let mut shared = set.clone();
        shared.keep_only(&other);
        assert!(shared.iter().eq(a.intersection(&b).copied()));
        let mut union = set.clone();
        union.add_all(&other);
        assert!(union.iter().eq(a.union(&b).copied()));
        union.remove_all(&set);
        assert!(
            union.iter().eq(b.difference(&a).copied()) && union.len() == b.difference(&a).count()
        );
    }
}
