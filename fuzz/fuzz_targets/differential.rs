//! See [`genlift_fuzz::differential`].
#![cfg_attr(fuzzing, no_main)]

genlift_fuzz::target!(genlift_fuzz::differential::check);
