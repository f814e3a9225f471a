static void bump(int *counter, int by) { *counter += by; }

// Each work-item's pointer is in another space, and reaches `bump` through memory.
kernel void spaces(global int *out) {
    local int shared;
    int own = 1, id = get_global_id(0);
    if (id == 1) shared = 2;
    int *counters[3] = {&own, &shared, out + 2};
    bump(counters[id], 10);
    bump(out + 3 + id, to_local(counters[id]) != 0);
    out[id] = *counters[id];
    if (id == 0) out[0] += counters[id] - &own;
}
