// The driver as a guest in a process: threads, faults, forks, settings and exit.
#include <malloc.h>
#include <sys/wait.h>
#include <unistd.h>

#include <atomic>
#include <cstdio>
#include <cstdlib>
#include <thread>

#include "fixture.hpp"

namespace {

class Fresh : public Driver {
  void TestBody() override {}
};

// Runs `body` in a process of its own, which has not initialised the driver. `errors` matches its standard error.
void in_new_process(void (*body)(Driver&), const char* errors = "") {
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  const auto run = [body] {
    alarm(60);
    Fresh driver;
    body(driver);
    const testing::TestResult& result = *testing::UnitTest::GetInstance()->current_test_info()->result();
    for (int i = 0; i < result.total_part_count(); ++i)
      std::fprintf(stderr, "%s\n", result.GetTestPartResult(i).message());
    std::exit(result.Failed());
  };
  EXPECT_EXIT(run(), testing::ExitedWithCode(0), errors);
}

TEST_F(Driver, TakesLaunchesFromManyThreads) {
  constexpr unsigned kThreads = 8, kStreams = 16, kLaunchesEach = 12'500;
  const CUfunction add = function("add");
  const CUdeviceptr sums = upload(Words(kStreams));
  std::vector<CUstream> streams;
  while (streams.size() < kStreams) streams.push_back(make_stream());
  OK(launch(add, sums, 0));
  OK(cuCtxSynchronize());
  const size_t heap_bytes = mallinfo2().uordblks;
  {
    std::vector<std::jthread> threads;
    for (unsigned t = 0; t < kThreads; ++t) {
      threads.emplace_back([&, t] {
        OK(cuCtxSetCurrent(context));
        for (unsigned i = 0; i < kLaunchesEach; ++i) {
          const unsigned s = (t * kLaunchesEach + i) % kStreams;
          OK(launch(add, sums + 4 * s, 1, streams[s]));
        }
      });
    }
  }
  EXPECT_EQ(download(sums, kStreams), Words(kStreams, kThreads * kLaunchesEach / kStreams));
  EXPECT_LT(mallinfo2().uordblks, heap_bytes + (8 << 20));
}

TEST_F(Driver, MakesAFastThreadWaitForItsStream) {
  const CUfunction add = function("add");
  const CUdeviceptr sum = upload({0});
  const CUstream stream = make_stream();
  constexpr unsigned kLaunches = 20'000;
  std::atomic<unsigned> launched = 0;
  hold(stream);
  std::jthread launcher([&] {
    OK(cuCtxSetCurrent(context));
    for (; launched < kLaunches; ++launched) OK(launch(add, sum, 1, stream));
  });
  for (unsigned seen = ~0u; seen != launched; usleep(50'000)) seen = launched;
  EXPECT_LT(launched, kLaunches / 2);
  release();
  launcher.join();
  EXPECT_EQ(word_at(sum), kLaunches);
}

TEST(Process, NeedsInitializing) {
  in_new_process([](Driver&) {
    int number = 0;
    FAILS(NOT_INITIALIZED, cuDeviceGetCount(&number));
    OK(cuDriverGetVersion(&number));
    setenv("CUDA_VISIBLE_DEVICES", "", 1);
    FAILS(NO_DEVICE, cuInit(0));
  });
}

TEST(Process, OutlivesAWildKernel) {
  in_new_process([](Driver& driver) {
    driver.SetUp();
    const CUdeviceptr good = driver.upload({0});
    const CUstream stream = driver.make_stream();
    OK(driver.append(good + (uint64_t{1} << 40), 1));
    FAILS(ILLEGAL_ADDRESS, cuCtxSynchronize());
    CUdeviceptr address = 0;
    FAILS(ILLEGAL_ADDRESS, cuMemAlloc(&address, 4));
    FAILS(ILLEGAL_ADDRESS, driver.append(good, 1));
    FAILS(ILLEGAL_ADDRESS, cuStreamQuery(stream));
    FAILS(ILLEGAL_ADDRESS, cuMemFree(good));
    int number = 0;
    OK(cuDeviceGetCount(&number));
    OK(cuDevicePrimaryCtxReset(0));
    if (!Driver::is_softwarp()) return;  // a GPU may stay unusable for the process
    driver.SetUp();
    address = driver.upload({4});
    OK(driver.append(address, 2));
    EXPECT_EQ(Driver::word_at(address), 42u);
  });
}

TEST(Process, ReportsATrap) {
  in_new_process([](Driver& driver) {
    driver.SetUp();
    OK(cuLaunchKernel(driver.function("fail"), 1, 1, 1, 1, 1, 1, 0, nullptr, nullptr, nullptr));
    FAILS(LAUNCH_FAILED, cuStreamSynchronize(nullptr));
  });
}

TEST(Process, ResetsItsPrimaryContext) {
  in_new_process([](Driver& driver) {
    OK(cuInit(0));
    FAILS(INVALID_CONTEXT, cuDevicePrimaryCtxRelease(0));
    driver.SetUp();
    CUdeviceptr address = driver.upload({0});
    OK(cuDevicePrimaryCtxReset(0));
    unsigned flags = 0;
    int is_active = 1;
    OK(cuDevicePrimaryCtxGetState(0, &flags, &is_active));
    EXPECT_EQ(is_active, 0);
    FAILS(CONTEXT_IS_DESTROYED, cuMemAlloc(&address, 4));
    CUcontext again = nullptr;
    OK(cuDevicePrimaryCtxRetain(&again, 0));
    EXPECT_EQ(again, driver.context);
    OK(cuMemAlloc(&address, 4));
  });
}

TEST_F(Driver, RefusesAForkedChild) {
  hold(make_stream());
  const pid_t child = fork();
  if (child == 0)
    _exit(cuCtxSynchronize() == CUDA_ERROR_NOT_INITIALIZED && cuInit(0) == CUDA_ERROR_NOT_INITIALIZED ? 0 : 1);
  int status = -1;
  waitpid(child, &status, 0);
  EXPECT_EQ(status, 0);
}

TEST(Process, ExitsWhileAKernelRuns) {
  in_new_process([](Driver& driver) {
    driver.SetUp();
    OK(Driver::launch(driver.function("wait_for"), driver.upload({0}), 1, driver.make_stream()));
  });
}

TEST(Process, WorksInExitHandlersAndThenPrints) {
  OK(cuInit(0));
  if (!Driver::is_softwarp()) GTEST_SKIP();
  in_new_process(
      [](Driver& driver) {
        static CUfunction greet;
        static CUdeviceptr number;
        dup2(STDERR_FILENO, STDOUT_FILENO);
        std::atexit([] { Driver::launch(greet, number, 0); });
        driver.SetUp();
        greet = driver.function("greet");
        number = driver.upload({5});
      },
      "hi 5");
}

TEST(Process, HasAsManyDevicesAndAsMuchMemoryAsItIsTold) {
  in_new_process([](Driver& driver) {
    setenv("SOFTWARP_DEVICES", "2", 1);
    setenv("SOFTWARP_MEMORY", "16M", 1);
    driver.SetUp();
    if (!Driver::is_softwarp()) return;
    CUdeviceptr first = 0, second = 0;
    OK(cuMemAlloc(&first, 10 << 20));
    FAILS(OUT_OF_MEMORY, cuMemAlloc(&second, 10 << 20));
    OK(cuMemsetD32(first, 7, 1));
    CUcontext peer = nullptr;
    OK(cuCtxCreate(&peer, nullptr, 0, 1));
    OK(cuMemAlloc(&second, 10 << 20));
    FAILS(PEER_ACCESS_NOT_ENABLED, cuCtxDisablePeerAccess(driver.context));
    OK(cuCtxEnablePeerAccess(driver.context, 0));
    FAILS(PEER_ACCESS_ALREADY_ENABLED, cuCtxEnablePeerAccess(driver.context, 0));
    OK(cuMemcpyPeer(second, peer, first, driver.context, 4));
    EXPECT_EQ(Driver::word_at(second), 7u);
    OK(cuMemFree(second));
    size_t free = 0, total = 0;
    OK(cuMemGetInfo(&free, &total));
    EXPECT_EQ(std::pair(free, total), (std::pair<size_t, size_t>(16 << 20, 16 << 20)));
  });
}

TEST(Process, FindsItsDevicesByNumberOrUuid) {
  if (std::getenv("LD_PRELOAD")) GTEST_SKIP();  // NVIDIA's driver has other devices
  in_new_process([](Driver&) {
    setenv("SOFTWARP_DEVICES", "3", 1);
    setenv("CUDA_VISIBLE_DEVICES", "GPU-536f6674-7761-7270-2d64-657669636502,0,0,1", 1);
    OK(cuInit(0));
    int number = 0;
    OK(cuDeviceGetCount(&number));
    EXPECT_EQ(number, 2);
    CUuuid uuid{};
    OK(cuDeviceGetUuid(&uuid, 0));
    EXPECT_EQ(uuid.bytes[15], 2);
    OK(cuDeviceGetByPCIBusId(&number, "0000:01:00.0"));
    EXPECT_EQ(number, 1);
    FAILS(INVALID_DEVICE, cuDeviceGetByPCIBusId(&number, "0000:02:00.0"));
  });
}

TEST(Process, OutlivesAGraphThatUsesFreedMemory) {
  in_new_process([](Driver& driver) {
    driver.SetUp();
    if (!Driver::is_softwarp()) return;  // a GPU may keep the pages
    const CUstream stream = driver.make_stream();
    const CUdeviceptr source = driver.upload({1});
    CUdeviceptr target = 0;
    OK(cuMemAlloc(&target, 4 << 20));
    CUgraph graph = nullptr;
    CUgraphExec instance = nullptr;
    OK(cuStreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_GLOBAL));
    OK(cuMemcpyDtoDAsync(target, source, 4, stream));
    OK(cuStreamEndCapture(stream, &graph));
    OK(cuGraphInstantiate(&instance, graph, 0));
    OK(cuMemFree(target));
    OK(cuGraphLaunch(instance, stream));
    FAILS(ILLEGAL_ADDRESS, cuStreamSynchronize(stream));
  });
}

TEST(Process, KeepsAPrimaryContextThatIsRetainedDuringItsRelease) {
  in_new_process([](Driver& driver) {
    driver.SetUp();
    if (!Driver::is_softwarp()) return;  // NVIDIA's driver may make the second thread wait
    driver.hold(nullptr);
    std::jthread releaser([] { OK(cuDevicePrimaryCtxRelease(0)); });
    usleep(50'000);
    CUcontext again = nullptr;
    OK(cuDevicePrimaryCtxRetain(&again, 0));
    driver.release();
    releaser.join();
    OK(cuCtxSynchronize());
  });
}

TEST(Process, CountsTheOpeningsOfAnIpcHandle) {
  in_new_process([](Driver& driver) {
    int channel[2];
    ASSERT_EQ(pipe(channel), 0);
    const pid_t child = fork();
    driver.SetUp();
    CUipcMemHandle handle{};
    if (child == 0) {
      CUdeviceptr first = 0, second = 0;
      EXPECT_EQ(read(channel[0], &handle, sizeof handle), ssize_t{sizeof handle});
      OK(cuIpcOpenMemHandle(&first, handle, CU_IPC_MEM_LAZY_ENABLE_PEER_ACCESS));
      OK(cuIpcOpenMemHandle(&second, handle, CU_IPC_MEM_LAZY_ENABLE_PEER_ACCESS));
      EXPECT_EQ(first, second);
      OK(cuIpcCloseMemHandle(first));
      EXPECT_EQ(Driver::word_at(second), 6u);
      OK(cuIpcCloseMemHandle(second));
      return;
    }
    OK(cuIpcGetMemHandle(&handle, driver.upload({6})));
    EXPECT_EQ(write(channel[1], &handle, sizeof handle), ssize_t{sizeof handle});
    int status = -1;
    waitpid(child, &status, 0);
    EXPECT_EQ(status, 0);
  });
}

}  // namespace
