// a * b modulo 2^64 - 2^32 + 1, three cycles later. There 2^64 is 2^32 - 1, and 2^96 is -1. Out: below the prime.
module solinas_product (
    input  logic        clk,
    input  logic [63:0] a,
    input  logic [63:0] b,
    output logic [63:0] out
);
  localparam [65:0] PRIME = 66'hffffffff00000001;

  logic [127:0] product;
  logic [ 65:0] folded;  // Signed: above -2^32, and below twice the prime.

  always_ff @(posedge clk) begin
    product <= a * b;
    folded <= 66'(product[63:0]) + 66'({product[95:64], 32'b0}) - 66'(product[95:64]) - 66'(product[127:96]);
    out <= 64'(folded + (folded[65] ? PRIME : folded >= PRIME ? -PRIME : '0));
  end
endmodule
