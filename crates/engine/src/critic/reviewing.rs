//! The critic's side: its checkout, its one tool, and the end of its run.

use std::{
    path::Path,
    sync::{Arc, LazyLock},
};

use serde::Deserialize;
use serde_json::json;
use tugline_core::{
    Actor, Code, Error, Finding, FindingKind, Interrupt, OnPath, Result, Run, TaskId, limits,
};
use tugline_providers::ToolSpec;
use tugline_runtimes::Halt;
use tugline_store::{Reader, RunRecord};
use tugline_workspace::Mirror;

use super::{Critique, brief::PATCH_BYTES, critique_of};
use crate::{
    Engine,
    lookup::Lookup,
    runs::{Ending, Flow, Worker},
    tx::Tx,
    work::Place,
};

const MOST_FINDINGS: usize = 50;
const TEXT_BYTES: usize = 4000;
/// Runtimes put these into a system prompt or take settings from them, and the builder could have written them.
const INSTRUCTION_NAMES: &str = "agents.md agents.override.md claude.md claude.local.md gemini.md hermes.md \
    .hermes.md copilot-instructions.md .cursorrules .agents .claude .codex .cursor .gemini .hermes .opencode";
const REMINDER: &str = "[Tugline] You have not called submit_review, so there is no review. Call it now, with no \
    findings if there are none.";

#[derive(Deserialize)]
pub(crate) struct Submission {
    summary: String,
    findings: Vec<NewFinding>,
}

#[derive(Deserialize)]
struct NewFinding {
    kind: FindingKind,
    problem: String,
    path: Option<String>,
    line: Option<u32>,
}

static TOOLS: LazyLock<Arc<[ToolSpec]>> = LazyLock::new(|| {
    let finding = json!({
        "type": "object",
        "required": ["kind", "problem"],
        "properties": {
            "kind": {"type": "string", "enum": FindingKind::ALL},
            "problem": {"type": "string", "description": "What is wrong, when it shows, and what would fix it"},
            "path": {"type": "string", "description": "From the repository's root"},
            "line": {"type": "integer"},
        },
    });
    let properties = json!({
        "summary": {"type": "string", "description": "What you checked, in a sentence or two"},
        "findings": {"type": "array", "items": finding},
    });
    Arc::new([ToolSpec {
        name: "submit_review".into(),
        description:
            "Give your review, then end your turn. A second call adds findings, and takes none back.".into(),
        parameters: json!({"type": "object", "properties": properties, "required": ["summary", "findings"]}),
    }])
});

pub(crate) fn critic_tools() -> Arc<[ToolSpec]> {
    TOOLS.clone()
}

impl Worker {
    /// A checkout of its own, of exactly the commit that would be delivered.
    pub(crate) async fn prepare_for_critic(&self, mirror: &Mirror) -> Result<Place, Halt> {
        let critic = self.run.clone();
        let (_, critique) = self.engine.read(move |db, engine| own_critique(db, engine, &critic)).await?;
        let view = mirror.worktree(&self.run.conversation_id, &critique.commit, &[]).await?;
        view.leave_out(is_instruction).await?;
        if let Some(patch) = mirror.readable_diff(&critique.base, &critique.commit, PATCH_BYTES).await? {
            let file = self.engine.patch_file(&self.run);
            let patch = self.engine.store.redactor().hide_known(&patch).into_owned();
            let written = async {
                tokio::fs::create_dir_all(self.engine.overflow_folder(&self.run.conversation_id)).await?;
                tokio::fs::write(&file, patch).await
            };
            written.await.on("write", &file)?;
        }
        Ok(Place::View(Box::new(view)))
    }

