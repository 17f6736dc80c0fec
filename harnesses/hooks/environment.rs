//! Gives a command what the harness's shell tool loads before each of its own.

use std::path::PathBuf;

/// The arguments that have `shell` load these files and then run a command.
pub fn shell_loading(shell: &str, files: &[PathBuf]) -> Vec<String> {
    let mut script = String::from("loop_pack_path=$PATH\n");
    for file in files {
        if let Ok(file) = shlex::try_quote(&file.to_string_lossy()) {
            script += &format!("[ -r {file} ] && . {file} </dev/null >/dev/null 2>&1\n");
        }
    }
    // A file may set PATH afresh, without the harness's own tools.
    script += "PATH=$PATH:$loop_pack_path\neval \"set --; $1\"";
    [shell, "-c", &script, shell].map(String::from).into()
}
