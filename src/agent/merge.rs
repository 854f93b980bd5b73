//! Turns a process table into agents: a wrapper, a launcher and the tool that they start are one.

use std::collections::{BTreeMap, HashMap};

use super::classify::{Role, ToolProcess};
use super::table::Table;

/// The processes of one agent.
pub struct Family {
    /// The outermost first.
    pub pids: Vec<u32>,
    /// The name that `tala run` gave it.
    pub name: Option<String>,
    /// The coding tool, and the pid of its innermost process.
    pub tool: Option<(u32, ToolProcess)>,
    /// The tool's outermost process. An inner one may be a passing fork that has yet to `exec`.
    pub tool_pid: Option<u32>,
}

impl Family {
    fn new(pid: u32, name: Option<String>) -> Self {
        Self {
            pids: vec![pid],
            name,
            tool: None,
            tool_pid: None,
        }
    }
}

/// The agents in `table`, by pid. `named` has the names of the processes that `tala run` started.
///
/// `together` says whether two processes work in one project.
pub fn families(
    table: &Table,
    named: &HashMap<u32, String>,
    together: impl Fn(u32, u32) -> bool,
) -> Vec<Family> {
    let mut families = BTreeMap::new();
    for (&pid, name) in named {
        let outer = table.ancestors(pid).find(|outer| named.contains_key(outer));
        let is_same_agent = |outer| outer != pid && named[&outer] == *name && together(outer, pid);
        if !outer.is_some_and(is_same_agent) {
            families.insert(pid, Family::new(pid, Some(name.clone())));
        }
    }
    let mut tools = Vec::new();
    for (&pid, row) in &table.rows {
        tools.extend(row.tool.clone().map(|process| (pid, process)));
    }

    // A parent must come before its children, and pids wrap around.
    tools.sort_by_key(|(pid, _)| table.rows[pid].started_at);

    // For each tool process so far, the family that it is in. A helper is in none.
    let mut heads: HashMap<u32, Option<u32>> = HashMap::new();
    for (pid, process) in tools {
        if matches!(process.role, Role::Helper | Role::SharedServer) {
            heads.insert(pid, None);
            continue;
        }
        let above = table
            .ancestors(pid)
            .find(|pid| heads.contains_key(pid) || families.contains_key(pid));
        let is_child = above == Some(table.rows[&pid].parent);
        let mut head = pid;
        if !families.contains_key(&pid)
            && let Some(above) = above
            && let Some(outer) = heads.get(&above).copied().unwrap_or(Some(above))
            && joins(&families[&outer], &process, is_child, together(outer, pid))
        {
            head = outer;
        }
        heads.insert(pid, Some(head));
        let family = families.entry(head).or_insert(Family::new(pid, None));
        let is_relaunch =
            |(_, outer): &(u32, ToolProcess)| is_child && outer.arguments == process.arguments;
        if family.tool.as_ref().is_none_or(is_relaunch) {
            if head != pid {
                family.pids.push(pid);
            }
            family.tool = Some((pid, process));
            family.tool_pid.get_or_insert(pid);
        }
    }
    families.into_values().collect()
}

/// Whether `process` is a part of the agent `outer` that runs above it, and no agent of its own.
fn joins(outer: &Family, process: &ToolProcess, is_child: bool, is_together: bool) -> bool {
    let Some((_, launcher)) = &outer.tool else {
        return is_together;
    };
    if launcher.tool != process.tool {
        return false;
    }
    let is_relaunch = is_child && launcher.arguments == process.arguments;
    let is_same_spec = process.agent.is_none() || process.agent == launcher.agent;
    // Such as an extension's host, or a `claude --print` that a hook has started.
    let is_assistant = is_same_spec && is_together && (is_child || process.is_headless);
    is_relaunch || is_assistant
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::agent::classify::classify;
    use crate::agent::table::Row;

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
        let mut table = Table::default();
        for (pid, parent, line) in rows {
            let arguments: Vec<String> = line.split(' ').map(Into::into).collect();
            table.rows.insert(
                pid,
                Row {
                    parent,
                    tool: classify(&arguments, || None),
                    arguments,
                    ..Row::default()
                },
            );
        }
        let named = HashMap::from([20, 27].map(|pid| (pid, "planner".to_owned())));
        let mut found = Vec::new();
        for Family {
            pids, name, tool, ..
        } in families(&table, &named, |_, inner| inner != 32)
        {
            let (_, process) = tool.unwrap();
            found.push((pids[0], name.or(process.agent), process.tool.name));
        }
        let expected = [
            (10, None, "codex"),
            (20, Some("planner".into()), "claude"),
            (24, None, "gemini"),
            (26, Some("second".into()), "copilot"),
            (30, None, "claude"),
            (32, None, "claude"),
        ];
        assert_eq!(found, expected);
    }
}
