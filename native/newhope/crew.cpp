#include "crew.hpp"

#include <chrono>

namespace veilface::newhope {
namespace {

// Opening is two calls with a hash between. Waking a sleeping core can take longer than that hash.
constexpr std::chrono::microseconds kStayAwake{250};

}  // namespace

Crew::Crew(std::size_t helpers) {
  try {
    while (helpers_.size() < helpers) helpers_.emplace_back(&Crew::help, this);
  } catch (...) {
    dismiss();
    throw;
  }
}

Crew::~Crew() { dismiss(); }

void Crew::dismiss() {
  {
    const std::lock_guard lock(state_);
    stopping_ = true;
    ++round_;
  }
  changed_.notify_all();
  for (std::thread& helper : helpers_) helper.join();
}

void Crew::run(const Task& task) {
  const std::unique_lock turn(caller_, std::try_to_lock);
  if (!turn) return task();
  {
    const std::lock_guard lock(state_);
    task_ = &task;
    ++round_;
  }
  changed_.notify_all();
  task();
  {
    const std::lock_guard lock(state_);
    task_ = nullptr;
  }
  while (working_) std::this_thread::yield();  // At most one group's time.
}

void Crew::help() {
  for (unsigned seen = 0;;) {
    const auto bedtime = std::chrono::steady_clock::now() + kStayAwake;
    while (round_ == seen && std::chrono::steady_clock::now() < bedtime) std::this_thread::yield();
    std::unique_lock lock(state_);
    changed_.wait(lock, [&] { return round_ != seen; });
    seen = round_;
    if (stopping_) return;
    if (const Task* task = task_) {
      ++working_;
      lock.unlock();
      (*task)();
      --working_;
    }
  }
}

}  // namespace veilface::newhope
