//! What each step of a run writes, and the breakers that it is checked against.

use std::hash::{DefaultHasher, Hash, Hasher};

use serde_json::json;
use tugline_core::{Actor, EventKind, Result, Run, Usage};
use tugline_providers::ToolCall;
use tugline_runtimes::{Entry, Halt, ToolOutput};
use tugline_store::{ApprovalRecord, RunRecord};
use tugline_workspace::SANDBOX_DENIAL;

use crate::{
    engine::NATIVE,
    governance::{GateCall, Passage},
    tx::{About, Step, Tx},
};

impl Tx<'_> {
    pub(super) fn may_call_model(&mut self, run: &RunRecord) -> Result<Result<(), Halt>> {
        let pace = self.pace(&run.id)?;
        if pace.interrupt.is_some() || self.is_halted()? {
            return Ok(Err(Halt::Interrupted));
        }
        let tripped = pace.vitals.before_call(&self.caps()?, pace.model_calls);
        tripped.map_or(Ok(Ok(())), |breaker| Ok(Err(self.trip(run, breaker)?.into())))
    }

    pub fn count_pace(&self, run: &Run, usage: &Usage) -> Result<()> {
        let mut vitals = self.pace(&run.id)?.vitals;
        vitals.on_call(usage, self.now());
        self.save_vitals(&run.id, &vitals)
    }

    /// One denial denies them all, and an approval is used up only when they all run.
    pub(super) fn gate_together(&mut self, run: &RunRecord, gated: Vec<GateCall>) -> Result<Passage> {
        let calls: Vec<_> = gated.iter().map(|gated| gated.call.clone()).collect();
        let (mut approvals, mut together) = (Vec::new(), Passage::Allow(None));
        for gated in gated {
            together = match (self.gate(run, gated)?, together) {
                (Passage::Interrupted, _) => return Ok(Passage::Interrupted),
                (Passage::Allow(approval), so_far) => {
                    approvals.extend(approval);
                    so_far
                }
                (_, denied @ Passage::Deny(_)) | (denied @ Passage::Deny(_), _) => denied,
                (held @ Passage::Hold(_), _) => held,
            };
        }
        if run.runtime != NATIVE {
            self.save_program_calls(run, &calls, &together)?;
        }
        if let Passage::Allow(_) = together {
            for approval in approvals {
                self.save_approval(&ApprovalRecord { call_digest: None, ..approval })?;
            }
            for ToolCall { id: call_id, .. } in calls {
                self.save_entry(&run.conversation_id, &Entry::ToolStarted { call_id })?;
            }
        }
        Ok(together)
    }

    pub fn log_result(
        &mut self,
        span: impl About,
        call: &ToolCall,
        output: &ToolOutput,
        duration_ms: Option<u64>,
    ) {
        let data = json!({
            "toolCallId": call.id,
            "name": call.name,
            "isError": output.is_error,
            "output": output.text,
            "durationMs": duration_ms,
        });
        self.log(EventKind::ToolResult, span, data);
    }

    /// The result is saved even if it trips a breaker.
    pub(super) fn save_result(
        &mut self,
        run: &RunRecord,
        call: ToolCall,
        output: ToolOutput,
        duration_ms: Option<u64>,
    ) -> Result<Result<ToolOutput, Halt>> {
        let output = ToolOutput { text: self.redactor().hide_known(&output.text).into_owned(), ..output };
        self.log_result(Step(run, &tool_span(run, &call.id)), &call, &output, duration_ms);
        let ToolCall { id: call_id, name, arguments } = call;
        self.save_entry(
            &run.conversation_id,
            &Entry::ToolResult { call_id: call_id.clone(), output: output.clone() },
        )?;

        if output.is_error && output.text.contains(SANDBOX_DENIAL) {
            let message = "A command failed on what looks like a refusal by the sandbox.";
            let data = json!({"cap": "sandbox", "toolCallId": call_id, "message": message});
            self.db.log(EventKind::CapHit, Actor::System, run.subject(), data);
        }
        let mut vitals = self.pace(&run.id)?.vitals;
        let tripped = vitals.on_result(&self.caps()?, (&name, &arguments), &output.text, output.is_error);
        self.save_vitals(&run.id, &vitals)?;
        tripped.map_or(Ok(Ok(output)), |breaker| Ok(Err(self.trip(run, breaker)?.into())))
    }
}

/// The same for a call and its result, even with a restart between them.
pub(super) fn tool_span(run: &RunRecord, call_id: &str) -> String {
    let mut hasher = DefaultHasher::new();
    (&run.id, call_id).hash(&mut hasher);
    format!("{:016x}", hasher.finish())
}
