//! A request, as the function that answers it sees it.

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
        let query = request
            .url()
            .split_once('?')
            .map_or("", |(_, query)| query)
            .replace('+', " ");
        let pair = |pair: &str| {
            let (key, value) = pair.split_once('=').unwrap_or((pair, ""));
            api::unescape(key)
                .zip(api::unescape(value))
                .ok_or_else(|| Error::usage(format!("{key}: bad percent-encoding")))
        };
        let parameters = query
            .split('&')
            .filter(|pair| !pair.is_empty())
            .map(pair)
            .collect::<Result<_>>()?;
        let date = request
            .headers()
            .iter()
            .find(|header| header.field.equiv("If-Modified-Since"));
        let (if_modified_since, mut body) =
            (date.map(|header| header.value.to_string()), Vec::new());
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

    /// The query parameter `key`.
    pub fn get<T: FromStr>(&self, key: &str) -> Result<Option<T>> {
        let given = self.parameters.iter().rev().find(|(name, _)| name == key);
        given
            .map(|(_, value)| {
                value
                    .parse()
                    .map_err(|_| Error::usage(format!("{key}: `{value}` is no valid value")))
            })
            .transpose()
    }

    pub fn body<T: DeserializeOwned>(&mut self) -> Result<T> {
        serde_json::from_slice(&std::mem::take(&mut self.body))
            .map_err(|error| Error::usage(format!("body: {error}")))
    }

    /// When a long poll must end, by its `timeout`. One that may wait takes a waiter's place.
    pub fn deadline(&mut self) -> Result<Instant> {
        let timeout = match self.get::<String>("timeout")? {
            Some(text) => time::parse_duration(&text)
                .ok_or_else(|| Error::usage("timeout: must be a number of seconds"))?,
            None => Duration::ZERO,
        };
        if let Some(visit) = self.visit.as_mut().filter(|_| !timeout.is_zero()) {
            visit.park()?;
        }
        Ok(Instant::now() + timeout.min(LONGEST_POLL))
    }
}
