//! Takes each webhook its queue as one message. The queue is stored, so an outage or a restart loses nothing,
//! and each webhook goes at its own pace.

use std::{cmp::Reverse, future::pending, time::Duration};

use reqwest::header::CONTENT_TYPE;
use serde_json::json;
use tokio::{task::JoinSet, time::sleep};
use tokio_util::sync::CancellationToken;
use tugline_core::{
    Actor, Code, Error, EventKind, Result, Subject,
    alerts::{Alert, AlertSeverity, AlertStatus, LinkedAlert},
    new_id,
};
use tugline_providers::{retry_after, root_cause};
use tugline_store::{AlertWebhookRecord, now};

use super::{RETRY_STORE_AFTER, webhooks::find_webhook};
use crate::{Engine, backoff::backoff, tx::Tx};

const DEADLINE: Duration = Duration::from_secs(15);
/// How long a node has a webhook to itself, in case it dies while it sends.
const CLAIM_MS: i64 = 30_000;
const ALERTS_IN_MESSAGE: u32 = 100;
const FIRST_PAUSE: Duration = Duration::from_secs(1);
const LONGEST_PAUSE: Duration = Duration::from_secs(900);
/// After this long, an alert that still cannot be sent is left to the app.
const PATIENCE_MS: i64 = 86_400_000;

struct Parcel {
    webhook: AlertWebhookRecord,
    alerts: Vec<Alert>,
}

/// The answer's body is left out, since many servers repeat the URL in theirs.
struct Setback {
    message: String,
    /// The same message may be taken later.
    may_pass: bool,
    asked_pause: Duration,
}

impl Engine {
    /// Returns once `judged` is cancelled and what was due by then has been tried.
    pub(super) async fn deliver_alerts(&self, judged: &CancellationToken) {
        let mut sending = JoinSet::new();
        loop {
            let is_last = judged.is_cancelled();
            let due_at = self.send_what_is_due(&mut sending).await.unwrap_or_else(|error| {
                tracing::error!("alerts cannot be delivered: {error}");
                Some(now() + RETRY_STORE_AFTER.as_millis() as i64)
            });
            if is_last && sending.is_empty() {
                return;
            }
            let due = async {
                let Some(due_at) = due_at else { return pending().await };
                sleep(Duration::from_millis((due_at - now()).max(1) as u64)).await;
            };
            tokio::select! {
                () = due => {}
                () = self.signals.deliveries_changed.notified() => {}
                Some(_) = sending.join_next() => {}
                () = judged.cancelled(), if !is_last => {}
            }
        }
    }

    /// Says when to look again.
    async fn send_what_is_due(&self, sending: &mut JoinSet<()>) -> Result<Option<i64>> {
        let webhooks = self.store.read(|db| db.alert_webhooks()).await?;
        let due_at = webhooks.iter().filter(|webhook| webhook.queued > 0).map(|webhook| webhook.due_at).min();
        if due_at.is_some_and(|due_at| due_at <= now()) {
            for parcel in self.write(Actor::System, |tx| tx.claim_parcels()).await? {
                sending.spawn(self.clone().carry(parcel));
            }
        }
        Ok(due_at)
    }

    async fn carry(self, parcel: Parcel) {
        let setback = self.post_alerts(&parcel.webhook, parcel.alerts.clone()).await.err();
        if let Err(error) = self.write(Actor::System, move |tx| tx.settle_parcel(parcel, setback)).await {
            tracing::error!("a delivery of alerts could not be recorded, and will be repeated: {error}");
        }
    }

    /// Sends a sample now, and gives the reason if it was not taken.
    pub async fn test_alert_webhook(&self, reference: String) -> Result<()> {
        let webhook = self.store.read(move |db| find_webhook(db, &reference)).await?;
        let sample = Alert {
            id: new_id(),
            rule_id: "test".into(),
            status: AlertStatus::Open,
            severity: AlertSeverity::Info,
            title: "Test".into(),
            about: webhook.name.clone(),
            message: "Tugline's alerts will arrive here.".into(),
            path: "/alerts".into(),
            task_id: None,
            run_id: None,
            count: 1,
            first_at: now(),
            last_at: now(),
            closed_at: None,
            notified_at: Some(now()),
        };
        let sent = self.post_alerts(&webhook, vec![sample]).await;
        sent.map_err(|setback| {
            Error::new(Code::Environment, setback.message, "Check its URL and its format.")
        })
    }

