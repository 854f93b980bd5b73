//! Asks tmux which of its panes has which terminal.

use std::collections::HashMap;
use std::time::{Duration, Instant};

use crate::os::child::Child;
use crate::project::trusted_command;

const PATIENCE: Duration = Duration::from_secs(1);

/// The ids of the panes of the server that the user's `tmux` would reach, by their terminals.
pub fn panes() -> HashMap<String, String> {
    let mut tmux = trusted_command("tmux");
    tmux.args(["list-panes", "-a", "-F", "#{pane_tty} #{pane_id}"]);
    let deadline = Instant::now() + PATIENCE;
    let mut panes = HashMap::new();
    if let Ok(mut child) = Child::start(&mut tmux, Vec::new()) {
        while let Ok(Some(line)) = child.line(deadline) {
            panes.extend(
                line.split_once(' ')
                    .map(|(tty, id)| (tty.into(), id.into())),
            );
        }
    }
    panes
}
