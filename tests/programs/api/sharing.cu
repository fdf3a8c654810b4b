// What processes share. Each case forks before its first CUDA call.
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cstdint>

#include "../kernels.cuh"

CASE(processes_share_memory_and_events) {
  struct {
    cudaIpcMemHandle_t memory;
    cudaIpcEventHandle_t event;
  } handles;
  int to_child[2];
  int to_parent[2];
  char token = 0;
  EXPECT(pipe(to_child) == 0 && pipe(to_parent) == 0);
  const pid_t child = fork();
  int* value = nullptr;
  cudaEvent_t event = nullptr;
  if (child == 0) {
    EXPECT_EQ(read(to_child[0], &handles, sizeof handles), sizeof handles);
    OK(cudaIpcOpenMemHandle(reinterpret_cast<void**>(&value), handles.memory, cudaIpcMemLazyEnablePeerAccess));
    OK(cudaIpcOpenEventHandle(&event, handles.event));
    EXPECT_CODE(cudaEventQuery(event), cudaErrorNotReady);
    OK(cudaStreamWaitEvent(nullptr, event));
    EXPECT_EQ(write(to_parent[1], &token, 1), 1);
    append<<<1, 1>>>(value, 3);
    OK(cudaDeviceSynchronize());
    OK(cudaIpcCloseMemHandle(value));
    return;
  }
  close(to_parent[1]);
  value = upload<int>({1});
  event = new_event(cudaEventInterprocess | cudaEventDisableTiming);
  OK(cudaIpcGetMemHandle(&handles.memory, value));
  OK(cudaIpcGetEventHandle(&handles.event, event));
  Gate gate(nullptr);
  append<<<1, 1>>>(value, 2);
  OK(cudaEventRecord(event));
  EXPECT_EQ(write(to_child[1], &handles, sizeof handles), sizeof handles);
  EXPECT_EQ(read(to_parent[0], &token, 1), 1);
  gate.open();
  int status = -1;
  waitpid(child, &status, 0);
  EXPECT_EQ(status, 0);
  EXPECT_EQ(download(value), 123);
}

// A pointer's description, with its pool's file descriptor beside it.
struct PoolMessage {
  cudaMemPoolPtrExportData pointer{};
  iovec data{&pointer, sizeof pointer};
  alignas(cmsghdr) char control[CMSG_SPACE(sizeof(int))]{};
  msghdr header{nullptr, 0, &data, 1, control, sizeof control, 0};

  int& file() { return *reinterpret_cast<int*>(CMSG_DATA(CMSG_FIRSTHDR(&header))); }
};

CASE(processes_share_a_pool) {
  constexpr auto kFile = cudaMemHandleTypePosixFileDescriptor;
  int ends[2];
  EXPECT_EQ(socketpair(AF_UNIX, SOCK_STREAM, 0, ends), 0);
  PoolMessage message;
  cudaMemPool_t pool = nullptr;
  int* value = nullptr;
  const pid_t child = fork();
  if (child == 0) {
    EXPECT_EQ(recvmsg(ends[1], &message.header, 0), sizeof message.pointer);
    OK(cudaMemPoolImportFromShareableHandle(&pool, reinterpret_cast<void*>(intptr_t{message.file()}), kFile, 0));
    EXPECT_CODE(cudaMallocFromPoolAsync(&value, 4, pool, nullptr), cudaErrorInvalidValue);
    const cudaMemAccessDesc access{{cudaMemLocationTypeDevice, 0}, cudaMemAccessFlagsProtReadWrite};
    OK(cudaMemPoolSetAccess(pool, &access, 1));
    OK(cudaMemPoolImportPointer(reinterpret_cast<void**>(&value), pool, &message.pointer));
    append<<<1, 1>>>(value, 2);
    OK(cudaFreeAsync(value, nullptr));
    OK(cudaDeviceSynchronize());
    return;
  }
  const cudaMemPoolProps properties{cudaMemAllocationTypePinned, kFile, {cudaMemLocationTypeDevice, 0}};
  OK(cudaMemPoolCreate(&pool, &properties));
  OK(cudaMallocFromPoolAsync(&value, 4, pool, nullptr));
  OK(cudaMemset(value, 0, 4));
  append<<<1, 1>>>(value, 1);
  OK(cudaDeviceSynchronize());
  cmsghdr* rights = CMSG_FIRSTHDR(&message.header);
  rights->cmsg_len = CMSG_LEN(sizeof(int));
  rights->cmsg_level = SOL_SOCKET;
  rights->cmsg_type = SCM_RIGHTS;
  OK(cudaMemPoolExportToShareableHandle(&message.file(), pool, kFile, 0));
  OK(cudaMemPoolExportPointer(&message.pointer, value));
  EXPECT_EQ(sendmsg(ends[0], &message.header, 0), sizeof message.pointer);
  int status = -1;
  waitpid(child, &status, 0);
  EXPECT_EQ(status, 0);
  EXPECT_EQ(download(value), 12);
}
