// Under --strict and `check`, host code cannot touch device memory: its pages are inaccessible while the device is
// idle.
//
// Changing their protection takes time, so only a share of the process's time is spent on it. A program that launches
// and waits in a tight loop has its memory hidden at some of those waits, and not at all.
#pragma once

#include <cstdint>

namespace softwarp::device {

// Keeps device memory accessible to all threads. A stream holds one while it runs a task.
class DeviceAccess {
 public:
  DeviceAccess() { begin(); }
  DeviceAccess(const DeviceAccess&) = delete;
  ~DeviceAccess() { end(); }

  static void begin();
  static void end();
};

// For when the host has waited, and is likely to look at results.
void draw_veil();

// From now on, the host's faults in hidden or barred memory are reported.
void watch_host();

// Makes pages device memory, which has this protection of mprotect's when it is not hidden. False if the host refuses.
bool put_behind_veil(uint64_t address, uint64_t bytes, int protection);
// Comes before they are unmapped. Other addresses are ignored.
void take_from_veil(uint64_t address);

}  // namespace softwarp::device
