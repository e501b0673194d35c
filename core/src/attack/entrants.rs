//! Asks the attacks which of their variants should race.

use super::DEFAULT_MODEL;
use super::race::Entrant;
use super::split::Split;
use crate::options::joined;
use crate::plugin::{Attack, Plugins, Variant};
use crate::{Lab, Result, ensure};
use puflab_sdk::attack::TrainingData;

pub fn entrants<'a>(
    name: &str,
    given: &str,
    split: &'a Split,
    lab: &'a Lab,
) -> Result<Vec<Entrant<'a>>> {
    let (plugins, automatic) = (lab.plugins(), name == DEFAULT_MODEL);
    let attacks: Vec<_> = match automatic {
        true => plugins.attacks().iter().filter(|attack| stands_in_for(attack).is_none()).collect(),
        false => vec![plugins.attack(name)?],
    };
    if attacks.is_empty() {
        return Err(plugins.missing("attack", name));
    }
    ensure!(
        !automatic || given.trim().is_empty(),
        Usage,
        "auto takes no options; name an attack to set its own"
    );
    let mut entrants = Vec::new();
    // `auto` also gives raw measurements to the attacks on bits.
    for data in [split.training_data()].into_iter().chain(split.sides().filter(|_| automatic)) {
        for &attack in &attacks {
            for variant in attack.variants(&data, given, automatic)? {
                let runner = stand_in(plugins, attack, &data, (given, &variant))?.unwrap_or(attack);
                entrants.push(Entrant::new(runner, data, given, variant));
            }
        }
    }
    Ok(entrants)
}

/// An attack named `NAME@HARDWARE` is `NAME` on other hardware.
fn stands_in_for(attack: &Attack) -> Option<&str> {
    Some(attack.about.name.split_once('@')?.0)
}

/// The first of an attack's stand-ins that offers to take over this variant.
fn stand_in<'a>(
    plugins: &'a Plugins,
    attack: &Attack,
    data: &TrainingData,
    (given, variant): (&str, &Variant),
) -> Result<Option<&'a Attack>> {
    let options = joined([given, &variant.options]);
    for other in plugins.attacks() {
        if stands_in_for(other) == Some(attack.about.name)
            && !other.variants(data, &options, true)?.is_empty()
        {
            return Ok(Some(other));
        }
    }
    Ok(None)
}
