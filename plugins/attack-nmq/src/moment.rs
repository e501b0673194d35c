//! A first guess at the weights, from the lowest moment of the CRPs that depends on them.
//!
//! The mean of response × c₁ ⊗ … ⊗ c_K is a multiple of w ⊗ … ⊗ w. Contracting all but two of its
//! indices in pairs leaves a matrix whose top eigenvector is w. For odd K it leaves a vector.

use crate::crps::{ByteSums, Crps};
use crate::hafnian::{Hafnian, LANES, Lanes, pair};
use puflab_sdk::random::SeededRng;
use rand::RngExt;
use rand_distr::StandardNormal;
use std::ops::Range;

/// One row for each element: of one number for an odd fold, and of one for each element if even.
pub struct Moment {
    elements: usize,
    pub values: Vec<f64>,
}

fn width(crps: &Crps) -> usize {
    if crps.fold.is_multiple_of(2) { crps.elements.next_multiple_of(LANES) } else { 1 }
}

/// One thread's share of the sum.
pub struct MomentSums {
    hafnian: Hafnian,
    pub sums: ByteSums,
}

impl MomentSums {
    pub fn new(crps: &Crps) -> Self {
        let hafnian = Hafnian::new(crps.fold.next_multiple_of(2));
        Self { hafnian, sums: ByteSums::new(crps.elements, width(crps)) }
    }

    #[inline(always)]
    pub fn add(&mut self, crps: &Crps, range: Range<usize>) {
        let (fold, stride, width) = (crps.fold, crps.stride(), width(crps));
        // An odd fold gets one more row, of ones. Its partner is the part left over.
        let mut overlaps = vec![[1.0; LANES]; pair(0, fold.next_multiple_of(2))];
        let (mut cofactors, mut scratch) = (overlaps.clone(), self.hafnian.scratch());
        let vectors = width.div_ceil(LANES);
        let (mut signs, mut mix) =
            (vec![[0.0; LANES]; fold * vectors], vec![[0.0; LANES]; vectors]);
        let (elements, unit) = (crps.elements as f32, (crps.elements as f32).sqrt().recip());
        for start in range.clone().step_by(LANES) {
            let block = start..range.end.min(start + LANES);
            let parts = crps.parts(block);
            let rows = || parts.chunks_exact(fold * stride).enumerate();
            let mut responses = [0.0; LANES];
            for (lane, row) in rows() {
                responses[lane] = crps.sign(start + lane);
                let mut entries = overlaps.iter_mut();
                for (high, part) in row.chunks_exact(stride).enumerate() {
                    for (other, entry) in
                        row[..high * stride].chunks_exact(stride).zip(&mut entries)
                    {
                        let differ = if stride == 1 {
                            (part[0] ^ other[0]).count_ones()
                        } else {
                            part.iter().zip(other).map(|(a, b)| (a ^ b).count_ones()).sum()
                        };
                        entry[lane] = (elements - 2.0 * differ as f32) * unit;
                    }
                }
            }
            self.hafnian.cofactors(&overlaps, responses, &mut scratch, &mut cofactors);
            for (lane, row) in rows() {
                for (index, part) in row.chunks_exact(stride).enumerate() {
                    if width == 1 {
                        self.sums.add(part, &[cofactors[pair(index, fold)][lane]]);
                        continue;
                    }
                    for (vector, mix) in mix.iter_mut().enumerate() {
                        signs[index * vectors + vector] =
                            as_signs(part[vector / 4] >> (vector % 4 * LANES));
                        let mut sum = [0.0; LANES];
                        for low in 0..index {
                            let (weight, signs) =
                                (cofactors[pair(low, index)][lane], signs[low * vectors + vector]);
                            sum = std::array::from_fn(|at| sum[at] + weight * signs[at]);
                        }
                        *mix = sum;
                    }
                    self.sums.add(part, mix.as_flattened());
                }
            }
        }
    }
}

#[inline(always)]
fn as_signs(bits: u64) -> Lanes {
    std::array::from_fn(|lane| if bits as u32 & 1 << lane == 0 { 1.0 } else { -1.0 })
}

pub fn dot(left: &[f64], right: &[f64]) -> f64 {
    left.iter().zip(right).map(|(left, right)| left * right).sum()
}

pub fn normalise(vector: &mut [f64]) {
    let length = dot(vector, vector).sqrt().max(1e-300);
    vector.iter_mut().for_each(|value| *value /= length);
}

impl Moment {
    pub fn new(crps: &Crps) -> Self {
        Self { elements: crps.elements, values: vec![0.0; crps.elements * width(crps)] }
    }

    /// Unit weights to start from. Near the fewest CRPs that can work the best guess is often
    /// wrong, so later ones stray from it.
    pub fn guess(&self, best: bool, rng: &mut SeededRng) -> Vec<f64> {
        let (count, width) = (self.elements, self.values.len() / self.elements);
        let mut guess: Vec<f64> = (0..count).map(|_| rng.sample(StandardNormal)).collect();
        normalise(&mut guess);
        if width == 1 {
            // A high response has label 1, whatever Q is, and so the sign −1.
            let stray = if best { 0.0 } else { 0.6 * dot(&self.values, &self.values).sqrt() };
            guess
                .iter_mut()
                .zip(&self.values)
                .for_each(|(guess, mean)| *guess = stray * *guess - mean);
            normalise(&mut guess);
            return guess;
        }
        let entry = |at: usize| {
            let (row, column) = (at / count, at % count);
            self.values[row * width + column] + self.values[column * width + row]
        };
        let mut matrix: Vec<f64> = (0..count * count).map(entry).collect();
        let trace = matrix.iter().step_by(count + 1).sum::<f64>() / count as f64;
        matrix.iter_mut().step_by(count + 1).for_each(|value| *value -= trace);
        // The noise's eigenvalues reach this far each way, so the shift leaves the top one largest.
        let shift = 2.0 * (dot(&matrix, &matrix) / count as f64).sqrt();
        for _ in 0..if best { 500 } else { rng.random_range(6..24) } {
            let rows = matrix.chunks_exact(count).zip(&guess);
            guess = rows.map(|(row, own)| dot(row, &guess) + shift * own).collect();
            normalise(&mut guess);
        }
        guess
    }
}
