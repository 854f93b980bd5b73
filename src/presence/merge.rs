//! Turns a process table into agents: a wrapper and its child are one.

use std::collections::{BTreeMap, HashMap};

use super::classify::{Sighting, classify};
use super::{Process, Table};

/// The agents in `table`, by pid. `named` has the ids of the processes that `tala run` started.
///
/// Two processes can be one agent only if they are `together`, in one project.
pub fn agents(
    table: &Table,
    named: &HashMap<u32, String>,
    together: impl Fn(u32, u32) -> bool,
) -> Vec<Process> {
    let sightings: BTreeMap<u32, Sighting> = table
        .iter()
        .filter_map(|(&pid, row)| Some((pid, classify(&row.arguments)?)))
        .collect();
    let process = |pid, agent, tool| {
        (
            pid,
            Process {
                pid,
                agent,
                tool,
                started_at: table[&pid].started_at,
            },
        )
    };
    let tool_of = |pid| sightings.get(pid).map(|sighting| sighting.tool);
    // The table is read over time, so reused pids can make a loop of parents.
    let ancestors = |pid| {
        std::iter::successors(Some(pid), |pid| Some(table.get(pid)?.parent))
            .skip(1)
            .take(table.len())
    };
    let is_inner = |pid: u32| {
        let outer = ancestors(pid).find(|outer| named.contains_key(outer));
        outer.is_some_and(|outer| {
            outer != pid && named[&outer] == named[&pid] && together(outer, pid)
        })
    };
    let outermost = named.iter().filter(|&(&pid, _)| !is_inner(pid));
    let mut found: BTreeMap<u32, Process> = outermost
        .map(|(pid, agent)| process(*pid, Some(agent.clone()), tool_of(pid)))
        .collect();

    for (&pid, sighting) in &sightings {
        let parent = table[&pid].parent;
        let relaunched = sightings.get(&parent).is_some_and(|outer| {
            outer.tool == sighting.tool
                && (sighting.agent.is_none() || sighting.agent == outer.agent)
                && together(parent, pid)
        });
        if relaunched || found.contains_key(&pid) {
            continue;
        }
        let wrapper = ancestors(pid)
            .take_while(|pid| !sightings.contains_key(pid))
            .find(|pid| found.contains_key(pid));
        match wrapper
            .filter(|&wrapper| together(wrapper, pid))
            .and_then(|wrapper| found.get_mut(&wrapper))
        {
            Some(Process {
                tool: tool @ None, ..
            }) => *tool = Some(sighting.tool),
            _ if named.contains_key(&pid) => {}
            _ => found.extend([process(pid, sighting.agent.clone(), Some(sighting.tool))]),
        }
    }
    found.into_values().collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::presence::{Row, Tool};

    #[test]
    fn wrappers_absorb_their_tool_and_nothing_more() {
        let rows = [
            (10, 1, "node /bin/codex"),
            (11, 10, "/vendor/codex"),
            (20, 1, "make agent"),
            (21, 20, "sh -c claude"),
            (22, 21, "claude --agent other"),
            (23, 22, "bash -c gemini"),
            (24, 23, "node /bin/gemini"),
            (25, 24, "node /bin/gemini"),
            (26, 20, "copilot --agent second"),
            (27, 20, "sh inner-run"),
            (30, 31, "claude"),
            (32, 30, "claude -p elsewhere"),
            (31, 30, "init"),
        ];
        let row = |parent, line: &str| Row {
            parent,
            arguments: line.split(' ').map(Into::into).collect(),
            ..Row::default()
        };
        let table = rows
            .into_iter()
            .map(|(pid, parent, line)| (pid, row(parent, line)))
            .collect();
        let found = agents(
            &table,
            &HashMap::from([20, 27].map(|pid| (pid, "planner".to_owned()))),
            |_, inner| inner != 32,
        );
        let found: Vec<_> = found
            .iter()
            .map(|process| (process.pid, process.agent.as_deref(), process.tool.unwrap()))
            .collect();
        let expected = [
            (10, None, Tool::Codex),
            (20, Some("planner"), Tool::Claude),
            (24, None, Tool::Gemini),
            (26, Some("second"), Tool::Copilot),
            (30, None, Tool::Claude),
            (32, None, Tool::Claude),
        ];
        assert_eq!(found, expected);
    }
}
