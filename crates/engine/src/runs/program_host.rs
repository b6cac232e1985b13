//! What the engine does for an agent program, beyond what it does for the native agent.

use std::{path::Path, sync::atomic::Ordering, time::Instant};

use async_trait::async_trait;
use serde_json::{Value, json};
use tugline_core::{Actor, ApprovalStatus, EventKind, Result, Wait};
use tugline_providers::{Letter, Model, ToolCall};
use tugline_runtimes::{
    Decision, Entry, Halt, Host, ProgramHost, ProgramStep, ToolOutput, Used, openclaw::transcript::Billed,
};
use tugline_store::{ApprovalRecord, RunRecord};
use tugline_workspace::real_path;

use super::{host::RunHost, steps::tool_span};
use crate::{
    engine::NATIVE,
    governance::{GateCall, Passage, call_digest, refusal},
    meter::Listing,
    seen::Witness,
    tx::{About, Step, Tx},
};

impl RunHost<'_> {
    pub async fn gate_call(&self, call: &ToolCall) -> Result<GateCall> {
        let (engine, run) = (&self.worker.engine, &self.worker.run);
        let subject = Step(run, &tool_span(run, &call.id)).subject();
        let mut gated = GateCall::new(engine, call.clone(), self.place.folder().to_owned(), subject).await?;
        if run.runtime != NATIVE {
            gated.out_of_bounds =
                self.out_of_bounds(&call.name, &gated.input, engine.sandbox_status().await.enforced);
        }
        Ok(gated)
    }

    /// Holds a program's tools to the limits that the native ones have built in.
    fn out_of_bounds(&self, tool: &str, input: &Value, is_sandboxed: bool) -> Option<&'static str> {
        let writes = matches!(tool, "write_file" | "edit_file");
        let has_path = writes || matches!(tool, "read_file" | "list_files" | "search");
        let is_in = |folder: &Path| {
            let path = input["path"].as_str().unwrap_or(".");
            let resolved = real_path(&self.place.folder().join(path));
            !path.starts_with('~')
                && resolved.starts_with(real_path(folder))
                && !resolved.iter().any(|part| part == "..")
        };
        let attachments = self.worker.engine.overflow_folder(&self.worker.run.conversation_id);
        if self.place.is_read_only() && (writes || tool == "shell" && !is_sandboxed) {
            Some("Your folder is read-only.")
        } else if tool == "shell" && !input["command"].is_string() || writes && !input["path"].is_string() {
            // The native tools refuse such a call themselves, so the rules let it by.
            Some("Tugline could not read what the call would do.")
        } else if has_path && !is_sandboxed && !is_in(self.place.folder()) && (writes || !is_in(&attachments))
        {
            Some("The path is outside your working folder.")
        } else {
            None
        }
    }

    /// `charge` says which cap is used up, if one is.
    async fn charge(
        &self,
        charge: impl FnOnce(&mut Tx, &RunRecord) -> Result<Result<Option<String>>> + Send + 'static,
    ) -> Result<(), Halt> {
        let recorded = self.worker.write(Actor::Agent, move |tx, run| {
            Ok(match charge(tx, run)? {
                Ok(None) => tx.may_call_model(run)?.map(|()| None),
                refused => refused.map_err(Halt::from),
            })
        });
        recorded.await??.map_or(Ok(()), |note| Err(self.worker.park(Wait::Budget, Some(note))))
    }

    async fn log(&self, kind: EventKind, data: Value) -> Result<(), Halt> {
        let logged = self.worker.write(Actor::Agent, move |tx, run| {
            tx.log(kind, &run.run, data);
            Ok(())
        });
        Ok(logged.await?)
    }
}

