//! Backups, restores, resets and the move to PostgreSQL. They use no server, so they work when none can start.

use std::{
    fmt::Write,
    fs,
    io::ErrorKind,
    path::{Path, PathBuf},
};

use clap::{Args, Subcommand};
use serde_json::json;
use tokio::signal::unix::SignalKind;
use tugline_core::{Code, Error, OnPath, Redactor, Result, id_tail, text::headline};
use tugline_engine::{
    data::{BackedUp, KeyChoice, KeyOutcome, KeyPlace, ResetPlan, RestoredBackup},
    write_private_file,
};

use super::{hooks::agree, retention::size};
use crate::{
    home::Home,
    lock::{Lock, Occupant},
    output::{Output, facts, local_time, note},
    remote::Remote,
    serve::cancelled_by,
    settings,
};

const CONFIG: &str = "config.toml";
const CONFIG_FROM_BACKUP: &str = "config.from-backup.toml";
const SEALED: &str = "provider keys, conversations, attachments, pipelines, routines, skills, connectors, runtimes' \
                      settings and alert webhooks";

#[derive(Subcommand)]
pub enum Command {
    /// Write the database and all unmerged work to one file. The server may be running
    Backup {
        file: PathBuf,
        /// Put the vault key in the file, so that it restores anywhere and whoever has it can read every secret
        #[arg(long)]
        with_key: bool,
    },
    /// Check a backup, and then put it in the place of this home's data, which is kept
    Restore(RestoreArguments),
    /// Delete all teams, tasks, history and unmerged work, and keep the keys
    Reset {
        /// Delete the keys and settings too
        #[arg(long)]
        all: bool,
        /// Do it without asking
        #[arg(long, short)]
        yes: bool,
    },
    /// Copy this home's SQLite database to the empty one that TUGLINE_DATABASE_URL names, and use that from now on
    MoveToPostgres,
}

#[derive(Args)]
pub struct RestoreArguments {
    file: PathBuf,
    /// The vault.key of the home that made the backup
    #[arg(long, value_name = "FILE")]
    key: Option<PathBuf>,
    /// If the vault key is lost, restore all that it did not seal
    #[arg(long, conflicts_with = "key")]
    without_key: bool,
    /// Restore it even if its log had been altered before it was made
    #[arg(long)]
    accept_broken_chain: bool,
    /// Make every check, and replace nothing. The server may be running
    #[arg(long)]
    dry_run: bool,
}

pub async fn run(command: Command, output: Output) -> Result<()> {
    // A limit on file sizes is something to report, and must not end this process.
    cancelled_by(&[])?;
    let home = Home::open()?;
    home.check_is_local()?;
    if let Ok(Some(Remote { url, .. })) = Remote::saved(&home) {
        note(&format!("This works on {}, and not on {url}, where you are logged in.", home.path.display()));
    }
    match command {
        Command::Backup { file, with_key } => back_up(&home, &file, with_key, output).await,
        Command::Restore(arguments) => restore(&home, arguments, output).await,
        Command::Reset { all, yes } => reset(&home, all, yes, output).await,
        Command::MoveToPostgres => move_to_postgres(&home, output).await,
    }
}

async fn alone_in(home: &Home) -> Result<Lock> {
    match home.enter().await? {
        Occupant::Us(lock) => Ok(lock),
        Occupant::Server(url) => Err(Error::conflict(
            format!("A server is running on {}, at {url}.", home.path.display()),
            "Nothing was changed. Stop it first.",
        )),
    }
}

async fn back_up(home: &Home, file: &Path, with_key: bool, output: Output) -> Result<()> {
    let interrupted = cancelled_by(&[SignalKind::interrupt(), SignalKind::terminate()])?;
    let installation = home.installation();
    let writing = installation.back_up(file, with_key, settings_without_secrets(home)?, home.launcher()?);
    let done = interrupted.run_until_cancelled(writing).await.ok_or_else(|| {
        Error::new(
            Code::Environment,
            "The backup was interrupted.",
            "Any earlier file is as it was. Try again.",
        )
    })??;
    done.warnings.iter().for_each(|warning| note(&format!("warning: {warning}")));
    output.data(&json!(done), || describe_backup(home, &done));
    Ok(())
}

