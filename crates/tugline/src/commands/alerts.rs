//! Alerts, their rules and their webhooks.

use clap::{Args, Subcommand};
use reqwest::Method;
use serde_json::{Value, json};
use tugline_core::{Result, alerts::Alert, id_tail, text::headline};
use tugline_engine::{AlertRuleInfo, AlertRuleOrigin, AlertWebhook};

use super::{Context, providers::read_secret};
use crate::{cli::PageArguments, client::route, output::local_time};

const SEVERITIES: [&str; 3] = ["info", "warning", "critical"];

#[derive(Args)]
pub struct ListArguments {
    /// Those that were acknowledged or resolved
    #[arg(long)]
    history: bool,
    /// Only those of this severity
    #[arg(long, value_parser = SEVERITIES)]
    severity: Option<String>,
    #[command(flatten)]
    page: PageArguments,
}

#[derive(Subcommand)]
pub enum Command {
    /// Acknowledge an alert, which moves it to the history
    #[command(visible_alias = "ack")]
    Acknowledge {
        #[arg(required_unless_present = "all")]
        alert: Option<String>,
        /// Every open alert
        #[arg(long, conflicts_with = "alert")]
        all: bool,
    },
    /// List the rules
    Rules,
    /// Add, change or remove a rule
    #[command(subcommand)]
    Rule(RuleCommand),
    /// List the webhooks that alerts go to
    Webhooks,
    /// Add, change, test or remove a webhook
    #[command(subcommand)]
    Webhook(WebhookCommand),
}

#[derive(Subcommand)]
pub enum RuleCommand {
    /// Add a rule
    #[command(mut_arg("on", |on| on.required(true)))]
    Add {
        name: String,
        #[command(flatten)]
        fields: RuleFields,
    },
    /// Change a rule. What is left out stays as it is
    Edit {
        rule: String,
        #[command(flatten)]
        fields: RuleFields,
    },
    /// Delete a rule of your own, or put any other back as it came
    Remove { rule: String },
}

#[derive(Args)]
pub struct RuleFields {
    /// A kind of event, or a plugin's event type
    #[arg(long, value_name = "KIND")]
    on: Option<String>,
    /// Such as "costUsd > 2". Repeat it for more, or give it no value for none
    #[arg(long = "where", value_name = "CONDITION", num_args = 0..=1)]
    conditions: Option<Vec<String>>,
    /// Raise once in each run with more matches than this
    #[arg(long, value_name = "COUNT")]
    more_than: Option<u32>,
    /// With execution_started: raise once a run has gone on this long
    #[arg(long, value_name = "SECONDS")]
    longer_than: Option<u32>,
    /// Matches that agree in these fields are one alert
    #[arg(long, value_name = "FIELDS", value_delimiter = ',', num_args = 0..=1)]
    group_by: Option<Vec<String>>,
    /// Kinds of event that resolve the alert of their group
    #[arg(long, value_name = "KINDS", value_delimiter = ',', num_args = 0..=1)]
    until: Option<Vec<String>>,
    /// How grave its alerts are
    #[arg(long, value_parser = SEVERITIES)]
    severity: Option<String>,
    /// Whether it goes to browsers and webhooks
    #[arg(long)]
    deliver: Option<bool>,
    /// Whether it raises alerts
    #[arg(long)]
    enabled: Option<bool>,
}

#[derive(Subcommand)]
pub enum WebhookCommand {
    /// Add a webhook. Its URL is read from standard input
    Add(WebhookFields),
    /// Change a webhook
    Edit {
        #[command(flatten)]
        fields: WebhookFields,
        /// Read a new URL too
        #[arg(long = "url")]
        reads_url: bool,
    },
    /// Send it a sample alert
    Test { name: String },
    /// Remove a webhook
    Remove { name: String },
}

#[derive(Args)]
pub struct WebhookFields {
    name: String,
    /// How its messages are written [default: that of the URL's service, or else plain]
    #[arg(long, value_parser = ["plain", "slack", "discord", "ntfy"])]
    format: Option<String>,
    /// Milder alerts are not sent
    #[arg(long, value_parser = SEVERITIES)]
    least_severity: Option<String>,
    /// Never an argument, which other users could see in a list of processes.
    #[arg(skip)]
    url: Option<String>,
}

impl Command {
    pub(super) fn with_url_read(mut self) -> Result<Self> {
        if let Self::Webhook(WebhookCommand::Add(fields) | WebhookCommand::Edit { fields, reads_url: true }) =
            &mut self
        {
            fields.url = Some(read_secret("The webhook's URL: ")?);
        }
        Ok(self)
    }
}

impl RuleFields {
    fn over(self, mut rule: Value) -> Value {
        let given = [
            ("on", json!(self.on)),
            ("where", json!(self.conditions)),
            ("moreThan", json!(self.more_than)),
            ("longerThanSeconds", json!(self.longer_than)),
            ("groupBy", json!(self.group_by)),
            ("until", json!(self.until)),
            ("severity", json!(self.severity)),
            ("deliver", json!(self.deliver)),
            ("enabled", json!(self.enabled)),
        ];
        given.into_iter().filter(|(_, value)| !value.is_null()).for_each(|(name, value)| rule[name] = value);
        rule
    }
}

