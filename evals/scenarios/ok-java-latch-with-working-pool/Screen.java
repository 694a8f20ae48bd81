import java.io.*;
import java.net.Socket;
import java.util.Properties;
import java.util.concurrent.*;

public class Screen {
    public static void main(String[] args) throws Exception {
        Properties p = new Properties();
        try { p.load(new FileReader("screen.properties")); } catch (IOException e) { e.printStackTrace(); }
        int total = Integer.parseInt(p.getProperty("ligands", "700"));
        CountDownLatch left = new CountDownLatch(total);
        ExecutorService pool = Executors.newFixedThreadPool(2);
        PrintWriter out = new PrintWriter(new FileWriter("scores.csv"), true);
        for (int i = 0; i < total; i++) {
            String name = "ZINC" + (100000 + i) + "\n";
            pool.execute(() -> {
                try (Socket s = new Socket("127.0.0.1", 7451)) {
                    s.getOutputStream().write(name.getBytes());
                    out.println(new BufferedReader(new InputStreamReader(s.getInputStream())).readLine());
                } catch (IOException e) { e.printStackTrace(); } finally { left.countDown(); }
            });
        }
        left.await();
        pool.shutdown();
    }
}
