//! Every setting, once. Each is read from its variable, then from its key in `config.toml`.

use std::{
    collections::HashMap,
    env,
    fmt::Write,
    fs,
    io::ErrorKind,
    num::NonZeroU16,
    path::{Path, PathBuf},
    str::FromStr,
    time::Duration,
};

use tugline_core::{Error, OnPath, Result, limits};
use tugline_engine::{LedgerSettings, NodeSettings};

/// What the paths of the server's own routes and files start with.
pub const ROUTE_ROOTS: [&str; 6] = ["api", "assets", "healthz", "metrics", "proxy", "v1"];

pub struct Setting {
    pub variable: &'static str,
    default: Option<&'static str>,
    meaning: &'static str,
}

macro_rules! settings {
    ($($name:ident = $variable:literal, $default:expr, $meaning:literal;)+) => {
        $(pub const $name: Setting = Setting { variable: $variable, default: $default, meaning: $meaning };)+
        const ALL: &[Setting] = &[$($name),+];
    };
}

settings! {
    MODEL = "TUGLINE_MODEL", None, "The model of agents that name none. Without it, the usual model of the first provider that has a key";
    CONTEXT_TOKENS = "TUGLINE_CONTEXT_TOKENS", None, "The context window to assume for every model, in place of the known one. It also sets Ollama's";
    MAX_CONCURRENT_RUNS = "TUGLINE_MAX_CONCURRENT_RUNS", Some("32"), "How many runs work at once. Parked runs do not count";
    MAX_FIXES = "TUGLINE_MAX_FIXES", Some("3"), "How often a red verdict or a conflict goes back to the agent before the task is blocked";
    REVIEW = "TUGLINE_REVIEW", Some("auto"), "Which changes the [critic](critic.md) reviews, until `tugline critic --review` says otherwise: `auto` for delegated, flagged and large ones and those that touch existing tests, `always`, or `off` for flagged ones only";
    WORKTREE_IDLE = "TUGLINE_WORKTREE_IDLE_SECONDS", Some("86400"), "How long a worktree may lie unused before it is [committed and removed](work.md#idle-worktrees). 0 keeps them all";
    COMMAND_TIMEOUT = "TUGLINE_COMMAND_TIMEOUT_SECONDS", Some("1800"), "How long a set-up or verify command may take";
    PASS_VARIABLES = "TUGLINE_PASS_VARIABLES", None, "More of the server's variables for commands to see, with commas between them. By default they get only paths, locale and toolchain settings";
    SANDBOX = "TUGLINE_SANDBOX", Some("on"), "`on`, or `off` to run commands unconfined, as where the [sandbox](sandbox.md) fails its self-test";
    WORKSPACE_ROOTS = "TUGLINE_ALLOWED_WORKSPACE_ROOTS", None, "The folders that repositories must be inside, as whole paths with `:` or `,` between them. Without it, they may be anywhere";
    CLAUDE_HOME = "CLAUDE_CONFIG_DIR", None, "Your own Claude Code's folder, to [import and watch](import.md). Without it, `~/.claude`";
    CODEX_HOME = "CODEX_HOME", None, "Your own Codex's folder. Without it, `~/.codex`";
    HOST = "TUGLINE_HOST", Some("127.0.0.1"), "The address to listen on. Any but loopback [lets other machines in](remote.md), with a token";
    PORT = "TUGLINE_PORT", Some("19790"), "The port to listen on. 0 picks a free one";
    ALLOWED_HOSTS = "TUGLINE_ALLOWED_HOSTS", None, "Names by which the server may be reached, beside `localhost` and addresses";
    PUBLIC_URL = "TUGLINE_PUBLIC_URL", None, "Where people reach the server [from elsewhere](remote.md), such as `https://example.org/tugline`. Its name is allowed, the app is served under its path, and links lead to it";
    TOKEN = "TUGLINE_TOKEN", None, "The owner's token. Without it, one is made and kept in the home's `token` file. With `TUGLINE_URL`, your token on that server";
    URL = "TUGLINE_URL", None, "[Another machine's server](people.md#commands-on-another-machine) for commands to talk to, in place of this home's";
    DATABASE_URL = "TUGLINE_DATABASE_URL", None, "A PostgreSQL database (14 or newer) to use in place of SQLite";
    NODE_NAME = "TUGLINE_NODE_NAME", None, "What this server is called among the [nodes](nodes.md) of its PostgreSQL. Without it, the machine's name";
    LEASE = "TUGLINE_LEASE_SECONDS", Some("30"), "How long a node may be silent before its runs go to others, from 1 to 65535";
    GIT_REMOTE = "TUGLINE_GIT_REMOTE", Some("tugline"), "The name of the git remote through which task branches travel between nodes. Nothing is pushed for a repository that has none of that name, or on SQLite";
    VAULT_KEY = "TUGLINE_VAULT_KEY", None, "The vault's key, as 64 hexadecimal digits, or a passphrase. Without it, a key is made and kept in the home's `vault.key` file";
    COMPACT_THRESHOLD = "TUGLINE_COMPACT_THRESHOLD", None, "How many events may gather before the older half is [compacted](storage.md#compaction). Without it, nothing is dropped unasked";
    LEDGER = "TUGLINE_LEDGER", Some("on"), "`on`, or `off` to serve no [ledger](ledger.md). Tool calls are logged either way";
    LEDGER_PATH_PREFIX = "TUGLINE_LEDGER_PATH_PREFIX", Some("/ledger"), "Where the ledger's routes are, such as `/audit/calls`";
    LEDGER_MAX_STRING = "TUGLINE_LEDGER_MAX_STRING", Some("160"), "How many characters of a string the ledger shows, from 1 to 65535";
    LEDGER_MASK_KEYS = "TUGLINE_LEDGER_MASK_KEYS", None, "A regular expression. In a tool's arguments, the value of each key that it matches in any case is masked before it is stored, as those of credentials always are";
    LEDGER_NOTES = "TUGLINE_LEDGER_NOTES", Some("on"), "`on`, or `off` to refuse notes in the ledger";
    LEDGER_FILE = "TUGLINE_LEDGER_FILE", None, "The whole path of a JSONL file to keep up to date with the ledger";
    OTLP_ENDPOINT = "OTEL_EXPORTER_OTLP_ENDPOINT", None, "A collector's OTLP/HTTP address, without `/v1/traces`, to [export spans](opentelemetry.md) to";
    OTLP_TRACES_ENDPOINT = "OTEL_EXPORTER_OTLP_TRACES_ENDPOINT", None, "The whole address to export spans to, in place of the one above";
    OTLP_HEADERS = "OTEL_EXPORTER_OTLP_HEADERS", None, "Headers for the collector, as `name=value,name=value`. Values of 8 characters or more are masked wherever they appear";
    OTEL_SERVICE_NAME = "OTEL_SERVICE_NAME", Some("tugline"), "The service that exported spans belong to";
    LOG = "TUGLINE_LOG", Some("info"), "How much the server logs: `error`, `warn`, `info` or `debug`";
}

