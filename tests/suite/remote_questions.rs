//! Notes, failures, cancels and stalls, where the question is to another machine.

use serde_json::json;

use crate::fixture::*;
use crate::questions::get_question;
use crate::remote_mail::pair;
use crate::waking::go_idle;

#[test]
fn every_kind_of_reply_crosses_both_ways() {
    let pair = pair("forge");
    let (web, api) = (&pair.web, &pair.api);
    let asking = web
        .command("send --to builder::dba@forge --wait --json task")
        .begin();
    let question = pair.received();
    api.tala("send --as qa --reply-to 1 done")
        .warns("does not close it");
    pair.answer(&question, "--note begun").clean();
    pair.answer(&question, "--ask which?").ok();
    let asked = asking
        .finish()
        .fails(3, "):\nbegun\n")
        .fails(3, r#""code":"asked""#)
        .json();
    let reply = format!("send --reply-to {}", asked["ref"].as_str().unwrap());
    assert_eq!(
        web.json(&format!("{reply} --note thinking"))["kind"],
        "note"
    );
    assert_eq!(web.json(&format!("{reply} this"))["kind"], "answer");
    assert_eq!(
        api.json("wait --as dba --replies -q")[0]["reply"]["content"],
        "this"
    );

    pair.answer(&question, "--fail cannot").ok();
    let gathered = web
        .tala("wait --replies --json")
        .fails(1, r#""code":"failed""#)
        .json();
    assert_eq!(
        [
            &gathered[0]["reply"]["content"],
            &gathered[0]["notes"][0]["content"]
        ],
        ["cannot", "begun"]
    );

    let sent = web.json("send --to builder::dba@forge --ask another");
    let cancel = format!("send --cancel --reply-to {}", sent["ref"].as_str().unwrap());
    web.tala(&format!("{cancel} --as other"))
        .fails(2, "nobody else can cancel it");
    web.tala(&cancel).clean();
    api.tala("wait --as dba --timeout 0").fails(3, "no message");
    assert_eq!(
        [web.json("questions"), api.json("questions")],
        [json!([]), json!([])]
    );
    pair.await_quiet();
}

#[test]
fn a_stall_there_wakes_the_asker_here_once() {
    let pair = pair("kiln");
    let (mut lead, mut worker) = (pair.web.working_claude(), pair.api.working_claude());
    lead.stand_in
        .sh("tala send --ask --to builder::claude@kiln task")
        .ok();
    go_idle(&pair.here, &mut lead, "Stop");
    let reply = get_question(&mut worker);
    worker.hook_with("StopFailure", json!({"error": "rate_limit"}));
    let wake = lead
        .stand_in
        .finish()
        .fails(2, "has stalled: builder::claude@kiln")
        .fails(2, "| rate limit");
    assert_eq!(
        lead.told("UserPromptSubmit", json!({"prompt": wake.err})),
        ""
    );
    for flags in ["", "--host builder", "--host all"] {
        let rows = pair.web.json(&format!("questions {flags}"));
        assert_eq!(
            json!([each(&rows, "to"), each(&rows, "reason")]),
            json!([["builder::claude@kiln"], ["rate limit"]])
        );
    }
    assert!(
        pair.web
            .tala("questions --host builder")
            .clean()
            .contains("  stalled  ")
    );

    worker.hook("UserPromptSubmit");
    until("it is at work again", || {
        pair.web.json("questions")[0]["status"] == "read"
    });
    assert_eq!(lead.hook("PostToolUse"), "");
    worker.stand_in.sh(&reply).ok();
    assert!(
        lead.stand_in
            .sh("tala wait --replies")
            .ok()
            .out
            .ends_with("RESULT\n")
    );
    pair.await_quiet();
}
