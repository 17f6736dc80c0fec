//! With glibc, links the binary at a fixed address, so that it starts sooner.

fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    if std::env::var("CARGO_CFG_TARGET_ENV").is_ok_and(|libc| libc == "gnu") {
        // Every hook starts this binary, and relocating it adds a fifth: see docs/benchmarks.md.
        println!("cargo::rustc-link-arg-bins=-no-pie");
    }
}
