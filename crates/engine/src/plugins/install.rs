//! Adding, listing and removing plugins. Only the user does so: no folder is ever searched for them.

use std::{
    fs,
    io::Read,
    path::{Path, PathBuf},
    sync::atomic::Ordering,
};

use include_dir::{Dir, include_dir};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use tugline_core::{
    Actor, Code, Error, EventKind, OnPath, Result, Subject, limits, new_id,
    plugin::{MANIFEST_BYTES, MANIFEST_FILE, Manifest, PluginStatus},
    text::headline,
};
use tugline_store::{PluginRecord, Reader};
use tugline_workspace::real_path;
use utoipa::ToSchema;

use crate::{Engine, signals::Signal, toml_file::TomlFile, tx::Tx};

const MOST_PLUGINS: usize = 20;

static EXAMPLES: Dir = include_dir!("$CARGO_MANIFEST_DIR/plugins");

#[derive(Debug, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct NewPlugin {
    /// The whole path of a folder with a `plugin.toml`, or `metrics` for the plugin that comes with Tugline.
    pub path: String,
    /// Send it the whole log, with no saved state. Otherwise a new plugin gets what happens from now on, and
    /// one that is added again goes on from where it was.
    #[serde(default)]
    pub from_start: bool,
}

#[derive(Debug, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Plugin {
    pub name: String,
    pub version: String,
    pub description: String,
    pub folder: String,
    pub command: Vec<String>,
    pub network: bool,
    pub status: PluginStatus,
    /// Why it last had to be started again.
    pub last_error: Option<String>,
    pub restarts: u32,
    /// How many events of the log it has yet to be sent or spared.
    pub events_behind: i64,
    pub event_types: Vec<PluginEventType>,
    /// The ids of its alert rules.
    pub alert_rules: Vec<String>,
    /// What it last saved, masked.
    pub state: Option<Value>,
}

#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub struct PluginEventType {
    #[serde(rename = "type")]
    pub own_type: String,
    pub plugin: String,
    pub description: String,
}

pub(super) fn find_plugin(db: &Reader, name: &str) -> Result<PluginRecord> {
    db.plugin(name)?.ok_or_else(|| {
        let message = format!("There is no plugin {:?}.", headline(name, limits::NAME_BYTES));
        Error::new(Code::NotFound, message, "`tugline plugins` lists them.")
    })
}

impl Engine {
    pub async fn plugins(&self) -> Result<Vec<Plugin>> {
        self.read(|db, engine| {
            db.plugins()?.into_iter().map(|plugin| engine.show_plugin(db, plugin)).collect()
        })
        .await
    }

    /// A plugin of the same name is replaced, which is how one is updated.
    pub async fn add_plugin(&self, new: NewPlugin) -> Result<Plugin> {
        let (engine, path) = (self.clone(), new.path);
        let read = tokio::task::spawn_blocking(move || {
            let folder = engine.plugin_folder(path.trim())?;
            let manifest = read_manifest(&folder.join(MANIFEST_FILE))?;
            engine.plugin_program(&manifest, &folder).map(|_| (folder, manifest))
        });
        let (folder, manifest) = read.await.map_err(Error::internal)??;
        let from_start = new.from_start;
        self.write(Actor::User, move |tx| {
            let (old, head) = (tx.plugin(&manifest.name)?, tx.head_seq()?);
            if old.is_none() && tx.plugins()?.len() >= MOST_PLUGINS {
                let message = format!("There are {MOST_PLUGINS} plugins, which is the limit.");
                return Err(Error::new(Code::LimitReached, message, "Remove one."));
            }
            let (cursor, sealed_state) = match old {
                _ if from_start => (0, None),
                Some(old) => (old.cursor, old.sealed_state),
                None => (head, None),
            };
            let plugin = PluginRecord {
                manifest,
                node: tx.engine.node.clone(),
                folder: folder.display().to_string(),
                revision: String::new(),
                status: PluginStatus::Starting,
                last_error: None,
                restarts: 0,
                added_seq: head,
                cursor,
                sealed_state,
                day_at: 0,
                day_bytes: 0,
                minute_at: 0,
                emitted: 0,
            };
            tx.revise_plugin(plugin, true)
        })
        .await
    }

    /// Enabling one that is enabled starts it again at once. A disabled one keeps its place, and catches up later.
    pub async fn enable_plugin(&self, name: String, enabled: bool) -> Result<Plugin> {
        self.write(Actor::User, move |tx| tx.revise_plugin(find_plugin(tx, &name)?, enabled)).await
    }

    /// Its state and its alert rules go with it. Its folder and its events stay.
    pub async fn remove_plugin(&self, name: String) -> Result<()> {
        self.write(Actor::User, move |tx| {
            let own = find_plugin(tx, &name)?.manifest.qualify("");
            for edited in tx.alert_rules()?.iter().filter(|rule| rule.id.starts_with(&own)) {
                tx.delete_alert_rule(&edited.id)?;
            }
            tx.log(EventKind::SettingChanged, Subject::default(), json!({"plugin": name, "removed": true}));
            tx.signal(Signal::Plugins);
            tx.delete_plugin(&name)
        })
        .await
    }

