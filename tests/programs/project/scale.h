#pragma once

// Multiplies `count` values in device memory, and returns the architecture that the kernel was built for.
int scale(int* values, int count, int factor);
