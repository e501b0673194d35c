//! Hafnian cofactors of a small symmetric matrix, for many matrices at once.
//!
//! The hafnian sums, over all ways to pair up the rows, the product of the pairs' entries. Its
//! derivative by one entry is the hafnian of the other rows, so one pass back gives all of those.

use std::collections::HashMap;

pub const LANES: usize = 16;
pub type Lanes = [f32; LANES];

/// The place of entry (`low`, `high`) among those above the diagonal.
pub fn pair(low: usize, high: usize) -> usize {
    high * (high - 1) / 2 + low
}

pub struct Hafnian {
    /// Each adds `entries[pair] · values[rest]` to `values[whole]`, as `[whole, pair, rest]`.
    terms: Vec<[usize; 3]>,
    subsets: usize,
}

impl Hafnian {
    /// `size` is even. Always pairing the lowest row keeps the subsets to a Fibonacci number.
    pub fn new(size: usize) -> Self {
        let mut hafnian = Self { terms: Vec::new(), subsets: 1 };
        hafnian.expand((1 << size) - 1, &mut HashMap::from([(0, 0)]));
        hafnian
    }

    fn expand(&mut self, rows: u32, places: &mut HashMap<u32, usize>) -> usize {
        if let Some(&place) = places.get(&rows) {
            return place;
        }
        let low = rows.trailing_zeros() as usize;
        let partners = (low + 1..32).filter(|high| rows >> high & 1 == 1);
        let rest = |high| (pair(low, high), self.expand(rows ^ 1 << low ^ 1 << high, places));
        let terms: Vec<_> = partners.map(rest).collect();
        let whole = self.subsets;
        self.terms.extend(terms.into_iter().map(|(pair, rest)| [whole, pair, rest]));
        self.subsets += 1;
        places.insert(rows, whole);
        whole
    }

    pub fn scratch(&self) -> Vec<Lanes> {
        vec![[0.0; LANES]; 2 * self.subsets]
    }

    /// Writes `scale` times the hafnian of the rows outside each pair.
    #[inline(always)]
    pub fn cofactors(
        &self,
        entries: &[Lanes],
        scale: Lanes,
        scratch: &mut [Lanes],
        out: &mut [Lanes],
    ) {
        #[inline(always)]
        fn add_product(sum: &mut Lanes, left: Lanes, right: Lanes) {
            *sum = std::array::from_fn(|lane| sum[lane] + left[lane] * right[lane]);
        }
        scratch.fill([0.0; LANES]);
        out.fill([0.0; LANES]);
        let (values, slopes) = scratch.split_at_mut(self.subsets);
        values[0] = [1.0; LANES];
        for &[whole, pair, rest] in &self.terms {
            let value = values[rest];
            add_product(&mut values[whole], entries[pair], value);
        }
        slopes[self.subsets - 1] = scale;
        for &[whole, pair, rest] in self.terms.iter().rev() {
            let slope = slopes[whole];
            add_product(&mut out[pair], slope, values[rest]);
            add_product(&mut slopes[rest], slope, entries[pair]);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// A matrix of rank one has the hafnian (size − 1)!! times the product of its vector.
    #[test]
    fn cofactors_match_the_closed_form() {
        for (size, pairings) in [(2, 1.0), (4, 1.0), (6, 3.0), (12, 945.0)] {
            let vector: Vec<f32> = (0..size).map(|index| 0.7 + 0.1 * index as f32).collect();
            let pairs = || (0..size).flat_map(|high| (0..high).map(move |low| (low, high)));
            let entries: Vec<Lanes> =
                pairs().map(|(a, b)| [vector[a] * vector[b]; LANES]).collect();
            let (hafnian, mut out) = (Hafnian::new(size), entries.clone());
            hafnian.cofactors(&entries, [2.0; LANES], &mut hafnian.scratch(), &mut out);
            for (a, b) in pairs() {
                let others = vector.iter().product::<f32>() / (vector[a] * vector[b]);
                assert!((out[pair(a, b)][3] / (2.0 * pairings * others) - 1.0).abs() < 1e-4);
            }
        }
    }
}