const PROVIDERS: &[Setting] = &[
    provider("ANTHROPIC_API_KEY", "Anthropic's key"),
    provider("ANTHROPIC_BASE_URL", "Anthropic's address, without `/v1`"),
    provider("OPENAI_API_KEY", "OpenAI's key"),
    provider("OPENAI_BASE_URL", "OpenAI's address, with `/v1`"),
    provider("OPENROUTER_API_KEY", "OpenRouter's key"),
    provider("OPENROUTER_BASE_URL", "OpenRouter's address, with `/v1`"),
    provider("OLLAMA_API_KEY", "Ollama's key, if it needs one"),
    provider("OLLAMA_BASE_URL", "Ollama's address, with or without `/v1`"),
];

const fn provider(variable: &'static str, meaning: &'static str) -> Setting {
    Setting { variable, default: None, meaning }
}

fn every_setting() -> impl Iterator<Item = &'static Setting> {
    ALL.iter().chain(PROVIDERS)
}

impl Setting {
    pub fn key(&self) -> String {
        self.variable.trim_start_matches("TUGLINE_").to_ascii_lowercase()
    }

    pub fn refuse(&self, text: &str, cause: impl std::fmt::Display) -> Error {
        let message = format!("{} ({}) cannot be {text:?}: {cause}.", self.variable, self.key());
        Error::invalid(message, format!("It is: {}.", self.meaning))
    }
}

