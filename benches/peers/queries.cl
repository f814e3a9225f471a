
// Smaller kernels, which follow the judges' and have its parameters.
#define KERNEL(name)                                                                               \
  kernel void name(global void *scene, global void *part, global const float4 *balls,              \
                   global const intel_ray_desc_t *rays, global float *reports)

static intel_ray_query_t trace(global void *scene, intel_ray_desc_t ray, uint flags) {
  ray.flags = flags | intel_ray_flags_skip_procedural_primitives;
  intel_ray_query_t query = intel_ray_query_init(ray, STRUCTURE(scene));
  intel_ray_query_start_traversal(query);
  intel_ray_query_sync(query);
  return query;
}

KERNEL(nearest) {
  intel_ray_query_t query = trace(scene, rays[get_global_id(0)], intel_ray_flags_force_opaque);
  if (!intel_has_committed_hit(query)) return;
  intel_float2 weights = intel_get_hit_barycentrics(query, COMMITTED);
  float4 hit = {intel_get_hit_distance(query, COMMITTED), weights.x, weights.y,
                intel_get_hit_triangle_primitive_id(query, COMMITTED)};
  vstore4(hit, get_global_id(0), reports);
}

KERNEL(occluded) {
  uint flags = intel_ray_flags_force_opaque | intel_ray_flags_accept_first_hit_and_end_search;
  reports[get_global_id(0)] = intel_has_committed_hit(trace(scene, rays[get_global_id(0)], flags));
}

KERNEL(cut_out) {
  intel_ray_query_t query = trace(scene, rays[get_global_id(0)], 0);
  while (!intel_is_traversal_done(query)) {
    if (intel_get_hit_primitive_id(query, POTENTIAL) & 1) intel_ray_query_commit_potential_hit(query);
    intel_ray_query_start_traversal(query);
    intel_ray_query_sync(query);
  }
  reports[get_global_id(0)] = intel_get_hit_distance(query, COMMITTED);
}