fn describe_backup(home: &Home, done: &BackedUp) -> String {
    let needs = format!("Without it, a restore loses {SEALED}.");
    let key = match done.vault_key {
        KeyPlace::InBackup => "In the file, so whoever has the file can read every stored secret.".into(),
        KeyPlace::InHome => format!(
            "NOT in the file. Keep a copy of {} elsewhere, or add --with-key.\n{needs}",
            home.path.join("vault.key").display()
        ),
        KeyPlace::InSetting => format!("NOT in the file. It is TUGLINE_VAULT_KEY, so keep that.\n{needs}"),
        KeyPlace::Unknown => {
            format!("NOT in the file, and not found here. Keep the one that the server has.\n{needs}")
        }
    };
    let unread =
        (done.left_out > 0).then(|| format!(", and {} files that could not be copied", done.left_out));
    facts(&[
        ("File", Some(format!("{} ({})", done.backup.file, size(done.backup.bytes)))),
        (
            "Holds",
            Some(format!("The database up to event {}, and {} files", done.backup.head_seq, done.files)),
        ),
        ("Lacks", Some(format!("Your token, subscription logins and caches{}", unread.unwrap_or_default()))),
        ("Key", Some(key)),
    ])
}

async fn restore(home: &Home, arguments: RestoreArguments, output: Output) -> Result<()> {
    let RestoreArguments { file, key, without_key, accept_broken_chain, dry_run } = arguments;
    let key = key.map_or(if without_key { KeyChoice::GoWithout } else { KeyChoice::Refuse }, KeyChoice::File);
    let _lock = if dry_run { None } else { Some(alone_in(home).await?) };
    let done = home.installation().restore(file, key, accept_broken_chain, dry_run).await?;
    let settings = match done.settings.as_deref().filter(|_| !dry_run) {
        Some(settings) => place_settings(home, settings)?,
        None => None,
    };
    output.data(&json!(done), || describe_restore(&done, settings));
    if !dry_run {
        note(
            "Budgets know nothing of what was spent since then, and tokens that were revoked since work again.",
        );
    }
    Ok(())
}

fn describe_restore(done: &RestoredBackup, settings: Option<&str>) -> String {
    let made = local_time(done.created_at);
    let title = match done.dry_run {
        true => format!("The backup of {made} can be restored, as follows. Nothing was changed.\n"),
        false => format!("Restored the backup of {made}.\n"),
    };
    let chain = done
        .broken_at
        .map_or("The chain is intact.".into(), |seq| format!("Event {seq} is altered or missing."));
    let key = match done.vault_key {
        KeyOutcome::Unchanged => "This home's key opens it, and stays.".into(),
        KeyOutcome::FromBackup => "The one in the backup becomes this home's vault.key.".into(),
        KeyOutcome::FromFile => "The one that you gave becomes this home's vault.key.".into(),
        KeyOutcome::Lost => {
            format!("Lost, and with it {SEALED}.\nUnfinished runs are stopped, and their files kept.")
        }
    };
    let work = format!(
        "The emergency stop is on, so that no run, merge or routine does again what it did after the backup.\n\
         See `tugline runs` ({} unfinished), and go on with `tugline halt --release`.",
        done.unfinished_runs
    );
    let schema =
        done.replaced_schema.as_ref().map(|schema| format!(", and its tables in the schema {schema}"));
    let kept = done
        .replaced_folder
        .as_ref()
        .map(|folder| format!("What was here is in {}{}", folder.display(), schema.unwrap_or_default()));
    title
        + &facts(&[
            (
                "Holds",
                Some(format!(
                    "The database up to event {}, and {} files. {chain}",
                    done.head_seq, done.files
                )),
            ),
            ("Key", Some(key)),
            ("Work", done.is_halted.then_some(work)),
            ("Settings", settings.map(str::to_owned)),
            ("Replaced", kept),
        ])
}

/// The home's own settings may hold its keys and name its database, so they are never replaced.
fn place_settings(home: &Home, from_backup: &str) -> Result<Option<&'static str>> {
    let (name, words) = match settings_without_secrets(home)? {
        Some(own) if own == from_backup => return Ok(None),
        Some(_) => {
            (CONFIG_FROM_BACKUP, "Yours stay. The backup's differ, and are in config.from-backup.toml.")
        }
        None => (CONFIG, "The backup's are now config.toml. They hold no secret, and no database address."),
    };
    write_private_file(&home.path.join(name), from_backup).map(|()| Some(words))
}

fn read_config(home: &Home) -> Result<Option<String>> {
    let file = home.path.join(CONFIG);
    match fs::read_to_string(&file) {
        Err(cause) if cause.kind() == ErrorKind::NotFound => Ok(None),
        text => text.map(Some).on("read", &file),
    }
}

