// Build options, alone and in a string.
// run: --entry divide --global 2 -cl-fp32-correctly-rounded-divide-sqrt --arg buffer:f32:5,7 --arg f32:3
// out: arg 0: 1.6666666 2.3333333
// run: --entry divide --global 2 -cl-fast-relaxed-math --arg buffer:f32:5,7 --arg f32:3
// out: arg 0: 1.6666667 2.3333335
// run: --entry divide --global 3 --local 2 --options -cl-std=CL1.2 --arg buffer:f32[4] --arg f32:3
// error: is not a whole number of groups
// run: --entry divide --global 3 --local 2 -cl-uniform-work-group-size --arg buffer:f32[4] --arg f32:3
// error: is not a whole number of groups
// run: --entry divide --global 1 -ze-opt-fly --arg buffer:f32[4] --arg f32:3
// error: `-ze-opt-fly` is not supported
kernel void divide(global float *x, float by) { x[get_global_id(0)] /= by; }

// run: --entry macros --global 1 --options -DSEVEN=7 -cl-fast-relaxed-math -ze-opt-disable --arg buffer:i32[2]
// out: arg 0: 7 1
kernel void macros(global int *out) {
#if defined(SEVEN) && defined(cl_intel_required_subgroup_size) && !defined(cl_amd_media_ops)
  out[0] = SEVEN;
  out[1] = __FAST_RELAXED_MATH__;
#endif
}
