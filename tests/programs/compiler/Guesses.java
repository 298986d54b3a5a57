import java.lang.classfile.*;
import java.lang.classfile.instruction.DiscontinuedInstruction.*;
import java.lang.constant.*;
import java.lang.invoke.*;
import java.lang.ref.*;
import java.util.*;
import java.util.concurrent.*;
import java.util.function.*;

/** Each case runs until it is compiled on a guess, and then does what the guess left out. */
public class Guesses {
    static final int WARM = 30_000;

    static void warm(String name, IntFunction<Object> body, int... surprises) throws Exception {
        long digest = 0;
        for (int round = 0; round < 3; round++) {
            for (int i = 0; i < WARM / 3; i++) digest = digest * 31 + body.apply(i & 7).hashCode();
            // Gives a background compiler its turn. The output does not depend on it.
            Thread.sleep(10);
        }
        System.out.print(name + " " + digest);
        for (int surprise : surprises) {
            try { System.out.print(" " + body.apply(surprise)); } catch (RuntimeException | LinkageError e) { System.out.print(" " + e.getClass().getName()); }
        }
        System.out.println();
    }

    static final class Pair { int left; Pair other; Pair(int left) { this.left = left; } synchronized int locked(int i) { return i > 50 && Thread.holdsLock(this) ? -left : left; } }

    static Object sharedWhenRebuilt(int i) {
        Pair inner = new Pair(i), first = new Pair(1), second = new Pair(2);
        first.other = second.other = inner;
        int[] array = {i, 2 * i};
        if (i > 50) { first.other.left += array[1]; return second.other.left + " " + (first.other == second.other); }
        return inner.left + array[1];
    }

    static Object lockedWhenRebuilt(int i) {
        Pair pair = new Pair(i);
        int result;
        synchronized (pair) { synchronized (pair) { result = pair.locked(i); } }
        return i > 50 ? result + " " + Thread.holdsLock(pair) : result;
    }

    static int outer(int[] array, int i) { return middle(array, i) + 1; }
    static int middle(int[] array, int i) { return inner(array, i) * 2; }
    static int inner(int[] array, int i) { return i == 77 ? traceDepth() : array[i]; }
    static int traceDepth() { return (int) Arrays.stream(new Throwable().getStackTrace()).filter(it -> it.getClassName().equals("Guesses")).count(); }

    static Object traceThroughInlining(int i) {
        try { return outer(new int[8], i); } catch (ArrayIndexOutOfBoundsException e) {
            return e.getMessage() + Arrays.stream(e.getStackTrace()).limit(3).map(it -> it.getMethodName() + it.getLineNumber()).toList();
        }
    }

    static int sum(int[] array, int count) { int sum = 0; for (int i = 0; i < count; i++) sum += array[i]; return sum; }

    static int castOnlyIfTested(Object object, int count) {
        int sum = 0;
        for (int i = 0; i < count; i++) if (i >= 0 == (object instanceof Pair)) sum += ((Pair) object).left;
        return sum;
    }

    static int wrappingCounter(int start, int[] array) {
        int sum = 0;
        for (int i = start & Integer.MAX_VALUE, trips = 0; trips < 3; i++, trips++) if (i < array.length) sum += array[i];
        return sum;
    }

    static class Base { int id() { return 1; } }
    static class Late extends Base { int id() { return 2; } }
    static class Broken { static int value = 1 / Integer.parseInt("0"); }
    static Base late() { return new Late(); }

    static long nestedLoops() {
        long total = 0;
        double scale = 0.5;
        for (int a = 0; a < 3; a++) {
            String text = "x".repeat(a);
            for (long b = 0; b < 3; b++) {
                synchronized (text) { for (int c = 0; c < 100_000; c++) total += (long) (c * scale) ^ text.length() + b; }
                scale += 1;
            }
        }
        return total;
    }

    static long many(long a, double b, int c, Object d, float e, long f, Object g, double h, int depth) {
        return depth == 0 ? a + (long) b + c + d.hashCode() + (long) e + f + g.hashCode() + (long) h : many(f, h, c + 1, g, e, a, d, b, depth - 1);
    }

    static int recurse(int depth) { return depth == 0 ? 0 : recurse(depth - 1) + 1; }

    static Object overflow(int i) { try { return recurse(i); } catch (StackOverflowError e) { return "overflow"; } }

