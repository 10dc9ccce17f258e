// a + b, or a - b, modulo PRIME. In and out: below PRIME.
module modular_sum #(
    parameter WIDTH = 14,
    parameter [WIDTH-1:0] PRIME = 12289,
    parameter [0:0] SUBTRACT = 0
) (
    input  logic [WIDTH-1:0] a,
    input  logic [WIDTH-1:0] b,
    output logic [WIDTH-1:0] out
);
  wire [WIDTH:0] raw = SUBTRACT ? {1'b0, a} - {1'b0, b} : {1'b0, a} + {1'b0, b} - {1'b0, PRIME};

  assign out = raw[WIDTH-1:0] + (raw[WIDTH] ? PRIME : '0);
endmodule
