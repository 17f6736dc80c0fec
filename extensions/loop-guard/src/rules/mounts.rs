//! What outlives a container, and a removal inside it can reach.

use rule_sdk::Word;
use shell::paths::{self, Relation};
use shell::programs::{self, Does, Launcher};
use shell::words::{listed, word};

use crate::disposable::{is_in_marked_surroundings, is_marked, names_production};
use crate::pattern::is_one_of;
use crate::step::Step;

/// Where the usual images keep their data.
const DATA_FOLDERS: &str = "/var/lib/postgresql /var/lib/mysql /var/lib/mongodb /var/lib/redis /var/lib/clickhouse \
    /var/lib/cassandra /var/lib/rabbitmq /var/lib/influxdb2 /var/lib/kafka /var/lib/grafana /var/lib/registry \
    /var/opt/mssql /usr/share/elasticsearch/data /bitnami /data/db";

pub struct Reached<'a> {
    /// The `docker run` that mounts it.
    pub launcher: Step<'a>,
    /// A path outside the container, or one that starts with a volume's name.
    pub source: Word,
    pub is_a_volume: bool,
}

/// Each mount that is not read-only: its source, and its folder in the container.
fn mounts(launcher: Step) -> Vec<(Word, String)> {
    let is_container =
        |row: &programs::Row| (row.does == Does::Launches(Launcher::Container)).then_some(());
    let Some(((), given)) = programs::find(&launcher, is_container) else {
        return Vec::new();
    };
    let short = given.all("-v --volume").filter_map(|flag| {
        let spec = flag.word()?;
        let (source, rest) = spec.text.split_once(":/")?;
        let (folder, options) = rest.split_once(':').unwrap_or((rest, ""));
        let is_read_only = options.split(',').any(|it| it == "ro");
        (!is_read_only).then(|| (word(source, spec.certainty), format!("/{folder}")))
    });
    let long = given.all("--mount").filter_map(|flag| {
        let spec = flag.word()?;
        let field = |names: &str| {
            let mut fields = spec
                .text
                .split(',')
                .map(|it| it.split_once('=').unwrap_or((it, "true")));
            fields
                .find(|(name, _)| listed(names, name))
                .map(|(_, value)| value)
        };
        let mount = (
            word(field("src source")?, spec.certainty),
            field("dst destination target")?.into(),
        );
        field("ro readonly")
            .is_none_or(|it| it == "false")
            .then_some(mount)
    });
    short.chain(long).collect()
}

/// What a path in a container takes in of its mounts.
pub fn reached_by<'a>(step: Step<'a>, target: &Word) -> Vec<Reached<'a>> {
    let path = step.locate(target);
    let mut reached = Vec::new();
    for launcher in step.outwards().skip(1) {
        for (source, folder) in mounts(launcher) {
            let below = match paths::relation(&path, &folder) {
                Relation::Apart => continue,
                Relation::Same | Relation::Contains => word("*", rule_sdk::Certainty::Glob),
                Relation::Inside => {
                    let parts =
                        paths::components(&path.text).skip(paths::components(&folder).count());
                    word(parts.collect::<Vec<_>>().join("/"), path.certainty)
                }
            };
            reached.push(Reached {
                launcher,
                is_a_volume: !source.text.starts_with(['/', '.', '~', '$']),
                source: word(
                    format!("{}/{}", source.text, below.text),
                    source.certainty.max(below.certainty),
                ),
            });
        }
    }
    reached
}

/// Whether a path in a container is in a volume, or where a running service keeps its data.
pub fn holds_data(step: Step, target: &Word) -> bool {
    let is_kept = |reached: &Reached| reached.is_a_volume && !is_marked(&reached.source.text);
    if reached_by(step, target).iter().any(is_kept) {
        return true;
    }
    // A new container has only the mounts that it is given.
    let is_new = step.outwards().skip(1).any(|outer| {
        listed("docker podman kubectl", &outer.program)
            && programs::arguments(&outer).starts_with("run")
    });
    let path = step.locate(target);
    let is_data = DATA_FOLDERS
        .split_whitespace()
        .any(|folder| paths::touches(&path, true, folder))
        || is_one_of("$PGDATA*|${PGDATA}*", &path.text);
    is_data && !is_new && (!is_in_marked_surroundings(step) || names_production(step))
}
