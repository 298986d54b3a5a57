// java: --add-exports java.base/jdk.internal.misc=ALL-UNNAMED
// javac: --add-exports java.base/jdk.internal.misc=ALL-UNNAMED
// Unsafe on fields, arrays and native memory, and shared arenas that are closed while other threads use them.
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.lang.foreign.ValueLayout;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.atomic.AtomicInteger;
import jdk.internal.misc.Unsafe;

public class RawMemory {
    static final Unsafe U = Unsafe.getUnsafe();
    static long shared = 5;

    static class Fields {
        static { System.out.println("Fields is initialised"); }
        byte small = 1;
        char letter = 'a';
        double real = 1;
        Object object = "constructed";
    }

    static void fields() throws Exception {
        long small = U.objectFieldOffset(Fields.class, "small"), letter = U.objectFieldOffset(Fields.class, "letter");
        long real = U.objectFieldOffset(Fields.class.getDeclaredField("real"));
        long object = U.objectFieldOffset(Fields.class, "object");
        System.out.println("needs initialising: " + U.shouldBeInitialized(Fields.class));
        var bare = (Fields) U.allocateInstance(Fields.class);
        System.out.println(bare.object + " " + U.compareAndSetByte(bare, small, (byte) 0, (byte) -2) + " " + bare.small);
        U.putCharVolatile(bare, letter, '\uffee');
        U.putDouble(bare, real, -0.0);
        System.out.println((int) U.getChar(bare, letter) + " " + U.compareAndExchangeDouble(bare, real, 0.0, 1.0));

        // The holder is old and the value young, so only the write barrier keeps the value alive.
        System.gc();
        System.out.println(U.compareAndSetReference(bare, object, null, new StringBuilder("young")));
        var garbage = new Object[16];
        for (int i = 0; i < 2_000; i++) garbage[i % garbage.length] = new long[1_000];
        System.out.println(U.getReferenceVolatile(bare, object));

        var field = RawMemory.class.getDeclaredField("shared");
        System.out.println(U.getAndAddLong(U.staticFieldBase(field), U.staticFieldOffset(field), 2) + " " + shared);
        for (Class<?> type : new Class<?>[] {Runnable.class, Number.class, int[].class, Class.class}) {
            try {
                U.allocateInstance(type);
            } catch (Exception e) {
                System.out.println(e);
            }
        }
    }

    static void blocks() {
        long block = U.allocateMemory(16);
        U.setMemory(block, 16, (byte) 0x11);
        U.putLong(block + 3, 0x0102030405060708L);
        block = U.reallocateMemory(block, 1 << 20);
        System.out.println(Integer.toHexString(U.getInt(block + 1)));
        var bytes = new byte[16];
        for (int size = 2; size <= 8; size *= 2) {
            U.copySwapMemory(null, block, bytes, Unsafe.ARRAY_BYTE_BASE_OFFSET, 16, size);
            System.out.println(Arrays.toString(bytes));
        }
        U.freeMemory(block);
    }

    /** The segments are large enough to be unmapped when freed, so a late access would crash. */
    static void sharedArenas() throws Exception {
        var refused = new AtomicInteger();
        for (int round = 0; round < 10; round++) {
            var arena = Arena.ofShared();
            MemorySegment segment = arena.allocate(40 << 20);
            var reading = new CountDownLatch(2);
            var readers = new ArrayList<Thread>();
            for (var builder : new Thread.Builder[] {Thread.ofPlatform(), Thread.ofVirtual()}) {
                readers.add(builder.start(() -> {
                    try {
                        for (int i = 0; ; i++) {
                            segment.get(ValueLayout.JAVA_LONG, 8L * (i & 1023));
                            if (i == 1_000) reading.countDown();
                        }
                    } catch (IllegalStateException closed) {
                        refused.incrementAndGet();
                    }
                }));
            }
            reading.await();
            arena.close();
            for (Thread reader : readers) reader.join();
        }
        System.out.println(refused + " readers were refused");
    }

    public static void main(String[] args) throws Exception {
        fields();
        blocks();
        sharedArenas();
    }
}
