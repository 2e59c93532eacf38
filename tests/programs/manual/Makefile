NVCC = $(if $(CUDA_PATH),"$(CUDA_PATH)/bin/nvcc",nvcc)

.PHONY: all benchmark
all:
	$(NVCC) app.cu -o made

benchmark:
	ncu --metrics gpu__time_duration.sum ./app
