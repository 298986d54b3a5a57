// java: --enable-native-access=ALL-UNNAMED -Xmx64m
// Foreign functions, from libc and from a library built with `cc`: every way to pass a value, in both directions.
import static java.lang.foreign.MemoryLayout.*;
import static java.lang.foreign.ValueLayout.*;

import java.lang.foreign.*;
import java.lang.invoke.*;
import java.nio.file.*;
import java.util.*;
import java.util.concurrent.*;
import java.util.function.Function;

public class Foreign {
    static final String LIBRARY = """
        #include <pthread.h>
        typedef struct { long a, b; } Longs;
        typedef struct { long a; double b; } Mixed;
        typedef struct { float a, b, c, d; } Floats;
        typedef struct { long a[5]; } Large;
        #define RELAY(T) T relay##T(T (*next)(T, T), T one, T other) { return next(other, one); }
        RELAY(Longs) RELAY(Mixed) RELAY(Floats) RELAY(Large)

        #define MANY _Bool z, signed char b, unsigned short c, short s, int i, long j, float f, double d, long j2, \\
                long j3, double d2, double d3, double d4, double d5, double d6, double d7, float f2, short s2, double d8
        float relayMany(float (*next)(MANY), MANY) { return next(z, b, c, s, i, j, f, d, j2, j3, d2, d3, d4, d5, d6, d7, f2, s2, d8) + 1; }

        static void *twice(void *task) { ((void (*)(void)) task)(); ((void (*)(void)) task)(); return 0; }
        void onNewThread(void *task) { pthread_t thread; pthread_create(&thread, 0, twice, task); pthread_join(thread, 0); }
        """;

    static final Linker LINKER = Linker.nativeLinker();
    static final MethodHandle ABS = link(LINKER.defaultLookup(), "abs", FunctionDescriptor.of(JAVA_INT, JAVA_INT));
    static SymbolLookup library;

    static MethodHandle link(SymbolLookup lookup, String name, FunctionDescriptor type, Linker.Option... options) {
        return LINKER.downcallHandle(lookup.findOrThrow(name), type, options);
    }

    static MethodHandle libc(String name, FunctionDescriptor type, Linker.Option... options) {
        return link(LINKER.defaultLookup(), name, type, options);
    }

    static MemorySegment stub(Arena arena, FunctionDescriptor type, Function<Object[], Object> target) throws Exception {
        MethodHandle apply = MethodHandles.publicLookup().findVirtual(Function.class, "apply", MethodType.genericMethodType(1));
        MethodHandle collecting = apply.bindTo(target).asType(MethodType.methodType(Object.class, Object[].class))
                .asCollector(Object[].class, type.argumentLayouts().size());
        return LINKER.upcallStub(collecting.asType(type.toMethodType()), type, arena);
    }

    static void build() throws Exception {
        Path folder = Files.createTempDirectory("foreign");
        Path source = Files.writeString(folder.resolve("relay.c"), LIBRARY), built = folder.resolve("librelay.so");
        if (new ProcessBuilder("cc", "-shared", "-fPIC", "-pthread", "-o", built.toString(), source.toString())
                .inheritIO().start().waitFor() != 0) throw new AssertionError("cc failed");
        library = SymbolLookup.libraryLookup(built, Arena.global());
        for (Path path : List.of(source, built, folder)) Files.delete(path);
    }

    static void structure(Arena arena, String name, MemoryLayout layout) throws Throwable {
        MemorySegment one = arena.allocate(layout), other = arena.allocate(layout);
        for (int index = 0; index < layout.byteSize(); index++) one.set(JAVA_BYTE, index, (byte) (index + 1));
        FunctionDescriptor next = FunctionDescriptor.of(layout, layout, layout);
        MethodHandle relay = link(library, "relay" + name, next.insertArgumentLayouts(0, ADDRESS));
        var result = (MemorySegment) relay.invoke(arena, stub(arena, next, arguments -> arguments[1]), one, other);
        System.out.println(name + " " + HexFormat.of().formatHex(result.toArray(JAVA_BYTE)));
    }

    static void many(Arena arena) throws Throwable {
        FunctionDescriptor next = FunctionDescriptor.of(JAVA_FLOAT, JAVA_BOOLEAN, JAVA_BYTE, JAVA_CHAR, JAVA_SHORT, JAVA_INT,
                JAVA_LONG, JAVA_FLOAT, JAVA_DOUBLE, JAVA_LONG, JAVA_LONG, JAVA_DOUBLE, JAVA_DOUBLE, JAVA_DOUBLE, JAVA_DOUBLE,
                JAVA_DOUBLE, JAVA_DOUBLE, JAVA_FLOAT, JAVA_SHORT, JAVA_DOUBLE);
        MemorySegment print = stub(arena, next, arguments -> {
            System.gc();
            System.out.println(Arrays.toString(arguments));
            return 0.25f;
        });
        System.out.println(link(library, "relayMany", next.insertArgumentLayouts(0, ADDRESS)).invokeWithArguments(print, true,
                (byte) -1, 'x', (short) -2, -3, -1L << 40, 0.5f, 1.5, 4L, 5L, 2.5, 3.5, 4.5, 5.5, 6.5, 7.5, 8.5f, (short) -6, 9.5));
    }

