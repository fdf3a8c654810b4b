// Which modules load, and the driver's calls for modules, linking and launches.
#include "probe.hpp"

// The parts of a module with one kernel, `kern`, that has a register of each type.
struct Module {
  std::string header = ".version 8.7 .target sm_80";
  std::string before, parameters, directives, body, after;

  std::string text() const {
    return header + " .address_size 64\n" + before + "\n.visible .entry kern(.param .u64 out" + parameters + ") " +
           directives + " {\n.reg .pred p; .reg .b16 h; .reg .b32 r; .reg .b64 d; .reg .f32 f;\n" +
           "ld.param.u64 d, [out];\n" + body + "\nret;\n}\n" + after + "\n";
  }
};

CUresult load(const void* image, CUfunction* kernel) {
  must(cudaFree(nullptr));
  CUmodule module;
  const CUresult result = cuModuleLoadData(&module, image);
  return result ? result : cuModuleGetFunction(kernel, module, "kern");
}

void show_load(const Module& module) {
  CUfunction kernel;
  show(load(module.text().c_str(), &kernel) ? "refused" : "loads");
}

PROBE(ptx_valid) { show_load({.body = "add.s32 r, r, 1;"}); }

PROBE(ptx_version_never_existed) { show_load({.header = ".version 7.9 .target sm_75"}); }

PROBE(ptx_version_too_old_for_sm_80) { show_load({.header = ".version 6.5 .target sm_80"}); }

PROBE(ptx_target_never_existed) { show_load({.header = ".version 8.0 .target sm_77"}); }

PROBE(ptx_target_sm_80a) { show_load({.header = ".version 8.0 .target sm_80a"}); }

PROBE(ptx_target_debug_without_sections) { show_load({.header = ".version 8.0 .target sm_75, debug"}); }

PROBE(ptx_target_both_texmodes) {
  show_load({.header = ".version 8.0 .target sm_75, texmode_unified, texmode_independent"});
}

PROBE(ptx_address_size_twice) { show_load({.header = ".version 8.0 .target sm_75 .address_size 64"}); }

PROBE(ptx_needs_version_cache_hint) {
  show_load({.header = ".version 7.0 .target sm_80", .body = "ld.global.L2::cache_hint.u32 r, [d], d;"});
}

PROBE(ptx_needs_version_eviction) {
  show_load({.header = ".version 7.0 .target sm_80", .body = "ld.global.L1::evict_last.u32 r, [d];"});
}

PROBE(ptx_needs_version_shared_cta) {
  show_load({.header = ".version 7.5 .target sm_80", .body = "ld.shared::cta.u32 r, [r];"});
}

PROBE(ptx_needs_version_createpolicy) {
  show_load({.header = ".version 7.1 .target sm_80", .body = "createpolicy.fractional.L2::evict_last.b64 d, 1.0;"});
}

PROBE(ptx_needs_version_b128) {
  show_load({.header = ".version 8.0 .target sm_80", .body = ".reg .b128 q; ld.global.b128 q, [d];"});
}

PROBE(ptx_needs_version_ldmatrix) {
  show_load({.header = ".version 6.3 .target sm_75", .body = "ldmatrix.sync.aligned.m8n8.x1.shared.b16 {r}, [r];"});
}

PROBE(ptx_needs_version_cp_async_ignore) {
  show_load({.header = ".version 7.0 .target sm_80", .body = "cp.async.ca.shared.global [r], [d], 4, p;"});
}

PROBE(ptx_needs_version_shfl_sync) {
  show_load({.header = ".version 5.0 .target sm_60", .body = "shfl.sync.idx.b32 r, r, 0, 31, -1;"});
}

PROBE(ptx_needs_version_sparse_ordered) {
  show_load(
      {.header = ".version 8.0 .target sm_80",
       .body =
           "mma.sp::ordered_metadata.sync.aligned.m16n8k16.row.col.f16.f16.f16.f16 {r,r}, {r,r}, {r,r}, {r,r}, r, 0;"});
}

PROBE(ptx_needs_version_large_parameters) {
  show_load({.header = ".version 8.0 .target sm_80", .parameters = ", .param .b8 big[8192]"});
}

PROBE(ptx_needs_version_alias) {
  show_load({.header = ".version 6.0 .target sm_70", .before = ".func f() { ret; } .func g(); .alias g, f;"});
}

PROBE(ptx_needs_version_mask) {
  show_load({.header = ".version 7.0 .target sm_80", .before = ".global .b32 g; .global .u8 a[1] = {0xff(g)};"});
}

