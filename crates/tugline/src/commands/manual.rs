//! Shell completions, manual pages and references, made from the commands' own definitions.

use std::{fs, path::Path};

use clap::{Arg, Command, CommandFactory};
use clap_complete::Shell;
use tugline_core::{Error, Result};

use crate::{cli::Cli, output::write_out, settings};

pub fn print_completions(shell: Shell) {
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut Cli::command(), "tugline", &mut script);
    write_out(&script);
}

pub fn write_pages(folder: &Path, in_markdown: bool) -> Result<()> {
    let write = |()| {
        if !in_markdown {
            return clap_mangen::generate_to(Cli::command(), folder);
        }
        fs::write(folder.join("cli.md"), reference())?;
        fs::write(folder.join("routes.md"), tugline_server::reference())?;
        fs::write(folder.join("settings.md"), settings::reference())
    };
    fs::create_dir_all(folder)
        .and_then(write)
        .map_err(|cause| Error::io(format!("write the manual to {}", folder.display()), &cause))
}

const INTRODUCTION: &str = "# Commands

`tugline manual --markdown docs` writes this page from the commands' own definitions, as `--help` shows them.

Every command takes `--json`. Data goes to stdout and progress to stderr. Exit 0 is success, 1 a failure and 2 wrong usage.
Give a task or a run by the short id that lists show, and a team or an agent by its name.

| Command | Does |
| --- | --- |
";

fn reference() -> String {
    let mut tugline = Cli::command().disable_help_subcommand(true);
    tugline.build();
    let index = tugline
        .get_subcommands()
        .map(|command| format!("| [`{0}`](#tugline-{0}) | {1} |\n", command.get_name(), about(command)));
    INTRODUCTION.to_owned() + &String::from_iter(index.chain(tugline.get_subcommands().map(section)))
}

fn about(command: &Command) -> String {
    command.get_about().map(ToString::to_string).unwrap_or_default()
}

/// Describes a command, and then those below it.
fn section(command: &Command) -> String {
    let name = command.get_bin_name().unwrap_or_default();
    let level = "#".repeat(name.split(' ').count());
    let aliases = String::from_iter(command.get_visible_aliases().map(|alias| format!(" Also `{alias}`.")));
    let usage = command.clone().render_usage().to_string().replace("Usage: ", "");
    let mut text = format!("\n{level} {name}\n\n`{usage}`: {}.{aliases}\n", about(command));
    let rows = String::from_iter(command.get_arguments().filter_map(row));
    if !rows.is_empty() {
        text += &format!("\n| Argument | Meaning | Default |\n| --- | --- | --- |\n{rows}");
    }
    text + &String::from_iter(command.get_subcommands().map(section))
}

/// A positional argument with nothing to add to the usage line has none.
fn row(argument: &Arg) -> Option<String> {
    let help = argument.get_help().map(ToString::to_string).unwrap_or_default();
    let (meaning, default) = help.split_once("[default: ").unwrap_or((&help, ""));
    let (mut meaning, mut default) = (meaning.trim().to_owned(), default.trim_end_matches(']').to_owned());
    if argument.get_action().takes_values() {
        default.extend(argument.get_default_values().iter().map(|value| format!("`{}`", value.display())));
        let values = argument.get_possible_values();
        let values = Vec::from_iter(values.iter().map(|value| format!("`{}`", value.get_name()))).join(", ");
        if !values.is_empty() {
            meaning += &format!("{}One of {values}", if meaning.is_empty() { "" } else { ". " });
        }
    }
    let is_shown = !argument.is_hide_set() && !argument.is_global_set() && argument.get_id() != "help";
    let says_nothing = argument.is_positional() && meaning.is_empty() && default.is_empty();
    let short = argument.get_short().map(|letter| format!("-{letter}, ")).unwrap_or_default();
    let name = format!("{short}{argument}").replace('|', "\\|");
    (is_shown && !says_nothing).then(|| format!("| `{name}` | {meaning} | {default} |\n"))
}
