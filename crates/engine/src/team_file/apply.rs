//! Makes a team match a file, whole or not at all.
//!
//! The difference is found by making the change and undoing it, so a preview meets every check that the change does.

use std::time::Duration;

use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};
use similar::TextDiff;
use tugline_core::{Actor, Error, MASK, Result, RoutineState, TeamId, limits};
use utoipa::ToSchema;

use super::{TeamFile, export::routines_of, secrets::restored};
use crate::{
    Engine,
    lookup::{everything, same_name},
    toml_file::{TomlFile, at},
    tx::Tx,
    work::root_of,
};

const LAYOUT: &str = "The team's own keys go above [budget] and the first [[agent]].";
const LONGEST_DIFF: Duration = Duration::from_millis(200);

#[derive(Debug, Default, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct TeamText {
    /// TOML.
    pub text: String,
    /// In place of the file's, to make a copy.
    pub name: Option<String>,
    /// In place of the file's. An empty one means none.
    pub repo_path: Option<String>,
    /// A preview's `revision`. The file is then refused if the team has changed since.
    pub revision: Option<String>,
}

#[derive(Debug, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct TeamDifference {
    pub name: String,
    /// Absent in the preview of a new team.
    pub team_id: Option<TeamId>,
    /// The team's export once the file is applied.
    pub text: String,
    /// From the export as it was to that.
    pub patch: String,
    /// It can be true with an empty patch, when only a secret differs.
    pub changed: bool,
    pub revision: String,
    pub warnings: Vec<String>,
}

impl Engine {
    /// Creates the team of the file's name, or changes it. What the file leaves out is removed, and agents are
    /// archived. Without `commit` it only says what would change.
    pub async fn apply_team_file(&self, source: TeamText, commit: bool) -> Result<TeamDifference> {
        limits::check_size("The file", source.text.len(), limits::TEAM_FILE_BYTES)?;
        let toml = TomlFile::new(&source.text);
        let mut file: TeamFile = toml.read(LAYOUT)?;
        file.name = source.name.unwrap_or(file.name);
        let is_files_repo = source.repo_path.is_none();
        file.repo = source.repo_path.or(file.repo).filter(|path| !path.trim().is_empty());
        if let Some(path) = &mut file.repo {
            let repository = self.open_repository(path).await.map_err(|error| match is_files_repo {
                true => {
                    let hint = format!("{} Or name another, as with --repo.", error.hint);
                    toml.locate(at("repo")(Error { hint, ..error }))
                }
                false => error,
            })?;
            *path = root_of(&repository)?;
            file.verify = file.verify.or_else(|| repository.suggest_verify_command());
        }
        self.write(Actor::User, move |tx| {
            let mut made = None;
            let outcome = tx.attempt(|tx| {
                let difference = made.insert(tx.apply_team(file, &toml, commit)?);
                if source.revision.is_some_and(|seen| seen != difference.revision) {
                    made = None;
                    let message = "The team has changed since the difference was shown.";
                    return Err(Error::conflict(message, "Look at the difference again."));
                }
                if commit && difference.changed {
                    Ok(())
                } else {
                    Err(Error::internal("This undoes the change."))
                }
            })?;
            made.ok_or_else(|| outcome.err().unwrap_or_else(|| Error::internal("The file was not applied.")))
        })
        .await
    }
}

impl Tx<'_> {
    fn apply_team(&mut self, mut file: TeamFile, toml: &TomlFile, commit: bool) -> Result<TeamDifference> {
        let old =
            self.teams(false, &everything())?.into_iter().find(|team| same_name(&team.name, &file.name));
        let (mut before, mut whole_before) = (String::new(), String::new());
        let mut warnings = Vec::new();
        // A command can be dressed up as a secret, and would then be agreed to unseen.
        if file.without_secrets(self.engine)? != file.text()? {
            warnings.push(format!(
                "The file has what looks like a secret, which the difference shows as {MASK}. Read that in the file."
            ));
        }
        if let Some(team) = &old {
            let stored = TeamFile::of(self, self.engine, team)?;
            warnings.extend(losses(&stored, &file));
            file = restored(&file, &stored, self.redactor())?;
            (before, whole_before) = (stored.without_secrets(self.engine)?, stored.text()?);
        }
        let team = self.store_team_file(old, file).map_err(|fault| toml.locate(fault))?;
        let stored = TeamFile::of(self, self.engine, &team)?;
        let whole_after = stored.text()?;

        if whole_after.contains(MASK) {
            warnings.push(format!(
                "The file has {MASK} where an export left a secret out. Put the secret back there."
            ));
        }
        for routine in routines_of(self, self.engine, &team.id)? {
            let is_waiting = routine.record.next_at.is_some() || routine.record.state != RoutineState::Active;
            if !is_waiting && !routine.definition.parsed_schedule()?.is_webhook() {
                warnings
                    .push(format!("The time of {:?} has passed, so it will not fire.", routine.record.name));
            }
        }
        let text = stored.without_secrets(self.engine)?;
        Ok(TeamDifference {
            revision: hex::encode(Sha256::digest(&before)),
            patch: patch(&before, &text),
            changed: whole_after != whole_before,
            name: team.name,
            team_id: Some(team.id).filter(|_| commit || !before.is_empty()),
            text,
            warnings,
        })
    }
}

/// In a patch, a new name looks like a small change.
fn losses(stored: &TeamFile, file: &TeamFile) -> Vec<String> {
    let agents =
        stored.agents.iter().filter(|old| !file.agents.iter().any(|new| same_name(&old.name, &new.name)));
    let routines =
        stored.routines.iter().filter(|old| !file.routines.iter().any(|new| same_name(&old.name, &new.name)));
    let archived =
        agents.map(|agent| format!("The agent {} is not in the file, so it is archived.", agent.name));
    let removed = routines.map(|routine| {
        format!(
            "The routine {:?} is not in the file, so it is removed, with its history and webhook.",
            routine.name
        )
    });
    let uncapped = (stored.budget.is_some() && file.budget.is_none())
        .then(|| "The team's budget is not in the file, so it is removed.".to_owned());
    archived.chain(removed).chain(uncapped).collect()
}

fn patch(before: &str, after: &str) -> String {
    // Past the deadline the patch is still right, only longer.
    let lines = TextDiff::configure().timeout(LONGEST_DIFF).diff_lines(before, after);
    match lines.unified_diff().header("a/team.toml", "b/team.toml").to_string() {
        hunks if hunks.is_empty() => hunks,
        hunks => format!("diff --git a/team.toml b/team.toml\n{hunks}"),
    }
}
