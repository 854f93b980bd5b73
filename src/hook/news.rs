//! What there is to tell an agent: its messages, the ends of its questions, and the answers it owes.

use super::frame::{Parcel, ROOM};
use crate::agent::Lifeline;
use crate::error::Result;
use crate::mail::{Inbox, Standing, Status};

pub struct News<'a> {
    inbox: Inbox<'a>,
    /// Its own questions that are open.
    open: Vec<Standing>,
    /// Those that have ended, of which it has not been told.
    ended: Vec<Standing>,
    /// The open questions that it has got.
    owed: Vec<Standing>,
    /// Whether there was nothing to hand over, and will be nothing until a signal changes or a
    /// lifeline breaks.
    pub is_quiet: bool,
}

impl<'a> News<'a> {
    pub fn fetch(mut inbox: Inbox<'a>) -> Result<Self> {
        inbox.fetch()?;
        let (mut open, mut ended, mut owed) = (Vec::new(), Vec::new(), Vec::new());
        for standing in inbox.questions()? {
            match standing.status {
                Status::Answered => {}
                _ if !standing.question.is_own => owed.push(standing),
                Status::Ended if standing.question.is_settled => {}
                Status::Ended => ended.push(standing),
                Status::Unread | Status::Read => open.push(standing),
            }
        }
        let is_quiet = inbox.stays_empty() && ended.is_empty();
        Ok(Self {
            inbox,
            open,
            ended,
            owed,
            is_quiet,
        })
    }

    pub fn lifelines(&self) -> Vec<Lifeline> {
        let mut lifelines = Vec::new();
        for lifeline in self.open.iter().flat_map(Standing::lifelines) {
            if !lifelines.contains(&lifeline) {
                lifelines.push(lifeline);
            }
        }
        lifelines
    }

    /// Puts back all but the messages and the ended questions with these refs.
    pub fn keep_only(&mut self, refs: &[String]) {
        self.inbox.keep_only(refs);
        self.ended
            .retain(|it| refs.contains(&it.question.message.reference));
    }

    /// Takes as many messages and ends as fit.
    pub fn pack(&mut self) -> Parcel {
        let messenger = self.inbox.messenger;
        let mut parcel = Parcel::default();
        while parcel.for_model.len() < ROOM
            && let Some(received) = self.inbox.take()
        {
            parcel.add(Parcel::of(&received.message, messenger));
        }
        self.ended.retain(|ended| {
            let fits = parcel.for_model.len() < ROOM;
            if fits {
                parcel.add(Parcel::of_end(ended, messenger));
            }
            fits
        });
        parcel
    }

    /// Marks read all that [`News::pack`] has taken.
    pub fn acknowledge(&mut self) -> Result<()> {
        for ended in &self.ended {
            self.inbox.messenger.settle(ended);
        }
        self.inbox.acknowledge()
    }

    /// A reminder of each owed question that is not among those `given`, as far as they fit.
    pub fn reminders(&self, given: &[String]) -> Parcel {
        let mut parcel = Parcel::default();
        for owed in &self.owed {
            let reference = &owed.question.message.reference;
            if !given.contains(reference)
                && !parcel.refs.contains(reference)
                && parcel.for_model.len() < ROOM
            {
                parcel.add(Parcel::of_debt(owed, self.inbox.messenger));
            }
        }
        parcel
    }
}
