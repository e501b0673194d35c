//! A puflab driver in safe Rust. Copy this folder, and replace the pretend board with your own.
//!
//! ```sh
//! cargo build --release
//! puflab plugins check target/release/libmyboard.so
//! PUFLAB_PLUGIN_PATH=target/release puflab capture myboard:seed=2 --crps 5000 -o run.npz
//! ```

use puflab_sdk::challenges::bit;
use puflab_sdk::driver::{Driver, Files, Shape};
use puflab_sdk::{ChallengeSlice, OptionSpec, Options, Plugin, Result, export_plugin};

export_plugin!(Plugin::new().driver::<MyBoard>());

const STAGES: usize = 64;

/// What one open device needs: for a real board, perhaps a port. Dropping it closes the device.
struct MyBoard {
    delays: [i32; STAGES],
}

impl Driver for MyBoard {
    const NAME: &str = "myboard";
    const HELP: &str = "a pretend arbiter PUF";
    const OPTIONS: &[OptionSpec<'static>] =
        &[OptionSpec::new("seed", "1", "picks the pretend chip")];

    fn open(options: &Options, _: Files) -> Result<Self> {
        let mut random: u64 = options.get("seed")?;
        let delays = std::array::from_fn(|_| {
            random = random.wrapping_mul(6364136223846793005).wrapping_add(1442695040888963407);
            (random >> 54) as i32 - 512
        });
        Ok(Self { delays })
    }

    fn shape(&self) -> Shape {
        Shape { challenge_bits: STAGES as u64, columns: 1, real_valued: 0 }
    }

    /// Report a fault with `puflab_sdk::bail!(Device, "what went wrong")`.
    fn evaluate(&mut self, challenges: ChallengeSlice, out: &mut [u8]) -> Result<()> {
        for (challenge, response) in challenges.iter().zip(out) {
            let mut lead = 0;
            for (stage, delay) in self.delays.iter().enumerate() {
                lead = if bit(challenge, stage) { -lead } else { lead } + delay;
            }
            *response = u8::from(lead > 0);
        }
        Ok(())
    }
}
