// The sum of x[i] * b[i] over `terms` pairs of integers, by schoolbook over blocks of 64 digits, on one transform.
//
// Time passes in slots of 128 cycles, and each slot sends one block down the transform. First every block of every b is
// transformed and kept, as a *spectrum*. Then each block of each x is transformed and multiplied by a spectrum. Up to
// GROUP products of one column are summed as they are, and only that sum goes back through the transform.
// It takes a slot for each spectrum, product and group, and five more.
module integer_sum #(
    parameter DIGIT = 24,
    parameter GROUP = 1024
) (
    input  logic             clk,
    input  logic             reset,
    // These must not change from `start` until `done`. The numbers of a list lie end to end.
    input  logic             start,
    input  logic [     35:0] x,
    input  logic [     31:0] x_digits,
    input  logic [     35:0] b,
    input  logic [     31:0] b_digits,
    input  logic             b_is_bit,  // It is then `b_bit`, and not what is in memory.
    input  logic             b_bit,
    input  logic [     15:0] terms,
    input  logic [     31:0] out_digits,
    output logic             done,

    output logic [     35:0] read_address,
    input  logic [DIGIT-1:0] read_digit,
    output logic [     31:0] spectrum_address,
    output logic             spectrum_write,
    output logic [     63:0] spectrum_out,
    input  logic [     63:0] spectrum_in,

    // Each group's 128 coefficients, in order.
    output logic             valid,
    output logic             ends_column,
    output logic [      6:0] index,
    output logic [     63:0] coefficient
);
  localparam [63:0] PRIME = 64'hffffffff00000001, OVER_128 = PRIME - (PRIME >> 7);
  localparam [1:0] EMPTY = 0, KEEP = 1, PRODUCT = 2, INVERSE = 3;
  // When a slot's first value leaves the transform, and then the multiplier, less one slot.
  localparam [6:0] TRANSFORMED = 7'(2 + 152), MULTIPLIED = TRANSFORMED + 1 + 3;

  if (128'(GROUP) * 64 * ((128'b1 << DIGIT) - 1) ** 2 >= 128'(PRIME)) begin : check
    $error("a sum of GROUP products could pass the modulus");
  end

  if (GROUP < 1 || DIGIT < 18) begin : check_least
    $error("a group has at least one product, and a digit at least 18 bits, to hold the carry of 2^16 doubled terms");
  end

  function automatic [6:0] reversed(input [6:0] value);
    for (integer i = 0; i < 7; i = i + 1) reversed[i] = value[6-i];
  endfunction

  typedef struct packed {
    logic [1:0] kind;
    logic starts_group, ends_group, ends_column;
  } slot_t;

  // The schedule. It follows only the sizes.
  logic running, keeping, multiplying;
  logic [6:0] tick;
  logic [2:0] empty_slots;
  logic [1:0] summed, inverted;  // Counts of groups, which also number the four banks of `sums`.
  logic [3:0] bank_ends_column;
  logic [15:0] term;
  logic [25:0] column, b_block;
  logic [24:0] next_spectrum;
  logic [31:0] in_group;
  logic [35:0] term_offset;

  wire [25:0] last_x = 26'((x_digits - 1) >> 6), last_b = 26'((b_digits - 1) >> 6);
  wire [25:0] last_column = 26'((out_digits - 1) >> 6);
  wire [25:0] block = keeping ? b_block : column - b_block;
  wire is_last_term = term + 16'b1 == terms;
  wire is_last_product = is_last_term && (b_block == column || b_block == last_b);
  wire [1:0] kind = summed != inverted ? INVERSE : keeping ? KEEP : multiplying ? PRODUCT : EMPTY;
  wire ends_group = is_last_product || in_group == GROUP - 1;

  // The first block of b that the next column needs, and its first spectrum. A column past the product's end has zeros.
  logic [25:0] first_block;
  logic [24:0] first_spectrum;
  wire slides = column >= last_x && first_block != last_b;
  wire [25:0] next_first_block = first_block + 26'(slides);
  wire [24:0] next_first_spectrum = first_spectrum + (slides ? 25'(terms) : '0);

  slot_t now, previous, multiplied;
  logic drains, drains_column;
  logic [1:0] transformed_kind, bank;
  logic [24:0] now_spectrum, previous_spectrum, transformed_spectrum;
  logic [31:0] digit_number;
  logic [35:0] operand;

  always_ff @(posedge clk) begin
    done <= 0;
    if (running) tick <= tick + 1;
    digit_number <= digit_number + 1;
    if (running && &tick) begin
      {previous, previous_spectrum} <= {now, now_spectrum};
      now <= {kind, in_group == 0, ends_group, kind == INVERSE ? bank_ends_column[inverted] : is_last_product};
      {now_spectrum, bank, digit_number} <= {next_spectrum, inverted, block, 6'b0};
      operand <= (keeping ? b : x) + term_offset;

      if (kind == INVERSE) inverted <= inverted + 1;
      if (kind == EMPTY) empty_slots <= empty_slots + 1;
      if (empty_slots == 5) {running, done} <= 2'b01;
      if (kind == PRODUCT) in_group <= ends_group ? 0 : in_group + 1;
      if (kind == KEEP || kind == PRODUCT) begin
        {term, term_offset} <= is_last_term ? '0 : {term + 16'b1, term_offset + {4'b0, keeping ? b_digits : x_digits}};
        {b_block, next_spectrum} <= {b_block + 26'(is_last_term), next_spectrum + 25'b1};
        if (keeping && is_last_term && b_block == last_b) {keeping, b_block, next_spectrum} <= '0;
        if (!keeping && is_last_product) begin
          {column, multiplying} <= {column + 26'b1, column != last_column};
          {first_block, first_spectrum, b_block, next_spectrum} <= {2{next_first_block, next_first_spectrum}};
        end
      end
    end
    if (start) begin
      {running, keeping, multiplying, tick} <= '1;
      {empty_slots, term, term_offset, column, b_block, next_spectrum, in_group, first_block, first_spectrum} <= '0;
    end
    if (reset) {running, done, tick, inverted, now, previous} <= '0;
  end

  // Into the transform: 64 digits and 64 zeros, or a sum. Read backwards, a sum's transform is 128 times its inverse.
  logic [63:0] sums[512], sum_read, entering, transformed;
  logic reads_sum, reads_digit, reads_bit;
  wire keeps_bit = now.kind == KEEP && b_is_bit;
  assign read_address = operand + 36'(digit_number);

  always_ff @(posedge clk) begin
    sum_read <= sums[{bank, reversed(-tick)}];
    reads_sum <= now.kind == INVERSE;
    reads_bit <= keeps_bit && tick == 0 && b_bit;
    reads_digit <= now.kind != EMPTY && !keeps_bit && !tick[6]
        && digit_number < (now.kind == KEEP ? b_digits : x_digits);
    entering <= reads_sum ? sum_read : reads_digit ? 64'(read_digit) : 64'(reads_bit);
  end
  solinas_transform transform (.clk, .index(tick - 7'd2), .in(entering), .out(transformed));

  // Out of it: kept as a spectrum, multiplied by one, or divided by 128.
  wire [6:0] transformed_index = tick - TRANSFORMED, multiplied_index = tick - MULTIPLIED;
  logic [63:0] multiplicand, product, so_far, sum;
  logic divides;
  assign {spectrum_address, spectrum_out} = {transformed_spectrum, transformed_index, transformed};
  assign spectrum_write = transformed_kind == KEEP;
  solinas_product multiplier (.clk, .a(multiplicand), .b(divides ? OVER_128 : spectrum_in), .out(product));

  // A group's sum goes round a delay line, and is left alone during other kinds of slot.
  wire adds = multiplied.kind == PRODUCT;
  modular_sum #(64, PRIME, 0) adder (
      .a(adds && multiplied.starts_group ? '0 : so_far), .b(adds ? product : '0), .out(sum)
  );
  delay #(64, 128) round (.clk, .enable(1'b1), .in(sum), .out(so_far));

  // An inverse is written bit-reversed into one half, and read in order from it during the next slot.
  logic [63:0] inverses[256];
  logic half;

  always_ff @(posedge clk) begin
    {multiplicand, divides} <= {transformed, transformed_kind == INVERSE};
    if (&transformed_index) {transformed_kind, transformed_spectrum} <= {previous.kind, previous_spectrum};
    if (&multiplied_index) begin
      {multiplied, half} <= {previous, !half};
      {drains, drains_column} <= {multiplied.kind == INVERSE, multiplied.ends_column};
    end

    if (adds && multiplied.ends_group) begin
      sums[{summed, multiplied_index}] <= sum;
      bank_ends_column[summed] <= multiplied.ends_column;
      if (&multiplied_index) summed <= summed + 1;
    end
    inverses[{half, reversed(multiplied_index)}] <= product;
    coefficient <= inverses[{!half, multiplied_index}];
    {valid, ends_column, index} <= {drains, drains_column, multiplied_index};

    if (reset) {transformed_kind, multiplied, drains, half, summed, valid} <= '0;
  end
endmodule