    static int calls;
    static int counted(int i) { return calls++ + i; }
    static final MutableCallSite SITE = new MutableCallSite(MethodHandles.identity(int.class));
    static final MethodHandle INVOKER = SITE.dynamicInvoker(), COUNTED;
    static final VarHandle LEFT, LONGS = MethodHandles.byteArrayViewVarHandle(long[].class, java.nio.ByteOrder.BIG_ENDIAN);
    static {
        try {
            COUNTED = MethodHandles.lookup().findStatic(Guesses.class, "counted", MethodType.methodType(int.class, int.class));
            LEFT = MethodHandles.lookup().findVarHandle(Pair.class, "left", int.class);
        } catch (ReflectiveOperationException e) { throw new AssertionError(e); }
    }

    static Object handles(int i) {
        try {
            if (i == 60) SITE.setTarget(COUNTED);
            Pair pair = i == 70 ? null : new Pair(i);
            LEFT.getAndAdd(pair, 2);
            LEFT.compareAndSet(pair, i + 2, 9);
            byte[] bytes = new byte[16];
            LONGS.set(bytes, i % 60, (long) i << 56);
            COUNTED.invoke(i);
            return (int) INVOKER.invokeExact(i) + pair.left + bytes[i % 60];
        } catch (RuntimeException e) { throw e; } catch (Throwable e) { throw new AssertionError(e); }
    }

    static Object copies(int i) {
        Object[] from = {"a", i == 60 ? 1 : "b", "c"};
        String[] to = new String[3];
        System.arraycopy(i < 50 ? new String[] {"d", "e", "f"} : from, 0, to, i == 70 ? 1 : 0, 3);
        return Arrays.asList(to.clone()).toString() + new int[2][i == 80 ? -1 : i][1].length;
    }

    static final MethodHandle CHOICE = MethodHandles.guardWithTest(MethodHandles.identity(boolean.class),
        MethodHandles.dropArguments(MethodHandles.constant(int.class, 1), 0, boolean.class),
        MethodHandles.dropArguments(MethodHandles.constant(int.class, 2), 0, boolean.class));
    static final Class<?>[] TYPES = {String.class, int.class, Comparable.class, Object[].class, void.class, null};

    static Object classes(int i) {
        Class<?> type = TYPES[i < 50 ? i & 3 : i % 10];
        Object array = java.lang.reflect.Array.newInstance(type, i == 60 ? -1 : i);
        try {
            return array.getClass().getName() + type.isInstance(i == 3 ? array : "text") + type.isAssignableFrom(TYPES[i == 70 ? 5 : i & 1])
                + MethodHandles.lookup().lookupClass() + (int) CHOICE.invokeExact(i < 50);
        } catch (RuntimeException e) { throw e; } catch (Throwable e) { throw new AssertionError(e); }
    }

    static Object bits(int i) {
        long wide = i > 50 ? Long.MIN_VALUE >> (i - 51) : i;
        double real = i > 50 ? -0.5 * (i - 51) : i * 1.5;
        return List.of(Long.numberOfLeadingZeros(wide), Integer.numberOfTrailingZeros((int) wide), Long.bitCount(wide), Long.reverseBytes(wide),
            Math.multiplyHigh(wide, -3), Math.unsignedMultiplyHigh(wide, -3), wide / (50 - i), Math.rint(real), Math.ceil(real), Math.floor(real),
            Math.sqrt(real), Math.fma(real, real, -0.0), real % 0.75, Objects.checkIndex(i, 55));
    }

    /** A subroutine called from two places inside a loop, as compilers made {@code finally} before Java 6. */
    static IntUnaryOperator withSubroutine() throws Exception {
        byte[] bytes = ClassFile.of(ClassFile.StackMapsOption.DROP_STACK_MAPS).build(ClassDesc.of("Old"), type -> type.withVersion(49, 0)
            .withInterfaceSymbols(ClassDesc.of("java.util.function.IntUnaryOperator"))
            .withMethodBody("<init>", ConstantDescs.MTD_void, ClassFile.ACC_PUBLIC,
                code -> code.aload(0).invokespecial(ConstantDescs.CD_Object, "<init>", ConstantDescs.MTD_void).return_())
            .withMethodBody("applyAsInt", MethodTypeDesc.ofDescriptor("(I)I"), ClassFile.ACC_PUBLIC, code -> {
                Label head = code.newLabel(), subroutine = code.newLabel(), usual = code.newLabel();
                code.iconst_0().istore(2).labelBinding(head).with(JsrInstruction.of(subroutine)).iinc(1, -1).iload(1).ifgt(head)
                    .with(JsrInstruction.of(subroutine)).iload(2).ireturn()
                    .labelBinding(subroutine).astore(3).iload(1).bipush(50).if_icmplt(usual).iinc(2, 1000)
                    .labelBinding(usual).iinc(2, 3).with(RetInstruction.of(3));
            }));
        return (IntUnaryOperator) MethodHandles.lookup().defineClass(bytes).getConstructor().newInstance();
    }

