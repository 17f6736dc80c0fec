//! What in a repository would spoil an unattended run.

use std::path::Path;

use anyhow::Result;
use sys::git::Repository;

/// A project's files and folders that pi or pi-subagents prefer to the home's.
const OUTRANKING: [&str; 5] = [
    ".pi/settings.json",
    ".pi/SYSTEM.md",
    ".pi/APPEND_SYSTEM.md",
    ".pi/extensions",
    ".pi/agents",
];
const NAMED_CHANGES: usize = 5;

/// Every reason not to start in `folder`. A resumed run may find its own work uncommitted.
pub fn objections(repository: &Repository, folder: &Path, resumed: bool) -> Result<Vec<String>> {
    let mut objections = Vec::new();
    let changes = repository.lines(&["status", "--porcelain", "--untracked-files=normal"])?;
    if !changes.is_empty() && !resumed {
        let named: Vec<&str> = changes
            .iter()
            .take(NAMED_CHANGES)
            .map(|line| &line[3..])
            .collect();
        let more = if changes.len() > NAMED_CHANGES {
            ", ..."
        } else {
            ""
        };
        objections.push(format!(
            "the tree has uncommitted changes ({}{more}): commit or stash them",
            named.join(", ")
        ));
    }
    if !repository.agrees(&["check-ignore", "--quiet", "--no-index", ".pi/subagents/"]) {
        objections.push("git does not ignore .pi/, where lanes keep their files: add it to .git/info/exclude, or commit it in .gitignore".into());
    }
    for project in folder
        .ancestors()
        .take_while(|project| project.starts_with(&repository.top))
    {
        for path in outranking_files(project) {
            let shown = path.strip_prefix(&repository.top)?.display();
            objections.push(format!(
                "{shown} would outrank the home's settings, extensions or agents: move it away"
            ));
        }
    }
    Ok(objections)
}

fn outranking_files(project: &Path) -> Vec<std::path::PathBuf> {
    let files_under = |path: &str| {
        let entries = walkdir::WalkDir::new(project.join(path))
            .sort_by_file_name()
            .into_iter()
            .flatten();
        entries
            .filter(|entry| !entry.file_type().is_dir())
            .map(walkdir::DirEntry::into_path)
    };
    let mut found: Vec<_> = OUTRANKING
        .iter()
        .filter(|path| files_under(path).next().is_some())
        .map(|path| project.join(path))
        .collect();
    // Other tools keep their skills in `.agents/skills`, and those define no agent.
    let is_agent = |path: &std::path::PathBuf| {
        path.extension().is_some_and(|kind| kind == "md")
            && !path.starts_with(project.join(".agents/skills"))
    };
    found.extend(files_under(".agents").filter(is_agent));
    found
}
