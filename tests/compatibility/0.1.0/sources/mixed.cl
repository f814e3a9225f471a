// Constant data, private and local memory, 64-bit arithmetic, a library routine and printf.
constant int primes[5] = {2, 3, 5, 7, 11};

kernel void mixed(global long *wide, global float *roots, local int *shared, long factor) {
    int id = get_global_id(0), squares[80];
    for (int i = 0; i < 80; i++)
        squares[i * 7 % 80] = i * i + id;
    shared[id] = primes[id % 5];
    barrier(CLK_LOCAL_MEM_FENCE);
    wide[id] = factor * squares[wide[id] * 7 % 80] + shared[7 - id];
    roots[id] = cbrt(roots[id]);
    if (id == 3)
        printf("item %d has %d\n", id, shared[id]);
}
