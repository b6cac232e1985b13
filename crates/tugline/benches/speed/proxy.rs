//! What the metering proxy adds to a model call.

use std::{os::unix::fs::FileExt, path::Path, time::Instant};

use serde_json::json;

use crate::{
    figures::{percentile, report},
    harness::{Install, MODEL, process_ids, shared_folder},
};

/// A script stands in for the program, and only hands its token over. Each call is made directly too.
pub async fn proxy(install: &Install) {
    let (server, folder) = (&install.serve().await, shared_folder());
    let file = folder.path().join("token");
    let script = format!("echo $TUGLINE_RUN_TOKEN > {}; sleep 100", file.display());
    install.cli(&["runtime", "set", "claude-code", "--", "sh", "-c", &script]).await.ok();
    install.cli(&["caps", "modelCalls=100000", "tokensPerMinute=4000000000"]).await.ok();
    server.start_mission(json!({"goal": "wait", "runtime": "claude-code", "budgetUsd": 1000})).await;
    let token = process_ids(&file, 1).await.remove(0);
    let time = async |url: String, body: String| {
        let start = Instant::now();
        let response =
            server.http.post(url).header("x-api-key", &token).header("anthropic-version", "2023-06-01");
        let mut response = response.body(body).send().await.unwrap().error_for_status().unwrap();
        while response.chunk().await.unwrap().is_some() {}
        start.elapsed()
    };
    for (size, turns, count) in [("small", 0, 2000), ("400 kB", 100, 300)] {
        let turn = |number| [("user", "word ".repeat(800)), ("assistant", format!("Reply {number}"))];
        let messages = (0..turns).flat_map(turn).chain([("user", "Hello".to_owned())]);
        let messages: Vec<_> =
            messages.map(|(role, content)| json!({"role": role, "content": content})).collect();
        let model = MODEL.trim_start_matches("anthropic/");
        let body =
            json!({"model": model, "max_tokens": 100, "stream": true, "messages": messages}).to_string();
        let (mut direct, mut proxied) = (Vec::new(), Vec::new());
        for _ in 0..count {
            direct.push(time(format!("{}/v1/messages", install.model.url()), body.clone()).await);
            proxied.push(time(format!("{}/proxy/v1/messages", server.url), body.clone()).await);
        }
        for percent in [50, 99] {
            let added = percentile(proxied.clone(), percent) - percentile(direct.clone(), percent);
            report(&format!("Added by the proxy, {size} request, p{percent}"), added, "ms");
        }
    }
    flushes(install.home());
}

/// What the disk takes for a small commit, which a call's reservation has to wait for.
fn flushes(folder: &Path) {
    let file = tempfile::tempfile_in(folder).unwrap();
    let flush = |number: u64| {
        let start = Instant::now();
        file.write_all_at(&[1; 16 << 10], (number % 500) << 14).and_then(|()| file.sync_all()).unwrap();
        start.elapsed()
    };
    let times = Vec::from_iter((0..2500).map(flush)).split_off(500);
    for percent in [50, 99] {
        report(&format!("A bare write and flush, p{percent}"), percentile(times.clone(), percent), "ms");
    }
}
