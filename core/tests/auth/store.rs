//! The store's promises. Everything but the file tests goes through [`Fleet::store`], so that
//! another backend can take them.

use crate::{chip, enroll, hello, message};
use puflab::auth::{Denial, Record, Source};
use puflab::device::chip::{Chip, LockState};
use puflab::device::loop_chip::LoopChip;
use puflab::enroll::measure;
use puflab::store::{Backend, Enrolled, Store, Work};
use puflab::{Progress, Result};
use std::path::{Path, PathBuf};

struct Fleet(tempfile::TempDir);

impl Fleet {
    fn new() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    fn store(&self, name: &str) -> Store {
        Store::open(self.path(name).to_str().unwrap(), true).unwrap()
    }
}

fn try_add(store: &Store, id: &str, chip: &mut LoopChip, options: &str) -> Result<Enrolled> {
    store.enroll(id, Source::Chip(chip), options, &Progress::default())
}

fn add(store: &Store, id: &str, device: &str) -> LoopChip {
    let mut chip = chip(device);
    assert!(try_add(store, id, &mut chip, "").unwrap().locked);
    chip
}

fn spent(store: &Store, id: &str) -> u64 {
    store.list(Some(id)).unwrap()[0].summary.spent_bits
}

#[test]
fn a_chip_lives_through_reopening_and_is_logged() {
    let (fleet, id) = (Fleet::new(), "'; DROP TABLE chips; -- é");
    let mut chip = add(&fleet.store("a"), id, "");
    let store = fleet.store("a");
    assert!(store.authenticate(id, &mut chip).unwrap().accepted);
    assert_eq!(store.authenticate("other", &mut chip).unwrap().reason, Some("unknown-chip"));
    let request = store.begin(id, &hello(&mut chip)).unwrap().unwrap();
    store.revoke(id).unwrap();
    let answer = chip.exchange(&request.message).unwrap();
    assert_eq!(store.finish(id, request.attempt, &answer).unwrap().reason, Some("revoked"));
    assert!((0..50).all(|_| store.authenticate(id, &mut chip).unwrap().reason == Some("revoked")));
    let events: Vec<_> = store.log(Some(id), 99).unwrap().into_iter().map(|e| e.event).collect();
    assert_eq!(
        events,
        ["enrolled", "requested", "accepted", "requested", "revoked", "rejected", "refused"]
    );
    assert!(message(try_add(&store, "a\nb", &mut chip, "")).contains("control character"));
}

#[test]
fn a_nonce_is_never_forgotten() {
    let fleet = Fleet::new();
    let (store, copy) = (fleet.store("a"), fleet.store("b"));
    let mut chip = add(&store, "x", "");
    let first = hello(&mut chip);
    store.begin("x", &first).unwrap().unwrap();
    assert!((0..20).all(|_| store.authenticate("x", &mut chip).unwrap().accepted));
    store.export(&fleet.path("export")).unwrap();
    copy.import(&fleet.path("export"), false).unwrap();
    for store in [store, copy] {
        assert_eq!(store.begin("x", &first).unwrap().unwrap_err(), Denial::RepeatedNonce);
    }
}

#[test]
fn enrolling_again_keeps_counts_and_revocation() {
    let (fleet, mut second) = (Fleet::new(), chip("seed=2"));
    let store = fleet.store("a");
    let mut first = add(&store, "x", "");
    let request = store.begin("x", &hello(&mut first)).unwrap().unwrap();
    let before = spent(&store, "x");
    assert!(message(try_add(&store, "x", &mut second, "")).contains("already enrolled"));
    assert_eq!(second.status().unwrap().lock, LockState::Unlocked);
    try_add(&store, "x", &mut second, "replace=true").unwrap();
    assert_eq!(spent(&store, "x"), before);
    let stale = store.finish("x", request.attempt, &first.exchange(&request.message).unwrap());
    assert_eq!(stale.unwrap().reason, Some("not-pending"));
    assert!(store.authenticate("x", &mut second).unwrap().accepted);
    store.revoke("x").unwrap();
    assert!(message(try_add(&store, "x", &mut chip("seed=3"), "replace=true")).contains("revoked"));

    // One open authentication spends more than a whole budget, whatever profile comes next.
    let mut open = chip("seed=4");
    try_add(&store, "y", &mut open, "open=true,profile=paper").unwrap();
    assert!(store.authenticate("y", &mut open).unwrap().accepted);
    assert!(
        message(try_add(&store, "y", &mut open, "replace=true")).contains("could never be used")
    );
}

