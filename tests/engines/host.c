// The hosts of test_hosts.py. Each case exits with 0 if all is well.
#include <cuda.h>
#include <setjmp.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

static const char kModule[] =
    ".version 7.0\n.target sm_80\n.address_size 64\n"
    ".entry fill(.param .u64 p) { .reg .b32 t; .reg .b64 a; ld.param.u64 a, [p]; mov.u32 t, %tid.x;"
    "  mad.wide.u32 a, t, 4, a; st.global.u32 [a], 7; }";

static CUfunction fill;
static CUdeviceptr words;
static volatile char* page;
static struct sigaction previous;
static sigjmp_buf landing;

static CUresult launch_on(CUdeviceptr address, unsigned blocks) {
  void* arguments[] = {&address};
  const CUresult result = cuLaunchKernel(fill, blocks, 1, 1, 32, 1, 1, 0, NULL, arguments, NULL);
  return result ? result : cuCtxSynchronize();
}

static void launch(void) {
  if (launch_on(words, 1)) _exit(9);
}

static void install(void (*handler)(int, siginfo_t*, void*), int flags) {
  struct sigaction action = {.sa_sigaction = handler, .sa_flags = SA_SIGINFO | flags};
  sigaddset(&action.sa_mask, SIGUSR1);
  sigaction(SIGSEGV, &action, &previous);
}

static void mend(int number, siginfo_t* info, void* context) { mprotect((void*)page, 1, PROT_READ | PROT_WRITE); }
static void pass_on(int number, siginfo_t* info, void* context) { previous.sa_sigaction(number, info, context); }
static void jump(int number, siginfo_t* info, void* context) { siglongjmp(landing, 1); }
static void wrong(int number, siginfo_t* info, void* context) { _exit(1); }

static void expect_reset(int number, siginfo_t* info, void* context) {
  struct sigaction now;
  sigaction(SIGSEGV, NULL, &now);
  _exit(now.sa_handler != SIG_DFL);
}

static void expect_mask(int number, siginfo_t* info, void* context) {
  sigset_t now;
  sigprocmask(SIG_BLOCK, NULL, &now);
  _exit(!sigismember(&now, SIGUSR1) || !sigismember(&now, SIGSEGV));
}

static void leave_room_for(long kibibytes) {
  char line[256];
  long used = 0;
  FILE* status = fopen("/proc/self/status", "r");
  while (fgets(line, sizeof line, status)) sscanf(line, "VmData: %ld", &used);
  const struct rlimit limit = {(used + kibibytes) << 10, RLIM_INFINITY};
  setrlimit(RLIMIT_DATA, &limit);
}

int main(int argc, char** argv) {
  CUcontext context;
  CUmodule module;
  if (cuInit(0) || cuDevicePrimaryCtxRetain(&context, 0) || cuCtxSetCurrent(context) ||
      cuModuleLoadData(&module, kModule) || cuModuleGetFunction(&fill, module, "fill") || cuMemAlloc(&words, 128)) {
    return 8;
  }
  page = mmap(NULL, 1, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  const char* name = argv[1];

  if (!strcmp(name, "starved")) {
    cuMemsetD32(words, 0, 32);
    cuCtxSynchronize();
    leave_room_for(atol(argv[2]));
    launch_on(words, 100000);
    return 0;
  }
  if (!strcmp(name, "copies")) {
    unsigned host[32];
    for (int i = 0; i < 500; ++i) {
      if (launch_on(words, 2) || cuMemcpyDtoH(host, words, sizeof host)) return 9;
    }
    return host[5] != 7;
  }
  if (!strcmp(name, "jumping")) {
    install(jump, 0);
    launch();
    install(pass_on, 0);
    for (volatile int i = 0; i < 3; ++i) {
      if (!sigsetjmp(landing, 1)) *page = 1;
    }
    return 0;
  }

  install(mend, 0);
  launch();
  if (!strcmp(name, "layered")) install(pass_on, 0);
  if (!strcmp(name, "removed")) install(wrong, 0);
  if (!strcmp(name, "one_shot")) install(expect_reset, SA_RESETHAND);
  if (!strcmp(name, "masked")) install(expect_mask, 0);
  launch();
  if (!strcmp(name, "removed")) sigaction(SIGSEGV, &previous, NULL);
  *page = 1;
  return launch_on(8, 1) != CUDA_ERROR_ILLEGAL_ADDRESS;
}
