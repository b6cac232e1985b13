//! Reserves the worst case of each model call before it starts, and turns it into one charge afterwards.

use serde_json::{Map, Value, json};
use tugline_core::{
    Accuracy, Actor, Admission, Allotment, Billing, BudgetMode, BudgetUnit, Code, Error, EventKind, Price,
    Result, Run, Scope, Spend, Subject, Usage, Usd, admit, new_id,
};
use tugline_providers::{Allowance, Bill, Bound, Model, catalog_price, price_at_seller};
use tugline_runtimes::{
    Used,
    openclaw::{OPENCLAW, transcript::Billed},
};
use tugline_store::{Charge, Payer, Reader, Reservation};

use crate::{
    seen::{Marks, Seen, Witness, record},
    signals::Signal,
    tx::{About, Step, Tx},
};

/// The shares of a budget at which its owner is warned.
const WARNING_PERCENTS: [i64; 2] = [80, 100];

pub(crate) enum Reserved {
    Granted(Grant),
    /// Calls in flight hold the money.
    Wait,
    /// Says which cap is used up.
    Refused(String),
}

/// What the provider's list says of a model. It is looked up before the transaction, since the list loads slowly.
#[derive(Clone)]
pub(crate) struct Listing {
    /// As charges name it. A program may call other models than its run's.
    name: String,
    price: Option<Price>,
    has_unbounded_tools: bool,
}

impl Listing {
    pub fn of(run: &Run, model: &Model, prompt_tokens: u64) -> Self {
        Self {
            name: format!("{}/{}", run.provider(), model.name),
            price: catalog_price(model, prompt_tokens),
            has_unbounded_tools: model.searches_by_itself(),
        }
    }

    pub fn of_billed(billed: &Billed) -> Self {
        let (seller, model) = billed.model.split_once('/').unwrap_or_default();
        let listed = || price_at_seller(seller, model, billed.usage.prompt_tokens());
        Self {
            name: billed.model.clone(),
            price: billed.cost.is_none().then(listed).flatten(),
            has_unbounded_tools: false,
        }
    }

    /// By the user's price, or else the Gateway's, or else the list's.
    pub fn spend_of(&self, db: &Reader, billed: &Billed) -> Result<Spend> {
        Ok(match (db.price(&self.name)?, billed.cost) {
            (None, Some(cost_usd)) => Spend { cost_usd, cost_accuracy: Accuracy::Exact, usage: billed.usage },
            (own, _) => spend_at(own.or(self.price), billed.usage, Accuracy::Exact),
        })
    }
}

pub(crate) struct Grant {
    pub reservation: Reservation,
    model_name: String,
    /// The user's price, which wins over the list's and the provider's.
    own_price: Option<Price>,
    /// Under a cap, the provider may not pick a host that costs more than was reserved.
    most_price: Option<Price>,
}

impl Grant {
    pub fn allowance(&self) -> Allowance {
        Allowance { output_tokens: self.output_limit(), most_price: self.most_price }
    }

    fn output_limit(&self) -> u64 {
        self.reservation.worst_case.usage.output_tokens
    }

    /// What the call cost, or nothing if it never reached the model. Whatever is unknown counts at its bound.
    pub fn price(&self, model: &Model, bill: Bill) -> Option<Priced> {
        let at_rates = |usage: Usage, accuracy| {
            spend_at(self.own_price.or_else(|| catalog_price(model, usage.prompt_tokens())), usage, accuracy)
        };
        let (spend, response_id) = match bill {
            Bill::Free => return None,
            Bill::Exact { usage, response_id, reported_cost: Some(cost_usd) } if self.own_price.is_none() => {
                (Spend { cost_usd, cost_accuracy: Accuracy::Exact, usage }, response_id)
            }
            Bill::Exact { usage, response_id, .. } => (at_rates(usage, Accuracy::Exact), response_id),
            Bill::Partial { prompt: Some(prompt), response_id } => (
                at_rates(Usage { output_tokens: self.output_limit(), ..prompt }, Accuracy::Estimated),
                response_id,
            ),
            Bill::Partial { prompt: None, response_id } => (self.reservation.worst_case, response_id),
            Bill::Unreported { guess } => {
                let bound = self.reservation.worst_case.usage;
                let usage = Usage {
                    input_tokens: guess.prompt_tokens().min(bound.input_tokens),
                    output_tokens: guess.output_tokens.min(bound.output_tokens),
                    ..Usage::default()
                };
                (at_rates(usage, Accuracy::Estimated), None)
            }
        };
        Some(Priced { spend, response_id, model: self.model_name.clone() })
    }
}

