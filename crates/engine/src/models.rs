//! From a model's name to one that can be called, and the model to use when none is named.

use tugline_core::{Code, Error, Result, limits};
use tugline_providers::{Model, ModelName};
use tugline_store::Reader;

use crate::{Engine, preferences::DEFAULT_MODEL, runtimes::account_named};

impl Engine {
    /// A model that can be called now: its provider is known and has its key.
    pub(crate) fn model(&self, db: &Reader, name: &str) -> Result<Model> {
        let name = ModelName::parse(limits::name("The model's name", name)?)?;
        let provider = match account_named(db, &name.provider)? {
            Some(account) => self.priced_provider(db, &account)?,
            None => self.usable_provider(db, &name.provider)?,
        };
        Ok(Model { provider, name: name.model, context_tokens: self.config.context_tokens })
    }

    /// Checks a name that will be used later, when the key may have been added.
    pub(crate) fn check_model_name(&self, db: &Reader, name: &str) -> Result<String> {
        let name = ModelName::parse(limits::name("The model's name", name)?)?;
        if account_named(db, &name.provider)?.is_none() {
            self.provider(db, &name.provider)?;
        }
        Ok(name.to_string())
    }

    /// The one chosen in the app, the setting, or else the usual model of the first provider that has a key, or
    /// of the first account.
    pub(crate) fn default_model(&self, db: &Reader) -> Result<String> {
        if let Some(model) =
            db.meta(DEFAULT_MODEL)?.filter(|model| !model.is_empty()).or(self.config.default_model.clone())
        {
            return Ok(model);
        }
        let mut models = self.usual_models(db)?;
        for account in db.accounts()?.iter().filter(|account| account.signed_in) {
            models.extend(
                self.program(db, &account.runtime)?
                    .and_then(|known| known.profile.models_of(&account.name).next()),
            );
        }
        models.into_iter().next().ok_or_else(|| {
            Error::new(
                Code::MissingKey,
                "No model provider has an API key.",
                "Set ANTHROPIC_API_KEY, OPENAI_API_KEY or OPENROUTER_API_KEY, and restart Tugline if it is running \
                 already. Or store a key with `tugline provider set anthropic`, sign in to a subscription with \
                 `tugline runtime login claude-code`, or name a local model, as in `--model ollama/qwen3`.",
            )
        })
    }
}
