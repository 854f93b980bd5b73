//! The socket by which Qwen takes messages from other programs.
//!
//! It says what has become of one only by a connection of its own, to a socket that the sender names.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{Shutdown, TcpStream};
use std::os::unix::net::UnixListener;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};
use std::{env, fs};

use serde_json::{Value, json};

use crate::error::{AtPath, Code, Error, Result};
use crate::os::deadline::DeadlineStream;
use crate::os::{files, socket, sys};
use crate::time;
use crate::tools::state;

pub const SOCKET: &str = "QWEN_CODE_MESSAGING_SOCKET";
const TOKEN: &str = "QWEN_CODE_MESSAGING_TOKEN";

/// How long each part of the exchange may take.
const PATIENCE: Duration = Duration::from_secs(5);
const RECEIPT_LIMIT: u64 = 64 << 10;

/// Whether the Qwen with this `folder` that runs this hook takes messages. Under an editor it has the
/// socket too, and refuses them all.
pub fn is_open(folder: &Path) -> bool {
    let entry = env::var_os(SOCKET).and_then(|socket| {
        let name = Path::new(&socket).file_stem()?.to_str()?;
        let (pid, _) = name.split_once('-').unwrap_or((name, ""));
        state::read_json::<Value>(&folder.join(format!("sessions/{pid}.json")))
    });
    entry.is_some_and(|it| it["kind"] == "tui")
}

/// Gives `text` to the conversation `session`, and succeeds only if that is queued for the model.
pub fn deliver(session: &str, text: &str) -> Result<()> {
    let inbox = PathBuf::from(env::var_os(SOCKET).unwrap_or_default());
    let id = files::random_hex()?;
    // That folder is private, and its path is short enough for a socket.
    let own = inbox.with_file_name(format!("tala-{}", &id[..6]));
    let listener = UnixListener::bind(&own).at(&own)?;
    let token = env::var(TOKEN).unwrap_or_default();
    let auth = json!({"msgV": 1, "type": "auth", "token": token});
    let frame = json!({
        "msgV": 1, "msgId": id, "type": "user", "from": own.to_str(), "fromName": "tala",
        "toSessionId": session, "message": {"role": "user", "content": text},
    });
    let sent = send(&inbox, &format!("{auth}\n{frame}\n"));
    let status = sent.at(&inbox).and_then(|()| await_receipt(&listener, &id));
    let _ = fs::remove_file(own);
    match status?.as_deref() {
        Some("delivered") => Ok(()),
        other => {
            let why = format!(
                "its receipt for a message is {}",
                other.unwrap_or("missing")
            );
            Err(Error::at(Code::Io, &inbox, why))
        }
    }
}

fn send(inbox: &Path, lines: &str) -> io::Result<()> {
    let stream = TcpStream::from(sys::connect_at_once(inbox)?);
    DeadlineStream(&stream, Instant::now() + PATIENCE).write_all(lines.as_bytes())?;
    stream.shutdown(Shutdown::Write)
}

/// The status in the receipt for the message `id`, if one comes.
fn await_receipt(listener: &UnixListener, id: &str) -> Result<Option<String>> {
    let read = || {
        listener.set_nonblocking(true).ok()?;
        let stream = socket::accept(listener).ok()?;
        // On macOS a connection inherits that from its listener.
        stream.set_nonblocking(false).ok()?;
        let stream = DeadlineStream(&stream, Instant::now() + PATIENCE);
        let lines = BufReader::new(stream.take(RECEIPT_LIMIT)).lines();
        let mut frames = lines
            .map_while(io::Result::ok)
            .flat_map(|it| it.parse::<Value>());
        let receipt = frames.find(|it| it["origMsgId"] == id)?;
        receipt["status"].as_str().map(Into::into)
    };
    time::poll(PATIENCE, || Ok(read()))
}
