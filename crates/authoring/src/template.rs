//! A new project. It carries its own copy of the SDK, so it needs no checkout of loop-pack.

use std::path::Path;

use anyhow::{Context, Result, ensure};
use installer::name;
use sys::files;
use toml_edit::{Array, DocumentMut, value};

include!(concat!(env!("OUT_DIR"), "/sdk.rs"));

/// A language that a rule can be written in.
#[derive(Clone, Copy, Default, clap::ValueEnum)]
#[allow(
    missing_docs,
    reason = "clap would print the docs of each variant in `--help`"
)]
pub enum Language {
    #[default]
    Rust,
    Python,
}

macro_rules! repository_file {
    ($path:literal) => {
        include_str!(concat!("../../../", $path))
    };
}

/// The samples are the examples that this repository compiles, lints and tests.
pub struct Sample {
    name: &'static str,
    code: &'static str,
    cases: &'static str,
    /// Its Cargo.toml, if it is in Rust.
    manifest: Option<&'static str>,
}

const RUST: Sample = Sample {
    name: "my-rule",
    code: repository_file!("extensions/examples/my-rule/src/lib.rs"),
    cases: repository_file!("extensions/examples/my-rule/cases.jsonl"),
    manifest: Some(repository_file!(
        "crates/authoring/assets/rule-project.toml"
    )),
};

const PYTHON: Sample = Sample {
    name: "no-sql-drop",
    code: repository_file!("extensions/examples/no-sql-drop/app.py"),
    cases: repository_file!("extensions/examples/no-sql-drop/cases.jsonl"),
    manifest: None,
};

impl Sample {
    /// The sample that a new extension starts from, which is in Rust.
    pub const EXTENSION: Self = Self {
        name: "my-extension",
        code: repository_file!("extensions/examples/my-extension/src/lib.rs"),
        cases: repository_file!("extensions/examples/my-extension/cases.jsonl"),
        manifest: Some(repository_file!(
            "crates/authoring/assets/extension-project.toml"
        )),
    };

    /// The sample that a new rule in this language starts from.
    pub fn rule(language: Language) -> Self {
        match language {
            Language::Rust => RUST,
            Language::Python => PYTHON,
        }
    }
}

/// Returns the project's name, and the file that has its code.
pub fn write_project(
    folder: &Path,
    name: Option<String>,
    sample: Sample,
) -> Result<(String, &'static str)> {
    let name = name.map_or_else(|| name::after_folder(folder), Ok)?;
    name::validate(&name)?;
    ensure!(
        files::list(folder)?.iter().all(|it| it.ends_with(".git")),
        "{} is not empty: name a new folder",
        folder.display()
    );
    let (language, code, ignored) = match sample.manifest {
        Some(_) => (Language::Rust, "src/lib.rs", "/target\n"),
        None => (Language::Python, "app.py", "__pycache__\n"),
    };
    let renamed = |text: &str| text.replace(sample.name, &name);
    write_sdk(folder, language)?;
    write(folder, code, renamed(sample.code))?;
    write(folder, "cases.jsonl", renamed(sample.cases))?;
    if let Some(manifest) = sample.manifest {
        write(folder, "Cargo.toml", renamed(manifest))?;
        // Pins the versions that the SDK was tested with. cargo drops the rest at the first build.
        let lock = repository_file!("extensions/Cargo.lock");
        write(folder, "Cargo.lock", lock)?;
    }
    write(folder, ".gitignore", ignored)?;
    Ok((name, code))
}

pub fn write_sdk(folder: &Path, language: Language) -> Result<()> {
    let is_rust = matches!(language, Language::Rust);
    for (file, content) in SDK {
        if is_rust || file.starts_with("sdk/wit/") {
            write(folder, file, content)?;
        }
    }
    if is_rust {
        let mut workspace: DocumentMut = repository_file!("extensions/Cargo.toml").parse()?;
        workspace["workspace"]["members"] = value(Array::from_iter(["kit", "rule-sdk"]));
        write(folder, "sdk/rust/Cargo.toml", workspace.to_string())?;
    }
    write(folder, "sdk/LICENSE", repository_file!("LICENSE"))
}

fn write(folder: &Path, file: &str, content: impl AsRef<[u8]>) -> Result<()> {
    let path = folder.join(file);
    files::create(&path, content.as_ref(), files::DATA)
        .with_context(|| format!("cannot write {}", path.display()))
}
