//! A scripted model behind the four APIs that the tools speak.
//!
//! It acts on what is new since its own last turn. `RUN(command)END` there makes it run the command,
//! and a message from tala with the word `ANSWER` makes it reply by the command that it is shown.
//! Otherwise it says "done". It shows what reaches a model, not what a real one would do.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex};
use std::thread;

use serde_json::{Value, json};
use tiny_http::{Header, Request, Response, Server};

pub struct Model {
    pub url: String,
    /// The text that was new in each request.
    heard: Arc<Mutex<Vec<String>>>,
}

/// A call of the tool's shell.
struct Call {
    id: String,
    name: String,
    arguments: Value,
}

impl Model {
    pub fn start() -> Self {
        let server = Server::http("127.0.0.1:0").unwrap();
        let url = format!("http://{}", server.server_addr());
        let heard = Arc::<Mutex<Vec<String>>>::default();
        let log = Arc::clone(&heard);
        thread::spawn(move || {
            for request in server.incoming_requests() {
                serve(request, &log);
            }
        });
        Self { url, heard }
    }

    /// The first request in which `text` was new.
    pub fn request_with(&self, text: &str) -> Option<String> {
        let heard = self.heard.lock().unwrap();
        heard.iter().find(|new| new.contains(text)).cloned()
    }
}

fn serve(mut request: Request, heard: &Mutex<Vec<String>>) {
    let body: Value = serde_json::from_reader(request.as_reader()).unwrap_or_default();
    let new = new_text(&body);
    let call = shell_call(&body, &new);
    heard.lock().unwrap().push(new);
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
            Some("assistant" | "model" | "function_call") => text.clear(),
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

fn command_in(new: &str) -> Option<String> {
    if let Some((_, rest)) = new.rsplit_once("RUN(") {
        return Some(rest.split_once(")END")?.0.into());
    }
    let (_, rest) = new.rsplit_once("| ANSWER ")?;
    let (words, rest) = rest.split_once('\n')?;
    let shown = rest.split_once("If it needs an answer: ")?.1;
    Some(shown.lines().next()?.replace("TEXT", &answer_to(words)))
}

/// `ANSWER forever` is answered in kind.
fn answer_to(words: &str) -> String {
    match words {
        "forever" => "ANSWER forever".into(),
        _ => format!("re: {words}"),
    }
}

fn shell_call(body: &Value, new: &str) -> Option<Call> {
    static CALLS: AtomicUsize = AtomicUsize::new(0);
    let command = command_in(new)?;
    let offered = body["tools"].to_string();
    let described = json!({"command": command, "description": "a step"});
    let shells = [
        ("Bash", described.clone()),
        ("bash", described),
        ("run_shell_command", json!({"command": command})),
        (
            "exec_command",
            json!({"cmd": command, "yield_time_ms": 30_000}),
        ),
    ];
    let mut shells = shells.into_iter();
    let (name, arguments) =
        shells.find(|(name, _)| offered.contains(&format!(r#""name":"{name}""#)))?;
    Some(Call {
        id: format!("call_{}", CALLS.fetch_add(1, Ordering::Relaxed)),
        name: name.into(),
        arguments,
    })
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
        Some(Call {
            id,
            name,
            arguments,
        }) => json!({
            "type": "function_call", "call_id": id, "name": name, "arguments": arguments.to_string(),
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
