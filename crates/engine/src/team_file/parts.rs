//! Stores each part of a team's file, and removes what the file leaves out.

use tugline_core::{BudgetMode, Error, Result, Role, RoutineState, Scope, Team, TeamId, Usd};
use tugline_policy::Rule;

use super::{
    TeamFile,
    export::{file_budget, pipelines_of, routines_of},
    format::{FileAgent, FileBudget, FileRoutine, FileRule},
};
use crate::{
    AgentChange, NewAgent, NewBudget, PipelineDefinition, PipelineFile, RoutineDefinition, TeamChange,
    engine::NATIVE,
    lookup::{only, same_name},
    teams::blank_team,
    toml_file::{Fault, at},
    tx::Tx,
};

/// Of agents, rules, pipelines or routines. All are stored in one transaction, which holds up every other.
const MOST_OF_EACH: usize = 200;

impl Tx<'_> {
    pub(super) fn store_team_file(&mut self, old: Option<Team>, file: TeamFile) -> Result<Team, Fault> {
        check_lists(&file)?;
        let change = TeamChange {
            name: Some(file.name),
            rules: Some(file.rules),
            repo_path: Some(file.repo.unwrap_or_default()),
            verify_command: Some(file.verify.unwrap_or_default()),
            approves_delegations: Some(file.approve_delegations),
            archived: None,
        };
        let team = old.unwrap_or_else(|| blank_team(self.now()));
        let team = self.change_team(team, change, None).map_err(at("name"))?;
        self.apply_budget(Scope::Team, &team.id, file.budget).map_err(at("budget"))?;
        self.apply_agents(&team.id, file.agents)?;
        self.apply_gate_rules(&team.id, file.gate_rules)?;
        let (kept, unwanted) = self.apply_pipelines(&team.id, file.pipelines)?;
        self.apply_routines(&team.id, file.routines, &kept)?;
        // Last, since a pipeline cannot go while a routine launches it.
        unwanted.iter().try_for_each(|id| self.remove_pipeline(id)).map_err(at("pipeline"))?;
        Ok(team)
    }

    /// One that stays the same is not set again, which would lift its pause and drop its grace.
    fn apply_budget(&mut self, scope: Scope, owner: &str, wanted: Option<FileBudget>) -> Result<()> {
        let (old, Some(wanted)) = (file_budget(self, scope, owner)?, wanted) else {
            return self.budget(scope, owner)?.map_or(Ok(()), |_| self.remove_budget(scope, owner));
        };
        if wanted.usd.is_some() == wanted.tokens.is_some() {
            return Err(Error::invalid(
                "A budget counts dollars or tokens.",
                "Give one of `usd` and `tokens`.",
            ));
        }
        let mode = Some(wanted.mode.unwrap_or(BudgetMode::Cap));
        let is_same = |old: FileBudget| {
            (old.usd, old.tokens, old.mode, old.period) == (wanted.usd, wanted.tokens, mode, wanted.period)
                && (wanted.timezone.is_none() || wanted.timezone == old.timezone)
        };
        if old.is_some_and(is_same) {
            return Ok(());
        }
        let new = NewBudget {
            scope,
            scope_id: owner.to_owned(),
            limit_usd_cents: wanted.usd.map(Usd::cents),
            limit_tokens: wanted.tokens,
            mode,
            period: Some(wanted.period),
            timezone: wanted.timezone,
            tenant_id: None,
        };
        self.set_budget(new).map(drop)
    }

    fn apply_agents(&mut self, team_id: &TeamId, agents: Vec<FileAgent>) -> Result<(), Fault> {
        let mut members = self.members(Some(team_id)).map_err(at("agent"))?;
        for (index, wanted) in agents.into_iter().enumerate() {
            let of_agent = |key: &'static str| move |error: Error| at(key)(error).within("agent", index);
            let agent = match take(&mut members, |member| same_name(&member.name, &wanted.name)) {
                Some(member) => member,
                None => {
                    let new = NewAgent {
                        name: wanted.name.clone(),
                        team_id: Some(team_id.0.clone()),
                        ..NewAgent::default()
                    };
                    self.create_agent(new).map_err(of_agent("name"))?
                }
            };
            let (runtime, network) =
                (wanted.runtime.unwrap_or_else(|| NATIVE.to_owned()), wanted.network.unwrap_or(true));
            // Means that stay are not checked again, since a program or a provider may be away for now.
            let change = AgentChange {
                name: Some(wanted.name),
                runtime: Some(runtime).filter(|runtime| *runtime != agent.runtime),
                model: (wanted.model != agent.model).then(|| wanted.model.unwrap_or_default()),
                fallbacks: Some(wanted.fallbacks).filter(|fallbacks| *fallbacks != agent.fallbacks),
                network: Some(network).filter(|network| *network != agent.network),
                role: Some(wanted.role),
                instructions: Some(wanted.instructions),
                ..AgentChange::default()
            };
            let agent = self.change_agent(agent, change).map_err(of_agent("name"))?;
            self.apply_budget(Scope::Agent, &agent.id, wanted.budget).map_err(of_agent("budget"))?;
        }
        members.into_iter().try_for_each(|left_out| {
            let archive = AgentChange { archived: Some(true), ..AgentChange::default() };
            self.change_agent(left_out, archive).map(drop).map_err(at("agent"))
        })
    }

    fn apply_gate_rules(&mut self, team_id: &TeamId, rules: Vec<FileRule>) -> Result<(), Fault> {
        let members = self.members(Some(team_id)).map_err(at("rule"))?;
        let resolve = |(index, FileRule { agent, effect, tool, command, path, note }): (usize, FileRule)| {
            let named = Vec::from_iter(members.iter().filter(|member| same_name(&member.name, &agent)));
            let member =
                only("agent", &agent, named).map_err(|error| at("agent")(error).within("rule", index))?;
            let rule = Rule { effect, tool, path, command, agent_id: Some(member.id.0.clone()), note };
            rule.check().map(|()| rule).map_err(|error| at("effect")(error).within("rule", index))
        };
        let rules = rules.into_iter().enumerate().map(resolve).collect::<Result<_, Fault>>()?;
        self.set_rules_of(&members, rules).map_err(at("rule"))
    }

    /// Gives the name and id of each that the file has, and the ids of those that it leaves out.
    fn apply_pipelines(
        &mut self,
        team_id: &TeamId,
        pipelines: Vec<PipelineFile>,
    ) -> Result<(Vec<Named>, Vec<String>), Fault> {
        let (mut stored, mut kept) =
            (pipelines_of(self, self.engine, team_id).map_err(at("pipeline"))?, Vec::new());
        for (index, wanted) in pipelines.into_iter().enumerate() {
            let within = |fault: Fault| fault.within("pipeline", index);
            if wanted.team.is_some() {
                let error =
                    Error::invalid("A pipeline in a team's file is that team's.", "Remove its `team`.");
                return Err(within(at("team")(error)));
            }
            let wanted = PipelineDefinition { team_id: Some(team_id.0.clone()), ..wanted.into() };
            let mut wanted = self.resolve_pipeline(wanted).map_err(within)?;
            let (record, old) = take(&mut stored, |(_, old)| same_name(&old.name, &wanted.name)).unzip();
            // A file does not say where stages are drawn.
            for drawn in old.into_iter().flat_map(|old| old.stages) {
                if let Some(stage) = wanted.stages.iter_mut().find(|stage| stage.id == drawn.id) {
                    stage.position = drawn.position;
                }
            }
            let name = wanted.name.clone();
            let saved = self.store_pipeline(record, wanted).map_err(|error| within(at("name")(error)))?;
            kept.push(Named { name, id: saved.id });
        }
        Ok((kept, stored.into_iter().map(|(record, _)| record.id).collect()))
    }

    fn apply_routines(
        &mut self,
        team_id: &TeamId,
        routines: Vec<FileRoutine>,
        pipelines: &[Named],
    ) -> Result<(), Fault> {
        let mut stored = routines_of(self, self.engine, team_id).map_err(at("routine"))?;
        for (index, wanted) in routines.into_iter().enumerate() {
            let within = |fault: Fault| fault.within("routine", index);
            let pipeline = wanted.pipeline.map(|name| {
                let named =
                    Vec::from_iter(pipelines.iter().filter(|pipeline| same_name(&pipeline.name, &name)));
                let hint = "Give the name of exactly one [[pipeline]] in this file.".to_owned();
                only("pipeline", &name, named)
                    .map_err(|error| within(at("pipeline")(Error { hint, ..error })))
            });
            let old = take(&mut stored, |old| same_name(&old.definition.name, &wanted.name));
            let definition = RoutineDefinition {
                name: wanted.name,
                team_id: Some(team_id.0.clone()),
                schedule: wanted.schedule,
                timezone: wanted.timezone,
                task: wanted.task,
                message: wanted.message,
                pipeline_id: pipeline.transpose()?.map(|pipeline| pipeline.id.clone()),
                inputs: wanted.inputs,
                agent_id: wanted.agent,
                verify_command: wanted.verify,
                expects_changes: wanted.expects_changes,
                check_command: wanted.check,
                budget_usd: wanted.budget,
                catch_up: wanted.catch_up,
                overlap: wanted.overlap,
            };
            let mut routine = self.store_routine(old, definition).map_err(within)?;
            // Only a person resumes a parked routine.
            if wanted.paused || routine.record.state != RoutineState::Parked {
                self.pause_routine(&mut routine, wanted.paused)
                    .map_err(|error| within(at("paused")(error)))?;
            }
        }
        stored.iter().try_for_each(|left_out| self.remove_routine(&left_out.record)).map_err(at("routine"))
    }
}

struct Named {
    name: String,
    id: String,
}

fn take<T>(list: &mut Vec<T>, is_wanted: impl Fn(&T) -> bool) -> Option<T> {
    list.iter().position(is_wanted).map(|index| list.remove(index))
}

fn check_lists(file: &TeamFile) -> Result<(), Fault> {
    let lengths = [
        ("agent", file.agents.len()),
        ("rule", file.gate_rules.len()),
        ("pipeline", file.pipelines.len()),
        ("routine", file.routines.len()),
    ];
    if let Some((list, _)) = lengths.into_iter().find(|(_, length)| *length > MOST_OF_EACH) {
        let error =
            Error::invalid(format!("A file holds at most {MOST_OF_EACH} {list}s."), "Split the team.");
        return Err(at("name")(error).within(list, MOST_OF_EACH));
    }
    // The second would quietly take over from the first.
    match file.agents.iter().enumerate().filter(|(_, agent)| agent.role == Role::Leader).nth(1) {
        Some((index, _)) => {
            let error = Error::invalid("A team has one leader.", "Make this agent a specialist.");
            Err(at("role")(error).within("agent", index))
        }
        None => Ok(()),
    }
}
