//! The `tugline` command. Data goes to stdout and progress to stderr. Exit 0 is success, 1 a failure and 2
//! wrong usage.

mod attaching;
mod cli;
mod client;
mod commands;
mod follow;
mod home;
mod hook;
mod listen;
mod lock;
mod output;
mod progress;
mod remote;
mod serve;
mod service;
mod settings;

use std::{env, process::ExitCode};

use clap::Parser;
use tugline_core::Error;
use tugline_workspace::{SUPERVISE_COMMAND, supervise};

use crate::{cli::Cli, output::Output};

fn main() -> ExitCode {
    // Every child process starts this way, so it comes before anything that takes time.
    if env::args_os().nth(1).is_some_and(|command| command == SUPERVISE_COMMAND) {
        return supervise(env::args_os().skip(2));
    }
    // As does every tool call of an attached session.
    if env::args_os().nth(1).is_some_and(|command| command == hook::HOOK_COMMAND) {
        return hook::run(&Vec::from_iter(env::args_os().skip(2)));
    }
    let cli = Cli::parse();
    let output = Output { json: cli.json };
    let outcome =
        tokio::runtime::Runtime::new().map_err(|cause| Error::io("start", &cause)).and_then(|runtime| {
            let outcome = runtime.block_on(commands::dispatch(cli.command, output));
            // A thread may still be waiting for the user to type.
            runtime.shutdown_background();
            outcome
        });
    outcome.unwrap_or_else(|error| {
        output.error(&error);
        ExitCode::FAILURE
    })
}
