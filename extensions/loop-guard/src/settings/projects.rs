//! Reads the user's table, and adds those of projects. No project takes away a protection of the
//! user's, or of a project above it.

use kit::settings::{ignored, with_unknown_keys};
use serde::Deserialize;
use serde_json::{Value, json};

use super::{BUILT_IN, Settings, is_built_in};
use crate::decision::Mode;
use crate::scripts;

/// A key that is nearly one of these is a slip, and ignoring it would drop a rule.
const KEYS: &str = "rules ask_timeout scripts block force-push root-poll protected-path spawn-allow-list \
    allow_lease limit all root lane agents models command tools timeout required id unless reason component sha256";
const SAFE_KEYS: [&str; 3] = ["block", "component", "protected-path"];

#[derive(Deserialize)]
struct Project {
    file: String,
    /// Where its paths start.
    folder: String,
    standing: Standing,
    /// The files that its scripts run.
    scripts: Vec<String>,
    table: serde_json::Map<String, Value>,
}

#[derive(PartialEq, Deserialize)]
#[serde(rename_all = "lowercase")]
enum Standing {
    Trusted,
    Changed,
    Untrusted,
}

impl Settings {
    /// Returns warnings too.
    pub fn read(text: &str) -> Result<(Self, Vec<String>), String> {
        let mut table: serde_json::Map<String, Value> =
            serde_json::from_str(text).map_err(|error| error.to_string())?;
        let projects = table.remove("projects").unwrap_or(json!([]));
        let projects = Vec::<Project>::deserialize(projects).map_err(|error| error.to_string())?;
        let forbids_leases = table
            .get("force-push")
            .is_some_and(|it| it["allow_lease"] == false);
        let (mut settings, mut warnings) = Self::of_one_file(table.into())?;
        if !settings.shared.is_empty() {
            return Err("`component` belongs in a project's .loop-pack.toml. For yourself, use `loop-pack rule add`".into());
        }
        for project in projects {
            warnings.extend(
                settings
                    .add(&project)
                    .map_err(|problem| format!("in {}, {problem}", project.file))?,
            );
        }
        if forbids_leases {
            settings.force_push = Default::default();
        }
        Ok((settings, warnings))
    }

    fn of_one_file(table: Value) -> Result<(Self, Vec<String>), String> {
        let (settings, unknown): (Self, _) = with_unknown_keys(table)?;
        unknown.iter().try_for_each(|key| refuse_near_miss(key))?;
        if let Some(taken) = settings.own_ids().find(|id| is_built_in(id)) {
            return Err(format!(
                "`{taken}` is the id of a built-in rule: give your rule another"
            ));
        }
        Ok((settings, unknown.iter().map(|key| ignored(key)).collect()))
    }

    fn add(&mut self, project: &Project) -> Result<Vec<String>, String> {
        let is_trusted = project.standing == Standing::Trusted;
        let mut table = project.table.clone();
        if project.standing == Standing::Changed && table.contains_key("scripts") {
            return Err(
                "the file or one of its scripts has changed since it was trusted, so the scripts \
                        cannot run. The user must read it, and run `loop-pack trust`"
                    .into(),
            );
        }
        if !is_trusted {
            table.keys().try_for_each(|key| refuse_near_miss(key))?;
            table.retain(|key, _| SAFE_KEYS.contains(&key.as_str()));
        }
        let (theirs, mut warnings) = Self::of_one_file(table.clone().into())?;

        for (id, mode) in &theirs.rules {
            let is_their_own = theirs.defines(id);
            match self.least_mode(id, is_their_own) {
                Some(least) if *mode > least => warnings.push(format!(
                    "`rules.{id}` is ignored: a project cannot lift a rule of yours"
                )),
                _ => drop(self.rules.insert(id.clone(), *mode)),
            }
        }
        self.protected_path
            .add(theirs.protected_path, &project.folder);
        self.more_allow_lists.push(theirs.spawn_allow_list);
        self.ask_timeout = theirs.ask_timeout.or(self.ask_timeout);
        if table.contains_key("force-push") {
            self.force_push = theirs.force_push;
        }
        if table.contains_key("root-poll") {
            self.root_poll = theirs.root_poll;
        }
        for block in theirs.block {
            self.block
                .push(block.of_project(&project.folder, is_trusted));
        }
        for rule in theirs.shared {
            let rule = rule.of_project(&project.file, is_trusted);
            // An agent that changed it would only block itself.
            self.protected_path.add_files(&[rule.path()]);
            self.shared.push(rule);
        }
        if is_trusted {
            let folder = project
                .file
                .rsplit_once('/')
                .map_or("/", |(folder, _)| folder);
            self.scripts.extend(
                theirs
                    .scripts
                    .into_iter()
                    .map(|script| script.run_in(folder)),
            );
            // An agent that changed one would only block itself.
            self.protected_path.add_files(&project.scripts);
        }
        Ok(warnings)
    }

    /// The laxest mode that a project may give a rule, if anything before it relies on that rule.
    fn least_mode(&self, id: &str, is_their_own: bool) -> Option<Mode> {
        let is_relied_on = match id {
            scripts::ID => !self.scripts.is_empty(),
            "protected-path" => !self.protected_path.is_empty(),
            _ if BUILT_IN.iter().any(|(name, ..)| *name == id) => false,
            _ => !is_their_own || self.defines(id),
        };
        self.rules
            .get(id)
            .copied()
            .or(is_relied_on.then_some(Mode::Deny))
    }
}

fn refuse_near_miss(path: &str) -> Result<(), String> {
    let key = path.rsplit('.').next().unwrap_or(path);
    let is_near = |known: &&str| {
        let most = if known.len() < 5 { 1 } else { 2 };
        strsim::damerau_levenshtein(&key.to_lowercase(), known) <= most
    };
    let mut known = KEYS.split_whitespace();
    match known.clone().any(|known| known == key) {
        true if key == path => Ok(()),
        true => Err(format!("`{path}` is in the wrong table")),
        false => known.find(is_near).map_or(Ok(()), |meant| {
            Err(format!("there is no key `{path}`: write `{meant}`"))
        }),
    }
}