PROBE(ptx_needs_target_cp_async) {
  show_load({.header = ".version 8.0 .target sm_75", .body = "cp.async.ca.shared.global [r], [d], 4;"});
}

PROBE(ptx_needs_target_explicitcluster) { show_load({.directives = ".explicitcluster"}); }

PROBE(ptx_needs_target_unified) { show_load({.before = ".global .attribute(.unified(1,2)) .b32 g;"}); }

PROBE(ptx_wmma_without_aligned) { show_load({.body = "wmma.load.c.sync.row.m16n16k16.f16 {r,r,r,r}, [d];"}); }

PROBE(ptx_wmma_satfinite_float) {
  show_load({.body = "wmma.mma.sync.aligned.row.row.m16n16k16.f16.f16.satfinite "
                     "{r,r,r,r},{r,r,r,r,r,r,r,r},{r,r,r,r,r,r,r,r},{r,r,r,r};"});
}

PROBE(ptx_maxntid_zero) { show_load({.directives = ".maxntid 0"}); }

PROBE(ptx_maxnreg_zero) { show_load({.directives = ".maxnreg 0"}); }

PROBE(ptx_maxnctapersm) { show_load({.directives = ".maxnctapersm 2"}); }

PROBE(ptx_maxnreg_on_func) { show_load({.before = ".func f() .maxnreg 32 { ret; }"}); }

PROBE(ptx_noreturn_with_result) { show_load({.before = ".func (.param .b32 x) f() .noreturn { trap; }"}); }

PROBE(ptx_param_vector) { show_load({.parameters = ", .param .v2 .u32 x"}); }

PROBE(ptx_param_ptr_on_func) { show_load({.before = ".func f(.param .u64 .ptr .global x) { ret; }"}); }

PROBE(ptx_func_two_results) { show_load({.before = ".func (.param .b32 a, .param .b32 b) f() { ret; }"}); }

PROBE(ptx_vector_256) { show_load({.body = ".reg .v4 .f64 v;"}); }

PROBE(ptx_common_const) { show_load({.before = ".common .const .b32 g;"}); }

PROBE(ptx_samplerref_unified) { show_load({.before = ".global .samplerref t;"}); }

PROBE(ptx_file_twice) { show_load({.before = ".file 1 \"a.cu\"\n.file 1 \"b.cu\"\n"}); }

PROBE(ptx_section_garbage) { show_load({.before = ".section .debug_info { what is this }"}); }

PROBE(ptx_func_used_before_declared) { show_load({.body = "call later, ();", .after = ".func later() { ret; }"}); }

PROBE(ptx_extern_func_address) {
  show_load({.before = ".extern .func missing();", .body = "mov.u64 d, missing; st.global.u64 [d], d;"});
}

PROBE(ptx_func_declared_never_defined) { show_load({.before = ".func missing();"}); }

PROBE(ptx_extern_then_defined) { show_load({.before = ".extern .func f(); .func f() { ret; }"}); }

PROBE(ptx_linkage_differs) { show_load({.before = ".func f(); .visible .func f() { ret; }"}); }

PROBE(ptx_prototype_type_differs) { show_load({.before = ".func f(.param .f32 a); .func f(.param .u32 a) { ret; }"}); }

PROBE(ptx_prototype_align_differs) {
  show_load({.before = ".func f(.param .align 4 .b8 a[16]); .func f(.param .align 16 .b8 a[16]) { ret; }"});
}

PROBE(ptx_call_arg_type_differs) { show_load({.before = ".func f2(.reg .u32 a) { ret; }", .body = "call f2, (f);"}); }

PROBE(ptx_call_with_kernel_param) {
  show_load({.before = ".func f2(.param .u64 a) { ret; }", .body = "call f2, (out);"});
}

PROBE(ptx_call_predicated_store) {
  show_load({.before = ".func f2(.param .b32 a) { ret; }",
             .body = "{ .param .b32 a; @p st.param.b32 [a], r; call f2, (a); }"});
}

PROBE(ptx_func_writes_its_param) { show_load({.before = ".func f2(.param .b32 a) { st.param.b32 [a], 1; ret; }"}); }

PROBE(ptx_address_of_argument) {
  show_load({.before = ".func f2(.param .b32 a) { ret; }", .body = "{ .param .b32 a; mov.u64 d, a; call f2, (a); }"});
}

PROBE(ptx_label_is_register) { show_load({.body = "r: ret;"}); }

PROBE(ptx_reg_redeclared_range) { show_load({.body = ".reg .b32 x1; .reg .b32 x<4>;"}); }

PROBE(ptx_name_WARP_SZ) { show_load({.body = ".reg .b32 WARP_SZ;"}); }

