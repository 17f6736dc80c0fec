//! From a project, or a .wasm file, to a component.

use std::ffi::{OsStr, OsString};
use std::io::ErrorKind;
use std::iter::once;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::{env, fs};

use anyhow::{Context, Result, bail, ensure};
use serde_json::Value;
use sys::{files, progress};
use wit_component::ComponentEncoder;

use crate::template;
use crate::template::Language;

const TARGET: &str = "wasm32-unknown-unknown";
/// A rule in Python is about 18 MiB.
const LIMIT_MIB: u64 = 64;
const RULE_SHELL: &[u8] = include_bytes!("../assets/rule_shell.py");
const MAGIC: &[u8] = b"\0asm";
const CORE_MODULE: &[u8] = b"\0asm\x01\0\0\0";

/// The bytes of the component that a `.wasm` file has, or that a Rust or Python project compiles to.
pub fn component_of(source: &Path) -> Result<Vec<u8>> {
    if !source.is_dir() {
        read_component(source)
    } else if source.join("Cargo.toml").exists() {
        read_component(&compile_rust(source)?)
    } else if source.join("app.py").exists() {
        compile_python(source)
    } else {
        bail!(
            "it has no Cargo.toml or app.py: start a project with `loop-pack rule new DIR` or `loop-pack extension new DIR`"
        )
    }
}

/// A core module, as a compiler leaves it, is made into a component.
fn read_component(path: &Path) -> Result<Vec<u8>> {
    let found = fs::metadata(path)?;
    ensure!(found.is_file(), "it is neither a file nor a folder");
    ensure!(
        found.len() <= LIMIT_MIB << 20,
        "it is larger than {LIMIT_MIB} MiB"
    );
    let wasm = files::read(path)?;
    ensure!(
        wasm.starts_with(MAGIC),
        "it is not WebAssembly: name a project's folder or a .wasm file"
    );
    if !wasm.starts_with(CORE_MODULE) {
        return Ok(wasm);
    }
    let encoded = ComponentEncoder::default()
        .module(&wasm)
        .and_then(|mut encoder| encoder.encode());
    encoded.context("it is not a module for a world of loop:pack, which has no WASI")
}

