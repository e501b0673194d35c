pub mod loop_puf;
