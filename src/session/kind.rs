//! What a message does to a question. Its sender chooses that, and the daemon checks that it may.

use std::str::FromStr;

use crate::keyword::{Keyword, keyword_enum};

keyword_enum! {
    #[derive(Default)]
    Kind {
        /// It never answers anything.
        #[default]
        Message = "message",
        /// It opens a question. As a reply it asks back, and answers nothing.
        Question = "question",
        Answer = "answer",
        /// An acknowledgement or progress, which wakes nobody.
        Note = "note",
        /// Whoever was asked could not do it.
        Failure = "failure",
        /// The asker withdraws its question.
        Cancel = "cancel",
    }
}

/// What the sender of a reply is to the question that it replies to.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Role {
    Asker,
    Asked,
    Other,
}

/// Why a reply cannot be of the kind that its sender wants.
#[derive(Debug, PartialEq)]
pub enum Refusal {
    NoQuestion,
    NotAsked,
    NotAsker,
    /// With the kind of the message that has closed it.
    Closed(Kind),
}

impl Kind {
    pub fn closes(self) -> bool {
        matches!(self, Self::Answer | Self::Failure | Self::Cancel)
    }

    /// Whether a message of this kind has to be a reply.
    pub fn is_reply(self) -> bool {
        !matches!(self, Self::Message | Self::Question)
    }

    /// The kind of a reply that is meant as this one. The `role` is `None` unless it replies to a
    /// question, which may have been `closed_by` another.
    pub fn as_reply(self, role: Option<Role>, closed_by: Option<Self>) -> Result<Self, Refusal> {
        match (self, role) {
            (Self::Message | Self::Question | Self::Note, _) => Ok(self),
            (Self::Answer, Some(Role::Asked)) => Ok(self),
            (Self::Answer, _) => Ok(Self::Message),
            (_, None) => Err(Refusal::NoQuestion),
            (Self::Failure, Some(Role::Asked)) | (Self::Cancel, Some(Role::Asker)) => {
                closed_by.map_or(Ok(self), |kind| Err(Refusal::Closed(kind)))
            }
            (Self::Failure, _) => Err(Refusal::NotAsked),
            (Self::Cancel, _) => Err(Refusal::NotAsker),
        }
    }
}

impl FromStr for Kind {
    type Err = ();

    fn from_str(word: &str) -> Result<Self, ()> {
        Self::from_word(word).ok_or(())
    }
}
