//! A new project. It carries its own copy of the SDK, so it needs no checkout of loop-pack.

use std::path::Path;

use anyhow::{Context, Result, ensure};
use toml_edit::{Array, DocumentMut, value};

use super::name;
use crate::files;

include!(concat!(env!("OUT_DIR"), "/sdk.rs"));

#[derive(Clone, Copy, Default, clap::ValueEnum)]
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
    language: Language,
    name: &'static str,
    files: &'static [(&'static str, &'static str)],
}

const RUST: Sample = Sample {
    language: Language::Rust,
    name: "my-rule",
    files: &[
        (
            "src/lib.rs",
            repository_file!("extensions/examples/my-rule/src/lib.rs"),
        ),
        (
            "cases.jsonl",
            repository_file!("extensions/examples/my-rule/cases.jsonl"),
        ),
        (
            "Cargo.toml",
            repository_file!("installer/assets/rule-project.toml"),
        ),
        // Pins the versions that the SDK was tested with. cargo drops the rest at the first build.
        ("Cargo.lock", repository_file!("extensions/Cargo.lock")),
        (".gitignore", "/target\n"),
    ],
};

const PYTHON: Sample = Sample {
    language: Language::Python,
    name: "no-sql-drop",
    files: &[
        (
            "app.py",
            repository_file!("extensions/examples/no-sql-drop/app.py"),
        ),
        (
            "cases.jsonl",
            repository_file!("extensions/examples/no-sql-drop/cases.jsonl"),
        ),
        (".gitignore", "__pycache__\n"),
    ],
};

impl Sample {
    pub const EXTENSION: Self = Self {
        language: Language::Rust,
        name: "my-extension",
        files: &[
            (
                "src/lib.rs",
                repository_file!("extensions/examples/my-extension/src/lib.rs"),
            ),
            (
                "cases.jsonl",
                repository_file!("extensions/examples/my-extension/cases.jsonl"),
            ),
            (
                "Cargo.toml",
                repository_file!("installer/assets/extension-project.toml"),
            ),
            ("Cargo.lock", repository_file!("extensions/Cargo.lock")),
            (".gitignore", "/target\n"),
        ],
    };

    pub fn rule(language: Language) -> Self {
        match language {
            Language::Rust => RUST,
            Language::Python => PYTHON,
        }
    }
}

/// Returns the project's name, and the file that holds its code.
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
    write_sdk(folder, sample.language)?;
    for &(file, content) in sample.files {
        let content = match file {
            "Cargo.lock" => content.into(),
            _ => content.replace(sample.name, &name),
        };
        write(folder, file, content.as_bytes())?;
    }
    Ok((name, sample.files[0].0))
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
        let manifest = workspace.to_string();
        write(folder, "sdk/rust/Cargo.toml", manifest.as_bytes())?;
    }
    write(
        folder,
        "sdk/LICENSE",
        repository_file!("LICENSE").as_bytes(),
    )
}

fn write(folder: &Path, file: &str, content: &[u8]) -> Result<()> {
    let path = folder.join(file);
    files::create(&path, content, files::DATA)
        .with_context(|| format!("cannot write {}", path.display()))
}
