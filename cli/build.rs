fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    if std::env::var("CARGO_CFG_TARGET_ENV").is_ok_and(|libc| libc == "gnu") {
        // Relocating this binary takes longer than a verdict, and every hook starts it.
        println!("cargo::rustc-link-arg-bins=-no-pie");
    }
}