    /// The critic has ended its turn. It is reminded of its tool once, and then fails.
    pub(crate) async fn finish_critique(&self) -> Result<Flow, Halt> {
        let flow = self.write_on_row(Actor::System, |tx, mut run| {
            if run.interrupt == Some(Interrupt::Stop) {
                return Ok(None);
            }
            if tx.has_mail(&run.id)? {
                tx.call_attention(&run);
                return Ok(Some(Flow::BackToAgent));
            }
            let ending = match (own_critique(tx, tx.engine, &run)?.1.summary, run.fixes) {
                (Some(_), _) => Ending::Succeeded,
                (None, 0) => {
                    run.fixes += 1;
                    tx.save_run(&run)?;
                    return tx.send_mail(&run, REMINDER.to_owned()).map(|()| Some(Flow::BackToAgent));
                }
                (None, _) => Ending::Failed(Error::new(
                    Code::NotVerified,
                    "It ended its turn twice without submitting a review.",
                    "Give the critic a model that calls tools reliably, with `tugline critic --model MODEL`.",
                )),
            };
            tx.end(run, ending).map(|()| Some(Flow::Ended))
        });
        flow.await?.ok_or(Halt::Interrupted)
    }

    /// Once the run of a critic, or of an answer, has ended. What a crash leaves goes with the idle worktrees.
    pub(crate) async fn clear_own_view(&self, place: &Place) -> Result<()> {
        let id = self.run.id.clone();
        let has_ended = self.engine.read(move |db, _| Ok(db.find_run(&id)?.status.is_ended())).await?;
        let (Place::View(view), true) = (place, has_ended) else { return Ok(()) };
        self.engine.workspaces.remove(view).await?;
        let folder = self.engine.overflow_folder(&self.run.conversation_id);
        match tokio::fs::remove_dir_all(&folder).await {
            Err(cause) if folder.exists() => Err(Error::io(format!("remove {}", folder.display()), &cause)),
            Ok(()) | Err(_) => Ok(()),
        }
    }
}

impl Tx<'_> {
    pub fn submit_review(&mut self, run: Option<RunRecord>, submission: Submission) -> Result<String> {
        let run = run.ok_or_else(|| Error::internal("Only a run can review."))?;
        let (task_id, mut critique) = own_critique(self, self.engine, &run)?;
        let text =
            |what, text: &str| Ok(self.mask(limits::required_text(what, text, TEXT_BYTES)?).into_owned());
        critique.summary = Some(text("The summary", &submission.summary)?);
        for NewFinding { kind, problem, path, line } in submission.findings {
            let path = path.filter(|path| !path.trim().is_empty());
            let finding = Finding {
                kind,
                blocks: kind.blocks(),
                problem: text("A finding's problem", &problem)?,
                path: path.map(|path| -> Result<_> { text("A finding's path", &path) }).transpose()?,
                line: line.filter(|line| *line > 0),
                task_id: task_id.clone(),
            };
            if !critique.findings.contains(&finding) {
                critique.findings.push(finding);
            }
            if critique.findings.len() > MOST_FINDINGS {
                let message = format!("A review holds at most {MOST_FINDINGS} findings.");
                return Err(Error::invalid(message, "Call again with the gravest ones."));
            }
        }
        self.save_critique(&task_id, &critique).map(|()| "Recorded. End your turn now.".into())
    }
}

fn own_critique(db: &Reader, engine: &Engine, critic: &Run) -> Result<(TaskId, Critique)> {
    let task_id = critic.task_id.clone().ok_or_else(|| Error::internal("A critic has no task."))?;
    let critique = critique_of(db, engine, &task_id)?.filter(|critique| critique.critic_id == critic.id);
    let overtaken = || Error::conflict("This run is not reviewing the task's latest work.", "End your turn.");
    Ok((task_id, critique.ok_or_else(overtaken)?))
}

fn is_instruction(path: &Path) -> bool {
    path.iter().map(|part| part.to_string_lossy().to_ascii_lowercase()).any(|part| {
        part.ends_with(".instructions.md") || INSTRUCTION_NAMES.split_whitespace().any(|name| name == part)
    })
}
