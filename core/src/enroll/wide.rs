//! A model's predictions for sixteen challenges at a time. It pays only with AVX-512, where a
//! table of sixteen partial sums fits one register and a look-up is one instruction.

use fearless_simd::{Level, dispatch, f32x16, prelude::*, u32x16};

/// Predicts one-word challenges, or gives `None` where `LinearForm` is the better way.
pub fn predict(level: Level, weights: &[f64], offset: f64, words: &[u64]) -> Option<Vec<f32>> {
    #[cfg(target_arch = "x86_64")]
    let wide = level.as_avx512().is_some();
    #[cfg(not(target_arch = "x86_64"))]
    let wide = false;
    (wide && weights.len() <= 64).then(|| {
        let mut tables = [[0.0; 16]; 16];
        tables[0] = [offset as f32; 16];
        for (table, weights) in tables.iter_mut().zip(weights.chunks(4)) {
            for (bit, &weight) in weights.iter().enumerate() {
                for (nibble, sum) in table.iter_mut().enumerate() {
                    *sum += weight as f32 * (1.0 - 2.0 * (nibble >> bit & 1) as f32);
                }
            }
        }
        let (whole, rest) = words.as_chunks();
        let mut last = [0; 16];
        last[..rest.len()].copy_from_slice(rest);
        let mut sums = Vec::with_capacity(words.len() + 16);
        dispatch!(level, simd => {
            for batch in whole.iter().chain([&last]) {
                sums.extend_from_slice(sum(simd, &tables, batch).as_slice());
            }
        });
        sums.truncate(words.len());
        sums
    })
}

#[inline(always)]
fn sum<S: Simd>(simd: S, tables: &[[f32; 16]; 16], batch: &[u64; 16]) -> f32x16<S> {
    let (first, second) = bytemuck::cast_slice::<u64, u32>(batch).split_at(16);
    let (low, high) =
        u32x16::from_slice(simd, first).deinterleave(u32x16::from_slice(simd, second));
    let mut total = f32x16::splat(simd, 0.0);
    for (mut half, tables) in [low, high].into_iter().zip(tables.as_chunks::<8>().0) {
        for table in tables {
            // The places of an entry's four bytes.
            let places = (half & 15) * 0x0404_0404 + 0x0302_0100;
            total += f32x16::from_slice(simd, table).swizzle_dyn(places.to_bytes());
            half >>= 4;
        }
    }
    total
}
