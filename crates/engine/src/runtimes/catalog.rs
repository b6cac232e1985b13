//! The built-in agent programs with the user's changes, and the user's own.

use std::{
    collections::BTreeMap,
    fs,
    path::{Path, PathBuf},
};

use serde::{Deserialize, Serialize};
use serde_json::json;
use tugline_core::{Actor, Code, Error, EventKind, Result, Subject, limits, text::headline};
use tugline_runtimes::{Profile, openclaw::OPENCLAW};
use tugline_store::Reader;
use utoipa::ToSchema;

use crate::{Engine, engine::NATIVE, lookup::everything, providers::check_plain_name};

const MOST_WORDS: usize = 200;

/// What is left out stays as it is.
#[derive(Debug, Default, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct RuntimeChange {
    /// The program and its arguments. A built-in runtime adds its own after them. A new id must speak ACP.
    pub command: Option<Vec<String>>,
    /// These replace all the earlier ones. The agent's shell can read them.
    pub variables: Option<BTreeMap<String, String>>,
    /// True copies the user's personal instructions for the program as they are now, and false drops the copy.
    pub personal_instructions: Option<bool>,
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct Changes {
    pub command: Vec<String>,
    pub variables: BTreeMap<String, String>,
    pub instructions: Option<String>,
}

/// A program's profile, with the user's changes already in it.
#[derive(Clone)]
pub(crate) struct Known {
    pub profile: Profile,
    pub changes: Changes,
    pub is_custom: bool,
}

impl Known {
    fn new(id: &str, changes: Changes) -> Self {
        let built_in = Profile::built_in().iter().find(|profile| profile.id == id);
        let mut profile = built_in.cloned().unwrap_or_else(|| Profile::custom(id));
        if let Some((program, arguments)) = changes.command.split_first() {
            profile.program.clone_from(program);
            profile.leading_arguments = arguments.to_vec();
        }
        for launch in [&mut profile.proxied, &mut profile.subscription] {
            launch.variables.extend(changes.variables.clone());
        }
        Self { profile, changes, is_custom: built_in.is_none() }
    }
}

impl Engine {
    pub async fn set_runtime(&self, id: String, change: RuntimeChange) -> Result<()> {
        check(&id, &change)?;
        self.write(Actor::User, move |tx| {
            let known = tx.engine.programs(tx)?.into_iter().find(|known| known.profile.id == id);
            let Known { profile, mut changes, is_custom } = known.unwrap_or_else(|| Known::new(&id, Changes::default()));
            changes.command = change.command.unwrap_or(changes.command);
            changes.variables = change.variables.unwrap_or(changes.variables);
            if let Some(wanted) = change.personal_instructions {
                changes.instructions = wanted.then(|| tx.engine.read_personal_instructions(&profile)).transpose()?;
            }
            if is_custom && changes.command.is_empty() {
                return Err(Error::invalid(
                    format!("{id} is not a built-in runtime, so it needs a command."),
                    format!("Give one that speaks ACP, as in `tugline runtime set {id} -- my-agent --acp`."),
                ));
            }
            let data = json!({"runtime": id, "command": changes.command, "personalInstructions": changes.instructions.is_some()});
            tx.log(EventKind::SettingChanged, Subject::default(), data);
            tx.save_runtime(&id, &tx.engine.vault.seal(&id, &changes)?)
        })
        .await
    }

    /// A built-in runtime goes back to how it came.
    pub async fn remove_runtime(&self, id: String) -> Result<()> {
        self.write(Actor::User, move |tx| {
            if tx.engine.program(tx, &id)?.is_some_and(|known| known.is_custom) {
                let agents = tx.agents(&None, false, &everything())?;
                let agent = agents.into_iter().find(|agent| {
                    !agent.observed && agent.runtime == id
                        || agent.fallbacks.iter().any(|fallback| fallback.runtime == id)
                });
                let account = tx.accounts()?.into_iter().find(|account| account.runtime == id);
                if let Some(user) = agent
                    .map(|agent| agent.name)
                    .or(account.map(|account| format!("The account {}", account.name)))
                {
                    return Err(Error::conflict(
                        format!("{user} uses {id}."),
                        "Change or remove that first.",
                    ));
                }
            }
            if !tx.delete_runtime(&id)? {
                let message = format!("Nothing is stored for the runtime {id}.");
                return Err(Error::new(Code::NotFound, message, "`tugline runtimes` lists them."));
            }
            tx.log(EventKind::SettingChanged, Subject::default(), json!({"runtime": id, "removed": true}));
            Ok(())
        })
        .await
    }

