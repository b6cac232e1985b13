//! A program's own login, kept in a folder that Tugline owns. Tugline never reads it, and never sees its traffic.

use std::{collections::BTreeMap, fs, io::ErrorKind, os::unix::fs::DirBuilderExt, path::PathBuf};

use serde::{Deserialize, Serialize};
use serde_json::json;
use tugline_core::{Actor, Code, Error, EventKind, OnPath, Result, Subject};
use tugline_providers::{BUILT_IN, Format, Provider};
use tugline_runtimes::openclaw::OPENCLAW;
use tugline_store::{Reader, StoredAccount};
use tugline_workspace::real_path;
use utoipa::ToSchema;

use crate::{Engine, nodes::account_holding, providers::check_plain_name, signals::Signal, tx::Tx};

/// A subscription is sized for one person, and more at once only reaches its limit sooner.
const USUAL_MAX_RUNS: u32 = 2;
const MOST_MAX_RUNS: u32 = 1000;

#[derive(Debug, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Account {
    /// It stands for the provider in a model's name.
    pub name: String,
    pub signed_in: bool,
    /// How many runs may use it at once.
    pub max_runs: u32,
    pub running: u32,
    /// When the usage limit that it has reached ends.
    pub limited_until: Option<i64>,
    /// Some models that it can run, the usual one first.
    pub models: Vec<String>,
}

#[derive(Debug, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct NewAccount {
    pub runtime: String,
    /// The runtime's id, if left out.
    pub name: Option<String>,
}

#[derive(Debug, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct AccountChange {
    pub max_runs: u32,
}

/// To be run at the user's terminal.
#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub struct LoginCommand {
    pub account: String,
    pub folder: String,
    /// Empty if the program has no login command. It then finds its own credentials, as by its variables.
    pub command: Vec<String>,
    pub variables: BTreeMap<String, String>,
}

pub(crate) fn account_named(db: &Reader, name: &str) -> Result<Option<StoredAccount>> {
    Ok(db.accounts()?.into_iter().find(|account| account.name == name))
}

impl Engine {
    /// Empties the folder, since agents can write there and the login command runs outside the sandbox.
    pub async fn begin_login(&self, new: NewAccount) -> Result<LoginCommand> {
        let name = new.name.unwrap_or_else(|| new.runtime.clone());
        check_plain_name("an account", &name)?;
        self.write(Actor::User, move |tx| {
            let Some(known) = tx
                .engine
                .program(tx, &new.runtime)?
                .filter(|known| known.is_custom || known.profile.login.is_some())
            else {
                let message = format!("{} has no login that Tugline can keep.", new.runtime);
                return Err(Error::invalid(message, "Give it a key with `tugline provider set`."));
            };
            let (profile, earlier) = (known.profile, account_named(tx, &name)?);
            let program = tx.engine.installed(&profile)?.display().to_string();
            let is_provider = BUILT_IN.iter().any(|known| known.name == name)
                || tx.providers()?.iter().any(|stored| stored.name == name);
            if is_provider || earlier.as_ref().is_some_and(|account| account.runtime != profile.id) {
                return Err(Error::conflict(
                    format!("The name {name} is taken."),
                    "Choose another with --account.",
                ));
            }
            let folder = tx.empty_account_folder(&name)?;
            fs::DirBuilder::new().recursive(true).mode(0o700).create(&folder).on("make", &folder)?;
            tx.hold(&account_holding(&name), true)?;
            let max_runs = earlier.map_or(USUAL_MAX_RUNS, |account| account.max_runs);
            tx.save_account(&StoredAccount {
                name: name.clone(),
                runtime: new.runtime,
                max_runs,
                signed_in: profile.login.is_none(),
            })?;
            tx.lift_usage_limit(&name)?;
            tx.log(
                EventKind::SettingChanged,
                Subject::default(),
                json!({"account": name, "runtime": profile.id}),
            );
            let command = profile
                .login
                .as_ref()
                .map(|login| [&[program][..], &profile.leading_arguments, &login.arguments].concat());
            Ok(LoginCommand {
                account: name,
                command: command.unwrap_or_default(),
                variables: profile.account_variables(&folder),
                folder: folder.display().to_string(),
            })
        })
        .await
    }

    pub async fn change_account(&self, name: String, change: AccountChange) -> Result<()> {
        if !(1..=MOST_MAX_RUNS).contains(&change.max_runs) {
            let message = format!("An account cannot be limited to {} runs at once.", change.max_runs);
            return Err(Error::invalid(message, format!("Give a number from 1 to {MOST_MAX_RUNS}.")));
        }
        self.write(Actor::User, move |tx| {
            tx.save_account(&StoredAccount { max_runs: change.max_runs, ..find_account(tx, &name)? })?;
            tx.log(
                EventKind::SettingChanged,
                Subject::default(),
                json!({"account": name, "maxRuns": change.max_runs}),
            );
            tx.signal(Signal::Queued);
            Ok(())
        })
        .await
    }

    /// Deletes the login and the program's sessions.
    pub async fn remove_account(&self, name: String) -> Result<()> {
        self.write(Actor::User, move |tx| {
            if find_account(tx, &name)?.runtime == OPENCLAW {
                return Err(Error::invalid("A Gateway has no login.", "Use `tugline openclaw disconnect`."));
            }
            tx.empty_account_folder(&find_account(tx, &name)?.name)?;
            tx.log(EventKind::SettingChanged, Subject::default(), json!({"account": name, "removed": true}));
            tx.delete_account(&name)?;
            tx.lift_usage_limit(&name)
        })
        .await
    }

    pub(crate) fn account_folder(&self, name: &str) -> PathBuf {
        real_path(&self.config.home).join("accounts").join(name)
    }

    /// Stands for an account where a price is looked up. It is never called.
    pub(crate) fn priced_provider(&self, db: &Reader, account: &StoredAccount) -> Result<Provider> {
        let login = self.program(db, &account.runtime)?.and_then(|known| known.profile.login);
        Ok(Provider {
            name: login.map_or_else(|| account.name.clone(), |login| login.priced_as),
            format: Format::Chat,
            base_url: String::new(),
            key: None,
            key_source: String::new(),
            local: false,
        })
    }
}

impl Tx<'_> {
    fn empty_account_folder(&self, name: &str) -> Result<PathBuf> {
        if self.runs_on_account(name)? > 0 {
            return Err(Error::conflict(
                format!("The account {name} is in use."),
                "Pause or stop its runs first.",
            ));
        }
        let folder = self.engine.account_folder(name);
        match fs::remove_dir_all(&folder) {
            Err(cause) if cause.kind() != ErrorKind::NotFound => {
                Err(Error::io(format!("remove {}", folder.display()), &cause))
            }
            Ok(()) | Err(_) => Ok(folder),
        }
    }
}

fn find_account(db: &Reader, name: &str) -> Result<StoredAccount> {
    account_named(db, name)?.ok_or_else(|| {
        Error::new(Code::NotFound, "There is no such account.", "`tugline runtimes` lists them.")
    })
}
