use crate::hash::hash;
use crate::registry::origin::Origin;
use crate::registry::spec::Status;
use crate::tools::specs::Dialect;

const SAMPLES: [&str; 5] = [
    "---\n- name: a\n  agent_card_url: u\n- name: b\n\tkey: *x\n---\n",
    "name = 'd'\n[meta]\ndescription = \"\"\"\né\"\"\"\n[capabilities]\na = [1, {b = true}]\n",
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
    let mut state = 1_u64;
    let mut below = |bound: usize| {
        state = hash(&state.to_le_bytes());
        state as usize % bound
    };
    let dialects: Vec<_> = Dialect::all().collect();
    let mut readable = 0;
    for _ in 0..20_000 {
        let sample = SAMPLES[below(SAMPLES.len())];
        let mut bytes = sample.as_bytes().to_vec();
        for _ in 0..=below(4) {
            let start = below(bytes.len() + 1);
            let end = (start + below(4) * below(4)).min(bytes.len());
            let splinter = SPLINTERS[below(SPLINTERS.len())];
            bytes.splice(start..end, splinter.bytes().take(below(16)));
        }
        let is_toml = sample.starts_with("name =");
        let origin = Origin {
            below: if is_toml { "sub/x.toml" } else { "sub/x.md" }.into(),
            ..Origin::new(dialects[below(dialects.len())])
        };
        let lines = 1..=bytes.iter().filter(|byte| b"\r\n".contains(byte)).count() + 1;
        let text = String::from_utf8_lossy(&bytes);
        let parsed = super::file(&bytes, &origin, &[], false);
        assert!(!parsed.is_empty(), "{text:?}");
        for super::Parsed { spec, .. } in parsed {
            assert!(!spec.id.is_empty(), "{text:?}");
            for problem in &spec.problems {
                assert!(lines.contains(&problem.line), "{text:?}");
            }
            if spec.status == Status::Unknown || spec.loads == Some(false) {
                assert!(!spec.problems.is_empty(), "{text:?}");
            }
            readable += usize::from(spec.status != Status::Unknown);
        }
    }
    assert!(
        readable > 2000,
        "the mutations are too harsh to reach the mapping of fields: {readable}"
    );
}
