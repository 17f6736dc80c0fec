//! config.toml: a table per component, which that component validates, and `[host]`. A project's
//! file is laid over it.

use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use serde::Deserialize;

use crate::project::{Project, record_of};
use crate::{ComponentEntry, ComponentKind, Home, Manifest};

const HOST_TABLE: &str = "host";
/// Read by `loop-pack audit`.
const AUDIT_TABLE: &str = "audit";

#[derive(Debug, Deserialize)]
#[serde(default)]
pub struct HostSettings {
    /// A program and its arguments, run for every incident.
    pub on_incident: Vec<String>,
    /// The same, whenever a loop ends or needs a person.
    pub on_end: Vec<String>,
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
            on_end: Vec::new(),
            keep_days: 30,
            lane_push_fence: true,
            unknown: toml::Table::new(),
        }
    }
}

pub struct Config {
    path: PathBuf,
    projects: Vec<PathBuf>,
    /// Each file that it comes from, as it was then.
    stamps: Vec<(PathBuf, Option<(SystemTime, u64)>)>,
    tables: Result<toml::Table, String>,
    defaults: toml::Table,
    /// An untrusted project's tables. Each component takes only what is safe from its own.
    untrusted: toml::Table,
    trusted_project: Option<PathBuf>,
    pub project_warning: Option<String>,
}

impl Config {
    /// `folder` is where the agent works.
    pub fn read(home: &Home, folder: Option<&Path>) -> Self {
        let path = home.config_file();
        let projects = folder.map(Project::find).unwrap_or_default();
        let of_project = projects
            .iter()
            .flat_map(|project| [project.clone(), record_of(home, project)]);
        let stamps = of_project
            .chain([path.clone()])
            .map(|file| (file.clone(), stamp(&file)))
            .collect();
        let tables = match std::fs::read_to_string(&path) {
            Ok(text) => text
                .parse()
                .map_err(|error| format!("is not valid TOML: {error}")),
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(toml::Table::new()),
            Err(error) => Err(format!("cannot be read as UTF-8 text: {error}")),
        };
        let tables = tables.map_err(|problem| format!("{} {}", path.display(), problem.trim_end()));
        let mut config = Self {
            path,
            projects: projects.clone(),
            stamps,
            tables,
            defaults: std::fs::read_to_string(home.defaults_file())
                .ok()
                .and_then(|text| text.parse().ok())
                .unwrap_or_default(),
            untrusted: toml::Table::new(),
            trusted_project: None,
            project_warning: None,
        };
        // All of them, or an untrusted file in a subfolder would lift the rules of the one above.
        for project in projects.iter().rev() {
            match Project::read(project) {
                Ok(project) => config.lay_over(home, project),
                Err(error) => config.project_warning = Some(format!("{error:#}")),
            }
        }
        config
    }

    fn lay_over(&mut self, home: &Home, mut project: Project) {
        let shown = project.path.display().to_string();
        if project.table.remove(HOST_TABLE).is_some() {
            self.project_warning = Some(format!(
                "[{HOST_TABLE}] in {shown} is ignored: it applies only in config.toml"
            ));
        }
        if !project.is_trusted(home) {
            merge(&mut self.untrusted, project.table, |_| true);
            self.project_warning = Some(format!(
                "{shown} is not trusted as it stands, so only its block rules, protected paths and smaller budgets apply. Read it, then run `loop-pack trust` there"
            ));
        } else if let Ok(tables) = &mut self.tables {
            merge(tables, project.table, |list| {
                list.iter().all(toml::Value::is_table)
            });
            self.trusted_project = Some(project.path);
        }
    }

    pub fn is_stale(&self, folder: &Path) -> bool {
        Project::find(folder) != self.projects
            || self.stamps.iter().any(|(file, then)| stamp(file) != *then)
    }

    /// Places a message about one table.
    pub fn about(&self, table: &str, message: &str) -> String {
        let files = self.trusted_project.iter().chain([&self.path]);
        let files = Vec::from_iter(files.map(|file| file.display().to_string()));
        format!("{}, [{table}]: {message}", files.join(" or "))
    }

    fn table(&self, name: &str) -> Result<toml::Table, String> {
        match self.tables.as_ref()?.get(name) {
            None => Ok(toml::Table::new()),
            Some(toml::Value::Table(table)) => Ok(table.clone()),
            Some(_) => Err(self.about(name, "must be a table, with its keys under that heading")),
        }
    }

    /// A component's table, as JSON. A rule knows nothing of trust, and has no defaults here.
    pub fn settings(&self, component: &ComponentEntry) -> Result<String, String> {
        let name = &component.name;
        let (defaults, asked) = match component.kind {
            ComponentKind::Extension => (self.defaults.get(name), self.untrusted.get(name)),
            ComponentKind::Rule => (None, None),
        };
        let defaults = defaults.and_then(toml::Value::as_table);
        let mut table = defaults.cloned().unwrap_or_default();
        merge(&mut table, self.table(name)?, |_| false);
        table.extend(asked.map(|asked| ("untrusted".into(), asked.clone())));
        serde_json::to_string(&table).map_err(|error| error.to_string())
    }

    pub fn host(&self) -> Result<HostSettings, String> {
        let settings = self.table(HOST_TABLE)?.try_into();
        settings
            .map_err(|error: toml::de::Error| self.about(HOST_TABLE, error.to_string().trim_end()))
    }

    /// One warning for each key that neither the shim nor any of these components will read.
    pub fn unknown_keys(&self, manifest: &Manifest) -> Vec<String> {
        let no_reader = "this build has no component of that name, so it is ignored";
        let unread = self.tables.iter().flat_map(|tables| tables.keys());
        let unread = unread
            .filter(|name| ![HOST_TABLE, AUDIT_TABLE].contains(&name.as_str()))
            .filter(|name| manifest.component(name).is_none())
            .map(|name| self.about(name, no_reader));
        let unknown = self.host().into_iter().flat_map(|host| host.unknown);
        let unknown = unknown
            .map(|(key, _)| self.about(HOST_TABLE, &format!("unknown key `{key}` is ignored")));
        unread.chain(unknown).collect()
    }
}

/// A list that `adds` picks is added to, so that a project's rules never take the place of the user's.
fn merge(below: &mut toml::Table, above: toml::Table, adds: fn(&[toml::Value]) -> bool) {
    for (key, value) in above {
        match (below.get_mut(&key), value) {
            (Some(toml::Value::Table(below)), toml::Value::Table(above)) => {
                merge(below, above, adds)
            }
            (Some(toml::Value::Array(below)), toml::Value::Array(above)) if adds(below) => {
                below.extend(above)
            }
            (_, value) => drop(below.insert(key, value)),
        }
    }
}

fn stamp(path: &Path) -> Option<(SystemTime, u64)> {
    let metadata = path.metadata().ok()?;
    Some((metadata.modified().ok()?, metadata.len()))
}
