import java.nio.file.*;
import java.util.*;
import java.util.concurrent.*;

public class Tempering {
    public static void main(String[] args) throws Exception {
        List<String> temps = Files.readAllLines(Path.of(args[0]));
        CyclicBarrier swap = new CyclicBarrier(temps.size());
        ExecutorService pool = Executors.newFixedThreadPool(temps.size());
        List<Future<Double>> chains = new ArrayList<>();
        for (String line : temps) chains.add(pool.submit(() -> {
            double t = Double.parseDouble(line), x = 0;
            Random r = new Random();
            for (int gen = 0; gen < 1000; gen++) {
                double y = x + r.nextGaussian();
                if (r.nextDouble() < Math.exp((x * x - y * y) / t)) x = y;
                swap.await();
            }
            return x;
        }));
        System.out.println("running " + temps.size() + " chains");
        for (Future<Double> c : chains) System.out.println(c.get());
        pool.shutdown();
    }
}
