//! Where specs come from: settings files, skills, plugins, subfolders and the user's home.

use serde_json::{Value, json};

use crate::fixture::*;
use crate::specs::entry;

fn ids(folder: &Folder, flags: &str) -> Value {
    each(&folder.json(&format!("registry list {flags}")), "id")
}

#[test]
fn ids_are_those_of_the_tools_and_the_old_ones_still_resolve() {
    let world = World::new();
    let web = world.folder("web");
    web.write(".opencode/agent/core/coder.md", spec_text("OpenCoder", ""));
    for path in ["twin", "a/b/twin", "a/single"] {
        web.write(
            &format!(".github/agents/{path}.agent.md"),
            spec_text("N", ""),
        );
    }
    assert_eq!(
        ids(&web, ""),
        json!(["OpenCoder", "a--b--twin", "single", "twin"])
    );
    assert_eq!(web.json("registry show core/coder")["id"], "OpenCoder");
    assert_eq!(web.json("registry show a--single")["id"], "single");
    assert_eq!(web.tala("registry check --strict").clean(), "");
}

#[test]
fn aiad_is_also_read_from_toml_and_from_any_label_with_yaml() {
    let toml = "[meta]\nname = 'n'\ncategory = 'c'\n[capabilities]\na = true\nb = false\n";
    let from_toml = entry(".aiad/agents/x.toml", toml);
    assert_eq!(from_toml["id"], "n");
    assert_eq!(from_toml["domains"], json!(["c"]));
    assert_eq!(from_toml["capabilities"], json!(["a"]));
    let fenced = "# T\n```agent yaml\nagent-spec:\n  id: n\n```\n";
    assert_eq!(entry(".aiad/agents/x.md", fenced)["id"], "n");
}

#[test]
fn one_file_may_hold_several_entries() {
    let world = World::new();
    let web = world.folder("web");
    let list = "---\n- {name: a, agent_card_url: u}\n- {name: b, agent_card_url: v}\n---\n";
    web.write(".gemini/agents/far.md", list);
    let entries = web.json("registry list");
    assert_eq!(each(&entries, "id"), json!(["a", "b"]));
    assert_eq!(each(&entries, "loads"), json!([true, true]));
    web.tala("registry show .gemini/agents/far.md")
        .fails(2, "pick one of a, b");
}

#[test]
fn an_opencode_file_is_laid_over_the_settings_with_its_id() {
    let world = World::new();
    let web = world.folder("web");
    let under = json!({"description": "Under", "model": "m", "tools": {"bash": false}});
    let agents = json!({"both": under, "build": {"model": "m"}});
    web.write("opencode.json", json!({"agent": agents}).to_string());
    let nearer = json!({"agent": {"both": {"model": "n"}}});
    web.write(".opencode/opencode.jsonc", nearer.to_string());
    web.write(
        ".opencode/agents/f.md",
        spec_text("both", "tools: {write: false}"),
    );
    assert_eq!(ids(&web, ""), json!(["both", "build"]));
    let both = web.json("registry show both");
    assert_eq!(both["description"], "The both agent.");
    assert_eq!(both["metadata"]["model"], "n");
    assert_eq!(both["denied_tools"], json!(["write", "bash"]));
    assert_eq!(both["provenance"]["path"], ".opencode/agents/f.md");
    let also = json!([".opencode/opencode.jsonc", "opencode.json"]);
    assert_eq!(both["provenance"]["also"], also);
    assert_eq!(web.tala("registry check --strict").clean(), "");
}

#[test]
fn codex_roles_are_joined_with_their_files() {
    let world = World::new();
    let web = world.folder("web");
    let mut config = String::from("[agents]\nmax_threads = 2\n");
    for (role, file) in [("near", "agents/a"), ("far", "./roles/b"), ("lost", "c")] {
        config += &format!("[agents.{role}]\ndescription = 'D'\nconfig_file = '{file}.toml'\n");
    }
    web.write(
        ".codex/config.toml",
        config + "[agents.plain]\ndescription = 'D'\n",
    );
    web.write(".codex/agents/a.toml", "model = 'm'");
    web.write(".codex/roles/b.toml", "developer_instructions = 'Look.'");
    let entries = web.json("registry list");
    assert_eq!(
        each(&entries, "id"),
        json!(["far", "lost", "near", "plain"])
    );
    assert_eq!(each(&entries, "loads"), json!([true, false, true, true]));
    assert_eq!(each(&entries, "description"), json!(vec!["D"; 4]));
    assert_eq!(entries[0]["provenance"]["path"], ".codex/roles/b.toml");

    let role = |n| format!("[agents.r{n}]\nconfig_file = 'agents/a.toml'\n");
    web.write(".codex/config.toml", (0..33).map(role).collect::<String>());
    assert_eq!(
        each(&web.json("registry list"), "problems/0/code"),
        json!(["limit"])
    );
}

