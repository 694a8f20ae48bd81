import java.util.*;

public class Dedup {
    public static void main(String[] args) {
        Set<Integer> seen = new HashSet<>();
        Random r = new Random(7);
        int dup = 0;
        for (int i = 0; i < 100000; i++) if (!seen.add(r.nextInt(900000))) dup++;
        System.out.println("duplicates: " + dup);
    }
}
