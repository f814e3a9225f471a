//! See [`genlift_fuzz::encoding`].
#![cfg_attr(fuzzing, no_main)]

genlift_fuzz::target!(genlift_fuzz::encoding::check);
