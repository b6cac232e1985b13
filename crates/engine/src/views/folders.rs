//! The server's folders, for choosing a repository in a browser, which cannot see them.

use std::path::{Path, PathBuf};

use serde::Serialize;
use tugline_core::{Error, OnPath, Result};
use utoipa::ToSchema;

use crate::Engine;

const MOST_CHILDREN: usize = 1000;

#[derive(Debug, Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Folder {
    pub path: String,
    pub parent: Option<String>,
    /// The root of the repository that it is in, if any.
    pub repo_root: Option<String>,
    /// By name, without hidden ones.
    pub children: Vec<Subfolder>,
    /// The folders that agents may work in. With none, they may work anywhere.
    pub roots: Vec<String>,
}

#[derive(Debug, Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Subfolder {
    pub name: String,
    pub path: String,
    pub is_repository: bool,
}

impl Engine {
    /// Without a path, the folder that the server was started in, or else the first root. `~` is the user's home.
    pub async fn folder(&self, path: Option<String>) -> Result<Folder> {
        let first_root = || self.workspace_roots().next().filter(|_| !self.is_in_roots(Path::new(".")));
        let path = path.map(|path| PathBuf::from(path.trim())).or_else(first_root).unwrap_or(".".into());
        let path = match (path.strip_prefix("~"), std::env::home_dir()) {
            (Ok(rest), Some(home)) => home.join(rest),
            _ => path,
        };
        self.check_roots(&path)?;
        let engine = self.clone();
        let listed = move || list(&engine, &path).on("list", &path);
        tokio::task::spawn_blocking(listed).await.map_err(Error::internal)?
    }
}

fn list(engine: &Engine, path: &Path) -> std::io::Result<Folder> {
    let path = path.canonicalize()?;
    let text = |path: &Path| path.display().to_string();
    let is_repository = |path: &Path| path.join(".git").exists();
    let is_allowed = |path: &&Path| engine.is_in_roots(path);
    let mut names: Vec<_> =
        path.read_dir()?.flatten().filter_map(|entry| entry.file_name().into_string().ok()).collect();
    names.sort_by_cached_key(|name| name.to_lowercase());
    let folders = names
        .into_iter()
        .map(|name| (path.join(&name), name))
        .filter(|(path, name)| !name.starts_with('.') && path.is_dir() && engine.is_in_roots(path));
    let children = folders.take(MOST_CHILDREN).map(|(path, name)| Subfolder {
        name,
        is_repository: is_repository(&path),
        path: text(&path),
    });
    Ok(Folder {
        children: children.collect(),
        repo_root: path.ancestors().find(|folder| is_repository(folder)).filter(is_allowed).map(text),
        parent: path.parent().filter(is_allowed).map(text),
        roots: engine.workspace_roots().map(|root| text(&root)).collect(),
        path: text(&path),
    })
}
