//! Approvals, the gate's rules, caps and the emergency stop.

use clap::{Args, Subcommand};
use reqwest::Method;
use serde_json::{Map, Value, json};
use tugline_core::{ApprovalDecision, Code, Error, Result, id_tail, text::headline};
use tugline_engine::{Approval, Governance, RuleTrial};

use super::Context;
use crate::{
    cli::PageArguments,
    client::{Answer, route},
    output::{facts, local_time, note},
};

const CELL_CHARS: usize = 90;

#[derive(Subcommand)]
pub enum RuleCommand {
    /// Add a rule, ahead of the others
    Add(RuleArguments),
    /// Show which recent calls a rule would have decided differently, without saving it
    Try(RuleArguments),
    /// Remove a rule
    Remove { id: String },
    /// Choose what decides the calls that no rule does
    Preset {
        #[arg(value_parser = ["careful", "standard", "unattended"])]
        preset: String,
    },
}

#[derive(Args)]
pub struct RuleArguments {
    #[arg(value_parser = ["allow", "ask", "deny"])]
    effect: String,
    /// A tool's name, or a glob
    #[arg(long)]
    tool: Option<String>,
    /// A glob, as in .gitignore
    #[arg(long)]
    path: Option<String>,
    /// A command's words, such as "git push *"
    #[arg(long)]
    command: Option<String>,
    /// Only for this agent's calls
    #[arg(long, value_name = "NAME")]
    agent: Option<String>,
    /// Why. An agent that is denied reads it
    #[arg(long)]
    note: Option<String>,
    /// Its place in the order, from 0
    #[arg(long)]
    position: Option<usize>,
}

impl RuleArguments {
    fn body(self) -> Value {
        let Self { effect, tool, path, command, agent, note, position } = self;
        json!({"rule": {"effect": effect, "tool": tool, "path": path, "command": command, "agentId": agent, "note": note}, "position": position})
    }
}

/// Reads `NAME=VALUE`, where `none` unsets a cap that may be unset.
pub fn assignment(text: &str) -> Result<(String, Value), String> {
    let (name, value) = text.split_once('=').ok_or("write it as NAME=VALUE")?;
    let value = if value == "none" { Ok(Value::Null) } else { value.parse().map(Value::Number) };
    Ok((name.to_owned(), value.map_err(|_| "the value must be a number")?))
}

/// All that a person needs to decide.
pub fn describe(approval: &Approval) -> String {
    let request = &approval.request;
    let whole =
        request.input["command"].as_str().map_or_else(|| format!("{:#}", request.input), str::to_owned);
    let always: Vec<_> = request.always.iter().map(|offered| offered.text.as_str()).collect();
    facts(&[
        ("Approval", Some(id_tail(&approval.id, 8).to_owned())),
        ("Agent", Some(approval.agent_name.clone())),
        ("Task", approval.task_title.clone()),
        ("Session", approval.session_label.clone()),
        ("Tool", Some(request.tool_name.clone())),
        ("Call", Some(whole)),
        ("Why", Some(request.reason.clone())),
        ("Always", Some(always.join("\n")).filter(|always| !always.is_empty())),
        ("Expires", Some(local_time(approval.expires_at))),
    ])
}

impl Context {
    pub(super) async fn list_approvals(&mut self, page: PageArguments) -> Result<()> {
        let answer = self
            .client
            .get(page.apply(route(&["tools", "approvals"]).with("status", Some("pending"))))
            .await?;
        let approvals: Vec<Approval> = answer.field("approvals")?;
        self.output.data(&answer.0, || match approvals.as_slice() {
            [] => "Nothing waits for approval.".to_owned(),
            waiting => waiting.iter().rev().map(|approval| describe(approval) + "\n").collect(),
        });
        Ok(())
    }

