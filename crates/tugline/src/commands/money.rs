//! Budgets and prices.

use clap::Subcommand;
use reqwest::Method;
use serde_json::{Value, json};
use tugline_core::{Budget, BudgetMode, Price, Result, Usd, id_tail, text::headline};
use tugline_engine::ModelPrice;

use super::Context;
use crate::{cli::PageArguments, client::route};

const SCOPES: [&str; 5] = ["run", "mission", "agent", "team", "tenant"];

#[derive(Subcommand)]
pub enum BudgetCommand {
    /// Set a hard cap, which counts what is already spent in its period. Runs that it had parked go on
    Set {
        #[arg(value_parser = SCOPES)]
        scope: String,
        /// A run's or task's id, an agent's or team's name, or for the tenant "default"
        owner: String,
        #[arg(value_name = "USD", value_parser = positive_dollars, required_unless_present = "tokens")]
        limit: Option<Usd>,
        /// Count tokens, not dollars
        #[arg(long, value_name = "COUNT", conflicts_with = "limit")]
        tokens: Option<u64>,
        /// How often it starts afresh [default: as it is, or lifetime]
        #[arg(long, value_parser = ["lifetime", "daily", "weekly", "monthly"])]
        period: Option<String>,
        /// Only warn, at 80% and 100%
        #[arg(long)]
        warn: bool,
    },
    /// Resume a paused budget
    Resume {
        #[arg(value_parser = SCOPES)]
        scope: String,
        owner: String,
        /// Allow this much more than is spent, until the period turns
        #[arg(long, value_name = "USD", value_parser = positive_dollars)]
        grace: Option<Usd>,
        /// The same, for a budget in tokens
        #[arg(long, value_name = "COUNT", conflicts_with = "grace")]
        grace_tokens: Option<u64>,
    },
    /// Remove a budget
    Remove {
        #[arg(value_parser = SCOPES)]
        scope: String,
        owner: String,
    },
}

#[derive(Subcommand)]
pub enum PriceCommand {
    /// Set a model's price, in dollars for a million tokens
    Set {
        model: String,
        /// For the tokens of a prompt
        #[arg(long, value_name = "USD", value_parser = dollars)]
        input: Usd,
        /// For the tokens of a reply
        #[arg(long, value_name = "USD", value_parser = dollars)]
        output: Usd,
        /// For tokens read from the cache [default: the input price]
        #[arg(long, value_name = "USD", value_parser = dollars)]
        cache_read: Option<Usd>,
        /// For tokens written to the cache [default: the input price]
        #[arg(long, value_name = "USD", value_parser = dollars)]
        cache_write: Option<Usd>,
    },
    /// Go back to the model's list price
    Remove { model: String },
}

fn dollars(text: &str) -> Result<Usd, String> {
    let number = text.trim().trim_start_matches('$').parse().map_err(|_| "write dollars as in 2 or 0.50")?;
    Usd::from_dollars(number).map_err(|error| error.hint)
}

pub fn positive_dollars(text: &str) -> Result<Usd, String> {
    Some(dollars(text)?)
        .filter(|amount| *amount > Usd::ZERO)
        .ok_or_else(|| "a budget must be above zero".to_owned())
}

impl Context {
    pub(super) async fn list_budgets(&mut self, page: PageArguments) -> Result<()> {
        let answer = self.client.get(page.apply(route(&["governance", "budgets"]))).await?;
        let row = |budget: Budget| {
            let (id, name) = (
                id_tail(&budget.scope_id, 8).to_owned(),
                headline(budget.owner_name.as_deref().unwrap_or_default(), 50),
            );
            [
                budget.scope.to_string(),
                id,
                name,
                budget.standing(),
                budget.mode.to_string(),
                budget.status.to_string(),
            ]
        };
        let rows = answer.field::<Vec<Budget>>("budgets")?.into_iter().map(row).collect();
        let header = ["SCOPE", "ID", "OWNER", "SPENT", "MODE", "STATUS"];
        self.output.table(&answer.0, header, rows, "No budgets. Set one with `tugline budget set`.");
        Ok(())
    }

    pub(super) async fn budget(&mut self, command: BudgetCommand) -> Result<()> {
        match command {
            BudgetCommand::Set { scope, owner, limit, tokens, period, warn } => {
                let body = json!({
                    "scope": scope,
                    "scopeId": owner,
                    "limitUsdCents": limit.map(Usd::cents),
                    "limitTokens": tokens,
                    "period": period,
                    "mode": if warn { BudgetMode::Warn } else { BudgetMode::Cap },
                });
                let answer = self.client.post(route(&["governance", "budgets"]), body).await?;
                let budget: Budget = answer.field("budget")?;
                self.output.data(&answer.0, || {
                    format!("{} is spent. The budget is {}.", budget.standing(), budget.status)
                });
            }
            BudgetCommand::Resume { scope, owner, grace, grace_tokens } => {
                let body = json!({"graceUsdCents": grace.map(Usd::cents), "graceTokens": grace_tokens});
                let answer = self
                    .client
                    .post(route(&["governance", "budgets", &scope, &owner, "resume"]), body)
                    .await?;
                let warning = if answer.field("willRepause")? {
                    " The next call will pause it again: add --grace."
                } else {
                    ""
                };
                let budget: Budget = answer.field("budget")?;
                self.output
                    .data(&answer.0, || format!("Resumed, with {} spent.{warning}", budget.standing()));
            }
            BudgetCommand::Remove { scope, owner } => {
                let answer = self
                    .client
                    .call(Method::DELETE, route(&["governance", "budgets", &scope, &owner]), Value::Null)
                    .await?;
                self.output.data(&answer.0, || "Removed.".to_owned());
            }
        }
        Ok(())
    }

    pub(super) async fn list_prices(&mut self) -> Result<()> {
        let answer = self.client.get(route(&["prices"])).await?;
        let row = |ModelPrice { model, price }| {
            [
                model,
                price.input.to_string(),
                price.output.to_string(),
                price.cache_read.to_string(),
                price.cache_write.to_string(),
            ]
        };
        let rows = answer.field::<Vec<ModelPrice>>("prices")?.into_iter().map(row).collect();
        let header = ["MODEL", "INPUT", "OUTPUT", "CACHE READ", "CACHE WRITE"];
        self.output.table(&answer.0, header, rows, "You have set no prices, so list prices apply.");
        Ok(())
    }

    pub(super) async fn price(&mut self, command: PriceCommand) -> Result<()> {
        match command {
            PriceCommand::Set { model, input, output, cache_read, cache_write } => {
                let price = Price {
                    input,
                    output,
                    cache_read: cache_read.unwrap_or(input),
                    cache_write: cache_write.unwrap_or(input),
                };
                self.client.call(Method::PUT, route(&["prices"]), json!(ModelPrice { model, price })).await?
            }
            PriceCommand::Remove { model } => {
                self.client
                    .call(Method::DELETE, route(&["prices"]).with("model", Some(model)), Value::Null)
                    .await?
            }
        };
        self.list_prices().await
    }
}
