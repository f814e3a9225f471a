uint __builtin_IB_vme_mb_block_type(void);
uint __builtin_IB_vme_subpixel_mode(void);
uint __builtin_IB_vme_sad_adjust_mode(void);
uint __builtin_IB_vme_search_path_type(void);

typedef private struct opaque *handle;
handle __builtin_IB_vme_helper_get_as_payload(uint4 value);
uint4 __builtin_IB_vme_helper_get_handle_payload(handle wrapped);

kernel void motion(global uint4 *out, sampler_t accelerator, uint rounds) {
    uint4 settings = (uint4)(__builtin_IB_vme_mb_block_type(), __builtin_IB_vme_subpixel_mode(),
                             __builtin_IB_vme_sad_adjust_mode(), __builtin_IB_vme_search_path_type());
    handle newer = __builtin_IB_vme_helper_get_as_payload(settings), older = newer;
    for (uint round = 1; round <= rounds + get_global_id(0); round++) {
        older = newer;
        newer = __builtin_IB_vme_helper_get_as_payload(settings + 10 * round);
    }
    out[get_global_id(0)] = __builtin_IB_vme_helper_get_handle_payload(older);
}
