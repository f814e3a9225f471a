// Uses a function and a variable of another module.
// run: linked/library.cl --global 4 --arg buffer:i64:0,1,5000000000,3
// out: arg 0: 110 121 332 -1
// run: --global 4 --arg buffer:i64[4]
// error: function `scaled` is imported, and nothing defines it
// run: linked/library.cl linked/library.cl --global 4 --arg buffer:i64[4]
// error: is defined in two modules
struct pair { int first; long second; };
extern constant int offsets[4];
long scaled(struct pair *pair);

kernel void use(global long *io) {
  size_t i = get_global_id(0);
  struct pair pair = {i, io[i]};
  io[i] = scaled(&pair) + offsets[i];
}
