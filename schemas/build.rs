fn main() {
    // Cargo cannot see that `include_dir!` reads this folder.
    println!("cargo::rerun-if-changed=bundled");
}
