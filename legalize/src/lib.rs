//! genlift's CLIF-to-CLIF passes and its driver for Cranelift's optimiser.
