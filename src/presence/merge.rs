//! Turns a process table into agents: a wrapper and its child are one.

use std::collections::{BTreeMap, HashMap};

use super::classify::{Sighting, classify};
use super::{Process, Table};

/// The agents in `table`, by pid. `named` has the ids of the processes that `tala run` started.
pub fn agents(table: &Table, named: &HashMap<u32, String>) -> Vec<Process> {
    let sightings: BTreeMap<u32, Sighting> =
        table.iter().filter_map(|(&pid, row)| Some((pid, classify(&row.arguments)?))).collect();
    let process = |pid, agent, tool| (pid, Process { pid, agent, tool, started_at: table[&pid].started_at });
    let tool_of = |pid| sightings.get(pid).map(|sighting| sighting.tool);
    let mut found: BTreeMap<u32, Process> =
        named.iter().map(|(pid, agent)| process(*pid, Some(agent.clone()), tool_of(pid))).collect();

    for (&pid, sighting) in sightings.iter().filter(|(pid, _)| !named.contains_key(pid)) {
        let relaunched = sightings.get(&table[&pid].parent).is_some_and(|parent| {
            parent.tool == sighting.tool && (sighting.agent.is_none() || sighting.agent == parent.agent)
        });
        if relaunched {
            continue;
        }
        // The table is read over time, so reused pids can make a loop of parents.
        let ancestors = std::iter::successors(Some(pid), |pid| Some(table.get(pid)?.parent)).skip(1).take(table.len());
        let wrapper = ancestors.take_while(|pid| !sightings.contains_key(pid)).find(|pid| named.contains_key(pid));
        match wrapper.and_then(|wrapper| found.get_mut(&wrapper)) {
            Some(wrapper) => wrapper.tool = wrapper.tool.or(Some(sighting.tool)),
            None => found.extend([process(pid, sighting.agent.clone(), Some(sighting.tool))]),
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
            (30, 31, "claude"),
            (31, 30, "init"),
        ];
        let row =
            |parent, line: &str| Row { parent, arguments: line.split(' ').map(Into::into).collect(), ..Row::default() };
        let table = rows.into_iter().map(|(pid, parent, line)| (pid, row(parent, line))).collect();
        let found = agents(&table, &HashMap::from([(20, "planner".to_owned())]));
        let found: Vec<_> =
            found.iter().map(|process| (process.pid, process.agent.as_deref(), process.tool.unwrap())).collect();
        let expected = [
            (10, None, Tool::Codex),
            (20, Some("planner"), Tool::Claude),
            (24, None, Tool::Gemini),
            (30, None, Tool::Claude),
        ];
        assert_eq!(found, expected);
    }
}
