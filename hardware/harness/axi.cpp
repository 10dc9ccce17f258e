// Drives a core's AXI4-Stream ports, and its AXI4-Lite ones if it has any. hardware/streams.py calls this.
#include <cstring>
#include <random>
#include <tuple>

#include "model.hpp"

namespace {

constexpr int kPatience = 10'000;

struct Beat {
  std::uint8_t data[16];
  std::uint16_t keep;
  std::uint8_t last, user;
  // When it was handed over.
  std::uint32_t cycle;
};

struct Bench : Model {
  using Model::Model;

  std::mt19937 random{1};
  std::uint32_t cycle = 0;

  bool chance(int percent) { return static_cast<int>(random() % 100) < percent; }
  void settle() { top->aclk = 0, top->eval(); }
  void tick() { top->aclk = 1, top->eval(), ++cycle; }
};

template <class Top>
constexpr bool kHasKeep = requires(Top top) { top.s_axis_tkeep; };

template <class Top>
void offer(Top& top, const Beat& beat) {
  std::memcpy(top.s_axis_tdata.data(), beat.data, sizeof(beat.data));
  if constexpr (kHasKeep<Top>) {
    top.s_axis_tkeep = beat.keep, top.s_axis_tlast = beat.last & 1;
  } else {
    top.s_axis_tdata[3] &= 0xFFFF, top.s_axis_tuser = beat.user & 3;
  }
}

template <class Top>
Beat offered(Top& top) {
  Beat beat{{}, 0, top.m_axis_tlast, top.m_axis_tuser, 0};
  std::memcpy(beat.data, top.m_axis_tdata.data(), sizeof(beat.data));
  if constexpr (kHasKeep<Top>) beat.keep = top.m_axis_tkeep;
  return beat;
}

template <class Top>
void quieten(Top& top) {
  top.s_axis_tvalid = top.m_axis_tready = 0;
  if constexpr (requires { top.s_axi_awvalid; }) top.s_axi_awvalid = top.s_axi_wvalid = top.s_axi_arvalid = 0;
}

// Gives the response, or -1 if none came, or it came early or was withdrawn. Each channel stalls at random.
template <class Top>
int access(Bench& bench, Top& top, bool writes, std::uint8_t address, std::uint8_t strobes, std::uint32_t& word,
           int stalls) {
  if constexpr (requires { top.s_axi_awvalid; }) {
    top.s_axi_awaddr = top.s_axi_araddr = address, top.s_axi_wdata = word, top.s_axi_wstrb = strobes;
    bool owed[] = {writes, writes, !writes}, has_answered = false;
    CData* const valid[] = {&top.s_axi_awvalid, &top.s_axi_wvalid, &top.s_axi_arvalid};
    const CData* const ready[] = {&top.s_axi_awready, &top.s_axi_wready, &top.s_axi_arready};
    for (int waited = 0; waited < kPatience; ++waited) {
      for (int i = 0; i < 3; ++i) *valid[i] = owed[i] && (*valid[i] || !bench.chance(stalls));
      top.s_axi_bready = top.s_axi_rready = !bench.chance(stalls);
      bench.settle();
      const bool answers = writes ? top.s_axi_bvalid : top.s_axi_rvalid;
      if (answers ? owed[0] || owed[1] || owed[2] : has_answered) return -1;
      has_answered = answers;
      for (int i = 0; i < 3; ++i) owed[i] &= !(*valid[i] && *ready[i]);
      const int response = writes ? top.s_axi_bresp : top.s_axi_rresp;
      word = top.s_axi_rdata;
      bench.tick();
      if (answers && top.s_axi_bready) return response;
    }
  }
  return -1;
}

}  // namespace

extern "C" {

void* create(int seed) { return new Bench(seed); }

void destroy(Bench* bench) { delete bench; }

void reset(Bench* bench) {
  quieten(*bench->top);
  bench->top->aresetn = 0;
  bench->settle(), bench->tick();
  bench->top->aresetn = 1;
}

int access_register(Bench* bench, int writes, int address, int strobes, std::uint32_t* word, int stalls) {
  quieten(*bench->top);
  return access(*bench, *bench->top, writes, static_cast<std::uint8_t>(address), static_cast<std::uint8_t>(strobes),
                *word, stalls);
}

// Sends every beat, and receives until `packets` have ended. Each side stalls in `stalls` percent of cycles, and an
// idle input carries noise. Gives the number of beats, or -1 if the core hangs, sends too much, or changes an offer.
int stream(Bench* bench, Beat* in, int count, Beat* out, int room, int packets, int stalls) {
  Vcore& top = *bench->top;
  quieten(top);
  int sent = 0, received = 0;
  bool is_offering = false, was_refused = false;
  Beat before{};
  for (int waited = 0; sent < count || packets > 0; ++waited) {
    if (waited > kPatience) return -1;
    is_offering = sent < count && (is_offering || !bench->chance(stalls));
    Beat noise;
    for (auto& byte : reinterpret_cast<std::uint8_t (&)[sizeof(Beat)]>(noise))
      byte = static_cast<std::uint8_t>(bench->random());
    offer(top, is_offering ? in[sent] : noise);
    top.s_axis_tvalid = is_offering, top.m_axis_tready = !bench->chance(stalls);
    bench->settle();
    const Beat beat = offered(top);
    if (was_refused && (!top.m_axis_tvalid || std::memcmp(&beat, &before, sizeof(Beat)))) return -1;
    // Ascon holds back a block until its tag has been checked, and must not show it meanwhile.
    if (kHasKeep<Vcore> && !top.m_axis_tvalid && std::memcmp(beat.data, Beat{}.data, sizeof(beat.data))) return -1;
    was_refused = top.m_axis_tvalid && !top.m_axis_tready, before = beat;
    if (is_offering && top.s_axis_tready) in[sent++].cycle = bench->cycle, is_offering = false, waited = 0;
    if (top.m_axis_tvalid && top.m_axis_tready) {
      if (received == room) return -1;
      out[received] = beat, out[received++].cycle = bench->cycle, packets -= beat.last, waited = 0;
    }
    bench->tick();
  }
  return received;
}
}
