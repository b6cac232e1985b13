//! The prices that users set, which win over the list's.

use serde::{Deserialize, Serialize};
use serde_json::json;
use tugline_core::{Actor, Code, Error, EventKind, Price, Result, Subject, limits};
use tugline_providers::ModelName;
use utoipa::ToSchema;

use crate::Engine;

#[derive(Debug, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct ModelPrice {
    pub model: String,
    /// Dollars for a million tokens.
    pub price: Price,
}

impl Engine {
    /// Without a price, the model goes back to its list price.
    pub async fn set_price(&self, model: &str, price: Option<Price>) -> Result<()> {
        let model = ModelName::parse(limits::name("The model's name", model)?)?.to_string();
        self.write(Actor::User, move |tx| {
            match &price {
                Some(price) => tx.save_price(&model, price)?,
                None if tx.delete_price(&model)? => {}
                None => {
                    let message = format!("No price has been set for {model}.");
                    return Err(Error::new(
                        Code::NotFound,
                        message,
                        "`tugline prices` lists those that have.",
                    ));
                }
            }
            tx.log(EventKind::SettingChanged, Subject::default(), json!({"model": model, "price": price}));
            Ok(())
        })
        .await
    }
}
