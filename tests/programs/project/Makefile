# The ways in which Makefiles reach CUDA. None of them knows of softwarp.
NVCC ?= nvcc
CUDA_PATH ?= /usr/local/cuda

# Machine code alone, for cards that nvcc has since dropped, and the static runtime.
by_variable: main.cpp scale.cu
	$(NVCC) -gencode arch=compute_35,code=sm_35 -gencode arch=compute_70,code=\"sm_70,sm_72\" -cudart static -o $@ $^

by_name: main.cpp scale.cu
	nvcc -arch=native -c scale.cu -o $@.o
	$(CXX) -I/usr/local/cuda/include main.cpp $@.o -L/usr/local/cuda/lib64 -lcudart -o $@

by_folder: main.cpp scale.cu
	"$(CUDA_PATH)/bin/nvcc" -arch=compute_80 -code=sm_80 -c scale.cu -o $@.o
	$(CXX) -I"$(CUDA_PATH)/include" main.cpp $@.o -L"$(CUDA_PATH)/lib64" -lcudart_static -lrt -ldl -pthread -o $@