#[test]
fn a_testers_file_is_enrolled_first_and_the_right_chip_locked_later() {
    let (fleet, progress) = (Fleet::new(), Progress::default());
    let (store, mut right) = (fleet.store("a"), chip(""));
    let file = measure(&mut right, 16, 1, &progress).unwrap();
    let enroll = |options| store.enroll("x", Source::Measurements(&file), options, &progress);
    assert!(!enroll("").unwrap().locked);
    assert_eq!(store.authenticate("x", &mut right).unwrap().reason, Some("not-locked"));
    assert!(
        message(store.lock("x", &mut chip("seed=2,sibling=1,shared=0.9")))
            .contains("does not match")
    );
    enroll("replace=true").unwrap();
    store.lock("x", &mut right).unwrap();
    assert!(message(enroll("replace=true")).contains("have been issued"));
    assert!(store.authenticate("x", &mut right).unwrap().accepted);
}

#[test]
fn a_chip_is_not_locked_to_a_model_that_would_reject_it() {
    let (fleet, progress) = (Fleet::new(), Progress::default());
    let (store, file) = (fleet.store("a"), measure(&mut chip(""), 64, 1, &progress).unwrap());
    store.enroll("x", Source::Measurements(&file), "", &progress).unwrap();
    for mut unlike in ["offset=100", "noise_gain=1.5", "gain=0.85"].map(chip) {
        assert!(message(store.lock("x", &mut unlike)).contains("does not match"));
        assert_eq!(unlike.status().unwrap().lock, LockState::Unlocked);
    }
    for mut drifted in ["gain=0.95,noise_gain=1.2", "gain=1.05,noise_gain=1.2"].map(chip) {
        store.lock("x", &mut drifted).unwrap();
        assert!(store.authenticate("x", &mut drifted).unwrap().accepted);
    }
}

#[test]
fn an_old_backup_never_replaces_the_record_that_a_chip_is_locked_to() {
    let (fleet, progress) = (Fleet::new(), Progress::default());
    let (store, file) = (fleet.store("a"), measure(&mut chip(""), 16, 1, &progress).unwrap());
    store.enroll("x", Source::Measurements(&file), "", &progress).unwrap();
    store.export(&fleet.path("unissued")).unwrap();
    store.issue_lock("x").unwrap();
    store.export(&fleet.path("issued")).unwrap();
    let mut genuine = chip("");
    try_add(&store, "x", &mut genuine, "replace=true").unwrap();
    for (backup, replace) in [("unissued", true), ("unissued", false), ("issued", true)] {
        store.import(&fleet.path(backup), replace).unwrap();
        assert!(store.authenticate("x", &mut genuine).unwrap().accepted);
    }
    // The other way round, the record in use does win.
    let restored = fleet.store("b");
    store.export(&fleet.path("current")).unwrap();
    for backup in ["issued", "current"] {
        restored.import(&fleet.path(backup), true).unwrap();
    }
    assert!(restored.authenticate("x", &mut genuine).unwrap().accepted);
}

