//! Gathers every secret that this server holds, so that none is ever stored or shown.

use secrecy::{ExposeSecret, SecretString};
use tugline_core::{Redactor, Result};
use tugline_providers::BUILT_IN;

use crate::Engine;

impl Engine {
    /// Makes the store mask every key that we hold.
    pub(crate) async fn refresh_redactor(&self) -> Result<()> {
        let _turn = self.redactor_turn.lock().await;
        self.read(|db, engine| {
            let stored = db.providers()?;
            // A damaged key is reported when it is used, and must not stop the server from starting.
            let stored = stored.iter().filter_map(|stored| engine.stored_key(stored).ok().flatten());
            let given = BUILT_IN.iter().filter_map(|known| engine.variable(known.key_variable));
            let gateway = engine.stored_gateway(db).ok().flatten();
            let stored =
                stored.chain(gateway.into_iter().flat_map(|gateway| gateway.secrets()).map(Into::into));
            let stored = stored.chain(engine.connector_secrets(db)?.into_iter().map(Into::into));
            let stored = stored.chain(engine.alert_webhook_secrets(db)?.into_iter().map(Into::into));
            let keys: Vec<_> =
                stored.chain(given.map(Into::into)).chain(engine.config.secrets.clone()).collect();
            let redactor = Redactor::new(keys.iter().map(SecretString::expose_secret));
            engine.store.set_redactor(redactor.with_keys(engine.config.ledger.masked_keys.clone()));
            Ok(())
        })
        .await
    }
}