#[test]
fn skills_are_listed_on_request_and_clash_with_nothing() {
    let world = World::new();
    let web = world.folder("web");
    web.spec("deploy", "dependencies: [\"skill:deploy\"]");
    let skill = spec_text("deploy", "allowed-tools: Read Grep\ndependencies: python");
    web.write(".agents/skills/deploy/SKILL.md", &skill);
    web.write(".agents/skills/deploy/examples/a/SKILL.md", "Material.");
    web.write(".agents/skills/deploy/notes.md", "Material.");
    web.write(".claude/skills/deploy/SKILL.md", &skill);
    web.link(".github/skills/deploy", "../../.agents/skills/deploy");
    web.write(
        ".codex/skills/nameless/SKILL.md",
        "---\ndescription: d\n---\n",
    );
    assert_eq!(ids(&web, ""), json!(["deploy"]));
    let skills = web.json("registry list --kind skill");
    assert_eq!(each(&skills, "id"), json!(["deploy", "deploy", "nameless"]));
    assert_eq!(skills[0]["tools"], json!(["Read", "Grep"]));
    assert_eq!(web.json("registry list --dialect skill"), skills);
    assert_eq!(web.json("registry summary --kind all")["total"], 4);
    assert_eq!(web.json("registry show deploy")["kind"], "agent");
    assert_eq!(web.json("registry show skill:deploy")["kind"], "skill");
    assert_eq!(
        each(&web.json("registry graph")["nodes"], "id"),
        json!(["deploy"])
    );
    assert_eq!(web.tala("registry check --kind all --strict").clean(), "");
    web.tala("registry list --kind tool")
        .fails(2, "not one of agent, skill, all");
}

#[test]
fn a_marketplace_that_hides_a_plugin_by_a_slip_is_unknown() {
    let world = World::new();
    let web = world.folder("web");
    web.write("kit/skills/s/SKILL.md", spec_text("s", ""));
    let with_source = |source| json!({"plugins": [{"name": "kit", "source": source}]}).to_string();
    for (text, cause) in [
        (String::new(), "no list of `plugins`"),
        (json!({"plugin": []}).to_string(), "no list of `plugins`"),
        (
            with_source(json!("./kitt")),
            "has no folder at its `source`",
        ),
        (
            with_source(json!({"source": "local", "dir": "./kit"})),
            "`source` names no folder",
        ),
        (with_source(json!(null)), "`source` names no folder"),
        (
            with_source(json!({"source": "Local", "path": "./kit"})),
            "`source` names no folder",
        ),
    ] {
        web.write(".agents/plugins/marketplace.json", &text);
        assert_eq!(
            each(&web.json("registry list"), "status"),
            json!(["unknown"]),
            "{text}"
        );
        let checked = web.tala("registry check");
        assert!(
            checked.code == 1 && checked.out.contains(cause),
            "{text}: {checked:?}"
        );
    }
}

