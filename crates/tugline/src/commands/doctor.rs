//! System Health, also for a home that cannot be opened.

use std::{fmt::Write, process::ExitCode, time::Duration};

use serde_json::json;
use tokio::time::timeout;
use tracing::level_filters::LevelFilter;
use tugline_core::{Code, Error, Result};
use tugline_engine::{CheckStatus, SystemCheck, SystemHealth, SystemPart, Unopened};

use crate::{
    client::{Client, Need, route},
    home::Home,
    lock::Occupant,
    output::Output,
    remote::Remote,
    serve::cancelled_by,
    settings::{self, Settings},
};

/// Longer than any check's own deadline.
const PATIENCE: Duration = Duration::from_secs(45);

pub async fn run(output: Output) -> Result<ExitCode> {
    // A limit on file sizes is something to report, and must not end this process.
    cancelled_by(&[])?;
    let health = match Home::open() {
        Ok(home) if Remote::of(&home)?.is_some() => ask(home).await?,
        Ok(home) => {
            let refused = check_serving_settings(&home.settings).err();
            let health = match ask(home.clone()).await {
                Ok(health) => health,
                Err(cause) => examine(&home, cause).await?,
            };
            with_settings(health, refused)
        }
        Err(cause) => without_settings(cause).await?,
    };
    output.data(&json!(health), || describe(&health));
    Ok(if health.status == CheckStatus::Failed { ExitCode::FAILURE } else { ExitCode::SUCCESS })
}

/// Those that only `tugline serve` reads.
fn check_serving_settings(settings: &Settings) -> Result<()> {
    settings.value::<u16>(&settings::PORT)?;
    settings.value::<LevelFilter>(&settings::LOG).map(drop)
}

async fn ask(home: Home) -> Result<SystemHealth> {
    let mut client = Client::reach(home, Need::Records).await?;
    let answer = timeout(PATIENCE, client.get(route(&["system", "health"]))).await;
    let message = format!("The server at {} did not answer in {} seconds.", client.url(), PATIENCE.as_secs());
    let health: SystemHealth =
        answer.map_err(|_| Error::new(Code::Timeout, message, "Restart it."))??.whole()?;
    // Closing writes to the database, which a failed check has most likely explained already.
    match client.close().await {
        Err(error) if health.status != CheckStatus::Failed => Err(error),
        Ok(()) | Err(_) => Ok(health),
    }
}

/// The defaults may name another database than the user's, so none is opened. A running server has its own.
async fn without_settings(cause: Error) -> Result<SystemHealth> {
    let home = Home::with_default_settings()?;
    if let Ok(Occupant::Server(_)) = home.enter().await
        && let Ok(health) = ask(home.clone()).await
    {
        return Ok(with_settings(health, Some(cause)));
    }
    examine(&home, Error { code: Code::InvalidInput, ..cause }).await
}

async fn examine(home: &Home, cause: Error) -> Result<SystemHealth> {
    let occupant = if cause.code == Code::Vault { home.enter().await.ok() } else { None };
    let unopened = Unopened {
        database: matches!(occupant, Some(Occupant::Us(_))).then(|| home.database()),
        launcher: home.launcher()?,
        sandbox: home.settings.is_on(&settings::SANDBOX).unwrap_or(true),
        canary: home.lock_file(),
        home: home.path.clone(),
        cause,
    };
    Ok(unopened.system_health().await)
}

fn with_settings(mut health: SystemHealth, refused: Option<Error>) -> SystemHealth {
    if health.checks.iter().all(|check| check.part != SystemPart::Settings) {
        health.checks.extend(refused.map(|error| SystemCheck::failure(SystemPart::Settings, error)));
    }
    SystemHealth::of(health.checks)
}

fn describe(health: &SystemHealth) -> String {
    let width = health.checks.iter().map(|check| check.name.chars().count()).max().unwrap_or(0);
    let mut text = String::new();
    for SystemCheck { name, status, detail, fix, .. } in &health.checks {
        let word = match status {
            CheckStatus::Ok => "ok",
            CheckStatus::Off => "off",
            CheckStatus::Warning => "warning",
            CheckStatus::Failed => "FAILED",
        };
        let _ = writeln!(text, "{word:<8} {name:<width$}  {}", detail.trim().replace('\n', " "));
        if let Some(fix) = fix.as_ref().filter(|_| *status != CheckStatus::Off) {
            let _ = writeln!(text, "{:<8} {:<width$}  Fix: {fix}", "", "");
        }
    }
    let count = |status| health.checks.iter().filter(|check| check.status == status).count();
    let [failed, warned, ok, off] =
        [CheckStatus::Failed, CheckStatus::Warning, CheckStatus::Ok, CheckStatus::Off].map(count);
    format!("{text}\n{failed} failed, {warned} with a warning, {ok} ok, {off} off.")
}
