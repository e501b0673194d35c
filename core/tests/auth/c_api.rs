//! Compiles and runs the C programs that use the verifier.

use crate::postgres::Server;
use std::io::{BufRead, BufReader, Write};
use std::path::Path;
use std::process::{Command, Stdio};

fn build(source: &str, folder: &Path) -> Command {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("..");
    let (program, libraries) =
        (folder.join("program"), std::env::current_exe().unwrap().with_file_name(""));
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
    let mut command = Command::new(program);
    // Cargo's search path may lead to a library from an older build.
    command.current_dir(folder).env_remove("LD_LIBRARY_PATH");
    command
}

fn run(source: &str, store: &str) -> String {
    let folder = tempfile::tempdir().unwrap();
    let output = build(source, folder.path()).arg(store).output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap()
}

fn locations() -> [String; 2] {
    let server = Server::shared();
    ["fleet.db".into(), server.url(&server.database())]
}

#[test]
fn the_example_verifier_accepts_one_chip_and_not_the_other() {
    for store in locations() {
        let printed = run("examples/verifier.c", &store);
        assert!(printed.contains("door: accepted\ndoor: bad-hello:"), "{printed}");
    }
}

#[test]
fn records_and_stores_work_from_c() {
    for store in locations() {
        assert_eq!(run("core/tests/auth/verifier_calls.c", &store), "done\n");
    }
}

/// Unlike a Rust program, a C program dies of a careless write to a closed socket.
#[test]
fn a_c_program_outlives_its_server_and_its_own_forks() {
    let (server, folder) = (Server::start(), tempfile::tempdir().unwrap());
    let database = server.database();
    let mut command = build("core/tests/auth/long_lived.c", folder.path());
    command.args([server.url(&database), server.socket_url(&database)]);
    let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
    let mut lines = BufReader::new(child.stdout.take().unwrap()).lines();
    for manner in ["fast", "kill"] {
        assert_eq!(lines.next().unwrap().unwrap(), "served");
        server.restart(manner, "");
        writeln!(child.stdin.as_mut().unwrap()).unwrap();
    }
    assert_eq!(lines.next().unwrap().unwrap(), "served");
    assert!(child.wait().unwrap().success());
}
