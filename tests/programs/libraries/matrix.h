// Matrices in double precision, with plain loops for their arithmetic: the oracle for the libraries.
#pragma once
#include <cuComplex.h>
#include <cuda_bf16.h>
#include <cuda_fp16.h>
#include <cuda_fp8.h>

#include <complex>
#include <functional>
#include <type_traits>

#include "../cases/case.h"

using Z = std::complex<double>;

template <class T> constexpr bool is_complex = std::is_same_v<T, cuComplex> || std::is_same_v<T, cuDoubleComplex>;
template <class T> using Real = std::conditional_t<std::is_same_v<T, cuComplex>, float, std::conditional_t<is_complex<T>, double, T>>;

template <class T> T narrow(Z value) {
  if constexpr (is_complex<T>) return T{Real<T>(value.real()), Real<T>(value.imag())};
  else if constexpr (std::is_arithmetic_v<T>) return T(value.real());
  else return T(float(value.real()));
}

template <class T> Z widen(T value) {
  if constexpr (is_complex<T>) return {value.x, value.y};
  else if constexpr (std::is_arithmetic_v<T>) return double(value);
  else return float(value);
}

// Relative to the largest element.
template <class T> constexpr double tolerance = std::is_integral_v<T> ? 0 : sizeof(Real<T>) == 8 ? 1e-12 : sizeof(Real<T>) == 4 ? 2e-5 : sizeof(T) == 2 ? 8e-3 : 0.07;

struct Dense {
  int rows, columns;
  std::vector<Z> values;

  Dense(int rows, int columns, const std::function<Z(int, int)>& value) : rows(rows), columns(columns) {
    for (int column = 0; column < columns; column++)
      for (int row = 0; row < rows; row++) values.push_back(value(row, column));
  }
  Z operator()(int row, int column = 0) const { return values[row + column * rows]; }
  Dense map(const std::function<Z(int, int, Z)>& value) const {
    return Dense(rows, columns, [&](int row, int column) { return value(row, column, (*this)(row, column)); });
  }
  // By a cublasOperation_t.
  Dense op(int operation) const {
    if (!operation) return *this;
    return Dense(columns, rows, [&](int row, int column) { return operation == 2 ? conj((*this)(column, row)) : (*this)(column, row); });
  }
};

inline Dense operator+(const Dense& a, const Dense& b) { return a.map([&](int row, int column, Z value) { return value + b(row, column); }); }
inline Dense operator*(Z factor, const Dense& a) { return a.map([&](int, int, Z value) { return factor * value; }); }
inline Dense operator*(const Dense& a, const Dense& b) {
  return Dense(a.rows, b.columns, [&](int row, int column) {
    Z sum = 0;
    for (int k = 0; k < a.columns; k++) sum += a(row, k) * b(k, column);
    return sum;
  });
}

inline void expect_near(const Dense& got, const Dense& want, double tolerance, int line = __builtin_LINE()) {
  double scale = 1e-30;
  for (Z value : want.values) scale = std::max(scale, abs(value));
  for (size_t at = 0; at < want.values.size(); at++) {
    Z a = got.values.at(at), b = want.values[at];
    if (!(abs(a - b) <= tolerance * scale) && mismatches++ < 8)
      printf("line %d, element %zu: got %g%+gi, want %g%+gi\n", line, at, a.real(), a.imag(), b.real(), b.imag());
  }
}

inline Dense scalar(Z value) { return Dense(1, 1, [&](int, int) { return value; }); }

inline Dense random_matrix(int rows, int columns, double scale = 1) {
  auto part = [&] { return scale * (next_random() % 2001 / 1000.0 - 1); };
  return Dense(rows, columns, [&](int, int) { return Z(part(), part()); });
}

// A matrix in an allocation that ends with its last element. The gaps hold a value that no call may change.
template <class T> struct OnDevice {
  Dense given;
  // A vector's step is that of its rows, and may be negative.
  int row_step, ld;
  T* at;

  OnDevice(const Dense& values, int row_step = 1, int ld = 0)
      : given(values.map([](int, int, Z value) { return widen(narrow<T>(value)); })), row_step(row_step), ld(ld ? ld : values.rows + 3) {
    at = upload(storage(given));
  }
  OnDevice(int rows, int columns, int row_step = 1) : OnDevice(random_matrix(rows, columns, std::is_integral_v<T> ? 127 : 1), row_step) {}
  OnDevice(const OnDevice&) = delete;
  ~OnDevice() { cudaFree(at); }

  size_t index(int row, int column) const { return (row_step < 0 ? (row + 1 - given.rows) * row_step : row * row_step) + column * ld; }
  std::vector<T> storage(const Dense& values) const {
    std::vector<T> all((given.rows - 1) * abs(row_step) + (given.columns - 1) * ld + 1, narrow<T>(3));
    for (int column = 0; column < given.columns; column++)
      for (int row = 0; row < given.rows; row++) all[index(row, column)] = narrow<T>(values(row, column));
    return all;
  }
  Dense now(int line = __builtin_LINE()) const {
    std::vector<T> all = download(at, storage(given).size());
    Dense values = given.map([&](int row, int column, Z) { return widen(all[index(row, column)]); });
    if (memcmp(all.data(), storage(values).data(), all.size() * sizeof(T)) && mismatches++ < 8) printf("line %d: a gap has changed\n", line);
    return values;
  }
  void expect(const Dense& want, int line = __builtin_LINE()) const { expect_near(now(line), want, tolerance<T>, line); }
};

#define OK(call) EXPECT(call, 0)

// Runs the body with each of the calls as `call`, and its type as `T`.
#define WITH(type, function, ...) { using T = type; auto call = function; __VA_ARGS__ }
