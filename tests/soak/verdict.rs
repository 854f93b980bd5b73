//! What the ledger and the evidence come to.

use std::collections::BTreeMap;
use std::fmt::Debug;

use crate::evidence::{Evidence, Reader};
use crate::fixture::World;
use crate::ledger::{Kind, Ledger, Message, Recipient, Task};

/// So many cases of each fault are printed.
const MOST_CASES: usize = 5;

#[derive(Clone, Copy, Debug, Eq, Ord, PartialEq, PartialOrd)]
enum Fault {
    Lost,
    /// A question whose asker runs or was called back, and does not know how it stands.
    LeftOpen,
    Misdirected,
    UnmarkedRepeat,
    /// A status for which nothing has happened.
    FalseStatus,
    Unexpected,
}

#[derive(Default)]
pub struct Verdict {
    /// The lines on kills and checkouts.
    upheaval: String,
    acknowledged: BTreeMap<Kind, usize>,
    delivered: usize,
    repeated: usize,
    /// How many questions have each status.
    statuses: BTreeMap<String, usize>,
    /// How many have an asker that runs or was called back.
    heard: usize,
    /// How many stalls and ends were told to their askers.
    reports: BTreeMap<String, usize>,
    faults: BTreeMap<Fault, Vec<String>>,
}

impl Verdict {
    pub fn of(world: &World, ledger: &mut Ledger, are_notes_due: bool) -> Self {
        // What is acknowledged later may not be in the history that is read now.
        let (acknowledged, late) = (ledger.acknowledged.clone(), ledger.late.clone());
        let evidence = &Evidence::gather(world, ledger);
        let ledger = evidence.ledger;
        let mut verdict = Self {
            upheaval: upheaval(ledger),
            ..Self::default()
        };
        for what in &ledger.unexpected {
            verdict.add(Fault::Unexpected, what.clone());
        }
        for (text, readers) in &evidence.given {
            if !ledger.messages.contains_key(text) {
                let case = format!("nobody has sent {text:?}, which was given to {readers:?}");
                verdict.add(Fault::Misdirected, case);
            }
        }
        for message in ledger.messages.values() {
            let mut faults = verdict.check_readers(message, evidence);
            if message.kind == Kind::Question {
                faults.extend(verdict.check_statuses(message, evidence));
            }
            if acknowledged.contains_key(&message.text) {
                faults.extend(verdict.check_arrival(message, evidence, are_notes_due));
                faults.extend(check_asker_knows(message, evidence));
            } else if late.contains(&message.text) {
                faults.extend(check_was_closed(message, evidence));
            }
            for (fault, why) in faults {
                verdict.add(fault, evidence.case(message, why));
            }
        }
        verdict
    }

    fn add(&mut self, fault: Fault, case: String) {
        self.faults.entry(fault).or_default().push(case);
    }

    /// Whether or not it was acknowledged, a message is stored once at most, and goes to no other.
    fn check_readers(&mut self, message: &Message, evidence: &Evidence) -> Vec<Finding> {
        let readers = evidence.given(message);
        self.repeated += usize::from(readers.len() > 1);
        let is_sender = |(it, _): &(Reader, _)| it.conversation == message.conversation;
        let kind = format!("{:?}", message.kind).to_lowercase();
        let mut findings = Vec::new();
        if !readers.iter().all(|it| evidence.is_for(message, it)) {
            findings.push((Fault::Misdirected, "given to another"));
        }
        if !evidence.told(message).iter().all(is_sender) {
            findings.push((Fault::Misdirected, "its status was told to another"));
        }
        if evidence.unmarked.get(&message.text) > Some(&1) {
            findings.push((Fault::UnmarkedRepeat, "repeated, and not marked"));
        }
        if readers.len() > 1 && evidence.ledger.kill_count() == 0 {
            findings.push((Fault::Unexpected, "repeated, with no kill"));
        }
        let marked = readers.len() - evidence.unmarked.get(&message.text).unwrap_or(&0);
        if marked > 0 && evidence.ledger.kill_count() == 0 {
            findings.push((Fault::Unexpected, "marked as a repeat, with no kill"));
        }
        if evidence.stored(message).len() > 1 {
            findings.push((Fault::Unexpected, "stored twice"));
        }
        // Only the agent that has a question can answer it.
        let is_from_another = evidence.has_passed_on(message)
            || (message.question().is_some() && evidence.is_from_orphan(message));
        let is_demoted = |it| it == "message" && is_from_another;
        if evidence
            .field(message, "kind")
            .is_some_and(|it| it != kind && !is_demoted(it))
        {
            findings.push((Fault::Unexpected, "stored as another kind"));
        }
        findings
    }

    fn check_arrival(
        &mut self,
        message: &Message,
        evidence: &Evidence,
        are_notes_due: bool,
    ) -> Option<Finding> {
        *self.acknowledged.entry(message.kind).or_default() += 1;
        self.delivered += usize::from(evidence.has_arrived(message));
        if evidence.stored(message).is_empty() && !evidence.has_no_store(message) {
            return Some((Fault::Lost, "not in the history"));
        }
        let is_due = is_awaited(message, evidence) && (are_notes_due || message.kind != Kind::Note);
        (is_due && !evidence.has_arrived(message)).then_some((Fault::Lost, "never given"))
    }

