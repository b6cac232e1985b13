//! Model calls that fail or are stopped.

use std::time::{Duration, Instant};

use tugline_core::Code;
use tugline_providers::Bill;
use tugline_runtimes::Halt;
use tugline_testkit::{Refusal, Turn};

use crate::{host::MemoryHost, rig::Rig};

#[tokio::test]
async fn each_attempt_is_metered_and_retry_after_is_honoured() {
    let rig = Rig::playing([
        Turn::say("Lost.").cut_after(2),
        Turn::fail(Refusal::RateLimit(1)),
        Turn::say("Done."),
    ])
    .await;
    let host = MemoryHost::asking("Go.");
    let start = Instant::now();
    assert_eq!(rig.run(&host).await.unwrap(), "Done.");
    assert!(start.elapsed() >= Duration::from_millis(1250));
    let state = host.state.lock();
    assert_eq!(
        state.steps.join(", "),
        "mail, reserve, settle, report, reserve, settle, report, reserve, settle, mail"
    );
    assert!(matches!(state.bills[..], [Bill::Partial { .. }, Bill::Free, Bill::Exact { .. }]));
    assert_eq!(state.reports[1].code, Code::RateLimited);
    assert_eq!(state.entries.len(), 2);
}

#[tokio::test]
async fn past_the_limits_the_runtime_halts_with_the_providers_error() {
    let cases = [
        (Refusal::RateLimit(0), Code::RateLimited, 7),
        (Refusal::RateLimit(3600), Code::RateLimited, 1),
        (Refusal::Quota, Code::ProviderQuota, 1),
        (Refusal::WrongKey, Code::ProviderAuthentication, 1),
    ];
    for (refusal, code, attempts) in cases {
        let rig = Rig::playing([Turn::fail(refusal)]).await;
        let host = MemoryHost::asking("Go.");
        assert_eq!(rig.failure(&host).await.code, code);
        let state = host.state.lock();
        assert_eq!([rig.requests().len(), state.bills.len(), state.reports.len() + 1], [attempts; 3]);
    }
}

#[tokio::test]
async fn a_stop_ends_a_call_or_a_wait_and_leaves_it_settled() {
    let cases = [
        (Turn::say("word ".repeat(100)).stall_after(4), "stream", "mail, reserve, settle"),
        (Turn::say("Unsent."), "reserve", "mail, reserve, settle"),
        (Turn::say("Unsent."), "mail", "mail"),
        (Turn::fail(Refusal::RateLimit(200)), "report", "mail, reserve, settle, report"),
    ];
    for (turn, stop_at, steps) in cases {
        let rig = Rig::playing([turn]).await;
        let host = MemoryHost::asking("Go.");
        host.state.lock().stop_at = Some(stop_at);
        let ending = tokio::time::timeout(Duration::from_secs(30), rig.run(&host)).await.unwrap();
        assert!(matches!(ending, Err(Halt::Interrupted)), "{stop_at}");
        assert_eq!(host.state.lock().steps.join(", "), steps);
    }
}
