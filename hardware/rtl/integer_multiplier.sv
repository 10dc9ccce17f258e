// out = (noise + 2 * sum of x[i] * b[i]) mod modulus, which is an encryption in the integer scheme. With one term and
// no noise, doubling or modulus, it is a plain product. docs/hardware.md describes the memories and the arguments.
//
// Barrett's reduction is four more passes of the same multiplier. With a digit to spare at both ends, its quotient is
// at most one too small. So the modulus is always taken off once more, and added again times the borrow.
module integer_multiplier #(
    parameter DIGIT = 24,
    parameter GROUP = 1024
) (
    input  logic             clk,
    input  logic             reset,
    // These must not change from `start` until `busy` ends.
    input  logic             start,
    input  logic [     35:0] x,
    input  logic [     31:0] x_digits,
    input  logic [     35:0] b,
    input  logic [     31:0] b_digits,
    input  logic [     15:0] terms,
    input  logic             doubled,
    input  logic [     35:0] noise,
    input  logic [     31:0] noise_digits,
    input  logic [     35:0] modulus,
    input  logic [     31:0] modulus_digits,
    input  logic [     35:0] reciprocal,
    input  logic [     35:0] scratch,
    input  logic [     35:0] out,
    output logic             busy,
    // An argument was out of range, or the sum was below zero. `out` is then of no use.
    output logic             fault,

    // Each memory answers in the next cycle.
    output logic [     35:0] read_address,
    input  logic [DIGIT-1:0] read_digit,
    output logic [     35:0] addend_address,
    input  logic [DIGIT-1:0] addend_digit,
    output logic             write,
    output logic [     35:0] write_address,
    output logic [DIGIT-1:0] write_digit,
    output logic [     31:0] spectrum_address,
    output logic             spectrum_write,
    output logic [     63:0] spectrum_out,
    input  logic [     63:0] spectrum_in
);
  localparam [2:0] SUM = 0, QUOTIENT = 1, REMAINDER = 2, SUBTRACT = 3, RESTORE = 4;

  logic [2:0] pass;
  logic begins, done, borrow, b_bit;

  wire [31:0] sum_digits = x_digits + b_digits + 1, estimate_digits = sum_digits - modulus_digits + 2;
  wire reduces = modulus_digits != 0;
  // So that no length overflows, and there are at most 2^25 spectra.
  wire is_short = (x_digits | b_digits) < 1 << 29 && (terms == 1 || b_digits <= 1 << 15);
  wire fits = is_short && terms != 0 && x_digits != 0 && b_digits != 0 && noise_digits < sum_digits
      && modulus_digits != 1 && modulus_digits < sum_digits;

  logic [35:0] first, second, addend, result;
  logic [31:0] first_digits, second_digits, addend_digits, result_digits;
  always_comb begin
    {first, first_digits, second, second_digits} = {modulus, modulus_digits, modulus, 32'd1};
    {addend, addend_digits, result, result_digits} = {2{out, modulus_digits + 32'd1}};
    case (pass)
      SUM: begin
        {first, first_digits, second, second_digits} = {x, x_digits, b, b_digits};
        {addend, addend_digits, result_digits} = {noise, noise_digits, sum_digits};
      end
      QUOTIENT: begin
        {first, first_digits} = {out + 36'(modulus_digits) - 36'd2, estimate_digits};
        {second, second_digits} = {reciprocal, estimate_digits + 32'd1};
        {addend_digits, result, result_digits} = {32'd0, scratch, estimate_digits << 1};
      end
      REMAINDER: {second, second_digits} = {scratch + 36'(estimate_digits) + 36'd1, estimate_digits - 32'd1};
      default: ;
    endcase
  end

  logic valid, ends_column;
  logic [6:0] index;
  logic [63:0] coefficient;

  integer_sum #(DIGIT, GROUP) products (
      .start(begins), .x(first), .x_digits(first_digits), .b(second), .b_digits(second_digits),
      .b_is_bit(pass >= SUBTRACT), .terms(pass == SUM ? terms : 16'd1), .out_digits(result_digits), .*
  );
  integer_columns #(DIGIT) columns (
      .start(begins), .doubled(pass == SUM && doubled), .subtracted(pass == REMAINDER || pass == SUBTRACT),
      .addend_is_signed(pass == SUM), .out(result), .out_digits(result_digits), .*
  );

  always_ff @(posedge clk) begin
    begins <= 0;
    if (start && !busy) {pass, begins, busy, fault} <= {SUM, fits, fits, !fits};
    if (done) begin
      if (pass == SUM) fault <= borrow;
      b_bit <= pass == REMAINDER || borrow;
      if (pass == RESTORE || !reduces) busy <= 0;
      else {pass, begins} <= {pass + 3'b1, 1'b1};
    end
    if (reset) {begins, busy, fault} <= '0;
  end
endmodule
