kernel void k(global ulong *table) { ((global int *)table[0])[get_global_id(0)] = 1; }
