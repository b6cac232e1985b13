//! Puts the engine and the API together, as a server or inside one command.

use std::{
    io::IsTerminal,
    net::SocketAddr,
    num::{NonZeroU16, NonZeroU32, NonZeroU64},
    time::Duration,
};

use serde_json::json;
use tokio::{
    signal::unix::{SignalKind, signal},
    task::JoinHandle,
};
use tokio_util::sync::CancellationToken;
use tracing::level_filters::LevelFilter;
use tracing_subscriber::{filter::Targets, prelude::*};
use tugline_core::{Error, Result};
use tugline_engine::{Config, Engine, ExportSettings};
use tugline_evals::Evals;
use tugline_server::Options;

use crate::{
    cli::ServeArguments,
    home::Home,
    listen::{Listeners, PublicUrl},
    lock::Lock,
    output::{Output, note},
    settings::{self, Settings},
};

/// `once_ready` runs beside the server, and is dropped if the server stops first.
pub async fn serve(
    home: &Home,
    arguments: ServeArguments,
    output: Output,
    once_ready: impl AsyncFnOnce(&Engine) -> Result<()>,
) -> Result<()> {
    start_logging(&home.settings)?;
    if arguments.background {
        // Neither Ctrl-C nor the closing of the terminal is meant for this server.
        rustix::process::setsid().map_err(|cause| Error::io("leave the terminal", &cause.into()))?;
    }
    let server = Server::open(home, arguments).await?;
    let shutdown = drained_by_signals()?;
    let url = server.announce()?;
    output.data(&json!({"url": url, "address": server.listeners.chosen}), || {
        format!("Tugline is listening on {url}")
    });
    server.run(shutdown, once_ready).await
}

pub fn start_logging(settings: &Settings) -> Result<()> {
    let level: LevelFilter = settings.value(&settings::LOG)?;
    tracing_subscriber::fmt()
        .with_max_level(level)
        .with_target(false)
        .with_ansi(std::io::stderr().is_terminal())
        .with_writer(std::io::stderr)
        .log_internal_errors(false)
        .finish()
        // The MCP library writes several lines for each request, and at `debug` its arguments, unmasked. Its
        // service also calls it an error when a client hangs up, as a Gateway does on each call that is held.
        .with(
            Targets::new()
                .with_default(level)
                .with_target("rmcp", level.min(LevelFilter::ERROR))
                .with_target("rmcp::service", LevelFilter::OFF)
                // These would quote a connector's URL, which can hold its key.
                .with_target("rmcp::transport::common", LevelFilter::OFF)
                .with_target("rmcp::transport::streamable_http_client", LevelFilter::OFF)
                .with_target("rmcp::transport::worker", LevelFilter::OFF),
        )
        .init();
    Ok(())
}

/// The first signal lets the server finish what it must. A second ends it at once, as a crash would.
fn drained_by_signals() -> Result<CancellationToken> {
    let listen = |kind| signal(kind).map_err(|cause| Error::io("listen for signals", &cause));
    let (mut terminate, mut interrupt) = (listen(SignalKind::terminate())?, listen(SignalKind::interrupt())?);
    let shutdown = cancelled_by(&[])?;
    let stopping = shutdown.clone();
    tokio::spawn(async move {
        for is_second in [false, true] {
            let kind = tokio::select! {
                _ = terminate.recv() => SignalKind::terminate(),
                _ = interrupt.recv() => SignalKind::interrupt(),
            };
            if is_second {
                std::process::exit(128 + kind.as_raw_value());
            }
            stopping.cancel();
            tracing::info!(
                "stopping; unfinished runs go on at the next start, and a second signal ends it at once"
            );
        }
    });
    Ok(shutdown)
}

pub fn cancelled_by(kinds: &[SignalKind]) -> Result<CancellationToken> {
    let shutdown = CancellationToken::new();
    for kind in kinds {
        let mut signal = signal(*kind).map_err(|cause| Error::io("listen for signals", &cause))?;
        let shutdown = shutdown.clone();
        tokio::spawn(async move { signal.recv().await.map(|()| shutdown.cancel()) });
    }
    // With this handled, a limit on file sizes fails one write, as a full disk does, and ends nothing.
    drop(signal(SignalKind::from_raw(rustix::process::Signal::XFSZ.as_raw())));
    Ok(shutdown)
}

/// Holds the home and the port, and answers nobody until it is run.
pub struct Server {
    pub engine: Engine,
    pub address: SocketAddr,
    options: Options,
    listeners: Listeners,
    lock: Lock,
}

impl Server {
    pub async fn open(home: &Home, arguments: ServeArguments) -> Result<Self> {
        let lock = home.enter_as_server().await?;
        let host = arguments.host.map_or_else(|| home.settings.value(&settings::HOST), Ok)?;
        let port = arguments.port.map_or_else(|| home.settings.value(&settings::PORT), Ok)?;
        let listeners = Listeners::bind(&host, port).await?;
        if !arguments.background {
            listeners.check_exposure(home)?;
        }
        let address = listeners.local;
        let (engine, options) = open(home, &lock, address, arguments.background).await?;
        Ok(Self { engine, address, options, listeners, lock })
    }

