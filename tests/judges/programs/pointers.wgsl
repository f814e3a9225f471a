// Pointers to members, elements and columns as arguments, also through another such pointer.
// run: --global 1 --arg buffer:u32:1,7,0,0,0,0 --constant step=10
// out: arg 0: 10 30 20 10 5 11
requires unrestricted_pointer_parameters;
struct Rng { seed: u32, state: array<u32, 3> }
@group(0) @binding(0) var<storage, read_write> io: array<u32>;
var<private> all: array<Rng, 2>;
override step: u32;

fn next(state: ptr<function, u32>) -> u32 { *state += step; return *state; }
fn pick(states: ptr<function, array<u32, 3>>, index: u32) -> u32 { return next(&(*states)[index]); }
fn double(column: ptr<function, vec2f>) { *column *= 2; }
// The caller's variable changes at once, not when the call returns.
fn peek(seed: ptr<private, u32>) -> u32 { *seed = 11; return all[1].seed; }

@compute @workgroup_size(1) fn main() {
  let near = io[0];
  let far = io[1];
  var rng: Rng;
  io[0] = next(&rng.seed);
  for (var n = 0; n < 3; n++) { io[1] = pick(&rng.state, near); }
  let last = &rng.state[far];
  next(last);
  io[2] = next(last);
  io[3] = rng.seed + rng.state[0];
  var m = mat2x2f(1, 1, 1, 2);
  if near == 1 { double(&m[near]); }
  io[4] = u32(m[0].x + m[1].y);
  io[5] = peek(&all[near].seed);
}
