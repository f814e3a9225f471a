//! See [`genlift_fuzz::shader`].
#![cfg_attr(fuzzing, no_main)]

genlift_fuzz::target!(genlift_fuzz::shader::check);
