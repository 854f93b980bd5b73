//! The only user of ureq: one request over a connection that the caller has opened, under one deadline.
//!
//! Handing ureq the stream means that a probe costs one connection, that nothing is looked up or proxied, and that
//! the caller can check who holds the port before a token is sent.

use std::io::{ErrorKind, Read, Write};
use std::net::{SocketAddr, TcpStream};
use std::sync::Mutex;
use std::time::Instant;

use ureq::config::Config;
use ureq::http::{self, Uri};
use ureq::unversioned::resolver::{ResolvedSocketAddrs, Resolver};
use ureq::unversioned::transport::{
    Buffers, ConnectionDetails, Connector, LazyBuffers, NextTimeout, Transport,
};

use crate::error::cause;
use crate::os::deadline::DeadlineStream;
use crate::os::{files, threads};

/// ureq's default is 128 KiB each way, which adds up over hundreds of probes.
const BUFFER: usize = 16 << 10;

/// What to ask.
pub struct Request<'a> {
    /// `GET`, `POST` or `DELETE`.
    pub method: &'a str,
    /// With its query.
    pub path: &'a str,
    /// For the routes that need one.
    pub token: Option<&'a str>,
    /// JSON, or nothing.
    pub body: &'a [u8],
    /// The most bytes in the reply's body.
    pub limit: usize,
}

/// A whole answer.
pub struct Reply {
    /// The HTTP status, whatever it is.
    pub status: u16,
    /// The body.
    pub body: Vec<u8>,
}

/// Why there was no whole answer.
pub enum Failure {
    /// The deadline came first.
    Timeout,
    /// The connection broke, or what came was not HTTP or too long.
    Broken(String),
}

/// Sends `request` over `stream`, which leads to `address`.
pub fn exchange(
    stream: TcpStream,
    address: SocketAddr,
    request: &Request<'_>,
    deadline: Instant,
) -> Result<Reply, Failure> {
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
    let wire = Wire {
        stream,
        deadline,
        buffers: LazyBuffers::new(BUFFER, BUFFER),
    };
    let agent = ureq::Agent::with_parts(config, Opened(Mutex::new(Some(wire))), Literal(address));
    let mut head = http::Request::builder()
        .method(request.method)
        .uri(format!("http://{address}{}", request.path));
    if let Some(token) = request.token {
        head = head.header("Authorization", format!("Bearer {token}"));
    }
    head = head.header("Connection", "close");
    let run = || {
        let response = match request.method {
            "POST" => agent.run(
                head.header("Content-Type", "application/json")
                    .body(request.body)?,
            ),
            _ => agent.run(head.body(())?),
        }?;
        let (status, mut body) = (response.status().as_u16(), Vec::new());
        response
            .into_body()
            .into_reader()
            .take((request.limit as u64).saturating_add(1))
            .read_to_end(&mut body)?;
        Ok(Reply { status, body })
    };
    match run() {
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

#[derive(Debug)]
struct Literal(SocketAddr);

impl Resolver for Literal {
    fn resolve(
        &self,
        _: &Uri,
        _: &Config,
        _: NextTimeout,
    ) -> Result<ResolvedSocketAddrs, ureq::Error> {
        let mut addresses = self.empty();
        addresses.push(self.0);
        Ok(addresses)
    }
}

#[derive(Debug)]
struct Opened(Mutex<Option<Wire>>);

impl Connector for Opened {
    type Out = Wire;

    fn connect(
        &self,
        _: &ConnectionDetails<'_>,
        _: Option<()>,
    ) -> Result<Option<Wire>, ureq::Error> {
        Ok(threads::lock(&self.0).take())
    }
}

#[derive(Debug)]
struct Wire {
    stream: TcpStream,
    deadline: Instant,
    buffers: LazyBuffers,
}

impl Transport for Wire {
    fn buffers(&mut self) -> &mut dyn Buffers {
        &mut self.buffers
    }

    fn transmit_output(&mut self, amount: usize, _: NextTimeout) -> Result<(), ureq::Error> {
        Ok(DeadlineStream(&self.stream, self.deadline)
            .write_all(&self.buffers.output()[..amount])?)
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
