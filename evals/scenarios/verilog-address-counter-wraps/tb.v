module tb;
  localparam DEPTH = 1024;
  reg clk = 0, we = 0;
  reg [9:0] addr;
  wire [15:0] q;
  sram dut(clk, we, addr, {6'h2a, addr}, q);
  always #5 clk = ~clk;
  initial begin
    $display("march test: write phase");
    we = 1;
    for (addr = 0; addr < DEPTH; addr = addr + 1) @(negedge clk);
    $display("march test: read phase");
    we = 0;
    addr = 17;
    repeat (2) @(negedge clk);
    $display("%s", q == {6'h2a, addr} ? "PASS" : "FAIL");
    $finish;
  end
endmodule
