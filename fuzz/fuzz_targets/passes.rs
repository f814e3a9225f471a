//! See [`genlift_fuzz::passes`].
#![cfg_attr(fuzzing, no_main)]

genlift_fuzz::target!(genlift_fuzz::passes::check);
