//! Generates the host's bindings for the WIT package.
//!
//! This is what `wasmtime::component::bindgen!` does. The macro cannot be used, because it writes
//! the package's namespace into paths without escaping it, and `loop` is a Rust keyword.

use std::path::Path;
use std::{env, fs};

use wasmtime_wit_bindgen::{FunctionFilter, FunctionFlags, Opts};

const WORLD: &str = "
    package shim:host;
    world shim {
        include loop:pack/extension@1.2.0;
        export loop:pack/judge@1.0.0;
    }
";

/// The store keeps these as JSON. Released WIT types never change, so neither does that format.
const STORED_TYPES: [&str; 6] = [
    "struct Process ",
    "struct OutputAlert ",
    "struct ProcessEnd ",
    "enum Exit{",
    "struct MatchedOutput ",
    "struct ToolResult ",
];

fn main() -> Result<(), Box<dyn std::error::Error>> {
    println!("cargo::rerun-if-changed=../wit");
    let mut resolve = wit_parser::Resolve::new();
    resolve.push_dir("../wit")?;
    resolve.push_dir("../wit/1.1.0")?;
    resolve.push_dir("../wit/1.2.0")?;
    let package = resolve.push_str("shim.wit", WORLD)?;
    let world = resolve.select_world(&[package], None)?;

    let mut options = Opts {
        additional_derive_attributes: vec!["PartialEq".into()],
        ..Opts::default()
    };
    options
        .imports
        .push(FunctionFilter::Default, FunctionFlags::TRAPPABLE);
    let mut code = options
        .generate(&mut resolve, world)?
        .replace("mod loop ", "mod r#loop ")
        .replace("loop::", "r#loop::");
    for name in STORED_TYPES {
        code = code.replace(
            &format!("pub {name}"),
            &format!("#[derive(serde::Serialize, serde::Deserialize)] pub {name}"),
        );
    }
    Ok(fs::write(
        Path::new(&env::var("OUT_DIR")?).join("wit.rs"),
        code,
    )?)
}
