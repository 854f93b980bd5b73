//! The course of a soak: prompts and kills, and then a calm in which everything has to arrive.

use std::time::{Duration, Instant};
use std::{env, fs, thread};

use crate::checkouts::{Checkout, Sort, UNSHARE};
use crate::fixture::{Dice, World, until};
use crate::ledger::{Ledger, Life, Note, Victim};
use crate::stand_in::Event;
use crate::verdict::Verdict;

/// Each has two agents in its main checkout, and one in a worktree.
const REPOSITORIES: usize = 10;

/// Each has one agent.
const CLONES: usize = 4;

/// Nobody is prompted while so many agents work, so a slow machine takes longer and is not swamped.
const MOST_BUSY: usize = 4;

/// The longest pause before a kill.
const PAUSE_MILLIS: usize = 40;

/// How long the calm may go on with nothing new.
const PATIENCE: Duration = Duration::from_secs(20);

/// How many prompts a run with no kills has.
const PROMPTS: usize = 1000;

pub struct Storm<'a> {
    world: &'a World,
    dice: Dice,
    ledger: Ledger,
    /// For each repository its worktree, and then its main checkout. The clones come last.
    checkouts: Vec<Checkout>,
    /// The checkouts that have written or been written to, the latest last.
    active: Vec<usize>,
    last_life: Life,
    has_kills: bool,
}

impl<'a> Storm<'a> {
    pub fn new(world: &'a World, dice: Dice, has_kills: bool) -> Self {
        let home = world.folder(&world.home);
        home.link("bin/claude", env::current_exe().unwrap());
        fs::create_dir_all(home.path.join(".claude/sessions")).unwrap();
        let isolated = home.sh(&format!("{} true", UNSHARE.join(" ")));
        assert_eq!(isolated.code, 0, "no network namespace: {}", isolated.err);
        let mut checkouts = Vec::new();
        for number in 0..REPOSITORIES {
            let main = Checkout::main(world, &format!("r{number}"), number % 2 == 0);
            checkouts.push(main.add_worktree(world, &format!("w{number}")));
            checkouts.push(main);
        }
        checkouts.extend((0..CLONES).map(|it| Checkout::add_clone(world, &format!("c{it}"))));
        Self {
            world,
            dice,
            ledger: Ledger::default(),
            checkouts,
            active: Vec::new(),
            last_life: 0,
            has_kills,
        }
    }

    /// Has the agents work, and kills nothing. On a swamped machine, hooks and wakes would run out of
    /// time, which has the effect of a kill.
    pub fn chatter(&mut self) {
        self.fill_checkouts();
        for _ in 0..PROMPTS {
            self.prompt();
        }
    }

    /// Goes on until there have been so many `kills`.
    pub fn rage(&mut self, kills: usize) {
        let began = Instant::now();
        let mut tenths = 0;
        for round in 1.. {
            self.fill_checkouts();
            self.prompt();
            for _ in 0..2 {
                thread::sleep(Duration::from_millis(self.dice.below(PAUSE_MILLIS) as u64));
                self.kill();
            }
            if round % 5 == 0 {
                let index = self.pick_active();
                self.checkouts[index].clean();
            }
            if round % 10 == 0 {
                self.replace(Sort::Worktree);
            }
            if round % 20 == 5 {
                self.replace(Sort::Clone);
            }
            let count = self.ledger.kill_count();
            if count >= kills {
                return;
            }
            if count * 10 / kills > tenths {
                tenths = count * 10 / kills;
                let (messages, time) = (self.ledger.acknowledged.len(), began.elapsed());
                println!("{count} kills and {messages} messages after {time:.0?}");
            }
        }
    }

    /// Ends the kills. Each agent is prompted once, so whatever comes later has to wake it. Notes wake
    /// nobody, and are due only after a second prompt. Before that, each conversation that has ended is
    /// resumed once, and has to get what has come for it.
    pub fn calm(mut self) -> Verdict {
        self.fill_checkouts();
        self.prompt_everyone();
        let verdict = self.settle(false);
        if !verdict.is_good() {
            return verdict;
        }
        (0..self.checkouts.len()).for_each(|index| self.call_back(index));
        self.prompt_everyone();
        self.settle(true)
    }