#[test]
fn another_id_gives_no_second_budget_and_lifts_no_revocation() {
    let fleet = Fleet::new();
    let (store, copy, file) = (fleet.store("a"), fleet.store("b"), fleet.path("export"));
    try_add(&store, "x", &mut chip(""), "open=true").unwrap();
    store.revoke("x").unwrap();
    store.export(&file).unwrap();
    copy.import(&file, false).unwrap();
    let text = std::fs::read_to_string(&file).unwrap();
    std::fs::write(&file, text.replace(r#""id":"x""#, r#""id":"y""#)).unwrap();
    for store in [store, copy] {
        assert!(message(store.import(&file, true)).contains("enrolled as 'x'"));
        for (mut same, options) in [(chip(""), "open=true"), (chip("gain=1.2"), "")] {
            assert!(message(try_add(&store, "y", &mut same, options)).contains("revoked as 'x'"));
            assert_eq!(same.status().unwrap().lock, LockState::Unlocked);
        }
        add(&store, "sibling", "seed=2,sibling=1,shared=0.9");
        assert_eq!(store.list(None).unwrap().len(), 2);
    }
}

#[test]
fn a_chip_stays_unlocked_when_its_model_cannot_be_stored() {
    struct Full(Store);
    impl Backend for Full {
        fn write(&self, _: Work) -> Result<()> {
            Err(puflab::error!(Store, "the disk is full"))
        }
        fn read(&self, work: Work) -> Result<()> {
            self.0.backend().read(work)
        }
    }
    let (fleet, mut chip) = (Fleet::new(), chip(""));
    let store = Store::with_backend(Box::new(Full(fleet.store("a"))));
    assert_eq!(message(try_add(&store, "x", &mut chip, "")), "the disk is full");
    assert_eq!(chip.status().unwrap().lock, LockState::Unlocked);
}

#[test]
fn import_never_lowers_a_count_or_lifts_a_revocation() {
    let fleet = Fleet::new();
    let (store, other, old) = (fleet.store("a"), fleet.store("b"), fleet.path("old"));
    let (mut x, _) = (add(&store, "x", ""), add(&store, "y", "seed=2"));
    let request = store.begin("x", &hello(&mut x)).unwrap().unwrap();
    let answer = x.exchange(&request.message).unwrap();
    assert_eq!(store.export(&old), Ok(2));
    assert!(message(store.export(&old)).contains("already exists"));
    assert!(store.finish("x", request.attempt, &answer).unwrap().accepted);
    store.authenticate("x", &mut x).unwrap();
    store.revoke("y").unwrap();
    let before = spent(&store, "x");
    assert_eq!(store.import(&old, true), Ok(2));
    assert!(spent(&store, "x") == before && store.list(Some("y")).unwrap()[0].summary.revoked);

    add(&other, "y", "seed=9");
    other.revoke("y").unwrap();
    assert!(message(other.import(&old, false)).contains("line 3: 'y' has another enrollment"));
    assert_eq!(other.list(None).unwrap().len(), 1);
    other.import(&old, true).unwrap();
    assert!(other.list(Some("y")).unwrap()[0].summary.revoked);
    for store in [store, other] {
        assert_eq!(
            store.finish("x", request.attempt, &answer).unwrap().reason,
            Some("not-pending")
        );
        assert!(store.authenticate("x", &mut x).unwrap().accepted);
    }
}

#[test]
fn a_damaged_export_changes_nothing_and_shows_no_secret() {
    let fleet = Fleet::new();
    let (store, other, file) = (fleet.store("a"), fleet.store("b"), fleet.path("export"));
    add(&store, "x", "");
    store.export(&file).unwrap();
    let text = std::fs::read_to_string(&file).unwrap();
    let lines: Vec<_> = text.lines().collect();
    let damaged = [
        text[..500].into(),
        lines[..2].join("\n"),
        [lines[0], lines[2]].join("\n"),
        text.replacen("0000", "0001", 1),
        text.replace("nonces", "other"),
        text.repeat(2),
        String::new(),
    ];
    for damaged in damaged {
        std::fs::write(&file, damaged).unwrap();
        let message = message(other.import(&file, false));
        assert!(
            message.contains(", line ") && message.len() < file.as_os_str().len() + 80,
            "{message}"
        );
        assert!(other.list(None).unwrap().is_empty());
    }
    std::fs::write(&file, format!("\u{feff}{}\r\n", text.replace('\n', "\r\n"))).unwrap();
    assert_eq!(other.import(&file, false), Ok(1));
}

#[test]
fn racing_threads_accept_an_answer_once_and_stop_at_the_budget() {
    let fleet = Fleet::new();
    let (store, mut genuine) = (fleet.store("a"), chip(""));
    try_add(&store, "x", &mut genuine, "budget=21,failure_interval=0").unwrap();
    let race = |work: &(dyn Fn(usize) -> bool + Sync)| {
        std::thread::scope(|scope| {
            let threads: Vec<_> = (0..32).map(|index| scope.spawn(move || work(index))).collect();
            threads.into_iter().map(|thread| usize::from(thread.join().unwrap())).sum::<usize>()
        })
    };
    let request = store.begin("x", &hello(&mut genuine)).unwrap().unwrap();
    let answer = genuine.exchange(&request.message).unwrap();
    assert_eq!(race(&|_| store.finish("x", request.attempt, &answer).unwrap().accepted), 1);
    let hellos: Vec<_> = (0..32).map(|_| hello(&mut genuine)).collect();
    assert_eq!(race(&|index| store.begin("x", &hellos[index]).unwrap().is_ok()), 20);
}

#[cfg(unix)]
#[test]
fn every_file_is_owner_only() {
    use std::os::unix::fs::PermissionsExt;
    let fleet = Fleet::new();
    std::fs::write(fleet.path("made-empty"), "").unwrap();
    let stores = ["a", "made-empty"].map(|name| fleet.store(name));
    add(&stores[0], "x", &format!("state={}", fleet.path("chip.json").display()));
    add(&stores[1], "x", "");
    stores[0].export(&fleet.path("export")).unwrap();
    let files = std::fs::read_dir(fleet.0.path()).unwrap().map(Result::unwrap);
    let modes: Vec<_> =
        files.map(|file| file.metadata().unwrap().permissions().mode() & 0o777).collect();
    assert_eq!(modes, [0o600; 8]);
}

#[test]
fn other_files_are_left_alone() {
    let fleet = Fleet::new();
    let refusal = |name, create| message(Store::open(fleet.path(name).to_str().unwrap(), create));
    assert!(refusal("missing", false).contains("no store here") && !fleet.path("missing").exists());
    std::fs::write(fleet.path("notes"), "not a database").unwrap();
    assert!(refusal("notes", true).contains("not a database"));
    assert_eq!(std::fs::read(fleet.path("notes")).unwrap(), b"not a database");
    let sql = |name, text| {
        rusqlite::Connection::open(fleet.path(name)).unwrap().execute_batch(text).unwrap()
    };
    sql("foreign", "CREATE TABLE t (x)");
    assert!(refusal("foreign", true).contains("not a puflab store"));
    drop(fleet.store("newer"));
    sql("newer", "PRAGMA user_version = 2");
    assert!(refusal("newer", true).contains("format 2"));
}

#[test]
fn a_damaged_record_is_never_read() {
    let bytes = enroll("", "").0.encode();
    assert_eq!(Record::decode(&bytes).unwrap().encode(), bytes);
    for at in 0..bytes.len() {
        let mut damaged = bytes.clone();
        damaged[at] ^= 0x10;
        assert!(Record::decode(&damaged).is_err() && Record::decode(&bytes[..at]).is_err());
    }
}

/// The fixtures hold `loop:seed=7` as "fixture", authenticated once.
#[test]
fn files_of_the_first_format_still_work() {
    let (fleet, fixtures) =
        (Fleet::new(), Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/fixtures"));
    for name in ["store-1.sqlite", "chip-1.json"] {
        std::fs::copy(fixtures.join(name), fleet.path(name)).unwrap();
    }
    let imported = fleet.store("imported");
    imported.import(&fixtures.join("export-1.jsonl"), false).unwrap();
    let mut chip = chip(&format!("seed=7,state={}", fleet.path("chip-1.json").display()));
    for store in [fleet.store("store-1.sqlite"), imported] {
        assert!(store.authenticate("fixture", &mut chip).unwrap().accepted);
        assert_eq!(store.list(None).unwrap()[0].summary.attempts, 2);
    }
}
