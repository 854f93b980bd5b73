//! A message reaches the one agent that it is for, and the answer reaches the one that asked.

use serde_json::{Value, json};

use crate::fixture::*;

pub fn unread(project: &Folder, flags: &str) -> Value {
    each(
        &project
            .tala(&format!("wait --timeout 0 --json {flags}"))
            .json(),
        "content",
    )
}

/// Runs the command that `wait` shows for each unread message, with `text` as the answer.
fn answer_all(project: &Folder, flags: &str, text: &str) {
    let shown = project.tala(&format!("wait --timeout 0 {flags}")).out;
    for command in shown
        .lines()
        .filter_map(|line| line.strip_prefix("Reply: "))
    {
        project.sh(&command.replace("TEXT", text)).ok();
    }
}

#[test]
fn one_send_asks_five_agents_in_five_worktrees() {
    let world = World::new();
    let api = world.repository("api", true);
    let paths = [
        "../api-0",
        "../api.worktrees/1",
        ".claude/worktrees/2",
        ".worktrees/3",
        "../../home/far/api",
    ];
    let mut question = api.command("send --wait --json status?");
    let mut agents = Vec::new();
    for (n, path) in paths.iter().enumerate() {
        let worktree = world.worktree(&api, path, &format!("b{n}"));
        let script =
            format!("eval \"$(tala wait | sed -n 's/^Reply: //p' | sed s/TEXT/answer-{n}/)\"");
        agents.push(worktree.command("run worker sh -c").arg(script).begin());
        question.args(["--to", &format!("worker@api:b{n}")]);
    }
    let answers = question.run().ok().json();
    assert_eq!(
        each(&answers, "reply/content"),
        json!(["answer-0", "answer-1", "answer-2", "answer-3", "answer-4"])
    );
    assert_eq!(
        each(&answers, "reply/reply_to"),
        each(&answers, "message/id")
    );
    assert_eq!(
        [&answers[2]["to"], &answers[2]["reply"]["from"]],
        ["worker@api:b2", "worker@api:2"]
    );
    assert_eq!(unread(&api, ""), json!([]));
}

#[test]
fn a_checkout_and_its_worktrees_are_different_agents() {
    let world = World::new();
    let api = world.repository("api", true);
    let web = world.project("web");
    let one = world.worktree(&api, "../one", "b1");
    let two = world.worktree(&api, "../two", "b2");
    api.tala("send --to api:one hello").clean();
    assert_eq!(unread(&one, ""), json!(["hello"]));

    one.tala("send --to web first").clean();
    two.tala("send --to web second").clean();
    let questions = web.json("wait");
    assert_eq!(each(&questions, "from"), json!(["api:one", "api:two"]));
    web.tala("send --reply-to 2 for-two").clean();
    web.tala("send --reply-to 1 for-one").clean();
    assert_eq!(
        [unread(&one, ""), unread(&two, ""), unread(&api, "")],
        [json!(["for-one"]), json!(["for-two"]), json!([])]
    );
}

#[test]
fn namesakes_in_two_projects_hear_each_other() {
    let world = World::new();
    let api = world.project("api");
    let web = world.project("web");
    api.spec("reviewer", "");
    web.tala("send --to api --as reviewer hello").clean();
    assert_eq!(
        api.json("registry show reviewer")["health"]["state"],
        "offline"
    );
    let received = &api.json("wait --as reviewer")[0];
    assert_eq!(
        [&received["sender"], &received["from"]],
        ["reviewer", "reviewer@web"]
    );
    assert_eq!([&received["to"], &received["reply_to"]], [&Value::Null; 2]);
}

#[test]
fn a_late_answer_does_not_end_the_next_question() {
    let world = World::new();
    let api = world.project("api");
    let web = world.project("web");
    web.tala("send --to dba@api --wait --timeout 0 ready?")
        .fails(3, "no reply");
    let asking = web.command("send --to dba@api --wait --json drop?").begin();
    until("both are there", || {
        api.json("list")[0]["message_count"] == 2
    });
    api.tala("send --as dba --reply-to 1 yes").ok();
    api.tala("send --as bystander -s web maybe").ok();
    api.tala("send --as dba -s web --to bystander@. psst").ok();
    api.tala("send --as dba --reply-to 2 no").ok();
    assert_eq!(asking.finish().ok().json()["content"], "no");
    assert_eq!(unread(&web, ""), json!(["yes", "maybe"]));
}

