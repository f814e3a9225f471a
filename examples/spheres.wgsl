// Polished spheres at dusk: a small ray tracer, with one work-item for each pixel.
//
//   genlift run examples/spheres.wgsl --global 768,432 --arg 'buffer:u32[768x432]' --save 0=spheres.png

@group(0) @binding(0) var<storage, read_write> picture: array<u32>;

// Rays along each side of a pixel. Try `--constant samples=1`.
override samples: u32 = 2;

const BOUNCES = 5;
const SPHERES = 8;
const FAR = 1e4;
const SUN = normalize(vec3(-0.62, 0.26, 0.74));

struct Ray { origin: vec3f, direction: vec3f }
struct Hit { distance: f32, sphere: i32 }

// The centre and the radius: one large sphere, and a growing spiral around it.
fn sphere(index: i32) -> vec4f {
    let angle = 4.1 + 0.86 * f32(index);
    let radius = select(0.2 + 0.055 * f32(index), 1.0, index == 0);
    let reach = select(1.75 + 0.1 * f32(index), 0.0, index == 0);
    return vec4(reach * cos(angle), radius, reach * sin(angle), radius);
}

fn tint(index: i32) -> vec3f {
    let hue = 0.5 + 0.45 * cos(0.85 * f32(index) + vec3(-0.6, -2.2, -3.9));
    return select(hue, vec3(0.92, 0.86, 0.8), index == 0);
}

// The nearest sphere, or the floor as sphere -1.
fn trace(ray: Ray) -> Hit {
    var hit = Hit(select(FAR, -ray.origin.y / ray.direction.y, ray.direction.y < 0), -1);
    for (var index = 0; index < SPHERES; index++) {
        let ball = sphere(index);
        let offset = ball.xyz - ray.origin;
        let along = dot(offset, ray.direction);
        let inside = along * along - dot(offset, offset) + ball.w * ball.w;
        let distance = along - sqrt(max(inside, 0));
        if inside > 0 && distance > 0 && distance < hit.distance {
            hit = Hit(distance, index);
        }
    }
    return hit;
}

fn sky(direction: vec3f) -> vec3f {
    let height = max(direction.y, 0);
    let sunward = max(dot(direction, SUN), 1e-3);
    let dusk = mix(vec3(0.05, 0.13, 0.42), vec3(1.0, 0.45, 0.25), exp(-6 * height));
    return dusk + vec3(1.0, 0.6, 0.3) * (0.6 * pow(sunward, 12) + 12 * pow(sunward, 900));
}

fn radiance(first: Ray) -> vec3f {
    var ray = first;
    var color = vec3(0.0);
    var carried = vec3(1.0);
    for (var bounce = 0; bounce < BOUNCES; bounce++) {
        let hit = trace(ray);
        if hit.distance >= FAR {
            break;
        }
        let point = ray.origin + hit.distance * ray.direction;
        var normal = vec3(0.0, 1.0, 0.0);
        var polish = vec3(0.12);
        if hit.sphere >= 0 {
            normal = normalize(point - sphere(hit.sphere).xyz);
            polish = tint(hit.sphere);
        }
        let surface = point + 1e-3 * normal;
        let fresnel = mix(polish, vec3(1.0), pow(max(1 + dot(normal, ray.direction), 1e-3), 5));
        var paint = polish;
        if hit.sphere < 0 {
            let tile = vec2i(floor(point.xz));
            paint = vec3(select(0.05, 0.6, ((tile.x + tile.y) & 1) == 0)) * exp(-0.04 * hit.distance);
        }
        let sunlit = max(dot(normal, SUN), 0) * f32(trace(Ray(surface, SUN)).distance >= FAR);
        color += carried * (1 - fresnel) * paint * (vec3(0.2, 0.25, 0.45) + vec3(3.0, 1.9, 1.1) * sunlit);
        carried *= fresnel;
        ray = Ray(surface, reflect(ray.direction, normal));
    }
    return color + carried * sky(ray.direction);
}

@compute @workgroup_size(8, 8)
fn main(@builtin(global_invocation_id) id: vec3u, @builtin(num_workgroups) groups: vec3u) {
    let size = groups.xy * 8;
    let eye = vec3(0.0, 1.7, -6.4);
    let forward = normalize(vec3(0.0, 0.75, 0.0) - eye);
    let up = cross(forward, vec3(1.0, 0.0, 0.0));
    var sum = vec3(0.0);
    for (var n = 0u; n < samples * samples; n++) {
        let within = (vec2f(vec2(n % samples, n / samples)) + 0.5) / f32(samples);
        let view = (vec2f(id.xy) + within - 0.5 * vec2f(size)) / f32(size.y);
        let light = radiance(Ray(eye, normalize(1.65 * forward + vec3(view.x, 0, 0) - view.y * up)));
        sum += 1 - exp(-1.5 * light);
    }
    picture[id.y * size.x + id.x] = pack4x8unorm(vec4(sqrt(sum / f32(samples * samples)), 1));
}
