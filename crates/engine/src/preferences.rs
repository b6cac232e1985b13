//! What the user chooses in the app for the whole installation.

use serde::{Deserialize, Serialize};
use serde_json::json;
use tugline_core::{Actor, EventKind, Result, Subject};
use utoipa::ToSchema;

use crate::Engine;

pub(crate) const DEFAULT_MODEL: &str = "default_model";
const ONBOARDED: &str = "onboarded";

#[derive(Debug, Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Preferences {
    /// No team has worked here yet, and the user has not been through the first steps or skipped them.
    pub needs_onboarding: bool,
    /// The model of agents that name none. Absent while no provider has a key.
    pub default_model: Option<String>,
}

/// What is left out stays as it is.
#[derive(Debug, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct PreferenceChange {
    pub onboarded: Option<bool>,
    /// An empty one goes back to the server's setting.
    pub default_model: Option<String>,
}

impl Engine {
    pub async fn preferences(&self) -> Result<Preferences> {
        self.read(|db, engine| {
            Ok(Preferences {
                needs_onboarding: db.meta(ONBOARDED)?.is_none_or(|onboarded| onboarded != "true")
                    && !db.has_a_team_worked()?,
                default_model: engine.default_model(db).ok(),
            })
        })
        .await
    }

    pub async fn change_preferences(&self, change: PreferenceChange) -> Result<()> {
        self.write(Actor::User, move |tx| {
            if let Some(onboarded) = change.onboarded {
                tx.set_meta(ONBOARDED, &onboarded.to_string())?;
            }
            match change.default_model.as_deref().map(str::trim) {
                Some("") => tx.set_meta(DEFAULT_MODEL, "")?,
                Some(model) => tx.set_meta(DEFAULT_MODEL, &tx.engine.check_model_name(tx, model)?)?,
                None => {}
            }
            let data = json!({"onboarded": change.onboarded, "defaultModel": change.default_model});
            tx.log(EventKind::SettingChanged, Subject::default(), data);
            Ok(())
        })
        .await
    }
}
