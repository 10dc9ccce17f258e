// Threads that wait for work. Starting one for each call would cost a tenth of the time that a face takes.
#pragma once

#include <atomic>
#include <condition_variable>
#include <functional>
#include <mutex>
#include <thread>
#include <vector>

namespace veilface::newhope {

class Crew {
 public:
  // Must not throw. It takes what work is left, and returns when there is none.
  using Task = std::function<void()>;

  explicit Crew(std::size_t helpers);
  ~Crew();

  // Runs the task here, and on each helper that is free in time. Returns when all of them have left it.
  // Threads may call this at once: while one has the helpers, the others work alone.
  void run(const Task& task);

 private:
  void help();
  void dismiss();

  std::mutex caller_, state_;
  std::condition_variable changed_;
  const Task* task_ = nullptr;
  bool stopping_ = false;
  std::atomic<unsigned> round_ = 0, working_ = 0;
  std::vector<std::thread> helpers_;
};

}  // namespace veilface::newhope
