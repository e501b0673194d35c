//! Follows `docs/own-attack.md`: copies the template, builds it, and loads it.

use super::{Data, clone_with, lab, xor};
use puflab_base::FeatureMap;
use std::env::consts::{DLL_PREFIX, DLL_SUFFIX};
use std::path::Path;
use std::process::Command;

#[test]
fn the_template_builds_outside_the_workspace_and_clones_an_arbiter_puf() {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).parent().unwrap();
    let (template, copy) = (root.join("examples/attack-template"), tempfile::tempdir().unwrap());
    let manifest = std::fs::read_to_string(template.join("Cargo.toml")).unwrap();
    let manifest = manifest.replace("../..", root.to_str().unwrap());
    std::fs::write(copy.path().join("Cargo.toml"), manifest).unwrap();
    std::fs::create_dir(copy.path().join("src")).unwrap();
    std::fs::copy(template.join("src/lib.rs"), copy.path().join("src/lib.rs")).unwrap();
    // The workspace's versions are already downloaded, and an unoptimised build is the quickest.
    std::fs::copy(root.join("Cargo.lock"), copy.path().join("Cargo.lock")).unwrap();
    let target = Path::new(env!("CARGO_TARGET_TMPDIR")).join("attack-template");
    let built = Command::new(env!("CARGO"))
        .args(["build", "--offline", "--config", "profile.dev.debug=false", "--target-dir"])
        .arg(&target)
        .env("CARGO_INCREMENTAL", "0")
        .current_dir(copy.path())
        .output()
        .unwrap();
    assert!(built.status.success(), "{}", String::from_utf8_lossy(&built.stderr));

    let lab = lab(&[target.join(format!("debug/{DLL_PREFIX}perceptron{DLL_SUFFIX}"))]);
    let data = Data::simulate((64, 5000, FeatureMap::Parity), (1, 0.0, 1), &[&xor]);
    assert!(clone_with(&lab, "perceptron:features=parity", &data) > 0.97);
}