#[test]
fn a_marketplace_lists_its_plugins_as_the_projects() {
    let world = World::new();
    let web = world.folder("web");
    let plugins = json!([
        {"name": "one", "source": "./plugins/one"},
        {"name": "two", "source": "./", "agents": ["./loose/b.md"], "skills": ["./loose/t"]},
        {"name": "out", "source": "../outside"},
        {"name": "far", "source": {"source": "github", "repo": "a/b"}},
    ]);
    web.write(
        ".claude-plugin/marketplace.json",
        json!({"plugins": plugins}).to_string(),
    );
    web.write(
        "plugins/one/agents/deep/a.md",
        spec_text("a", "handoffs: [b]"),
    );
    web.write("plugins/one/skills/s/SKILL.md", spec_text("s", ""));
    web.write("loose/b.md", "---\ndescription: No name.\n---\n");
    web.write("loose/t/SKILL.md", "---\ndescription: No name.\n---\n");
    world
        .folder("outside")
        .write("agents/c.md", spec_text("c", ""));
    assert_eq!(
        ids(&web, "--kind all"),
        json!(["one:a", "one:s", "two:b", "two:t"])
    );
    assert_eq!(
        each(&web.json("registry list"), "loads"),
        json!([true, true])
    );
    assert_eq!(web.json("registry show one:deep:a")["scope"], "project");
    assert_eq!(web.tala("registry check --strict").clean(), "");

    web.write("plugins/one/.claude-plugin/plugin.json", "{\n\"name\": }");
    let out = web.tala("registry check").fails(1, "").out;
    assert!(out.contains("plugin.json:2: error: invalid JSON"), "{out}");
    web.write("plugins/one/.claude-plugin/plugin.json", "{}");
    let problems = web.tala("registry check --json").json();
    assert_eq!(each(&problems, "code"), json!(["missing_name"]));
}

#[test]
fn the_plugins_of_cursor_and_codex_are_read_once_each() {
    let world = World::new();
    let web = world.folder("web");
    let market = |path, plugins: Value| web.write(path, json!({"plugins": plugins}).to_string());
    market(
        ".cursor-plugin/marketplace.json",
        json!([{"name": "kit", "source": "kit"}, {"name": "both", "source": "more/both"}]),
    );
    let listing = |name: &str| json!({"name": name, "source": {"source": "local", "path": format!("./more/{name}")}});
    market(
        ".agents/plugins/marketplace.json",
        json!([
            listing("draw"),
            listing("both"),
            {"name": "far", "source": {"source": "git-subdir", "url": "a/b", "path": "./more/far"}},
        ]),
    );
    for (folder, tools) in [
        ("kit", "cursor"),
        ("more/both", "cursor codex"),
        ("more/draw", "codex"),
        ("more/far", "codex"),
    ] {
        let manifest = json!({"name": folder.rsplit('/').next(), "skills": "./skills/"});
        for tool in tools.split(' ') {
            web.write(
                &format!("{folder}/.{tool}-plugin/plugin.json"),
                manifest.to_string(),
            );
        }
        web.write(&format!("{folder}/skills/s/SKILL.md"), spec_text("s", ""));
        web.write(&format!("{folder}/agents/a.md"), spec_text("a", ""));
    }
    web.write("more/draw/agents/plain.md", "You review designs.\n");
    web.write("more/draw/agents/openai.yaml", "interface: {}\n");
    assert_eq!(
        ids(&web, "--kind skill"),
        json!(["both:s", "draw:s", "kit:s"])
    );
    let agents = web.json("registry list");
    assert_eq!(
        each(&agents, "id"),
        json!(["both:a", "draw:a", "draw:plain", "kit:a"])
    );
    assert_eq!(
        each(&agents, "dialect"),
        json!(["cursor", "codex", "codex", "cursor"])
    );
    let problems = web.json("registry check");
    assert_eq!(
        each(&problems, "path"),
        json!(["more/draw/agents/plain.md"])
    );
    assert_eq!(
        ids(&world.folder("web/more/far"), "--kind skill"),
        json!(["far:s"])
    );
}

/// Installs a plugin with one agent for each name, with these further keys.
fn install(home: &Folder, plugins: &[(&str, Value)]) {
    let mut installed = json!({});
    for (name, keys) in plugins {
        home.write(&format!("cache/{name}/agents/a.md"), spec_text("a", ""));
        let mut install = keys.clone();
        install["installPath"] = json!(home.path.join("cache").join(name));
        installed[format!("{name}@market")] = json!([install]);
    }
    let file = json!({"version": 2, "plugins": installed});
    home.write(".claude/plugins/installed_plugins.json", file.to_string());
}

