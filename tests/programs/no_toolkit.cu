// clang compiles this with no toolkit, and then launches through the calls of CUDA 8, which only Softwarp still has.
struct dim3 {
  unsigned x, y, z;
  dim3(unsigned x) : x(x), y(1), z(1) {}
};

extern "C" {
int cudaConfigureCall(dim3 grid, dim3 block, unsigned long shared = 0, void* stream = nullptr);
int cudaSetupArgument(const void* argument, unsigned long bytes, unsigned long offset);
int cudaLaunch(const void* stub);
int cudaMallocManaged(void* pointer, unsigned long bytes, unsigned flags = 1);
int cudaDeviceSynchronize();
}

__attribute__((global)) void scale(char factor, long* values) {
  values[__nvvm_read_ptx_sreg_tid_x()] = factor * __nvvm_read_ptx_sreg_tid_x();
}

int main() {
  long* values = nullptr;
  if (cudaMallocManaged(&values, 4 * sizeof(long)) != 0) return 1;
  scale<<<1, 4>>>(5, values);
  return cudaDeviceSynchronize() == 0 && values[3] == 15 ? 0 : 1;
}
