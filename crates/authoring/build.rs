//! Lists the files of the SDK, which the binary embeds and copies into each new project.

use std::fmt::Write;
use std::path::PathBuf;
use std::{env, fs, io};

/// A folder of a project, and the folder of this repository that it is a copy of.
const SDK: [(&str, &str); 7] = [
    ("sdk/wit", "wit"),
    ("sdk/wit/1.1.0", "wit/1.1.0"),
    ("sdk/wit/1.2.0", "wit/1.2.0"),
    ("sdk/rust/kit", "extensions/kit"),
    ("sdk/rust/kit/src", "extensions/kit/src"),
    ("sdk/rust/rule-sdk", "extensions/rule-sdk"),
    ("sdk/rust/rule-sdk/src", "extensions/rule-sdk/src"),
];

fn main() -> io::Result<()> {
    let folder_in = |variable| PathBuf::from(env::var_os(variable).expect("cargo sets it"));
    let repository = folder_in("CARGO_MANIFEST_DIR")
        .join("../..")
        .canonicalize()?;
    let mut source = String::from("const SDK: &[(&str, &[u8])] = &[\n");
    for (folder, origin) in SDK {
        let origin = repository.join(origin);
        println!("cargo::rerun-if-changed={}", origin.display());
        for entry in fs::read_dir(origin)? {
            let entry = entry?;
            let file = entry.path();
            let name = entry.file_name().display().to_string();
            if file.is_file() && !name.starts_with('.') {
                let copy = format!("{folder}/{name}");
                writeln!(source, "({copy:?}, include_bytes!({file:?})),").unwrap();
            }
        }
    }
    fs::write(folder_in("OUT_DIR").join("sdk.rs"), source + "];\n")
}
