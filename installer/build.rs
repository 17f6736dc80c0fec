//! Compiles the components to WebAssembly, and lists the files that the binary embeds.

use std::fmt::Write;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

mod components;

use components::{COMPONENTS, Shipped};

const TARGET: &str = "wasm32-unknown-unknown";

/// A folder of a rule's project, and the folder of this repository that it is a copy of.
const SDK: [(&str, &str); 7] = [
    ("sdk/wit", "wit"),
    ("sdk/wit/1.1.0", "wit/1.1.0"),
    ("sdk/wit/1.2.0", "wit/1.2.0"),
    ("sdk/rust/kit", "extensions/kit"),
    ("sdk/rust/kit/src", "extensions/kit/src"),
    ("sdk/rust/rule-sdk", "extensions/rule-sdk"),
    ("sdk/rust/rule-sdk/src", "extensions/rule-sdk/src"),
];

fn main() {
    let package = PathBuf::from(env::var_os("CARGO_MANIFEST_DIR").expect("cargo sets it"));
    let repository = package.parent().expect("the package is in the workspace");
    let out = PathBuf::from(env::var_os("OUT_DIR").expect("cargo sets it"));

    // Beside `release`, not in OUT_DIR, so that clippy and a build share one compile.
    let target_dir = out
        .ancestors()
        .nth(4)
        .expect("OUT_DIR is in the target folder")
        .join("components");
    compile_components(repository, &target_dir);

    let mut source = String::from("const MODULES: &[Module] = &[\n");
    for Shipped {
        name,
        grants,
        required,
    } in COMPONENTS
    {
        let file = format!("{}.wasm", name.replace('-', "_"));
        let module = target_dir.join(TARGET).join("release").join(file);
        writeln!(
            source,
            "({name:?}, &{grants:?}, {required}, include_bytes!({module:?})),"
        )
        .unwrap();
    }
    source.push_str("];\n");
    fs::write(out.join("embedded.rs"), source).expect("OUT_DIR is writable");
    fs::write(out.join("sdk.rs"), list_sdk(repository)).expect("OUT_DIR is writable");
}

fn list_sdk(repository: &Path) -> String {
    let mut source = String::from("const SDK: &[(&str, &[u8])] = &[\n");
    for (folder, origin) in SDK {
        watch(&repository.join(origin));
        for file in entries(&repository.join(origin)).filter(|path| path.is_file()) {
            let name = format!("{folder}/{}", file.file_name().unwrap().display());
            writeln!(source, "({name:?}, include_bytes!({file:?})),").unwrap();
        }
    }
    source + "];\n"
}

fn compile_components(repository: &Path, target_dir: &Path) {
    let workspace = repository.join("extensions");
    watch(&repository.join("wit"));
    entries(&workspace)
        .filter(|path| !path.ends_with("target") && !path.ends_with("examples"))
        .for_each(|path| watch(&path));

    let mut cargo = Command::new(env::var_os("CARGO").expect("cargo sets it"));
    cargo
        .current_dir(&workspace)
        .args(["build", "--release", "--locked", "--target", TARGET]);
    cargo.arg("--target-dir").arg(target_dir);
    // Every hook process checks the guard, so its size is paid for on each tool call. This is not
    // in the workspace's profile, where it would slow the build of the unit tests.
    cargo.env("CARGO_PROFILE_RELEASE_LTO", "true");
    cargo.env("CARGO_PROFILE_RELEASE_CODEGEN_UNITS", "1");
    for component in COMPONENTS {
        cargo.args(["--package", component.name]);
    }
    // The outer build's flags are for the host, and clippy's wrapper is for the outer workspace.
    for name in [
        "RUSTFLAGS",
        "CARGO_ENCODED_RUSTFLAGS",
        "RUSTC_WORKSPACE_WRAPPER",
    ] {
        cargo.env_remove(name);
    }
    assert!(
        cargo.status().expect("cargo starts").success(),
        "the components did not compile; if the target is missing, run `rustup target add {TARGET}`"
    );
}

fn entries(folder: &Path) -> impl Iterator<Item = PathBuf> {
    let listing =
        fs::read_dir(folder).unwrap_or_else(|error| panic!("{}: {error}", folder.display()));
    listing
        .map(|entry| entry.expect("the folder is readable"))
        .filter(|entry| !entry.file_name().as_encoded_bytes().starts_with(b"."))
        .map(|entry| entry.path())
}

fn watch(path: &Path) {
    println!("cargo::rerun-if-changed={}", path.display());
}
