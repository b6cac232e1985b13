//! Whether each runtime is installed and signed in, by asking its program. No model is called.

use std::{
    collections::HashMap,
    path::{Path, PathBuf},
    time::{Duration, SystemTime},
};

use futures_util::future::try_join_all;
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use tugline_core::{Actor, Error, Result, text::headline};
use tugline_providers::Provider;
use tugline_runtimes::{Capabilities, Native, Profile, openclaw::OPENCLAW};
use tugline_store::{Reader, StoredAccount};
use tugline_workspace::{Exit, Finished, Limits, Needs, installation_of};
use utoipa::ToSchema;

use super::{Account, Wish, account_named, catalog::Known, quota::usage_limit_of};
use crate::{Engine, engine::NATIVE, nodes::account_holding};

const PROBE: Limits = Limits { timeout: Duration::from_secs(30), keep_bytes: 2000 };

#[derive(Debug, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct RuntimeInfo {
    pub id: String,
    pub name: String,
    /// The user added it.
    pub custom: bool,
    pub installed: bool,
    pub path: Option<String>,
    pub version: Option<String>,
    pub tested_version: Option<String>,
    pub install_command: Option<String>,
    /// The user's own, if they have set one.
    pub command: Vec<String>,
    /// The names of those that the user has set.
    pub variables: Vec<String>,
    /// What an agent on it uses if it names no model.
    pub usual_model: Option<String>,
    /// Why no agent can run on it yet.
    pub problem: Option<Error>,
    /// Those whose models it can use with a key.
    pub providers: Vec<String>,
    pub can_sign_in: bool,
    pub accounts: Vec<Account>,
    pub capabilities: Capabilities,
    /// The user's own instructions for this program, if they have any.
    pub personal_instructions_path: Option<String>,
    /// Agents on it are given a copy of them.
    pub uses_personal_instructions: bool,
}

/// What each command has said, for as long as its file stays the same.
#[derive(Default)]
pub(crate) struct Versions(Mutex<HashMap<Installed, String>>);

/// A command, and when its program's file was last changed.
type Installed = (Vec<String>, Option<SystemTime>);

impl Engine {
    pub async fn runtimes(&self) -> Result<Vec<RuntimeInfo>> {
        let (programs, accounts) = self.read(|db, engine| Ok((engine.programs(db)?, db.accounts()?))).await?;
        let probe = async |known: Known| -> Result<_> {
            let path = self.installed(&known.profile).ok().filter(|_| known.profile.id != OPENCLAW);
            let Some(path) = path else { return Ok((known, None, None)) };
            let own = accounts.iter().filter(|account| account.runtime == known.profile.id);
            let logins = try_join_all(own.map(|account| self.check_login(&known.profile, &path, account)));
            let (version, _) = tokio::try_join!(self.version(&known.profile, &path), logins)?;
            Ok((known, Some(path), version))
        };
        let (probed, gateway) =
            tokio::try_join!(try_join_all(programs.into_iter().map(probe)), self.gateway_status())?;
        self.read(move |db, engine| {
            let mut runtimes = vec![engine.describe_native(db)?];
            for (known, path, version) in probed {
                runtimes.push(engine.describe(db, known, path, version)?);
            }
            if let Some(runtime) = runtimes.iter_mut().find(|runtime| runtime.id == OPENCLAW) {
                let models = engine.stored_gateway(db)?.map(|stored| stored.models());
                runtime
                    .accounts
                    .iter_mut()
                    .for_each(|account| account.models = models.clone().unwrap_or_default());
                (runtime.installed, runtime.path, runtime.version) =
                    (models.is_some(), gateway.url, gateway.version);
                runtime.problem = gateway.problem.or(runtime.problem.take());
                runtime.providers.clear();
            }
            Ok(runtimes)
        })
        .await
    }

    fn describe_native(&self, db: &Reader) -> Result<RuntimeInfo> {
        let (usual_model, problem) = self.usual_choice(db, NATIVE);
        Ok(RuntimeInfo {
            id: NATIVE.into(),
            name: "Native".into(),
            custom: false,
            installed: true,
            path: None,
            version: Some(env!("CARGO_PKG_VERSION").into()),
            tested_version: None,
            install_command: None,
            command: Vec::new(),
            variables: Vec::new(),
            usual_model,
            problem,
            providers: self.all_providers(db)?.into_iter().map(|provider| provider.name).collect(),
            can_sign_in: false,
            accounts: Vec::new(),
            capabilities: Native::capabilities(),
            personal_instructions_path: None,
            uses_personal_instructions: false,
        })
    }