PROBE(ptx_non_ascii_comment) { show_load({.body = "// caf\303\251\n"}); }

PROBE(ptx_non_ascii_byte_order_mark) { show_load({.header = "\357\273\277.version 8.0 .target sm_75"}); }

PROBE(ptx_operand_clock64_in_32_bits) { show_load({.body = "mov.u32 r, %clock64;"}); }

PROBE(ptx_operand_laneid_in_16_bits) { show_load({.body = "mov.u16 h, %laneid;"}); }

PROBE(ptx_operand_global_load_by_32_bit_address) { show_load({.body = "ld.global.u32 r, [r];"}); }

PROBE(ptx_valid_vector_of_mixed_registers) { show_load({.body = "ld.global.v2.u32 {r, f}, [d];"}); }

PROBE(ptx_operand_load_into_sinks_only) { show_load({.body = "ld.global.v2.u32 {_, _}, [d];"}); }

PROBE(ptx_suffix_lo_after_type) { show_load({.body = "mul.s32.lo r, r, r;"}); }

PROBE(ptx_literal_negated_hex_float) { show_load({.body = "add.f32 f, f, -0f3f800000;"}); }

PROBE(ptx_operand_cvt_of_variable) { show_load({.before = ".global .b32 g;", .body = "cvt.u64.u64 d, g;"}); }

PROBE(ptx_operand_arrive_with_no_threads) { show_load({.body = "bar.arrive 1, 0;"}); }

PROBE(ptx_operand_mma_tf32_in_float_registers) {
  show_load({.body = "mma.sync.aligned.m16n8k8.row.col.f32.tf32.tf32.f32 {f,f,f,f}, {f,f,f,f}, {f,f}, {f,f,f,f};"});
}

PROBE(ptx_operand_mma_f16_in_float_registers) {
  show_load({.body = "mma.sync.aligned.m16n8k8.row.col.f32.f16.f16.f32 {f,f,f,f}, {f,f}, {f}, {f,f,f,f};"});
}

PROBE(ptx_operand_sparse_selector_out_of_range) {
  show_load({.body = "mma.sp.sync.aligned.m16n8k32.row.col.f16.f16.f16.f16 {r,r}, {r,r,r,r}, {r,r,r,r}, {r,r}, r, 3;"});
}

PROBE(ptx_operand_policy_fraction_of_2) { show_load({.body = "createpolicy.fractional.L2::evict_last.b64 d, 2.0;"}); }

PROBE(ptx_operand_policy_range_above_total) {
  show_load({.body = "createpolicy.range.L2::evict_last.b64 d, [d], 256, 128;"});
}

PROBE(ptx_operand_prefetch_in_wrong_space) {
  show_load({.before = ".shared .b32 s;", .body = "prefetch.global.L2 [s];"});
}

PROBE(ptx_version_from_the_future) {
  CUfunction kernel;
  show(load(Module{.header = ".version 20.0 .target sm_80"}.text().c_str(), &kernel));
}

PROBE(ptx_target_of_another_architecture) {
  const bool is_that_one = attribute(cudaDevAttrComputeCapabilityMajor) == 12;
  show_load({.header = is_that_one ? ".version 8.7 .target sm_100a" : ".version 8.7 .target sm_120a"});
}

const char kBadKernel[] = ".entry other() { .reg .b32 r; add.b32 r, r, r; ret; }";

PROBE(other_kernel_is_invalid_in_small_module) { show_load({.before = kBadKernel}); }

PROBE(other_kernel_is_invalid_in_large_module) { show_load({.before = std::string(300 << 10, '\n') + kBadKernel}); }

PROBE(other_kernel_has_too_much_shared) {
  show_load({.before = ".entry other() { .shared .b32 s[100000]; st.volatile.shared.u32 [s], 1; ret; }"});
}

// Machine code for one architecture, with the copy of its PTX that line information brings.
std::string assembled_for_turing(const char* tool) {
  char folder[] = "/tmp/probeXXXXXX";
  must(!mkdtemp(folder) || chdir(folder));
  FILE* file = fopen("k.ptx", "w");
  fputs(
      Module{.header = ".version 8.0 .target sm_75", .before = ".file 1 \"k.cu\"", .body = ".loc 1 1 1\nst.u64 [d], d;"}
          .text()
          .c_str(),
      file);
  fclose(file);
  must(system(tool));
  std::string image(1 << 16, '\0');
  must(fread(image.data(), 1, image.size(), fopen("k.out", "rb")) == 0);
  must(unlink("k.ptx") || unlink("k.out") || rmdir(folder));
  return image;
}