    /// An example is first written out to the home, where the user can read it and copy it.
    fn plugin_folder(&self, path: &str) -> Result<PathBuf> {
        let home = real_path(&self.config.home);
        if let Some(example) = EXAMPLES.dirs().find(|example| example.path() == Path::new(path)) {
            let (examples, folder) = (home.join("plugins"), home.join("plugins").join(path));
            let written = fs::create_dir_all(&folder).and_then(|()| example.extract(examples));
            return written.on("write", &folder).map(|()| folder);
        }
        limits::check_size("The path", path.len(), limits::TITLE_BYTES)?;
        if !Path::new(path).is_absolute() {
            let message = format!("{:?} is not a whole path.", headline(path, limits::NAME_BYTES));
            return Err(Error::invalid(
                message,
                "Give the plugin's folder, starting with a slash, or `metrics`.",
            ));
        }
        let mut folder = real_path(Path::new(path));
        if folder.ends_with(MANIFEST_FILE) {
            folder.pop();
        }
        if home.starts_with(&folder) {
            let message = format!("{} holds Tugline's home, which a plugin may not read.", folder.display());
            return Err(Error::invalid(message, "Give the plugin a folder of its own."));
        }
        Ok(folder)
    }

    /// A name with a slash is in the plugin's folder, and any other on the `PATH`.
    pub(super) fn plugin_program(&self, manifest: &Manifest, folder: &Path) -> Result<PathBuf> {
        let name = manifest.command.first().map_or("", String::as_str);
        let found = match name.contains('/') {
            true => Some(folder.join(name)).filter(|program| program.is_file()),
            false => self.config.launcher.find(name),
        };
        found.ok_or_else(|| {
            Error::new(
                Code::Environment,
                format!("The plugin's program {:?} was not found.", headline(name, limits::NAME_BYTES)),
                "Install it on the server's PATH, or start its name with ./ if it is in the plugin's folder. Each \
                 argument is a string of its own.",
            )
        })
    }

    pub(super) fn plugin_state(&self, plugin: &PluginRecord) -> Result<Option<Value>> {
        let unseal = |sealed: &Vec<u8>| self.vault.unseal(&state_owner(&plugin.manifest), sealed);
        plugin.sealed_state.as_ref().map(unseal).transpose()
    }

    fn show_plugin(&self, db: &Reader, plugin: PluginRecord) -> Result<Plugin> {
        let mut state = self.plugin_state(&plugin).ok().flatten();
        state.iter_mut().for_each(|state| self.store.redactor().mask_json(state));
        let PluginRecord { manifest, node, folder, status, last_error, restarts, cursor, .. } = plugin;
        let is_kept = node != self.node || self.signals.keeps_plugins.load(Ordering::SeqCst);
        let event_type = |(name, description): (&String, &String)| PluginEventType {
            own_type: manifest.qualify(name),
            plugin: manifest.name.clone(),
            description: description.clone(),
        };
        Ok(Plugin {
            event_types: manifest.event_types.iter().map(event_type).collect(),
            alert_rules: manifest.alert_rules.keys().map(|id| manifest.qualify(id)).collect(),
            status: if is_kept || status == PluginStatus::Disabled { status } else { PluginStatus::Stopped },
            events_behind: (db.head_seq()? - cursor).max(0),
            name: manifest.name,
            version: manifest.version,
            description: manifest.description,
            command: manifest.command,
            network: manifest.network,
            folder,
            last_error,
            restarts,
            state,
        })
    }
}

pub(super) fn state_owner(manifest: &Manifest) -> String {
    format!("the plugin {}", manifest.name)
}

impl Tx<'_> {
    fn revise_plugin(&mut self, mut plugin: PluginRecord, enabled: bool) -> Result<Plugin> {
        // Whoever enables it again has seen how much it emits.
        plugin.day_bytes = 0;
        plugin.revision = new_id();
        plugin.status = if enabled { PluginStatus::Starting } else { PluginStatus::Disabled };
        self.save_plugin(&plugin)?;
        let Manifest { name, version, .. } = &plugin.manifest;
        let data = json!({"plugin": name, "version": version, "folder": plugin.folder, "enabled": enabled});
        self.log(EventKind::SettingChanged, Subject::default(), data);
        self.signal(Signal::Plugins);
        self.engine.show_plugin(self, plugin)
    }
}

fn read_manifest(path: &Path) -> Result<Manifest> {
    if !path.is_file() {
        let message = format!("There is no file {}.", path.display());
        return Err(Error::invalid(message, "Give the folder that holds the plugin's manifest."));
    }
    let mut text = String::new();
    fs::File::open(path)
        .map(encoding_rs_io::DecodeReaderBytes::new)
        .and_then(|file| file.take(MANIFEST_BYTES as u64 + 1).read_to_string(&mut text))
        .on("read", path)?;
    if text.len() > MANIFEST_BYTES {
        let message = format!("{} is over the limit of {MANIFEST_BYTES} bytes.", path.display());
        return Err(Error::new(Code::TooLarge, message, "Shorten it."));
    }
    let manifest: Manifest =
        TomlFile::new(&text).read("The plugin's own keys go above [event_types] and its rules.")?;
    manifest.check().map(|()| manifest)
}
