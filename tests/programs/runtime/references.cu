// Texture and surface references, and the instructions on textures that only PTX can spell.
#include <cuda.h>

#include "../cases/runtime.h"

#define OK(call) EXPECT(call, CUDA_SUCCESS)

// A module whose kernel runs `body`, and stores %r0 to %r7.
struct Module {
  CUmodule module;
  CUtexref texture;
  CUsurfref surface;

  Module(std::string body) {
    std::string text = R"(.version 8.1
      .target sm_90
      .address_size 64
      .global .texref picture;
      .global .surfref canvas;
      .global .u64 plain[16];
      .entry k(.param .u64 out) {
        .reg .b32 %r<8>; .reg .b32 %x<4>; .reg .b64 %l<2>; .reg .pred %p;
        mov.b32 %r0, 0; mov.b32 %r1, 0; mov.b32 %r2, 0; mov.b32 %r3, 0;
        mov.b32 %r4, 0; mov.b32 %r5, 0; mov.b32 %r6, 0; mov.b32 %r7, 0;
      )" + body + R"(
        ld.param.u64 %l0, [out];
        st.v4.b32 [%l0], {%r0, %r1, %r2, %r3};
        st.v4.b32 [%l0 + 16], {%r4, %r5, %r6, %r7};
      })";
    CHECK(cudaFree(nullptr));
    OK(cuModuleLoadData(&module, text.c_str()));
    OK(cuModuleGetTexRef(&texture, module, "picture"));
    OK(cuModuleGetSurfRef(&surface, module, "canvas"));
  }

  template <class T = u32> std::vector<T> run() {
    CUfunction kernel;
    T* out = upload(std::vector<T>(8));
    void* arguments[] = {&out};
    OK(cuModuleGetFunction(&kernel, module, "k"));
    OK(cuLaunchKernel(kernel, 1, 1, 1, 1, 1, 1, 0, nullptr, arguments, nullptr));
    return download(out, 8);
  }
};

// Of two rows.
template <class T> CUarray array_of(CUarray_format format, unsigned channels, std::vector<T> values, unsigned flags = 0) {
  CUarray array;
  size_t row = values.size() / 2 * sizeof(T);
  CUDA_ARRAY3D_DESCRIPTOR description{values.size() / 2 / channels, 2, 0, format, channels, flags};
  OK(cuArray3DCreate(&array, &description));
  CHECK(cudaMemcpy2DToArray((cudaArray_t)array, 0, 0, values.data(), row, row, 2, cudaMemcpyHostToDevice));
  return array;
}
template <class T> std::vector<T> contents(CUarray array, size_t count) {
  std::vector<T> values(count);
  size_t row = count / 2 * sizeof(T);
  CHECK(cudaMemcpy2DFromArray(values.data(), row, (cudaArray_t)array, 0, 0, row, 2, cudaMemcpyDeviceToHost));
  return values;
}
template <class T> bool same(std::vector<T> got, std::vector<T> want) { return want.resize(got.size()), got == want; }

CASE(a_reference_follows_its_settings) {
  Module module("tex.2d.v4.f32.f32 {%r0, %x1, %x2, %x3}, [picture, {1.0, 0.5}];"
                "mov.u64 %l1, picture; tex.2d.v4.f32.f32 {%r1, %x1, %x2, %x3}, [%l1, {9.0, 1.5}];");
  CUarray array = array_of<float>(CU_AD_FORMAT_FLOAT, 1, {1, 2, 4, 8}), bound;
  OK(cuTexRefSetArray(module.texture, array, CU_TRSA_OVERRIDE_FORMAT));
  EXPECT(same(module.run<float>(), {2, 8}), true);
  OK(cuTexRefSetFilterMode(module.texture, CU_TR_FILTER_MODE_LINEAR));
  OK(cuTexRefSetAddressMode(module.texture, 0, CU_TR_ADDRESS_MODE_BORDER));
  EXPECT(same(module.run<float>(), {1.5, 0}), true);
  OK(cuTexRefGetArray(&bound, module.texture));
  EXPECT(bound, array);
  for (const char* name : {"plain", "canvas", "absent"})
    EXPECT(cuModuleGetTexRef(&module.texture, module.module, name), CUDA_ERROR_NOT_FOUND);
}

CASE(settings_last_as_long_as_their_module) {
  for (int load = 0; load < 2; load++) {
    Module module("");
    CUfilter_mode filter;
    OK(cuTexRefGetFilterMode(&filter, module.texture));
    EXPECT(filter, CU_TR_FILTER_MODE_POINT);
    OK(cuTexRefSetFilterMode(module.texture, CU_TR_FILTER_MODE_LINEAR));
    OK(cuModuleGetTexRef(&module.texture, module.module, "picture"));
    OK(cuTexRefGetFilterMode(&filter, module.texture));
    EXPECT(filter, CU_TR_FILTER_MODE_LINEAR);
    OK(cuModuleUnload(module.module));
  }
}

CASE(linear_memory_is_bound_with_an_offset) {
  Module module("tex.1d.v4.s32.s32 {%r0, %r1, %x2, %x3}, [picture, {2}];");
  size_t offset;
  short* values = upload<short>({1, 2, 3, 4, -5, 6});
  OK(cuTexRefSetAddress(&offset, module.texture, (CUdeviceptr)(values + 2), 8));
  OK(cuTexRefSetFormat(module.texture, CU_AD_FORMAT_SIGNED_INT16, 2));
  OK(cuTexRefSetFlags(module.texture, CU_TRSF_READ_AS_INTEGER));
  EXPECT(offset, 4);
  EXPECT(same(module.run<int>(), {-5, 6}), true);
}