    /// Lets other commands find the server, and gives its URL.
    pub fn announce(&self) -> Result<String> {
        if self.listeners.is_exposed() {
            note(&format!(
                "Other machines can reach this server at {}. Every request needs a token, but the traffic is not \
                 encrypted: keep it to a network that you trust, or behind a proxy with TLS.",
                self.listeners.chosen
            ));
        }
        let url = url_of(self.address);
        self.lock.announce(&url, self.address.port()).map(|()| url)
    }

    pub async fn run(
        self,
        shutdown: CancellationToken,
        once_ready: impl AsyncFnOnce(&Engine) -> Result<()>,
    ) -> Result<()> {
        let Self { engine, options, listeners, lock, .. } = self;
        let evals = options.evals.clone();
        let queue = tokio::spawn({
            let (engine, shutdown) = (engine.clone(), shutdown.clone());
            async move { engine.work(shutdown).await }
        });
        let serving =
            tokio::spawn(tugline_server::serve(listeners.sockets, engine.clone(), options, shutdown.clone()));
        if let Some(Err(error)) = shutdown.run_until_cancelled(once_ready(&engine)).await {
            tracing::error!("{error}");
        }
        shutdown.cancelled().await;
        lock.withdraw();
        evals.stop().await;
        queue.await.map_err(Error::internal)?;
        serving.await.map_err(Error::internal)??;
        engine.store().checkpoint().await
    }
}

/// The API with no queue behind it, for one command that found no server.
pub struct Direct {
    pub url: String,
    pub engine: Engine,
    evals: Evals,
    serving: JoinHandle<Result<()>>,
    _lock: Lock,
}

impl Direct {
    pub async fn start(home: &Home, lock: Lock) -> Result<Self> {
        let listeners = Listeners::bind("127.0.0.1", 0).await?;
        let address = listeners.local;
        let (engine, options) = open(home, &lock, address, false).await?;
        tokio::spawn(engine.clone().listen());
        let evals = options.evals.clone();
        let serving = tokio::spawn(tugline_server::serve(
            listeners.sockets,
            engine.clone(),
            options,
            CancellationToken::new(),
        ));
        Ok(Self { url: url_of(address), engine, evals, serving, _lock: lock })
    }

    pub async fn close(self) -> Result<()> {
        self.serving.abort();
        self.evals.stop().await;
        self.engine.store().checkpoint().await
    }
}

fn url_of(address: SocketAddr) -> String {
    format!("http://{address}")
}

async fn open(
    home: &Home,
    lock: &Lock,
    address: SocketAddr,
    exits_when_idle: bool,
) -> Result<(Engine, Options)> {
    let settings = &home.settings;
    home.installation().settle().await?;
    let token = home.establish_token(lock)?;
    let vault_key = settings.text(&settings::VAULT_KEY);
    let public = PublicUrl::of(settings)?;
    let config = Config {
        home: home.path.clone(),
        url: url_of(address),
        public_url: public.as_ref().map(PublicUrl::whole),
        database: home.database(),
        vault_key: vault_key.map(Into::into),
        provider_variables: settings.provider_variables(),
        secrets: vault_key.into_iter().chain([token.as_str()]).map(Into::into).collect(),
        default_model: settings.text(&settings::MODEL).map(str::to_owned),
        context_tokens: settings.optional(&settings::CONTEXT_TOKENS)?.map(NonZeroU64::get),
        max_concurrent_runs: settings.value::<NonZeroU16>(&settings::MAX_CONCURRENT_RUNS)?.get().into(),
        max_fixes: settings.value(&settings::MAX_FIXES)?,
        review: settings.value(&settings::REVIEW)?,
        worktree_idle: NonZeroU32::new(settings.value(&settings::WORKTREE_IDLE)?)
            .map(|seconds| Duration::from_secs(seconds.get().into())),
        sandbox: settings.is_on(&settings::SANDBOX)?,
        workspace_roots: settings.folders(&settings::WORKSPACE_ROOTS)?,
        command_timeout: Duration::from_secs(
            settings.value::<NonZeroU32>(&settings::COMMAND_TIMEOUT)?.get().into(),
        ),
        program_homes: home.program_homes(),
        compact_threshold: settings.optional(&settings::COMPACT_THRESHOLD)?.map(NonZeroU32::get),
        clock: Default::default(),
        node: settings.node()?,
        launcher: home.launcher()?,
        ledger: settings.ledger()?,
        export: ExportSettings {
            endpoint: settings.optional(&settings::OTLP_ENDPOINT)?,
            traces_endpoint: settings.optional(&settings::OTLP_TRACES_ENDPOINT)?,
            service_name: settings.value(&settings::OTEL_SERVICE_NAME)?,
            headers: settings.text(&settings::OTLP_HEADERS).map(Into::into),
        },
    };
    let engine = Engine::open(config).await?;
    let mut allowed_hosts = settings.list(&settings::ALLOWED_HOSTS);
    allowed_hosts.extend(public.as_ref().map(|url| url.host.clone()));
    let options = Options {
        home: home.path.clone(),
        token: token.into(),
        allowed_hosts,
        public_origin: public.as_ref().map(|url| url.origin.clone()),
        path_prefix: public.map(|url| url.prefix).unwrap_or_default(),
        exits_when_idle,
        is_demo: home.is_demo,
        evals: Evals::new(home.eval_bench(lock)?, engine.store().clone()),
    };
    Ok((engine, options))
}
