//! The fence as a profile for `sandbox-exec`.

use std::ffi::{OsStr, OsString};
use std::process::Command;

use anyhow::Result;

use super::Fence;

/// Later rules outrank earlier ones. Disks are not among the devices.
const BASE: &str = r#"(version 1)
(allow default)
(deny file-write*)
(allow file-write* (subpath "/dev"))
(deny file-write* (regex #"^/dev/r?disk"))
"#;

/// The command that runs `program` confined. Paths go in as parameters, so none is read as a rule.
pub fn confined(fence: &Fence, program: &OsStr) -> Result<Command> {
    let mut command = Command::new("/usr/bin/sandbox-exec");
    let mut profile = String::from(BASE);
    let allowed = fence.writable.iter().map(|path| ("allow", path));
    let denied = fence.sealed.iter().map(|path| ("deny", path));
    for (index, (verdict, path)) in allowed.chain(denied).enumerate() {
        profile += &format!("({verdict} file-write* (subpath (param \"PATH_{index}\")))\n");
        let mut parameter = OsString::from(format!("-DPATH_{index}="));
        parameter.push(path);
        command.arg(parameter);
    }
    command.args(["-p", &profile, "--"]).arg(program);
    Ok(command)
}
