//! Taking events and spans in, and passing them on.

use std::time::Instant;

use futures_util::future::join_all;
use reqwest::Method;
use serde_json::{Value, json};

use crate::{
    figures::{megabytes, percentile, report},
    harness::Server,
    load::{batches, event, post_all},
};

pub async fn ingest(server: &Server) {
    report("Memory, idle", megabytes(server, "VmRSS:"), "MB");
    report("  of which not pages of the binary", megabytes(server, "RssAnon:"), "MB");
    report(
        "Ingest, single events, 16 clients",
        post_all(server, Vec::from_iter(batches(20_000, 1)), 16).await.0,
        "events/s",
    );
    report(
        "Ingest, batches of 200, 4 clients",
        post_all(server, Vec::from_iter(batches(500, 200)), 4).await.0 * 200.0,
        "events/s",
    );
}

/// Each trace is nine spans, of model calls and tool calls in turn, and then the run that holds them.
fn span(number: usize) -> Value {
    let (trace, place) = (number / 10 + 1, number % 10);
    let text = |key: &str, value: &str| json!({"key": key, "value": {"stringValue": value}});
    let count = |key: &str, value: u64| json!({"key": key, "value": {"intValue": value.to_string()}});
    let (operation, mut attributes) = match place {
        9 => ("invoke_agent", Vec::new()),
        _ if place % 2 == 0 => {
            let usage = [count("gen_ai.usage.input_tokens", 1200), count("gen_ai.usage.output_tokens", 100)];
            (
                "chat",
                [[text("gen_ai.provider.name", "openai"), text("gen_ai.request.model", "gpt-4o")], usage]
                    .concat(),
            )
        }
        _ => {
            let result = text("gen_ai.tool.call.result", event(number)["data"]["output"].as_str().unwrap());
            ("execute_tool", vec![text("gen_ai.tool.name", "read_file"), result])
        }
    };
    attributes.push(text("gen_ai.operation.name", operation));
    attributes.push(text("gen_ai.agent.name", &format!("agent-{}", trace % 50)));
    let start = 1_790_000_000_000_000_000 + number as u64 * 1_000_000;
    json!({
        "traceId": format!("{:032x}", fastrand::Rng::with_seed(trace as u64).u128(1..)),
        "spanId": format!("{:016x}", place + 1),
        "parentSpanId": (place != 9).then(|| format!("{:016x}", 10)),
        "name": operation,
        "startTimeUnixNano": start.to_string(),
        "endTimeUnixNano": (start + 1_000_000).to_string(),
        "attributes": attributes,
    })
}

pub async fn otlp(server: &Server) {
    let export = |index: usize| {
        let spans = Vec::from_iter((0..200).map(|place| span(index * 200 + place)));
        ("/v1/traces".to_owned(), json!({"resourceSpans": [{"scopeSpans": [{"spans": spans}]}]}).to_string())
    };
    let (rate, replies) = post_all(server, Vec::from_iter((0..500).map(export)), 4).await;
    assert!(replies.iter().all(|reply| *reply == json!({})));
    report("OTLP ingest, JSON, batches of 200, 4 clients", rate * 200.0, "spans/s");
}

pub async fn fan_out(server: &Server) {
    for subscribers in [100, 1000] {
        let open = (0..subscribers)
            .map(|_| async { server.request(Method::GET, "/api/obs/stream").send().await.unwrap() });
        let (mut streams, mut delays) = (join_all(open).await, Vec::new());
        for request in batches(200, 1) {
            let sent = Instant::now();
            let arrivals = join_all(streams.iter_mut().map(async |stream| {
                while !stream.chunk().await.unwrap().unwrap().ends_with(b"}\n\n") {}
                sent.elapsed()
            }));
            delays.extend(tokio::join!(arrivals, post_all(server, [request], 1)).0);
        }
        report(&format!("Event to subscriber, p99, {subscribers} subscribers"), percentile(delays, 99), "ms");
    }
}
