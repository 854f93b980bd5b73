//! A question, and how it stands.

use std::rc::Rc;

use super::handover::Mark;
use super::progress::is_news;
use crate::agent::{Dependency, Record};
use crate::project::Store;
use crate::session::{Identity, Kind, Progress, Question, Status, StatusUpdate};

#[derive(Clone)]
pub struct QuestionState {
    /// The store that it was read from.
    pub store: Store,
    pub question: Question,
    pub progress: Progress,
    /// The store of the checkout that was asked, unless that is gone or out of sight.
    pub checkout: Option<Store>,
    /// The records of the connected agents whose question it is, and that still run.
    pub holders: Vec<Record>,
    /// What has to change before its status can, apart from its own store.
    pub dependencies: Vec<Dependency>,
    /// Whether the store of its session has a reply which this one lacks.
    pub(super) has_uncopied_reply: bool,
    /// Whether it has been deleted from that store.
    pub is_deleted: bool,
}

impl QuestionState {
    pub fn status(&self) -> Status {
        self.progress.status
    }

    /// Whether it is the reader's own, and has stalled or ended without the reader knowing.
    pub fn is_news(&self) -> bool {
        self.question.is_own && is_news(&self.progress, self.question.told.as_ref())
    }

    /// What notes that its sender knows how it stands, unless there is nothing to know.
    pub fn mark(&self) -> Option<Mark> {
        let Question {
            message,
            named,
            reply,
            ..
        } = &self.question;
        let sender = message.from_agent.as_ref().map(|it| it.identity.clone());
        let sender = sender.unwrap_or_else(|| Identity::bare(&message.sender));
        let reader = Rc::new((self.store.clone(), sender));
        match reply {
            Some(reply) if reply.kind == Kind::Cancel && self.question.is_settled => None,
            Some(reply) => Some(Mark::new(&reader, reply)),
            None if self.status().is_pending() => None,
            None => Some(Mark::of_outcome(
                &reader,
                message,
                StatusUpdate {
                    id: message.id,
                    timestamp: message.timestamp,
                    named: named.clone(),
                    is_from_host: false,
                    // The journal keeps nothing that its agent has not chosen to send.
                    progress: Progress {
                        last_words: None,
                        ..self.progress.clone()
                    },
                },
            )),
        }
    }
}
