//! Eight processes share one store, and are killed at random moments.
//!
//! Each worker appends what the store has acknowledged to a journal. A kill leaves that in the
//! system's cache, so the journal is a lower bound on what the store must hold.

use crate::{UNTHROTTLED, chip, hello};
use puflab::Progress;
use puflab::auth::Source;
use puflab::device::chip::Chip;
use puflab::random::seeded;
use puflab::store::Store;
use rand::RngExt;
use std::collections::{HashMap, HashSet};
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

const WORKERS: usize = 8;
const KILLS: usize = 200;
/// The shared chips' budgets. The first runs out early, and the last never.
const BUDGETS: [u64; 4] = [10, 40, 200, 10_000];

fn open(folder: &Path) -> Store {
    Store::open(folder.join("store").to_str().unwrap(), true).unwrap()
}

fn shared_chip(folder: &Path, index: usize) -> impl Chip + use<> {
    chip(&format!("seed={index},state={}", folder.join(index.to_string()).display()))
}

#[test]
#[ignore = "the crash test runs this in its own processes"]
fn worker() {
    let Some(folder) = std::env::var_os("PUFLAB_CRASH_FOLDER").map(PathBuf::from) else { return };
    let mut journal = std::fs::File::options().append(true).open(folder.join("journal")).unwrap();
    let mut note = |line: String| journal.write_all(format!("\n{line} .").as_bytes()).unwrap();
    let (store, start) = (open(&folder), Instant::now());
    while start.elapsed() < Duration::from_secs(60) {
        if rand::random_ratio(1, 20) {
            let id = format!("new-{}", rand::random::<u64>());
            store
                .enroll(&id, Source::Chip(&mut chip("")), "repeats=8", &Progress::default())
                .unwrap();
            note(format!("enrolled {id}"));
        }
        let index = rand::random_range(0..BUDGETS.len());
        let (id, mut chip) = (index.to_string(), shared_chip(&folder, index));
        if let Ok(request) = store.begin(&id, &hello(&mut chip)).unwrap() {
            let answer = hex::encode(chip.exchange(&request.message).unwrap());
            note(format!("sent {id} {} {answer}", request.attempt));
        }
        // Every worker submits everyone's recent answers, so each is submitted many times.
        let journal = std::fs::read_to_string(folder.join("journal")).unwrap();
        for line in journal.lines().rev().filter(|line| line.starts_with("sent")).take(3) {
            if let ["sent", id, attempt, answer, "."] = line.split(' ').collect::<Vec<_>>()[..]
                && store
                    .finish(id, attempt.parse().unwrap(), &hex::decode(answer).unwrap())
                    .unwrap()
                    .accepted
            {
                note(format!("accepted {id} {attempt}"));
            }
        }
    }
}

/// Kills its process when it is dropped.
struct Worker(Child);

impl Drop for Worker {
    fn drop(&mut self) {
        let _ = (self.0.kill(), self.0.wait());
    }
}

#[test]
fn kills_lose_nothing_and_spend_nothing_twice() {
    let folder = tempfile::tempdir().unwrap();
    let folder = folder.path();
    std::fs::write(folder.join("journal"), "").unwrap();
    for (index, budget) in BUDGETS.iter().enumerate() {
        let (options, mut chip) =
            (format!("budget={budget},{UNTHROTTLED}"), shared_chip(folder, index));
        open(folder)
            .enroll(&index.to_string(), Source::Chip(&mut chip), &options, &Progress::default())
            .unwrap();
    }
    let spawn = || {
        let mut command = Command::new(std::env::current_exe().unwrap());
        command
            .args(["--ignored", "--exact", "crashes::worker", "--nocapture"])
            .stdout(Stdio::null());
        Worker(command.env("PUFLAB_CRASH_FOLDER", folder).spawn().unwrap())
    };
    let journal = || std::fs::read_to_string(folder.join("journal")).unwrap();
    let mut workers: Vec<_> = (0..WORKERS).map(|_| spawn()).collect();
    let (mut rng, mut kills) = (seeded("test", 6, 0), 0);
    // On a busy machine it takes more kills for the workers to get enough done.
    while kills < KILLS || journal().matches("accepted").count() < 300 {
        std::thread::sleep(Duration::from_micros(rng.random_range(0..40_000)));
        let victim = &mut workers[rng.random_range(0..WORKERS)];
        assert_eq!(victim.0.try_wait().unwrap(), None, "a worker failed by itself");
        *victim = spawn();
        kills += 1;
        assert!(kills < 20 * KILLS, "the workers make no progress");
    }
    drop(workers);

    let chips = open(folder).list(None).unwrap();
    let chips: HashMap<_, _> = chips.into_iter().map(|chip| (chip.id, chip.summary)).collect();
    let (journal, mut seen, mut counts) = (journal(), HashSet::new(), HashMap::new());
    for line in journal.lines().filter(|line| line.ends_with('.')) {
        let words: Vec<_> = line.split(' ').take(3).collect();
        assert!(chips.contains_key(words[1]), "an enrollment was lost: {line}");
        *counts.entry(words[0]).or_insert(0) += 1;
        if words[0] != "enrolled" {
            assert!(
                words[2].parse::<u64>().unwrap() <= chips[words[1]].attempts,
                "uncounted: {line}"
            );
        }
        assert!(seen.insert(words), "it happened twice: {line}");
    }
    for (index, budget) in BUDGETS.into_iter().enumerate() {
        let chip = &chips[&index.to_string()];
        assert_eq!(chip.spent_bits * budget, chip.attempts * chip.budget_bits);
        assert!(chip.attempts <= budget);
    }
    assert_eq!(chips["0"].authentications_left, Some(0));
    let check = rusqlite::Connection::open(folder.join("store")).unwrap();
    assert_eq!(
        check.query_row("PRAGMA integrity_check", [], |row| row.get(0)),
        Ok("ok".to_string())
    );
    println!("{kills} kills; {counts:?}");
}
