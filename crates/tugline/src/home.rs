//! The state folder, with its settings and the owner's token.

use std::{
    env,
    fs::{self, DirBuilder},
    os::unix::fs::DirBuilderExt,
    path::{self, Path, PathBuf},
};

use tugline_core::{Code, Error, OnPath, Result, new_token};
use tugline_engine::{
    CLAUDE_CODE, CODEX, Location, ProgramHome, data::Installation, read_or_create, write_private_file,
};
use tugline_evals::Bench;
use tugline_workspace::Launcher;

use crate::{
    lock::Lock,
    settings::{self, Settings},
};

#[derive(Clone)]
pub struct Home {
    pub path: PathBuf,
    pub settings: Settings,
    pub is_demo: bool,
}

impl Home {
    pub fn open() -> Result<Self> {
        let home = Self::with_default_settings()?;
        Ok(Self { settings: Settings::load(&home.path.join("config.toml"))?, ..home })
    }

    pub fn with_default_settings() -> Result<Self> {
        let chosen = env::var_os("TUGLINE_HOME").filter(|path| !path.is_empty()).map(PathBuf::from);
        let path = chosen.or_else(|| Some(env::home_dir()?.join(".tugline"))).ok_or_else(|| {
            Error::new(
                Code::Environment,
                "This user has no home folder.",
                "Set TUGLINE_HOME to a folder for Tugline.",
            )
        })?;
        Ok(Self { path: make_folder(&path)?, settings: Settings::fixed(&[]), is_demo: false })
    }

    pub fn for_demo(path: &Path, settings: Settings) -> Result<Self> {
        Ok(Self { path: make_folder(path)?, settings, is_demo: true })
    }

    pub fn database(&self) -> Location {
        match self.settings.text(&settings::DATABASE_URL) {
            Some(url) => Location::Postgres(url.to_owned()),
            None => Location::Sqlite(self.path.join("tugline.db")),
        }
    }

    pub fn installation(&self) -> Installation {
        let vault_key = self.settings.text(&settings::VAULT_KEY).map(Into::into);
        Installation { home: self.path.clone(), database: self.database(), vault_key }
    }

    /// The demo has none, so that it never reads the user's sessions.
    pub fn program_homes(&self) -> Vec<ProgramHome> {
        let programs =
            [(CLAUDE_CODE, &settings::CLAUDE_HOME, ".claude"), (CODEX, &settings::CODEX_HOME, ".codex")];
        let locate = |(runtime, setting, usual): (&str, _, _)| {
            let path = self
                .settings
                .text(setting)
                .map(PathBuf::from)
                .or_else(|| Some(env::home_dir()?.join(usual)))?;
            Some(ProgramHome { runtime: runtime.to_owned(), path: path::absolute(path).ok()? })
        };
        programs.into_iter().filter(|_| !self.is_demo).filter_map(locate).collect()
    }

    /// Only whoever holds the lock may use it, since each run empties its folder.
    pub fn eval_bench(&self, _lock: &Lock) -> Result<Bench> {
        Ok(Bench {
            folder: self.path.join("eval-trials"),
            supervisor: this_program()?,
            search_path: env::var_os("PATH"),
            sandbox: self.settings.is_on(&settings::SANDBOX)?,
        })
    }

    /// The demo's commands get this home as theirs, so they read none of the user's files and leave none behind.
    pub fn launcher(&self) -> Result<Launcher> {
        let program = this_program()?;
        if self.is_demo {
            let folders = ["HOME", "TMPDIR"].map(|name| (name.into(), self.path.clone().into()));
            let search_path = env::var_os("PATH").map(|path| ("PATH".into(), path));
            return Ok(Launcher::new(program, folders.into_iter().chain(search_path)));
        }
        Ok(Launcher::new(program, env::vars_os())
            .with_variables(&self.settings.list(&settings::PASS_VARIABLES)))
    }

    /// Someone who means another server must not change this home by mistake, or make that one's token its own.
    pub fn check_is_local(&self) -> Result<()> {
        if self.settings.text(&settings::URL).is_some() {
            return Err(Error::invalid(
                format!(
                    "TUGLINE_URL names another server, but this command works on {}.",
                    self.path.display()
                ),
                "Run it on that server's machine, or unset TUGLINE_URL (`url` in config.toml).",
            ));
        }
        Ok(())
    }

    /// The token of the server that holds the lock.
    pub fn token(&self) -> Result<String> {
        let file = self.path.join("token");
        let stored = || fs::read_to_string(&file).on("read", &file);
        Ok(self
            .settings
            .text(&settings::TOKEN)
            .map_or_else(stored, |token| Ok(token.to_owned()))?
            .trim()
            .to_owned())
    }

    /// The token for a server that is starting.
    pub fn establish_token(&self, _lock: &Lock) -> Result<String> {
        let file = self.path.join("token");
        let chosen = self.settings.text(&settings::TOKEN);
        let stored = read_or_create(&file, || chosen.map_or_else(new_token, |token| Ok(token.into())))?;
        let token = chosen.unwrap_or(&stored);
        if token.is_empty() || !token.bytes().all(|byte| byte.is_ascii_graphic()) {
            return Err(Error::invalid(
                "The owner's token is empty, or holds a character that cannot go in a header.",
                format!(
                    "Set TUGLINE_TOKEN to letters and digits, or unset it and delete {}.",
                    file.display()
                ),
            ));
        }
        if token != stored {
            write_private_file(&file, token)?;
        }
        Ok(token.to_owned())
    }
}

pub fn this_program() -> Result<PathBuf> {
    env::current_exe().map_err(|cause| Error::io("find this program", &cause))
}

fn make_folder(path: &Path) -> Result<PathBuf> {
    let make = |path| DirBuilder::new().recursive(true).mode(0o700).create(&path).map(|()| path);
    path::absolute(path).and_then(make).on("make the folder", path)
}
