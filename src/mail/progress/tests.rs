//! Seeded stories of one question, with replies, turns, deaths and waits in any order.

use super::*;
use crate::hash::hash;
use crate::session::Role;

const DAY: u64 = 86_400_000;

struct Dice(u64);

impl Dice {
    fn pick<T: Copy>(&mut self, items: &[T]) -> T {
        self.0 = hash(&self.0.to_le_bytes());
        items[(self.0 % items.len() as u64) as usize]
    }
}

/// The agent that was asked.
#[derive(Default)]
struct Worker {
    is_gone: bool,
    has_got: bool,
    /// `None` while it is in a turn.
    end: Option<(Ending, u64)>,
    is_braked: bool,
    awaits: bool,
    reminded_at: Option<u64>,
    noted_at: Option<u64>,
}

#[derive(Default)]
struct Story {
    now: u64,
    worker: Worker,
    closed_by: Option<Kind>,
    /// Whether the first reply that closed it was the worker's answer.
    has_worker_answered: bool,
    told: Option<Progress>,
    /// Each stall and end that the asker has been told of.
    news: Vec<(Status, Option<Timestamp>)>,
}

impl Story {
    fn facts(&self) -> Facts {
        let worker = &self.worker;
        let holder = match worker.end {
            _ if worker.is_gone => Holder::Exited,
            Some((ending, at)) if !worker.awaits => Holder::Stopped(Stop {
                end: TurnEnd {
                    at: Timestamp::from_millis(at),
                    ending,
                    error: None,
                },
                idle_for: Duration::from_millis(self.now - at),
                is_braked: worker.is_braked,
                had_it: worker.has_got,
                reminded_at: worker.reminded_at.map(Timestamp::from_millis),
                noted_at: worker.noted_at.map(Timestamp::from_millis),
                last_words: None,
            }),
            _ => Holder::Busy,
        };
        Facts {
            closed_by: self.closed_by,
            told: self.told.clone(),
            is_read: worker.has_got,
            is_old: self.now >= DAY,
            holders: vec![holder],
            ..Facts::default()
        }
    }

    fn reply(&mut self, role: Role, wanted: Kind) {
        let Ok(kind) = wanted.as_reply(Some(role), self.closed_by) else {
            return;
        };
        if kind == Kind::Note && role == Role::Asked {
            self.worker.noted_at = Some(self.now);
        } else if kind.closes() && self.closed_by.is_none() {
            self.closed_by = Some(kind);
            self.has_worker_answered = (role, wanted) == (Role::Asked, Kind::Answer);
        }
    }

    /// A hook, a wake or a wait of the asker's. They all tell what is news, and note that.
    fn look(&mut self) -> Status {
        let now = progress(&self.facts());
        if is_news(&now, self.told.as_ref()) {
            self.news.push((now.status, now.stalled_at));
            self.told = Some(now.clone());
        }
        assert!(!is_news(&progress(&self.facts()), self.told.as_ref()));
        now.status
    }

    fn step(&mut self, dice: &mut Dice) {
        use Kind::{Answer, Cancel, Failure, Message, Note, Question};
        self.now += dice.pick(&[1, 1, 1, 1_000, 61_000, DAY / 3]);
        let worker = &mut self.worker;
        match dice.pick(&["turn", "turn", "end", "end", "note", "other", "rare"]) {
            "turn" => {
                // A new turn after a failure or an Escape comes with a new reminder.
                if worker.is_braked || worker.end.is_some_and(|it| it.0 != Ending::Finished) {
                    worker.reminded_at = None;
                }
                (worker.end, worker.is_braked, worker.has_got) = (None, false, true);
            }
            "end" if worker.end.is_none() => {
                let ending = dice.pick(&[
                    Ending::Finished,
                    Ending::Finished,
                    Ending::Failed,
                    Ending::Interrupted,
                ]);
                worker.is_braked = dice.pick(&[false, false, false, true]);
                worker.awaits = dice.pick(&[false, false, false, true]);
                if ending == Ending::Finished
                    && worker.has_got
                    && worker.reminded_at.is_none()
                    && !worker.is_braked
                {
                    worker.reminded_at = Some(self.now);
                } else {
                    worker.end = Some((ending, self.now));
                }
            }
            "note" => self.reply(Role::Asked, dice.pick(&[Note, Question, Message])),
            "other" => self.reply(Role::Other, dice.pick(&[Answer, Failure, Cancel, Note])),
            "rare" => match dice.pick(&["dies", "answers", "closes", "asker", "resumes"]) {
                "dies" => worker.is_gone = true,
                "resumes" => worker.is_gone = false,
                "answers" => self.reply(Role::Asked, Answer),
                "closes" => self.reply(Role::Asked, dice.pick(&[Failure, Cancel])),
                _ => self.reply(Role::Asker, dice.pick(&[Answer, Failure, Cancel])),
            },
            _ => worker.awaits = false,
        }
    }
}

#[test]
fn success_means_an_answer_and_each_outcome_is_told_once() {
    let mut seen = std::collections::BTreeSet::new();
    for seed in 0..3000 {
        let (mut dice, mut story) = (Dice(seed), Story::default());
        let mut last = Status::Unread;
        for _ in 0..30 {
            story.step(&mut dice);
            if dice.pick(&[true, false]) {
                continue;
            }
            let status = story.look();
            seen.insert(status);
            let is_success = overall([Status::Answered, status].into_iter()) == Status::Answered;
            assert_eq!(is_success, story.has_worker_answered, "seed {seed}");
            assert!(
                last.is_open() || !status.is_open(),
                "seed {seed}: open again"
            );
            assert!(
                last <= Status::Ended || status == last,
                "seed {seed}: closed twice"
            );
            last = status;
        }
        let once = std::collections::BTreeSet::from_iter(&story.news);
        assert_eq!(
            once.len(),
            story.news.len(),
            "seed {seed}: {:?}",
            story.news
        );

        // Left alone, it is pending only for a reason that its agent has given.
        story.now += DAY;
        let worker = &story.worker;
        let is_at_work = worker.end.is_none() || worker.awaits || !worker.has_got;
        let has_noted = worker.reminded_at.is_some() && worker.noted_at >= worker.reminded_at;
        let is_excused = !worker.is_gone && (is_at_work || has_noted);
        let status = story.look();
        assert!(
            !status.is_pending() || is_excused,
            "seed {seed}: left {status}"
        );
        if matches!(status, Status::Stalled | Status::Ended) {
            assert_eq!(
                story.news.last().map(|it| it.0),
                Some(status),
                "seed {seed}"
            );
        }
    }
    assert_eq!(seen.len(), 7, "{seen:?}");
}
