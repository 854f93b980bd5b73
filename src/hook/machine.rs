//! What a hook decides, as a state machine. It reads no file and no clock.

use crate::agent::Turn;
use crate::time::Timestamp;
use crate::tools::ending::Ending;
use crate::tools::hooks::{Hooks, Moment};
use crate::tools::state::State;

/// What a tool has reported.
#[derive(Clone, Copy)]
pub struct Event {
    pub moment: Moment,
    pub at: Timestamp,
    /// At a start: the conversation has been cleared, compacted or resumed.
    pub is_restart: bool,
    /// At a prompt: tala has caused it, and not the user.
    pub is_from_tala: bool,
    /// It comes from a run that has taken no name.
    pub is_one_shot: bool,
    /// It comes from a subagent, which is handed nothing.
    pub is_in_subagent: bool,
    /// At a call or a step: the call runs a subagent.
    pub is_subagent_call: bool,
    /// At a notification: the tool asks its user for permission.
    pub asks_permission: bool,
    /// At a stop: a hook has already prolonged this turn.
    pub is_prolonged: bool,
}

/// What the hook has to do.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Duty {
    /// Mark read what the last wake carried, as far as the prompt shows that it has arrived. No
    /// other event shows that, because the waiter may have been killed before it could exit.
    pub confirms_wake: bool,
    /// Take the rest of that for lost, so that it is handed over again.
    pub gives_up_wake: bool,
    /// The model has answered, so it has what came with the prompt.
    pub is_heard: bool,
    /// Keep no last words, since what it says from now on is for its user.
    pub is_users_turn: bool,
    /// Tell the agent its address, and what it owes and awaits.
    pub introduces: bool,
    /// Tell it of the files that another has edited too.
    pub tells_of_edits: bool,
    pub messages: Option<Delivery>,
    /// If no message keeps the turn from ending, a reminder of an unanswered question may.
    pub reminds: bool,
}

/// What becomes of unread messages.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Delivery {
    /// They are added to what the model is about to see.
    Add,
    /// They keep the turn from ending.
    Prolong,
    /// They stay unread, for this reason.
    Skip(&'static str),
}

const BRAKED: Delivery = Delivery::Skip("it has reached its wake_limit");
const IN_SUBAGENT: Delivery = Delivery::Skip("the step is a subagent's");

