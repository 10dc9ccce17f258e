// Ascon-AEAD128 on a stream of 16-byte beats, at 8 / ROUNDS cycles a beat. docs/hardware.md describes the streams.
//
// A sealed message is packed, so its tag usually straddles the last two beats. If the last has n bytes, those two beats
// laid over each other hold the tag turned by n bytes. So one rotation serves both to send a tag and to check one.
module ascon_cipher #(
    parameter ROUNDS = 4  // In each cycle: 1, 2, 4 or 8.
) (
    input  logic         aclk,
    input  logic         aresetn,
    // These must not change from `start` until `busy` ends.
    input  logic         start,
    input  logic         opening,
    input  logic [127:0] key,
    input  logic [127:0] nonce,
    input  logic [255:0] associated,
    input  logic [  5:0] associated_bytes,
    output logic         busy,

    input  logic [127:0] s_axis_tdata,
    input  logic [ 15:0] s_axis_tkeep,
    input  logic         s_axis_tlast,
    input  logic         s_axis_tvalid,
    output logic         s_axis_tready,
    output logic [127:0] m_axis_tdata,
    output logic [ 15:0] m_axis_tkeep,
    output logic         m_axis_tlast,
    output logic         m_axis_tuser,
    output logic         m_axis_tvalid,
    input  logic         m_axis_tready
);
  localparam [63:0] IV = 64'h00001000808c0001;
  // Twelve rounds are a cycle and a half of eight, so they start at round -4, and skip to round 0.
  localparam [3:0] FIRST_OF_12 = ROUNDS == 8 ? 12 : 0, FIRST_OF_8 = 4, STEP = ROUNDS[3:0];
  // What is to be done when the permutation has ended.
  localparam [2:0] IDLE = 0, ADD_KEY = 1, ASSOCIATED = 2, SEPARATE = 3, DATA = 4, FINALISE = 5, TAG = 6, TAIL = 7;

  if (ROUNDS != 1 && ROUNDS != 2 && ROUNDS != 4 && ROUNDS != 8) begin : check
    $error("ROUNDS must be 1, 2, 4 or 8");
  end

  function automatic [127:0] bytes_of(input [15:0] flags, input [7:0] value);
    for (integer i = 0; i < 16; i = i + 1) bytes_of[8*i+:8] = flags[i] ? value : 8'b0;
  endfunction

  logic [319:0] state;
  logic [127:0] outgoing;
  logic [127:0] held;  // In opening, the beat before: only the next one tells how much of it is tag.
  logic [ 15:0] last_keep;
  logic [  3:0] round;
  logic [  2:0] phase;
  logic [  1:0] associated_block;
  logic permuting, holding, malformed;

  wire can_send = !m_axis_tvalid || m_axis_tready;
  assign s_axis_tready = phase == DATA && !permuting && can_send;
  assign m_axis_tdata = m_axis_tvalid ? outgoing : '0;
  assign busy = phase != IDLE;
  wire takes = s_axis_tready && s_axis_tvalid;

  // Absorbing a block, of either kind. Its first rounds are done in the same cycle.
  wire in_data = phase == DATA;
  wire [15:0] associated_keep = associated_block == associated_bytes[5:4] ? ~(16'hffff << associated_bytes[3:0]) : '1;
  wire [15:0] keep = !in_data ? associated_keep : s_axis_tlast ? s_axis_tkeep : '1;
  wire [15:0] first_unkept = ~keep & {keep[14:0], 1'b1};
  wire [127:0] mask = bytes_of(keep, 8'hff);
  wire [127:0] block = !in_data ? associated[128*associated_block[0]+:128] : opening ? held : s_axis_tdata;
  wire [127:0] crypted = (state[127:0] ^ block) & mask;
  wire [127:0] absorbed = (in_data && opening ? crypted : block & mask) | bytes_of(first_unkept, 8'h01);
  wire has_block = !opening || holding;
  wire absorbs = !permuting && (phase == ASSOCIATED || takes && has_block);
  wire [319:0] entering = state ^ {192'b0, absorbs ? absorbed : 128'b0};

  wire [3:0] first_round = permuting ? round : FIRST_OF_8;
  for (genvar i = 0; i < ROUNDS; i++) begin : unrolled
    logic [319:0] in, out;
    if (i == 0) begin : first
      assign in = entering;
    end else begin : later
      assign in = i == 4 && first_round == FIRST_OF_12 ? state : unrolled[i-1].out;
    end
    ascon_round one (.number(first_round + 4'(i)), .in, .out);
  end

  logic [3:0] last_bytes;  // Modulo 16.
  always_comb begin
    last_bytes = 0;
    for (integer i = 0; i < 16; i = i + 1) if (last_keep[i]) last_bytes = 4'(i + 1);
  end
  wire [127:0] tag = state[319:192] ^ key, last_mask = bytes_of(last_keep, 8'hff);
  wire [127:0] turned = 128'({tag, tag} >> {5'd16 - {1'b0, last_bytes}, 3'b0});
  wire is_bad = malformed || opening && turned != held;

  always_ff @(posedge aclk) begin
    if (m_axis_tready) m_axis_tvalid <= 0;

    if (permuting || absorbs && (keep[15] || !in_data)) begin
      state <= unrolled[ROUNDS-1].out;
      round <= first_round + STEP;
      permuting <= first_round + STEP != 12;
    end else if (absorbs) begin
      state <= entering;
    end

    if (!permuting) begin
      case (phase)
        IDLE: begin
          state <= start ? {nonce, key, IV} : '0;
          {round, permuting} <= {FIRST_OF_12, start};
          {held, holding, malformed, associated_block} <= '0;
          if (start) phase <= ADD_KEY;
        end
        ADD_KEY: begin
          state[319:192] <= tag;
          phase <= associated_bytes == 0 ? SEPARATE : ASSOCIATED;
        end
        ASSOCIATED: begin
          associated_block <= associated_block + 1;
          if (!keep[15]) phase <= SEPARATE;
        end
        SEPARATE: begin
          state[319] <= !state[319];
          phase <= DATA;
        end
        DATA:
        if (takes) begin
          // The last block waits here, unsent, for the tag.
          {outgoing, m_axis_tkeep} <= has_block ? {crypted, keep} : '0;
          {m_axis_tvalid, m_axis_tlast, m_axis_tuser} <= {has_block && !s_axis_tlast, 2'b0};
          {held, holding, last_keep} <= {s_axis_tdata & mask | held & ~mask, 1'b1, keep};
          // A gap among its bytes, or less than a tag in all.
          if (keep != s_axis_tkeep || |(keep & keep + 16'b1) || !has_block && !keep[15]) malformed <= 1;
          if (s_axis_tlast) phase <= FINALISE;
        end
        FINALISE: begin
          state[0] <= state[0] ^ last_keep[15];  // After a whole block, the padding is a block of its own.
          state[255:128] <= state[255:128] ^ key;
          {round, permuting} <= {FIRST_OF_12, 1'b1};
          phase <= TAG;
        end
        TAG: begin
          m_axis_tvalid <= 1;
          {m_axis_tlast, m_axis_tuser} <= {opening || is_bad || !last_keep[0], is_bad};
          if (is_bad) {outgoing, m_axis_tkeep} <= '0;
          else if (!opening) {outgoing, m_axis_tkeep} <= {outgoing | turned & ~last_mask, 16'hffff};
          phase <= opening || is_bad || !last_keep[0] ? IDLE : TAIL;
        end
        TAIL:
        if (can_send) begin
          {outgoing, m_axis_tkeep, m_axis_tvalid, m_axis_tlast} <= {turned & last_mask, last_keep, 2'b11};
          phase <= IDLE;
        end
      endcase
    end

    if (!aresetn) {phase, permuting, m_axis_tvalid} <= '0;
  end
endmodule
