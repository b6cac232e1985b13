//! Another machine's server, which commands then talk to in place of the home's own.

use std::{fs, io::ErrorKind, path::PathBuf};

use reqwest::Url;
use serde::{Deserialize, Serialize};
use serde_json::json;
use tugline_core::{Error, OnPath, Result};
use tugline_engine::write_private_file;

use crate::{home::Home, settings};

#[derive(Serialize, Deserialize)]
pub struct Remote {
    pub url: String,
    pub token: String,
}

impl Remote {
    /// The settings come before what `tugline login` has saved. The home's `token` file is never sent elsewhere.
    pub fn of(home: &Home) -> Result<Option<Self>> {
        let Some(url) = home.settings.text(&settings::URL) else { return Self::saved(home) };
        let token = home.settings.text(&settings::TOKEN).ok_or_else(|| {
            Error::invalid(
                "TUGLINE_URL is set, and TUGLINE_TOKEN is not.",
                "Set it to a token of that server, or unset TUGLINE_URL and use `tugline login`.",
            )
        })?;
        Ok(Some(Self { url: address(url)?.0, token: token.to_owned() }))
    }

    pub fn saved(home: &Home) -> Result<Option<Self>> {
        let file = file(home);
        match fs::read(&file) {
            Ok(json) => serde_json::from_slice(&json).map(Some).map_err(|cause| {
                Error::invalid(
                    format!("{} cannot be read: {cause}.", file.display()),
                    "Delete it, and run `tugline login` again.",
                )
            }),
            Err(cause) if cause.kind() == ErrorKind::NotFound => Ok(None),
            Err(cause) => Err(Error::io(format!("read {}", file.display()), &cause)),
        }
    }

    pub fn save(&self, home: &Home) -> Result<()> {
        write_private_file(&file(home), &json!(self).to_string())
    }

    pub fn forget(home: &Home) -> Result<()> {
        let file = file(home);
        fs::remove_file(&file).on("delete", &file)
    }
}

fn file(home: &Home) -> PathBuf {
    home.path.join("login.json")
}

/// Takes a server's address, an invitation or a sign-in link. Gives the address, and the code if there is one.
pub fn address(link: &str) -> Result<(String, Option<String>)> {
    let url = Url::parse(link.trim()).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
    let url = url.ok_or_else(|| {
        Error::invalid("That is not a server's address.", "Write it as in https://tugline.example.org.")
    })?;
    let path = url.path().trim_end_matches('/');
    let (prefix, code) = match path.strip_suffix("/join").zip(url.fragment()) {
        Some((prefix, code)) => (prefix, Some(code.to_owned())),
        None => {
            (path, url.query_pairs().find(|(name, _)| name == "access_token").map(|(_, code)| code.into()))
        }
    };
    Ok((format!("{}{prefix}", url.origin().ascii_serialization()), code))
}
