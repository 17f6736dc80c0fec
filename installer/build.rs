//! Compiles the components to WebAssembly, and lists them for the binary to embed.

use std::fmt::Write;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

mod components;

use components::{COMPONENTS, Shipped};

const TARGET: &str = "wasm32-unknown-unknown";
const BUILT: &str = "LOOP_PACK_BUILT_COMPONENTS";

fn main() {
    let package = PathBuf::from(env::var_os("CARGO_MANIFEST_DIR").expect("cargo sets it"));
    let repository = package.parent().expect("the package is in the workspace");
    let out = PathBuf::from(env::var_os("OUT_DIR").expect("cargo sets it"));

    // The type check for another platform takes the components that this one has built.
    println!("cargo::rerun-if-env-changed={BUILT}");
    let target_dir =
        env::var_os(BUILT).map_or_else(|| compile_beside(&out, repository), PathBuf::from);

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
}

/// Beside `release`, not in OUT_DIR, so that clippy and a build share one compile. Returns that folder.
fn compile_beside(out: &Path, repository: &Path) -> PathBuf {
    let target = out
        .ancestors()
        .nth(4)
        .expect("OUT_DIR is in the target folder");
    let target_dir = target.join("components");
    compile_components(repository, &target_dir);
    target_dir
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
        "CARGO_INCREMENTAL",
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
