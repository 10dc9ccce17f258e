// The `rlwe512` scheme, at one block in 128 cycles. docs/hardware.md describes the streams. A prime marks a transform.
//
//   c1' = a' * e1' + e2'        c2 = b * e1 + e3 + floor(q/2) * bits        bits = decode(c2 - c1 * s)
//
// Everything goes down one pipeline, in frames of two halves of 64 beats: a transform, the multiplier, an inverse
// transform and the adder. The inverse is padded to a whole frame, so that its results find the adder free.
//
//                 the multiplier            the adder
//   first half    e1' * b', or c1' * -s'    the frame before: its inverse, plus e3 and the bits, or plus c2
//   second half   e1' * a'                  that product, plus e2'
module rlwe (
    input  logic         aclk,
    input  logic         aresetn,
    input  logic [111:0] s_axis_tdata,
    input  logic [  1:0] s_axis_tuser,
    input  logic         s_axis_tvalid,
    output logic         s_axis_tready,
    output logic [111:0] m_axis_tdata,
    output logic         m_axis_tlast,
    output logic         m_axis_tuser,
    output logic         m_axis_tvalid,
    input  logic         m_axis_tready
);
  localparam [13:0] Q = 12289;
  localparam [1:0] ENCRYPT = 0, DECRYPT = 1, PUBLIC_KEY = 2, SECRET_KEY = 3;
  // A key goes through the multiplier on its way in, and comes out over 9, or over 9 * 512 if an inverse will follow.
  localparam [13:0] OVER_81 = 11227, OVER_81_N = 910;
  localparam TRANSFORM = 99, PRODUCT = 3;
  // When a frame's first beat gets to each.
  localparam [6:0] AT_MULTIPLIER = 1 + TRANSFORM, AT_ADDER = AT_MULTIPLIER + PRODUCT;

  typedef struct packed {
    logic       is_real;  // An empty frame pushes the others through.
    logic [1:0] job;
  } frame_t;

  function automatic [13:0] from_noise(input [5:0] noise, input message_bit);
    from_noise = {{8{noise[5]}}, noise} + (message_bit ? Q / 2 : noise[5] ? Q : '0);
  endfunction

  wire clk = aclk;
  logic [6:0] beat;
  frame_t entering, adding, inverted;
  logic [1:0] multiplying;
  logic has_public, has_secret, is_keyed;

  // The whole pipeline waits for either stream.
  wire can_send = !m_axis_tvalid || m_axis_tready;
  wire holds_work = entering.is_real || inverted.is_real;
  wire enable = can_send && (beat == 0 ? s_axis_tvalid || holds_work : s_axis_tvalid || !entering.is_real);
  assign s_axis_tready = can_send && (beat == 0 || entering.is_real);
  wire takes = s_axis_tvalid && s_axis_tready;
  wire encrypts = (beat == 0 ? s_axis_tuser : entering.job) == ENCRYPT;

  wire [6:0] multiplier_beat = beat - AT_MULTIPLIER, adder_beat = beat - AT_ADDER;
  wire loads = multiplying[1], second_half = multiplier_beat[6];
  logic [111:0] noise, others, transformed, untransformed, operand, earlier, products, inverse, padded, addend, sums;
  logic [111:0] public_keys[128], secret_key[64];
  logic [7:0] bits;

  rlwe_transform #(0) forward (.clk, .enable, .beat(beat[5:0] - 6'd1), .in(noise), .out(transformed));
  delay #(112, TRANSFORM) bypass (.clk, .enable, .in(others), .out(untransformed));
  // It keeps e1' for the second half, and then what is to be added to the inverse.
  delay #(112, 64) half (.clk, .enable, .in(second_half ? untransformed : transformed), .out(earlier));
  delay #(112, PRODUCT) beside (.clk, .enable, .in(second_half ? transformed : earlier), .out(addend));
  rlwe_transform #(1) back (.clk, .enable, .beat(adder_beat[5:0]), .in(products), .out(inverse));
  delay #(112, 128 - TRANSFORM) padding (.clk, .enable, .in(inverse), .out(padded));

  assign operand = multiplying != ENCRYPT ? untransformed : second_half ? earlier : transformed;
  wire [13:0] scale = multiplying == SECRET_KEY ? Q - OVER_81_N : second_half ? OVER_81_N : OVER_81;
  // A public key is a' and then b', and b' is wanted first.
  wire [111:0] factors = loads ? {8{scale}} : multiplying == DECRYPT ? secret_key[multiplier_beat[5:0]]
      : public_keys[multiplier_beat ^ 7'd64];

  for (genvar l = 0; l < 8; l++) begin : lane
    wire [13:0] given = takes ? s_axis_tdata[14*l+:14] : '0, sum = sums[14*l+:14];
    always_ff @(posedge clk) begin
      if (enable) begin
        noise[14*l+:14]  <= from_noise(given[5:0], 0);
        others[14*l+:14] <= encrypts ? from_noise(given[11:6], given[12]) : given >= Q ? given - Q : given;
      end
    end
    rlwe_product multiplier (.clk, .enable, .a(operand[14*l+:14]), .b(factors[14*l+:14]), .out(products[14*l+:14]));
    modular_sum #(14, Q, 0) adder (
        .a(adder_beat[6] ? products[14*l+:14] : padded[14*l+:14]), .b(addend[14*l+:14]), .out(sums[14*l+:14])
    );
    assign bits[l] = sum > Q / 4 && sum <= 14'(3 * 32'(Q) / 4);
  end

  frame_t leaving;
  assign leaving = adder_beat[6] ? adding : inverted;
  wire sends = leaving.is_real && (leaving.job == ENCRYPT || leaving.job == DECRYPT && !adder_beat[6]);
  // Under a key that was never loaded, c2 would be the message itself.
  wire lacks_key = adder_beat[6] ? !has_public : !is_keyed;

  always_ff @(posedge clk) begin
    if (m_axis_tready) m_axis_tvalid <= 0;
    if (enable) begin
      beat <= beat + 1;
      if (beat == 0) entering <= {s_axis_tvalid, s_axis_tvalid ? s_axis_tuser : ENCRYPT};
      if (&multiplier_beat) multiplying <= entering.job;
      if (&adder_beat) begin
        {adding, inverted} <= {entering, adding};
        is_keyed <= adding.job == ENCRYPT ? has_public : has_secret;
      end

      if (adding.job == PUBLIC_KEY) public_keys[adder_beat] <= products;
      if (adding.job == PUBLIC_KEY) has_public <= 1;
      if (adding.job == SECRET_KEY && !adder_beat[6]) secret_key[adder_beat[5:0]] <= products;
      if (adding.job == SECRET_KEY) has_secret <= 1;

      if (sends) begin
        m_axis_tdata <= lacks_key ? '0 : leaving.job == ENCRYPT ? sums : 112'(bits);
        {m_axis_tvalid, m_axis_tlast, m_axis_tuser} <= {1'b1, adder_beat == 63, lacks_key};
      end
    end
    if (!aresetn) begin
      {beat, entering, multiplying, adding, inverted} <= '0;
      {has_public, has_secret, m_axis_tvalid, m_axis_tdata} <= '0;
    end
  end
endmodule
