// 9 * a * b modulo 12,289, three enabled cycles later. In: below 2^14, and one below the prime. Out: below the prime.
//
// 3 * 2^12 is -1, so three times a number is three times its low twelve bits, less the rest (Longa and Naehrig, 2016).
// That is done twice, and every multiplier is stored over nine.
module rlwe_product (
    input  logic        clk,
    input  logic        enable,
    input  logic [13:0] a,
    input  logic [13:0] b,
    output logic [13:0] out
);
  localparam [15:0] Q = 12289;

  function automatic [15:0] thrice(input [11:0] x);
    thrice = {3'b0, x, 1'b0} + {4'b0, x};
  endfunction

  logic [27:0] product;
  logic [15:0] once;  // With four primes added, it is from 0 to 61,441.
  wire  [15:0] twice = thrice(once[11:0]) - {12'b0, once[15:12]};  // From -15 to 12,285.

  always_ff @(posedge clk) begin
    if (enable) begin
      product <= a * b;
      once <= thrice(product[11:0]) + 4 * Q - product[27:12];
      out <= 14'(twice + (twice[15] ? Q : '0));
    end
  end
endmodule
