// One product of a wave against the host's, with each element where AMD's Matrix Instruction Calculator puts it.

using Doubles = Vector<double, 4>;
enum Format { F64, F32, F16, BF16, FP8, BF8, I32, I8, U8, I4, U4 };

inline int bits_of(Format format) { return (int[]){64, 32, 16, 16, 8, 8, 32, 8, 8, 4, 4}[format]; }

inline float byte_value(Format format, u8 byte) {
  int fraction_bits = format == FP8 ? 3 : 2, exponent = (byte & 127) >> fraction_bits, one = 1 << fraction_bits;
  float value = std::ldexp(byte % one + (exponent ? one : 0), std::max(exponent, 1) - (format == FP8 ? 8 : 16) - fraction_bits);
  return byte == 128 ? NAN : byte > 128 ? -value : value;
}

// Of a small whole number.
inline u64 encoded(Format format, int value) {
  if (format == F64) return bits<u64>(double(value));
  if (format == F16) return bits<u64>(half(value));
  if (format <= BF16) return bits<u64>(float(value)) >> (format == BF16 ? 16 : 0);
  u64 byte = 0;
  while (format <= BF8 && byte_value(format, byte) != value) byte++;
  return format <= BF8 ? byte : u32(value) & ~0u >> (32 - bits_of(format));
}

struct Shape {
  int side, depth, blocks, lanes = 64, parts_power = 0, part = 0, pattern = 0, index_set = -1, high = 0;
  Format a, b, sum;

  Shape(int side, int depth, int blocks, Format a, Format sum = F32, int b = -1)
      : side(side), depth(depth), blocks(blocks), a(a), b(b < 0 ? a : Format(b)), sum(sum) {}
  Shape(Format a, Format b, Format sum, int high = 0) : side(16), depth(16), blocks(1), lanes(32), high(high), a(a), b(b), sum(sum) {}
  Shape with(int cbsz, int abid, int blgp) { return parts_power = cbsz, part = abid, pattern = blgp, *this; }
  Shape sparse(int set) { return index_set = set, *this; }

  int in_lane() const { return lanes == 32 ? 16 : depth * side * blocks / 64; }
  int factor_lane(int block, int line, int k) const { return line + side * (block + blocks * (k / in_lane())); }
  int a_lane(int lane) const { return parts_power ? lane % (64 >> parts_power) + part * (64 >> parts_power) : lane; }
  int b_lane(int lane) const {
    int moved[] = {lane, lane % 32, lane % 32 + 32, (lane + 16) % 64, lane % 16 + 16 * (pattern - 4)};
    return sum == F64 ? lane : moved[std::min(pattern, 4)];
  }
  // The lane and the item.
  std::pair<int, int> sum_place(int block, int i, int j) const {
    if (lanes == 32) return {i % 2 * 16 + j, bits_of(sum) == 16 ? i / 2 * 2 + high : i / 2};
    int height = sum == F64 ? 1 : 4, across = 64 / side, beside = (64 * height + side * side - 1) / (side * side);
    return {block % beside * side + i / height % across * beside * side + j, side * side / 64 * block + i / (height * across) * height + i % height};
  }
};

// A lane's registers of one operand.
template <class T> struct Items {
  T* words = managed<T>(64);
  Format format;
  int values[64][64] = {};

  Items(Format format) : format(format) {
    for (int lane = 0; lane < 64; lane++)
      for (int item = 0; item < 8 * sizeof(T) / bits_of(format); item++) set(lane, item, int(random_bits() % 7) - (format == U8 || format == U4 ? -8 : 3));
  }
  void set(int lane, int item, int value) {
    values[lane][item] = value;
    for (int bit = 0, width = bits_of(format); bit < width; bit++) {
      u8& byte = ((u8*)(words + lane))[(item * width + bit) / 8];
      byte = byte & ~(1 << (item * width + bit) % 8) | (encoded(format, value) >> bit & 1) << (item * width + bit) % 8;
    }
  }
};

template <class A, class B, class C, class F> __global__ void multiply(A* a, B* b, C* c, int* indices, F instruction) {
  // A wave of 32 has each factor twice.
  int lane = threadIdx.x, first = blockDim.x == 32 ? lane % 16 : lane;
  c[lane] = instruction(a[first], b[first], c[lane], indices[lane]);
}

template <class A, class B, class C, class F> void product(const char* name, Shape shape, F instruction) {
  Items<A> a(shape.a);
  Items<B> b(shape.b);
  Items<C> c(shape.sum);
  int* indices = managed<int>(64);
  for (int nibble = 0; nibble < 64 * 8; nibble++) indices[nibble / 8] |= u32("\x4\x8\xc\x9\xd\xe"[random_bits() % 6]) << nibble % 8 * 4;
  multiply<<<1, shape.lanes>>>(a.words, b.words, c.words, indices, instruction);
  if (hipDeviceSynchronize() != hipSuccess) exit(2);
  auto sign = [&](int operand) { return shape.sum == F64 && shape.pattern >> operand & 1 ? -1 : 1; };
  expect(name, [&](u32 at) {
    int block = at / shape.side / shape.side, i = at / shape.side % shape.side, j = at % shape.side;
    auto [lane, item] = shape.sum_place(block, i, j);
    int sum = sign(2) * c.values[lane][item], bytes = bits_of(shape.sum) / 8;
    for (int k = 0; k < shape.depth; k++) {
      int a_lane = shape.a_lane(shape.factor_lane(block, i, k)), within = k % shape.in_lane(), left = 0;
      if (shape.index_set < 0) left = a.values[a_lane][within];
      for (int held = within / 4 * 2; shape.index_set >= 0 && held < within / 4 * 2 + 2; held++)
        if ((indices[a_lane] >> (shape.index_set * shape.in_lane() + 2 * held) & 3) == k % 4) left = a.values[a_lane][held];
      sum += sign(0) * sign(1) * left * b.values[shape.b_lane(shape.factor_lane(block, j, k))][within];
    }
    u64 got = 0;
    memcpy(&got, (char*)(c.words + lane) + item * bytes, bytes);
    return got == encoded(shape.sum, sum) || sum == 0 && got << (65 - 8 * bytes) == 0;
  }, shape.blocks * shape.side * shape.side);
}
