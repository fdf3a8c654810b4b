#include "lower/device_runtime.hpp"

namespace softwarp::lower {

bool wants_device_runtime(const ptx::Module& module) {
  return module.symbols.contains("cudaCGGetIntrinsicHandle") || module.symbols.contains("cudaCGSynchronize");
}

// A handle is the address of the launch's workspace, which is null unless the launch is cooperative. Its second eight
// bytes count the blocks that have arrived, over all rounds.
const std::string_view kDeviceRuntime = R"(.version 7.0
.target sm_70
.address_size 64

.weak .func (.param .b64 handle) cudaCGGetIntrinsicHandle(.param .b32 scope) {
  .reg .b32 %low, %high;
  .reg .b64 %workspace;
  mov.u32 %high, %envreg1;
  mov.u32 %low, %envreg2;
  mov.b64 %workspace, {%low, %high};
  st.param.b64 [handle], %workspace;
  ret;
}

.weak .func (.param .b32 error) cudaCGSynchronize(.param .b64 handle, .param .b32 flags) {
  .reg .pred %p;
  .reg .b32 %x, %y, %z;
  .reg .b64 %workspace, %blocks, %factor, %goal, %count;
  ld.param.b64 %workspace, [handle];
  setp.eq.u64 %p, %workspace, 0;
  @%p trap;
  barrier.sync 0;
  mov.u32 %x, %tid.x;
  mov.u32 %y, %tid.y;
  mov.u32 %z, %tid.z;
  or.b32 %x, %x, %y;
  or.b32 %x, %x, %z;
  setp.ne.u32 %p, %x, 0;
  @%p bra done;
  mov.u32 %x, %nctaid.x;
  mov.u32 %y, %nctaid.y;
  mov.u32 %z, %nctaid.z;
  mul.wide.u32 %blocks, %x, %y;
  cvt.u64.u32 %factor, %z;
  mul.lo.u64 %blocks, %blocks, %factor;
  atom.acq_rel.gpu.global.add.u64 %count, [%workspace + 8], 1;
  div.u64 %goal, %count, %blocks;
  mad.lo.u64 %goal, %goal, %blocks, %blocks;
wait:
  ld.acquire.gpu.global.u64 %count, [%workspace + 8];
  setp.lt.u64 %p, %count, %goal;
  @%p bra wait;
done:
  barrier.sync 0;
  st.param.b32 [error], 0;
  ret;
}
)";

}  // namespace softwarp::lower
