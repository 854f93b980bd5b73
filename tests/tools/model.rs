//! A scripted model behind the four APIs that the tools speak.
//!
//! It acts on what is new since its own last turn. `RUN(command)END` there makes it run the command,
//! and a message from tala with the word `ANSWER` or a reminder makes it reply by the command that it
//! is shown. With `REPLY words` it puts those in place of that command's text, and with `SULK` it
//! ignores every reminder.
//! `EDIT(path)END` makes it write that file with the tool's own call.
//! `DELEGATE_NOW` makes it start a subagent, which runs a command that needs permission.
//! `HANG_NOW` makes it wait until it is resumed, and `FAIL_NOW` makes the request fail. Otherwise
//! it says "done". It shows what reaches a model, not what a real one would do.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex, OnceLock};
use std::thread;

use serde_json::{Value, json};
use tiny_http::{Header, Request, Response, Server};

pub struct Model {
    pub url: String,
    log: Arc<Log>,
}

#[derive(Default)]
struct Log {
    heard: Mutex<Vec<Heard>>,
    is_resumed: OnceLock<()>,
}

struct Heard {
    /// The text that was new in the request.
    new: String,
    /// All of it, as JSON.
    whole: String,
}

/// A call of one of the tool's own tools.
struct Call {
    id: String,
    name: String,
    arguments: Value,
}

impl Model {
    pub fn start() -> Self {
        let server = Server::http("127.0.0.1:0").unwrap();
        let url = format!("http://{}", server.server_addr());
        let log = Arc::<Log>::default();
        let shared = Arc::clone(&log);
        thread::spawn(move || {
            for request in server.incoming_requests() {
                let log = Arc::clone(&shared);
                thread::spawn(move || serve(request, &log));
            }
        });
        Self { url, log }
    }

    pub fn resume(&self) {
        self.log.is_resumed.get_or_init(|| ());
    }

    /// The first request in which `text` was new.
    pub fn request_with(&self, text: &str) -> Option<String> {
        let heard = self.log.heard.lock().unwrap();
        let found = heard.iter().find(|it| it.new.contains(text));
        found.map(|it| it.new.clone())
    }

    /// Whether a request in which `text` was new also held the `earlier` one.
    pub fn remembers(&self, earlier: &str, text: &str) -> bool {
        let heard = self.log.heard.lock().unwrap();
        heard
            .iter()
            .any(|it| it.new.contains(text) && it.whole.contains(earlier))
    }
}

