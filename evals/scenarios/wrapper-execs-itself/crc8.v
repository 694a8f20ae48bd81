module crc8(input clk, input d, output reg [7:0] c);
  always @(posedge clk) c <= {c[6:0], 1'b0} ^ (c[7] ^ d ? 8'h07 : 8'h00);
endmodule