    pub(super) async fn resolve(
        &mut self,
        target: &str,
        decision: ApprovalDecision,
        reason: Option<String>,
    ) -> Result<()> {
        let pending =
            route(&["tools", "approvals"]).with("status", Some("pending")).with("limit", Some(5000));
        let pending: Vec<Approval> = self.client.get(pending).await?.field("approvals")?;
        let names = |id: &str| id == target || id_tail(id, 8) == target;
        let found = pending
            .iter()
            .find(|approval| names(&approval.id) || approval.task_id.as_deref().is_some_and(names));
        let approves = decision != ApprovalDecision::Deny;
        if found.is_none() && self.decide_stage(target, approves, reason.as_deref()).await? {
            return Ok(());
        }
        let missing = || {
            Error::new(
                Code::NotFound,
                format!("No approval waits for {target:?}."),
                "`tugline approvals` lists those that do.",
            )
        };
        let resolving = route(&["tools", "approvals", &found.ok_or_else(missing)?.id, "resolve"]);
        let answer = self.client.post(resolving, json!({"decision": decision, "reason": reason})).await?;
        let Approval { status, request, .. } = answer.field("approval")?;
        let saved = request.always.iter().filter(|_| decision == ApprovalDecision::AllowAlways);
        let saved: String = saved.map(|offered| format!("\nSaved the rule: {}", offered.text)).collect();
        self.output.data(&answer.0, || format!("It is {status}: {}{saved}", request.args_summary));
        Ok(())
    }

    pub(super) async fn rule(&mut self, command: Option<RuleCommand>) -> Result<()> {
        let answer = match command {
            None => self.client.get(route(&["governance"])).await?,
            Some(RuleCommand::Try(rule)) => return self.try_rule(rule).await,
            Some(RuleCommand::Add(rule)) => {
                self.client.post(route(&["governance", "rules"]), rule.body()).await?
            }
            Some(RuleCommand::Remove { id }) => {
                self.client.call(Method::DELETE, route(&["governance", "rules", &id]), Value::Null).await?
            }
            Some(RuleCommand::Preset { preset }) => self.change_governance(json!({"preset": preset})).await?,
        };
        let governance: Governance = answer.field("governance")?;
        let rules =
            governance.rules.iter().map(|saved| format!("{}  {}\n", id_tail(&saved.id, 8), saved.text));
        let preset = answer.0["governance"]["preset"].as_str().unwrap_or_default();
        self.output.data(&answer.0, || {
            rules.collect::<String>() + &format!("Otherwise, {preset}: {}", governance.preset.description())
        });
        Ok(())
    }

    async fn try_rule(&mut self, rule: RuleArguments) -> Result<()> {
        let answer = self.client.post(route(&["governance", "rules", "try"]), rule.body()).await?;
        let trial: RuleTrial = answer.whole()?;
        note(&format!("It would have changed {} of the last {} calls.", trial.changed, trial.calls));
        let word = |effect| json!(effect).as_str().unwrap_or_default().to_owned();
        let rows = trial.examples.into_iter().map(|call| {
            [local_time(call.ts), word(call.before), word(call.after), headline(&call.summary, CELL_CHARS)]
        });
        self.output.table(
            &answer.0,
            ["TIME", "WAS", "WOULD BE", "CALL"],
            rows.collect(),
            "Nothing was saved.",
        );
        Ok(())
    }

    pub(super) async fn caps(&mut self, changes: Vec<(String, Value)>) -> Result<()> {
        let answer = match changes.is_empty() {
            true => self.client.get(route(&["governance"])).await?,
            false => self.change_governance(json!({"caps": Map::from_iter(changes)})).await?,
        };
        let shown = |value: &Value| if value.is_null() { "none".to_owned() } else { value.to_string() };
        let caps = answer.0["governance"]["caps"].as_object().into_iter().flatten();
        let rows =
            caps.map(|(name, value)| [name.clone(), shown(value), shown(&answer.0["defaultCaps"][name])]);
        self.output.table(&answer.0, ["CAP", "VALUE", "DEFAULT"], rows.collect(), "There are no caps.");
        Ok(())
    }

    pub(super) async fn halt(&mut self, release: bool) -> Result<()> {
        let (method, text) = match release {
            true => (Method::DELETE, "The emergency stop is released. Runs go on from where they were."),
            false => (
                Method::POST,
                "Everything is stopped, and nothing will start until `tugline halt --release`.",
            ),
        };
        let answer = self.client.call(method, route(&["governance", "halt"]), Value::Null).await?;
        self.output.data(&answer.0, || text.to_owned());
        Ok(())
    }

    async fn change_governance(&mut self, change: Value) -> Result<Answer> {
        self.client.call(Method::PATCH, route(&["governance"]), change).await
    }
}