#[async_trait]
impl ProgramHost for RunHost<'_> {
    async fn mail_comes(&self) {
        self.worker.control.mail_came.notified().await;
    }

    async fn take_steering(&self) -> Result<Vec<Letter>, Halt> {
        if !self.worker.control.has_mail.swap(false, Ordering::SeqCst) {
            return Ok(Vec::new());
        }
        let letters = self.worker.write(Actor::System, |tx, run| tx.deliver_mail(run)).await?;
        self.prepare_for(&letters).await?;
        Ok(letters)
    }

    async fn save(&self, entry: Entry) -> Result<(), Halt> {
        self.note_sign_of_life();
        if let Entry::Program(ProgramStep::Said(_) | ProgramStep::TurnEnded) = entry {
            self.finish_text();
        }
        Ok(self.worker.write(Actor::Agent, move |tx, run| tx.save_produced(run, &entry)).await?)
    }

    async fn observe(&self, call: &ToolCall) -> Result<(), Halt> {
        self.note_sign_of_life();
        self.calls_begun.lock().insert(call.id.clone(), Instant::now());
        let gated = self.gate_call(call).await?;
        let logged = self.worker.write(Actor::Agent, move |tx, run| {
            tx.save_entry(&run.conversation_id, &Entry::Program(ProgramStep::Called(gated.call.clone())))?;
            tx.sight_own_call(run, &gated.call)?;
            tx.log_ungated(gated)
        });
        logged.await?.map_or(Ok(()), |breach| Err(breach.into()))
    }

    async fn answer_to(&self, calls: &[ToolCall]) -> Result<Option<Decision>, Halt> {
        let digests = Vec::from_iter(calls.iter().map(|call| call_digest(call, true)));
        if digests.is_empty() {
            return Ok(None);
        }
        let answer = self.worker.write(Actor::System, move |tx, run| {
            let found = digests.iter().filter_map(|digest| tx.approval_of_call(&run.id, digest).transpose());
            let approvals = found.collect::<Result<Vec<_>>>()?;
            if approvals.is_empty()
                || approvals.iter().any(|approval| approval.status == ApprovalStatus::Pending)
            {
                return Ok(None);
            }
            let refused = approvals.iter().find(|approval| approval.status != ApprovalStatus::Allowed);
            let Some(reason) = refused.map(refusal) else { return Ok(Some(Decision::Allow)) };
            // The answer is to this one call. Should the agent make it again later, the gate decides afresh.
            for approval in approvals {
                tx.save_approval(&ApprovalRecord { call_digest: None, ..approval })?;
            }
            Ok(Some(Decision::Deny(reason)))
        });
        Ok(answer.await?)
    }

    async fn record(&self, used: Option<Used>) -> Result<(), Halt> {
        self.note_sign_of_life();
        let name =
            used.as_ref().and_then(|used| used.model.clone()).unwrap_or_else(|| self.model.name.clone());
        let prompt_tokens = used.as_ref().map_or(0, |used| used.usage.prompt_tokens());
        let listing = Listing::of(&self.worker.run, &Model { name, ..self.model.clone() }, prompt_tokens);
        self.charge(move |tx, run| {
            used.iter().try_for_each(|used| tx.count_pace(run, &used.usage))?;
            tx.charge_reported(run, listing, used.as_ref())
        })
        .await
    }

    async fn record_billed(&self, billed: Option<Billed>) -> Result<(), Halt> {
        self.note_sign_of_life();
        let listing = billed.as_ref().map(Listing::of_billed);
        self.charge(move |tx, run| tx.charge_billed(run, billed.zip(listing))).await
    }

    async fn note_refusal(&self, call: &ToolCall, reason: String) -> Result<(), Halt> {
        let (gated, output) = (self.gate_call(call).await?, ToolOutput::error(&reason));
        let logged = self.worker.write(Actor::Agent, move |tx, run| {
            let GateCall { call, input, subject, .. } = gated;
            let data = json!({"toolCallId": call.id, "name": call.name, "input": input, "decision": "deny", "reason": reason});
            tx.log(EventKind::ToolCall, subject, data);
            tx.save_program_calls(run, &[call], &Passage::Allow(None))
        });
        logged.await?;
        self.finish_tool(call, output).await.map(drop)
    }

    async fn note_compaction(&self) -> Result<(), Halt> {
        self.log(EventKind::ContextCompacted, json!({})).await
    }

    async fn keep_unknown(&self, message: Value) -> Result<(), Halt> {
        self.log(EventKind::ProgramMessage, json!({"message": message})).await
    }

    fn note_sign_of_life(&self) {
        *self.last_sign_of_life.lock() = Instant::now();
    }
}

impl Tx<'_> {
    /// A program may also tell of its call, and of the result, in a transcript, a stream or a span.
    fn sight_own_call(&self, run: &RunRecord, call: &ToolCall) -> Result<()> {
        let (subject, data) = (run.run.subject(), json!({"toolCallId": call.id}));
        [EventKind::ToolCall, EventKind::ToolResult]
            .into_iter()
            .try_for_each(|kind| self.sight(Witness::Own, kind, &subject, &data).map(drop))
    }

    /// A held call of a program's is over, since the program is closed while it waits.
    pub(super) fn save_program_calls(
        &mut self,
        run: &RunRecord,
        calls: &[ToolCall],
        passage: &Passage,
    ) -> Result<()> {
        calls.iter().try_for_each(|call| self.sight_own_call(run, call))?;
        if let Passage::Hold(_) = passage {
            let output = ToolOutput::ok(
                "Held for approval, and not run. If it is approved, the agent makes the call again.",
            );
            calls
                .iter()
                .for_each(|call| self.log_result(Step(run, &tool_span(run, &call.id)), call, &output, None));
            return self.save_entry(&run.conversation_id, &Entry::Program(ProgramStep::Held(calls.to_vec())));
        }
        if let Passage::Deny(_) = passage {
            // Another file of the same patch may have asked, and there is nothing left to approve.
            for approval in self.pending_approvals(Some(&run.id))? {
                self.settle_approval(
                    ApprovalRecord { call_digest: None, ..approval },
                    ApprovalStatus::Withdrawn,
                    None,
                )?;
            }
        }
        let save = |call: &ToolCall| {
            self.save_entry(&run.conversation_id, &Entry::Program(ProgramStep::Called(call.clone())))
        };
        calls.iter().try_for_each(save)
    }
}
