// Clang's CUDA wrapper includes this header of cuRAND and needs nothing from it. This spares the tests that download.
