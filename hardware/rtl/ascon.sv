// Ascon-AEAD128 behind AXI4-Lite and AXI4-Stream. docs/hardware.md has the registers. No read reaches the key.
module ascon #(
    parameter ROUNDS = 4
) (
    input  logic         aclk,
    input  logic         aresetn,

    input  logic [  6:0] s_axi_awaddr,
    input  logic         s_axi_awvalid,
    output logic         s_axi_awready,
    input  logic [ 31:0] s_axi_wdata,
    input  logic [  3:0] s_axi_wstrb,
    input  logic         s_axi_wvalid,
    output logic         s_axi_wready,
    output logic [  1:0] s_axi_bresp,
    output logic         s_axi_bvalid,
    input  logic         s_axi_bready,
    input  logic [  6:0] s_axi_araddr,
    input  logic         s_axi_arvalid,
    output logic         s_axi_arready,
    output logic [ 31:0] s_axi_rdata,
    output logic [  1:0] s_axi_rresp,
    output logic         s_axi_rvalid,
    input  logic         s_axi_rready,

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
  // By word. The key, the nonce and the associated data come first.
  localparam [4:0] NONCE = 4, ASSOCIATED = 8, ASSOCIATED_BYTES = 16, COMMAND = 17;
  localparam [31:0] SEAL = 1, OPEN = 2;
  localparam [1:0] OKAY = 0, SLVERR = 2;

  logic [127:0] key, nonce;
  logic [255:0] associated;
  logic [  5:0] associated_bytes;
  // Which words have been written. A key is replaced only whole, or it could be guessed a word at a time. A nonce that
  // has served to open is the peer's choice, so it is not counted on from.
  logic [3:0] key_words, nonce_words;
  logic start, opening, busy;

  ascon_cipher #(ROUNDS) cipher (.*);

  wire [4:0] written = s_axi_awaddr[6:2], read = s_axi_araddr[6:2];
  wire is_prepared = &{key_words, nonce_words};
  wire is_command = (s_axi_wdata == SEAL || s_axi_wdata == OPEN) && is_prepared;
  wire fits = written < ASSOCIATED_BYTES
      || (written == ASSOCIATED_BYTES ? s_axi_wdata <= 32 : written == COMMAND && is_command);
  wire may_write = fits && s_axi_awaddr[1:0] == 0 && &s_axi_wstrb && !busy && !start;
  wire reads_nonce = s_axi_araddr[1:0] == 0 && read[4:2] == NONCE[4:2], reads_status = s_axi_araddr == {COMMAND, 2'b0};

  assign s_axi_wready  = s_axi_awready;
  assign s_axi_arready = !s_axi_rvalid;

  always_ff @(posedge aclk) begin
    // By itself, so that a driver which writes no new nonce does not use one twice.
    if (start) nonce <= nonce + 1;
    if (start && opening) nonce_words <= 0;
    start <= 0;

    s_axi_awready <= s_axi_awvalid && s_axi_wvalid && !s_axi_awready && !s_axi_bvalid;
    if (s_axi_bready) s_axi_bvalid <= 0;
    if (s_axi_awready) {s_axi_bvalid, s_axi_bresp} <= {1'b1, may_write ? OKAY : SLVERR};
    if (s_axi_awready && may_write) begin
      for (integer i = 0; i < 4; i = i + 1) begin
        if (written == 5'(i)) {key[32*i+:32], key_words} <= {s_axi_wdata, (&key_words ? 4'b0 : key_words) | 4'b1 << i};
        if (written == NONCE + 5'(i)) {nonce[32*i+:32], nonce_words[i]} <= {s_axi_wdata, 1'b1};
      end
      for (integer i = 0; i < 8; i = i + 1) if (written == ASSOCIATED + 5'(i)) associated[32*i+:32] <= s_axi_wdata;
      if (written == ASSOCIATED_BYTES) associated_bytes <= s_axi_wdata[5:0];
      if (written == COMMAND) {start, opening} <= {1'b1, s_axi_wdata == OPEN};
    end

    if (s_axi_rready) s_axi_rvalid <= 0;
    if (s_axi_arvalid && s_axi_arready) begin
      s_axi_rvalid <= 1;
      s_axi_rresp  <= reads_nonce || reads_status ? OKAY : SLVERR;
      s_axi_rdata  <= reads_nonce ? nonce[32*read[1:0]+:32] : reads_status ? {30'b0, is_prepared, busy || start} : '0;
    end

    if (!aresetn) begin
      {key, key_words, nonce, nonce_words, associated, associated_bytes} <= '0;
      {start, s_axi_awready, s_axi_bvalid, s_axi_rvalid} <= '0;
    end
  end
endmodule