    static void fromLibc(Arena arena) throws Throwable {
        MemorySegment text = arena.allocate(64);
        libc("snprintf", FunctionDescriptor.of(JAVA_INT, ADDRESS, JAVA_LONG, ADDRESS, JAVA_INT, JAVA_DOUBLE, ADDRESS),
                Linker.Option.firstVariadicArg(3)).invoke(text, 64L, arena.allocateFrom("%d %.2f %s"), -7, 2.5, arena.allocateFrom("three"));
        System.out.println(text.getString(0));

        Linker.Option errno = Linker.Option.captureCallState("errno"), critical = Linker.Option.critical(true);
        FunctionDescriptor close = FunctionDescriptor.of(JAVA_INT, JAVA_INT);
        MemorySegment state = arena.allocate(Linker.Option.captureStateLayout());
        System.out.println(libc("close", close, errno).invoke(state, -1) + " errno " + state.get(JAVA_INT, 0));
        int[] onHeap = new int[2];
        libc("close", close, errno, critical).invoke(MemorySegment.ofArray(onHeap).asSlice(4), -1);
        byte[] bytes = new byte[6];
        libc("memset", FunctionDescriptor.ofVoid(ADDRESS, JAVA_INT, JAVA_LONG), critical).invoke(MemorySegment.ofArray(bytes).asSlice(2), 9, 3L);
        System.out.println(Arrays.toString(onHeap) + " " + Arrays.toString(bytes));

        AddressLayout toInt = ADDRESS.withTargetLayout(JAVA_INT);
        MemorySegment numbers = arena.allocateFrom(JAVA_INT, 5, -2, 9, 0, 3);
        MemorySegment compare = stub(arena, FunctionDescriptor.of(JAVA_INT, toInt, toInt), pair -> {
            Thread.yield();
            return Integer.compare(((MemorySegment) pair[0]).get(JAVA_INT, 0), ((MemorySegment) pair[1]).get(JAVA_INT, 0));
        });
        libc("qsort", FunctionDescriptor.ofVoid(ADDRESS, JAVA_LONG, JAVA_LONG, ADDRESS)).invoke(numbers, 5L, 4L, compare);
        System.out.println(Arrays.toString(numbers.toArray(JAVA_INT)));
    }

    static void fromAnotherThread(Arena arena) throws Throwable {
        Set<Thread> seen = ConcurrentHashMap.newKeySet();
        MemorySegment task = stub(arena, FunctionDescriptor.ofVoid(), _ -> {
            seen.add(Thread.currentThread());
            return System.getenv("HOME") + new java.io.File("/").exists();
        });
        link(library, "onNewThread", FunctionDescriptor.ofVoid(ADDRESS)).invoke(task);
        seen.forEach(thread -> System.out.println("daemon " + thread.isDaemon() + ", " + thread.getState()));
    }

    /** More than one block of stubs, each with a target of its own. */
    static void manyStubs() throws Throwable {
        FunctionDescriptor type = FunctionDescriptor.of(JAVA_INT);
        MethodHandle call = LINKER.downcallHandle(type);
        try (Arena arena = Arena.ofConfined()) {
            List<MemorySegment> stubs = new ArrayList<>();
            while (stubs.size() < 2100) stubs.add(LINKER.upcallStub(MethodHandles.constant(int.class, stubs.size()), type, arena));
            long sum = 0;
            for (MemorySegment stub : stubs) sum += (int) call.invokeExact(stub);
            System.out.println(sum);
        }
    }

    static int sumOfAbs() throws Throwable {
        int sum = 0;
        for (int number = -20_000; number < 20_000; number++) sum += (int) ABS.invokeExact(number);
        return sum;
    }

    static void everything() {
        try (Arena arena = Arena.ofShared()) {
            structure(arena, "Longs", structLayout(JAVA_LONG, JAVA_LONG));
            structure(arena, "Mixed", structLayout(JAVA_LONG, JAVA_DOUBLE));
            structure(arena, "Floats", structLayout(JAVA_FLOAT, JAVA_FLOAT, JAVA_FLOAT, JAVA_FLOAT));
            structure(arena, "Large", structLayout(sequenceLayout(5, JAVA_LONG)));
            many(arena);
            fromLibc(arena);
            fromAnotherThread(arena);
            manyStubs();
            System.out.println(sumOfAbs());
        } catch (Throwable thrown) {
            throw new AssertionError(thrown);
        }
    }

    public static void main(String[] arguments) throws Exception {
        build();
        FutureTask<Void> task = new FutureTask<>(Foreign::everything, null);
        Thread.startVirtualThread(task);
        task.get();
    }
}