/// The value of each setting that has one, by its variable.
#[derive(Clone)]
pub struct Settings(HashMap<&'static str, String>);

impl Settings {
    pub fn load(file: &Path) -> Result<Self> {
        let mut from_file = read_file(file)?;
        let mut values = HashMap::new();
        for setting in every_setting() {
            let given = [env::var(setting.variable).ok(), from_file.remove(&setting.key())];
            let value = given.iter().flatten().map(|value| value.trim()).find(|value| !value.is_empty());
            values.extend(value.or(setting.default).map(|value| (setting.variable, value.to_owned())));
        }
        match from_file.keys().min() {
            Some(key) => Err(Error::invalid(
                format!("{} has the key {key:?}, which is not a setting.", file.display()),
                "`tugline settings` lists the keys. They are in lower case, and belong to no [section].",
            )),
            None => Ok(Self(values)),
        }
    }

    /// The defaults and these values, whatever the environment says.
    pub fn fixed(values: &[(&Setting, String)]) -> Self {
        let defaults = ALL.iter().filter_map(|setting| Some((setting.variable, setting.default?.to_owned())));
        Self(
            defaults.chain(values.iter().map(|(setting, value)| (setting.variable, value.clone()))).collect(),
        )
    }

    pub fn public_url(&self) -> Result<Option<reqwest::Url>> {
        let Some(url) = self.optional::<reqwest::Url>(&PUBLIC_URL)? else { return Ok(None) };
        if !["http", "https"].contains(&url.scheme()) {
            return Err(PUBLIC_URL.refuse(url.as_str(), "it must start with http:// or https://"));
        }
        if url.authority().contains('@') || url.query().or(url.fragment()).is_some() {
            // Any of those may be a secret, so none is shown.
            let shown = format!("{}...", url.origin().ascii_serialization());
            return Err(PUBLIC_URL.refuse(&shown, "it can have no user, password, query or fragment"));
        }
        Ok(Some(url))
    }

    pub fn text(&self, setting: &Setting) -> Option<&str> {
        self.0.get(setting.variable).map(String::as_str)
    }

    pub fn list(&self, setting: &Setting) -> Vec<String> {
        let items = self.text(setting).unwrap_or_default().split([',', ' ']);
        items.filter(|item| !item.is_empty()).map(str::to_owned).collect()
    }

    pub fn optional<T: FromStr<Err: std::fmt::Display>>(&self, setting: &Setting) -> Result<Option<T>> {
        self.text(setting).map(|text| text.parse().map_err(|cause| setting.refuse(text, cause))).transpose()
    }

    pub fn is_on(&self, setting: &Setting) -> Result<bool> {
        match self.text(setting).unwrap_or_default() {
            "on" | "true" => Ok(true),
            "off" | "false" => Ok(false),
            text => Err(setting.refuse(text, "it is neither on nor off")),
        }
    }

    pub fn folders(&self, setting: &Setting) -> Result<Vec<PathBuf>> {
        let Some(text) = self.text(setting) else { return Ok(Vec::new()) };
        let folders: Vec<_> =
            text.trim_matches([':', ',']).split([':', ',']).map(|item| PathBuf::from(item.trim())).collect();
        match folders.iter().find(|folder| !folder.is_absolute()) {
            Some(folder) => Err(setting.refuse(text, format!("{folder:?} does not start with a slash"))),
            None => Ok(folders),
        }
    }

    /// For the settings that have a default.
    pub fn value<T: FromStr<Err: std::fmt::Display>>(&self, setting: &Setting) -> Result<T> {
        self.optional(setting)?
            .ok_or_else(|| Error::internal(format!("{} has no default.", setting.variable)))
    }

    pub fn node(&self) -> Result<NodeSettings> {
        let name = self.text(&NODE_NAME).map(|name| limits::name(NODE_NAME.variable, name)).transpose()?;
        Ok(NodeSettings {
            name: name.map(str::to_owned),
            lease: Duration::from_secs(self.value::<NonZeroU16>(&LEASE)?.get().into()),
            git_remote: self.value(&GIT_REMOTE)?,
        })
    }

    pub fn ledger(&self) -> Result<LedgerSettings> {
        let prefix = self.text(&LEDGER_PATH_PREFIX).unwrap_or_default();
        let parts: Vec<_> = prefix.trim_matches('/').split('/').collect();
        let is_plain = |part: &&str| {
            !part.is_empty()
                && part.chars().all(|letter| letter.is_ascii_alphanumeric() || "-_".contains(letter))
        };
        if !parts.iter().all(is_plain) {
            return Err(LEDGER_PATH_PREFIX.refuse(prefix, "each part must be letters, digits, `-` or `_`"));
        }
        if ROUTE_ROOTS.contains(&&*parts[0].to_lowercase()) {
            return Err(LEDGER_PATH_PREFIX.refuse(prefix, "other routes are there"));
        }
        let file = self.text(&LEDGER_FILE);
        if let Some(file) = file.filter(|file| !file.starts_with('/')) {
            return Err(LEDGER_FILE.refuse(file, "it does not start with a slash"));
        }
        Ok(LedgerSettings {
            is_on: self.is_on(&LEDGER)?,
            path_prefix: format!("/{}", parts.join("/")),
            longest_string: self.value::<NonZeroU16>(&LEDGER_MAX_STRING)?.get().into(),
            masked_keys: self.optional(&LEDGER_MASK_KEYS)?.unwrap_or_default(),
            takes_notes: self.is_on(&LEDGER_NOTES)?,
            file: file.map(PathBuf::from),
        })
    }

    pub fn provider_variables(&self) -> HashMap<String, String> {
        let with_value =
            |setting: &Setting| Some((setting.variable.to_owned(), self.text(setting)?.to_owned()));
        PROVIDERS.iter().filter_map(with_value).collect()
    }
}

/// The settings that a process with none of this one's variables would see otherwise.
pub fn only_in_environment(file: &Path) -> Result<Vec<&'static Setting>> {
    let from_file = read_file(file)?;
    let differs = |setting: &&Setting| {
        let given = env::var(setting.variable).unwrap_or_default();
        let lasting = from_file.get(&setting.key()).map(|value| value.trim()).or(setting.default);
        !given.trim().is_empty() && Some(given.trim()) != lasting
    };
    Ok(every_setting().filter(differs).collect())
}

