// Checks that keep failing in hot code, with their messages and traces: of instructions, copies and method handles.
// java: -XX:-OmitStackTraceInFastThrow
import java.lang.invoke.MethodHandle;
import java.lang.invoke.MethodHandles;
import java.lang.invoke.MethodType;
import java.util.Arrays;
import java.util.List;
import java.util.TreeMap;

public class FailingChecks {
    interface Case { long run(int turn) throws Throwable; }

    static final Object[] THINGS = {"text", null, 7, new int[] {1, 2, 3}, new StringBuilder("builder")};
    static final double[] REALS = {0, -0.0, 6, -6, 7.5, -1, 0x1p63, -0x1p63, 1e18, Double.NaN, Double.POSITIVE_INFINITY};
    static MethodHandle[] handles;
    static int finals;

    static int length(Object thing) { return ((CharSequence) thing).length(); }

    static synchronized long locked(int turn) {
        try {
            return ((int[]) THINGS[turn % 5])[turn % 4] / (turn % 3);
        } catch (ArithmeticException e) {
            return 100L % (turn % 2);
        } finally {
            finals++;
        }
    }

    static long caughtInLoop(int turn) {
        long sum = 0;
        for (int i = 0; i < 3; i++) {
            try {
                synchronized (THINGS) { sum += i + length(THINGS[turn % 5 + i]); }
            } catch (NullPointerException | ClassCastException e) {
                sum = sum * 3 + e.getStackTrace()[0].getLineNumber();
            }
        }
        return Thread.holdsLock(THINGS) ? -1 : sum;
    }

    static long copy(int turn) {
        short[] from = {1, 2, 3, 4}, to = turn % 11 == 0 ? null : turn % 2 == 0 ? from : from.clone();
        // The first turns are all good, so that the guess is made.
        if (turn < 3000) System.arraycopy(from, turn % 2, to = from.clone(), 1, 3);
        else System.arraycopy(from, turn % 3 - 1, to, turn % 5 == 0 ? Integer.MAX_VALUE : 1, turn % 7 - 1);
        return Arrays.hashCode(to);
    }

    static long copyChecked(int turn) {
        CharSequence[] texts = new CharSequence[3];
        System.arraycopy(THINGS, turn % 5, texts, 0, turn % 3);
        return Arrays.toString(texts).hashCode();
    }

    public static void main(String[] args) throws Throwable {
        var lookup = MethodHandles.lookup();
        var toInt = MethodType.methodType(int.class);
        handles = new MethodHandle[] {
            lookup.findVirtual(CharSequence.class, "length", toInt),
            lookup.findVirtual(String.class, "hashCode", toInt),
            lookup.findVirtual(Number.class, "intValue", toInt),
            lookup.findStatic(FailingChecks.class, "length", toInt.appendParameterTypes(Object.class)),
        };
        Arrays.setAll(handles, i -> handles[i].asType(toInt.appendParameterTypes(Object.class)));
        for (Case it : List.<Case>of(
                turn -> length(THINGS[turn % 6]), FailingChecks::locked, FailingChecks::caughtInLoop,
                FailingChecks::copy, FailingChecks::copyChecked,
                turn -> (int) handles[turn % 4].invokeExact(THINGS[turn % 5]),
                turn -> Double.doubleToLongBits(REALS[turn % 11] % REALS[turn / 11 % 11]) >>> turn % 64)) {
            var outcomes = new TreeMap<String, Integer>();
            long sum = 0;
            for (int turn = 0; turn < 8000; turn++) {
                try {
                    sum = sum * 31 + it.run(turn);
                } catch (RuntimeException e) {
                    var frames = Arrays.stream(turn % 13 == 0 ? e.getStackTrace() : new StackTraceElement[0]);
                    var lines = frames.filter(frame -> frame.getModuleName() == null).map(StackTraceElement::getLineNumber);
                    outcomes.merge(turn % 13 == 0 ? e + " " + lines.toList() : e.getClass().getName(), 1, Integer::sum);
                }
            }
            System.out.println(sum + " " + finals);
            outcomes.forEach((outcome, count) -> System.out.println("  " + count + " " + outcome));
        }
    }
}
