//! Reads the ledger: the log's tool calls and notes, each with its result and its session.

use std::borrow::Cow;

use serde_json::Value;
use tugline_core::{
    EventKind, Result,
    ledger::{LedgerAgent, LedgerSession},
};

use super::{EventPage, Order, search};
use crate::{
    Reader, Store, Writer,
    asker::in_sight,
    sql::{Row, Select},
};

/// One key names one session for each runtime, at most.
const TRACES_OF_KEY: u32 = 16;
/// A person of chosen teams is offered the names in so many of their latest calls.
const CALLS_NAMED: u32 = 10_000;

const SESSION: &str = "x.session_key, COALESCE(m.title, x.label, x.name), x.project";
const MISSION: &str = "LEFT JOIN tasks t ON t.id = x.task_id LEFT JOIN tasks m ON m.id = t.mission_id";

#[derive(Clone, Debug, Default)]
pub struct LedgerFilter {
    pub tool: Option<String>,
    /// A session's key, or a trace's id.
    pub session: Option<String>,
    pub channel: Option<String>,
    /// The call or the note must hold them all.
    pub words: Vec<String>,
}

/// The event of an entry that a page goes by.
#[derive(Clone, Copy)]
pub enum LedgerEdge {
    Start,
    End,
}

pub struct LedgerEntry {
    pub seq: i64,
    pub ts: i64,
    pub is_note: bool,
    pub tool: String,
    pub runtime: Option<String>,
    pub data: Value,
    pub agent: LedgerAgent,
    pub session: LedgerSession,
    pub end: Option<LedgerEnd>,
}

pub struct LedgerEnd {
    pub seq: i64,
    pub ts: i64,
    /// `ok`, `error` or `denied`.
    pub result: String,
    pub duration_ms: Option<i64>,
    /// The result's, unless it is `ok`.
    pub data: Value,
}

impl Store {
    /// A call can be megabytes long, so `keep` takes what is wanted of each entry as it is read.
    pub async fn ledger<T: Send + 'static>(
        &self,
        filter: LedgerFilter,
        edge: LedgerEdge,
        page: EventPage,
        keep: impl Fn(LedgerEntry) -> T + Send + 'static,
    ) -> Result<Vec<T>> {
        if !filter.words.is_empty() {
            self.write(Writer::index_new_events).await?;
        }
        self.read(move |db| db.ledger(&filter, edge, &page, keep)).await
    }
}

impl Reader {
    /// The traces that have this session key or id, the latest first.
    pub fn traces_of_session(&self, session: &str) -> Result<Vec<String>> {
        let select = "SELECT id FROM traces WHERE id = $1 OR session_key = $1 ORDER BY last_at DESC LIMIT $2";
        self.sql.all(select, &[&session, &TRACES_OF_KEY], |row| row.take())
    }

    /// The stretch of the log outside which nothing matches, so that a common word is not sought there.
    fn ledger_extent(&self, filter: &LedgerFilter, traces: &[String]) -> Result<(i64, i64)> {
        // Archived calls keep their rows, for when they are restored, and are not worth walking past.
        let oldest = self.sql.value("SELECT COALESCE(MIN(seq), 0) FROM events", &[])?.unwrap_or(0);
        let only_trace = traces.first().filter(|_| traces.len() == 1);
        let labels = [
            ("events WHERE trace_id", only_trace),
            ("ledger WHERE tool", filter.tool.as_ref()),
            ("ledger WHERE channel", filter.channel.as_ref()),
        ];
        labels.into_iter().try_fold((oldest, i64::MAX - 1), |(first, last), (rows, label)| {
            let own = label.map(|label| self.extent_of(rows, label)).transpose()?.flatten();
            Ok(own.map_or((first, last), |own| (first.max(own.0), last.min(own.1))))
        })
    }

    fn ledger<T>(
        &self,
        filter: &LedgerFilter,
        edge: LedgerEdge,
        page: &EventPage,
        keep: impl Fn(LedgerEntry) -> T,
    ) -> Result<Vec<T>> {
        let traces = filter.session.as_deref().map(|session| self.traces_of_session(session)).transpose()?;
        let searching = !filter.words.is_empty();
        // The narrowest index is walked in order, so that the limit ends the walk. Cross joins keep SQLite to it.
        let (source, seq) = match (edge, searching, &traces) {
            (_, _, Some(traces)) if traces.is_empty() => return Ok(Vec::new()),
            (LedgerEdge::End, true, _) => {
                ("ledger l CROSS JOIN event_words CROSS JOIN events e", "l.end_seq")
            }
            (LedgerEdge::End, false, _) => ("ledger l CROSS JOIN events e", "l.end_seq"),
            (_, true, _) => ("event_words CROSS JOIN ledger l CROSS JOIN events e", "event_words.rowid"),
            (_, false, Some(_)) => ("events e CROSS JOIN ledger l", "e.seq"),
            (_, false, None) => ("ledger l CROSS JOIN events e", "l.seq"),
        };
        let (first, last) = match edge {
            LedgerEdge::Start => self.ledger_extent(filter, traces.as_deref().unwrap_or_default())?,
            LedgerEdge::End => (1, i64::MAX - 1),
        };
        let after = page.after_seq.unwrap_or(0).max(first - 1);
        let before = page.before_seq.unwrap_or(i64::MAX).min(last + 1);
        let (condition, words) = search::condition(&self.sql, &filter.words);

        let mut select = Select::new(&format!(
            "SELECT l.seq, e.ts, e.kind, l.tool, e.runtime, e.data, e.agent_id, a.name, e.trace_id, l.channel, \
             {SESSION}, l.end_seq, l.ended_at, l.result, l.duration_ms, \
             CASE WHEN l.result <> 'ok' THEN (SELECT data FROM events WHERE seq = l.end_seq) END FROM {source} \
             LEFT JOIN agents a ON a.id = e.agent_id LEFT JOIN traces x ON x.id = e.trace_id {} {MISSION}",
            in_sight("x.team_id IN @")
        ));
        select.text("AND e.seq = l.seq").text(&in_sight("e.team_id IN @"));
        if searching {
            select.text("AND event_words.rowid = l.seq").bind(condition, &words);
        }
        if let Some((first, rest)) = traces.as_deref().and_then(<[_]>::split_first) {
            rest.iter()
                .fold(select.bind("AND e.trace_id IN ($", first), |select, id| select.bind(", $", id))
                .text(")");
        }
        let direction = if page.order == Order::NewestFirst { "DESC" } else { "" };
        select
            .and("l.tool = $", &filter.tool)
            .and("l.channel = $", &filter.channel)
            .bind(&format!("AND {seq} > $"), &after)
            .bind(&format!("AND {seq} < $"), &before)
            .bind(&format!("ORDER BY {seq} {direction} LIMIT $"), &page.limit)
            .all(&self.sql, |row| read_entry(row).map(&keep))
    }

