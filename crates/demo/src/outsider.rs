//! Reports two weeks of an outside agent's work, so that the demo has a past.

use std::time::UNIX_EPOCH;

use serde_json::{Value, json};
use tugline_core::{EventKind, Result, Usage, time::DAY_MS};
use tugline_engine::{Engine, ReportedEvent, random_hex};

use crate::book::{BOOK, OutsideRun};

/// The open run began this long ago, so that it is stalled and not yet a zombie.
const LAST_START_MS: i64 = 7 * 60_000;
const MODEL_CALL_MS: i64 = 6_000;
const TOOL_CALL_MS: i64 = 9_000;

pub async fn report_history(engine: &Engine) -> Result<()> {
    let now = UNIX_EPOCH.elapsed().unwrap_or_default().as_millis() as i64;
    let mut events = Vec::new();
    for (days_ago, run) in BOOK.outsider.runs.iter().rev().enumerate().rev() {
        let started_at = now - LAST_START_MS - days_ago as i64 * DAY_MS;
        let mut story =
            Story { trace_id: random_hex()?[..32].to_owned(), ts: started_at, events: &mut events };
        story.work(run);
        if days_ago > 0 {
            story.end(run, started_at);
        }
    }
    engine.ingest(events).await.map(drop)
}

/// One run as it is told, with its clock.
struct Story<'a> {
    trace_id: String,
    ts: i64,
    events: &'a mut Vec<ReportedEvent>,
}

impl Story<'_> {
    fn work(&mut self, run: &OutsideRun) {
        let bot = &BOOK.outsider;
        self.tell(0, EventKind::ExecutionStarted, json!({"execId": self.trace_id, "model": bot.model}));
        self.tell(0, EventKind::SpanStart, json!({"name": bot.job, "spanKind": "run"}));
        for (step, page) in (0..).zip(bot.pages.iter().take(run.pages)) {
            let usage = Usage {
                input_tokens: 14_000,
                cache_read_tokens: 14_000 * step,
                cache_write_tokens: 0,
                output_tokens: 500 + 90 * step,
            };
            let mut cost = json!(usage);
            cost["costUsd"] = json!(bot.price.cost(&usage));
            cost["model"] = json!(bot.model);
            cost["durationMs"] = json!(MODEL_CALL_MS);
            self.tell(MODEL_CALL_MS, EventKind::Cost, cost);

            let id = format!("call-{step}");
            let call = json!({"toolCallId": id, "name": bot.tool, "input": {"page": page}});
            self.tell(0, EventKind::ToolCall, call);
            let output = format!("Every link on {page} answers.");
            let result = json!({"toolCallId": id, "name": bot.tool, "output": output, "isError": false});
            self.tell(TOOL_CALL_MS, EventKind::ToolResult, result);
        }
        if let Some(error) = &run.error {
            self.tell(MODEL_CALL_MS, EventKind::Error, error.clone());
        }
    }

    fn end(&mut self, run: &OutsideRun, started_at: i64) {
        let has_failed = run.error.as_ref().is_some_and(|error| error["recovers"] != true);
        let status = if has_failed { "failed" } else { "succeeded" };
        self.tell(0, EventKind::SpanEnd, json!({"name": BOOK.outsider.job, "status": status}));
        let ending = json!({"execId": self.trace_id, "status": status, "durationMs": self.ts - started_at});
        self.tell(0, EventKind::ExecutionCompleted, ending);
    }

    fn tell(&mut self, after_ms: i64, kind: EventKind, data: Value) {
        self.ts += after_ms;
        let run_span = Some(self.trace_id[..16].to_owned());
        let is_step = matches!(kind, EventKind::Cost | EventKind::ToolCall | EventKind::ToolResult);
        let (span_id, parent_span_id) = if is_step { (None, run_span) } else { (run_span, None) };
        self.events.push(ReportedEvent {
            kind,
            ts: Some(self.ts),
            agent_id: BOOK.outsider.name.clone(),
            team_id: None,
            task_id: None,
            runtime: Some(BOOK.outsider.runtime.clone()),
            trace_id: Some(self.trace_id.clone()),
            span_id,
            parent_span_id,
            data: data.as_object().cloned().unwrap_or_default(),
        });
    }
}
