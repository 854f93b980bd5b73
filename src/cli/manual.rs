//! What keeps the man pages in step with the commands. `make man` rewrites them through this
//! module, and a test fails if they drift.

use super::commands::TABLE;
use super::docs::mdoc;

/// Every command, and the page in section 1 that describes it.
pub fn pages() -> impl Iterator<Item = (&'static str, &'static str)> {
    TABLE.commands().map(|command| (command.name, command.page))
}

/// `source`, the mdoc of the page `name`, with its generated parts made anew.
pub fn refresh(name: &str, source: &str) -> String {
    mdoc::refresh(&TABLE, name, source)
}
