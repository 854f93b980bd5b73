//! What an agent's past costs it: checkouts that it has written to, live or long gone.

use std::fs;

use serde_json::json;

use crate::fixture::*;
use crate::hook::Agent;
use crate::measure::Target::{AtMost, Unset};
use crate::measure::{compare, process};

const DEPARTED: usize = 2000;
const CONTACTS: usize = 200;

/// A lead's repository, and that of a colleague who stays.
struct Team {
    home: Folder,
    work: Folder,
    world: World,
}

impl Team {
    fn new() -> Self {
        let world = World::new();
        let home = world.repository("home", true);
        home.configure(json!({"wake_limit": 0}));
        let work = world.repository("work", true);
        Self { home, work, world }
    }

    /// One whose lead has had an answer from each of many checkouts. `add` makes one, by its name,
    /// and `remove` is the command that removes it.
    fn after_departures(add: fn(&Self, &str) -> Folder, remove: &str) -> Self {
        let team = Self::new();
        let mut lead = Agent::start(&team.home);
        for number in 0..DEPARTED {
            let name = format!("c{number}");
            let checkout = add(&team, &name);
            lead.tool
                .sh(&format!("tala send --to ../{name} --ask task"))
                .ok();
            checkout.answer_next("done");
            checkout.tala("stop").ok();
            team.home.sh(&format!("{remove} ../{name}")).ok();
            assert!(lead.hook("PostToolUse").contains("| done"));
        }
        team
    }

    /// Times `wait --replies`, for one question that has been answered.
    fn gathering(&self) -> impl FnMut() -> f64 {
        let mut wait = process(self.home.command("wait --replies --as claude"));
        move || {
            self.home
                .tala("send -q --as claude --to work --ask task")
                .ok();
            self.work.answer_next("done");
            wait()
        }
    }

    /// Times `ps --all`. It shows the agents of other teams too, so each runs only meanwhile.
    fn listing(&self) -> impl FnMut() -> f64 {
        let mut ps = process(self.home.command("ps --all"));
        move || {
            let _lead = Agent::start(&self.home);
            ps()
        }
    }
}

pub fn run() {
    let clone = |team: &Team, name: &str| {
        team.home.git(&format!("clone -q . ../{name}"));
        team.world.folder(name)
    };
    let worktree =
        |team: &Team, name: &str| team.world.worktree(&team.home, &format!("../{name}"), name);
    against_none("deleted clones", &Team::after_departures(clone, "rm -rf"));
    let remove = "git worktree remove --force";
    against_none(
        "removed worktrees",
        &Team::after_departures(worktree, remove),
    );
    live_contacts();
}

fn against_none(past: &str, team: &Team) {
    let what = |what: &str| format!("{what}, 2,000 {past} / none");
    let (new, target) = (Team::new(), AtMost(1.2));
    let [mut a, mut b] = [team, &new].map(|it| Agent::start(&it.home));
    let (deliver_a, deliver_b) = (a.delivery(&team.work), b.delivery(&new.work));
    compare(
        &what("a hook that delivers"),
        101,
        target,
        deliver_a,
        deliver_b,
    );
    compare(
        &what("a wake"),
        31,
        target,
        || a.wake(&team.work),
        || b.wake(&new.work),
    );
    drop((a, b));
    compare(
        &what("wait --replies"),
        101,
        target,
        team.gathering(),
        new.gathering(),
    );
    compare(
        &what("ps --all"),
        101,
        target,
        team.listing(),
        new.listing(),
    );
}

/// Wording a sender's address takes a look at every neighbour, whether that is a contact or not.
fn live_contacts() {
    let (team, strangers, alone) = (Team::new(), Team::new(), Team::new());
    let [mut a, mut b, mut c] = [&team, &strangers, &alone].map(|it| Agent::start(&it.home));
    for number in 0..CONTACTS {
        let contact = team.world.project(&format!("c{number}"));
        a.tool
            .sh(&format!("tala send --to ../c{number} hello"))
            .ok();
        contact.tala("stop").ok();
        let stranger = strangers.world.project(&format!("c{number}"));
        stranger.sh("tala send hello && tala stop").ok();
    }
    a.nothing_to_say("hook, nothing to say, 200 contacts / --version", 1.5);
    let what = "a wake, 200 contacts / the same as strangers";
    compare(
        what,
        31,
        AtMost(1.2),
        || a.wake(&team.work),
        || b.wake(&strangers.work),
    );
    let what = "a wake, 200 contacts / no neighbours at all";
    compare(
        what,
        31,
        Unset,
        || a.wake(&team.work),
        || c.wake(&alone.work),
    );
    let contacts = fs::read_to_string(team.home.path.join(".tala/state/contacts.json"));
    assert_eq!(
        contacts.unwrap().matches(r#""agent":"claude""#).count(),
        CONTACTS
    );
}
