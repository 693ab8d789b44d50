// Drives a Verilator model's AXI ports, on commands from host/src/simulator.rs: 64-bit words on the
// standard input, answered on the standard output. It ends when its input does.
//
// It is a hard host. Registers and memories start with arbitrary bits, an idle bus carries noise, every
// channel stalls at random, and a model that changes what it has offered on a stream ends the run.

#include <array>
#include <cstdio>
#include <cstdlib>
#include <deque>
#include <memory>
#include <vector>

#include "Vmodel.h"

namespace {

enum Command : uint64_t { RESET, WRITE, READ, SEND, RUN, TAKE, STALL, DETACH };

[[noreturn]] void fail(const char* reason) {
  std::fprintf(stderr, "simulator: %s\n", reason);
  std::exit(1);
}

uint64_t get() {
  uint64_t word;
  if (std::fread(&word, sizeof word, 1, stdin) != 1) std::exit(0);
  return word;
}

void put(uint64_t word) { std::fwrite(&word, sizeof word, 1, stdout); }

// Xorshift: the same stalls on every machine.
uint64_t noise() {
  static uint64_t state = 0x9e3779b97f4a7c15;
  state ^= state << 13;
  state ^= state >> 7;
  return state ^= state << 17;
}

// Runs of 1 to `most_open` open cycles, with 0 to `most_shut` shut ones between them.
struct Gate {
  uint64_t most_open = 1, most_shut = 0, open = 0, shut = 0;

  bool next() {
    if (!open) {
      shut = noise() % (most_shut + 1);
      open = 1 + noise() % most_open;
    }
    if (shut) return --shut, false;
    return --open, true;
  }
};

struct Beat {
  std::array<uint32_t, 8> data;
  uint64_t last, cycle;
};

// The host's ends of one engine's two streams.
struct Channel {
  Gate source, sink;
  std::deque<Beat> unsent;
  std::vector<Beat> received;
  Beat shown;
  bool offering = false, stalled = false, attached = true;
  uint64_t last_sent = 0;
};

class Harness {
 public:
  explicit Harness(VerilatedContext* context) : model(context) { reset(); }

  void serve(uint64_t command) {
    switch (command) {
      case RESET: return reset();
      case WRITE: return write();
      case READ: return read();
      case SEND: return send(channels.at(get()));
      case RUN: return run();
      case TAKE: return take(channels.at(get()));
      case STALL: return stall();
      case DETACH: return detach(channels.at(get()));
      default: fail("unknown command");
    }
  }

 private:
  static constexpr size_t ENGINES = sizeof Vmodel::s_axis_tdata / 32;
  static_assert(ENGINES <= 64, "the harness keeps a bit for each engine in one word");
  Vmodel model;
  std::array<Channel, ENGINES> channels;
  uint64_t cycle = 0;

  // The first half of a cycle: after it, the ports show what the next edge will sample.
  void settle() {
    uint64_t valid = 0, last = 0, ready = 0;
    for (size_t e = 0; e < ENGINES; e++) {
      Channel& channel = channels[e];
      channel.offering |= channel.source.next() && !channel.unsent.empty();
      for (size_t i = 0; i < 8; i++)
        model.s_axis_tdata[8 * e + i] = channel.offering ? channel.unsent.front().data[i] : noise();
      valid |= uint64_t{channel.offering} << e;
      last |= (channel.offering ? channel.unsent.front().last : noise() & 1) << e;
      ready |= uint64_t{channel.sink.next() && channel.attached} << e;
    }
    model.s_axis_tvalid = valid;
    model.s_axis_tlast = last;
    model.m_axis_tready = ready;
    model.aclk = 0;
    model.eval();
  }

  void edge() {
    for (size_t e = 0; e < ENGINES; e++) {
      Channel& channel = channels[e];
      if (!channel.attached) continue;
      if (channel.offering && model.s_axis_tready >> e & 1) {
        channel.unsent.pop_front();
        channel.offering = false;
        channel.last_sent = cycle;
      }
      const bool valid = model.m_axis_tvalid >> e & 1, ready = model.m_axis_tready >> e & 1;
      Beat beat{{}, uint64_t{model.m_axis_tlast} >> e & 1, cycle};
      for (size_t i = 0; i < 8; i++) beat.data[i] = model.m_axis_tdata[8 * e + i];
      const bool same = beat.data == channel.shown.data && beat.last == channel.shown.last;
      if (channel.stalled && !(valid && same)) fail("a beat changed before it was taken");
      channel.stalled = valid && !ready;
      channel.shown = beat;
      if (valid && ready) channel.received.push_back(beat);
    }
    model.aclk = 1;
    model.eval();
    cycle++;
  }

