uint __builtin_IB_frobnicate(void);

kernel void unknown(global uint *out) { *out = __builtin_IB_frobnicate(); }
