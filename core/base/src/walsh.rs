//! The fast Walsh-Hadamard transform.

use std::ops::{Add, Sub};

/// In place and unscaled. The length is a power of two.
pub fn walsh_hadamard<T: Copy + Add<Output = T> + Sub<Output = T>>(values: &mut [T]) {
    if let [a, b, c, d] = values {
        (*a, *b, *c, *d) =
            (*a + *b + (*c + *d), *a - *b + (*c - *d), *a + *b - (*c + *d), *a - *b - (*c - *d));
    } else if values.len() > 1 {
        // Halves first, so that most of the work is done in cache.
        let (low, high) = values.split_at_mut(values.len() / 2);
        walsh_hadamard(low);
        walsh_hadamard(high);
        low.iter_mut().zip(high).for_each(|(a, b)| (*a, *b) = (*a + *b, *a - *b));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_transform_matches_its_definition() {
        for length in [1_usize, 2, 4, 32] {
            let given: Vec<f32> = (0..length).map(|index| (index * index % 7) as f32).collect();
            let mut sums = given.clone();
            walsh_hadamard(&mut sums);
            for (chosen, sum) in sums.into_iter().enumerate() {
                let term =
                    |at: usize| given[at] * (-1.0_f32).powi((at & chosen).count_ones() as i32);
                assert_eq!(sum, (0..length).map(term).sum::<f32>());
            }
        }
    }
}