  // Forgets what was under way. The streams then stand idle until more is sent.
  void detach(Channel& channel) {
    channel.unsent.clear();
    channel.received.clear();
    channel.offering = channel.stalled = channel.attached = false;
  }

  void reset() {
    for (Channel& channel : channels) detach(channel);
    model.s_axil_awvalid = model.s_axil_wvalid = model.s_axil_arvalid = 0;
    model.s_axil_bready = model.s_axil_rready = model.aresetn = 0;
    for (int i = 0; i < 2; i++) settle(), edge();
    model.aresetn = 1;
  }

  // The address, the data and the readiness for the response each come after their own delay.
  void write() {
    const uint64_t address = get(), data = get(), strobes = get();
    const uint64_t delays[] = {noise() % 4, noise() % 4, noise() % 8};
    bool addressed = false, written = false, answered = false;
    for (uint64_t t = 0; !answered; t++) {
      if (t > 100) fail("a register write got no answer");
      model.s_axil_awvalid = !addressed && t >= delays[0];
      model.s_axil_wvalid = !written && t >= delays[1];
      model.s_axil_bready = t >= delays[2];
      model.s_axil_awaddr = (model.s_axil_awvalid ? address : noise()) & 0xfff;
      model.s_axil_wdata = model.s_axil_wvalid ? data : noise();
      model.s_axil_wstrb = strobes & 0xf;
      settle();
      if (model.s_axil_bvalid && !(addressed && written)) fail("a write was answered early");
      answered = model.s_axil_bvalid && model.s_axil_bready;
      if (answered) put(model.s_axil_bresp);
      addressed |= model.s_axil_awvalid && model.s_axil_awready;
      written |= model.s_axil_wvalid && model.s_axil_wready;
      edge();
    }
    model.s_axil_bready = 0;
  }

  void read() {
    const uint64_t address = get(), delay = noise() % 4;
    bool addressed = false, answered = false;
    for (uint64_t t = 0; !answered; t++) {
      if (t > 100) fail("a register read got no answer");
      model.s_axil_arvalid = !addressed;
      model.s_axil_araddr = (addressed ? noise() : address) & 0xfff;
      model.s_axil_rready = t >= delay;
      settle();
      answered = addressed && model.s_axil_rvalid && model.s_axil_rready;
      if (answered) put(model.s_axil_rresp), put(model.s_axil_rdata);
      addressed |= model.s_axil_arready;
      edge();
    }
    model.s_axil_rready = 0;
  }

  void send(Channel& channel) {
    channel.attached = true;
    for (uint64_t count = get(); count; count--) {
      Beat beat{};
      for (size_t i = 0; i < 8; i += 2) {
        const uint64_t word = get();
        beat.data[i] = word;
        beat.data[i + 1] = word >> 32;
      }
      beat.last = get() & 1;
      channel.unsent.push_back(beat);
    }
  }

  // Until these interrupts are raised and the first engine has given this many beats.
  void run() {
    const uint64_t most = get(), interrupts = get(), beats = get();
    const auto over = [&] {
      return (model.irq & interrupts) == interrupts && channels[0].received.size() >= beats;
    };
    for (uint64_t t = 0; t < most && !over(); t++) settle(), edge();
    put(over());
  }

  void take(Channel& channel) {
    put(channel.unsent.size());
    put(channel.last_sent);
    put(channel.received.size());
    for (const Beat& beat : channel.received) {
      for (size_t i = 0; i < 8; i += 2) put(beat.data[i] | uint64_t{beat.data[i + 1]} << 32);
      put(beat.last);
      put(beat.cycle);
    }
    channel.received.clear();
  }

  void stall() {
    const Gate source{get(), get()}, sink{get(), get()};
    if (!source.most_open || !sink.most_open) fail("a gate must open");
    for (Channel& channel : channels) channel.source = source, channel.sink = sink;
  }
};

}  // namespace

int main() {
  VerilatedContext context;
  context.threads(1);
  context.randReset(2);
  context.randSeed(1);
  const auto harness = std::make_unique<Harness>(&context);
  for (;;) {
    harness->serve(get());
    std::fflush(stdout);
  }
}