void show_if_load_fits_device(const std::string& image) {
  CUfunction kernel;
  const bool loads = load(image.data(), &kernel) == CUDA_SUCCESS;
  show(loads == (attribute(cudaDevAttrComputeCapabilityMajor) == 7) ? "as-the-architecture-says"
                                                                    : "against-the-architecture");
}

PROBE(cubin_for_older_architecture) {
  show_if_load_fits_device(assembled_for_turing("ptxas -arch=sm_75 -lineinfo k.ptx -o k.out"));
}

CUresult load_with(CUjit_option option, uintptr_t value) {
  must(cudaFree(nullptr));
  CUmodule module;
  return cuModuleLoadDataEx(&module, Module{}.text().c_str(), 1, &option, reinterpret_cast<void**>(&value));
}

PROBE(option_unknown_target) { show(load_with(CU_JIT_TARGET, 7) ? "refused" : "loads"); }

PROBE(option_max_threads_limits_launch) {
  must(cudaFree(nullptr));
  CUmodule module;
  CUfunction kernel;
  CUjit_option options[] = {CU_JIT_MAX_THREADS_PER_BLOCK};
  void* values[] = {reinterpret_cast<void*>(64)};
  must(cuModuleLoadDataEx(&module, Module{}.text().c_str(), 1, options, values));
  must(cuModuleGetFunction(&kernel, module, "kern"));
  int threads = 0;
  must(cuFuncGetAttribute(&threads, CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK, kernel));
  show(threads);
}

CUresult add_to_link(CUjitInputType type, std::string text, CUlinkState* link) {
  must(cudaFree(nullptr));
  if (!*link) must(cuLinkCreate(0, nullptr, nullptr, link));
  return cuLinkAddData(*link, type, text.data(), text.size() + 1, "part", 0, nullptr, nullptr);
}

void show_link(CUjitInputType type, const Module& first, const char* second = nullptr) {
  CUlinkState link = nullptr;
  void* image;
  size_t bytes;
  const bool is_refused = add_to_link(type, first.text(), &link) ||
                          (second && add_to_link(type, Module{}.header + " .address_size 64\n" + second, &link)) ||
                          cuLinkComplete(link, &image, &bytes);
  show(is_refused ? "refused" : "links");
}

PROBE(link_ptx_called_cubin) { show_link(CU_JIT_INPUT_CUBIN, {}); }

PROBE(link_variable_of_other_size) {
  show_link(CU_JIT_INPUT_PTX, {.before = ".extern .global .b32 g[16];", .body = "st.global.u32 [g], r;"},
            ".visible .global .b32 g[2];");
}

PROBE(link_constants_above_64k_together) {
  show_link(CU_JIT_INPUT_PTX,
            {.before = ".visible .const .b32 a[10000]; .extern .const .b32 b[10000];",
             .body = "ld.const.u32 r, [a]; st.u32 [d], r; ld.const.u32 r, [b]; st.u32 [d+4], r;"},
            ".visible .const .b32 b[10000];");
}

PROBE(link_reports_bad_ptx_when_added) {
  CUlinkState link = nullptr;
  show(add_to_link(CU_JIT_INPUT_PTX, Module{.body = "add.b32 r, r, r;"}.text(), &link));
}

CUresult launch(const Module& module, unsigned threads) {
  CUfunction kernel;
  must(load(module.text().c_str(), &kernel));
  int* out = on_device();
  void* arguments[] = {&out};
  const CUresult result = cuLaunchKernel(kernel, 1, 1, 1, threads, 1, 1, 0, nullptr, arguments, nullptr);
  return result ? result : cuCtxSynchronize();
}

PROBE(launch_without_required_cluster) {
  const std::string text = Module{.header = ".version 8.0 .target sm_90", .directives = ".explicitcluster"}.text();
  CUfunction kernel;
  int* out = on_device();
  void* arguments[] = {&out};
  show(load(text.c_str(), &kernel) || cuLaunchKernel(kernel, 1, 1, 1, 1, 1, 1, 0, nullptr, arguments, nullptr)
           ? "refused"
           : "launched");
}

PROBE(launch_reads_parameter_misaligned) {
  show(launch({.body = "ld.param.u32 r, [out+2]; st.global.u32 [d], r;"}, 1) ? "fails" : "runs");
}

PROBE(launch_loads_global_through_generic_shared) {
  show(launch({.before = ".shared .b32 s;",
               .body = ".reg .b64 a; cvta.shared.u64 a, s; ld.volatile.global.u32 r, [a]; st.u32 [d], r;"},
              1)
           ? "fails"
           : "runs");
}