    /// Each status that tala has given for `question`, in the history or to its asker, has a cause.
    fn check_statuses(&mut self, question: &Message, evidence: &Evidence) -> Option<Finding> {
        let present = evidence.field(question, "status");
        if let Some(status) = present {
            *self.statuses.entry(status.into()).or_default() += 1;
            self.heard += usize::from(evidence.has_listened(&question.conversation, question));
        }
        for status in evidence.reports(question) {
            *self.reports.entry(status.into()).or_default() += 1;
        }
        let mut statuses = evidence.reports(question).chain(present);
        let is_true = statuses.all(|status| has_cause(question, status, evidence));
        (!is_true).then_some((Fault::FalseStatus, "it has had a status for no reason"))
    }

    /// How many faults time may yet mend.
    pub fn outstanding(&self) -> usize {
        self.count(Fault::Lost) + self.count(Fault::LeftOpen)
    }

    fn count(&self, fault: Fault) -> usize {
        self.faults.get(&fault).map_or(0, Vec::len)
    }

    pub fn is_good(&self) -> bool {
        self.faults.is_empty()
    }

    pub fn print(&self) {
        for cases in self.faults.values() {
            for case in cases.iter().take(MOST_CASES) {
                println!("{case}");
            }
        }
        let faults = self.faults.iter().map(|(&it, cases)| (it, cases.len()));
        println!("\n{}", self.upheaval);
        println!("messages    {}", tally(&self.acknowledged));
        println!(
            "delivered   {}, and {} more than once",
            self.delivered, self.repeated
        );
        println!("questions   {}", tally(&self.statuses));
        println!(
            "askers      {} of those questions have one that could be told",
            self.heard
        );
        println!("reported    {}", tally(&self.reports));
        println!("faults      {}", tally(&faults.collect()));
    }
}

type Finding = (Fault, &'static str);

/// Whether someone who runs is to get `message`. In the calm, every name of a checkout that is still
/// there has an agent.
fn is_awaited(message: &Message, evidence: &Evidence) -> bool {
    let ledger = evidence.ledger;
    let opener = evidence.opener(message);
    let runs = |conversation: &str| evidence.has_listened(conversation, message);
    let is_cancelled = evidence.field(opener, "status") == Some("cancelled");
    match &message.to {
        Recipient::Name(_) if is_cancelled || ledger.removed.contains(ledger.place(message)) => {
            false
        }
        Recipient::Name(_) => !evidence.was_put_to_the_dead(message),
        Recipient::Asker(_) if evidence.is_from_orphan(opener) => false,
        Recipient::Asker(_) => runs(&opener.conversation),
        Recipient::Asked(_) => evidence
            .given(opener)
            .iter()
            .any(|it| runs(&it.conversation)),
    }
}

/// Whether something has happened that gives `question` this `status`.
fn has_cause(question: &Message, status: &str, evidence: &Evidence) -> bool {
    let ledger = evidence.ledger;
    let holders = evidence.given(question);
    match status {
        "unread" | "read" => true,
        // Any kill may cost an agent its next turn.
        "stalled" => Task::of(&question.text).stalls() || ledger.kill_count() > 0,
        "ended" => {
            holders.iter().any(|it| evidence.was_killed(it))
                || evidence.was_put_to_the_dead(question)
                || ledger.removed.contains(ledger.place(question))
        }
        _ => evidence.closers(question, status).any(|reply| {
            let is_by_holder = holders
                .iter()
                .any(|it| it.conversation == reply.conversation);
            (is_by_holder || reply.kind == Kind::Cancel)
                && (evidence
                    .field(reply, "kind")
                    .is_some_and(|it| it != "message")
                    || evidence.has_no_store(reply))
        }),
    }
}

/// An asker that runs knows how its question stands, and does not wait for one that is still open.
fn check_asker_knows(message: &Message, evidence: &Evidence) -> Option<Finding> {
    let status = evidence.field(message, "status")?;
    // For an asker who was told of an end, a resume does not open the question again.
    let was_told = |wanted| evidence.reports(message).any(|it| it == wanted);
    let knows = was_told("ended")
        || match status {
            "unread" | "read" | "stalled" | "ended" => was_told(status),
            "cancelled" => true,
            _ => (evidence.closers(message, status)).any(|it| evidence.has_arrived(it)),
        };
    let waits = !knows && evidence.has_listened(&message.conversation, message);
    waits.then_some((Fault::LeftOpen, "its asker does not know how it stands"))
}

/// A failure or a cancel is refused only if its question is closed.
fn check_was_closed(refused: &Message, evidence: &Evidence) -> Option<Finding> {
    let status = evidence.field(evidence.opener(refused), "status");
    let is_closed = status.is_none_or(|it| ["answered", "failed", "cancelled"].contains(&it));
    (!is_closed && !evidence.has_passed_on(refused))
        .then_some((Fault::Unexpected, "refused, though its question is open"))
}

/// Such as `3: 2 hook, 1 sender`.
fn tally<K: Debug>(counts: &BTreeMap<K, usize>) -> String {
    let word = |key| format!("{key:?}").to_lowercase().replace('"', "");
    let parts = Vec::from_iter(
        counts
            .iter()
            .map(|(key, count)| format!("{count} {}", word(key))),
    );
    format!("{}: {}", counts.values().sum::<usize>(), parts.join(", "))
}

fn upheaval(ledger: &Ledger) -> String {
    let clones = ledger
        .removed
        .iter()
        .filter(|it| ledger.is_deleted_clone(it))
        .count();
    format!(
        "kills       {}\n\
         checkouts   {} cleaned, {} worktrees removed, {clones} clones deleted\n\
         agents      {} started, {} in a network namespace of their own",
        tally(&ledger.kills),
        ledger.cleaned,
        ledger.removed.len() - clones,
        ledger.checkouts.len(),
        ledger.isolated
    )
}
