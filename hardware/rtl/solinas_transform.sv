// The transform of length 128 modulo 2^64 - 2^32 + 1, on one value a cycle, with no gap between two.
// Its values come 152 cycles later, in bit-reversed order.
module solinas_transform (
    input  logic        clk,
    input  logic [ 6:0] index,
    input  logic [63:0] in,
    output logic [63:0] out
);
  // The root's square is 8, whose order is 64.
  localparam [63:0] PRIME = 64'hffffffff00000001, ROOT = 64'hfffffdff02000201;

  function automatic [64*64-1:0] powers_of(input [63:0] root);
    powers_of[0+:64] = 1;
    for (integer i = 1; i < 64; i = i + 1)
      powers_of[64*i+:64] = 64'(128'(powers_of[64*(i-1)+:64]) * root % 128'(PRIME));
  endfunction
  localparam [64*64-1:0] POWERS = powers_of(ROOT);

  wire [63:0] between[8];
  assign between[0] = in;
  assign out = between[7];
  for (genvar i = 0; i < 7; i++) begin : layers
    localparam GAP = 64 >> i, LATE = 128 - 2 * GAP + 4 * i;
    wire is_second_half = |((index - 7'(LATE)) & 7'(GAP));
    logic [63:0] paired;
    feedback_butterfly #(64, PRIME, GAP) pair (.clk, .enable(1'b1), .is_second_half, .in(between[i]), .out(paired));
    if (GAP > 1) begin : turned
      logic [63:0] rom[2*GAP];
      initial for (integer j = 0; j < 2 * GAP; j = j + 1) rom[j] = POWERS[64*(j<GAP?0:(j-GAP)<<i)+:64];
      wire [6-i:0] position = (7 - i)'(index - 7'(LATE + GAP + 1));
      solinas_product times (.clk, .a(paired), .b(rom[position]), .out(between[i+1]));
    end else begin : kept
      assign between[i+1] = paired;
    end
  end
endmodule
