// The sums and differences of values that arrive GAP cycles apart, in the same order and GAP + 1 cycles later.
//
// The first half of a group waits in a delay line. While the second half arrives the sums leave, and the differences
// take the first half's place, to leave while the next group's first half arrives.
module feedback_butterfly #(
    parameter WIDTH = 14,
    parameter [WIDTH-1:0] PRIME = 12289,
    parameter GAP = 1
) (
    input  logic             clk,
    input  logic             enable,
    input  logic             is_second_half,
    input  logic [WIDTH-1:0] in,
    output logic [WIDTH-1:0] out
);
  logic [WIDTH-1:0] waited, sum, difference;

  modular_sum #(WIDTH, PRIME, 0) add (.a(waited), .b(in), .out(sum));
  modular_sum #(WIDTH, PRIME, 1) subtract (.a(waited), .b(in), .out(difference));
  delay #(WIDTH, GAP) line (.clk, .enable, .in(is_second_half ? difference : in), .out(waited));

  always_ff @(posedge clk) if (enable) out <= is_second_half ? sum : waited;
endmodule