CASE(queries_give_the_format) {
  Module module("txq.channel_data_type.b32 %r0, [picture]; txq.channel_order.b32 %r1, [picture];"
                "suq.channel_data_type.b32 %r2, [canvas]; suq.channel_order.b32 %r3, [canvas];"
                "txq.width.b32 %r4, [picture]; txq.num_samples.b32 %r5, [picture];"
                "txq.force_unnormalized_coords.b32 %r6, [picture]; suq.memory_layout.b32 %r7, [canvas];");
  OK(cuTexRefSetArray(module.texture, array_of(CU_AD_FORMAT_UNSIGNED_INT8, 4, std::vector<char>(24)), 1));
  OK(cuSurfRefSetArray(module.surface, array_of(CU_AD_FORMAT_SIGNED_INT16, 2, std::vector<short>(4), 2), 0));
  // CL_UNORM_INT8, CL_RGBA, CL_SIGNED_INT16 and CL_RG.
  EXPECT(same(module.run(), {0x10D2, 0x10B5, 0x10D8, 0x10B2, 3}), true);
}

CASE(handles_tell_their_kind) {
  std::string body;
  int result = 0;
  for (std::string variable : {"picture", "canvas", "plain"})
    for (std::string kind : {"texref", "surfref"})
      body += "mov.u64 %l1, " + variable + "; istypep." + kind + " %p, %l1; selp.b32 %r" + std::to_string(result++) + ", 1, 0, %p;";
  EXPECT(same(Module(body).run(), {1, 0, 0, 1, 0, 0}), true);
}

CASE(depths_are_compared_before_they_are_filtered) {
  Module module("tex.2d.v4.f32.f32 {%r0, %x1, %x2, %x3}, [picture, {1.0, 1.0}], 0.3;"
                "tex.2dms.v4.f32.s32 {%r1, %x1, %x2, %x3}, [picture, {0, 1, 0, 0}];"
                "tld4.r.2d.v4.f32.f32 {%r4, %r5, %r6, %r7}, [picture, {1.0, 1.0}], 0.6;");
  OK(cuTexRefSetArray(module.texture, array_of<float>(CU_AD_FORMAT_FLOAT, 1, {0.25, 0.5, 0.75, 1}, CUDA_ARRAY3D_DEPTH_TEXTURE), 1));
  OK(cuTexRefSetFilterMode(module.texture, CU_TR_FILTER_MODE_LINEAR));
  EXPECT(same(module.run<float>(), {0.75, 0.5, 0, 0, 1, 1, 0, 0}), true);
}

template <class T> std::vector<T> after(const char* body, CUarray_format format, unsigned channels, std::vector<T> values) {
  Module module(body);
  CUarray array = array_of(format, channels, values, CUDA_ARRAY3D_SURFACE_LDST);
  OK(cuSurfRefSetArray(module.surface, array, 0));
  module.run();
  return contents<T>(array, values.size());
}

CASE(formatted_stores_convert_and_count_texels) {
  const char* integers = "sust.p.2d.v2.b32.trap [canvas, {1, 0}], {300, -7}; sust.p.2d.v2.b32.zero [canvas, {2, 0}], {1, 1};";
  EXPECT(same(after(integers, CU_AD_FORMAT_SIGNED_INT8, 2, std::vector<signed char>(8)), {0, 0, 127, -7}), true);
  EXPECT(same(after(integers, CU_AD_FORMAT_SIGNED_INT32, 1, std::vector<int>(4)), {0, 300}), true);
  const char* floats = "sust.p.2d.v4.b32.clamp [canvas, {7, 0}], {0f3F800000, 0fC0000000, 0f3E800000, 0f00000000};";
  using Halves = std::vector<unsigned short>;
  EXPECT(same(after(floats, CU_AD_FORMAT_HALF, 4, Halves(16)), {0, 0, 0, 0, 0x3c00, 0xc000, 0x3400}), true);
  EXPECT(same(after(floats, CU_AD_FORMAT_UNORM_INT8X4, 4, std::vector<unsigned char>(8)), {255, 0, 64}), true);
}

CASE(formatted_reductions_take_the_sign_of_the_format) {
  const char* body = "sured.p.min.2d.b32.trap [canvas, {1, 0}], -1; sured.p.add.2d.b32.trap [canvas, {0, 1}], 4;";
  EXPECT(same(after<int>(body, CU_AD_FORMAT_SIGNED_INT32, 1, {5, 6, 7, 8}), {5, -1, 11, 8}), true);
  EXPECT(same(after<int>(body, CU_AD_FORMAT_UNSIGNED_INT32, 1, {5, 6, 7, 8}), {5, 6, 11, 8}), true);
}

CASE(rare_special_registers) {
  auto got = Module(".shared .b8 own[200]; st.shared.b8 [own], 1;"
                    "mov.u32 %r0, %reserved_smem_offset_begin; mov.u32 %r1, %reserved_smem_offset_end;"
                    "mov.u32 %r2, %reserved_smem_offset_cap; mov.u32 %r3, %aggr_smem_size; mov.u32 %r4, %total_smem_size;"
                    "mov.u64 %l1, %current_graph_exec; cvt.u32.u64 %r5, %l1; mov.u32 %r6, %pm7;")
                 .run();
  EXPECT(got[0] >= 200 && got[1] - got[0] == got[2], true);
  EXPECT(got[3] - got[4], 1024);
  EXPECT(got[5] | got[6], 0);
}
