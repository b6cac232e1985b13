//! Sets up the HTTP clients that every crate sends with, and reads what they give back.

use std::time::Duration;

use reqwest::{ClientBuilder, Response, Url, redirect::Policy};
use tugline_core::{Code, Error, Result};

use crate::endpoint::is_loopback;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Deadlines {
    pub connect: Duration,
    /// The longest wait for the next frame of a reply. Pings do not count, and hidden reasoning takes minutes.
    pub silence: Duration,
}

impl Default for Deadlines {
    fn default() -> Self {
        Self { connect: Duration::from_secs(15), silence: Duration::from_secs(600) }
    }
}

/// A client for plain HTTP on this machine. It uses no proxy and loads no certificates.
pub fn loopback_client() -> Result<reqwest::Client> {
    direct(Deadlines::default())
}

/// For a WebSocket, which HTTP/2 would get in the way of.
pub fn upgrading_client(url: &Url) -> Result<reqwest::Client> {
    let direct = loopback_client()?;
    if url.scheme() == "http" {
        return Ok(direct);
    }
    let builder = reqwest::Client::builder().http1_only();
    build(if is_loopback(url) { builder.no_proxy() } else { builder }, Deadlines::default())
}

pub(crate) fn direct(deadlines: Deadlines) -> Result<reqwest::Client> {
    // This fails only if a provider is installed already, which serves as well.
    #[expect(deprecated, reason = "ring lacks post-quantum key exchange, but needs no long C build")]
    let _ = rustls::crypto::ring::default_provider().install_default();
    build(reqwest::Client::builder().no_proxy().tls_certs_only([]), deadlines)
}

/// A redirect could carry the key to another host, so none is followed.
pub(crate) fn build(builder: ClientBuilder, deadlines: Deadlines) -> Result<reqwest::Client> {
    let agent = concat!("tugline/", env!("CARGO_PKG_VERSION"));
    builder.redirect(Policy::none()).connect_timeout(deadlines.connect).user_agent(agent).build().map_err(
        |cause| {
            Error::new(
                Code::Environment,
                format!("Could not set up HTTPS: {}.", root_cause(&cause)),
                "Check that the system's CA certificates are installed.",
            )
        },
    )
}

pub async fn read_up_to(response: &mut Response, most: usize) -> reqwest::Result<Vec<u8>> {
    let mut body = Vec::new();
    while body.len() < most
        && let Some(chunk) = response.chunk().await?
    {
        body.extend_from_slice(&chunk);
    }
    Ok(body)
}

pub fn root_cause(error: &dyn std::error::Error) -> String {
    error.source().map_or_else(|| error.to_string(), root_cause)
}
