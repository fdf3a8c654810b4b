// One rank, which is all that one GPU can record. ../test_nccl.py has several.
#include <nccl.h>

#include "record.hpp"

int main() {
  ncclUniqueId id;
  ncclComm_t world, part, none;
  MUST(cudaSetDevice(0));
  MUST(ncclGetUniqueId(&id));
  MUST(ncclCommInitRank(&world, 1, id, 0));
  const Floats x(6, 1), y(6, 2);
  MUST(ncclAllReduce(x, y, 4, ncclFloat, ncclAvg, world, nullptr));
  show("average", y);
  ncclRedOp_t scaled;
  float factor = 1.5;
  MUST(ncclRedOpCreatePreMulSum(&scaled, &factor, ncclFloat, ncclScalarHostImmediate, world));
  capture_and_run_twice([&](cudaStream_t stream) { MUST(ncclAllReduce(y, y, 6, ncclFloat, scaled, world, stream)); });
  show("captured, with a factor", y);
  MUST(ncclGroupStart());
  MUST(ncclRecv(y, 3, ncclFloat, 0, world, nullptr));
  MUST(ncclSend(x + 3, 3, ncclFloat, 0, world, nullptr));
  MUST(ncclGroupEnd());
  show("sent to itself", y);
  MUST(ncclCommSplit(world, 3, 0, &part, nullptr));
  MUST(ncclCommSplit(world, NCCL_SPLIT_NOCOLOR, 0, &none, nullptr));
  int count = 0;
  MUST(ncclCommCount(part, &count));
  show("splits", {double(count), double(none == nullptr)});

  STATUS(ncclAllReduce(x, y, 4, ncclDataType_t(15), ncclSum, world, nullptr));
  STATUS(ncclAllReduce(x, y, 4, ncclFloat, ncclRedOp_t(99), world, nullptr));
  STATUS(ncclAllReduce(x, y, 2, ncclDouble, scaled, world, nullptr));
  STATUS(ncclAllReduce(x, y, 4, ncclFloat, ncclSum, nullptr, nullptr));
  STATUS(ncclBroadcast(x, y, 4, ncclFloat, 1, world, nullptr));
  STATUS(ncclSend(x, 4, ncclFloat, -1, world, nullptr));
  STATUS(ncclGroupEnd());
  STATUS(ncclCommInitRank(&none, 2, id, 2));
  STATUS(ncclCommDestroy(nullptr));
  const int twice[] = {0, 0};
  ncclComm_t pair[2];
  STATUS(ncclCommInitAll(pair, 2, twice));
}