/// The turn after `event`, and what is to be done about it.
pub fn next(mut turn: Turn, event: Event, hooks: &Hooks) -> (Turn, Duty) {
    let mut duty = Duty::default();
    let (was_waking, is_overdue) = (turn.is_notified, turn.is_wake_overdue(event.at));
    match event.moment {
        Moment::Step if event.is_in_subagent => duty.messages = Some(IN_SUBAGENT),
        _ if event.is_in_subagent => {}
        // The state stays: a compaction comes within a turn, and one tool starts after its prompt.
        Moment::Start => {
            turn.is_introduced &= !event.is_restart;
            duty.introduces = !turn.is_introduced;
        }
        Moment::Prompt => {
            let was_idle = turn.state == State::Idle;
            let was_notified = enter(&mut turn, State::Working, event.at);
            // With no wake on its way, the user has only pasted a line of tala's.
            duty.is_users_turn = !event.is_from_tala || (was_idle && !was_notified);
            duty.confirms_wake = event.is_from_tala;
            if !event.is_from_tala {
                turn.wakes = 0;
                turn.is_braked = false;
            }
            // A call that was refused or escaped has reported no result.
            turn.subagents = 0;
            duty.introduces = !turn.is_introduced;
            duty.tells_of_edits = true;
            // The wake that reached the limit still gets its messages.
            let is_braked = turn.is_braked && !was_notified;
            duty.messages = Some(if is_braked { BRAKED } else { Delivery::Add });
        }
        Moment::Call => turn.subagents += u64::from(event.is_subagent_call),
        Moment::Step => {
            enter(&mut turn, State::Working, event.at);
            turn.subagents = turn.subagents.saturating_sub(event.is_subagent_call.into());
            duty.introduces = !turn.is_introduced && turn.subagents == 0;
            duty.tells_of_edits = turn.subagents == 0;
            duty.messages = Some(match turn {
                Turn { subagents: 1.., .. } => IN_SUBAGENT,
                Turn {
                    is_braked: true, ..
                } => BRAKED,
                _ => Delivery::Add,
            });
        }
        Moment::Stop => {
            end(&mut turn, Ending::Finished, event.at);
            duty.reminds = hooks.prolong.is_some() && !turn.is_braked;
            if turn.is_braked {
                duty.messages = Some(BRAKED);
            } else if hooks.prolong.is_some() && !event.is_prolonged {
                duty.messages = Some(Delivery::Prolong);
            } else if hooks.wake.is_none() {
                duty.messages = Some(Delivery::Skip("its turn has been prolonged once already"));
            }
        }
        Moment::Interrupt => {
            end(&mut turn, Ending::Interrupted, event.at);
            turn.is_interrupted = true;
        }
        // One tool says the same after every turn.
        Moment::Escape if turn.state == State::Idle => _ = enter(&mut turn, State::Idle, event.at),
        Moment::Escape => end(&mut turn, Ending::Interrupted, event.at),
        Moment::Failure => end(&mut turn, Ending::Failed, event.at),
        Moment::Notification if event.asks_permission => {
            _ = enter(&mut turn, State::Waiting, event.at);
        }
        Moment::Becomes(state) => _ = enter(&mut turn, state, event.at),
        Moment::Notification | Moment::End => {}
    }
    duty.is_heard = matches!(event.moment, Moment::Step | Moment::Stop) && !event.is_in_subagent;
    if matches!(event.moment, Moment::Escape | Moment::Failure) && hooks.wake.is_none() {
        duty.messages = Some(Delivery::Skip("its turn is over, and it cannot be woken"));
    }
    // What it prints is all that it was run for, so it gets its replies and nothing else.
    if event.is_one_shot {
        let messages = duty.messages.filter(|it| *it == Delivery::Add);
        return (
            turn,
            Duty {
                messages,
                ..Duty::default()
            },
        );
    }
    // The tool may take its user's prompt first, and the wake's after that turn.
    let is_overtaken = event.moment == Moment::Prompt && !event.is_from_tala;
    duty.gives_up_wake = is_overdue || (was_waking && !turn.is_notified && !is_overtaken);
    (turn, duty)
}

/// How an agent was given a turn that its user did not ask for.
#[derive(Clone, Copy)]
pub enum WokenBy {
    /// A hook has kept its turn from ending.
    Prolonging,
    /// A prompt is on its way, and the event for that will show that it has arrived.
    Prompt,
}

/// The turn after such a wake, of which `limit` in a row put the brake on. 0 is no limit.
pub fn woken(mut turn: Turn, by: WokenBy, limit: u64, at: Timestamp) -> Turn {
    turn.wakes += 1;
    turn.is_braked = limit > 0 && turn.wakes >= limit;
    turn.since = at;
    match by {
        WokenBy::Prolonging => turn.state = State::Working,
        WokenBy::Prompt => turn.is_notified = true,
    }
    turn
}

/// The turn once a wake has arrived, where no event says so.
pub fn awake(mut turn: Turn, at: Timestamp) -> Turn {
    enter(&mut turn, State::Working, at);
    turn
}

/// Whether a waiter may wake the agent, once that is idle.
pub fn may_wake(turn: Turn) -> bool {
    !turn.is_braked && !turn.is_notified && !turn.is_interrupted
}

fn end(turn: &mut Turn, ending: Ending, at: Timestamp) {
    enter(turn, State::Idle, at);
    turn.ending = ending;
    turn.subagents = 0;
}

/// Says whether a wake was on its way until now.
fn enter(turn: &mut Turn, state: State, at: Timestamp) -> bool {
    if turn.state != state {
        turn.state = state;
        turn.since = at;
    }
    if state == State::Idle {
        turn.ended_at = at;
    }
    turn.is_interrupted = false;
    std::mem::take(&mut turn.is_notified)
}

#[cfg(test)]
mod tests {
    use super::Moment::{Call, Prompt, Start, Step, Stop};
    use super::*;
    use crate::tools::Tool;

    fn event(moment: Moment) -> Event {
        Event {
            moment,
            at: Timestamp::from_millis(7),
            is_restart: false,
            is_from_tala: false,
            is_one_shot: false,
            is_in_subagent: false,
            is_subagent_call: false,
            asks_permission: false,
            is_prolonged: false,
        }
    }