fn spend_at(price: Option<Price>, usage: Usage, accuracy: Accuracy) -> Spend {
    match price {
        Some(price) => Spend { cost_usd: price.cost(&usage), cost_accuracy: accuracy, usage },
        None => Spend { cost_usd: Usd::ZERO, cost_accuracy: Accuracy::Unpriced, usage },
    }
}

/// A cost event's data. An unpriced call has no `costUsd`.
pub(crate) fn cost_data(model: &str, spend: &Spend) -> Map<String, Value> {
    let Spend { cost_usd, cost_accuracy, usage } = spend;
    let mut data = json!(usage).as_object().cloned().unwrap_or_default();
    data.extend([("model".into(), model.into()), ("accuracy".into(), json!(cost_accuracy))]);
    data.extend((*cost_accuracy != Accuracy::Unpriced).then(|| ("costUsd".into(), json!(cost_usd))));
    data
}

pub(crate) struct Priced {
    pub spend: Spend,
    response_id: Option<String>,
    model: String,
}

pub(crate) fn unpriced(model: &str) -> Error {
    Error::new(
        Code::UnpricedModel,
        format!("{model} has no known price, so a budget in dollars cannot hold it."),
        format!(
            "Check the model's name, or give its price for a million tokens with \
             `tugline price set {model} --input USD --output USD`."
        ),
    )
}

/// The hard caps that a run spends under.
pub(crate) fn hard_caps(db: &Reader, run: &Run) -> Result<Vec<Allotment>> {
    let mut budgets = db.budgets_of(payer(&run.subject()))?;
    budgets.retain(|budget| budget.mode == BudgetMode::Cap);
    Ok(budgets)
}

fn payer(subject: &Subject) -> Payer<'_> {
    Payer {
        run_id: subject.run_id.as_deref(),
        agent_id: subject.agent_id.as_deref(),
        mission_id: subject.mission_id.as_deref(),
        team_id: subject.team_id.as_deref(),
        trace_id: subject.trace_id.as_deref(),
    }
}

