//! Layers one after another: any convolutions, dense layers, and a readout for each target.

use crate::convolution::{self, Convolution};
use puflab_engine::kernels::Finish::{Plain, Relu, WherePositive};
use puflab_engine::kernels::tanh;
use puflab_engine::layers::{Dense, Layout, Readout, activations};
use puflab_engine::onnx::Graph;
use puflab_engine::{BLOCK, Floats, Network, Rounder, Weights, padded};
use puflab_sdk::random::SeededRng;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Activation {
    Relu,
    Tanh,
}

pub struct Shape {
    /// Each one's kernel length and filters. They go with ReLU layers only.
    pub convolutions: Vec<(usize, usize)>,
    pub widths: Vec<usize>,
    pub activation: Activation,
}

impl Shape {
    pub fn dense(widths: Vec<usize>, activation: Activation) -> Self {
        Self { convolutions: Vec::new(), widths, activation }
    }
}

pub struct Stack {
    bits: usize,
    layout: Layout,
    convolutions: Vec<Convolution>,
    layers: Vec<Dense>,
    readouts: Vec<Readout>,
    activation: Activation,
}

pub struct Scratch {
    /// One for each convolution, and then one for each dense layer.
    outputs: Vec<Floats>,
    /// Laid out as `outputs`: the slopes before each activation.
    slopes: Vec<Floats>,
    windows: Vec<convolution::Scratch>,
    /// One further target's part of the last slopes.
    part: Floats,
    rounder: Rounder,
}

impl Stack {
    pub fn new(bits: usize, shape: &Shape, targets: usize) -> Self {
        let (mut layout, mut size) = (Layout::default(), (bits, 1));
        let convolve = |&sizes| {
            let convolution = Convolution::new(&mut layout, size, sizes);
            size = (convolution.positions, convolution.window.outputs);
            convolution
        };
        let convolutions: Vec<_> = shape.convolutions.iter().map(convolve).collect();
        let (mut inputs, mut layers) = (size.0 * size.1, Vec::new());
        for &width in &shape.widths {
            layers.push(match convolutions.is_empty() && layers.is_empty() {
                true => layout.first_dense(inputs, width),
                false => layout.dense(inputs, width),
            });
            // Narrow layers are multiplied with their padding.
            layout.work += 6 * (inputs * (padded(width) - width)) as u64;
            if shape.activation == Activation::Tanh {
                layout.work += tanh::WORK * padded(width) as u64;
            }
            inputs = width;
        }
        let readouts = (0..targets).map(|_| layout.readout(inputs)).collect();
        Self { bits, layout, convolutions, layers, readouts, activation: shape.activation }
    }

    fn matrices(&self) -> impl Iterator<Item = &Dense> {
        self.convolutions.iter().map(|convolution| &convolution.window).chain(&self.layers)
    }
}

impl Network for Stack {
    type Scratch = Scratch;

    fn parameter_count(&self) -> usize {
        self.layout.parameters
    }

    fn work_per_sample(&self) -> u64 {
        self.layout.work
    }

    fn scratch(&self) -> Scratch {
        let widths = self.convolutions.iter().map(Convolution::output_width);
        let widths = widths.chain(self.layers.iter().map(|layer| layer.outputs));
        let outputs: Vec<_> = widths.map(activations).collect();
        let later = self.layers.iter().skip(usize::from(self.convolutions.is_empty()));
        let widest = later.map(|layer| layer.inputs.max(layer.outputs)).max();
        Scratch {
            rounder: Rounder::new(self.bits, widest.unwrap_or(0)),
            windows: self.convolutions.iter().map(Convolution::scratch).collect(),
            part: outputs[outputs.len() - 1].clone(),
            slopes: outputs.clone(),
            outputs,
        }
    }

    fn initialize(&self, rng: &mut SeededRng, values: &mut [f32]) {
        self.matrices().for_each(|layer| layer.initialize(rng, 1.0, values));
        self.readouts.iter().for_each(|readout| readout.initialize(rng, values));
    }

    fn prepare(&self, weights: &mut Weights) {
        self.convolutions.iter().skip(1).for_each(|layer| layer.window.prepare(weights));
        for (index, layer) in self.layers.iter().enumerate() {
            match index + self.convolutions.len() {
                0 => Rounder::prepare_first(layer, weights),
                _ => Rounder::prepare(layer, weights),
            }
        }
    }

