// Through the C API of whichever Python the process has loaded, from 3.9 on.
#include "check/python_frames.hpp"

#include <dlfcn.h>

#include "support/text_file.hpp"

namespace softwarp::check {
namespace {

using Object = void*;

struct Python {
  template <typename Function>
  Function* find(const char* name) {
    void* found = dlsym(RTLD_DEFAULT, name);
    is_whole &= found != nullptr;
    return reinterpret_cast<Function*>(found);
  }

  bool is_whole = true;
  int (*is_initialized)() = find<int()>("Py_IsInitialized");
  int (*holds_lock)() = find<int()>("PyGILState_Check");
  int (*lock)() = find<int()>("PyGILState_Ensure");
  void (*unlock)(int) = find<void(int)>("PyGILState_Release");
  Object (*this_thread)() = find<Object()>("PyGILState_GetThisThreadState");
  Object (*interpreter)() = find<Object()>("PyInterpreterState_Main");
  Object (*first_thread)(Object) = find<Object(Object)>("PyInterpreterState_ThreadHead");
  Object (*next_thread)(Object) = find<Object(Object)>("PyThreadState_Next");
  Object (*frame_of)(Object) = find<Object(Object)>("PyThreadState_GetFrame");
  Object (*caller_of)(Object) = find<Object(Object)>("PyFrame_GetBack");
  Object (*code_of)(Object) = find<Object(Object)>("PyFrame_GetCode");
  int (*line_of)(Object) = find<int(Object)>("PyFrame_GetLineNumber");
  Object (*attribute)(Object, const char*) = find<Object(Object, const char*)>("PyObject_GetAttrString");
  Object (*encode)(Object) = find<Object(Object)>("PyUnicode_EncodeFSDefault");
  const char* (*bytes_of)(Object) = find<const char*(Object)>("PyBytes_AsString");
  void (*release)(Object) = find<void(Object)>("Py_DecRef");
  void (*fetch_error)(Object*, Object*, Object*) = find<void(Object*, Object*, Object*)>("PyErr_Fetch");
  void (*restore_error)(Object, Object, Object) = find<void(Object, Object, Object)>("PyErr_Restore");

  std::string text(Object code, const char* name) const {
    const Object value = attribute(code, name);
    const Object bytes = value ? encode(value) : nullptr;
    std::string copy = bytes ? bytes_of(bytes) : "";
    release(bytes);
    release(value);
    return copy;
  }
};

bool is_users(std::string_view file) {
  for (const char* part : {"/lib/python3", "<frozen ", "/softwarp/python/", "/bin/pytest"}) {
    if (file.find(part) != std::string_view::npos) return false;
  }
  return !is_library_file(file);
}

std::vector<Frame> walk(const Python& python, Object thread, size_t most) {
  std::vector<Frame> users;
  std::vector<Frame> others;
  Object frame = python.frame_of(thread);
  while (frame && users.size() < most) {
    const Object code = python.code_of(frame);
    std::string file = python.text(code, "co_filename");
    std::vector<Frame>& list = is_users(file) ? users : others;
    if (list.size() < most) list.push_back({python.text(code, "co_name"), file, uint32_t(python.line_of(frame))});
    python.release(code);
    const Object caller = python.caller_of(frame);
    python.release(frame);
    frame = caller;
  }
  python.release(frame);
  return users.empty() ? others : users;
}

}  // namespace

std::vector<Frame> python_frames(bool may_wait, size_t most) {
  static const Python python;
  const Object thread = python.is_whole && python.is_initialized() ? python.this_thread() : nullptr;
  if (!thread) return {};
  const bool is_alone = python.first_thread(python.interpreter()) == thread && !python.next_thread(thread);
  if (!may_wait && !is_alone && !python.holds_lock()) return {};
  const int state = python.lock();
  // A destructor may call CUDA while an exception is on its way.
  Object error[3] = {};
  python.fetch_error(&error[0], &error[1], &error[2]);
  std::vector<Frame> frames = walk(python, thread, most);
  python.restore_error(error[0], error[1], error[2]);
  python.unlock(state);
  return frames;
}

}  // namespace softwarp::check
