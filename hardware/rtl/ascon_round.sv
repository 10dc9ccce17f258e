// One round of Ascon's permutation (NIST SP 800-232). The word x0 is in the lowest bits.
module ascon_round (
    input  logic [  3:0] number,
    input  logic [319:0] in,
    output logic [319:0] out
);
  function automatic [63:0] diffused(input [63:0] x, input integer a, input integer b);
    diffused = x ^ (x >> a | x << 64 - a) ^ (x >> b | x << 64 - b);
  endfunction

  wire [63:0] x1 = in[64+:64], x3 = in[192+:64];
  wire [63:0] x0 = in[0+:64] ^ in[256+:64], x2 = in[128+:64] ^ {56'b0, ~number, number} ^ x1, x4 = in[256+:64] ^ x3;
  wire [63:0] y0 = x0 ^ ~x1 & x2, y1 = x1 ^ ~x2 & x3, y2 = x2 ^ ~x3 & x4, y3 = x3 ^ ~x4 & x0, y4 = x4 ^ ~x0 & x1;

  assign out = {
    diffused(y4, 7, 41), diffused(y3 ^ y2, 10, 17), diffused(~y2, 1, 6),
    diffused(y1 ^ y0, 61, 39), diffused(y0 ^ y4, 19, 28)
  };
endmodule
