//! genlift's back end: legal Cranelift IR to Intel GEN machine code.
