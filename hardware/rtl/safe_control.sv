// One engine's registers, and the life of a job. docs/hardware.md has the map.
module safe_control #(
    parameter int LOGN = 12,
    parameter int PARTS = 4,
    parameter logic [31:0] BUILD = 0
) (
    input  logic            clk,
    input  logic            reset,
    input  logic            write,  // never in two cycles running, which gives safe_shape its time
    input  logic [     2:0] write_register,
    input  logic [    31:0] write_data,
    output logic            writable,
    input  logic [     2:0] read_register,
    output logic [    31:0] read_data,
    output logic            done,
    output logic            running,
    output logic            discarding,
    output logic            keys,   // the job loads keys
    output logic [     3:0] last_part,
    output logic [     3:0] first_level,
    output logic [     3:0] last_level,
    output logic [LOGN-1:0] last_leaf,
    input  logic            out_of_range,
    input  logic            too_short,
    input  logic            too_long,
    input  logic            packet_ends,
    input  logic            job_ends
);
  localparam logic [2:0] ID = 0, CONFIGURATION = 1, COMMAND = 2, STATUS = 3;
  localparam logic [2:0] MODE = 4, ROWS = 5, COLUMNS = 6, CYCLES = 7;
  localparam logic [31:0] CLEAR = 0, LOAD_KEYS = 1, MULTIPLY = 2;
  localparam logic [3:0] NONE = 0, BAD_COMMAND = 1, BAD_MODE = 2, BAD_SHAPE = 3, NO_KEYS = 4;
  localparam logic [3:0] OUT_OF_RANGE = 5, TOO_SHORT = 6, TOO_LONG = 7;

  logic [31:0] mode, rows, columns, cycles;
  logic [3:0] error;
  logic has_keys, known_mode, fits;

  safe_shape #(.LOGN(LOGN), .PARTS(PARTS)) shape (.*);

  wire busy = running || discarding;
  wire clears = write_register == COMMAND && write_data == CLEAR;
  wire [3:0] refusal = write_data == LOAD_KEYS ? NONE
      : write_data != MULTIPLY ? BAD_COMMAND
      : !known_mode ? BAD_MODE
      : !fits ? BAD_SHAPE
      : !has_keys && last_level != first_level ? NO_KEYS : NONE;
  wire [3:0] fault = out_of_range ? OUT_OF_RANGE
      : too_short ? TOO_SHORT : too_long ? TOO_LONG : NONE;
  wire setting = write_register == MODE || write_register == ROWS || write_register == COLUMNS;

  assign writable = clears || !busy && (write_register == COMMAND || setting);

  always_comb
    case (read_register)
      ID: read_data = "SAFE";
      CONFIGURATION: read_data = BUILD;
      STATUS: read_data = {20'd0, error, 5'd0, has_keys, done, busy};
      MODE: read_data = mode;
      ROWS: read_data = rows;
      COLUMNS: read_data = columns;
      CYCLES: read_data = cycles;
      default: read_data = 0;
    endcase

  always_ff @(posedge clk)
    if (reset) {mode, rows, columns, cycles, error, has_keys, done, running, discarding, keys} <= 0;
    else if (write && clears) {error, done, running, discarding} <= 0;
    else if (busy) begin
      if (!(&cycles)) cycles <= cycles + 1;
      // The rest of a faulty packet is taken and dropped, so that its sender does not hang.
      if (discarding) {done, discarding} <= {packet_ends, !packet_ends};
      else if (fault != NONE)
        {error, running, done, discarding} <= {fault, 1'b0, packet_ends, !packet_ends};
      else if (job_ends) {running, done, has_keys} <= {1'b0, 1'b1, has_keys || keys};
    end else if (write)
      case (write_register)
        MODE: mode <= write_data;
        ROWS: rows <= write_data;
        COLUMNS: columns <= write_data;
        COMMAND: begin
          {error, done, running, cycles} <= {refusal, refusal != NONE, refusal == NONE, 32'd0};
          keys <= write_data == LOAD_KEYS;
          if (write_data == LOAD_KEYS) has_keys <= 0;
        end
        default: ;
      endcase
endmodule
