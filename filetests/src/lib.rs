//! Runs genlift's CLIF file tests.
