// Threads, compiled code that faults on purpose, direct buffers, a child and a busy collector.
import java.nio.ByteBuffer;
import java.util.*;
import java.util.concurrent.*;
import java.util.zip.Deflater;

public class Errands {
    static int recurse(int depth) {
        return recurse(depth + 1) + 1;
    }

    static long work(int seed) {
        long sum = 0;
        Map<Integer, String> rows = new HashMap<>();
        for (int i = 0; i < 2_000_000; i++) {
            rows.put(i % 50_000, i % 100_003 == 0 ? null : "row " + i * seed);
            try {
                sum += rows.get(i % 50_000).length();
            } catch (NullPointerException expected) {
                sum++;
            }
            if (i % 10_000 == 0) {
                Deflater deflater = new Deflater();
                deflater.setInput(ByteBuffer.allocateDirect(1 << 16));
                deflater.finish();
                sum += deflater.deflate(new byte[1024]);
                deflater.end();
            }
        }
        try {
            return recurse(0);
        } catch (StackOverflowError expected) {
            return sum;
        }
    }

    public static void main(String[] arguments) throws Exception {
        ExecutorService pool = Executors.newFixedThreadPool(8);
        List<Future<Long>> results = new ArrayList<>();
        for (int seed : new int[] {1, 2, 3, 4, 5, 6, 7, 8})
            results.add(pool.submit(() -> work(seed)));
        for (Future<Long> result : results)
            System.out.println(result.get());
        pool.shutdown();
        System.out.println(new ProcessBuilder("sh", "-c", "exit 3").start().waitFor());
    }
}