PROBE(launch_of_graph_after_module_unload) {
  CUfunction kernel;
  CUmodule module;
  CUgraph graph;
  CUgraphNode node;
  CUgraphExec instance;
  must(load(Module{.body = "st.u32 [d], 1;"}.text().c_str(), &kernel));
  int* out = on_device();
  void* arguments[] = {&out};
  const CUDA_KERNEL_NODE_PARAMS parameters{kernel, 1, 1, 1, 1, 1, 1, 0, arguments};
  must(cuGraphCreate(&graph, 0));
  must(cuGraphAddKernelNode(&node, graph, nullptr, 0, &parameters));
  must(cuFuncGetModule(&module, kernel));
  must(cuModuleUnload(module));
  show_error_or_crash([&] {
    return cuGraphInstantiate(&instance, graph, 0) || cuGraphLaunch(instance, nullptr) || cuCtxSynchronize();
  });
}

PROBE(texture_query_of_levels) { show_load({.body = "txq.num_mipmap_levels.b32 r, [d]; st.global.u32 [d], r;"}); }

void show_run_with_static_shared(size_t bytes) {
  const Module module{.before = ".shared .align 4 .b8 s[" + std::to_string(bytes) + "];",
                      .body = "st.volatile.shared.u32 [s], r;"};
  CUfunction kernel;
  int* out = on_device();
  void* arguments[] = {&out};
  const bool fails = load(module.text().c_str(), &kernel) ||
                     cuLaunchKernel(kernel, 1, 1, 1, 1, 1, 1, 0, nullptr, arguments, nullptr) || cuCtxSynchronize();
  show(fails ? "fails" : "runs");
}

PROBE(static_shared_of_96k) { show_run_with_static_shared(96 << 10); }

PROBE(static_shared_of_250k) { show_run_with_static_shared(250 << 10); }

PROBE(valid_store_of_mixed_registers) { show_load({.body = "st.global.v4.f32 [d], {f, r, f, r};"}); }

// A kernel with this many floats that a loop carries, as PTX alone, so that its registers must be estimated.
Module hungry(int values, const char* directives = "") {
  Module module{.directives = directives, .body = ".reg .f32 v<200>; ld.global.u32 r, [d];\n"};
  const auto each = [&](auto statement) {
    for (int i = 0; i < values; ++i) module.body += statement("v" + std::to_string(i), i);
  };
  const auto word = [](int i) { return "[d+" + std::to_string(4 * i) + "]"; };
  each([&](const std::string& v, int i) { return "ld.global.f32 " + v + ", " + word(i) + ";\n"; });
  module.body += "mov.b32 f, %tid.x; again:\n";
  each([&](const std::string& v, int i) {
    return "fma.rn.f32 " + v + ", " + v + ", v" + std::to_string((i + 1) % values) + ", f;\n";
  });
  module.body += "sub.s32 r, r, 1; setp.gt.s32 p, r, 0; @p bra again;\n";
  each([&](const std::string& v, int i) { return "st.global.f32 " + word(i) + ", " + v + ";\n"; });
  return module;
}

PROBE(more_registers_of_ptx_in_1024_threads) {
  for (const int values : {40, 80, 150}) show(launch(hungry(values), 1024));
}

PROBE(more_registers_of_ptx_are_bounded) {
  for (const char* bound : {".maxntid 1024", ".maxnreg 64"}) show(launch(hungry(100, bound), 1024));
}

PROBE(more_ptx_close_to_a_lapse_loads) {
  show_load({.before = ".visible .func f(); .func f() { ret; }"});
  show_load({.before = ".extern .global .b32 g[]; .visible .global .b32 g[4];"});
  show_load({.before = ".func (.reg .b32 a, .reg .b32 b) f() { ret; }"});
  show_load({.body = "mov.u16 h, %tid.x; cvt.u32.u16 r, %laneid; { r: ret; }"});
  show_load({.header = ".version 8.0 .target sm_75, debug", .before = ".section .debug_loc { }"});
  show_load({.header = ".version 8.0\r\n.target compute_80\r\n"});
}

PROBE(more_ptx_lapses) {
  show_load({.body = "ld.global.u32 r, [g];", .after = ".global .b32 g;"});
  show_load({.before = ".func (.param .b32 a) f() { .reg .b32 r; ld.param.b32 r, [a]; ret; }"});
  show_load({.before = ".extern .global .b32 g; .global .b32 g;"});
  show_load({.body = "mbarrier.arrive.release.shared.b64 d, [r];"});
  show_load({.header = ".version 6.0 .target sm_70", .body = "atom.add.noftz.f16 h, [d], h;"});
  show_load({.directives = ".minnctapersm 0"});
}
