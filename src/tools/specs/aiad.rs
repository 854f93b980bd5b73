//! AIAD's specs. No one tool loads them.

use super::{Layout, Rules, Source};

pub static SPECS: Rules = Rules {
    name: "aiad",
    sources: &[Source::new(".aiad/agents", Layout::Tree)],
    id_keys: &["id", "agent-id", "name"],
    reads_aiad_forms: true,
    ..Rules::DEFAULT
};