impl Context {
    pub(super) async fn list_alerts(&mut self, arguments: ListArguments) -> Result<()> {
        let wanted =
            route(&["alerts"]).with("open", Some(!arguments.history)).with("severity", arguments.severity);
        let answer = self.client.get(arguments.page.apply(wanted)).await?;
        let row = |alert: Alert| {
            [
                id_tail(&alert.id, 8).to_owned(),
                local_time(alert.last_at),
                alert.severity.to_string(),
                alert.title,
                alert.count.to_string(),
                headline(&alert.about, 40),
                headline(&alert.message, 80),
            ]
        };
        let rows = answer.field::<Vec<Alert>>("alerts")?.into_iter().map(row).collect();
        let header = ["ID", "LAST", "SEVERITY", "ALERT", "TIMES", "ABOUT", "MESSAGE"];
        self.output.table(&answer.0, header, rows, "No alerts.");
        Ok(())
    }

    pub(super) async fn alert(&mut self, command: Command) -> Result<()> {
        match command {
            Command::Acknowledge { alert, .. } => {
                let path =
                    Vec::from_iter(["alerts"].into_iter().chain(alert.as_deref()).chain(["acknowledge"]));
                let answer = self.client.post(route(&path), json!({})).await?;
                self.output
                    .data(&answer.0, || format!("Acknowledged {}.", answer.0["count"].as_u64().unwrap_or(1)));
                Ok(())
            }
            Command::Rules => self.list_alert_rules().await,
            Command::Rule(command) => self.alert_rule(command).await,
            Command::Webhooks => self.list_alert_webhooks().await,
            Command::Webhook(command) => self.alert_webhook(command).await,
        }
    }

    async fn alert_rule(&mut self, command: RuleCommand) -> Result<()> {
        let one = |rule: &str| route(&["alerts", "rules", rule]);
        match command {
            RuleCommand::Add { name, fields } => {
                self.client.post(route(&["alerts", "rules"]), fields.over(json!({"name": name}))).await?
            }
            RuleCommand::Edit { rule, fields } => {
                let old = self.client.get(one(&rule)).await?.field("rule")?;
                self.client.call(Method::PUT, one(&rule), fields.over(old)).await?
            }
            RuleCommand::Remove { rule } => self.client.call(Method::DELETE, one(&rule), Value::Null).await?,
        };
        self.list_alert_rules().await
    }

    async fn list_alert_rules(&mut self) -> Result<()> {
        let answer = self.client.get(route(&["alerts", "rules"])).await?;
        let row = |AlertRuleInfo { id, origin, rule, .. }| {
            let count = (rule.more_than > 0).then(|| format!("more than {} in a run", rule.more_than));
            let time = rule.longer_than_seconds.map(|seconds| format!("longer than {seconds} s"));
            let when = Vec::from_iter([rule.on].into_iter().chain(rule.conditions).chain(count).chain(time));
            let state = match (rule.enabled, rule.deliver) {
                (false, _) => "off",
                (true, false) => "in the app only",
                (true, true) => "delivered",
            };
            let id = if origin == AlertRuleOrigin::User { id_tail(&id, 8).to_owned() } else { id };
            [id, rule.name, rule.severity.to_string(), state.to_owned(), when.join(", ")]
        };
        let rows = answer.field::<Vec<AlertRuleInfo>>("rules")?.into_iter().map(row).collect();
        self.output.table(&answer.0, ["ID", "NAME", "SEVERITY", "STATE", "WHEN"], rows, "No rules.");
        Ok(())
    }

    async fn alert_webhook(&mut self, command: WebhookCommand) -> Result<()> {
        let one = |name: &str| route(&["alerts", "webhooks", name]);
        let body = |name: Option<&str>, fields: &WebhookFields| json!({"name": name, "url": fields.url, "format": fields.format, "leastSeverity": fields.least_severity});
        match command {
            WebhookCommand::Add(fields) => {
                self.client.post(route(&["alerts", "webhooks"]), body(Some(&fields.name), &fields)).await?
            }
            WebhookCommand::Edit { fields, .. } => {
                self.client.call(Method::PATCH, one(&fields.name), body(None, &fields)).await?
            }
            WebhookCommand::Remove { name } => {
                self.client.call(Method::DELETE, one(&name), Value::Null).await?
            }
            WebhookCommand::Test { name } => {
                let answer =
                    self.client.post(route(&["alerts", "webhooks", &name, "test"]), json!({})).await?;
                self.output.data(&answer.0, || "The webhook took the sample.".to_owned());
                return Ok(());
            }
        };
        self.list_alert_webhooks().await
    }

    async fn list_alert_webhooks(&mut self) -> Result<()> {
        let answer = self.client.get(route(&["alerts", "webhooks"])).await?;
        let row = |webhook: AlertWebhook| {
            let delivered = webhook.last_success_at.map(|time| format!("Delivered {}", local_time(time)));
            [
                webhook.name,
                webhook.format.to_string(),
                webhook.host,
                webhook.least_severity.to_string(),
                webhook.queued.to_string(),
                webhook.last_error.or(delivered).unwrap_or_default(),
            ]
        };
        let rows = answer.field::<Vec<AlertWebhook>>("webhooks")?.into_iter().map(row).collect();
        let header = ["NAME", "FORMAT", "HOST", "FROM", "QUEUED", "LAST ATTEMPT"];
        self.output.table(
            &answer.0,
            header,
            rows,
            "No webhooks. Add one with `tugline alert webhook add NAME`.",
        );
        Ok(())
    }
}