    fn call_back(&mut self, index: usize) {
        while let Some(agent) = self.checkouts[index].call_back(self.last_life + 1) {
            self.last_life = agent.life;
            self.wait_until_busy_below(1);
            Note::LastCall(agent.life).write(&self.world.home);
            drop(agent);
            Note::Ended(self.last_life).write(&self.world.home);
        }
    }

    fn prompt_everyone(&mut self) {
        for index in 0..self.checkouts.len() {
            self.wait_until_busy_below(MOST_BUSY);
            for agent in &mut self.checkouts[index].agents {
                Note::Busy(agent.life).write(&self.world.home);
                agent.tell(Event::Calm);
            }
        }
    }

    /// Waits until the ledger is settled, or nothing more happens.
    fn settle(&mut self, are_notes_due: bool) -> Verdict {
        let (mut fewest, mut since) = (usize::MAX, Instant::now());
        loop {
            self.wait_until_busy_below(1);
            let known = self.ledger.turns;
            let verdict = Verdict::of(self.world, &mut self.ledger, are_notes_due);
            if verdict.outstanding() < fewest {
                (fewest, since) = (verdict.outstanding(), Instant::now());
            }
            if verdict.outstanding() == 0 || since.elapsed() > PATIENCE {
                return verdict;
            }
            while self.ledger.turns == known && since.elapsed() <= PATIENCE {
                thread::sleep(Duration::from_millis(50));
                self.ledger.catch_up(&self.world.home);
            }
        }
    }

    fn wait_until_busy_below(&mut self, count: usize) {
        self.ledger.catch_up(&self.world.home);
        while self.ledger.busy.len() >= count {
            let known = (self.ledger.turns, self.ledger.busy.len());
            until("an agent has ended its turn", || {
                self.ledger.catch_up(&self.world.home);
                (self.ledger.turns, self.ledger.busy.len()) != known
            });
        }
    }

    /// Starts the agents that are missing.
    fn fill_checkouts(&mut self) {
        for index in 0..self.checkouts.len() {
            while self.checkouts[index].agents.len() < self.checkouts[index].names.len() {
                self.wait_until_busy_below(MOST_BUSY);
                self.last_life += 1;
                self.checkouts[index].start_agent(self.last_life, self.has_kills, &mut self.dice);
            }
        }
    }

    /// Has an agent write to one in another checkout, once few enough work.
    fn prompt(&mut self) {
        self.wait_until_busy_below(MOST_BUSY);
        let count = self.checkouts.len();
        let from = self.dice.below(count);
        let to = (from + 1 + self.dice.below(count - 1)) % count;
        let Checkout { names, address, .. } = &self.checkouts[to];
        let address = format!("{}@{address}", self.dice.pick(names));
        let agents = &mut self.checkouts[from].agents;
        let index = self.dice.below(agents.len());
        Note::Busy(agents[index].life).write(&self.world.home);
        agents[index].tell(Event::Prompt(address));
        self.active.extend([from, to]);
    }

    /// One of the checkouts in which work is likely to be under way.
    fn pick_active(&mut self) -> usize {
        let first = self.active.len().saturating_sub(2 * MOST_BUSY);
        self.dice.pick(&self.active[first..])
    }

    /// The agents kill their hooks and senders unasked.
    fn kill(&mut self) {
        use Victim::{Agent, Daemon, Waiter};
        let index = self.pick_active();
        let checkout = &mut self.checkouts[index];
        if checkout.agents.is_empty() {
            return;
        }
        let agent = self.dice.below(checkout.agents.len());
        match self.dice.pick(&[Daemon, Daemon, Daemon, Waiter, Agent]) {
            Daemon => checkout.kill_daemon(&mut self.dice),
            Waiter => checkout.agents[agent].tell(Event::KillWaiter),
            // With both names free, a conversation may be resumed under the other.
            _ if self.dice.below(4) == 0 => checkout.kill_agents(),
            _ => checkout.kill_agent(agent),
        }
    }

    /// Replaces the checkout of this `sort` that was active last.
    fn replace(&mut self, sort: Sort) {
        let mut active = self.active.iter().rev().copied();
        if let Some(index) = active.find(|&it| self.checkouts[it].sort == sort) {
            self.ledger.catch_up(&self.world.home);
            self.checkouts[index].replace(self.world, self.ledger.added);
        }
    }
}