    fn describe(
        &self,
        db: &Reader,
        known: Known,
        path: Option<PathBuf>,
        version: Option<String>,
    ) -> Result<RuntimeInfo> {
        let Known { profile, changes, is_custom } = known;
        let (usual_model, problem) = self.usual_choice(db, &profile.id);
        let serves = |provider: &Provider| profile.dialect.is_served_by(provider);
        let describe = |account: StoredAccount| {
            Ok(Account {
                running: db.runs_on_account(&account.name)?,
                limited_until: usage_limit_of(db, &account.name)?.map(|limit| limit.resets_at),
                models: profile.models_of(&account.name).collect(),
                signed_in: account.signed_in,
                max_runs: account.max_runs,
                name: account.name,
            })
        };
        let accounts = db.accounts()?.into_iter().filter(|account| account.runtime == profile.id);
        Ok(RuntimeInfo {
            accounts: accounts.map(describe).collect::<Result<_>>()?,
            providers: self
                .all_providers(db)?
                .into_iter()
                .filter(serves)
                .map(|provider| provider.name)
                .collect(),
            personal_instructions_path: self
                .personal_instructions_file(&profile)
                .map(|file| file.display().to_string()),
            uses_personal_instructions: changes.instructions.is_some(),
            problem: self.missing_everywhere(db, &profile)?.or(problem),
            installed: path.is_some(),
            path: path.map(|path| path.display().to_string()),
            can_sign_in: is_custom || profile.login.is_some(),
            custom: is_custom,
            command: changes.command,
            variables: changes.variables.into_keys().collect(),
            id: profile.id,
            name: profile.name,
            tested_version: profile.tested_version,
            install_command: profile.install,
            capabilities: profile.capabilities,
            version,
            usual_model,
        })
    }

    pub(crate) fn usual_choice(&self, db: &Reader, runtime: &str) -> (Option<String>, Option<Error>) {
        let choice = self.choose(db, Wish { runtime, model: None, inherited: None, network: true });
        choice.map_or_else(|error| (None, Some(error)), |choice| (Some(choice.model), None))
    }

    async fn version(&self, profile: &Profile, path: &Path) -> Result<Option<String>> {
        let command = [&[path.display().to_string()][..], &profile.leading_arguments].concat();
        let key = (command, path.metadata().and_then(|file| file.modified()).ok());
        if let Some(version) = self.versions.0.lock().get(&key) {
            return Ok(Some(version.clone()));
        }
        let folder = self.workspaces.scratch(&format!("probe of {}", profile.id)).await?;
        let said = self.probe(profile, path, &profile.version_arguments, &folder).await;
        let is_version =
            |word: &&str| word.starts_with(|first: char| first.is_ascii_digit()) && word.contains('.');
        let version = said.ok().filter(|said| said.exit.success()).and_then(|said| {
            let words = said.output.split_whitespace().map(|word| word.trim_matches(['v', '.', ',']));
            words.into_iter().find(is_version).map(|word| headline(word, 40))
        });
        Ok(version.inspect(|version| drop(self.versions.0.lock().insert(key, version.clone()))))
    }

    async fn check_login(&self, profile: &Profile, path: &Path, account: &StoredAccount) -> Result<()> {
        let Some(login) = &profile.login else { return Ok(()) };
        // Only the node that has the login can tell.
        let holding = account_holding(&account.name);
        if self.read(move |db, engine| engine.other_holder(db, &holding)).await?.is_some() {
            return Ok(());
        }
        let said =
            self.probe(profile, path, &login.status_arguments, &self.account_folder(&account.name)).await;
        // A program that could not answer says nothing of its login, and work must not move to a key over that.
        let (name, signed_in) = match said.map(|said| said.exit) {
            Ok(Exit::Code(code @ (0 | 1))) => (account.name.clone(), code == 0),
            Ok(_) | Err(_) => return Ok(()),
        };
        if signed_in == account.signed_in {
            return Ok(());
        }
        self.write(Actor::System, move |tx| {
            account_named(tx, &name)?
                .map_or(Ok(()), |account| tx.save_account(&StoredAccount { signed_in, ..account }))
        })
        .await
    }

    /// In the sandbox, since a program obeys settings in its folder, and agents can write an account's.
    async fn probe(
        &self,
        profile: &Profile,
        path: &Path,
        arguments: &[String],
        state: &Path,
    ) -> Result<Finished> {
        let needs = Needs {
            folder: state.to_owned(),
            private: self.config.home.clone(),
            shown: installation_of(path),
            ..Needs::default()
        };
        let sandbox = match self.sandbox_status().await.enforced {
            true => Some(self.workspaces.sandbox(needs, None).await?),
            false => None,
        };
        let launcher =
            self.config.launcher.clone().confined(sandbox).setting(&profile.account_variables(state));
        launcher.run(path, &[&profile.leading_arguments, arguments].concat(), state, PROBE).await
    }
}
