//! See [`genlift_fuzz::zebin`].
#![cfg_attr(fuzzing, no_main)]

genlift_fuzz::target!(genlift_fuzz::zebin::check);
