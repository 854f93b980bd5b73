//! Decides who may use the daemon. Messages become prompts for programs that have a shell, so web
//! pages and other users are kept out.

use crate::error::{Code, Error, Result};
use crate::project::DaemonFile;

/// Refuses a header that shows that a web page sent the request. A browser adds `Origin` to a
/// request across sites, and DNS rebinding leaves the page's name in `Host`.
pub fn check_source(name: &str, value: &str) -> Result<()> {
    if name.eq_ignore_ascii_case("Origin") {
        Err(Error::new(
            Code::Forbidden,
            "Origin: requests from web pages are refused",
        ))
    } else if name.eq_ignore_ascii_case("Host") && !is_loopback_host(value) {
        Err(Error::new(
            Code::Forbidden,
            "Host: must be a loopback address or localhost",
        ))
    } else {
        Ok(())
    }
}

fn is_loopback_host(value: &str) -> bool {
    let host = match value.rsplit_once(':') {
        Some((host, port)) if port.bytes().all(|byte| byte.is_ascii_digit()) => host,
        _ => value,
    };
    DaemonFile::loopback_ip(host).is_some()
}

/// Whether this header is `Authorization: Bearer token`.
pub fn bears_token(name: &str, value: &str, token: &str) -> bool {
    let Some((scheme, given)) = value.split_once(' ') else {
        return false;
    };
    name.eq_ignore_ascii_case("Authorization")
        && scheme.eq_ignore_ascii_case("Bearer")
        && equal_in_constant_time(given.trim(), token)
}

/// Compares every byte, so that the time taken does not show where the first difference is.
fn equal_in_constant_time(given: &str, secret: &str) -> bool {
    let mut difference = 0;
    for (a, b) in given.bytes().zip(secret.bytes()) {
        difference = std::hint::black_box(difference | (a ^ b));
    }
    given.len() == secret.len() && difference == 0
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_loopback_host_headers_pass() {
        for host in [
            "127.0.0.1",
            "127.0.0.1:80",
            "localhost:8080",
            "[::1]:80",
            "[::1]",
        ] {
            assert!(check_source("host", host).is_ok(), "{host}");
        }
        for host in [
            "",
            "example.com",
            "localhost.example.com:80",
            "127.0.0.1:80@example.com",
            "0.0.0.0:80",
        ] {
            assert!(check_source("Host", host).is_err(), "{host}");
        }
    }

    #[test]
    fn only_the_whole_token_passes() {
        assert!(bears_token("authorization", "bearer abcd", "abcd"));
        for value in [
            "Bearer abc",
            "Bearer abcde",
            "Bearer ",
            "Bearer abce",
            "Basic abcd",
            "abcd",
        ] {
            assert!(!bears_token("Authorization", value, "abcd"), "{value}");
        }
    }
}
