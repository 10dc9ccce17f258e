// A value, DEPTH enabled cycles later. It has no reset, so that it maps to shift registers in LUTs.
module delay #(
    parameter WIDTH = 1,
    parameter DEPTH = 1
) (
    input  logic             clk,
    input  logic             enable,
    input  logic [WIDTH-1:0] in,
    output logic [WIDTH-1:0] out
);
  logic [DEPTH*WIDTH-1:0] stages;
  wire [(DEPTH+1)*WIDTH-1:0] shifted = {stages, in};

  always_ff @(posedge clk) if (enable) stages <= shifted[DEPTH*WIDTH-1:0];
  assign out = shifted[DEPTH*WIDTH+:WIDTH];
endmodule
