//! Fits the kernels to a network's shape.

use puflab_engine::layers::Dense;
use puflab_engine::{MOMENTUM, Network, SPREAD_MEMORY, padded};
use puflab_mope::{Mope, SPARSE_BELOW, WIDTH};
use puflab_product::{LOG_STEP, Product};
use puflab_sdk::{Result, ensure};
use std::fmt::Write;

/// Rows that stay together when the order of the samples is drawn.
pub const TILE: usize = 128;
/// A thread keeps its part of a sample's features and of a tower in registers.
const MOST_BITS: usize = 256;
const MOST_TOWER_UNITS: usize = 128;
const MOST_TARGETS: usize = 8;

pub struct Program {
    kernels: &'static str,
    integers: Vec<(&'static str, usize)>,
    bits: usize,
    pub warps: usize,
    /// Blocks that a multiprocessor should hold at once, which caps the registers of each.
    pub resident_blocks: usize,
    /// Tiles that a block takes at once.
    pub tiles_per_block: usize,
    pub shared_bytes: usize,
    /// Blocks that it takes to change one run's weights.
    pub change_blocks: usize,
}

/// A network that has kernels.
pub trait Accelerated: Network {
    fn program(&self) -> Result<Program>;

    /// What the kernels need to know that is not built into them.
    fn table(&self) -> Vec<u32>;
}

impl Program {
    pub fn source(&self) -> String {
        let common = [
            ("TILE", TILE),
            ("WARPS", self.warps),
            ("RESIDENT_BLOCKS", self.resident_blocks),
            ("SHARED_BYTES", self.shared_bytes),
            ("BITS", self.bits),
            ("INPUTS", padded(self.bits)),
            ("WORDS", 2 * self.bits.div_ceil(64)),
        ];
        let floats = [
            ("MOMENTUM", MOMENTUM),
            ("SPREAD_MEMORY", SPREAD_MEMORY),
            ("SPARSE_BELOW", SPARSE_BELOW),
            ("LOG_STEP", LOG_STEP),
        ];
        let mut source = String::new();
        for (name, value) in common.iter().chain(&self.integers) {
            _ = writeln!(source, "constexpr int {name} = {value};");
        }
        for (name, value) in floats {
            _ = writeln!(source, "constexpr float {name} = {value:e}f;");
        }
        source + include_str!("../kernels/common.cu") + self.kernels
    }
}

fn within(what: &str, count: usize, most: usize) -> Result<usize> {
    ensure!(count <= most, Usage, "the GPU takes at most {most} {what}, not {count}");
    Ok(count)
}

impl Accelerated for Mope {
    fn program(&self) -> Result<Program> {
        const CHANGED_PER_BLOCK: usize = 32;
        let ([first, second], (tower, readout)) = (&self.experts[0], &self.towers[0]);
        let bits = within("challenge bits", first.inputs, MOST_BITS)?;
        let targets = within("targets", self.towers.len(), MOST_TARGETS)?;
        let units = padded(within("units in a tower", tower.outputs, MOST_TOWER_UNITS)?);
        let (gates, parameters) = (self.gates.outputs, self.parameter_count());
        let widest = WIDTH.max(units + 16).max(padded(gates));
        let pooled_halves = [padded(bits), WIDTH, widest, widest].map(|width| width + 8);
        Ok(Program {
            kernels: include_str!("../kernels/mope.cu"),
            integers: vec![
                ("PARAMETERS", parameters),
                ("EXPERTS", self.experts.len()),
                ("TARGETS", targets),
                ("UNITS", WIDTH),
                ("TOWER", units),
                ("PADDED_GATES", padded(gates)),
                ("WIDEST", widest),
                ("FIRST_AT", first.matrix.start),
                ("SECOND_AT", second.matrix.start),
                ("EXPERT_SPAN", second.bias.end - first.matrix.start),
                ("GATES_AT", self.gates.matrix.start),
                ("TOWER_AT", tower.matrix.start),
                ("READOUT_AT", readout.weights.start),
                ("TOWER_SPAN", (parameters - tower.matrix.start) / targets),
                ("CHANGED_PER_BLOCK", CHANGED_PER_BLOCK),
            ],
            bits,
            warps: TILE / 16,
            resident_blocks: if targets <= 2 && bits <= 128 && units <= 32 { 2 } else { 1 },
            tiles_per_block: 1,
            shared_bytes: TILE * (2 * pooled_halves.iter().sum::<usize>() + 8 * (gates | 1)),
            change_blocks: parameters.div_ceil(CHANGED_PER_BLOCK),
        })
    }

    fn table(&self) -> Vec<u32> {
        let mut places: Vec<_> = (0..self.parameter_count() as u32).map(|own| [own; 2]).collect();
        let towers = self.towers.iter().map(|(tower, _)| tower);
        let layers = self.experts.iter().flatten().chain([&self.gates]).chain(towers);
        for Dense { inputs, outputs, matrix, .. } in layers {
            let (rows, columns) = (padded(*inputs), padded(*outputs));
            for (index, places) in places[matrix.clone()].iter_mut().enumerate() {
                let (row, column) = (index / columns, index % columns);
                *places = [lane_order(row, column, columns), lane_order(column, row, rows)]
                    .map(|place| (matrix.start + place) as u32);
            }
        }
        places.into_flattened()
    }
}

/// A matrix entry's place, if each lane is to read its eight of a 16 × 16 square in one load.
fn lane_order(row: usize, column: usize, columns: usize) -> usize {
    let square = row / 16 * (columns / 16) + column / 16;
    let lane = column % 8 * 4 + row % 8 / 2;
    256 * square + 8 * lane + column / 8 % 2 * 4 + row / 8 % 2 * 2 + row % 2
}

impl Accelerated for Product {
    fn program(&self) -> Result<Program> {
        const WARPS: usize = 4;
        let bits = within("challenge bits", self.bits, MOST_BITS)?;
        let groups = self.groups.len();
        let octets = self.groups.iter().map(|chains| chains.len().div_ceil(8)).fold(1, usize::max);
        let registers = 56 + bits / 4 + groups * octets * (16 + 3 * bits / 8);
        Ok(Program {
            kernels: include_str!("../kernels/product.cu"),
            integers: vec![("GROUPS", groups), ("OCTETS", octets)],
            bits,
            warps: WARPS,
            resident_blocks: (512 / registers).max(2),
            tiles_per_block: WARPS,
            shared_bytes: 0,
            change_blocks: (8 * octets * groups + 1).div_ceil(WARPS),
        })
    }

    fn table(&self) -> Vec<u32> {
        let head = [self.first_learning, self.biases, self.sharpness, 0];
        let ends = self.groups.iter().map(|chains| chains.end);
        head.into_iter().chain(ends).map(|value| value as u32).collect()
    }
}
