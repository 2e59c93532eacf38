# The ways in which CMake projects reach CUDA. None of them knows of softwarp.
cmake_minimum_required(VERSION 3.24)
project(scale LANGUAGES CXX)
enable_language(CUDA)
find_package(CUDAToolkit REQUIRED)

add_library(kernels STATIC scale.cu)

add_executable(default_runtime main.cpp)
target_include_directories(default_runtime PRIVATE ${CMAKE_CUDA_TOOLKIT_INCLUDE_DIRECTORIES})
target_link_libraries(default_runtime kernels)

add_executable(shared_runtime main.cpp)
target_link_libraries(shared_runtime kernels CUDA::cudart)

add_executable(static_runtime main.cpp)
target_link_libraries(static_runtime kernels CUDA::cudart_static)
