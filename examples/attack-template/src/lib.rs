//! An averaged perceptron, which clones an arbiter PUF. `docs/own-attack.md` explains each part.

use puflab_engine::onnx::Graph;
use puflab_sdk::attack::{Attack, FINISHED, Run, SEARCHING, Step, TrainingData, Variant};
use puflab_sdk::challenges::bit;
use puflab_sdk::{
    ChallengeSlice, FeatureMap, LentThreads, OptionSpec, Options, Plugin, Result, ensure,
};

puflab_sdk::export_plugin!(Plugin::new().attack::<Perceptron>());

struct Perceptron;

impl Attack for Perceptron {
    const NAME: &str = "perceptron";
    const HELP: &str = "averaged perceptron, for arbiter PUFs";

    fn options() -> Vec<OptionSpec<'static>> {
        vec![OptionSpec::new("passes", "10", "passes over the CRPs"), puflab_engine::FEATURES]
    }

    fn variants(data: &TrainingData, options: &Options, automatic: bool) -> Result<Vec<Variant>> {
        // With no variant, the attack stays out of the race that runs when no model is named.
        if automatic { Ok(Vec::new()) } else { puflab_engine::feature_variants(data, options) }
    }

    fn create<'a>(
        data: TrainingData<'a>,
        options: &Options,
        seed: u64,
        _attempt: u64,
    ) -> Result<Box<dyn Run + 'a>> {
        let (bits, count) = (data.challenge_bits(), data.train.challenges.len());
        let map: FeatureMap = options.get("features")?;
        ensure!(map.suits(bits), Usage, "{} does not suit {bits} bits", map.name());
        ensure!(data.targets == 1 && !data.real_valued, Input, "it learns one column of bits");
        Ok(Box::new(Training {
            data,
            map,
            row: seed as usize % count,
            left: options.within("passes", 1..=10_000)? * count,
            weights: vec![0.0; bits + 1],
            average: vec![0.0; bits + 1],
            seen: 0.0,
        }))
    }
}

struct Training<'a> {
    data: TrainingData<'a>,
    map: FeatureMap,
    row: usize,
    /// Samples still to train on.
    left: usize,
    /// One for each feature, and then the bias.
    weights: Vec<f64>,
    /// The mean of the weights so far, which is the model.
    average: Vec<f64>,
    seen: f64,
}

fn dot(weights: &[f64], features: &[f64]) -> f64 {
    weights.iter().zip(features).map(|(weight, feature)| weight * feature).sum()
}

impl Training<'_> {
    /// The ±1 features of a packed challenge, and a constant for the bias.
    fn features(&self, challenge: &[u64]) -> Vec<f64> {
        let (bits, mut packed) = (self.data.challenge_bits(), challenge.to_vec());
        self.map.apply(bits, challenge, &mut packed);
        (0..=bits)
            .map(|index| if index < bits && bit(&packed, index) { -1.0 } else { 1.0 })
            .collect()
    }

    fn probability(&self, challenge: &[u64]) -> f64 {
        1.0 / (1.0 + (-dot(&self.average, &self.features(challenge))).exp())
    }

    fn learn_one(&mut self) {
        let train = self.data.train;
        let features = self.features(train.challenges.get(self.row));
        // A response is the share of repeats that gave 1.
        let sign = 2.0 * f64::from(train.responses[self.row]) - 1.0;
        if sign * dot(&self.weights, &features) <= 0.0 {
            self.weights.iter_mut().zip(features).for_each(|(weight, x)| *weight += sign * x);
        }
        self.seen += 1.0;
        for (average, weight) in self.average.iter_mut().zip(&self.weights) {
            *average += (weight - *average) / self.seen;
        }
        self.row = (self.row + 1) % train.challenges.len();
    }
}

impl Run for Training<'_> {
    fn step(&mut self, work: u64, _threads: LentThreads) -> Result<Step> {
        // Work stands for time: a core does about 150 operations in a nanosecond.
        let each = 400 * self.weights.len() as u64;
        let samples = (work.div_ceil(each) as usize).min(self.left);
        (0..samples).for_each(|_| self.learn_one());
        self.left -= samples;

        let validation = self.data.validation;
        let (mut loss, mut matches) = (0.0, 0.0);
        for (challenge, &share) in validation.challenges.iter().zip(validation.responses) {
            let (share, one) = (f64::from(share), self.probability(challenge));
            loss -= share * one.max(1e-9).ln() + (1.0 - share) * (1.0 - one).max(1e-9).ln();
            matches += if one > 0.5 { share } else { 1.0 - share };
        }
        let count = validation.challenges.len();
        Ok(Step {
            samples: samples as u64,
            work: (samples + count) as u64 * each,
            train_loss: f64::NAN,
            validation_loss: loss / count as f64,
            validation_accuracy: matches / count as f64,
            state: if self.left == 0 { FINISHED } else { SEARCHING },
        })
    }

    fn predict(&mut self, challenges: ChallengeSlice, probabilities: &mut [f32]) -> Result<()> {
        for (out, challenge) in probabilities.iter_mut().zip(challenges.iter()) {
            *out = self.probability(challenge) as f32;
        }
        Ok(())
    }

    fn export_onnx(&mut self) -> Result<Vec<u8>> {
        let bits = self.data.challenge_bits();
        let average: Vec<f32> = self.average.iter().map(|&weight| weight as f32).collect();
        let mut graph = Graph::new(bits, 1);
        let features = graph.features(self.map);
        let logit = graph.affine(&features, &average[..bits], &average[bits..]);
        let probability = graph.node("Sigmoid", &[&logit]);
        Ok(graph.finish(&probability))
    }
}