#[test]
fn three_that_answer_everything_make_three_answers() {
    let world = World::new();
    let api = world.project("api");
    let web = world.project("web");
    web.tala("send --to api question").clean();
    for name in ["a", "b", "c", "a", "b", "c"] {
        answer_all(&api, &format!("--as {name}"), name);
    }
    assert_eq!(unread(&web, ""), json!(["a", "b", "c"]));
    web.tala("send --to b@api private")
        .warns("b@api: not running");
    assert_eq!(
        [
            unread(&api, "--as a"),
            unread(&api, ""),
            unread(&api, "--as b")
        ],
        [json!([]), json!(["question"]), json!(["private"])]
    );
    assert_eq!(
        each(&api.json("history -s web"), "to"),
        json!([null, "web", "web", "web", "b@api"])
    );
}

#[test]
fn several_addresses_each_get_it_once_or_nobody_does() {
    let world = World::new();
    let [a, b, c] = ["a", "b", "c"].map(|name| world.project(name));
    a.tala("send --to b --to nowhere lost")
        .fails(2, "nowhere: no project");
    assert!(!b.path.join(".tala/state").exists());
    let sent = a.json("send --to b --to x@c --to ../b --to x@b --to y@c hi");
    assert_eq!(each(&sent, "message/id"), json!([1, 1, 1, 1, 2]));
    for (project, name) in [(&b, "x"), (&c, "x"), (&c, "y")] {
        assert_eq!(unread(project, &format!("--as {name}")), json!(["hi"]));
    }
    c.tala("close a").ok();
    a.tala("send --to b --to c lost").fails(2, "closed");
    assert_eq!(b.json("list")[0]["message_count"], 1);

    let asking = a
        .command("send --to b --to c -s q --wait --timeout 2s --json well?")
        .begin();
    let id = &b.json("wait -s q")[0]["id"];
    b.tala(&format!("send --reply-to {id} fine")).ok();
    let replies = asking.finish().fails(3, "no reply from c").json();
    assert_eq!(each(&replies, "reply/content"), json!(["fine", null]));
}

#[test]
fn agents_stay_themselves_through_a_rename_and_a_move() {
    let world = World::new();
    let api = world.project("api");
    let web = world.project("web");
    api.tala("send --to web old").ok();
    assert_eq!(unread(&web, ""), json!(["old"]));
    web.tala("send --to api question").ok();
    web.configure(json!({"name": "site"}));
    assert_eq!(unread(&web, ""), json!([]));

    api.sh("tala stop && tala -C ../web stop && mv ../web ../site && mv ../api ../api2")
        .ok();
    let api = world.folder("api2");
    let question = &api.json("wait")[0];
    assert_eq!(question["from"], "site");
    let reply = format!("send --reply-to {}", question["id"]);
    api.tala(&format!("{reply} answer")).ok();
    api.tala("stop").ok();
    assert_eq!(unread(&world.folder("site"), ""), json!(["answer"]));

    // A copy is another agent.
    api.tala(&format!("{reply} more")).ok();
    world.folder("site").sh("tala stop && cp -a . ../copy").ok();
    assert_eq!(
        [
            unread(&world.folder("copy"), ""),
            unread(&world.folder("site"), "")
        ],
        [json!([]), json!(["more"])]
    );
}

#[test]
fn wait_starts_only_the_daemons_that_have_something_for_it() {
    let world = World::new();
    let [me, quiet, busy, chatty] =
        ["me", "quiet", "busy", "chatty"].map(|name| world.project(name));
    me.tala("send --to quiet --to busy --to chatty hi").ok();
    busy.tala("send --reply-to 1 answer").ok();
    // A journal that is too long to replay for each look.
    chatty
        .command("send -s other")
        .feed("x".repeat(500_000))
        .ok();
    for project in [&quiet, &busy, &chatty] {
        project.tala("stop").ok();
    }
    assert_eq!(me.tala("status --json").json()["unread"], 1);
    assert_eq!(unread(&me, ""), json!(["answer"]));
    assert!(!quiet.is_running() && !chatty.is_running());

    // A summary that is stale or damaged is passed over.
    let stale = chatty.read(".tala/state/summary.json");
    chatty.tala("send --reply-to 1 later").ok();
    assert_eq!(me.tala("status --json").json()["unread"], 1);
    chatty.kill();
    for summary in [&stale, "{"] {
        chatty.write(".tala/state/summary.json", summary);
        assert_eq!(me.tala("status --json").json()["unread"], 1);
    }
}

