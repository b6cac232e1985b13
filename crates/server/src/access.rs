//! Who may ask. Being on this machine proves nothing: agents are, and so is any page in the user's browser.

use std::net::IpAddr;

use axum::{
    extract::{MatchedPath, Request, State},
    http::{HeaderMap, HeaderName, HeaderValue, header, uri::Authority},
    middleware::Next,
    response::{IntoResponse, Response},
};
use secrecy::ExposeSecret;
use subtle::ConstantTimeEq;
use tugline_core::{Code, Error, Result};
use tugline_engine::{Credential, on_behalf_of};

use crate::{App, Options, failure::Failure, needs, pages, standing};

pub(crate) async fn guard(State(app): State<App>, request: Request, next: Next) -> Response {
    let mut response = match admit(&app, request, next).await {
        Ok(response) => response,
        Err(error) if error.code == Code::Unauthorized => {
            ([(header::WWW_AUTHENTICATE, "Bearer")], Failure(error)).into_response()
        }
        Err(error) => Failure(error).into_response(),
    };
    response.headers_mut().insert(header::X_CONTENT_TYPE_OPTIONS, HeaderValue::from_static("nosniff"));
    response
}

async fn admit(app: &App, mut request: Request, next: Next) -> Result<Response> {
    check_site(&app.options, request.headers())?;
    let (route, ledger_prefix) =
        (request.extensions().get::<MatchedPath>().cloned(), &app.engine.ledger_settings().path_prefix);
    // Paths that no route has are the app's own files.
    let is_open = route.as_ref().map_or_else(
        || pages::is_page(request.uri().path()),
        |route| needs::is_open(route.as_str(), ledger_prefix),
    );
    let credential = if is_open { None } else { identify(app, request.headers()).await? };
    let _visit = app.presence.visit();
    let Some(credential) = credential else { return Ok(next.run(request).await) };

    if credential.token.expires_at.is_some()
        && route.as_ref().is_some_and(|route| needs::gives_access(request.method(), route.as_str()))
    {
        return Err(Error::new(
            Code::Forbidden,
            "A token that expires cannot give access that would outlast it: a token, a link, a secret or a role.",
            "Use a sign-in, or a token with no end. The app's sign-in page also takes this token as it is.",
        ));
    }
    if let Some((person, route)) = credential.person.as_ref().zip(route) {
        person.require(needs::right_for(request.method(), route.as_str(), ledger_prefix), "do this")?;
    }
    request.extensions_mut().insert(credential.clone());
    let response = on_behalf_of(credential.person.clone(), next.run(request)).await;
    standing::keep_to(&app.engine, credential, response).await
}

fn text(headers: &HeaderMap, name: HeaderName) -> Option<&str> {
    headers.get(name).map(|value| value.to_str().unwrap_or_default())
}

/// `Host` stops a name that was pointed at this machine, and `Origin` a page from anywhere else.
fn check_site(options: &Options, headers: &HeaderMap) -> Result<()> {
    let host = text(headers, header::HOST).unwrap_or_default();
    let is_known = host.parse::<Authority>().is_ok_and(|authority| {
        let name = authority.host();
        name.trim_matches(['[', ']']).parse::<IpAddr>().is_ok()
            || name.eq_ignore_ascii_case("localhost")
            || options.allowed_hosts.iter().any(|allowed| name.eq_ignore_ascii_case(allowed))
    });
    if !is_known {
        return Err(Error::new(
            Code::Forbidden,
            "The request's Host is not a name of this server.",
            "Use localhost or an address, or add the name to TUGLINE_ALLOWED_HOSTS.",
        ));
    }
    // A proxy may send a `Host` of its own, or drop the port.
    let is_own = |origin: &str| {
        options.public_origin.as_deref() == Some(origin)
            || origin.split_once("://").is_some_and(|(_, site)| site.eq_ignore_ascii_case(host))
    };
    if !text(headers, header::ORIGIN).is_none_or(is_own) {
        return Err(Error::new(
            Code::Forbidden,
            "The request comes from a page on another site.",
            "Call the API from Tugline's own pages, or from outside a browser. Behind a proxy, set TUGLINE_PUBLIC_URL.",
        ));
    }
    Ok(())
}

pub(crate) fn bearer(headers: &HeaderMap) -> Option<&str> {
    let (scheme, token) = text(headers, header::AUTHORIZATION)?.split_once(' ')?;
    scheme.eq_ignore_ascii_case("bearer").then(|| token.trim())
}

/// The home's own token has no credential, and costs no look at the store.
async fn identify(app: &App, headers: &HeaderMap) -> Result<Option<Credential>> {
    // A browser can set no other header on a WebSocket.
    let offered = || {
        let mut protocols = text(headers, header::SEC_WEBSOCKET_PROTOCOL)?.split(',');
        hex::decode(protocols.find_map(|protocol| protocol.trim().strip_prefix("bearer."))?).ok()
    };
    let message = match bearer(headers).map(Vec::from).or_else(offered) {
        Some(token) if app.options.is_token(&token) => return Ok(None),
        Some(token) => match app.engine.credential(&String::from_utf8_lossy(&token)).await? {
            None => "The token is wrong, or has ended.",
            found => return Ok(found),
        },
        None => "The request has no token.",
    };
    let hint = "Send `Authorization: Bearer TOKEN`, with your API token or the contents of the file `token` in Tugline's home.";
    Err(Error::new(Code::Unauthorized, message, hint))
}

impl Options {
    pub(crate) fn is_token(&self, offered: &[u8]) -> bool {
        offered.ct_eq(self.token.expose_secret().as_bytes()).into()
    }
}
