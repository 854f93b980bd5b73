//! The routes for questions.

use std::time::Duration;

use serde::Serialize;

use super::request::RouteRequest;
use super::sessions::inbox;
use crate::address::AddressBook;
use crate::agent::Me;
use crate::daemon::reply::Reply;
use crate::daemon::shared::Daemon;
use crate::error::Result;
use crate::mail::{Assessor, Messenger};
use crate::session::{Progress, Question, StatusUpdate};

/// How long another store's daemon may take to say who has got a question.
const PATIENCE: Duration = Duration::from_secs(1);

#[derive(Serialize)]
struct Assessed {
    #[serde(flatten)]
    question: Question,
    #[serde(flatten)]
    progress: Progress,
}

fn selected(daemon: &Daemon, request: &RouteRequest) -> Result<Vec<Question>> {
    let query = inbox(request)?;
    match request.list("refs")? {
        Some(references) => daemon.sessions.questions_by_ref(&references),
        None if query.reader.name.is_empty() && query.after.is_none() => {
            daemon.sessions.unsettled_questions()
        }
        None => daemon.sessions.questions(&query),
    }
}

/// The questions, and how each stands.
pub fn list(daemon: &Daemon, request: &mut RouteRequest) -> Result<Reply> {
    let book = AddressBook::new(&daemon.store.root);
    let messenger = Messenger::of(Me::default(), &book, PATIENCE);
    let mut assessor = Assessor::new(&messenger);
    let mut all = Vec::new();
    for state in messenger.question_states(&daemon.store, || selected(daemon, request))? {
        all.push(Assessed {
            progress: assessor.explained(&state),
            question: state.question,
        });
    }
    Reply::ok(&all)
}

/// The same with only what the journal says, for a command that works out the rest.
pub fn stored(daemon: &Daemon, request: &mut RouteRequest) -> Result<Reply> {
    Reply::ok(&selected(daemon, request)?)
}

pub fn update(daemon: &Daemon, request: &mut RouteRequest) -> Result<Reply> {
    let updates: Vec<StatusUpdate> = request.body()?;
    Reply::ok(&daemon.sessions.update_statuses(&updates)?)
}