#[test]
fn addresses_resolve_or_say_what_would() {
    let world = World::new();
    let api = world.repository("api", true);
    let web = world.project("web");
    let fix = world.worktree(&api, "../api-fix", "fix/login");
    let _dba = fix.stand_in("claude --agent dba");
    let project_of = |address: &str| {
        let sent = web.tala(&format!("send --to {address} hi")).ok().out;
        sent.trim_end()
            .split_once(" of ")
            .unwrap()
            .1
            .replace(world.root.to_str().unwrap(), "")
    };
    for (address, expected) in [
        ("api", "/api"),
        ("api:main", "/api"),
        ("api:fix/login", "/api-fix"),
        ("api-fix", "/api-fix"),
        ("dba@../api", "/api, for dba@api"),
        ("kit:x@api:api-fix", "/api-fix, for kit:x@api:api-fix"),
    ] {
        assert_eq!(project_of(address), expected, "{address}");
    }
    web.tala("send --to other@api-fix hi")
        .warns("running there now: dba@api:api-fix");
    web.tala("send --to api:nope hi")
        .fails(2, "there is api, api:api-fix");
    web.tala("send --to x@wbe hi").fails(2, "did you mean web?");
    web.tala("send --to web@. hi").warns("that is the sender");
    world.project("clone").configure(json!({"name": "api"}));
    web.tala("send --to dba@api hi")
        .fails(2, "or in short: dba@clone");
    web.tala("close --as  x").fails(2, "NAME is missing");
    web.command("close general --as")
        .arg("")
        .run()
        .fails(2, "--as: must not be empty");
}

#[test]
#[cfg(target_os = "linux")]
fn a_namesake_that_runs_far_away_changes_no_address() {
    let worlds = [World::new(), World::new()];
    for world in &worlds {
        let twin = world.repository("twin", true);
        let fix = world.worktree(&twin, ".worktrees/fix", "b");
        twin.tala("start").ok();
        fix.tala("start").ok();
    }
    let web = worlds[0].project("web");
    for (address, path) in [("twin:main", "twin"), ("twin:fix", "twin/.worktrees/fix")] {
        let sent = web.tala(&format!("send --to {address} hi")).clean();
        let expected = format!(" of {}\n", worlds[0].root.join(path).display());
        assert!(sent.ends_with(&expected), "{sent}");
    }
    let far = worlds[1].root.join("twin:fix");
    let sent = web.tala(&format!("send --to {} hi", far.display())).clean();
    let expected = worlds[1].root.join("twin/.worktrees/fix");
    assert!(
        sent.ends_with(&format!(" of {}\n", expected.display())),
        "{sent}"
    );
    web.tala("send --to twin:nope hi")
        .fails(2, "there is twin, twin:fix\n");
}

#[test]
#[cfg(target_os = "linux")]
fn a_running_agent_is_reached_by_its_name_and_reads_under_it() {
    let world = World::new();
    let web = world.project("web");
    // Other tests' agents are on this machine too.
    let name = format!("dba-{}", std::process::id());
    let mut agent = world
        .project("x/y/far")
        .stand_in(&format!("claude --agent {name}"));
    assert_eq!(
        web.json(&format!("send --to {name} hi"))["to"],
        format!("{name}@far")
    );
    assert_eq!(
        each(&agent.sh("tala wait --json").ok().json(), "content"),
        json!(["hi"])
    );
}

