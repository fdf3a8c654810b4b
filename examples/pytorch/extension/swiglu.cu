// SwiGLU, silu(gate) * value, and its gradient, as operators of PyTorch. A row holds the gates and then the values.
#include <ATen/core/Tensor.h>
#include <c10/cuda/CUDAException.h>
#include <c10/cuda/CUDAGuard.h>
#include <torch/library.h>

namespace {

constexpr int kBlock = 256;

__global__ void forward_kernel(const float* rows, float* out, int64_t count, int64_t width) {
  const int64_t i = int64_t{blockIdx.x} * kBlock + threadIdx.x;
  if (i >= count) return;
  const int64_t at = i + i / width * width;
  out[i] = rows[at] / (1 + expf(-rows[at])) * rows[at + width];
}

__global__ void backward_kernel(const float* rows, const float* grad, float* out, int64_t count, int64_t width) {
  const int64_t i = int64_t{blockIdx.x} * kBlock + threadIdx.x;
  if (i >= count) return;
  const int64_t at = i + i / width * width;
  const float gate = rows[at];
  const float sigmoid = 1 / (1 + expf(-gate));
  out[at] = grad[i] * rows[at + width] * sigmoid * (1 + gate * (1 - sigmoid));
  out[at + width] = grad[i] * gate * sigmoid;
}

unsigned blocks_for(const at::Tensor& tensor) { return (tensor.numel() + kBlock - 1) / kBlock; }

at::Tensor forward(const at::Tensor& rows) {
  TORCH_CHECK(rows.dim() == 2 && rows.size(1) % 2 == 0 && rows.is_contiguous(), "swiglu needs rows of even length");
  const c10::cuda::CUDAGuard guard(rows.device());
  at::Tensor out = rows.new_empty({rows.size(0), rows.size(1) / 2});
  forward_kernel<<<blocks_for(out), kBlock, 0, c10::cuda::getCurrentCUDAStream()>>>(
      rows.const_data_ptr<float>(), out.data_ptr<float>(), out.numel(), out.size(1));
  C10_CUDA_KERNEL_LAUNCH_CHECK();
  return out;
}

at::Tensor backward(const at::Tensor& rows, const at::Tensor& grad) {
  TORCH_CHECK(grad.is_contiguous() && rows.numel() == 2 * grad.numel(), "the gradient does not fit the rows");
  const c10::cuda::CUDAGuard guard(rows.device());
  at::Tensor out = rows.new_empty(rows.sizes());
  backward_kernel<<<blocks_for(grad), kBlock, 0, c10::cuda::getCurrentCUDAStream()>>>(
      rows.const_data_ptr<float>(), grad.const_data_ptr<float>(), out.data_ptr<float>(), grad.numel(), grad.size(1));
  C10_CUDA_KERNEL_LAUNCH_CHECK();
  return out;
}

}  // namespace

TORCH_LIBRARY(example, library) {
  library.def("swiglu(Tensor rows) -> Tensor");
  library.def("swiglu_backward(Tensor rows, Tensor grad) -> Tensor");
}

TORCH_LIBRARY_IMPL(example, CUDA, library) {
  library.impl("swiglu", forward);
  library.impl("swiglu_backward", backward);
}
