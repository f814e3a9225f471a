//! See [`genlift_fuzz::spirv`].
#![cfg_attr(fuzzing, no_main)]

genlift_fuzz::target!(genlift_fuzz::spirv::check);
