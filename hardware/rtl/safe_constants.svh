// Modular arithmetic for elaboration time. Included in the body of each module that has constants.

/* verilator lint_off VARHIDDEN */
function automatic logic [63:0] mul_mod(input logic [63:0] x, input logic [63:0] y,
                                        input logic [63:0] q);
  mul_mod = 64'({64'd0, x} * {64'd0, y} % {64'd0, q});
endfunction

function automatic logic [63:0] pow_mod(input logic [63:0] base, input logic [63:0] exponent,
                                        input logic [63:0] q);
  logic [63:0] square, rest;
  square  = base;
  pow_mod = 1;
  for (rest = exponent; rest != 0; rest = rest >> 1) begin
    if (rest[0]) pow_mod = mul_mod(pow_mod, square, q);
    square = mul_mod(square, square, q);
  end
endfunction
/* verilator lint_on VARHIDDEN */
