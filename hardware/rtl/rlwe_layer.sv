// One of the transform's nine layers, on eight coefficients a cycle. It pairs those that are GAP apart.
//
// Lane l of beat t has coefficient 8t + l. So from a gap of 8 up, a pair shares a lane and meets in a delay line, and
// below that it shares a beat. Forward, the second of a pair is multiplied first (Cooley-Tukey); back, the difference
// is multiplied afterwards (Gentleman-Sande). The order is that of native/newhope/transform.hpp.
// It takes GAP / 8 + 4 cycles.
module rlwe_layer #(
    parameter GAP = 256,
    parameter [0:0] INVERSE = 0
) (
    input  logic         clk,
    input  logic         enable,
    input  logic [  5:0] beat,
    input  logic [111:0] in,
    output logic [111:0] out
);
  localparam Q = 12289, ROOT = 49, OVER_NINE = 2731, BEATS = GAP / 8;

  function automatic [13:0] twiddle(input integer coefficient);
    integer index, exponent, result, square;
    begin
      index = (512 + coefficient) / (2 * GAP);
      exponent = 0;
      for (integer i = 0; i < 9; i = i + 1) exponent = 2 * exponent + (index >> i & 1);
      if (INVERSE) exponent = 1024 - exponent;
      if ((coefficient & GAP) == 0) exponent = 0;
      result = OVER_NINE;
      square = ROOT;
      for (integer i = 0; i < 10; i = i + 1) begin
        if ((exponent >> i & 1) == 1) result = result * square % Q;
        square = square * square % Q;
      end
      twiddle = 14'(result);
    end
  endfunction

  function automatic [64*14-1:0] twiddles_of(input integer lane);
    for (integer t = 0; t < 64; t = t + 1) twiddles_of[14*t+:14] = twiddle(8 * t + lane);
  endfunction

  logic [111:0] multiplied, paired;
  wire [111:0] to_multiply = INVERSE ? paired : in, to_pair = INVERSE ? in : multiplied;
  wire [5:0] multiplied_beat = INVERSE ? beat - 6'(BEATS + 1) : beat;
  assign out = INVERSE ? multiplied : paired;

  for (genvar l = 0; l < 8; l++) begin : lane
    if (GAP >= 8 || (l & GAP) != 0) begin : turned
      // The lanes of a wide gap have the same twiddles.
      localparam [64*14-1:0] TWIDDLES = twiddles_of(GAP >= 8 ? 0 : l);
      logic [13:0] rom[64];
      initial for (integer t = 0; t < 64; t = t + 1) rom[t] = TWIDDLES[14*t+:14];
      rlwe_product times (
          .clk, .enable, .a(to_multiply[14*l+:14]), .b(rom[multiplied_beat]), .out(multiplied[14*l+:14])
      );
    end else begin : kept
      delay #(14, 3) line (.clk, .enable, .in(to_multiply[14*l+:14]), .out(multiplied[14*l+:14]));
    end

    if (GAP >= 8) begin : in_time
      wire is_second_half = |((INVERSE ? beat : beat - 6'd3) & 6'(BEATS));
      feedback_butterfly #(14, 14'(Q), BEATS) pair (
          .clk, .enable, .is_second_half, .in(to_pair[14*l+:14]), .out(paired[14*l+:14])
      );
    end else begin : across
      logic [13:0] result;
      modular_sum #(14, 14'(Q), (l & GAP) != 0) pair (
          .a(to_pair[14*(l&~GAP)+:14]), .b(to_pair[14*(l|GAP)+:14]), .out(result)
      );
      always_ff @(posedge clk) if (enable) paired[14*l+:14] <= result;
    end
  end
endmodule
