struct pair { int first; long second; };
constant int offsets[4] = {10, 20, 30, 40};

long scaled(struct pair *pair) {
  switch (pair->second) {
  case 0: case 1: return 100 + pair->first;
  case 5000000000: return 300 + (int2)(pair->first, 9).yx.y;
  default: return -41;
  }
}
