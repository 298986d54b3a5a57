// An access to a mapped file beyond its end is an InternalError, each time, and the mapping works again once the file is back.
import java.lang.foreign.*;
import java.nio.*;
import java.nio.channels.FileChannel;
import java.nio.file.*;

public class TruncatedFiles {
    static final int SIZE = 1 << 20;

    /** The error may come a little after the access. */
    static void attempt(String label, Runnable access) {
        try {
            access.run();
            Thread.sleep(1);
            System.out.println(label + ": no error");
        } catch (InternalError | InterruptedException error) {
            System.out.println(label + ": " + error.getClass());
        }
    }

    static long sum(ByteBuffer buffer, int length) {
        long sum = 0;
        for (int index = 0; index < length; index += 8) sum += buffer.getLong(index);
        return sum;
    }

    public static void main(String[] arguments) throws Exception {
        truncate(FileChannel.MapMode.READ_WRITE);
        truncate(FileChannel.MapMode.PRIVATE);
    }

    static void truncate(FileChannel.MapMode mode) throws Exception {
        Path file = Files.createTempFile("truncated", null);
        try (FileChannel channel = FileChannel.open(file, StandardOpenOption.READ, StandardOpenOption.WRITE, StandardOpenOption.DELETE_ON_CLOSE)) {
            MappedByteBuffer buffer = channel.map(mode, 0, SIZE);
            buffer.put(0, (byte) 7);
            for (int round = 0; round < 5; round++) sum(buffer, SIZE);
            channel.truncate(1);
            for (int round = 0; round < 2; round++) {
                attempt("inside", () -> buffer.get(0));
                attempt("read", () -> System.out.print(buffer.get(SIZE - 1) == 1 ? "?" : ""));
                attempt("write", () -> buffer.putLong(SIZE - 8, -1));
                attempt("copy", () -> buffer.get(0, new byte[SIZE]));
                attempt("fill", () -> MemorySegment.ofBuffer(buffer).asSlice(SIZE / 2, 100).fill((byte) 1));
                attempt("loop", () -> System.out.print(sum(buffer, 70_000) == 1 ? "?" : ""));
            }
            channel.write(ByteBuffer.wrap(new byte[] {42}), SIZE - 1);
            System.out.println(buffer.get(SIZE - 1) + " " + buffer.get(SIZE - 2) + " " + buffer.get(0));
        }
    }
}
