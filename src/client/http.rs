//! Makes one HTTP request, under one deadline, over a connection that the caller has opened. This
//! is the only module that uses ureq.
//!
//! Because the caller opens the connection, a probe costs only one, no name is looked up, no proxy
//! is used, and a Unix socket does as well as a port.

use std::io::{ErrorKind, Read, Write};
use std::net::{SocketAddr, TcpStream};
use std::sync::Mutex;
use std::time::Instant;

use ureq::config::Config;
use ureq::http;
use ureq::unversioned::resolver::DefaultResolver;
use ureq::unversioned::transport::{
    Buffers, ConnectionDetails, Connector, LazyBuffers, NextTimeout, Transport,
};

use crate::error::cause;
use crate::os::deadline::DeadlineStream;
use crate::os::{files, threads};

/// ureq's default is 128 KiB each way, which adds up over hundreds of probes.
const BUFFER: usize = 16 << 10;

pub struct Request<'a> {
    /// `GET`, `POST` or `DELETE`.
    pub method: &'a str,
    /// The path, with its query.
    pub path: &'a str,
    /// The token, for the routes that need one.
    pub token: Option<&'a str>,
    /// JSON, or nothing.
    pub body: &'a [u8],
    /// The most bytes in the reply's body.
    pub limit: usize,
}

/// An HTTP reply that was read to its end.
pub struct Reply {
    /// The HTTP status, whatever it is.
    pub status: u16,
    pub body: Vec<u8>,
}

/// Why there is no reply.
pub enum Failure {
    /// The deadline came first.
    Timeout,
    /// The connection broke, or the reply was not HTTP or was too long.
    Broken(String),
}

/// Sends `request` over `stream`, which leads to the server of `address`.
pub fn exchange(
    stream: TcpStream,
    address: SocketAddr,
    request: &Request<'_>,
    deadline: Instant,
) -> Result<Reply, Failure> {
    let agent = agent_for(stream, deadline);
    match send(&agent, address, request) {
        Ok(reply) if reply.body.len() > request.limit => Err(Failure::Broken(format!(
            "the reply is larger than the limit of {}",
            files::size(request.limit)
        ))),
        Ok(reply) => Ok(reply),
        Err(ureq::Error::Io(error)) if error.kind() == ErrorKind::TimedOut => Err(Failure::Timeout),
        Err(ureq::Error::Io(error)) => Err(Failure::Broken(cause(&error))),
        Err(error) => Err(Failure::Broken(error.to_string())),
    }
}

/// A ureq agent that can use only `stream`.
fn agent_for(stream: TcpStream, deadline: Instant) -> ureq::Agent {
    let config = Config::builder()
        .proxy(None)
        .max_redirects(0)
        .http_status_as_error(false)
        .max_idle_connections(0)
        .max_response_header_size(BUFFER - 1)
        .user_agent("tala")
        .build();
    // A head and its body are two writes, and the second must not wait for an acknowledgement.
    let _ = stream.set_nodelay(true);
    let transport = DeadlineTransport {
        stream,
        deadline,
        buffers: LazyBuffers::new(BUFFER, BUFFER),
    };
    let connector = OpenConnection(Mutex::new(Some(transport)));
    // The resolver only parses the address. It would start a thread if `config` had a timeout.
    ureq::Agent::with_parts(config, connector, DefaultResolver::default())
}

/// Sends `request`. It reads one byte more than the limit, so that a longer reply can be told.
fn send(
    agent: &ureq::Agent,
    address: SocketAddr,
    request: &Request<'_>,
) -> Result<Reply, ureq::Error> {
    let mut head = http::Request::builder()
        .method(request.method)
        .uri(format!("http://{address}{}", request.path));
    if let Some(token) = request.token {
        head = head.header("Authorization", format!("Bearer {token}"));
    }
    head = head.header("Connection", "close");
    let response = if request.method == "POST" {
        head = head.header("Content-Type", "application/json");
        agent.run(head.body(request.body)?)?
    } else {
        agent.run(head.body(())?)?
    };
    let status = response.status().as_u16();
    let most_bytes = (request.limit as u64).saturating_add(1);
    let mut body = Vec::new();
    let mut reader = response.into_body().into_reader().take(most_bytes);
    reader.read_to_end(&mut body)?;
    Ok(Reply { status, body })
}

/// A connector that hands over the connection that is already open.
#[derive(Debug)]
struct OpenConnection(Mutex<Option<DeadlineTransport>>);

impl Connector for OpenConnection {
    type Out = DeadlineTransport;

    fn connect(
        &self,
        _: &ConnectionDetails<'_>,
        _: Option<()>,
    ) -> Result<Option<DeadlineTransport>, ureq::Error> {
        Ok(threads::lock(&self.0).take())
    }
}

/// A transport whose reads and writes share one deadline.
#[derive(Debug)]
struct DeadlineTransport {
    stream: TcpStream,
    deadline: Instant,
    buffers: LazyBuffers,
}

impl Transport for DeadlineTransport {
    fn buffers(&mut self) -> &mut dyn Buffers {
        &mut self.buffers
    }

    fn transmit_output(&mut self, amount: usize, _: NextTimeout) -> Result<(), ureq::Error> {
        let output = &self.buffers.output()[..amount];
        DeadlineStream(&self.stream, self.deadline).write_all(output)?;
        Ok(())
    }

    fn await_input(&mut self, _: NextTimeout) -> Result<bool, ureq::Error> {
        let amount =
            DeadlineStream(&self.stream, self.deadline).read(self.buffers.input_append_buf())?;
        self.buffers.input_appended(amount);
        Ok(amount > 0)
    }

    fn is_open(&mut self) -> bool {
        false
    }
}