impl Tx<'_> {
    /// The check and the reservation are one transaction, so concurrent runs cannot overspend together.
    pub fn reserve(&mut self, run: &Run, bound: Bound, listing: Listing) -> Result<Reserved> {
        let mut caps = self.current_caps(&run.subject())?;
        let own_price = self.price(&listing.name)?;
        let price = own_price.or(listing.price);
        let is_capped_in_dollars = caps.iter().any(|cap| cap.unit == BudgetUnit::Usd);
        if is_capped_in_dollars && price.is_none() {
            return Err(unpriced(&listing.name));
        }
        if is_capped_in_dollars && listing.has_unbounded_tools {
            return Err(Error::new(
                Code::UnpricedModel,
                format!(
                    "{} searches the web at the provider's side, at a cost that no cap can bound.",
                    listing.name
                ),
                "Choose the model without search, or make the budget only warn.",
            ));
        }
        let rates = price.unwrap_or_default();
        let room = |cap: &Allotment| Ok(cap.room(&self.reserved(cap.scope, &cap.scope_id)?, rates));
        let rooms = caps.iter().map(room).collect::<Result<Vec<_>>>()?;
        let output_tokens = match admit(&rooms, bound.prompt_tokens, bound.output_tokens) {
            Admission::Admit { output_limit } => output_limit,
            Admission::Wait => return Ok(Reserved::Wait),
            Admission::Refuse(index) => {
                let needed = rooms[index].least_needed(bound.prompt_tokens, bound.output_tokens);
                return self
                    .refuse(&run.subject(), caps.swap_remove(index), Some(needed))
                    .map(Reserved::Refused);
            }
        };
        let worst_case = Spend {
            cost_usd: rates.worst_case(bound.prompt_tokens, output_tokens),
            cost_accuracy: price.map_or(Accuracy::Unpriced, |_| Accuracy::Estimated),
            usage: Usage { input_tokens: bound.prompt_tokens, output_tokens, ..Usage::default() },
        };
        let reservation = Reservation { id: new_id(), made_at: self.now(), worst_case };
        self.insert_reservation(&run.id, payer(&run.subject()), &reservation)?;
        Ok(Reserved::Granted(Grant {
            reservation,
            model_name: listing.name,
            own_price,
            most_price: price.filter(|_| is_capped_in_dollars),
        }))
    }

    /// Charges tokens that a program has already used, at list-price value. Says which cap is used up, if one is.
    pub fn charge_reported(
        &mut self,
        run: &Run,
        listing: Listing,
        used: Option<&Used>,
    ) -> Result<Result<Option<String>>> {
        let price = self.price(&listing.name)?.or(listing.price);
        if let Some(Used { usage, response_id, is_exact, .. }) = used {
            let spend =
                spend_at(price, *usage, if *is_exact { Accuracy::Exact } else { Accuracy::Estimated });
            let priced = Priced { spend, response_id: response_id.clone(), model: listing.name.clone() };
            self.charge(run, &new_id(), None, priced)?;
        }
        self.check_caps(run, price.is_none().then_some(&listing.name))
    }

    /// The same for a Gateway's call, unless it has been charged before.
    pub fn charge_billed(
        &mut self,
        run: &Run,
        billed: Option<(Billed, Listing)>,
    ) -> Result<Result<Option<String>>> {
        let Some((billed, listing)) = billed else { return self.check_caps(run, None) };
        let seen = Seen { response_ids: std::slice::from_ref(&billed.message_id), ..Witness::Stream.into() };
        let marks =
            Marks::of(seen, EventKind::Cost, billed.ts, &run.subject(), &Value::Null, Some(&billed.usage));
        if record(self, &[&marks])? == [false] {
            return Ok(Ok(None));
        }
        let spend = listing.spend_of(self, &billed)?;
        self.count_pace(run, &billed.usage)?;
        self.charge(
            run,
            &new_id(),
            None,
            Priced { spend, response_id: billed.response_id, model: billed.model },
        )?;
        self.check_caps(run, (spend.cost_accuracy == Accuracy::Unpriced).then_some(&listing.name))
    }

    fn check_caps(&mut self, run: &Run, unpriced_model: Option<&String>) -> Result<Result<Option<String>>> {
        let caps = self.current_caps(&run.subject())?;
        if let Some(model) = unpriced_model.filter(|_| caps.iter().any(|cap| cap.unit == BudgetUnit::Usd)) {
            return Ok(Err(unpriced(model)));
        }
        caps.into_iter()
            .find(|cap| cap.paused || cap.is_used_up())
            .map(|cap| self.refuse(&run.subject(), cap, None))
            .transpose()
            .map(Ok)
    }

    /// `needed` is in the cap's unit.
    pub fn refuse(&mut self, subject: &Subject, mut cap: Allotment, needed: Option<Usd>) -> Result<String> {
        cap.paused = true;
        self.save_budget(&cap)?;
        let (owner, budget) = (cap.scope.owner(), cap.shown(None));
        let gap = match (budget.overshoot(), needed, cap.unit) {
            (Some(amount), ..) => format!(", which is {amount} over"),
            (None, Some(needed), BudgetUnit::Usd) => format!(", and the call needs room for {needed}"),
            (None, Some(needed), BudgetUnit::Tokens) => format!(", and the call needs room for {}", needed.0),
            (None, None, _) => String::new(),
        };
        let message = format!(
            "The {owner}'s budget cannot pay for another model call: {} is spent{gap}.",
            budget.standing()
        );
        self.log(
            EventKind::CapHit,
            subject.clone(),
            json!({"cap": "budget", "budget": budget, "message": message}),
        );
        self.signal(Signal::Money);
        Ok(message)
    }

    pub fn current_caps(&mut self, subject: &Subject) -> Result<Vec<Allotment>> {
        let mut budgets = self.current_budgets(subject)?;
        budgets.retain(|budget| budget.mode == BudgetMode::Cap);
        Ok(budgets)
    }

    /// Its budgets, each in the period that it is now, whether or not the timer has come round.
    fn current_budgets(&mut self, subject: &Subject) -> Result<Vec<Allotment>> {
        let budgets = self.budgets_of(payer(subject))?;
        if budgets.iter().all(|budget| budget.times().is_ok_and(|times| times.contains(&self.now()))) {
            return Ok(budgets);
        }
        self.turn_periods()?;
        self.budgets_of(payer(subject))
    }

    pub fn settle(&mut self, run: &Run, reservation: &Reservation, priced: Option<Priced>) -> Result<()> {
        self.release_reservation(&reservation.id)?;
        self.signal(Signal::Money);
        priced.map_or(Ok(()), |priced| self.charge(run, &reservation.id, Some(reservation.made_at), priced))
    }

    /// Only a call that went through us has a time at which it was reserved.
    fn charge(&mut self, run: &Run, id: &str, reserved_at: Option<i64>, priced: Priced) -> Result<()> {
        let Priced { spend, response_id, model } = priced;
        let (subject, made_at) = (Step(run, id).subject(), reserved_at.unwrap_or(self.now()));
        let is_subscription = reserved_at.is_none() && run.runtime != OPENCLAW;
        let mut data = Value::Object(cost_data(&model, &spend));
        data["costUsd"] = json!(spend.cost_usd);
        data["durationMs"] = json!(reserved_at.map(|time| self.now() - time));
        data["subscription"] = is_subscription.into();
        self.log(EventKind::Cost, subject.clone(), data);
        let charge = Charge {
            id: id.to_owned(),
            ts: made_at,
            billing: if is_subscription { Billing::Subscription } else { Billing::Key },
            subject,
            model: Some(model),
            response_id,
            spend,
        };
        self.sight_own_charge(&charge)?;
        // The budgets come first, since one whose period turns there counts the charges that are stored.
        self.add_to_budgets(&run.subject(), &spend, made_at)?;
        self.record_charges(vec![charge])
    }

    /// A call whose end was never recorded may have been billed in full.
    pub fn settle_abandoned(&mut self, run: &Run) -> Result<()> {
        for reservation in self.reservations(&run.id)? {
            self.settle(
                run,
                &reservation,
                Some(Priced { spend: reservation.worst_case, response_id: None, model: run.model.clone() }),
            )?;
        }
        Ok(())
    }

    /// A call belongs to the period that had room for it, even if it ends in the next.
    pub fn add_to_budgets(&mut self, subject: &Subject, spend: &Spend, made_at: i64) -> Result<()> {
        for mut budget in self.current_budgets(subject)? {
            if !budget.times()?.contains(&made_at) {
                continue;
            }
            let before = budget.spent();
            budget.spent_usd = budget.spent_usd + spend.cost_usd;
            budget.spent_tokens = budget.spent_tokens.saturating_add(spend.usage.total());
            budget.paused |= budget.is_used_up();
            self.save_budget(&budget)?;
            let crossed = |percent: &&i64| {
                (before + 1..=budget.spent()).contains(&(budget.ceiling() * **percent / 100))
            };
            if let Some(percent) = WARNING_PERCENTS.iter().rfind(crossed) {
                let mut data =
                    json!({"change": "threshold", "percent": percent, "budget": budget.shown(None)});
                if budget.scope == Scope::Firing {
                    data["routineId"] =
                        json!(self.firing_of_trace(&budget.scope_id)?.map(|firing| firing.routine_id));
                }
                self.db.log(EventKind::Budget, Actor::System, subject.clone(), data);
            }
        }
        Ok(())
    }
}
