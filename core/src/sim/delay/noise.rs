//! Gaussian noise, a vector at a time, by Box and Muller's method.
//!
//! Only correctly rounded operations are used, and no fused ones, so that seeded noise is the same
//! on every CPU.

use fearless_simd::{f32x16, i32x16, prelude::*, u32x16};
use std::f32::consts::{LN_2, PI};

const ANGLE_BITS: u32 = 10;
/// The rest of a word gives the radius, which reaches 5.6 standard deviations.
const RADIUS_BITS: u32 = 32 - ANGLE_BITS;

/// One standard normal value from each uniformly random word.
#[inline(always)]
pub fn standard_normal<S: Simd>(simd: S, random: u32x16<S>) -> f32x16<S> {
    let radius = (ln(simd, uniform(random >> ANGLE_BITS, RADIUS_BITS)) * -2.0).sqrt();
    let angle = (uniform(random & ((1 << ANGLE_BITS) - 1), ANGLE_BITS) - 0.5) * PI;
    let sine =
        series(simd, angle * angle, [1.0 / 362_880.0, -1.0 / 5040.0, 1.0 / 120.0, -1.0 / 6.0, 1.0]);
    radius * angle * sine
}

/// The middle of each of `2^bits` equal parts of the unit interval.
#[inline(always)]
fn uniform<S: Simd>(index: u32x16<S>, bits: u32) -> f32x16<S> {
    (index.bitcast::<i32x16<S>>().to_float::<f32x16<S>>() + 0.5) * (1.0 / (1 << bits) as f32)
}

/// For values under 1.
#[inline(always)]
fn ln<S: Simd>(simd: S, value: f32x16<S>) -> f32x16<S> {
    let bits: i32x16<S> = value.bitcast();
    // A mantissa from a half to 1 keeps the result accurate, and negative, as the value nears 1.
    let exponent = ((bits >> 23) - 126).to_float::<f32x16<S>>();
    let mantissa: f32x16<S> = (bits & 0x7f_ffff | 126 << 23).bitcast();
    let ratio = (mantissa - 1.0) / (mantissa + 1.0);
    exponent * LN_2
        + ratio * series(simd, ratio * ratio, [2.0 / 9.0, 2.0 / 7.0, 0.4, 2.0 / 3.0, 2.0])
}

/// A polynomial, from its highest coefficient down.
#[inline(always)]
fn series<S: Simd, const N: usize>(simd: S, x: f32x16<S>, coefficients: [f32; N]) -> f32x16<S> {
    let mut sum = f32x16::splat(simd, coefficients[0]);
    for &coefficient in &coefficients[1..] {
        sum = sum * x + coefficient;
    }
    sum
}

#[cfg(test)]
mod tests {
    use super::*;
    use fearless_simd::dispatch;
    use rand::RngExt;
    use statrs::distribution::{ContinuousCDF, Normal};

    #[test]
    fn every_path_draws_the_same_gaussian_out_to_its_tails() {
        let mut words = vec![0_u32; 1 << 22];
        crate::random::seeded("test", 1, 0).fill(&mut words[..]);
        let draw = |(_, level): (&str, fearless_simd::Level)| {
            let vector = |words: &[u32]| dispatch!(level, simd => standard_normal(simd, u32x16::from_slice(simd, words)).to_array());
            words.chunks(16).flat_map(vector).collect::<Vec<f32>>()
        };
        let drawn: Vec<_> = puflab_base::simd::available().into_iter().map(draw).collect();
        assert!(drawn.iter().all(|values| *values == drawn[0]));
        for edge in [-4.0, -3.0, -1.0, -0.1, 0.0, 0.01, 0.5, 2.0, 3.5] {
            let (share, count) = (Normal::standard().cdf(edge), words.len() as f64);
            let below = drawn[0].iter().filter(|&&value| f64::from(value) < edge).count() as f64;
            assert!(
                (below - share * count).abs() < 4.0 * (share * (1.0 - share) * count).sqrt(),
                "{edge}"
            );
        }
    }
}
