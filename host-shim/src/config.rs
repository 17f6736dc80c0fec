//! config.toml: a table per component, which that component validates, and `[host]`.

use std::io::ErrorKind;
use std::path::PathBuf;
use std::time::SystemTime;

use serde::Deserialize;

const HOST_TABLE: &str = "host";
/// Read by `loop-pack audit`.
const AUDIT_TABLE: &str = "audit";

#[derive(Debug, Deserialize)]
#[serde(default)]
pub struct HostSettings {
    /// A program and its arguments, run for every incident.
    pub on_incident: Vec<String>,
    /// How long idle conversations, logs, incidents and the journal are kept.
    pub keep_days: u32,
    /// Whether git is configured to refuse pushes in lanes.
    pub lane_push_fence: bool,
    #[serde(flatten)]
    unknown: toml::Table,
}

impl Default for HostSettings {
    fn default() -> Self {
        Self {
            on_incident: Vec::new(),
            keep_days: 30,
            lane_push_fence: true,
            unknown: toml::Table::new(),
        }
    }
}

pub struct Config {
    path: PathBuf,
    stamp: Option<(SystemTime, u64)>,
    tables: Result<toml::Table, String>,
}

impl Config {
    pub fn read(path: PathBuf) -> Self {
        let stamp = stamp(&path);
        let tables = match std::fs::read_to_string(&path) {
            Ok(text) => text
                .parse()
                .map_err(|error| format!("is not valid TOML: {error}")),
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(toml::Table::new()),
            Err(error) => Err(format!("cannot be read as UTF-8 text: {error}")),
        };
        let tables = tables.map_err(|problem| format!("{} {}", path.display(), problem.trim_end()));
        Self {
            path,
            stamp,
            tables,
        }
    }

    pub fn is_stale(&self) -> bool {
        stamp(&self.path) != self.stamp
    }

    /// Places a message about one table.
    pub fn about(&self, table: &str, message: &str) -> String {
        format!("{}, [{table}]: {message}", self.path.display())
    }

    fn table(&self, name: &str) -> Result<toml::Table, String> {
        match self.tables.as_ref()?.get(name) {
            None => Ok(toml::Table::new()),
            Some(toml::Value::Table(table)) => Ok(table.clone()),
            Some(_) => Err(self.about(name, "must be a table, with its keys under that heading")),
        }
    }

    /// A component's table, as JSON.
    pub fn settings(&self, component: &str) -> Result<String, String> {
        serde_json::to_string(&self.table(component)?).map_err(|error| error.to_string())
    }

    pub fn host(&self) -> Result<HostSettings, String> {
        let settings = self.table(HOST_TABLE)?.try_into();
        settings
            .map_err(|error: toml::de::Error| self.about(HOST_TABLE, error.to_string().trim_end()))
    }

    /// One warning for each key that neither the shim nor any of these components will read.
    pub fn unknown_keys(&self, components: &[&str]) -> Vec<String> {
        let unread = self.tables.iter().flat_map(|tables| tables.keys());
        let unread = unread
            .filter(|name| ![HOST_TABLE, AUDIT_TABLE].contains(&name.as_str()))
            .filter(|name| !components.contains(&name.as_str()))
            .map(|name| {
                self.about(
                    name,
                    "this build has no component of that name, so it is ignored",
                )
            });
        let unknown = self.host().into_iter().flat_map(|host| host.unknown);
        let unknown = unknown
            .map(|(key, _)| self.about(HOST_TABLE, &format!("unknown key `{key}` is ignored")));
        unread.chain(unknown).collect()
    }
}

fn stamp(path: &std::path::Path) -> Option<(SystemTime, u64)> {
    let metadata = path.metadata().ok()?;
    Some((metadata.modified().ok()?, metadata.len()))
}
