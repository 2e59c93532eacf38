// Jobs that are large in other ways than in their instructions: growth JOB SIZE. Each checks its result. Link with -lcuda.
#include <cuda.h>

#include <functional>
#include <map>
#include <string>

#include "../workloads/common.h"

using std::string;
using std::to_string;

int size, *total;

// Counts only if it runs in its turn.
__global__ void count(int* total, int turn) { *total += *total == turn; }
__global__ void add(int* total) { atomicAdd(total, 1); }

cudaStream_t new_stream() {
  cudaStream_t stream;
  CHECK(cudaStreamCreate(&stream));
  return stream;
}

void chained_streams() {
  cudaEvent_t last = nullptr;
  for (int turn = 0; turn < size; turn++) {
    cudaStream_t stream = new_stream();
    if (last) CHECK(cudaStreamWaitEvent(stream, last));
    count<<<1, 1, 0, stream>>>(total, turn);
    CHECK(cudaEventCreate(&last));
    CHECK(cudaEventRecord(last, stream));
  }
}

// The default stream alone keeps them in order.
void alternating_streams() {
  for (int turn = 0; turn < size; turn++) count<<<1, 1, 0, turn % 2 ? new_stream() : nullptr>>>(total, turn);
}

void independent_streams() {
  std::vector<cudaStream_t> streams(size);
  for (auto& stream : streams) add<<<1, 1, 0, stream = new_stream()>>>(total);
  for (auto stream : streams) CHECK(cudaStreamSynchronize(stream));
}

// Of twice as many nodes between a first and a last one, every other is destroyed.
void graph_nodes() {
  cudaGraph_t graph;
  cudaGraphNode_t first, last;
  void* arguments[] = {&total};
  cudaKernelNodeParams kernel{(void*)add, 1, 1, 0, arguments};
  std::vector<cudaGraphNode_t> nodes(2 * size);
  CHECK(cudaGraphCreate(&graph, 0));
  CHECK(cudaGraphAddEmptyNode(&first, graph, nullptr, 0));
  for (auto& node : nodes) CHECK(cudaGraphAddKernelNode(&node, graph, &first, 1, &kernel));
  CHECK(cudaGraphAddEmptyNode(&last, graph, nodes.data(), nodes.size()));
  for (int at = 0; at < size; at++) CHECK(cudaGraphDestroyNode(nodes[2 * at]));
  cudaGraphExec_t executable;
  CHECK(cudaGraphInstantiate(&executable, graph, 0));
  CHECK(cudaGraphLaunch(executable, 0));
}

// `body` has the address of the total in %a, and its value in %t.
string entry(const string& name, const string& body) {
  return ".entry " + name + "(.param .u64 total) {\n.reg .pred %p; .reg .b64 %a; .reg .b32 %t;\n" +
         "ld.param.u64 %a, [total]; ld.global.u32 %t, [%a];\n" + body + "st.global.u32 [%a], %t; ret; }\n";
}

string for_each(const std::function<string(const string&)>& text) {
  string all;
  for (int at = 0; at < size; at++) all += text(to_string(at));
  return all;
}

void launch_from(const string& entries, int kernels) {
  CUmodule module;
  CUfunction kernel;
  void* arguments[] = {&total};
  bool failed = cuModuleLoadData(&module, (".version 8.0\n.target sm_80\n.address_size 64\n" + entries).c_str());
  for (int at = 0; at < kernels && !failed; at++)
    failed = cuModuleGetFunction(&kernel, module, ("k" + to_string(at)).c_str()) ||
             cuLaunchKernel(kernel, 1, 1, 1, 1, 1, 1, 0, nullptr, arguments, nullptr);
}

void kernels() {
  launch_from(for_each([](auto& at) { return entry("k" + at, "add.u32 %t, %t, 1;\n"); }), size);
}

// As many values as branches are live across all of those, and each branch changes one.
void live_values() {
  string body = ".reg .b32 %v<" + to_string(size) + ">;\n";
  body += for_each([](auto& at) { return "ld.volatile.global.u32 %v" + at + ", [%a];\n"; });
  body += for_each([](auto& at) {
    return "setp.gt.u32 %p, %t, " + at + "; @%p bra L" + at + "; st.volatile.global.u32 [%a], %v" + at + "; add.u32 %v" +
           at + ", %v" + at + ", 1; L" + at + ":\n";
  });
  launch_from(entry("k0", body + for_each([](auto& at) { return "add.u32 %t, %t, %v" + at + ";\n"; })), 1);
}

void allocations() {
  int made = 0;
  for (void* small; made < size && cudaMalloc(&small, 64) == cudaSuccess;) made++;
  CHECK(cudaMemcpy(total, &made, sizeof made, cudaMemcpyHostToDevice));
}

#define JOB(name) {#name, name}

int main(int argc, char** argv) {
  const std::map<string, void (*)()> jobs{JOB(chained_streams), JOB(alternating_streams), JOB(independent_streams),
                                          JOB(graph_nodes),     JOB(kernels),             JOB(live_values),
                                          JOB(allocations)};
  if (argc < 3) {
    for (auto& job : jobs) puts(job.first.c_str());
    return 0;
  }
  size = atoi(argv[2]);
  total = upload(std::vector<int>(1));
  double seconds = timed(jobs.at(argv[1]));
  return verdict(download(total, 1)[0] != size, seconds);
}
