//! Long runs of ChaCha8, sixteen blocks at a time. The challenges are the verifier's largest cost,
//! and the libraries work on only four blocks at once.

use fearless_simd::{Level, dispatch, prelude::*, u32x16};

const LANES: usize = 16;
/// The 64-bit words in one batch of blocks.
const BATCH: usize = 8 * LANES;

/// The first `count` words from the block function of RFC 8439 with 8 rounds. `start` is the
/// state after the constants: the key, the first counter and the nonce.
pub fn words(level: Level, start: &[u8; 48], count: usize) -> Vec<u64> {
    let bytes = b"expand 32-byte k".as_chunks().0.iter().chain(start.as_chunks().0);
    let mut state = [0; 16];
    state.iter_mut().zip(bytes).for_each(|(word, &bytes)| *word = u32::from_le_bytes(bytes));
    let mut words = vec![0; count.next_multiple_of(BATCH)];
    dispatch!(level, simd => fill(simd, state, &mut words));
    words.truncate(count);
    words
}

#[inline(always)]
fn quarter_round<S: Simd>(x: &mut [u32x16<S>; 16], [a, b, c, d]: [usize; 4]) {
    for (sum, term, mixed, turn) in [(a, b, d, 16u32), (c, d, b, 12), (a, b, d, 8), (c, d, b, 7)] {
        x[sum] += x[term];
        let word = x[mixed] ^ x[sum];
        x[mixed] = (word << turn) | (word >> (32 - turn));
    }
}

#[inline(always)]
fn fill<S: Simd>(simd: S, state: [u32; 16], words: &mut [u64]) {
    let mut start = state.map(|word| u32x16::splat(simd, word));
    start[12] += u32x16::from_fn(simd, |lane| lane as u32);
    for batch in words.as_chunks_mut::<BATCH>().0 {
        let mut x = start;
        for _ in 0..4 {
            quarter_round(&mut x, [0, 4, 8, 12]);
            quarter_round(&mut x, [1, 5, 9, 13]);
            quarter_round(&mut x, [2, 6, 10, 14]);
            quarter_round(&mut x, [3, 7, 11, 15]);
            quarter_round(&mut x, [0, 5, 10, 15]);
            quarter_round(&mut x, [1, 6, 11, 12]);
            quarter_round(&mut x, [2, 7, 8, 13]);
            quarter_round(&mut x, [3, 4, 9, 14]);
        }
        for (word, start) in x.iter_mut().zip(start) {
            *word += start;
        }
        // Four perfect shuffles transpose, from a block in each lane to a block in each vector.
        for _ in 0..4 {
            let before = x;
            for index in 0..8 {
                (x[2 * index], x[2 * index + 1]) = before[index].interleave(before[index + 8]);
            }
        }
        for (out, block) in batch.as_chunks_mut::<8>().0.iter_mut().zip(x) {
            for (out, &[low, high]) in out.iter_mut().zip(block.as_slice().as_chunks().0) {
                *out = u64::from(high) << 32 | u64::from(low);
            }
        }
        start[12] += LANES as u32;
    }
}
