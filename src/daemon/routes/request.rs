//! The parts of a request that a route's function needs.

use std::str::FromStr;
use std::time::{Duration, Instant};

use serde::de::DeserializeOwned;
use tiny_http::Request;

use crate::api::{self, LONGEST_POLL};
use crate::daemon::usage::Visit;
use crate::error::{Error, Result};
use crate::time;

pub struct RouteRequest<'a> {
    /// What the route's `*` stood for.
    pub id: String,
    pub parameters: Vec<(String, String)>,
    pub if_modified_since: Option<String>,
    body: Vec<u8>,
    visit: Option<Visit<'a>>,
}

impl<'a> RouteRequest<'a> {
    pub fn new(request: &mut Request, id: String, visit: Option<Visit<'a>>) -> Result<Self> {
        let parameters = parse_query(request.url())?;
        let if_modified_since = request
            .headers()
            .iter()
            .find(|header| header.field.equiv("If-Modified-Since"))
            .map(|header| header.value.to_string());
        let mut body = Vec::new();
        request
            .as_reader()
            .read_to_end(&mut body)
            .map_err(|error| Error::io("reading the request", &error))?;
        Ok(Self {
            id,
            parameters,
            if_modified_since,
            body,
            visit,
        })
    }

    /// The query parameter `key`. If it is repeated, the last one counts.
    pub fn get<T: FromStr>(&self, key: &str) -> Result<Option<T>> {
        let Some((_, value)) = self.parameters.iter().rfind(|(name, _)| name == key) else {
            return Ok(None);
        };
        parse(key, value).map(Some)
    }

    /// The same for values between commas.
    pub fn list<T: FromStr>(&self, key: &str) -> Result<Option<Vec<T>>> {
        let parse_all = |list: String| {
            list.split_terminator(',')
                .map(|it| parse(key, it))
                .collect()
        };
        self.get(key)?.map(parse_all).transpose()
    }

    pub fn body<T: DeserializeOwned>(&self) -> Result<T> {
        serde_json::from_slice(&self.body).map_err(|error| Error::usage(format!("body: {error}")))
    }

    /// When a long poll must end, going by its `timeout`. A request that may wait is counted as a
    /// waiting client.
    pub fn deadline(&mut self) -> Result<Instant> {
        let timeout = match self.get::<String>("timeout")? {
            Some(text) => time::parse_duration(&text)
                .ok_or_else(|| Error::usage("timeout: must be a number of seconds"))?,
            None => Duration::ZERO,
        };
        if !timeout.is_zero()
            && let Some(visit) = &mut self.visit
        {
            visit.park()?;
        }
        Ok(Instant::now() + timeout.min(LONGEST_POLL))
    }
}

fn parse<T: FromStr>(key: &str, value: &str) -> Result<T> {
    let invalid = |_| Error::usage(format!("{key}: `{value}` is no valid value"));
    value.parse().map_err(invalid)
}

/// The decoded keys and values in the query of `url`.
fn parse_query(url: &str) -> Result<Vec<(String, String)>> {
    let (_, query) = url.split_once('?').unwrap_or_default();
    let query = query.replace('+', " ");
    let mut parameters = Vec::new();
    for pair in query.split('&').filter(|pair| !pair.is_empty()) {
        let (key, value) = pair.split_once('=').unwrap_or((pair, ""));
        let decode = |text| {
            api::unescape(text).ok_or_else(|| Error::usage(format!("{key}: bad percent-encoding")))
        };
        parameters.push((decode(key)?, decode(value)?));
    }
    Ok(parameters)
}
