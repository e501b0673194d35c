//! A plane in feature space: one chain's delay, or one edge of a quantizer.

use puflab_engine::layers::Dense;
use puflab_engine::padded;
use puflab_sdk::random::SeededRng;
use rand::RngExt;

#[derive(Clone, Debug)]
pub struct Plane {
    pub weights: Vec<f32>,
    pub bias: f32,
}

impl Plane {
    /// Through the origin, with weights of length 1.
    pub fn random(bits: usize, rng: &mut SeededRng) -> Self {
        let weights = (0..bits).map(|_| rng.random_range(-1.0..1.0)).collect();
        Self { weights, bias: 0.0 }.with_length(1.0)
    }

    pub fn read(layer: &Dense, unit: usize, values: &[f32]) -> Self {
        let column = values[layer.matrix.clone()][unit..].iter().step_by(padded(layer.outputs));
        let weights = column.take(layer.inputs).copied().collect();
        Self { weights, bias: values[layer.bias.start + unit] }
    }

    pub fn write(&self, layer: &Dense, unit: usize, values: &mut [f32]) {
        let column = values[layer.matrix.clone()][unit..].iter_mut().step_by(padded(layer.outputs));
        column.zip(&self.weights).for_each(|(value, weight)| *value = *weight);
        values[layer.bias.start + unit] = self.bias;
    }

    /// The standard deviation of its value over random challenges.
    pub fn length(&self) -> f32 {
        self.dot(self).sqrt().max(1e-9)
    }

    pub fn with_length(&self, length: f32) -> Self {
        let scale = length / self.length();
        Self { weights: self.weights.iter().map(|w| w * scale).collect(), bias: self.bias * scale }
    }

    /// 1 for parallel planes, whichever way they face, and near 0 for unrelated ones.
    pub fn alignment(&self, other: &Self) -> f32 {
        self.dot(other).abs() / (self.length() * other.length())
    }

    fn dot(&self, other: &Self) -> f32 {
        self.weights.iter().zip(&other.weights).map(|(a, b)| a * b).sum()
    }
}
