// CUDA's cases for graphs, pools, virtual memory, cooperative launches and textures, built as HIP from the same source,
// and then the cases of what HIP does its own way there. They need two devices.
// LIBRARY is the version of libamdhip64 that it is linked with.
#include "cuda_names.h"

#include "../cases/graphs.cu"
#include "../cases/grid_sync.h"
#include "../runtime/pools.h"
#include "../runtime/virtual_memory.h"

#include "cooperation.h"
#include "graphs.h"
#include "virtual_memory.h"

// gfx942 has no texture units.
#ifndef NO_IMAGES
#include "../cases/textures.h"
#include "surfaces.h"
#include "textures.h"
#endif
