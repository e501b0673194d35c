//! The commands that work on simulators, on a board.

use crate::{Board, Folder};
use puflab::crp::Responses;

#[test]
fn a_board_is_enrolled_locked_and_authenticated_and_another_is_rejected() {
    let folder = Folder::new();
    let on = |command, board: &Board| format!("{command} {} --store fleet.db --id a", board.device);
    let board = Board::start(&folder, "seed=1 state=a.flash faults=0.01");
    let enrolled = folder.run(0, &on("enroll", &board));
    // The model's 300, less the counter's rounding.
    assert!((250.0..310.0).contains(&enrolled["snr"].as_f64().unwrap()), "{enrolled}");
    assert_eq!(enrolled["locked"], true);
    assert_eq!(folder.run(0, &on("auth", &board))["accepted"], true);

    drop(board);
    let board = Board::start(&folder, "seed=1 state=a.flash");
    folder.fails(1, &format!("capture {},puf=loop --crps 9 -o raw.csv", board.device), "locked");
    assert_eq!(folder.run(0, &on("auth", &board))["accepted"], true);

    // With a copy of the flash, only the silicon differs.
    std::fs::copy(folder.path("a.flash"), folder.path("b.flash")).unwrap();
    for other in ["seed=2", "seed=2 state=b.flash"] {
        let other = Board::start(&folder, other);
        assert_eq!(folder.run(1, &on("auth", &other))["accepted"], false);
    }
}

#[test]
fn the_open_interface_is_served_from_raw_counts() {
    let folder = Folder::new();
    let [board, other] = ["seed=3", "seed=4"].map(|seed| Board::start(&folder, seed));
    let store = "--store fleet.db --id a";
    folder.run(0, &format!("enroll {},profile=paper {store} --open --repeats 4", board.device));
    assert_eq!(folder.run(0, &format!("auth {} {store}", board.device))["accepted"], true);
    assert_eq!(folder.run(1, &format!("auth {} {store}", other.device))["accepted"], false);
}

#[test]
fn an_arbiter_on_a_board_is_captured_and_cloned() {
    let folder = Folder::new();
    let board = Board::start(&folder, "seed=5");
    folder.run(0, &format!("capture {} --crps 6000 --seed 1 -o run.npz", board.device));
    let attack = folder.run(0, "attack run.npz --seed 1 --threads 1");
    assert_eq!(attack["targets"][0]["verdict"], "broken", "{attack}");
}

#[test]
fn quantized_bits_are_those_of_the_raw_counts() {
    let folder = Folder::new();
    let board = Board::start(&folder, "jitter=0");
    for (puf, name) in [("puf=loop --crps 600", "raw"), ("q=4,fold=3,spread=40 --crps 200", "bits")]
    {
        folder.run(0, &format!("capture {},{puf} --seed 1 -o {name}.crp", board.device));
    }
    let (_, Responses::Real(counts)) = folder.crps("raw.crp").into_parts() else { panic!() };
    // The quartiles of a normal are 0.674 deviations from its mean.
    let crossings = |&count: &f64| [-27.0, 0.0, 26.0].iter().filter(|&&edge| count > edge).count();
    let bits = counts.chunks(3).map(|part| part.iter().map(crossings).sum::<usize>() as u8 % 2);
    assert_eq!(folder.crps("bits.crp").bits().unwrap(), bits.collect::<Vec<_>>());
}

#[test]
fn the_xor_output_is_the_xor_of_the_raw_ones() {
    let folder = Folder::new();
    let board = Board::start(&folder, "jitter=0");
    for (puf, name) in [("k=8", "raw.crp"), ("puf=xor,k=3,chain=2", "xor.crp")] {
        folder.run(0, &format!("capture {},{puf} --crps 500 --seed 1 -o {name}", board.device));
    }
    let (raw, xor) = (folder.crps("raw.crp"), folder.crps("xor.crp"));
    let expected: Vec<_> = raw.bits().unwrap().chunks(8).map(|c| c[2] ^ c[3] ^ c[4]).collect();
    assert_eq!(xor.bits().unwrap(), expected);
    assert!((200..300).contains(&expected.iter().filter(|&&bit| bit == 1).count()));
}