#[test]
fn the_users_specs_and_enabled_plugins_have_scopes_of_their_own() {
    let world = World::new();
    let web = world.project("web");
    let home = web.home();
    web.spec("ours", "");
    home.spec("mine", "");
    home.write(
        ".config/opencode/opencode.json",
        r#"{"agent": {"open": {}}}"#,
    );
    home.write(".agents/skills/knack/SKILL.md", spec_text("knack", ""));
    let here = json!({"scope": "project", "projectPath": web.path});
    let there = json!({"scope": "project", "projectPath": world.root});
    let user = json!({"scope": "user"});
    install(
        &home,
        &[
            ("on", user.clone()),
            ("off", user),
            ("here", here),
            ("there", there),
        ],
    );
    let enabled = json!({"on@market": true, "off@market": true, "there@market": true});
    home.write(
        ".claude/settings.json",
        json!({"enabledPlugins": enabled}).to_string(),
    );
    let enabled = json!({"off@market": false, "here@market": true});
    web.write(
        ".claude/settings.local.json",
        json!({"enabledPlugins": enabled}).to_string(),
    );

    assert_eq!(ids(&web, ""), json!(["ours"]));
    assert_eq!(
        ids(&web, "--scope user --kind all"),
        json!(["knack", "mine", "open"])
    );
    assert_eq!(ids(&home, "--scope user"), json!(["mine", "open"]));
    assert_eq!(ids(&web, "--scope plugin"), json!(["here:a", "on:a"]));
    let path = &web.json("registry show mine --scope all")["provenance"]["path"];
    assert_eq!(*path, json!(home.path.join(".claude/agents/mine.md")));
    let mut moved = web.command("registry list --scope user --dialect claude --json");
    world
        .folder("moved")
        .write("agents/b.md", spec_text("b", ""));
    moved.env("CLAUDE_CONFIG_DIR", world.root.join("moved"));
    assert_eq!(each(&moved.run().ok().json(), "id"), json!(["b"]));

    let names = ["mine", "on:a", "Explore", "stranger"];
    let _agents = names.map(|id| web.command(&format!("run {id} -- cat")).begin());
    until("all run", || {
        web.json("ps").as_array().unwrap().len() == names.len()
    });
    assert_eq!(ids(&web, "--status orphaned"), json!(["stranger"]));
}

#[test]
fn the_nearest_spec_wins_unless_the_tool_prefers_the_users() {
    let world = World::new();
    let web = world.project("web");
    let package = world.folder("web/package");
    let deep = world.folder("web/package/src");
    web.spec("a", "");
    package.spec("a", "");
    package.spec("b", "");
    web.home().spec("a", "");
    assert_eq!(ids(&web, ""), json!(["a"]));
    let entries = deep.json("registry list");
    assert_eq!(each(&entries, "loads"), json!([false, true, true]));
    assert_eq!(entries[0]["overridden_by"], "package/.claude/agents/a.md");
    assert_eq!(deep.json("registry show a --scope all"), entries[1]);
    assert_eq!(deep.tala("registry check --strict").clean(), "");

    web.write(".gemini/agents/g.md", spec_text("g", ""));
    web.home().write(".gemini/agents/g.md", spec_text("g", ""));
    assert_eq!(web.json("registry show g")["loads"], false);
    assert_eq!(web.json("registry show g --scope all")["scope"], "user");
}

#[test]
fn outside_a_project_the_top_is_that_of_the_repository() {
    let world = World::new();
    let top = world.folder("top");
    top.spec("a", "");
    let package = world.folder("top/package");
    package.spec("b", "");
    assert_eq!(ids(&package, ""), json!(["b"]));
    top.git("init");
    let paths = each(&package.json("registry list"), "provenance/path");
    assert_eq!(
        paths,
        json!(["../.claude/agents/a.md", ".claude/agents/b.md"])
    );
}

#[test]
fn checking_a_file_reports_the_id_that_it_takes_from_another() {
    let world = World::new();
    let api = world.project("api");
    api.spec("base", "");
    api.write(".claude/agents/a.md", spec_text("base", ""));
    let report = api
        .tala("registry check .claude/agents/a.md")
        .fails(1, "")
        .out;
    assert!(
        report.contains("`base` is taken by .claude/agents/a.md"),
        "{report}"
    );
}

#[test]
fn an_agent_that_is_defined_where_it_works_is_no_orphan_and_is_found() {
    let world = World::new();
    let api = world.project("api");
    let package = world.folder("api/package");
    api.spec("top", "");
    package.spec("planner", "capabilities: [terraform]");
    let _agent = package.stand_in("claude --agent planner");
    api.tala("registry check --strict").clean();
    let found = world
        .folder("elsewhere")
        .json("find --running --root ../api terraform");
    assert_eq!(each(&found, "id"), json!(["planner"]));
}
