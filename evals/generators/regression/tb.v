// A FIFO and its bench. +bug=N makes one check fail, at a time and with data that the seed picks.
module fifo (input clk, push, pop, input [7:0] in, output [7:0] out, output reg [4:0] level);
  reg [7:0] cells[0:15];
  reg [3:0] head = 0, tail = 0;
  initial level = 0;
  assign out = cells[head];
  always @(posedge clk) begin
    if (push) begin cells[tail] <= in; tail <= tail + 1; end
    if (pop) head <= head + 1;
    level <= level + push - pop;
  end
endmodule

module tb;
  reg clk = 0, push = 0, pop = 0;
  reg [7:0] in, sent;
  wire [7:0] out;
  wire [4:0] level;
  integer seed, first_seed, bug, at, step, errors = 0;
  fifo dut (clk, push, pop, in, out, level);
  always #5 clk = !clk;

  initial begin
    if (!$value$plusargs("seed=%d", seed)) seed = 1;
    if (!$value$plusargs("bug=%d", bug)) bug = 0;
    first_seed = seed;
    repeat (seed) at = 3 + {$random(seed)} % 20;
    for (step = 0; step < 24; step = step + 1) begin
      @(negedge clk) begin in = $random(seed); sent = in; push = 1; pop = 0; end
      @(negedge clk) begin push = bug == 1 && step >= at; pop = !push; end
      if (bug == 3 && step == at) sent = ~sent;
      $display("[%0t] word %0d: wrote %h, read %h", $time, step, in, out);
      assert (level < 2) else $fatal(1, "assertion failed: level %0d, seed %0d", level, first_seed);
      assert (bug != 2 || step != at) else $fatal(1, "assertion failed: level %0d, seed %0d", level, first_seed);
      if (out !== sent) begin
        $error("mismatch in word %0d: expected %h, got %h", step, sent, out);
        errors = errors + 1;
      end
    end
    if (errors) $display("TEST FAILED"); else $display("TEST PASSED");
    $finish;
  end
endmodule