    fn introduced() -> Turn {
        Turn {
            is_introduced: true,
            ..Turn::new(Timestamp::default())
        }
    }

    fn after(turn: Turn, event: Event, tool: &str) -> (Turn, Duty) {
        next(
            turn,
            event,
            Tool::named(tool).unwrap().hooks.as_ref().unwrap(),
        )
    }

    fn delivery(turn: Turn, event: Event, tool: &str) -> Option<Delivery> {
        after(turn, event, tool).1.messages
    }

    fn notice() -> Event {
        Event {
            is_from_tala: true,
            ..event(Prompt)
        }
    }

    #[test]
    fn a_restart_introduces_again_and_hands_over_nothing() {
        assert_eq!(
            after(introduced(), event(Start), "claude").1,
            Duty::default()
        );
        let restart = Event {
            is_restart: true,
            ..event(Start)
        };
        let expected = Duty {
            introduces: true,
            ..Duty::default()
        };
        assert_eq!(after(introduced(), restart, "claude").1, expected);
    }

    #[test]
    fn a_second_step_changes_nothing() {
        let (working, duty) = after(introduced(), event(Step), "claude");
        assert_eq!(
            (working.state, working.since.millis(), duty.messages),
            (State::Working, 7, Some(Delivery::Add))
        );
        let later = Event {
            at: Timestamp::from_millis(9),
            ..event(Step)
        };
        assert_eq!(after(working, later, "claude").0, working);
    }

    #[test]
    fn a_turn_is_prolonged_once_and_only_where_the_tool_can() {
        assert_eq!(
            delivery(introduced(), event(Stop), "claude"),
            Some(Delivery::Prolong)
        );
        let again = Event {
            is_prolonged: true,
            ..event(Stop)
        };
        assert_eq!(delivery(introduced(), again, "claude"), None);
        assert_eq!(delivery(introduced(), event(Stop), "opencode"), None);
    }

    #[test]
    fn the_brake_spares_the_last_wake_and_yields_only_to_the_user() {
        let braked = woken(introduced(), WokenBy::Prompt, 1, Timestamp::default());
        assert!(!may_wake(braked));
        let (turn, duty) = after(braked, notice(), "codex");
        assert_eq!(duty.messages, Some(Delivery::Add));
        for event in [notice(), event(Step), event(Stop)] {
            assert_eq!(delivery(turn, event, "codex"), Some(BRAKED));
        }
        assert!(may_wake(after(turn, event(Prompt), "codex").0));
    }

    #[test]
    fn a_wake_has_arrived_only_if_it_has_become_a_prompt() {
        let waking = woken(introduced(), WokenBy::Prompt, 0, Timestamp::default());
        assert!(after(waking, notice(), "claude").1.confirms_wake);
        for event in [event(Step), event(Stop)] {
            let (_, duty) = after(waking, event, "claude");
            assert!(!duty.confirms_wake && duty.gives_up_wake);
        }
    }

    #[test]
    fn a_wake_outlasts_a_prompt_that_overtakes_it() {
        let mut turn = woken(introduced(), WokenBy::Prompt, 0, Timestamp::default());
        for moment in [Prompt, Step, Stop] {
            let duty;
            (turn, duty) = after(turn, event(moment), "claude");
            assert!(!duty.confirms_wake && !duty.gives_up_wake);
        }
        assert!(after(turn, notice(), "claude").1.confirms_wake);
        let late = Event {
            at: Timestamp::from_millis(60_000),
            ..event(Prompt)
        };
        assert!(after(turn, late, "claude").1.gives_up_wake);
    }

    #[test]
    fn a_subagent_holds_messages_back_until_it_returns_or_the_turn_ends() {
        let of_subagent = |moment| Event {
            is_subagent_call: true,
            ..event(moment)
        };
        let (turn, _) = after(introduced(), of_subagent(Call), "gemini");
        assert_eq!(delivery(turn, event(Step), "gemini"), Some(IN_SUBAGENT));
        assert_eq!(
            delivery(turn, of_subagent(Step), "gemini"),
            Some(Delivery::Add)
        );
        assert_eq!(after(turn, event(Stop), "gemini").0.subagents, 0);
    }
}
