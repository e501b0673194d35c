//! The product attacks on the CPU. They are a crate apart, since the CUDA plugin runs them too.

use puflab_product::{Logistic, Splitting, XorProduct};

puflab_sdk::export_plugin!(
    puflab_sdk::Plugin::new().attack::<Logistic>().attack::<XorProduct>().attack::<Splitting>()
);
