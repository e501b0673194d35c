//! Asks the attacks which of their variants should race.

use super::DEFAULT_MODEL;
use super::race::Entrant;
use super::split::Split;
use crate::{Lab, Result, ensure};

pub fn entrants<'a>(
    name: &str,
    given: &str,
    split: &'a Split,
    lab: &'a Lab,
) -> Result<Vec<Entrant<'a>>> {
    let (plugins, automatic) = (lab.plugins(), name == DEFAULT_MODEL);
    let attacks = match automatic {
        true => plugins.attacks(),
        false => std::slice::from_ref(plugins.attack(name)?),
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
        for attack in attacks {
            let variants = attack.variants(&data, given, automatic)?;
            entrants.extend(
                variants.into_iter().map(|variant| Entrant::new(attack, data, given, variant)),
            );
        }
    }
    Ok(entrants)
}
