//! `tala wait`: waiting for an agent's messages, and handing them over.

use std::ffi::OsString;
use std::thread;
use std::time::{Duration, Instant};

use super::handover::Handover;
use super::inbox::{Inbox, Received, Source};
use super::messenger::Messenger;
use crate::error::{Code, Result};
use crate::project::{CheckoutId, Store};
use crate::session::{Kind, Message, UnreadQuery};
use crate::time;

/// How often a wait looks at what no daemon of its own would tell it of.
pub(super) const LOOK_PERIOD: Duration = Duration::from_millis(500);

#[derive(Default)]
pub struct WaitOptions {
    /// The one project whose messages it is for.
    pub only: Option<OsString>,
    pub session: Option<String>,
    /// Whether it goes on after the first messages.
    pub follows: bool,
}

/// What a wait prints on.
pub trait Printer {
    fn print(&mut self, batch: &[Received], messenger: &Messenger<'_>) -> Result<()>;
    fn note(&self, note: &Message);
    fn warn(&self, warnings: Vec<String>);
    /// Makes sure that all has been written, before it is marked read.
    fn finish(&mut self) -> Result<()>;
}

/// The project that `--to` gives, where that is not the speaker's own.
pub(super) struct Elsewhere {
    store: Store,
    id: CheckoutId,
}

impl Messenger<'_> {
    pub(super) fn elsewhere(&self, options: &WaitOptions) -> Result<Option<Elsewhere>> {
        let Some(address) = &options.only else {
            return Ok(None);
        };
        let store = self.store(Some(address))?;
        let id = store.id()?;
        Ok((self.home() != Some(&store)).then_some(Elsewhere { store, id }))
    }

    /// The inbox of `tala wait`, with all fetched that is due to it.
    pub(super) fn inbox_to_wait_in(
        &self,
        options: &WaitOptions,
        elsewhere: Option<&Elsewhere>,
    ) -> Result<Inbox<'_>> {
        self.fetch_from_contacts();
        let mut inbox = Inbox::of(self)?;
        if let Some(Elsewhere { store, id }) = elsewhere {
            let store = self.stores.again(store, *id);
            let mut query = self.query(&store)?;
            inbox
                .sources
                .retain(|it| it.store != store && it.store.exists());
            for source in &mut inbox.sources {
                source.query.origin = Some(*id);
            }
            // Where its own store can take no copies, it has to read their originals.
            let fetch = |source: &Source| self.fetch(&source.store, &store).is_ok();
            query.skips_due = !inbox.sources.is_empty() && inbox.sources.iter().all(fetch);
            if !query.skips_due {
                inbox.sources.clear();
            }
            inbox.sources.insert(0, Source::new(store, query, self)?);
        }
        for source in &mut inbox.sources {
            source.query.session.clone_from(&options.session);
            source.query.only_local = self.me()?.caller.is_some();
        }
        Ok(inbox)
    }

    /// Prints what is unread now, else the first messages that come before `deadline`, or if it
    /// follows, all of them. Says whether there were any.
    pub fn wait(
        &self,
        options: &WaitOptions,
        deadline: Instant,
        printer: &mut impl Printer,
    ) -> Result<bool> {
        let elsewhere = self.elsewhere(options)?;
        let (mut has_printed, mut is_over) = (false, false);
        while !is_over {
            self.afresh(|now| {
                now.require_audience("wait")?;
                let is_last = time::left(deadline).is_none();
                let mut inbox = now.inbox_to_wait_in(options, elsewhere.as_ref())?;
                let has_new =
                    !inbox.is_empty()? && inbox.hand_over_all(options, deadline, printer)?;
                has_printed |= has_new;
                is_over = is_last || (has_printed && !options.follows);
                if is_over || has_new {
                    return Ok(());
                }
                inbox.sleep(deadline.min(Instant::now() + LOOK_PERIOD))
            })?;
            printer.warn(self.take_warnings());
        }
        Ok(has_printed)
    }
}

impl Inbox<'_> {
    /// Says whether there was anything for this reader, apart from notes.
    fn hand_over_all(
        &mut self,
        options: &WaitOptions,
        deadline: Instant,
        printer: &mut impl Printer,
    ) -> Result<bool> {
        let messenger = self.messenger;
        let mut handover = match Handover::begin(messenger, None, Some(deadline)) {
            Err(error) if error.code == Code::Timeout => {
                messenger.warn(error);
                return Ok(false);
            }
            handover => handover?,
        };
        messenger.require_audience("wait")?;
        let (mut shown, mut has_shown) = (Vec::new(), false);
        while let batch = self.next_batch(&mut handover)?
            && !batch.is_empty()
        {
            let marks = Vec::from_iter(batch.iter().map(|it| it.mark.clone()));
            handover.offer(&marks);
            let (notes, batch): (Vec<_>, Vec<_>) = batch
                .into_iter()
                .partition(|it| it.message.kind == Kind::Note);
            notes.iter().for_each(|it| printer.note(&it.message));
            printer.print(&batch, messenger)?;
            has_shown |= !batch.is_empty();
            shown.extend(marks);
        }
        if has_shown {
            printer.finish()?;
        }
        match handover.finish(shown) {
            // A follower cannot go on, because the same messages might come again and again.
            Err(error) if options.follows => return Err(error),
            Err(error) => messenger.warn(error),
            Ok(()) => {}
        }
        Ok(has_shown)
    }

    /// Sleeps `until` then, or until its first store has a new message.
    fn sleep(&self, until: Instant) -> Result<()> {
        let is_there = |store: &Store| store.exists() || store.root.exists();
        let Some(Source { store, query, .. }) =
            self.sources.first().filter(|it| is_there(&it.store))
        else {
            thread::sleep(time::left(until).unwrap_or_default());
            return Ok(());
        };
        // In another project, what is due to it as a copy is news too.
        let skips_due = query.reader.visitor().is_none();
        let query = UnreadQuery {
            skips_due,
            ..query.clone()
        };
        match self.messenger.client(store).inbox(&query, Some(until)) {
            // The next look finds where it has been moved.
            Err(_) if !is_there(store) => Ok(()),
            slept => slept.map(drop),
        }
    }
}
