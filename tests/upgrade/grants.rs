//! The first step of an upgrade: connecting again takes back what the release has granted.

use crate::fixture::World;
use crate::workspace::Build::{Current, Released};

const TOOLS: &str = "claude codex gemini copilot opencode qwen";

#[test]
fn connecting_again_leaves_what_a_first_connect_would() {
    for flags in ["", " --allow", " --allow --projects-only"] {
        let worlds = [World::new(), World::new()];
        let [upgraded, fresh] = [0, 1].map(|index| worlds[index].folder("anywhere").home());
        Released
            .run(&upgraded, &format!("connect{flags} {TOOLS}"))
            .ok();
        Current
            .run(&upgraded, "connect --check")
            .fails(1, "tala.rules: its grant covers a program");
        let again = flags.replace(" --projects-only", "");
        Current.run(&upgraded, &format!("connect{again}")).clean();
        Current.run(&upgraded, "connect --check").clean();

        Current
            .run(&fresh, &format!("connect{flags} {TOOLS}"))
            .clean();
        let words = "find . -type f | xargs cat | tr -s ' ,' '\\n' | sort";
        assert_eq!(upgraded.sh(words).out, fresh.sh(words).out, "{flags}");
        Current.run(&upgraded, "connect --undo").clean();
        assert_eq!(upgraded.sh("find . -type f").out, "");
    }
}
