//! Keeps the server running after the user has logged out, so that routines fire.

use std::{env, fs, io::ErrorKind, process::ExitCode, time::Duration};

use clap::Subcommand;
use serde_json::json;
use tokio::time::{Instant, sleep};
use tugline_core::{Code, Error, OnPath, Result};
use tugline_engine::write_private_file;

use crate::{
    home::Home,
    lock::running_server,
    output::{Output, facts, note},
    service::{Manager, Service, manager},
    settings,
};

const START_PATIENCE: Duration = Duration::from_secs(60);
/// A manager may answer before it has started the program.
const LAUNCH: Duration = Duration::from_secs(1);
const LOOK_AGAIN: Duration = Duration::from_millis(100);

#[derive(Subcommand)]
pub enum Command {
    /// Set it up with this shell's PATH, and start it. Run this again after an upgrade or a change of settings
    Install,
    /// Stop it and remove it. Your data stays
    Uninstall,
    /// Show whether it is running, and exit 1 if not
    Status,
}

struct Installation {
    home: Home,
    service: Service,
    manager: Box<dyn Manager>,
    output: Output,
}

pub async fn run(command: Command, output: Output) -> Result<ExitCode> {
    let home = Home::open()?;
    home.check_is_local()?;
    let this = Installation { service: Service::of(&home)?, manager: manager(&home)?, home, output };
    let is_installed = this.is_installed()?;
    match command {
        Command::Install => this.install(is_installed).await?,
        Command::Uninstall => this.uninstall(is_installed)?,
        Command::Status if !this.show(is_installed) => return Ok(ExitCode::FAILURE),
        Command::Status => {}
    }
    Ok(ExitCode::SUCCESS)
}

impl Installation {
    /// A user has one service, so one that runs another home is not ours to replace or remove.
    fn is_installed(&self) -> Result<bool> {
        let file = self.manager.file();
        match fs::read_to_string(file) {
            Err(cause) if cause.kind() == ErrorKind::NotFound => Ok(false),
            Err(cause) => Err(Error::io(format!("read {}", file.display()), &cause)),
            Ok(text) if text.contains(&self.manager.home_entry(&self.service)) => Ok(true),
            Ok(_) => Err(Error::conflict(
                format!("{} is not the service of {}.", file.display(), self.home.path.display()),
                "Set TUGLINE_HOME to the home that it names. If you wrote it yourself, stop and remove it first.",
            )),
        }
    }

    async fn install(&self, was_installed: bool) -> Result<()> {
        let left_behind = self.left_in_the_shell()?;
        let (manager, file) = (&self.manager, self.manager.file());
        let definition = manager.definition(&self.service)?;
        let other_server = running_server(&self.home.path).filter(|_| !manager.is_running());
        fs::create_dir_all(file.parent().unwrap_or(file)).on("make the folder of", file)?;
        // Private, since a proxy's or a registry's address can hold a password.
        write_private_file(file, &definition)?;
        if let Err(error) = manager.start() {
            if !was_installed && let Err(cause) = fs::remove_file(file) {
                note(&format!("{} is left behind: {cause}.", file.display()));
            }
            return Err(error);
        }
        if let Err(error) = manager.outlive_session() {
            note(&format!(
                "warning: The service will stop when you log out. {}\n   hint: {}",
                error.message, error.hint
            ));
        }
        left_behind.iter().for_each(|warning| note(warning));
        match other_server {
            Some(url) => {
                note(&format!("The server at {url} has this home. The service takes over when it stops."))
            }
            None => self.await_server().await?,
        }
        self.show(true);
        Ok(())
    }

    /// Gives warnings about what the service will not see. Tugline's own settings are too grave for that:
    /// without them it could open another database, or lift a restriction.
    fn left_in_the_shell(&self) -> Result<Vec<String>> {
        let config = self.home.path.join("config.toml");
        let (own, others): (Vec<_>, Vec<_>) = settings::only_in_environment(&config)?
            .into_iter()
            .partition(|setting| setting.variable.starts_with("TUGLINE_"));
        let named = |settings: &[&settings::Setting]| {
            let names =
                settings.iter().map(|setting| format!("{} (as `{}`)", setting.variable, setting.key()));
            names.collect::<Vec<_>>().join(", ")
        };
        if !own.is_empty() {
            return Err(Error::invalid(
                format!("The service would run without settings that only this shell has: {}.", named(&own)),
                format!("Put them in {}, or unset them. Nothing was installed.", config.display()),
            ));
        }
        let mut warnings = Vec::new();
        if !others.is_empty() {
            warnings.push(format!(
                "warning: The service does not get these from your shell: {}.\n   hint: Store keys and their \
                 addresses with `tugline provider set NAME`, unless you have. The rest go in {}.",
                named(&others),
                config.display()
            ));
        }
        let mut passed = self.home.settings.list(&settings::PASS_VARIABLES);
        passed.retain(|name| env::var_os(name).is_some());
        if !passed.is_empty() {
            warnings.push(format!(
                "warning: The service has no {} to pass to commands.\n   hint: Add them to its environment in {}.",
                passed.join(", "),
                self.manager.name()
            ));
        }
        Ok(warnings)
    }

    async fn await_server(&self) -> Result<()> {
        let began = Instant::now();
        while running_server(&self.home.path).is_none() {
            if began.elapsed() > START_PATIENCE || began.elapsed() > LAUNCH && !self.manager.is_running() {
                return Err(Error::new(
                    Code::Environment,
                    "The service is installed, but its server has not started. It will keep trying.",
                    format!("`{}` shows why.", self.manager.log(&self.service)),
                ));
            }
            sleep(LOOK_AGAIN).await;
        }
        Ok(())
    }

    fn uninstall(&self, was_installed: bool) -> Result<()> {
        if was_installed {
            self.manager.remove()?;
        }
        self.output.data(&json!({"removed": was_installed}), || match was_installed {
            true => format!(
                "The service is stopped and removed. Your data is still in {}.",
                self.home.path.display()
            ),
            false => "No service is installed.".into(),
        });
        Ok(())
    }

    /// Gives whether it is running.
    fn show(&self, is_installed: bool) -> bool {
        let manager = &self.manager;
        let url = running_server(&self.home.path).filter(|_| is_installed && manager.is_running());
        let (outlives, log) = (is_installed && manager.outlives_session(), manager.log(&self.service));
        let status = json!({
            "manager": manager.name(),
            "file": manager.file().to_string_lossy(),
            "installed": is_installed,
            "running": url.is_some(),
            "url": url,
            "survivesLogout": outlives,
        });
        self.output.data(&status, || {
            if !is_installed {
                return "No service is installed. `tugline service install` sets one up.".into();
            }
            facts(&[
                (
                    "Service",
                    Some(url.as_ref().map_or("not running".into(), |url| format!("running at {url}"))),
                ),
                ("Logout", Some(if outlives { "leaves it running" } else { "stops it" }.into())),
                ("File", Some(manager.file().display().to_string())),
                ("Log", Some(log)),
            ])
        });
        url.is_some()
    }
}
