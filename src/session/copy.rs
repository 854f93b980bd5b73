//! A message on its way from the store of its session to the store of an agent that it concerns.

use serde::{Deserialize, Serialize};

use super::identity::Identity;
use super::model::{Draft, Original, Visitor};
use crate::project::CheckoutId;

/// A batch of one store's messages for another, oldest first.
#[derive(Default, Deserialize, Serialize)]
pub struct Copies {
    pub messages: Vec<MessageCopy>,
    /// Where the store of the originals is, as seen by whoever carries the batch.
    pub origin: Option<Visitor>,
    /// It has all that is due up to the message with this id.
    pub last: u64,
    /// Whether more may be due after that.
    pub has_more: bool,
}

/// One message, with its agents named as the store that gets it knows them.
#[derive(Deserialize, Serialize)]
pub struct MessageCopy {
    pub draft: Draft,
    pub original: Original,
    pub reply_to_ref: Option<String>,
    /// The agents there that are to get it. There are none if one of them has only sent it.
    pub recipients: Vec<Identity>,
}

/// Word that `checkout` has its copies, up to the message with the id `last`.
#[derive(Deserialize, Serialize)]
pub struct Copied {
    pub checkout: CheckoutId,
    pub last: u64,
}

/// The checkout that gets the copies for an `agent` which has none of its own.
#[derive(Deserialize, Serialize)]
pub struct Forward {
    pub agent: Identity,
    pub checkout: CheckoutId,
    pub visitor: Visitor,
}
