//! Providers and their keys, from the environment and the store.

use secrecy::SecretString;
use serde::{Deserialize, Serialize};
use serde_json::json;
use tugline_core::{Actor, Code, Error, EventKind, Result, Subject, limits};
use tugline_providers::{BUILT_IN, BuiltIn, Format, Provider};
use tugline_runtimes::{Profile, openclaw::OPENCLAW};
use tugline_store::{Reader, StoredProvider};
use utoipa::ToSchema;

use crate::{Engine, runtimes::account_named, signals::Signal};

const VAULT: &str = "the vault";

#[derive(Debug, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct ProviderInfo {
    pub name: String,
    pub format: Format,
    pub base_url: String,
    /// Its models cost nothing.
    pub local: bool,
    /// Where its key comes from, if it has one.
    pub key_source: Option<String>,
    pub needs_key: bool,
    /// A good model to start with.
    pub usual_model: Option<String>,
}

/// What is left out stays as it is.
#[derive(Default, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct ProviderChange {
    pub api_key: Option<String>,
    pub base_url: Option<String>,
    pub format: Option<Format>,
    pub local: Option<bool>,
}

fn built_in(name: &str) -> Option<BuiltIn> {
    BUILT_IN.into_iter().find(|built_in| built_in.name == name)
}

fn usual_model(provider: &Provider) -> Option<String> {
    Some(format!("{}/{}", provider.name, built_in(&provider.name)?.default_model?))
}

fn with_key(provider: Provider) -> Result<Provider> {
    match built_in(&provider.name).filter(|known| known.needs_key && provider.key.is_none()) {
        None => Ok(provider),
        Some(BuiltIn { name, key_variable, .. }) => Err(Error::new(
            Code::MissingKey,
            format!("There is no API key for {name}."),
            format!(
                "Store one with `tugline provider set {name}`, or set {key_variable} where the server starts."
            ),
        )),
    }
}

impl Engine {
    pub async fn providers(&self) -> Result<Vec<ProviderInfo>> {
        let providers = self.read(|db, engine| engine.all_providers(db)).await?;
        let redactor = self.store.redactor();
        let describe = |provider: Provider| ProviderInfo {
            needs_key: built_in(&provider.name).is_some_and(|known| known.needs_key),
            usual_model: usual_model(&provider),
            key_source: provider.key.map(|_| provider.key_source),
            base_url: redactor.mask(&provider.base_url).into_owned(),
            name: provider.name,
            format: provider.format,
            local: provider.local,
        };
        Ok(providers.into_iter().map(describe).collect())
    }

    pub async fn set_provider(&self, name: String, change: ProviderChange) -> Result<()> {
        check_provider(&name, &change)?;
        self.write(Actor::User, move |tx| {
            if account_named(tx, &name)?.is_some() {
                return Err(Error::conflict(format!("An account is called {name}."), "Choose another name."));
            }
            let stored = tx.providers()?.into_iter().find(|stored| stored.name == name);
            let stored = tx.engine.changed(&name, stored, &change)?;
            tx.log(EventKind::SettingChanged, Subject::default(), json!({"provider": name}));
            tx.signal(Signal::Doubt);
            tx.save_provider(&stored)
        })
        .await?;
        self.refresh_redactor().await
    }

    /// A built-in provider goes back to what the environment says.
    pub async fn remove_provider(&self, name: String) -> Result<()> {
        self.write(Actor::User, move |tx| {
            if !tx.delete_provider(&name)? {
                let message = format!("Nothing is stored for the provider {name:?}.");
                return Err(Error::new(Code::NotFound, message, "`tugline providers` lists them."));
            }
            tx.log(EventKind::SettingChanged, Subject::default(), json!({"provider": name, "removed": true}));
            Ok(())
        })
        .await
    }

    /// Asks for the provider's models with a key or address that is being tried, and stores nothing.
    pub async fn test_provider(&self, name: String, change: ProviderChange) -> Result<Vec<String>> {
        check_provider(&name, &change)?;
        let provider = self.read(move |db, engine| {
            let stored = db.providers()?.into_iter().find(|stored| stored.name == name);
            let known = engine.combine(&name, stored.as_ref()).ok();
            let tried = engine.combine(&name, Some(&engine.changed(&name, stored, &change)?))?;
            // A key that we hold goes only to the address that it was given for.
            let is_elsewhere = known.is_none_or(|known| known.base_url != tried.base_url);
            with_key(Provider {
                key: tried.key.filter(|_| change.api_key.is_some() || !is_elsewhere),
                ..tried
            })
        });
        self.list_models(&provider.await?).await
    }

    /// Asks the provider which models it has.
    pub async fn models(&self, name: String) -> Result<Vec<String>> {
        let provider = self.read(move |db, engine| engine.usable_provider(db, &name)).await?;
        self.list_models(&provider).await
    }

    async fn list_models(&self, provider: &Provider) -> Result<Vec<String>> {
        let models = self.client.models(provider).await?;
        Ok(models.into_iter().map(|model| format!("{}/{model}", provider.name)).collect())
    }

    /// One for each provider that has a key.
    pub(crate) fn usual_models(&self, db: &Reader) -> Result<Vec<String>> {
        Ok(self
            .all_providers(db)?
            .iter()
            .filter(|provider| provider.key.is_some())
            .filter_map(usual_model)
            .collect())
    }

