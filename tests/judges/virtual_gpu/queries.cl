// Asks a query everything. `queries.rs` has the same rules, and the layout of a report.
#define VECTOR(v) (float3)(v.x, v.y, v.z)
#define STRUCTURE(p) ((intel_raytracing_acceleration_structure_t)(p))
#define POTENTIAL intel_hit_type_potential_hit
#define COMMITTED intel_hit_type_committed_hit

uint intel_get_raytracing_ext_flag(void);

static void consider(intel_ray_query_t query, global void *part, global const float4 *balls, float limit) {
  uint primitive = intel_get_hit_primitive_id(query, POTENTIAL), level = intel_get_hit_bvh_level(query, POTENTIAL);
  if (intel_get_hit_candidate(query, POTENTIAL) == intel_candidate_type_triangle) {
    if (primitive % 3 != 0 && intel_get_hit_barycentrics(query, POTENTIAL).x < 0.7f)
      intel_ray_query_commit_potential_hit(query);
    return;
  }
  intel_float3 origin = intel_get_ray_origin(query, level), direction = intel_get_ray_direction(query, level);
  float t_min = intel_get_ray_tmin(query, level);
  if (level == 0) {
    origin.x -= 8;
    intel_ray_desc_t ray = {origin, direction, t_min, limit, intel_get_ray_mask(query, 0), intel_get_ray_flags(query, 0)};
    intel_ray_query_forward_ray(query, ray, STRUCTURE(part));
    return;
  }
  float4 ball = balls[intel_get_hit_procedural_primitive_id(query, POTENTIAL)];
  float3 from = VECTOR(origin) - ball.xyz, along = VECTOR(direction);
  float middle = -dot(from, along) / dot(along, along);
  float3 nearest = from + middle * along;
  float t = middle - sqrt((ball.w * ball.w - dot(nearest, nearest)) / dot(along, along));
  if (t > t_min && t < fmin(limit, intel_get_hit_distance(query, COMMITTED)))
    intel_ray_query_commit_potential_hit_override(query, t, (intel_float2){0.25f, 0.5f});
}

static void put(global float *to, intel_float3 v) { to[0] = v.x, to[1] = v.y, to[2] = v.z; }

static void put_matrix(global float *to, intel_float4x3 m) {
  put(to, m.vx), put(to + 3, m.vy), put(to + 6, m.vz), put(to + 9, m.p);
}

kernel void everything(global void *scene, global void *part, global const float4 *balls,
                       global const intel_ray_desc_t *rays, global float *reports) {
  intel_ray_desc_t ray = rays[get_global_id(0)];
  global float *report = reports + 44 * get_global_id(0);
  intel_ray_query_t query = intel_ray_query_init(ray, STRUCTURE(scene));
  for (;;) {
    intel_ray_query_start_traversal(query);
    intel_ray_query_sync(query);
    if (intel_is_traversal_done(query)) break;
    consider(query, part, balls, ray.tmax);
  }
  report[0] = intel_get_hit_distance(query, COMMITTED);
  report[1] = intel_get_raytracing_ext_flag();
  if (intel_has_committed_hit(query)) {
    intel_float2 weights = intel_get_hit_barycentrics(query, COMMITTED);
    report[2] = weights.x, report[3] = weights.y;
    report[4] = intel_get_hit_geometry_id(query, COMMITTED);
    report[5] = intel_get_hit_primitive_id(query, COMMITTED);
    report[6] = (int)intel_get_hit_instance_id(query, COMMITTED);
    report[7] = (int)intel_get_hit_instance_user_id(query, COMMITTED);
    report[8] = intel_get_hit_bvh_level(query, COMMITTED);
    put_matrix(report + 9, intel_get_hit_object_to_world(query, COMMITTED));
    put_matrix(report + 21, intel_get_hit_world_to_object(query, COMMITTED));
    // On Xe3, IGC forgets the kind of a hit that ends the search.
    bool is_triangle = ray.flags & intel_ray_flags_accept_first_hit_and_end_search
                           ? report[4] != 2
                           : intel_get_hit_candidate(query, COMMITTED) == intel_candidate_type_triangle;
    if (is_triangle) {
      intel_float3 corners[3];
      intel_get_hit_triangle_vertices(query, corners, COMMITTED);
      for (int corner = 0; corner < 3; corner++) put(report + 33 + 3 * corner, corners[corner]);
      report[42] = intel_get_hit_front_face(query, COMMITTED);
      report[43] = intel_get_hit_triangle_primitive_id(query, COMMITTED);
    }
  }
  intel_ray_query_abandon(query);
}