#[test]
fn completion_offers_addresses_and_sessions() {
    let world = World::new();
    let api = world.repository("api-of-completion", true);
    world.worktree(&api, "../fix", "b");
    api.tala("send -s $(owned) hi").ok();
    api.tala("stop").ok();
    let complete = |line: &str, words: &str, current: &str| {
        let script = format!(
            r#"eval "$(tala completions bash)"; COMP_LINE='{line}'; COMP_POINT=${{#COMP_LINE}}
            COMP_WORDS=({words}); COMP_CWORD=$((${{#COMP_WORDS[@]}} - 1)); _tala tala '{current}'; echo "${{COMPREPLY[*]}}""#
        );
        api.program("bash").args(["-c", &script]).run().clean()
    };
    assert_eq!(
        complete(
            "tala send --to api-of-completion:f",
            "tala send --to api-of-completion : f",
            "f"
        ),
        "fix\n"
    );
    assert_eq!(
        complete("tala history -s ", "tala history -s ''", ""),
        "\\$\\(owned\\)\n"
    );
    world.folder("fix").tala("send -s in-fix hi").ok();
    for (line, words) in [
        ("tala -C ../fix send -s ", "tala -C ../fix send -s ''"),
        (
            "tala send --to=api-of-completion:fix -s ",
            "tala send --to = api-of-completion : fix -s ''",
        ),
    ] {
        assert_eq!(complete(line, words, ""), "in-fix\n", "{line}");
    }
    assert!(!api.is_running());
}

#[test]
fn the_routes_take_addresses_and_replies() {
    let world = World::new();
    let api = world.project("api");
    api.tala("send --as ann question").ok();
    let post = |body: Value| api.call("POST /api/sessions/sess_1/messages", body);
    let reply = post(json!({"sender": "ci", "content": "yes", "reply_to": 1})).json();
    assert_eq!([&reply["from"], &reply["to"]], ["ci", "ann@api"]);
    assert_eq!(api.get("/api/messages/2"), reply);
    assert_eq!(api.call("GET /api/unread/count", Value::Null).status, 400);
    assert_eq!(
        post(json!({"sender": "ci", "content": "hi", "to": "bob"})).status,
        201
    );
    assert_eq!(
        post(json!({"sender": "ci", "content": "hi", "reply_to": 9})).status,
        404
    );
    assert_eq!(
        post(json!({"sender": "ci", "content": "hi", "reply_to": 1, "to": "bob"})).status,
        409
    );
    assert_eq!(
        each(&api.get("/api/unread?reader=bob"), "id"),
        json!([1, 3])
    );
    assert_eq!(
        api.call(
            "POST /api/read",
            json!({"reader": "bob", "checkout": ".", "ids": [1]})
        )
        .status,
        200
    );
    assert_eq!(
        api.get("/api/unread/count?reader=bob&checkout=."),
        json!({"count": 1, "notes": 0, "stale": 0, "owes": 0, "awaits": 0, "has_stake": false})
    );
    assert_eq!(
        api.call("POST /api/prune", json!({"messages": [3]})).json()["messages"],
        1
    );
    assert_eq!(api.call("POST /api/prune", json!({})).status, 400);
}

#[test]
#[cfg(target_os = "linux")]
fn a_backlog_is_streamed_in_little_memory() {
    let world = World::new();
    let web = world.project("web");
    for _ in 0..40 {
        web.command("send --as ann").feed("x".repeat(1 << 20)).ok();
    }
    let size = web
        .sh("ulimit -d 32768 && tala wait --json | wc -c")
        .clean();
    assert!(size.trim().parse::<usize>().unwrap() > 40 << 20);
    assert_eq!(unread(&web, ""), json!([]));
}

#[test]
fn a_reply_to_a_removed_worktree_warns() {
    let world = World::new();
    let api = world.repository("api", true);
    let web = world.project("web");
    let fix = world.worktree(&api, "../fix", "b");
    fix.tala("send --to web question").ok();
    api.git("worktree remove --force ../fix");
    web.tala("send --reply-to 1 answer")
        .warns("api:fix: its checkout is gone");
}

#[test]
fn writing_in_a_session_brings_none_of_its_past() {
    let world = World::new();
    let [api, web] = ["api", "web"].map(|name| world.project(name));
    web.tala("send --to api hello").ok();
    api.tala("send earlier").ok();
    web.tala("send --to api -s general joining").ok();
    api.tala("send later").ok();
    assert_eq!(unread(&web, ""), json!(["later"]));
}

#[test]
fn too_many_addresses_are_refused_before_any_is_looked_for() {
    let world = World::new();
    let api = world.project("api");
    let flags = "--to nowhere ".repeat(10_000);
    api.tala(&format!("send {flags} hi"))
        .fails(2, "the limit of 1000 times");
}
