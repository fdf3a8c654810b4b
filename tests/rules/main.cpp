// `rules_probes [PART]` prints a line for each probe whose name has that part: the name, then each result.
#include <sys/resource.h>

#include "probe.hpp"

// Each runs in a child, so that it starts afresh and a crash is a result too.
int main(int count, char** words) {
  for (const Probe& probe : probes()) {
    if (count > 1 && !strstr(probe.name, words[1])) continue;
    dprintf(1, "%s:", probe.name);
    if (fork() == 0) {
      const rlimit no_core{0, 0};
      setrlimit(RLIMIT_CORE, &no_core);
      alarm(60);
      probe.body();
      _exit(0);
    }
    int status = 0;
    wait(&status);
    if (status != 0) show(WIFSIGNALED(status) && WTERMSIG(status) == SIGALRM ? "hangs" : "crashes");
    dprintf(1, "\n");
  }
}