    pub(crate) fn usable_provider(&self, db: &Reader, name: &str) -> Result<Provider> {
        with_key(self.provider(db, name)?)
    }

    fn changed(
        &self,
        name: &str,
        stored: Option<StoredProvider>,
        change: &ProviderChange,
    ) -> Result<StoredProvider> {
        let known = built_in(name);
        let mut stored = stored.unwrap_or_else(|| StoredProvider {
            name: name.to_owned(),
            format: known.map_or(Format::Chat, |known| known.format).to_string(),
            base_url: None,
            local: known.is_some_and(|known| known.local),
            sealed_key: None,
        });
        stored.base_url = change.base_url.as_ref().map(|url| url.trim().to_owned()).or(stored.base_url);
        stored.format = change.format.map_or(stored.format, |format| format.to_string());
        stored.local = change.local.unwrap_or(stored.local);
        if let Some(key) = &change.api_key {
            stored.sealed_key = Some(self.vault.seal(name, &key.trim())?);
        }
        if known.is_none() && stored.base_url.is_none() {
            return Err(Error::invalid(
                format!("{name} is not a built-in provider, so it needs a URL."),
                format!("Give one, as in `tugline provider set {name} --url http://localhost:8080/v1`."),
            ));
        }
        Ok(stored)
    }

    pub(crate) fn provider(&self, db: &Reader, name: &str) -> Result<Provider> {
        let stored = db.providers()?.into_iter().find(|stored| stored.name == name);
        self.combine(name, stored.as_ref())
    }

    pub(crate) fn all_providers(&self, db: &Reader) -> Result<Vec<Provider>> {
        let stored = db.providers()?;
        let added = stored.iter().map(|stored| stored.name.as_str()).filter(|name| built_in(name).is_none());
        let names = BUILT_IN.iter().map(|known| known.name).chain(added);
        names.map(|name| self.combine(name, stored.iter().find(|stored| stored.name == name))).collect()
    }

    /// What is stored wins over the environment, since it was said to Tugline in particular.
    fn combine(&self, name: &str, stored: Option<&StoredProvider>) -> Result<Provider> {
        let mut provider = match (built_in(name), stored) {
            (Some(known), _) => Provider {
                name: name.to_owned(),
                format: known.format,
                base_url: self.variable(known.url_variable).unwrap_or(known.default_base_url).to_owned(),
                key: self.variable(known.key_variable).map(Into::into),
                key_source: known.key_variable.to_owned(),
                local: known.local,
            },
            (None, Some(_)) => Provider {
                name: name.to_owned(),
                format: Format::Chat,
                base_url: String::new(),
                key: None,
                key_source: VAULT.to_owned(),
                local: false,
            },
            (None, None) if name == OPENCLAW => return Err(crate::gateway::not_connected()),
            (None, None) => {
                if Profile::built_in().iter().any(|profile| profile.id == name && profile.login.is_some()) {
                    let hint = format!("Sign in with `tugline runtime login {name}`.");
                    return Err(Error::new(Code::MissingKey, format!("{name} is not signed in."), hint));
                }
                return Err(Error::new(
                    Code::UnknownModel,
                    format!("There is no provider called {name:?}."),
                    format!(
                        "Use anthropic, openai, openrouter or ollama, or add it with \
                         `tugline provider set {name} --url URL`."
                    ),
                ));
            }
        };
        if let Some(stored) = stored {
            provider.format = stored.format.parse()?;
            provider.local = stored.local;
            provider.base_url = stored.base_url.clone().unwrap_or(provider.base_url);
            if let Some(key) = self.stored_key(stored)? {
                (provider.key, provider.key_source) = (Some(key), VAULT.to_owned());
            }
        }
        Ok(provider)
    }

    pub(crate) fn stored_key(&self, stored: &StoredProvider) -> Result<Option<SecretString>> {
        let unseal = |sealed| self.vault.unseal::<String>(&stored.name, sealed).map(Into::into);
        stored.sealed_key.as_deref().map(unseal).transpose()
    }

    pub(crate) fn variable(&self, name: &str) -> Option<&str> {
        self.config.provider_variables.get(name).map(String::as_str)
    }
}

/// For a name that becomes part of a model's name or of a path. `what` completes "the name of ...".
pub(crate) fn check_plain_name(what: &str, name: &str) -> Result<()> {
    let is_plain =
        |letter: char| letter.is_ascii_lowercase() || letter.is_ascii_digit() || "-_.".contains(letter);
    if limits::name(&format!("The name of {what}"), name)? != name
        || !name.chars().all(is_plain)
        || name.starts_with(['.', '-'])
    {
        return Err(Error::invalid(
            format!("{name:?} cannot be the name of {what}."),
            "Use lower-case letters, digits and hyphens.",
        ));
    }
    Ok(())
}

fn check_provider(name: &str, change: &ProviderChange) -> Result<()> {
    check_plain_name("a provider", name)?;
    if let Some(key) = &change.api_key {
        limits::required_text("The key", key, limits::TEXT_BYTES)?;
    }
    if let Some(url) = &change.base_url {
        let url = limits::required_text("The URL", url, limits::TITLE_BYTES)?;
        if !url.starts_with("http://") && !url.starts_with("https://") {
            return Err(Error::invalid("The URL has no scheme.", "Start it with http:// or https://."));
        }
    }
    Ok(())
}
