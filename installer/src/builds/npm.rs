//! The npm packages: a small one with the command, and one for each platform with the binary.

use std::env::consts::{ARCH, OS};
use std::path::Path;

use anyhow::Result;
use serde_json::{Map, Value, json};
use sys::files;
use sys::files::{DATA, PROGRAM};

use super::archive::{LICENSE, gzipped};
use super::{BINARY, Draft};

const COMMAND: &[u8] = include_bytes!("../../assets/npm-command.js");
const FINDER: &[u8] = include_bytes!("../../assets/npm-binary.js");
const README: &[u8] = include_bytes!("../../assets/npm-readme.md");
const PLATFORMS: [&str; 4] = ["darwin-arm64", "darwin-x64", "linux-arm64", "linux-x64"];

/// What harnesses add to the small package, so that they can install it as one of their own.
#[derive(Default)]
pub struct Package {
    /// More files: each one's path in the package, and its content.
    pub files: Vec<(&'static str, &'static [u8])>,
    /// More top-level fields for package.json. Each replaces any field of its name.
    pub fields: Map<String, Value>,
    /// The `keywords` of package.json.
    pub keywords: Vec<&'static str>,
}

impl Package {
    /// Writes it and this platform's, under the names that `npm pack` would give them.
    pub fn write(self, draft: &Draft, folder: &Path) -> Result<()> {
        let version = &draft.manifest.version;
        let write = |mut manifest: Value, listed: Vec<(&str, u32, &[u8])>| {
            manifest["version"] = json!(version);
            manifest["license"] = json!(env!("CARGO_PKG_LICENSE"));
            if let repository @ [_, ..] = env!("CARGO_PKG_REPOSITORY").as_bytes() {
                manifest["repository"] =
                    json!({"type": "git", "url": String::from_utf8_lossy(repository)});
            }
            let text = format!("{manifest:#}\n");
            let usual = [
                ("package.json", DATA, text.as_bytes()),
                ("LICENSE", DATA, LICENSE),
            ];
            let name = manifest["name"].as_str().unwrap_or_default();
            let content = gzipped("package", usual.into_iter().chain(listed))?;
            files::write(
                &folder.join(format!("{name}-{version}.tgz")),
                &content,
                DATA,
            )
        };
        let os = OS.replace("macos", "darwin");
        let cpu = ARCH.replace("x86_64", "x64").replace("aarch64", "arm64");
        let manifest = json!({
            "name": format!("loop-pack-{os}-{cpu}"),
            "description": format!("The loop-pack binary for {os} on {cpu}"),
            "os": [os],
            "cpu": [cpu],
            "preferUnplugged": true,
        });
        write(manifest, vec![(BINARY, PROGRAM, draft.file(BINARY)?)])?;

        let binaries = PLATFORMS.map(|platform| (format!("loop-pack-{platform}"), json!(version)));
        let mut manifest = json!({
            "name": "loop-pack",
            "description": "Free waiting, a guard and undo for unattended coding agents",
            "keywords": self.keywords,
            "bin": {"loop-pack": "command.js"},
            "optionalDependencies": Map::from_iter(binaries),
        });
        self.fields
            .into_iter()
            .for_each(|(key, value)| manifest[key] = value);
        let mut listed = vec![
            ("command.js", PROGRAM, COMMAND),
            ("binary.js", DATA, FINDER),
            ("README.md", DATA, README),
        ];
        for (file, content) in self.files {
            listed.push((file, DATA, content));
        }
        write(manifest, listed)
    }
}
