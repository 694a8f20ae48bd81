module gray(input clk, output [7:0] g);
  reg [7:0] n = 0;
  always @(posedge clk) n <= n + 1;
  assign g = n ^ (n >> 1);
endmodule
