// A shared arena is closed under threads that read it in a tight loop. Its memory is a mapping, so a late read would crash.
import java.lang.foreign.*;
import java.nio.channels.FileChannel;
import java.nio.file.*;
import java.util.*;
import java.util.concurrent.*;

public class SharedArenas {
    static final int LONGS = 512;

    static String readUntilClosed(MemorySegment segment, boolean inBulk, CountDownLatch started) {
        long[] copy = new long[LONGS];
        try {
            for (int turn = 0; ; turn++) {
                if (turn == 50) started.countDown();
                if (inBulk) MemorySegment.copy(segment, ValueLayout.JAVA_LONG, 0, copy, 0, LONGS);
                else for (int index = 0; index < LONGS; index++) copy[index] = segment.getAtIndex(ValueLayout.JAVA_LONG, index);
                if (copy[turn % LONGS] != -1) return "read a wrong value";
            }
        } catch (IllegalStateException closed) {
            return closed.getMessage();
        }
    }

    public static void main(String[] arguments) throws Exception {
        Path file = Files.createTempFile("arena", null);
        Set<String> ends = new TreeSet<>();
        try (FileChannel channel = FileChannel.open(file, StandardOpenOption.READ, StandardOpenOption.WRITE, StandardOpenOption.DELETE_ON_CLOSE)) {
            for (int round = 0; round < 20; round++) {
                Arena arena = Arena.ofShared();
                MemorySegment segment = channel.map(FileChannel.MapMode.READ_WRITE, 0, LONGS * 8, arena).fill((byte) -1);
                boolean inBulk = round % 4 == 0;
                CountDownLatch started = new CountDownLatch(2);
                List<FutureTask<String>> readers = new ArrayList<>();
                for (Thread.Builder builder : List.of(Thread.ofVirtual(), Thread.ofPlatform())) {
                    readers.add(new FutureTask<>(() -> readUntilClosed(segment, inBulk, started)));
                    builder.start(readers.getLast());
                }
                started.await();
                arena.close();
                for (var reader : readers) ends.add(reader.get().replace("Invalid memory access", "Already closed"));
            }
        }
        System.out.println(ends);
    }
}
