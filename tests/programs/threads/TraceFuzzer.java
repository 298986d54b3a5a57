// java: --add-exports java.base/jdk.internal.vm=ALL-UNNAMED
// javac: --add-exports java.base/jdk.internal.vm=ALL-UNNAMED
// Random call traces through frames of both tiers, in which every frame checks every local after each yield, stack move,
// collection and exception. Arguments: the number of traces, and the first seed.
//
// The frames come in two copies. One is kept, and so gets compiled. The other is loaded anew every few traces.
import java.lang.invoke.*;
import java.util.*;
import jdk.internal.vm.Continuation;
import jdk.internal.vm.ContinuationScope;

public class TraceFuzzer {
    static final ContinuationScope OUTER = new ContinuationScope("outer");
    static final ContinuationScope INNER = new ContinuationScope("inner");
    static final int TRACES_PER_COPY = 20;

    public static void main(String[] args) throws Exception {
        int traces = args.length > 0 ? Integer.parseInt(args[0]) : 400;
        long firstSeed = args.length > 1 ? Long.parseLong(args[1]) : 1;
        Shapes warm = new Frames(), fresh = null;
        long digest = 0, yields = 0;
        for (int i = 0; i < traces; i++) {
            if (i % TRACES_PER_COPY == 0) fresh = freshCopy();
            Trace trace = new Trace(firstSeed + i, warm, fresh);
            yields += trace.drive();
            digest = digest * 31 + trace.result;
        }
        System.out.println(traces + " traces, " + yields + " yields, digest " + digest);
    }

    static Shapes freshCopy() throws Exception {
        byte[] bytes;
        try (var in = TraceFuzzer.class.getResourceAsStream("TraceFuzzer$Frames.class")) {
            bytes = in.readAllBytes();
        }
        var loader = new ClassLoader(TraceFuzzer.class.getClassLoader()) {
            Class<?> define() { return defineClass(null, bytes, 0, bytes.length); }
        };
        return (Shapes) loader.define().getConstructor().newInstance();
    }

    /** Each shape derives its locals from `key`, lets the trace go on beneath it, and checks them. */
    public interface Shapes {
        long integers(Trace trace, long key);
        double floats(Trace trace, long key);
        Object references(Trace trace, long key);
        long arguments(Trace trace, long key, int a, double b, Object c, long d, float e, Object f, int g, double h, Object i, long j);
        long operands(Trace trace, long key);
        long looping(Trace trace, long key);
        long catching(Trace trace, long key);
        long locking(Trace trace, long key);
    }

    public record Box(long value) {}

    public static class Thrown extends RuntimeException {
        public final long key;
        Thrown(long key) { this.key = key; }
    }

    public static class Trace {
        static final MethodHandle HANDLE;
        static {
            try {
                HANDLE = MethodHandles.lookup().findVirtual(Shapes.class, "floats", MethodType.methodType(double.class, Trace.class, long.class));
            } catch (ReflectiveOperationException e) {
                throw new AssertionError(e);
            }
        }

        final long seed;
        final SplittableRandom random;
        final Shapes warm, fresh;
        int fuel, catchers, nesting, locks;
        long result;
        Object garbage;

        Trace(long seed, Shapes warm, Shapes fresh) {
            this.seed = seed;
            this.random = new SplittableRandom(seed);
            this.warm = warm;
            this.fresh = fresh;
            this.fuel = 10 << random.nextInt(6);
        }

        /** Runs the trace to its end, now and then on another thread, and counts its yields. */
        int drive() throws InterruptedException {
            Continuation continuation = new Continuation(OUTER, () -> { while (fuel > 0) result += next(); });
            Throwable[] failure = {null};
            int yields = -1;
            for (; !continuation.isDone(); yields++) {
                if (random.nextInt(400) == 0) System.gc();
                if (locks == 0 && random.nextInt(100) == 0) {
                    Thread.ofPlatform().uncaughtExceptionHandler((_, e) -> failure[0] = e).start(() -> {
                        // A monitor belongs to its thread, so this one stays until all are left.
                        do continuation.run(); while (locks > 0);
                    }).join();
                } else {
                    continuation.run();
                }
            }
            if (failure[0] != null) throw new AssertionError(failure[0]);
            return yields;
        }

        /** Disturbs the stack a few times, and may call one more frame. */
        public long next() {
            while (random.nextInt(3) == 0) disturb();
            if (fuel-- <= 0 || random.nextInt(12) == 0) return fuel;
            Shapes shapes = random.nextInt(3) == 0 ? fresh : warm;
            long key = random.nextLong();
            switch (random.nextInt(10)) {
                case 0 -> check(shapes.integers(this, key) == ~key, "long result");
                case 1 -> check(shapes.floats(this, key) == key / 3.0, "double result");
                case 2 -> check(shapes.references(this, key).equals(new Box(key)), "reference result");
                case 3 -> shapes.arguments(this, key, (int) key, key * 0.5, new Box(key), -key, key * 2f, "f" + key, (int) (key >> 32), key * 0.25, null, key + 1);
                case 4 -> shapes.operands(this, key);
                case 5 -> shapes.looping(this, key);
                case 6 -> {
                    catchers++;
                    try { shapes.catching(this, key); } finally { catchers--; }
                }
                case 7 -> {
                    locks++;
                    try { shapes.locking(this, key); } finally { locks--; }
                }
                case 8 -> check(throughHandle(shapes, key) == key / 3.0, "handle's result");
                default -> nest();
            }
            return key;
        }

