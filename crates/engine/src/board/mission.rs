//! The main job in one step: a goal becomes a task with a budget and a queued run, or nothing is created.

use serde::{Deserialize, Serialize};
use tugline_core::{
    Actor, Agent, Result, Right, Run, Scope, Task, TeamId, Usd, limits, provider_of, text::headline,
};
use tugline_providers::catalog_price;
use tugline_runtimes::openclaw::OPENCLAW;
use utoipa::ToSchema;

use super::{Draft, NewTask};
use crate::{
    Engine, NewBudget,
    lookup::{Lookup, everything},
    meter::unpriced,
    people::rights,
    runs::Assignment,
    tx::Tx,
    work::root_of,
};

const TITLE_CHARS: usize = 100;

#[derive(Debug, Default, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct NewMission {
    pub goal: String,
    /// The team's, if left out. With neither, the work is done in a scratch folder.
    pub repo_path: Option<String>,
    /// A team's id or name. Its leader takes the goal. Without a team, one agent works alone.
    pub team_id: Option<String>,
    /// For this run only, as is the model.
    pub runtime: Option<String>,
    pub model: Option<String>,
    pub verify_command: Option<String>,
    pub expects_changes: Option<bool>,
    /// Have the critic review its change, however small.
    pub wants_review: Option<bool>,
    /// Have a person approve each delegation.
    pub approves_delegations: Option<bool>,
    /// A hard cap on the whole mission.
    pub budget_usd: Option<Usd>,
    /// Start from the uncommitted changes too.
    #[serde(default)]
    pub include_dirty: bool,
}

#[derive(Debug, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Mission {
    pub task: Task,
    pub run: Run,
    /// Paths with uncommitted changes, which the mission does not see.
    pub left_out: Vec<String>,
}

impl Engine {
    pub async fn start_mission(&self, new: NewMission) -> Result<Mission> {
        let goal = limits::required_text("The goal", &new.goal, limits::TEXT_BYTES)?;
        let team_id = new.team_id.clone();
        let team = self.read(move |db, _| team_id.map(|team| db.find_team(&team)).transpose()).await?;
        rights::check_team(team.as_ref().map(|team| &*team.id))?;
        self.check_repository(new.team_id.clone(), new.repo_path.clone()).await?;

        // Masked first, since a secret that is cut short would no longer be recognised.
        let title = headline(&self.store.redactor().mask(goal), TITLE_CHARS);
        let task = NewTask {
            description: Some(goal.to_owned()).filter(|goal| *goal != title),
            title,
            team_id: new.team_id,
            verify_command: new.verify_command,
            expects_changes: new.expects_changes,
            wants_review: new.wants_review,
            approves_delegations: new.approves_delegations,
            ..NewTask::default()
        };
        let mut draft = Draft { new: task, ..Draft::default() };
        let repo_path = new.repo_path.or(team.and_then(|team| team.repo_path));
        let left_out = self.start_from(repo_path, new.include_dirty, &mut draft).await?;

        self.write(Actor::User, move |tx| {
            let task = tx.create_users_task(draft)?;
            let agent = tx.lead_agent(task.team_id.as_ref())?;
            let run = tx.assign(
                task,
                Assignment { runtime: new.runtime, model: new.model, ..Assignment::to(agent) },
            )?;
            let task = tx.find_task(run.task_id.as_deref().unwrap_or_default())?.task;
            if let Some(limit) = new.budget_usd {
                tx.check_priced(&run.model)?;
                tx.set_budget(NewBudget::cap(Scope::Mission, &task.id, limit))?;
            }
            Ok(Mission { task, run, left_out })
        })
        .await
    }

    /// Starts a mission's draft from the repository's head. Gives the uncommitted paths that it will not see.
    pub(crate) async fn start_from(
        &self,
        repo_path: Option<String>,
        include_dirty: bool,
        draft: &mut Draft,
    ) -> Result<Vec<String>> {
        let Some(path) = repo_path else { return Ok(Vec::new()) };
        // A team's repository was checked where the team was made. Whichever node has it cuts the branch.
        if self.is_shared() && !include_dirty && !self.has_repository(&path) {
            let teams = self.read(|db, _| db.teams(false, &everything())).await?;
            if teams.iter().any(|team| team.repo_path.as_ref() == Some(&path)) {
                draft.new.repo_path = Some(path);
                return Ok(Vec::new());
            }
        }
        if include_dirty {
            rights::require(Right::OWNER, "start from uncommitted changes")?;
        }
        let repository = self.open_repository(&path).await?;
        let left_out = if include_dirty { Vec::new() } else { repository.uncommitted().await? };
        let mirror = self.workspaces.mirror(repository.root()).await?;
        let base = mirror.import(&repository, include_dirty).await?;
        draft.shared_commit = self.share_commit(&mirror, &base).await?;
        draft.base_commit = Some(base);
        draft.suggested_command = repository.suggest_verify_command();
        draft.new.repo_path = Some(root_of(&repository)?);
        Ok(left_out)
    }
}

impl Tx<'_> {
    /// Who takes a mission that names no agent.
    pub fn lead_agent(&mut self, team_id: Option<&TeamId>) -> Result<Agent> {
        match team_id {
            Some(team_id) => self.leader(&self.find_team(team_id)?),
            None => self.solo_agent(),
        }
    }

    /// A cap in dollars cannot hold for a model with no price. A Gateway names its model and price only with
    /// each call, so the meter checks those.
    pub fn check_priced(&self, model: &str) -> Result<()> {
        if provider_of(model) == OPENCLAW {
            return Ok(());
        }
        let price = self.price(model)?.or(catalog_price(&self.engine.model(self, model)?, 0));
        price.map(drop).ok_or_else(|| unpriced(model))
    }
}
