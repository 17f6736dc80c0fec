//! Lists the files that each harness puts in a build, as its `build-files.txt` names them: a line
//! for each folder of the build, with the folder of the harness whose files it holds.

use std::fmt::Write;
use std::path::Path;
use std::{env, fs};

fn main() -> Result<(), Box<dyn std::error::Error>> {
    for harness in fs::read_dir(env::current_dir()?)? {
        let (name, harness) = harness.map(|entry| (entry.file_name(), entry.path()))?;
        let list = harness.join("build-files.txt");
        let Ok(folders) = fs::read_to_string(&list) else {
            continue;
        };
        println!("cargo::rerun-if-changed={}", list.display());
        let mut source = String::from("const BUILD_FILES: &[(&str, &[u8])] = &[\n");
        for (folder, origin) in folders.lines().filter_map(|line| line.split_once(' ')) {
            for entry in fs::read_dir(harness.join(origin))? {
                let (file, path) = entry.map(|entry| (entry.file_name(), entry.path()))?;
                let file = format!("{folder}/{}", file.display());
                if path.is_file() && !file.contains("/.") {
                    writeln!(source, "({file:?}, include_bytes!({path:?})),")?;
                }
            }
            println!("cargo::rerun-if-changed={}", harness.join(origin).display());
        }
        let listing = Path::new(&env::var("OUT_DIR")?)
            .join(name)
            .with_extension("rs");
        fs::write(listing, source + "];\n")?;
    }
    Ok(())
}
