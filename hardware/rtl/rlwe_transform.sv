// The negacyclic transform of 512 coefficients in 64 beats, with no gap between two, 99 enabled cycles later.
// The inverse gives 512 times the coefficients.
module rlwe_transform #(
    parameter [0:0] INVERSE = 0
) (
    input  logic         clk,
    input  logic         enable,
    input  logic [  5:0] beat,
    input  logic [111:0] in,
    output logic [111:0] out
);
  function automatic integer gap(input integer layer);
    gap = INVERSE ? 1 << layer : 256 >> layer;
  endfunction

  function automatic integer cycles_before(input integer layer);
    cycles_before = 0;
    for (integer i = 0; i < layer; i = i + 1) cycles_before = cycles_before + gap(i) / 8 + 4;
  endfunction

  wire [111:0] between[10];
  assign between[0] = in;
  assign out = between[9];
  for (genvar i = 0; i < 9; i++) begin : layers
    localparam LATE = cycles_before(i);
    rlwe_layer #(gap(i), INVERSE) layer (.clk, .enable, .beat(beat - 6'(LATE)), .in(between[i]), .out(between[i+1]));
  end
endmodule