    pub(crate) fn programs(&self, db: &Reader) -> Result<Vec<Known>> {
        let unseal = |(id, sealed): (String, Vec<u8>)| {
            self.vault.unseal::<Changes>(&id, &sealed).map(|changes| (id, changes))
        };
        let mut stored = db.sealed_runtimes()?.into_iter().map(unseal).collect::<Result<BTreeMap<_, _>>>()?;
        let built_in =
            |profile: &Profile| Known::new(&profile.id, stored.remove(&profile.id).unwrap_or_default());
        let mut programs: Vec<_> = Profile::built_in().iter().map(built_in).collect();
        programs.extend(stored.into_iter().map(|(id, changes)| Known::new(&id, changes)));
        Ok(programs)
    }

    /// Gives nothing for the native runtime.
    pub(crate) fn program(&self, db: &Reader, id: &str) -> Result<Option<Known>> {
        if id == NATIVE {
            return Ok(None);
        }
        let programs = self.programs(db)?;
        let ids = programs.iter().map(|known| known.profile.id.as_str()).collect::<Vec<_>>().join(", ");
        programs.into_iter().find(|known| known.profile.id == id).map(Some).ok_or_else(|| {
            Error::invalid(
                format!("There is no runtime called {:?}.", headline(id, 80)),
                format!("Use {NATIVE}, {ids}."),
            )
        })
    }

    /// A Gateway needs no program here.
    pub(crate) fn installed(&self, profile: &Profile) -> Result<PathBuf> {
        if profile.id == OPENCLAW {
            return Ok(PathBuf::new());
        }
        self.config.launcher.find(&profile.program).ok_or_else(|| {
            let install = profile.install.as_ref().map(|command| format!("Install it with `{command}`. "));
            Error::new(
                Code::Environment,
                format!(
                    "{} is not installed: the server finds no program `{}`.",
                    profile.name, profile.program
                ),
                format!(
                    "{}If it is not on the server's PATH, name it with `tugline runtime set {} -- PATH`.",
                    install.unwrap_or_default(),
                    profile.id
                ),
            )
        })
    }

    pub(super) fn personal_instructions_file(&self, profile: &Profile) -> Option<PathBuf> {
        let file =
            Path::new(self.config.launcher.variable("HOME")?).join(profile.personal_instructions.as_ref()?);
        file.is_file().then_some(file)
    }

    fn read_personal_instructions(&self, profile: &Profile) -> Result<String> {
        let file = self.personal_instructions_file(profile).ok_or_else(|| {
            let hint =
                profile.personal_instructions.as_ref().map(|path| format!("They are read from ~/{path}."));
            let hint = hint.unwrap_or_else(|| "Put them in the agent's instructions.".into());
            Error::new(
                Code::NotFound,
                format!("You have no personal instructions for {}.", profile.name),
                hint,
            )
        })?;
        let failed = |cause| Error::io(format!("read {}", file.display()), &cause);
        let size = fs::metadata(&file).map_err(failed)?.len() as usize;
        limits::check_size(&file.display().to_string(), size, limits::TEXT_BYTES)?;
        Ok(fs::read_to_string(&file).map_err(failed)?.trim_start_matches('\u{feff}').trim().to_owned())
    }
}

fn check(id: &str, change: &RuntimeChange) -> Result<()> {
    check_plain_name("a runtime", id)?;
    if id == NATIVE {
        return Err(Error::invalid(
            "The native runtime is part of Tugline, and has no program.",
            "Choose another id.",
        ));
    }
    if id == OPENCLAW {
        return Err(Error::invalid(
            "Tugline starts no program for OpenClaw.",
            "Use `tugline openclaw connect`.",
        ));
    }
    let variables = change.variables.iter().flatten();
    let words: Vec<_> = change
        .command
        .iter()
        .flatten()
        .chain(variables.clone().flat_map(|(name, value)| [name, value]))
        .collect();
    limits::check_size(
        "The command with its variables",
        words.iter().map(|word| word.len()).sum(),
        limits::TEXT_BYTES,
    )?;
    let is_name = |name: &str| {
        !name.is_empty() && name.chars().all(|letter| letter.is_ascii_alphanumeric() || letter == '_')
    };
    let program = change.command.iter().flatten().next();
    let (message, hint) = if words.len() > MOST_WORDS || words.iter().any(|word| word.contains('\0')) {
        (
            format!("The command holds a NUL character, or over {MOST_WORDS} words."),
            "Put it in a script, and name that.",
        )
    } else if program.is_some_and(|program| {
        program.trim().is_empty() || program.contains('/') && !program.starts_with('/')
    }) {
        (
            "The program is neither a name nor a whole path.".into(),
            "Give a name on PATH, or a path that starts with a slash.",
        )
    } else if change.command.iter().flatten().any(|word| word.contains("{{token}}")) {
        (
            "The token cannot be an argument, where every process could read it.".into(),
            "Put it in a variable.",
        )
    } else if let Some((name, _)) = variables.clone().find(|(name, _)| !is_name(name)) {
        (
            format!("{:?} cannot be a variable's name.", headline(name, 80)),
            "Use letters, digits and underscores.",
        )
    } else {
        return Ok(());
    };
    Err(Error::invalid(message, hint))
}
