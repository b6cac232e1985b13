//! A plugin's own events, and the allowance that keeps it from filling the log.

use serde_json::json;
use tugline_core::{
    Actor, Code, Error, EventKind, Result, Subject, new_id,
    plugin::{EMITTED_BYTES_IN_DAY, EMITTED_IN_MINUTE, Emission, PluginStatus},
    text::headline,
    time::{DAY_MS, MINUTE_MS},
};
use tugline_store::PluginRecord;

use crate::{Engine, signals::Signal, tx::Tx};

/// About what an event takes in the database beside its data.
const ENVELOPE_BYTES: u64 = 500;

impl Engine {
    /// Logs an event for the plugin whose type it has. With `plugin`, that must be the one.
    pub async fn emit_for_plugin(&self, plugin: Option<String>, emission: Emission) -> Result<()> {
        self.write(Actor::System, move |tx| {
            let name = plugin.as_deref().or(emission.own_type.split('.').next()).unwrap_or_default();
            let Some(mut plugin) = tx.plugin(name)? else {
                return Err(Error::new(
                    Code::Forbidden,
                    format!(
                        "No such plugin has declared the event type {:?}.",
                        headline(&emission.own_type, 100)
                    ),
                    "/api/plugins/event-types lists those that can be emitted.",
                ));
            };
            if plugin.status == PluginStatus::Disabled {
                let hint = format!("Enable it with `tugline plugin enable {name}`.");
                return Err(Error::conflict(format!("The plugin {name} is disabled."), hint));
            }
            let emission = plugin.manifest.admit(emission)?;
            if let Some(free_at) = tx.emit_within_allowance(&mut plugin, vec![emission]) {
                return Err(Error::new(
                    Code::LimitReached,
                    format!("A plugin may emit {EMITTED_IN_MINUTE} events in a minute."),
                    format!("Send it again in {} s.", (free_at - tx.now()) / 1000 + 1),
                ));
            }
            tx.save_plugin(&plugin)
        })
        .await
    }
}

impl Tx<'_> {
    /// Logs all of them, or else none and says when the plugin may go on. The caller saves the plugin.
    pub(super) fn emit_within_allowance(
        &mut self,
        plugin: &mut PluginRecord,
        emissions: Vec<Emission>,
    ) -> Option<i64> {
        if emissions.is_empty() {
            return None;
        }
        if !(plugin.minute_at..plugin.minute_at + MINUTE_MS).contains(&self.now()) {
            (plugin.minute_at, plugin.emitted) = (self.now(), 0);
        }
        if plugin.emitted >= EMITTED_IN_MINUTE {
            return Some(plugin.minute_at + MINUTE_MS);
        }
        if !(plugin.day_at..plugin.day_at + DAY_MS).contains(&self.now()) {
            (plugin.day_at, plugin.day_bytes) = (self.now(), 0);
        }
        plugin.emitted += emissions.len() as u32;
        let name = &plugin.manifest.name;
        for Emission { own_type, data, team_id, task_id, agent_id, run_id } in emissions {
            let subject = Subject { team_id, task_id, agent_id, run_id, ..Subject::default() };
            let data = json!({"name": name, "type": own_type, "data": data});
            plugin.day_bytes += data.to_string().len() as u64 + ENVELOPE_BYTES;
            self.log(EventKind::PluginEvent, subject, data);
        }
        if plugin.day_bytes > EMITTED_BYTES_IN_DAY {
            self.disable_flooding(plugin);
        } else if plugin.emitted >= EMITTED_IN_MINUTE {
            let message =
                format!("It has emitted {EMITTED_IN_MINUTE} events within a minute, and is slowed down.");
            let data =
                json!({"name": name, "change": "throttled", "message": message, "needsAttention": true});
            self.log(EventKind::Plugin, Subject::default(), data);
        }
        None
    }

    /// It keeps its place in the log, as any disabled plugin does.
    fn disable_flooding(&mut self, plugin: &mut PluginRecord) {
        let (name, most) = (&plugin.manifest.name, EMITTED_BYTES_IN_DAY >> 20);
        let message = format!(
            "It has emitted {most} MiB within a day, and is disabled. `tugline plugin enable {name}` starts it again."
        );
        let data = json!({"name": name, "change": "disabled", "message": message, "needsAttention": true});
        self.log(EventKind::Plugin, Subject::default(), data);
        (plugin.status, plugin.revision, plugin.last_error) =
            (PluginStatus::Disabled, new_id(), Some(message));
        self.signal(Signal::Plugins);
    }
}
