// Unusual C++, which checks its own results.
#include <coroutine>

struct Numbers {
  struct promise_type {
    int value;
    Numbers get_return_object() { return {std::coroutine_handle<promise_type>::from_promise(*this)}; }
    std::suspend_always initial_suspend() { return {}; }
    std::suspend_always final_suspend() noexcept { return {}; }
    std::suspend_always yield_value(int next) { return value = next, std::suspend_always(); }
    void return_void() {}
    void unhandled_exception() {}
  };
  std::coroutine_handle<promise_type> handle;
};
Numbers count(int n) {
  int seen[4] = {};
  for (int i = 1; i <= n; i++) {
    seen[i] = i; //@resumed
    co_yield seen[i];
  }
}

struct Base { virtual int get() { return value; } int value = 1; virtual ~Base() {} };
struct Left : virtual Base { int left = 2; };
struct Right : virtual Base { int get() override { return value + 1; } virtual int any(int, ...) { return 1; } };
struct Both : Left, Right { int any(int n, ...) override { return n; } };

extern "C" int coroutines(int n) {
  Right *right = new Both;
  Base *base = right;
  int (Base::*member)() = &Base::get;
  try {
    if ((base->*member)() != 2 || right->any(n, 1.0) != n || !dynamic_cast<Left *>(base)) return -1;
    throw Both();
  } catch (Left &caught) {
    n += caught.left - 2;
  }
  delete base;
  Numbers numbers = count(n);
  int total = 0;
  while (numbers.handle.resume(), !numbers.handle.done()) total += numbers.handle.promise().value;
  numbers.handle.destroy();
  return total;
}
