//! See [`genlift_fuzz::sampling`].
#![cfg_attr(fuzzing, no_main)]

genlift_fuzz::target!(genlift_fuzz::sampling::check);
