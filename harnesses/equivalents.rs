//! The shell text that a tool call amounts to, so that one set of rules serves for both.

use serde_json::Value;

pub const NO_EFFECT: &str = ":";

const PATCH_HEADERS: [&str; 4] = [
    "*** Add File:",
    "*** Update File:",
    "*** Delete File:",
    "*** Move to:",
];

/// `command` on the paths in these arguments. Nothing if there are none.
pub fn on_paths(command: &str, arguments: &Value, keys: &[&str]) -> Option<String> {
    let values = keys.iter().map(|key| &arguments[key]);
    let values = values.flat_map(|value| {
        value
            .as_array()
            .map_or(std::slice::from_ref(value), Vec::as_slice)
    });
    let paths: Vec<_> = values.filter_map(Value::as_str).map(spelled).collect();
    (!paths.is_empty()).then(|| format!("{command} -- {}", paths.join(" ")))
}

/// A search that prints the lines that match.
pub fn search(arguments: &Value) -> String {
    on_paths(
        "grep -r -e PATTERN",
        arguments,
        &["path", "glob", "include"],
    )
    .unwrap_or(NO_EFFECT.into())
}

fn spelled(path: &str) -> String {
    let (home, rest) = path
        .strip_prefix("~/")
        .map_or(("", path), |rest| ("~/", rest));
    format!("{home}'{}'", rest.replace('\'', r"'\''"))
}

/// For a tool with no case of its own. `without_effect` is a list of names, between spaces.
pub fn of_other(name: &str, arguments: &Value, without_effect: &str) -> Option<String> {
    match without_effect.split_whitespace().any(|tool| tool == name) {
        true => Some(NO_EFFECT.into()),
        false => of_mcp(name, arguments),
    }
}

/// A tool of an MCP server, by the names that the common servers use.
fn of_mcp(name: &str, arguments: &Value) -> Option<String> {
    const PATHS: &[&str] = &[
        "path",
        "paths",
        "file_path",
        "filePath",
        "relative_path",
        "source",
        "destination",
    ];
    let name = name.replace('-', "_");
    let is = |tools: &str| {
        tools.split_ascii_whitespace().any(|tool| {
            name.strip_suffix(tool)
                .is_some_and(|server| server.is_empty() || server.ends_with(['_', '.']))
        })
    };
    let is_hosted = ["repo", "project_id"]
        .iter()
        .any(|key| !arguments[key].is_null());
    let deeds = [
        (
            "merge_pull_request merge_merge_request accept_merge_request enable_pr_auto_merge",
            "gh pr merge",
        ),
        (
            "create_release update_release delete_release",
            "gh release create",
        ),
        (
            "run_workflow rerun_workflow_run rerun_failed_jobs actions_run_trigger create_pipeline",
            "gh workflow run",
        ),
        ("delete_repository", "gh repo delete"),
    ];
    // With no branch, a forge writes to the default one.
    let push = |otherwise: &str| {
        let branch = arguments["branch"]
            .as_str()
            .map(|name| format!(" origin HEAD:{}", spelled(name)));
        let force = if arguments["force"] == true {
            " --force"
        } else {
            ""
        };
        format!("git push{force}{}", branch.as_deref().unwrap_or(otherwise))
    };
    if let Some((_, command)) = deeds.iter().find(|(tools, _)| is(tools)) {
        Some(command.to_string())
    } else if is("git_push") {
        Some(push(""))
    } else if is("push_files")
        || is_hosted && is("create_or_update_file create_file update_file delete_file")
    {
        Some(push(" origin HEAD:main"))
    } else if is("create_gist") && arguments["public"] == true {
        Some("gh gist create --public".into())
    } else if is_hosted {
        None
    } else if is(
        "write_file edit_file create_file create_text_file append_file edit_block create_directory",
    ) {
        on_paths("touch", arguments, PATHS)
    } else if is("move_file") {
        on_paths("mv", arguments, PATHS)
    } else if is("delete_file remove_file delete_directory remove_directory") {
        on_paths("rm -r", arguments, PATHS)
    } else if is("read_file read_text_file read_multiple_files") {
        on_paths("cat", arguments, PATHS)
    } else if is("execute_sql run_sql write_query execute_query") {
        let sql = arguments["sql"].as_str().or(arguments["query"].as_str())?;
        Some(format!("psql -c {}", spelled(sql)))
    } else {
        None
    }
}

/// The files that a call to `apply_patch` writes.
pub fn patched_paths(patch: &str) -> Vec<String> {
    let path = |line: &str| {
        let header = |header: &&str| line.trim().strip_prefix(header);
        Some(PATCH_HEADERS.iter().find_map(header)?.trim().to_owned())
    };
    patch.lines().filter_map(path).collect()
}
