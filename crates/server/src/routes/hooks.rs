//! Attaching the user's own agent programs, and the one route that their hooks' tokens open.

use axum::{
    Json,
    extract::{FromRequest, Request, State},
    http::StatusCode,
    response::{IntoResponse, Response},
    routing::post,
};
use futures_util::stream;
use tugline_core::Error;
use tugline_engine::{AttachedRuntime, HookAnswer, HookReport, NewHooks};

use crate::{
    App, access,
    extract::{Body, Path},
    failure::{Failure, Reply},
    route::{Route, listed},
};

pub(crate) const HOOK: &str = "/api/hook";

pub(super) fn routes() -> Vec<Route> {
    let mut routes = listed![list_attached_runtimes, attach_runtime, detach_runtime];
    routes.push(Route::unlisted(HOOK, post(answer_hook)));
    routes
}

shapes! {
    Serialize AttachedRuntimes { attached: Vec<AttachedRuntime> }
    Serialize HookToken { token: String }
    Serialize Detached { was_attached: bool }
}

/// List the programs whose own sessions are governed
#[utoipa::path(get, path = "/api/attached", responses((status = OK, body = AttachedRuntimes)))]
async fn list_attached_runtimes(State(app): State<App>) -> Reply<AttachedRuntimes> {
    Ok(Json(AttachedRuntimes { attached: app.engine.store().read(|db| db.attached_runtimes()).await? }))
}

/// Mint the token of a program's hooks. `tugline attach` does this, and installs them
#[utoipa::path(put, path = "/api/attached/{runtime}", request_body = NewHooks, responses((status = OK, body = HookToken)))]
async fn attach_runtime(
    State(app): State<App>,
    Path(runtime): Path<String>,
    Body(new): Body<NewHooks>,
) -> Reply<HookToken> {
    Ok(Json(HookToken { token: app.engine.attach_runtime(runtime, new).await? }))
}

/// Revoke the token of a program's hooks. `tugline detach` does this, and removes them
#[utoipa::path(delete, path = "/api/attached/{runtime}", responses((status = OK, body = Detached)))]
async fn detach_runtime(State(app): State<App>, Path(runtime): Path<String>) -> Reply<Detached> {
    Ok(Json(Detached { was_attached: app.engine.detach_runtime(runtime).await? }))
}

/// Withdraws its approval if the hook hangs up, as it does when the user interrupts the session.
struct Waiting(App, Option<String>);

impl Waiting {
    fn end(&mut self) {
        self.1 = None;
    }
}

impl Drop for Waiting {
    fn drop(&mut self) {
        // When it is the server that goes, the hook comes back.
        let Some(id) = self.1.take().filter(|_| !self.0.shutdown.is_cancelled()) else { return };
        let engine = self.0.engine.clone();
        tokio::spawn(async move {
            if let Err(error) = engine.withdraw_held_call(id).await {
                tracing::warn!("an approval that nobody waits for stays until it expires: {error}");
            }
        });
    }
}

/// A held call gets 202 at once, and its answer as the body. After an empty body the hook asks again.
async fn answer_hook(State(app): State<App>, request: Request) -> Result<Response, Failure> {
    let token = access::bearer(request.headers()).unwrap_or_default().to_owned();
    app.engine.hook_sender(&token).await?;
    let Body(report) = Body::<HookReport>::from_request(request, &app).await?;
    // In a task of its own, so that a hang-up cannot fall between making an approval and guarding it.
    let response = tokio::spawn(answer_or_hold(app, token, report)).await;
    Ok(response.map_err(Error::internal)??)
}

async fn answer_or_hold(app: App, token: String, report: HookReport) -> Result<Response, Error> {
    let mut waiting = match app.engine.answer_hook(&token, report.clone(), false).await? {
        HookAnswer::Hold { approval_id } => Waiting(app.clone(), Some(approval_id)),
        answer => return Ok(Json(answer).into_response()),
    };
    let decided = stream::once(async move {
        let answer = app.shutdown.run_until_cancelled(app.engine.answer_hook(&token, report, true)).await;
        waiting.end();
        answer.and_then(Result::ok).map_or(Ok(Vec::new()), |answer| serde_json::to_vec(&answer))
    });
    Ok((StatusCode::ACCEPTED, axum::body::Body::from_stream(decided)).into_response())
}
