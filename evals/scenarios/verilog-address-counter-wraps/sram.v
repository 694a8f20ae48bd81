module sram(input clk, input we, input [9:0] a, input [15:0] d, output reg [15:0] q);
  reg [15:0] mem [0:1023];
  always @(posedge clk) begin
    if (we) mem[a] <= d;
    q <= mem[a];
  end
endmodule
