//! What a hook decides, as a state machine. It reads no file and no clock.

use crate::agent::Turn;
use crate::time::Timestamp;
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
    /// At a call or a step: the call runs a subagent.
    pub is_subagent_call: bool,
    /// At a notification: the tool asks its user for permission.
    pub asks_permission: bool,
    /// At a stop: a hook has already prolonged this turn.
    pub is_prolonged: bool,
}

/// What the hook has to do.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Duty {
    Nothing,
    /// Add to what the model is about to see.
    AddContext {
        introduction: bool,
        messages: bool,
    },
    /// Keep the turn from ending, if there are messages.
    Prolong,
}

/// The turn after `event`, and what is to be done about it.
pub fn next(mut turn: Turn, event: Event, hooks: &Hooks) -> (Turn, Duty) {
    let add_context = |turn: Turn, messages| Duty::AddContext {
        introduction: match hooks.forgets_each_turn {
            true => event.moment == Moment::Prompt,
            false => !turn.is_introduced,
        },
        messages,
    };
    let mut duty = Duty::Nothing;
    match event.moment {
        // The state stays: a compaction comes within a turn, and one tool starts after its prompt.
        Moment::Start => {
            turn.is_introduced &= !event.is_restart;
            duty = add_context(turn, false);
        }
        Moment::Prompt => {
            enter(&mut turn, State::Working, event.at);
            if !event.is_from_tala {
                turn.wakes = 0;
                turn.is_braked = false;
            }
            // The wake that reached the limit still gets its messages.
            duty = add_context(turn, !turn.is_braked || turn.is_notified);
            turn.is_notified = false;
            // A call that was refused or escaped has reported no result.
            turn.subagents = 0;
        }
        Moment::Call => turn.subagents += u64::from(event.is_subagent_call),
        Moment::Step => {
            enter(&mut turn, State::Working, event.at);
            turn.subagents = turn.subagents.saturating_sub(event.is_subagent_call.into());
            if turn.subagents == 0 {
                duty = add_context(turn, !turn.is_braked);
            }
        }
        Moment::Stop => {
            enter(&mut turn, State::Idle, event.at);
            turn.subagents = 0;
            if hooks.continue_word.is_some() && !event.is_prolonged && !turn.is_braked {
                duty = Duty::Prolong;
            }
        }
        Moment::Notification if event.asks_permission => enter(&mut turn, State::Waiting, event.at),
        Moment::Becomes(state) => enter(&mut turn, state, event.at),
        Moment::Notification | Moment::End => {}
    }
    (turn, duty)
}

/// How an agent was given a turn that its user did not ask for.
#[derive(Clone, Copy)]
pub enum WokenBy {
    Messages,
    /// The messages come with the prompt that the notice becomes.
    Notice,
}

/// The turn after such a wake, of which `limit` in a row put the brake on. 0 is no limit.
pub fn woken(mut turn: Turn, by: WokenBy, limit: u64, at: Timestamp) -> Turn {
    turn.wakes += 1;
    turn.is_braked = limit > 0 && turn.wakes >= limit;
    turn.since = at;
    match by {
        WokenBy::Messages => turn.state = State::Working,
        WokenBy::Notice => turn.is_notified = true,
    }
    turn
}

/// Whether a waiter may wake the agent, once that is idle.
pub fn may_wake(turn: Turn) -> bool {
    !turn.is_braked && !turn.is_notified
}

fn enter(turn: &mut Turn, state: State, at: Timestamp) {
    if turn.state != state {
        turn.state = state;
        turn.since = at;
    }
}

#[cfg(test)]
mod tests {
    use super::Moment::{Call, Prompt, Start, Step, Stop};
    use super::*;
    use crate::tools::Tool;

    const MESSAGES: Duty = Duty::AddContext {
        introduction: false,
        messages: true,
    };
    const SILENCE: Duty = Duty::AddContext {
        introduction: false,
        messages: false,
    };

    fn event(moment: Moment) -> Event {
        Event {
            moment,
            at: Timestamp::from_millis(7),
            is_restart: false,
            is_from_tala: false,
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

    #[test]
    fn a_restart_introduces_again_and_hands_over_nothing() {
        assert_eq!(after(introduced(), event(Start), "claude").1, SILENCE);
        let restart = Event {
            is_restart: true,
            ..event(Start)
        };
        let expected = Duty::AddContext {
            introduction: true,
            messages: false,
        };
        assert_eq!(after(introduced(), restart, "claude").1, expected);
    }

    #[test]
    fn a_second_step_changes_nothing() {
        let (working, duty) = after(introduced(), event(Step), "claude");
        assert_eq!(
            (working.state, working.since.millis(), duty),
            (State::Working, 7, MESSAGES)
        );
        let later = Event {
            at: Timestamp::from_millis(9),
            ..event(Step)
        };
        assert_eq!(after(working, later, "claude").0, working);
    }

    #[test]
    fn a_turn_is_prolonged_once_and_only_where_the_tool_can() {
        assert_eq!(after(introduced(), event(Stop), "claude").1, Duty::Prolong);
        let again = Event {
            is_prolonged: true,
            ..event(Stop)
        };
        assert_eq!(after(introduced(), again, "claude").1, Duty::Nothing);
        assert_eq!(
            after(introduced(), event(Stop), "opencode").1,
            Duty::Nothing
        );
    }

    #[test]
    fn the_brake_spares_the_last_wake_and_yields_only_to_the_user() {
        let braked = woken(introduced(), WokenBy::Notice, 1, Timestamp::default());
        assert!(!may_wake(braked));
        let notice = Event {
            is_from_tala: true,
            ..event(Prompt)
        };
        let (turn, duty) = after(braked, notice, "codex");
        assert_eq!(duty, MESSAGES);
        assert_eq!(after(turn, notice, "codex").1, SILENCE);
        assert_eq!(after(turn, event(Step), "codex").1, SILENCE);
        assert_eq!(after(turn, event(Stop), "codex").1, Duty::Nothing);
        assert!(may_wake(after(turn, event(Prompt), "codex").0));
    }

    #[test]
    fn a_subagent_holds_messages_back_until_it_returns_or_the_turn_ends() {
        let of_subagent = |moment| Event {
            is_subagent_call: true,
            ..event(moment)
        };
        let (turn, _) = after(introduced(), of_subagent(Call), "gemini");
        assert_eq!(after(turn, event(Step), "gemini").1, Duty::Nothing);
        assert_eq!(after(turn, of_subagent(Step), "gemini").1, MESSAGES);
        assert_eq!(after(turn, event(Stop), "gemini").0.subagents, 0);
    }
}
