//! Kinds of path: what can be made again, and what is the top of everything.

use rule_sdk::{Certainty, Folders, Word};
use shell::paths::{self, Relation, components};
use shell::words::{is_dynamic, is_name, listed, word};

use crate::pattern::is_one_of;

/// Whatever lies in one of these can be fetched or built again.
const REGENERATED: &str = "node_modules|.cache|cache|caches|Cache|Caches|.*_cache|.*-cache|_cacache|__pycache__|.venv|venv|.tox|\
    .next|.nuxt|.turbo|.svelte-kit|DerivedData|.npm|.pnpm-store|*.egg-info|*.pyc|*.o|*.class|.DS_Store|_build";
/// And so can these themselves.
const REGENERATED_ENDS: &str = "*/dist|*/build|*/out|*/coverage|*/obj|*/target|*/target/debug*|*/target/release*|*/.m2/repository*|*/.cargo/registry*|*/.cargo/git*|\
    */go/pkg/mod*|*/.nuget/packages*|*/pnpm/store*|/var/lib/apt/lists";

pub fn is_regenerated(path: &Word) -> bool {
    components(&path.text).any(|part| is_one_of(REGENERATED, part))
        || is_one_of(REGENERATED_ENDS, &emptied(path).text)
}

/// Deleting all that a folder holds is as bad as deleting the folder.
pub fn emptied(path: &Word) -> Word {
    let is_everything = |name: &str| {
        path.certainty != Certainty::Literal && listed("* ** .* *.* .[!.]* .[^.]* .??* {}", name)
    };
    let mut text = path.text.as_str();
    // `{}/{}` is what a filter has picked out.
    while let Some((folder, _)) = text
        .rsplit_once('/')
        .filter(|(folder, name)| is_everything(name) && !folder.ends_with("{}"))
    {
        text = folder;
    }
    word(if text.is_empty() { "/" } else { text }, path.certainty)
}

/// The root and the homes.
pub fn top(folder: &Word, folders: &Folders) -> Option<&'static str> {
    let is_absolute = folder.text.starts_with('/');
    match (
        &components(&folder.text).collect::<Vec<_>>()[..],
        paths::relation(folder, &folders.user),
    ) {
        ([], _) if is_absolute => Some("the whole file system"),
        (_, Relation::Same | Relation::Contains) => Some("the home folder"),
        (["root" | "home" | "Users"] | ["home" | "Users", _], _)
            if is_absolute && !folder.text.contains("{}") =>
        {
            Some("a home folder")
        }
        ([user], _) if is_dynamic(folder) && user.strip_prefix('~').is_some_and(is_name) => {
            Some("a home folder")
        }
        _ => None,
    }
}
