use super::{Origin, parse};
use crate::hash::hash;
use crate::keyword::Keyword;
use crate::registry::spec::{Dialect, Status};

const SAMPLES: [&str; 3] = [
    "---\nname: a\ndescription: Use when: asked\nuser: \"hi\"\ntools: Read, Bash(a, b)\nlevel: 3\n---\nBody é\n",
    "---\nname: b\nx: &x {k: [1, 2]}\n<<: *x\ndependencies:\n  - agent:a\n  - context: [c]\nhandoffs:\n  - agent: a\n    prompt: |\n      go\n---\n",
    "# T\n\n```yaml\nagent-spec:\n  id: c\n  capabilities:\n    - name: 'r'\nnot: [valid\n```\n## Capabilities\n- one\n",
];

const SPLINTERS: [&str; 24] = [
    "\n",
    "\r",
    "\t",
    ": ",
    "- ",
    "---\n",
    "```",
    "[",
    "]",
    "{",
    "}",
    "\"",
    "'",
    "&x ",
    "*x",
    "? ",
    "!t ",
    "|",
    "#",
    "é",
    "\0",
    "\u{FEFF}",
    "\u{85}",
    "description:",
];

#[test]
fn no_mutation_of_a_spec_panics_or_goes_unexplained() {
    let (mut state, mut readable) = (1_u64, 0);
    let mut below = |bound: usize| {
        state = hash(&state.to_le_bytes());
        state as usize % bound
    };
    for _ in 0..20_000 {
        let mut bytes = SAMPLES[below(SAMPLES.len())].as_bytes().to_vec();
        for _ in 0..=below(4) {
            let start = below(bytes.len() + 1);
            let end = (start + below(4) * below(4)).min(bytes.len());
            bytes.splice(
                start..end,
                SPLINTERS[below(SPLINTERS.len())].bytes().take(below(16)),
            );
        }
        let spec = parse(
            &bytes,
            &Origin {
                dialect: Dialect::ALL[below(Dialect::ALL.len())],
                below: "sub/x.md",
            },
        );
        let lines = 1..=bytes.iter().filter(|byte| b"\r\n".contains(byte)).count() + 1;
        let text = String::from_utf8_lossy(&bytes);
        assert!(
            !spec.id.is_empty()
                && spec
                    .problems
                    .iter()
                    .all(|problem| lines.contains(&problem.line)),
            "{text:?}"
        );
        assert!(
            spec.status != Status::Unknown || !spec.problems.is_empty(),
            "{text:?}"
        );
        readable += usize::from(spec.status != Status::Unknown);
    }
    assert!(
        readable > 2000,
        "the mutations are too harsh to reach the mapping of fields: {readable}"
    );
}