/// Comments go too, since an old key is often left in one.
fn settings_without_secrets(home: &Home) -> Result<Option<String>> {
    let Some(text) = read_config(home)? else { return Ok(None) };
    let (mut table, redactor) =
        (text.parse::<toml::Table>().map_err(|_| config_changed())?, Redactor::default());
    table.retain(|key, value| {
        let value = value.to_string();
        !["key", "token", "secret", "headers", "database_url"].iter().any(|end| key.ends_with(end))
            && redactor.mask(&value) == value
    });
    Ok(Some(table.to_string()))
}

/// It was read when the home was opened.
fn config_changed() -> Error {
    Error::conflict("config.toml was changed meanwhile.", "Try again.")
}

async fn reset(home: &Home, all: bool, yes: bool, output: Output) -> Result<()> {
    let installation = home.installation();
    let plan = {
        let _lock = alone_in(home).await?;
        installation.settle().await?;
        installation.plan_reset(all).await?
    };
    note(&describe_reset(home, &plan));
    if !yes {
        agree(output).await?;
    }
    let _lock = alone_in(home).await?;
    let mut left = installation.reset(plan.clone()).await?;
    left.retain(|name| !name.ends_with(".lock"));
    output.data(&json!({"removed": plan, "left": left}), || match (all, left.is_empty()) {
        (false, _) => "The data is cleared, and the keys are kept.".into(),
        (true, true) => "Everything is deleted.".into(),
        (true, false) => {
            format!("All that Tugline knew as its own is deleted. The home still has: {}", left.join(", "))
        }
    });
    Ok(())
}

fn describe_reset(home: &Home, plan: &ResetPlan) -> String {
    let database = if plan.on_postgres { "Tugline's tables in PostgreSQL" } else { "The database" };
    let database = plan.events.map_or_else(
        || format!("{database}, unread, so any unmerged work goes unlisted"),
        |events| {
            format!("{database}: {events} events, and all teams, tasks, charges, budgets, rules and people")
        },
    );
    let paths = Vec::from_iter(plan.paths.iter().map(|path| path.display().to_string())).join(", ");
    let mut unmerged = String::new();
    for task in &plan.unmerged {
        let fate = task.branch_ref.as_ref().map_or("its work is LOST".into(), |branch| {
            format!("its branch {branch} stays in your repository")
        });
        let _ = writeln!(unmerged, "{} {}: {fate}", id_tail(&task.id, 8), headline(&task.title, 60));
    }
    if plan.unmerged_count > plan.unmerged.len() as u64 {
        let _ = writeln!(unmerged, "and {} older missions", plan.unmerged_count - plan.unmerged.len() as u64);
    }
    if plan.scratch_folders > 0 {
        let _ =
            writeln!(unmerged, "The files of {} tasks without a repository are LOST", plan.scratch_folders);
    }
    let keys = match plan.all {
        true => {
            "Deleted, with the vault key. A backup made without --with-key then cannot be restored whole."
        }
        false => {
            "Kept: the vault key, your token, config.toml, providers, prices, runtimes, logins and connectors."
        }
    };
    format!("This deletes for good, in {}:\n", home.path.display())
        + &facts(&[
            ("Data", Some(database)),
            ("Files", Some(paths).filter(|paths| !paths.is_empty())),
            ("Unmerged", Some(unmerged).filter(|unmerged| !unmerged.is_empty())),
            ("Keys", Some(keys.into())),
        ])
}

async fn move_to_postgres(home: &Home, output: Output) -> Result<()> {
    let _lock = alone_in(home).await?;
    let moved = home.installation().move_to_postgres().await?;
    // Otherwise the first command without the variable would go on in the old file.
    let mut config: toml_edit::DocumentMut =
        read_config(home)?.unwrap_or_default().parse().map_err(|_| config_changed())?;
    config["database_url"] =
        toml_edit::value(home.settings.text(&settings::DATABASE_URL).unwrap_or_default());
    let file = home.path.join(CONFIG);
    write_private_file(&file, &config.to_string())?;
    output.data(&json!(moved), || {
        format!(
            "Moved {} rows of {} tables. Their counts and the chain of {} events match.\n",
            moved.rows, moved.tables, moved.head_seq
        ) + &facts(&[
            (
                "Settings",
                Some(format!("{} now names the database, and only you can read it.", file.display())),
            ),
            ("SQLite", Some(format!("{} stays, and is no longer used.", moved.sqlite_file.display()))),
            (
                "Key",
                Some("The vault key is unchanged. Any further node needs it as TUGLINE_VAULT_KEY.".into()),
            ),
        ])
    });
    Ok(())
}
