//! A dense layer's three products on each vector path. An element is one floating-point operation.

use criterion::{Criterion, Throughput, criterion_group, criterion_main};
use puflab_engine::kernels::Finish;
use puflab_engine::layers::{Layout, activations};
use puflab_engine::{BLOCK, Floats, Weights};

fn dense(criterion: &mut Criterion) {
    let mut layout = Layout::default();
    let (layer, zeros) = (layout.dense(64, 32), Floats::zeros(layout.parameters));
    let mut group = criterion.benchmark_group("dense 64x32");
    group.throughput(Throughput::Elements(BLOCK as u64 * layout.work));
    for (path, level) in puflab_sdk::simd::available() {
        let weights = Weights { level, values: zeros.clone(), transposed: zeros.clone() };
        let (mut input, mut output, mut gradient) =
            (activations(64), activations(32), zeros.clone());
        group.bench_function(path, |bencher| {
            bencher.iter(|| {
                layer.forward(&weights, &input, Finish::Relu, &mut output);
                layer.accumulate(&weights, &input, &output, &mut gradient);
                layer.propagate(&weights, &output, Finish::Plain, &mut input);
            });
        });
    }
}

criterion_group!(benches, dense);
criterion_main!(benches);
