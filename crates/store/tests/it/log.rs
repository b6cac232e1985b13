use serde_json::json;
use tugline_core::{Actor, EventFilter, EventKind, Redactor, search::words};
use tugline_store::{EventPage, Order};
use tugline_testkit::{Backend, on_both_databases};

use crate::{data, events, note, open, reopen};

on_both_databases!(
    masks_on_the_way_in,
    search_finds_the_same_words_as_the_live_filter,
    pages_in_both_directions,
    the_chain_names_the_first_bad_event,
    only_a_verbose_payload_can_be_dropped,
    a_damaged_payload_hides_nothing_else,
);

#[test]
fn the_places_that_databases_hold_never_change() {
    let kinds = "task_created task_updated task_claimed status_changed comment_added comment_removed \
        dependency_changed execution_queued execution_started execution_parked execution_resumed \
        execution_completed handed_off span_start span_end tool_call tool_result tool_output agent_message \
        context_compacted program_message cost error note steered file_changed verification \
        worktree_removed branch_published branch_pushed merge_changed merged chat_message memory_changed \
        memory_recalled budget cap_hit circuit_break approval_requested approval_resolved grant connector \
        agent_changed team_changed pipeline_changed routine alert plugin plugin_event setting_changed \
        person_changed retention node";
    let places = Vec::from_iter(kinds.split(' ').map(|kind| kind.parse::<EventKind>().unwrap() as usize));
    assert_eq!(places, Vec::from_iter(0..53));
    assert_eq!(Actor::ALL[..4], [Actor::User, Actor::Agent, Actor::System, Actor::Observed]);
}

async fn masks_on_the_way_in(backend: Backend) {
    let (store, database) = open(backend).await;
    store.set_redactor(Redactor::new(["plainvaultvalue"]));
    note(&store, "ann", [json!({"output": "it is plainvaultvalue", "password": "x"})]).await;
    assert_eq!(
        database.sql("SELECT data FROM events").await,
        [r#"{"output":"it is [redacted]","password":"[redacted]"}"#]
    );
    assert!(
        events(&store, EventFilter { words: words("plainvaultvalue"), ..EventFilter::default() })
            .await
            .is_empty()
    );
}

async fn search_finds_the_same_words_as_the_live_filter(backend: Backend) {
    let (store, database) = open(backend).await;
    note(
        &store,
        "ann",
        [json!({"output": "build failed\nTimeout in parse_config"}), json!({"text": "Ünïcode AND 429"})],
    )
    .await;
    // Enough to be indexed as it is written, and then some that a restart finds unindexed.
    note(
        &store,
        "bob",
        (0..300).map(|number| json!({"text": format!("filler{number} {}", "word ".repeat(1000))})),
    )
    .await;
    note(&store, "bob", [json!({"nested": [{"deep": "timeout"}]})]).await;
    let store = reopen(&database).await;

    let all = events(&store, EventFilter::default()).await;
    let cases: [(&str, &[i64]); 8] = [
        ("timeout", &[1, 303]),
        ("TIMEOUT build", &[1]),
        ("parse_config", &[1]),
        ("üNÏCODE and", &[2]),
        ("\"429\" OR * NEAR(", &[]),
        ("filler299", &[302]),
        ("output", &[]),
        ("time", &[]),
    ];
    for (query, expected) in cases {
        let filter = EventFilter { words: words(query), ..EventFilter::default() };
        let live: Vec<_> = all.iter().filter(|event| filter.matches(event)).map(|event| event.seq).collect();
        let stored: Vec<_> = events(&store, filter).await.iter().map(|event| event.seq).collect();
        assert_eq!((&stored[..], &live[..]), (expected, expected), "{query}");
    }
    let narrowed =
        EventFilter { words: words("timeout"), agent_id: Some("bob".into()), ..EventFilter::default() };
    assert_eq!(events(&store, narrowed).await.len(), 1);
}

async fn pages_in_both_directions(backend: Backend) {
    let (store, _database) = open(backend).await;
    for agent in ["ann", "bob"].repeat(3) {
        note(&store, agent, [json!({})]).await;
    }
    let page = async |after_seq, before_seq, order| {
        let filter = EventFilter {
            agent_id: Some("ann".into()),
            kinds: vec![EventKind::Note, EventKind::Cost],
            ..EventFilter::default()
        };
        let (events, more) =
            store.events(filter, EventPage { after_seq, before_seq, order, limit: 2 }).await.unwrap();
        (events.iter().map(|event| event.seq).collect::<Vec<_>>(), more)
    };
    assert_eq!(page(None, None, Order::OldestFirst).await, (vec![1, 3], true));
    assert_eq!(page(Some(3), None, Order::OldestFirst).await, (vec![5], false));
    assert_eq!(page(None, None, Order::NewestFirst).await, (vec![5, 3], true));
    assert_eq!(page(None, Some(3), Order::NewestFirst).await, (vec![1], false));
}

async fn the_chain_names_the_first_bad_event(backend: Backend) {
    let (store, database) = open(backend).await;
    note(&store, "ann", (1..=450).map(|number| json!({"number": number}))).await;
    let sound = store.verify_chain().await.unwrap();
    assert_eq!((sound.sound_through, sound.broken), (450, false));

    let tamperings = [
        (420, "UPDATE events SET data = '{\"number\":0}' WHERE seq = 420"),
        (300, "UPDATE events SET agent_id = 'bob' WHERE seq = 300"),
        (250, "UPDATE events SET ts = ts + 1 WHERE seq = 250"),
        (201, "DELETE FROM events WHERE seq = 201"),
        (100, "UPDATE events SET agent_id = NULL, run_id = 'ann' WHERE seq = 100"),
    ];
    for (seq, statement) in tamperings {
        database.sql(statement).await;
        let report = store.verify_chain().await.unwrap();
        assert_eq!((report.sound_through + 1, report.broken), (seq, true), "{statement}");
    }
}

async fn only_a_verbose_payload_can_be_dropped(backend: Backend) {
    let (store, database) = open(backend).await;
    note(&store, "ann", [json!({"a": 1}), json!({"a": 2})]).await;
    assert!(!store.verify_chain().await.unwrap().broken);

    // The SHA-256 of `{"a":1}`.
    let digest = "015abd7f5cc57a2dd94b7590f04ad8084273905ee33ec5cebeae62276a97f862";
    let bytes = if backend == Backend::Sqlite { format!("x'{digest}'") } else { format!("'\\x{digest}'") };
    database.sql(&format!("UPDATE events SET data = '{{}}', digest = {bytes} WHERE seq = 1")).await;
    assert!(store.verify_chain().await.unwrap().broken, "a note is never compacted");
}

async fn a_damaged_payload_hides_nothing_else(backend: Backend) {
    let (store, database) = open(backend).await;
    note(&store, "ann", [json!({"text": "first"}), json!({"text": "second"})]).await;
    database.sql("UPDATE events SET data = '' WHERE seq = 1").await;
    let store = reopen(&database).await;
    let all = events(&store, EventFilter::default()).await;
    assert!(data(&all[0])["unreadable"].is_string());
    assert_eq!(
        events(&store, EventFilter { words: words("second"), ..EventFilter::default() }).await.len(),
        1
    );
}