    /** Passes its argument through a static final field, as a class file from before Java 9 may. */
    static IntUnaryOperator withChangingFinal() throws Exception {
        ClassDesc self = ClassDesc.of("Changing");
        byte[] bytes = ClassFile.of().build(self, type -> type.withVersion(52, 0)
            .withInterfaceSymbols(ClassDesc.of("java.util.function.IntUnaryOperator"))
            .withField("value", ConstantDescs.CD_int, ClassFile.ACC_STATIC | ClassFile.ACC_FINAL)
            .withMethodBody("<init>", ConstantDescs.MTD_void, ClassFile.ACC_PUBLIC,
                code -> code.aload(0).invokespecial(ConstantDescs.CD_Object, "<init>", ConstantDescs.MTD_void).return_())
            .withMethodBody("applyAsInt", MethodTypeDesc.ofDescriptor("(I)I"), ClassFile.ACC_PUBLIC,
                code -> code.iload(1).putstatic(self, "value", ConstantDescs.CD_int).getstatic(self, "value", ConstantDescs.CD_int).ireturn()));
        return (IntUnaryOperator) MethodHandles.lookup().defineClass(bytes).getConstructor().newInstance();
    }

    /** While one thread initialises it and runs its methods hot, another must still wait. */
    static class Slow {
        static int value;
        static final FutureTask<Integer> OTHER = new FutureTask<>(Guesses::readSlow);
        static {
            for (int i = 0; i < 10 * WARM; i++) value += readSlow() & 1;
            new Thread(OTHER).start();
            try { Thread.sleep(20); } catch (InterruptedException e) { throw new AssertionError(e); }
            value = 42;
        }
    }
    static int readSlow() { return Slow.value; }

    static volatile boolean stop;

    public static void main(String[] args) throws Exception {
        warm("shared", Guesses::sharedWhenRebuilt, 60, 3);
        warm("locked", Guesses::lockedWhenRebuilt, 60, 3);
        warm("trace", Guesses::traceThroughInlining, 9, 77, -1);
        warm("hoisted", i -> sum(i > 50 ? null : new int[] {1, 2, 3, 4, 5, 6, 7, 8}, i % 60), 60, 9, 61);
        warm("tested", i -> castOnlyIfTested(i > 50 ? "text" : i == 7 ? null : new Pair(i), 4), 60);
        warm("wrapping", i -> wrappingCounter(i, new int[] {1, 2, 3}), Integer.MAX_VALUE);
        warm("subclass", i -> (i > 50 ? late() : new Base()).id(), 60, 1);
        warm("initializer", i -> i > 50 ? Broken.value : i, 60, 60, 1);
        warm("arguments", i -> many(1L << 40, 2.5, 3, "d", 5f, -6, "g", 1e9, i), 300);
        warm("overflow", Guesses::overflow, Integer.MAX_VALUE, 1000);
        warm("handles", Guesses::handles, 9, 70, 60, 1);
        warm("copies", Guesses::copies, 55, 60, 70, 80);
        warm("classes", Guesses::classes, 52, 54, 55, 60, 70);
        warm("bits", Guesses::bits, 51, 52, 54, 55, 50);
        IntUnaryOperator old = withSubroutine();
        warm("subroutine", old::applyAsInt, 60, 1);
        warm("final", withChangingFinal()::applyAsInt, 60, 1);
        System.out.println("loops " + nestedLoops());
        System.out.println("initializing " + Slow.OTHER.get());

        // A compiled loop with no call in it must let a collection in, and see what that cleared.
        Reference<Object> weak = new WeakReference<>(new Object());
        Thread collector = new Thread(() -> { while (!stop) System.gc(); });
        for (int i = 0; weak.get() != null; i++) if (i == 1_000_000) collector.start();
        stop = true;
        System.out.println("cleared");
    }
}
