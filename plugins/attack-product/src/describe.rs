//! What a learnt form says of the PUF.

use crate::network::{Chain, Form};
use puflab_sdk::FeatureMap;

/// A unit-length chain with this much bias hardly ever changes sign.
const CONSTANT_BIAS: f32 = 1.8;

/// `position` is where a second branch was found, if one was.
pub fn describe(form: &Form, position: Option<usize>, features: FeatureMap) -> String {
    let plain = features == FeatureMap::Plain;
    let (chains, mirrored) = real_chains(&form.groups[0], plain);
    let order = if mirrored { ", with its stages in the opposite order" } else { "" };
    let kind = if plain { "bistable ring" } else { "arbiter" };
    match (form.groups.get(2).zip(position), chains) {
        (_, 0) => String::new(),
        (Some((upper, position)), _) => {
            let upper = real_chains(upper, plain).0;
            format!(
                "a ({upper},{chains}) interpose PUF, or a feed-forward loop, at about stage {position}{order}"
            )
        }
        (None, 1) => format!("a single {kind} chain{order}"),
        (None, _) => format!("a {chains}-XOR {kind} PUF{order}"),
    }
}

/// Leaves out constant chains, and says whether one is nothing but the first feature. That one
/// only undoes reading an odd XOR from the wrong end, so it is left out too.
fn real_chains(chains: &[Chain], plain: bool) -> (usize, bool) {
    let varying = || chains.iter().filter(|chain| chain[chain.len() - 1].abs() < CONSTANT_BIAS);
    let mirrored = !plain && varying().count() > 1 && varying().any(|chain| chain[0].abs() > 0.95);
    (varying().count() - usize::from(mirrored), mirrored)
}