    /// The sessions that have made a tool call, the latest to start first.
    pub fn ledger_sessions(&self, limit: u32) -> Result<Vec<LedgerSession>> {
        let select = format!(
            "SELECT a.name, x.id, x.channel, {SESSION} FROM traces x LEFT JOIN agents a ON a.id = x.agent_id \
             {MISSION} WHERE x.tool_calls > 0 {} ORDER BY x.started_at DESC, x.id DESC LIMIT $1",
            in_sight("x.team_id IN @")
        );
        self.sql.all(&select, &[&limit], |row| read_session(row.take::<Option<String>>()?.as_deref(), row))
    }

    pub fn session_label(&self, trace_id: &str) -> Result<Option<String>> {
        let select = format!("SELECT x.id, x.channel, {SESSION} FROM traces x {MISSION} WHERE x.id = $1");
        Ok(self
            .sql
            .one(&select, &[&trace_id], |row| read_session(None, row))?
            .and_then(|session| session.label))
    }

    /// In order. It steps through the index from one name to the next, and so reads few rows.
    pub fn ledger_names(&self, of: LedgerName, limit: u32) -> Result<Vec<String>> {
        let column = match of {
            LedgerName::Tool => "tool",
            LedgerName::Channel => "channel",
        };
        let theirs = in_sight("e.team_id IN @");
        if !theirs.is_empty() {
            let select = format!(
                "SELECT DISTINCT name FROM (SELECT l.{column} AS name FROM ledger l CROSS JOIN events e \
                 WHERE e.seq = l.seq {theirs} ORDER BY l.seq DESC LIMIT $2) AS latest WHERE name > '' ORDER BY name LIMIT $1"
            );
            return self.sql.all(&select, &[&limit, &CALLS_NAMED], |row| row.take());
        }
        let next = |after| format!("SELECT MIN({column}) FROM ledger WHERE {column} > {after}");
        let select = format!(
            "WITH RECURSIVE found (name) AS ({} UNION ALL SELECT ({}) FROM found WHERE name IS NOT NULL) \
             SELECT name FROM found WHERE name IS NOT NULL LIMIT $1",
            next("''"),
            next("found.name")
        );
        self.sql.all(&select, &[&limit], |row| row.take())
    }
}

#[derive(Clone, Copy)]
pub enum LedgerName {
    Tool,
    Channel,
}

/// Takes the trace's id, the channel and [`SESSION`].
fn read_session(agent_name: Option<&str>, row: &mut Row) -> Result<LedgerSession> {
    let (id, channel): (Option<String>, _) = (row.take()?, row.take()?);
    let (key, label, project): (Option<String>, Option<String>, Option<String>) =
        (row.take()?, row.take()?, row.take()?);
    let folder = project.and_then(|path| Some(path.rsplit('/').find(|name| !name.is_empty())?.to_owned()));
    let label = label.or(folder).or_else(|| key.clone()).or_else(|| agent_name.map(str::to_owned));
    Ok(LedgerSession { key: key.or_else(|| id.clone()), id, label, channel })
}

fn read_entry(row: &mut Row) -> Result<LedgerEntry> {
    // One damaged payload must not hide the calls around it.
    let payload = |row: &mut Row| {
        let text = row.take::<Option<Cow<str>>>().ok().flatten();
        text.and_then(|text| serde_json::from_str(&text).ok()).unwrap_or(Value::Null)
    };
    let (seq, ts, is_note) = (row.take()?, row.take()?, row.take::<EventKind>()? == EventKind::Note);
    let (tool, runtime, data) = (row.take()?, row.take()?, payload(row));
    let agent = LedgerAgent { id: row.take()?, name: row.take()? };
    let session = read_session(agent.name.as_deref(), row)?;
    let end = match row.take()? {
        Some(seq) => Some(LedgerEnd {
            seq,
            ts: row.take()?,
            result: row.take()?,
            duration_ms: row.take()?,
            data: payload(row),
        }),
        None => None,
    };
    Ok(LedgerEntry { seq, ts, is_note, tool, runtime, data, agent, session, end })
}