        void disturb() {
            switch (random.nextInt(16)) {
                case 0 -> check(grow(20 << random.nextInt(5)) == 0, "recursion");
                case 1 -> { for (int i = 0; i < 32; i++) garbage = new long[1024]; }
                case 2 -> { if (catchers > 0) throw new Thrown(seed); }
                case 3, 4, 5, 6 -> Continuation.yield(nesting > 0 ? INNER : OUTER);
                default -> Continuation.yield(OUTER);
            }
        }

        /** Outgrows the stack, and yields from the larger one. */
        int grow(int depth) {
            if (depth == 0) return Continuation.yield(OUTER) ? 0 : 1;
            return grow(depth - 1) * depth;
        }

        void nest() {
            Continuation inner = new Continuation(INNER, this::next);
            while (!inner.isDone()) {
                nesting++;
                try { inner.run(); } finally { nesting--; }
            }
        }

        double throughHandle(Shapes shapes, long key) {
            try {
                return (double) HANDLE.invokeExact(shapes, this, key);
            } catch (RuntimeException | Error e) {
                throw e;
            } catch (Throwable e) {
                throw new AssertionError(e);
            }
        }

        public long seed() { return seed; }

        public void check(boolean holds, String what) {
            if (!holds) throw new AssertionError("wrong " + what + " with seed " + seed);
        }

        /** The same value by a way that no compiler sees through, so that a check is not folded away. */
        public long opaque(long value) {
            laundry = value;
            return laundry;
        }

        private volatile long laundry;
    }

    public static class Frames implements Shapes {
        public long integers(Trace trace, long key) {
            long k = trace.opaque(key);
            boolean z = k < 0;
            byte b = (byte) k;
            char c = (char) (k >> 8);
            short s = (short) (k >> 24);
            int i = (int) (k >> 16), j = (int) k * 31;
            long l = k * 17, m = k ^ k >>> 7, n = -k;
            trace.next();
            trace.check(z == key < 0 && b == (byte) key && c == (char) (key >> 8) && s == (short) (key >> 24), "small integer");
            trace.check(i == (int) (key >> 16) && j == (int) key * 31, "int");
            trace.check(l == key * 17 && m == (key ^ key >>> 7) && n == -key && k == key, "long");
            return ~k;
        }

        public double floats(Trace trace, long key) {
            long k = trace.opaque(key);
            float f = k, g = k / 7f;
            double d = k / 3.0, e = Math.sqrt(k & 0xffff), bits = Double.longBitsToDouble(k >>> 2);
            trace.next();
            trace.check(f == (float) key && g == key / 7f, "float");
            trace.check(d == key / 3.0 && e == Math.sqrt(key & 0xffff) && Double.doubleToRawLongBits(bits) == key >>> 2, "double");
            return d;
        }

        public Object references(Trace trace, long key) {
            Box box = new Box(key);
            Object[] pair = {box, new long[] {key}};
            long[] array = (long[]) pair[1];
            Object maybe = trace.opaque(key) % 2 == 0 ? null : pair;
            { Object dies = new Box(~key); trace.check(!dies.equals(box), "box"); }
            long takesItsSlot = trace.opaque(key) | 1;
            trace.next();
            trace.check(box.value() == key && array[0] == key && takesItsSlot == (key | 1), "contents");
            trace.check(pair[0] == box && pair[1] == array && maybe == (key % 2 == 0 ? null : pair), "identity");
            return box;
        }

        public long arguments(Trace trace, long key, int a, double b, Object c, long d, float e, Object f, int g, double h, Object i, long j) {
            trace.next();
            trace.check(a == (int) key && d == -key && g == (int) (key >> 32) && j == key + 1, "integer argument");
            trace.check(b == key * 0.5 && e == key * 2f && h == key * 0.25, "float argument");
            trace.check(c.equals(new Box(key)) && f.equals("f" + key) && i == null, "reference argument");
            return key;
        }

        /** Its values wait on the operand stack, with an object that is not yet constructed beneath them. */
        public long operands(Trace trace, long key) {
            Box box = new Box(combine(trace, key, trace.opaque(key) * 3, new Box(key), key * 1.5, trace.next()));
            trace.check(box.value() == key, "constructed object");
            return key;
        }

        static long combine(Trace trace, long key, long triple, Box box, double scaled, long ignored) {
            trace.check(triple == key * 3 && box.value() == key && scaled == key * 1.5, "operand");
            return key;
        }

        public long looping(Trace trace, long key) {
            int turns = 1 + (int) (key & 0xfff);
            long sum = 0;
            Box last = new Box(-1);
            for (int turn = 0; turn < turns; turn++) {
                if (turn % 1500 == 700) {
                    trace.next();
                    trace.check(last.value() == turn - 1 && sum == (long) turn * (turn - 1) / 2, "loop variable");
                }
                sum += turn;
                last = new Box(turn);
            }
            return sum;
        }

        public long catching(Trace trace, long key) {
            Box box = new Box(key);
            long progress = trace.opaque(key);
            double half = progress * 0.5;
            int step = 0;
            try {
                for (; step < 2; step++, progress++) trace.next();
            } catch (Thrown thrown) {
                trace.check(thrown.key == trace.seed(), "exception");
            }
            trace.check(box.value() == key && progress == key + step && half == key * 0.5, "local at a handler");
            return key;
        }

        public long locking(Trace trace, long key) {
            Box lock = new Box(key);
            synchronized (lock) {
                trace.next();
                trace.check(Thread.holdsLock(lock) && lock.value() == key, "monitor");
            }
            trace.check(!Thread.holdsLock(lock), "released monitor");
            return key;
        }
    }
}
