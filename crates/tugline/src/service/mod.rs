//! `tugline serve` as a service of the user's, under systemd or launchd.

mod launchd;
mod systemd;

use std::{
    collections::BTreeMap,
    env,
    path::{Path, PathBuf},
    process::{Command, Stdio},
};

use tugline_core::{Code, Error, OnPath, Result};
use tugline_workspace::inherited_variables;

use crate::{
    commands::absolute,
    home::{Home, this_program},
};

/// How long the server may take to stop before it is killed.
const STOP_SECONDS: u64 = 30;
/// The manager sets these itself, or they end with the login session.
const OF_THE_SESSION: [&str; 5] = ["HOME", "USER", "LOGNAME", "SHELL", "TMPDIR"];

/// What the manager is to run. Its text is valid UTF-8, with no control character.
pub struct Service {
    program: String,
    home: String,
    /// The home, and what agents' commands inherit: `PATH`, the locale, proxies and toolchains. No key is.
    variables: BTreeMap<&'static str, String>,
}

pub trait Manager {
    fn name(&self) -> &'static str;
    fn file(&self) -> &Path;
    fn definition(&self, service: &Service) -> Result<String>;
    /// The part of the definition that names the home.
    fn home_entry(&self, service: &Service) -> String;
    /// Asks that the service outlive the login session.
    fn outlive_session(&self) -> Result<()>;
    fn outlives_session(&self) -> bool;
    /// Also in place of a running one, and at each boot or login from now on.
    fn start(&self) -> Result<()>;
    /// For good. It removes the file too.
    fn remove(&self) -> Result<()>;
    fn is_running(&self) -> bool;
    /// A command that shows the server's log.
    fn log(&self, service: &Service) -> String;
}

pub fn manager(home: &Home) -> Result<Box<dyn Manager>> {
    let launcher = home.launcher()?;
    let missing = |message| {
        let hint = "Have your own supervisor run `tugline serve`, and stop it with SIGTERM.";
        Error::new(Code::Environment, message, hint)
    };
    let user_home = env::home_dir().ok_or_else(|| missing("This user has no home folder."))?;
    if launcher.find("launchctl").is_some() {
        Ok(Box::new(launchd::Launchd::new(&user_home)))
    } else if launcher.find("systemctl").is_some() {
        Ok(Box::new(systemd::Systemd::new(&user_home)))
    } else {
        Err(missing("Neither systemctl nor launchctl is on the PATH."))
    }
}

impl Service {
    pub fn of(home: &Home) -> Result<Self> {
        let folder = one_line("The home's path", absolute(&home.path)?.into())?;
        let mut variables = BTreeMap::from([("TUGLINE_HOME", folder.clone())]);
        for name in inherited_variables().filter(|name| !OF_THE_SESSION.contains(name)) {
            if let Some(value) = env::var_os(name) {
                variables.insert(name, one_line(name, value.into())?);
            }
        }
        Ok(Self { program: one_line("This program's path", this_program()?)?, home: folder, variables })
    }
}

fn one_line(what: &str, value: PathBuf) -> Result<String> {
    let text = value.into_os_string().into_string().ok();
    text.filter(|text| !text.contains(char::is_control)).ok_or_else(|| {
        Error::invalid(
            format!("{what} holds a control character or is not UTF-8, so no service can be given it."),
            "Change it, and try again.",
        )
    })
}

fn user_id() -> String {
    rustix::process::getuid().as_raw().to_string()
}

/// Gives what it printed. Unlike an agent's command it needs the whole environment, to find the user's session.
fn run(program: &str, arguments: &[&str]) -> Result<String> {
    let output = Command::new(program).args(arguments).stdin(Stdio::null()).output();
    let output = output.map_err(|cause| Error::io(format!("run {program}"), &cause))?;
    if output.status.success() {
        return Ok(String::from_utf8_lossy(&output.stdout).trim().to_owned());
    }
    Err(Error::new(
        Code::Environment,
        format!(
            "`{program} {}` failed: {}",
            arguments.join(" "),
            String::from_utf8_lossy(&output.stderr).trim()
        ),
        "It needs a login session of this user's own, which `su`, `sudo` and containers do not give.",
    ))
}

fn remove_file(file: &Path) -> Result<()> {
    std::fs::remove_file(file).on("remove", file)
}
