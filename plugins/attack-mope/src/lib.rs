//! MoPE on the CPU. The attack is a crate apart, since the CUDA plugin runs it too.

puflab_sdk::export_plugin!(puflab_sdk::Plugin::new().attack::<puflab_mope::MopeAttack>());
