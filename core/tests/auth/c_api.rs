//! Compiles and runs the C programs that use the verifier.

use std::path::Path;
use std::process::Command;

fn run(source: &str) -> String {
    let (root, folder) =
        (Path::new(env!("CARGO_MANIFEST_DIR")).join(".."), tempfile::tempdir().unwrap());
    let (program, libraries) =
        (folder.path().join("program"), std::env::current_exe().unwrap().with_file_name(""));
    let mut compiler = Command::new("cc");
    compiler
        .args(["-std=c99", "-Wall", "-Wextra", "-Werror", "-Iinclude", source, "-o"])
        .arg(&program);
    compiler
        .arg("-L")
        .arg(&libraries)
        .arg("-lpuflab")
        .arg(format!("-Wl,-rpath,{}", libraries.display()));
    assert!(compiler.current_dir(root).status().unwrap().success());
    let output = Command::new(program).arg("fleet.db").current_dir(&folder).output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap()
}

#[test]
fn the_example_verifier_accepts_one_chip_and_not_the_other() {
    let printed = run("examples/verifier.c");
    assert!(printed.contains("door: accepted\ndoor: bad-hello:"), "{printed}");
}

#[test]
fn records_and_stores_work_from_c() {
    assert_eq!(run("core/tests/auth/verifier_calls.c"), "done\n");
}
