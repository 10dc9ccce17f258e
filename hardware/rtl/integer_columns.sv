// The end of integer_sum: from groups' coefficients to digits in memory.
//
// A column's 128 coefficients overlap the next column's by half. They are added up here, and when a column ends, its
// lower half is scaled, joined by the addend and the carry, and written.
module integer_columns #(
    parameter DIGIT = 24
) (
    input  logic             clk,
    input  logic             reset,
    input  logic             start,
    input  logic             doubled,
    input  logic             subtracted,
    input  logic             addend_is_signed,
    input  logic [     35:0] addend,
    input  logic [     31:0] addend_digits,
    input  logic [     35:0] out,
    input  logic [     31:0] out_digits,
    output logic             borrow,

    input  logic             valid,
    input  logic             ends_column,
    input  logic [      6:0] index,
    input  logic [     63:0] coefficient,

    output logic [     35:0] addend_address,
    input  logic [DIGIT-1:0] addend_digit,
    output logic             write,
    output logic [     35:0] write_address,
    output logic [DIGIT-1:0] write_digit
);
  // The spectra's addresses allow 2^25 products in a column, and each of two columns adds less than 2^62 for one.
  localparam WIDE = 88;

  logic [WIDE-1:0] overlap[128], total;
  logic signed [WIDE+2-DIGIT:0] carry;
  logic [31:0] position;
  logic is_first_group, is_odd_column, has_addend, is_sign_digit;

  wire [6:0] place = index ^ {is_odd_column, 6'b0};
  wire [WIDE-1:0] so_far = (is_first_group ? '0 : overlap[place]) + WIDE'(coefficient);
  wire is_whole = valid && ends_column && !index[6];
  assign addend_address = addend + 36'(position);

  wire signed [WIDE+2:0] scaled = $signed({3'b0, total}) <<< doubled;
  wire signed [DIGIT:0] given = has_addend ? {is_sign_digit && addend_digit[DIGIT-1], addend_digit} : '0;
  wire signed [WIDE+2:0] sum = (WIDE + 3)'(carry) + (WIDE + 3)'(given) + (subtracted ? -scaled : scaled);
  assign write_digit = sum[DIGIT-1:0];
  assign borrow = carry[WIDE+2-DIGIT];

  always_ff @(posedge clk) begin
    if (valid) overlap[place] <= is_whole ? '0 : so_far;
    if (valid && &index) {is_first_group, is_odd_column} <= {1'b0, is_odd_column ^ ends_column};
    if (is_whole) position <= position + 1;

    {total, write, write_address} <= {so_far, is_whole && position < out_digits, out + 36'(position)};
    {has_addend, is_sign_digit} <= {position < addend_digits, addend_is_signed && position + 1 == addend_digits};
    if (write) carry <= sum[WIDE+2:DIGIT];

    if (start) {is_first_group, is_odd_column, position, carry} <= {1'b1, (WIDE + 36 - DIGIT)'(0)};
    if (reset) write <= 0;
  end
endmodule