fn serve(mut request: Request, log: &Log) {
    let body: Value = serde_json::from_reader(request.as_reader()).unwrap_or_default();
    let new = new_text(&body);
    let call = call_for(&body, &new);
    // A turn that has failed is sent again with the next one.
    let last_word = |word: &str| new.rfind(word) > new.rfind("GO ON");
    let (hangs, fails) = (last_word("HANG_NOW"), last_word("FAIL_NOW"));
    let whole = body.to_string();
    log.heard.lock().unwrap().push(Heard { new, whole });
    if hangs {
        log.is_resumed.wait();
    } else if fails {
        let error = json!({"type": "error", "error": {"type": "invalid_request_error", "message": "refused"}});
        return drop(
            request.respond(Response::from_string(error.to_string()).with_status_code(400)),
        );
    }
    let path = request.url().split('?').next().unwrap_or_default();
    let events = match path.rsplit(['/', ':']).next().unwrap_or_default() {
        "messages" => anthropic(call),
        "responses" => openai_responses(call),
        "completions" => openai_chat(call),
        "streamGenerateContent" => vec![gemini(call, "done")],
        "generateContent" => {
            let verdict = gemini(None, r#"{"reasoning": "none", "next_speaker": "user"}"#);
            return respond(request, "application/json", verdict.to_string());
        }
        _ => return drop(request.respond(Response::empty(404))),
    };
    let mut stream = String::new();
    for event in events {
        if let Some(kind) = event["type"].as_str() {
            stream += &format!("event: {kind}\n");
        }
        stream += &format!("data: {event}\n\n");
    }
    respond(request, "text/event-stream", stream);
}

fn respond(request: Request, content_type: &str, body: String) {
    let header = Header::from_bytes("Content-Type", content_type).unwrap();
    let _ = request.respond(Response::from_string(body).with_header(header));
}

/// The system prompt, and every turn after the model's last.
fn new_text(body: &Value) -> String {
    let keys = ["messages", "input", "contents"];
    let turns = keys.iter().find_map(|key| body[key].as_array());
    let mut text = String::new();
    let mut system = String::new();
    for turn in turns.into_iter().flatten() {
        match turn["role"].as_str().or(turn["type"].as_str()) {
            Some("assistant" | "model" | "function_call" | "custom_tool_call") => text.clear(),
            Some("system") if body["system"].is_null() => gather(turn, &mut system),
            _ => gather(turn, &mut text),
        }
    }
    system + &text
}

fn gather(value: &Value, text: &mut String) {
    match value {
        Value::String(string) => *text += &format!("{string}\n"),
        Value::Array(values) => {
            for value in values {
                gather(value, text);
            }
        }
        Value::Object(values) => {
            for value in values.values() {
                gather(value, text);
            }
        }
        _ => {}
    }
}

fn command_in(new: &str, whole: &str) -> Option<String> {
    if let Some((_, rest)) = new.rsplit_once("To answer: ") {
        if whole.contains("| SULK") {
            return None;
        }
        let command: Vec<&str> = rest.split(' ').take(4).collect();
        return Some(command.join(" ") + " 'sorry, here it is'");
    }
    if let Some((_, rest)) = new.rsplit_once("RUN(") {
        return Some(rest.split_once(")END")?.0.into());
    }
    let (_, rest) = new
        .rsplit_once("| ANSWER ")
        .or(new.rsplit_once("| REPLY "))?;
    let (words, rest) = rest.split_once('\n')?;
    let (_, shown) = rest
        .split_once("an answer: ")
        .or(rest.split_once("finished: "))?;
    let command = Vec::from_iter(shown.split(' ').take(4)).join(" ");
    Some(match words.starts_with("--") {
        true => format!("{command} {words}"),
        false => format!("{command} '{}'", answer_to(words)),
    })
}

/// `ANSWER forever` is answered in kind.
fn answer_to(words: &str) -> String {
    match words {
        "forever" => "ANSWER forever".into(),
        _ => format!("re: {words}"),
    }
}

/// The first of the calls that would do what `new` asks, among those that the tool offers.
fn call_for(body: &Value, new: &str) -> Option<Call> {
    static CALLS: AtomicUsize = AtomicUsize::new(0);
    let calls = match new.rsplit_once("EDIT(") {
        Some((_, rest)) => edit_calls(rest.split_once(")END")?.0),
        None if new.contains("DELEGATE_NOW") => subagent_calls(),
        None => shell_calls(&command_in(new, &body.to_string())?),
    };
    let offered = body["tools"].to_string();
    let is_offered = |(name, _): &(&str, Value)| offered.contains(&format!(r#""name":"{name}""#));
    let (name, arguments) = calls.into_iter().find(is_offered)?;
    Some(Call {
        id: format!("call_{}", CALLS.fetch_add(1, Ordering::Relaxed)),
        name: name.into(),
        arguments,
    })
}

fn shell_calls(command: &str) -> Vec<(&'static str, Value)> {
    let described = json!({"command": command, "description": "a step"});
    let mut in_codex = json!({"cmd": command, "yield_time_ms": 30_000});
    if command == "touch delegated" {
        in_codex["sandbox_permissions"] = "require_escalated".into();
        in_codex["justification"] = "a test".into();
    }
    vec![
        ("Bash", described.clone()),
        ("bash", described),
        ("run_shell_command", json!({"command": command})),
        ("exec_command", in_codex),
    ]
}

fn subagent_calls() -> Vec<(&'static str, Value)> {
    let (prompt, general) = ("RUN(touch delegated)END", "general-purpose");
    let task = |kind| json!({"description": "a part", "prompt": prompt, "subagent_type": kind});
    let (mut in_background, mut in_foreground, mut either) =
        (task(general), task(general), task("general"));
    in_background["run_in_background"] = true.into();
    in_foreground["run_in_background"] = false.into();
    // Copilot and opencode have a call of the same name.
    for (key, value) in [
        ("name", "part"),
        ("agent_type", general),
        ("mode", "background"),
    ] {
        either[key] = value.into();
    }
    vec![
        ("Agent", in_background),
        ("agent", in_foreground),
        ("task", either),
        ("spawn_agent", json!({"message": prompt})),
        (
            "invoke_agent",
            json!({"agent_name": "generalist", "prompt": prompt}),
        ),
    ]
}

fn edit_calls(path: &str) -> Vec<(&'static str, Value)> {
    let patch = format!("*** Begin Patch\n*** Add File: {path}\n+new\n*** End Patch\n");
    vec![
        ("Write", json!({"file_path": path, "content": "new"})),
        ("write_file", json!({"file_path": path, "content": "new"})),
        (
            "write",
            json!({"filePath": path, "path": path, "content": "new"}),
        ),
        ("create", json!({"path": path, "file_text": "new"})),
        ("apply_patch", patch.into()),
    ]
}

fn anthropic(call: Option<Call>) -> Vec<Value> {
    let (block, delta, reason) = match call {
        Some(Call {
            id,
            name,
            arguments,
        }) => (
            json!({"type": "tool_use", "id": id, "name": name, "input": {}}),
            json!({"type": "input_json_delta", "partial_json": arguments.to_string()}),
            "tool_use",
        ),
        None => (
            json!({"type": "text", "text": ""}),
            json!({"type": "text_delta", "text": "done"}),
            "end_turn",
        ),
    };
    let usage = json!({"input_tokens": 1, "output_tokens": 1});
    let message = json!({
        "id": format!("msg_{}", crate::fixture::tools::now_millis()),
        "type": "message", "role": "assistant", "model": "mock", "content": [], "usage": usage,
    });
    vec![
        json!({"type": "message_start", "message": message}),
        json!({"type": "content_block_start", "index": 0, "content_block": block}),
        json!({"type": "content_block_delta", "index": 0, "delta": delta}),
        json!({"type": "content_block_stop", "index": 0}),
        json!({"type": "message_delta", "delta": {"stop_reason": reason}, "usage": usage}),
        json!({"type": "message_stop"}),
    ]
}

fn openai_responses(call: Option<Call>) -> Vec<Value> {
    let item = match call {
        Some(call) if call.arguments.is_string() => json!({
            "type": "custom_tool_call", "call_id": call.id, "name": call.name, "input": call.arguments,
        }),
        Some(Call {
            id,
            name,
            arguments,
        }) => json!({
            "type": "function_call", "call_id": id, "name": name, "arguments": arguments.to_string(),
            "namespace": (name == "spawn_agent").then_some("multi_agent_v1"),
        }),
        None => json!({
            "type": "message", "role": "assistant",
            "content": [{"type": "output_text", "text": "done"}],
        }),
    };
    vec![
        json!({"type": "response.output_item.done", "item": item}),
        json!({"type": "response.completed", "response": {"id": "response"}}),
    ]
}

fn openai_chat(call: Option<Call>) -> Vec<Value> {
    let (delta, reason) = match call {
        Some(Call {
            id,
            name,
            arguments,
        }) => {
            let function = json!({"name": name, "arguments": arguments.to_string()});
            let call = json!({"index": 0, "id": id, "type": "function", "function": function});
            (
                json!({"role": "assistant", "tool_calls": [call]}),
                "tool_calls",
            )
        }
        None => (json!({"role": "assistant", "content": "done"}), "stop"),
    };
    let choice = json!({"index": 0, "delta": delta, "finish_reason": reason});
    vec![json!({"id": "chunk", "object": "chat.completion.chunk", "choices": [choice]})]
}

fn gemini(call: Option<Call>, text: &str) -> Value {
    let part = match call {
        Some(call) => json!({"functionCall": {"name": call.name, "args": call.arguments}}),
        None => json!({"text": text}),
    };
    let content = json!({"role": "model", "parts": [part]});
    json!({"candidates": [{"content": content, "finishReason": "STOP"}]})
}