    fn read_packed(&self, weights: &Weights, packed: &[u64], scratch: &mut Scratch) -> bool {
        scratch.rounder.read_packed(weights, packed)
    }

    fn forward(
        &self,
        weights: &Weights,
        features: &[f32],
        scratch: &mut Scratch,
        logits: &mut [f32],
    ) {
        let (mut input, mut outputs) = (features, scratch.outputs.iter_mut());
        let convolutions = self.convolutions.iter().zip(&mut scratch.windows);
        for ((convolution, room), output) in convolutions.zip(&mut outputs) {
            convolution.forward(weights, input, room, output);
            input = output;
        }
        for (layer, output) in self.layers.iter().zip(outputs) {
            if self.activation == Activation::Relu {
                scratch.rounder.forward((layer, weights), input, Relu, output);
            } else {
                scratch.rounder.forward((layer, weights), input, Plain, output);
                tanh::forward(weights.level, 1.0, output);
            }
            input = output;
        }
        for (readout, logits) in self.readouts.iter().zip(logits.chunks_exact_mut(BLOCK)) {
            readout.forward(weights, input, logits);
        }
    }

    fn backward(
        &self,
        weights: &Weights,
        features: &[f32],
        scratch: &mut Scratch,
        logit_slopes: &[f32],
        gradient: &mut [f32],
    ) {
        let Scratch { outputs, slopes, windows, part, rounder } = scratch;
        let (last, relu) = (outputs.len() - 1, self.activation == Activation::Relu);
        for (target, readout) in self.readouts.iter().enumerate() {
            let (own, top) = (&logit_slopes[target * BLOCK..][..BLOCK], &outputs[last][..]);
            if target == 0 {
                readout.backward(weights, (top, relu), own, gradient, &mut slopes[last]);
            } else {
                readout.backward(weights, (top, relu), own, gradient, part);
                slopes[last].iter_mut().zip(part.iter()).for_each(|(sum, part)| *sum += part);
            }
        }
        for index in (0..=last).rev() {
            let input = index.checked_sub(1).map_or(features, |below| &outputs[below]);
            let (below, own) = slopes.split_at_mut(index);
            let (back, own) = (below.last_mut().map(|back| &mut back[..]), &mut own[0][..]);
            if let Some(convolution) = self.convolutions.get(index) {
                convolution.backward(weights, (input, own), &mut windows[index], gradient, back);
                continue;
            }
            let layer = &self.layers[index - self.convolutions.len()];
            if !relu {
                tanh::backward(weights.level, 1.0, &outputs[index], own);
            }
            rounder.accumulate((layer, weights), input, own, gradient);
            if let Some(back) = back {
                rounder.propagate(
                    (layer, weights),
                    own,
                    if relu { WherePositive(input) } else { Plain },
                    back,
                );
            }
        }
    }

    fn export(&self, values: &[f32], graph: &mut Graph, features: &str) -> String {
        let operator = if self.activation == Activation::Relu { "Relu" } else { "Tanh" };
        let mut top = features.to_owned();
        for convolution in &self.convolutions {
            top = convolution.export(values, graph, &top);
        }
        for layer in &self.layers {
            let sums = layer.export(values, graph, &top);
            top = graph.node(operator, &[&sums]);
        }
        let logit = |readout: &Readout| readout.export(values, graph, &top);
        let logits: Vec<_> = self.readouts.iter().map(logit).collect();
        graph.side_by_side(&logits)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use puflab_engine::testing::check_gradients;

    #[test]
    fn dense_gradients_match_finite_differences_on_every_vector_path() {
        for activation in [Activation::Relu, Activation::Tanh] {
            check_gradients(&Stack::new(70, &Shape::dense(vec![8, 20, 8], activation), 2), 70, 2);
        }
    }

    #[test]
    fn so_do_those_of_convolutions() {
        let dense = Shape::dense(vec![7], Activation::Relu);
        let shape = Shape { convolutions: vec![(6, 5), (4, 3)], ..dense };
        check_gradients(&Stack::new(20, &shape, 1), 20, 1);
    }
}
