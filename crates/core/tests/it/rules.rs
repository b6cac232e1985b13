use tugline_core::{Agent, AgentId, RunStatus, Situation, TaskId, TaskStatus, Wait, mentioned, search};

#[test]
fn every_unfinished_task_has_a_reason_and_an_action() {
    let id = TaskId::generate();
    let mut runs = vec![(None, None), (Some(RunStatus::Queued), None), (Some(RunStatus::Running), None)];
    runs.extend(Wait::ALL.iter().map(|wait| (Some(RunStatus::Parked), Some(*wait))));
    for &status in TaskStatus::ALL {
        for &(run_status, wait) in &runs {
            for open_dependency in [None, Some(("Schema", TaskStatus::Todo))] {
                let situation = Situation {
                    was_worked_on: false,
                    id: &id,
                    status,
                    assignee_name: None,
                    blocked_reason: None,
                    open_dependency,
                    run_status,
                    wait,
                    wait_note: Some("a note"),
                };
                let explained =
                    situation.waiting_on().is_some_and(|it| !it.reason.is_empty() && !it.action.is_empty());
                assert_eq!(explained, !status.is_finished(), "{status} {run_status:?} {wait:?}");
            }
        }
    }
}

#[test]
fn mentions_find_whole_names_once() {
    let members = ["Ann", "Ann Lee", "Zoë"]
        .map(|name| Agent::new(AgentId::generate(), name.into(), "native".into(), 0));
    let cases: [(&str, &[&str]); 5] = [
        ("@ann, look", &["Ann"]),
        ("ask @Ann Lee and @ZOË, then @zoë", &["Ann Lee", "Zoë"]),
        ("@Annabel", &[]),
        ("mail bob@ann.example", &[]),
        ("@Ann Leeds is next", &["Ann"]),
    ];
    for (message, expected) in cases {
        let names: Vec<_> = mentioned(message, &members).iter().map(|agent| agent.name.as_str()).collect();
        assert_eq!(names, expected, "{message}");
    }
}

#[test]
fn search_words_come_from_decoded_values() {
    assert_eq!(
        search::words_of_event(tugline_core::EventKind::Note, r#"{"output":"first\nSecond_Été","n":[429]}"#),
        "429 first second été "
    );
}

#[test]
fn ids_sort_in_the_order_they_were_made() {
    let ids: Vec<_> = (0..1000).map(|_| TaskId::generate()).collect();
    assert!(ids.is_sorted_by(|earlier, later| earlier < later));
}

#[test]
fn periods_turn_at_local_midnight_across_daylight_saving() {
    use tugline_core::Period;
    let time = |text: &str| text.parse::<jiff::Timestamp>().unwrap().as_millisecond();
    // A Sunday on which Paris loses an hour.
    let now = time("2027-03-28T12:00:00Z");
    let cases = [
        (Period::Daily, "2027-03-27T23:00:00Z", "2027-03-28T22:00:00Z"),
        (Period::Weekly, "2027-03-21T23:00:00Z", "2027-03-28T22:00:00Z"),
        (Period::Monthly, "2027-02-28T23:00:00Z", "2027-03-31T22:00:00Z"),
    ];
    for (period, start, end) in cases {
        assert_eq!(period.around(now, "Europe/Paris"), Ok(Some((time(start), time(end)))));
    }
    assert!(Period::Daily.around(now, "Mars/Olympus").is_err());
}