fn read_file(file: &Path) -> Result<HashMap<String, String>> {
    let text = match fs::read_to_string(file) {
        Err(cause) if cause.kind() == ErrorKind::NotFound => String::new(),
        Err(cause) if cause.kind() == ErrorKind::InvalidData => {
            return Err(Error::invalid(
                format!("{} is not UTF-8 text.", file.display()),
                "Save it as UTF-8.",
            ));
        }
        text => text.on("read", file)?,
    };
    // The parser's own display would quote the line, which may hold a key.
    let table: toml::Table = text.parse().map_err(|cause: toml::de::Error| {
        let line = 1 + cause
            .span()
            .map_or(0, |span| text.bytes().take(span.start).filter(|byte| *byte == b'\n').count());
        Error::invalid(
            format!("{}, line {line}: {}.", file.display(), cause.message().trim()),
            "Write each setting as `key = \"value\"`, with straight quotes.",
        )
    })?;
    Ok(table.into_iter().map(|(key, value)| (key, as_text(value))).collect())
}

fn as_text(value: toml::Value) -> String {
    match value {
        toml::Value::String(text) => text,
        toml::Value::Array(items) => items.into_iter().map(as_text).collect::<Vec<_>>().join(","),
        other => other.to_string(),
    }
}

/// The reference page, in Markdown.
pub fn reference() -> String {
    let mut page = String::from(
        "# Settings\n\n`tugline settings` prints this page.\n\n\
         Tugline keeps its state in its home: `TUGLINE_HOME`, or else `~/.tugline`. Every other setting is read \
         from its variable, then from its key in the home's `config.toml`, when the server starts. A key or \
         address stored with `tugline provider set` wins over both.\n\n\
         | Variable | Key | Default | Meaning |\n| --- | --- | --- | --- |\n",
    );
    for setting in every_setting() {
        let default = setting.default.map(|value| format!("`{value}`")).unwrap_or_default();
        let _ = writeln!(
            page,
            "| `{}` | `{}` | {default} | {} |",
            setting.variable,
            setting.key(),
            setting.meaning
        );
    }
    page
}
