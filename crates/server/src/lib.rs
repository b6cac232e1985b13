//! Tugline's HTTP API. It checks who is asking and translates to the engine, and holds no business rules.

mod access;
mod connections;
mod extract;
mod failure;
mod intake;
mod mcp;
mod needs;
mod openapi;
mod pages;
mod prefix;
mod presence;
mod programs;
mod reference;
mod route;
mod routes;
mod standing;

use std::{ops::Deref, path::PathBuf, sync::Arc, time::Duration};

use axum::{Router, middleware, routing::get};
use futures_util::future::join_all;
use secrecy::SecretString;
use tokio::net::TcpListener;
use tokio_util::sync::CancellationToken;
use tugline_core::{Code, Error, Result};
use tugline_engine::Engine;
use tugline_evals::Evals;

use crate::{failure::Failure, presence::Presence};
pub use openapi::schema;
pub use reference::reference;

/// How long requests in flight may take once the server is stopping.
const DRAIN: Duration = Duration::from_secs(10);

pub struct Options {
    pub home: PathBuf,
    /// The owner's token.
    pub token: SecretString,
    /// Names that may reach the server, beside `localhost` and addresses.
    pub allowed_hosts: Vec<String>,
    /// Where people reach the server from elsewhere, such as `https://example.org`.
    pub public_origin: Option<String>,
    /// The path that it is under there, such as `/tugline`, or nothing.
    pub path_prefix: String,
    /// For a server that a command started in the background.
    pub exits_when_idle: bool,
    /// The model is scripted, which the app must say.
    pub is_demo: bool,
    pub evals: Evals,
}

#[derive(Clone)]
pub(crate) struct App(Arc<Shared>);

pub(crate) struct Shared {
    engine: Engine,
    options: Options,
    presence: Presence,
    shutdown: CancellationToken,
}

impl Deref for App {
    type Target = Shared;
    fn deref(&self) -> &Shared {
        &self.0
    }
}

/// Serves until `shutdown`, which a server that exits when idle triggers itself.
pub async fn serve(
    listeners: Vec<TcpListener>,
    engine: Engine,
    options: Options,
    shutdown: CancellationToken,
) -> Result<()> {
    let app =
        App(Arc::new(Shared { engine, options, presence: Presence::default(), shutdown: shutdown.clone() }));
    if app.options.exits_when_idle {
        tokio::spawn(presence::exit_when_idle(app.clone()));
    }
    let router = prefix::also_under(&app.options.path_prefix, router(app.clone()));
    let serving = join_all(
        listeners.into_iter().map(|listener| connections::serve(listener, router.clone(), shutdown.clone())),
    );
    // A client that has stopped reading must not keep the server up.
    let patience = async {
        shutdown.cancelled().await;
        tokio::time::sleep(DRAIN).await;
    };
    tokio::select! {
        _ = serving => Ok(()),
        () = patience => Ok(()),
    }
}

fn router(app: App) -> Router {
    let wrong_method = || async {
        let message = "This route does not take that method.";
        Failure(Error::new(Code::MethodNotAllowed, message, "/api/openapi.json lists the routes."))
    };
    routes::all(&app.engine.ledger_settings().path_prefix)
        .fold(Router::new(), |router, route| router.route(&route.path, route.handler))
        .route("/api/openapi.json", get(openapi::serve))
        .merge(programs::routes())
        .fallback(pages::serve)
        .method_not_allowed_fallback(wrong_method)
        .layer(middleware::from_fn_with_state(app.clone(), access::guard))
        .with_state(app)
}