/// Returns the module's path, which only cargo knows: the target folder can be anywhere.
fn compile_rust(project: &Path) -> Result<PathBuf> {
    let search_path = path_with_target(project);
    let mut cargo = Command::new("cargo");
    cargo.envs(search_path.iter().map(|path| ("PATH", path)));
    cargo.args(["build", "--release", "--target", TARGET]);
    cargo.arg("--message-format=json-render-diagnostics");
    let messages = run(cargo.current_dir(project), "install Rust 1.95 or later")?;
    let Some(messages) = messages else {
        ensure!(
            search_path.is_some(),
            "Rust has no {TARGET} target here: run `rustup target add {TARGET}`"
        );
        bail!("it does not compile");
    };
    let manifest = project.join("Cargo.toml").canonicalize()?;
    let module = messages.lines().find_map(|line| {
        let message: Value = serde_json::from_str(line).ok()?;
        let package = fs::canonicalize(message["manifest_path"].as_str()?).ok()?;
        let mut built = message["filenames"].as_array()?.iter();
        let module = built.find_map(|file| file.as_str().filter(|it| it.ends_with(".wasm")))?;
        (package == manifest).then(|| PathBuf::from(module))
    });
    module.context(r#"it builds no .wasm file: its Cargo.toml needs [lib] crate-type = ["cdylib"]"#)
}

/// A PATH whose Rust has the target: the user's own, else one that starts with what `./x` fetched.
fn path_with_target(project: &Path) -> Option<OsString> {
    let own = env::var_os("PATH").unwrap_or_default();
    if has_target(project, &own) {
        return Some(own);
    }
    let fetched = files::list(&users_cache()?).ok()?;
    fetched.iter().rev().find_map(|tools| {
        let folders = once(tools.join("bin")).chain(env::split_paths(&own));
        env::join_paths(folders)
            .ok()
            .filter(|path| has_target(project, path))
    })
}

fn has_target(project: &Path, search_path: &OsStr) -> bool {
    let mut rustc = Command::new("rustc");
    rustc.env("PATH", search_path);
    rustc.args(["--print", "target-libdir", "--target", TARGET]);
    let printed = rustc.current_dir(project).output();
    printed.is_ok_and(|it| Path::new(String::from_utf8_lossy(&it.stdout).trim()).is_dir())
}

/// Has the last build of a project in Python and its native code, which take a minute to make.
pub fn kept_builds(project: &Path) -> Option<PathBuf> {
    let place = project.canonicalize().ok()?;
    let key = sys::sha256_hex(place.as_os_str().as_encoded_bytes());
    let kept = users_cache()?.join("python").join(&key[..16]);
    project.join("app.py").exists().then_some(kept)
}

fn users_cache() -> Option<PathBuf> {
    let named = env::var_os("XDG_CACHE_HOME").filter(|folder| !folder.is_empty());
    let usual = || Some(env::home_dir()?.join(".cache"));
    Some(named.map(PathBuf::from).or_else(usual)?.join("loop-pack"))
}

fn compile_python(project: &Path) -> Result<Vec<u8>> {
    let mut sources = [env!("CARGO_PKG_VERSION").as_bytes(), RULE_SHELL].concat();
    let is_own = |entry: &walkdir::DirEntry| {
        entry.depth() == 0
            || !entry.file_name().as_encoded_bytes().starts_with(b".")
                && entry.file_name() != "__pycache__"
    };
    let tree = walkdir::WalkDir::new(project).follow_links(true);
    for entry in tree.sort_by_file_name().into_iter().filter_entry(is_own) {
        let path = entry?.into_path();
        if path.is_file() && path.extension().is_none_or(|kind| kind != "jsonl") {
            let file = path.strip_prefix(project)?.display();
            sources.extend(format!("{file} {}", sys::sha256_hex(&files::read(&path)?)).bytes());
        }
    }
    let kept = kept_builds(project).context("cannot find your home folder: set HOME")?;
    let component = kept.join(format!("{}.wasm", sys::sha256_hex(&sources)));
    if component.exists() {
        return read_component(&component);
    }
    let scratch = tempfile::tempdir().context("cannot make a temporary folder")?;
    template::write_sdk(scratch.path(), Language::Python)?;
    let [wit, shell, output] = ["sdk/wit", "shell", "out"].map(|name| scratch.path().join(name));
    files::create(&shell.join("rule_shell.py"), RULE_SHELL, files::DATA)?;
    let mut tool = Command::new("componentize-py");
    tool.args(["--quiet", "--world", "rule", "--wit-path"]);
    tool.arg(wit)
        .args(["componentize", "rule_shell", "--stub-wasi"]);
    tool.args(["--python-path", ".", "--python-path"])
        .arg(shell);
    tool.arg("--output").arg(&output).current_dir(project);
    let remedy = "run `pip install 'componentize-py==0.25.*'`";
    progress::step("Running componentize-py", || run(&mut tool, remedy))?
        .context("it does not compile")?;
    let built = read_component(&output)?;
    // If it cannot be kept, it is only built again.
    let _ = files::remove(&kept).and_then(|()| files::write(&component, &built, files::DATA));
    Ok(built)
}

/// Returns the tool's stdout if it succeeded. Its complaints go straight to the user.
fn run(tool: &mut Command, remedy: &str) -> Result<Option<String>> {
    let program = tool.get_program().display().to_string();
    let output = match tool.stdin(Stdio::null()).stderr(Stdio::inherit()).output() {
        Err(error) if error.kind() == ErrorKind::NotFound => {
            bail!("{program} is not on PATH: {remedy}")
        }
        output => output.with_context(|| format!("cannot start {program}"))?,
    };
    let stdout = String::from_utf8_lossy(&output.stdout);
    Ok(output.status.success().then(|| stdout.into()))
}