    async fn post_alerts(&self, webhook: &AlertWebhookRecord, mut alerts: Vec<Alert>) -> Result<(), Setback> {
        let passing = |message| Setback { message, may_pass: true, asked_pause: Duration::ZERO };
        let site = self.config.public_url.as_ref().unwrap_or(&self.config.url).trim_end_matches('/');
        alerts.sort_by_key(|alert| Reverse(alert.severity));
        let link = |alert: Alert| LinkedAlert { url: format!("{site}{}", alert.path), alert };
        let notice =
            webhook.format.notice(&Vec::from_iter(alerts.into_iter().map(link)), &format!("{site}/alerts"));

        let url = self.webhook_url(webhook).map_err(|error| passing(error.message))?;
        let http = self.client.pool_for(&url).map_err(|error| passing(error.message))?;
        let request = http.post(url).query(&notice.query).header(CONTENT_TYPE, notice.content_type);
        let response = request.body(notice.body).timeout(DEADLINE).send().await.map_err(|cause| {
            passing(format!("The webhook did not answer: {}.", root_cause(&cause.without_url())))
        })?;
        let status = response.status();
        if status.is_success() {
            return Ok(());
        }
        Err(Setback {
            message: format!("The webhook answered {status}."),
            may_pass: matches!(status.as_u16(), 408 | 425 | 429 | 500..),
            asked_pause: retry_after(response.headers()).unwrap_or_default(),
        })
    }
}

impl Tx<'_> {
    fn claim_parcels(&self) -> Result<Vec<Parcel>> {
        let mut parcels = Vec::new();
        for mut webhook in self.alert_webhooks()? {
            if webhook.queued > 0 && webhook.due_at <= self.now() {
                webhook.due_at = self.now() + CLAIM_MS;
                self.save_alert_webhook(&webhook)?;
                parcels.push(Parcel {
                    alerts: self.alerts_queued_for(&webhook.id, ALERTS_IN_MESSAGE)?,
                    webhook,
                });
            }
        }
        Ok(parcels)
    }

    fn settle_parcel(&mut self, parcel: Parcel, setback: Option<Setback>) -> Result<()> {
        let Parcel { webhook: claimed, mut alerts } = parcel;
        let Some(mut webhook) = self.alert_webhooks()?.into_iter().find(|it| it.id == claimed.id) else {
            return Ok(());
        };
        let now = self.now();
        (webhook.last_error, webhook.failures) = match &setback {
            // The user has changed it meanwhile, so the failure says nothing of it.
            Some(_) if webhook.due_at != claimed.due_at => return Ok(()),
            Some(setback) => (Some(setback.message.clone()), webhook.failures + 1),
            None => (None, 0),
        };
        webhook.due_at = now;
        match &setback {
            None => webhook.last_success_at = Some(now),
            Some(Setback { may_pass: true, asked_pause, .. }) => {
                let pause = backoff(FIRST_PAUSE, LONGEST_PAUSE, webhook.failures).max(*asked_pause);
                webhook.due_at += pause.min(LONGEST_PAUSE).as_millis() as i64;
                alerts.retain(|alert| alert.notified_at.is_none_or(|since| now - since > PATIENCE_MS));
            }
            Some(_) => {}
        }
        alerts.iter().try_for_each(|alert| self.dequeue_delivery(&webhook.id, &alert.id))?;
        let change = match (&setback, alerts.is_empty()) {
            (None, _) => "delivered",
            (Some(_), true) => "delayed",
            (Some(_), false) => "undelivered",
        };
        let ids = Vec::from_iter(alerts.iter().map(|alert| &alert.id));
        let data = json!({"change": change, "webhook": webhook.name, "alertIds": ids, "message": webhook.last_error});
        self.log(EventKind::Alert, Subject::default(), data);
        self.save_alert_webhook(&webhook)
    }
}
