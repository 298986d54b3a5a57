// java.lang.reflect.Array: every conversion between elements and values, and every refusal.
import java.lang.reflect.Array;
import java.util.*;
import java.util.concurrent.Callable;

public class ReflectiveArrays {
    interface Setter {
        void set(Object array);
    }

    public static void main(String[] args) {
        List<Object> arrays = List.of(new boolean[] {true}, new byte[] {-3}, new char[] {0xfffe}, new short[] {-300},
                new int[] {16_777_217}, new long[] {Long.MIN_VALUE + 1}, new float[] {1.5f}, new double[] {-2.25}, new Number[] {1});
        List<Object> values = Arrays.asList(false, (byte) -7, 'x', (short) -8, -9, 1L << 40, 0.1f, 0.1, "text", null);
        List<Setter> setters = List.of(a -> Array.setBoolean(a, 0, true), a -> Array.setByte(a, 0, (byte) -1), a -> Array.setChar(a, 0, '\uffff'),
                a -> Array.setShort(a, 0, (short) -2), a -> Array.setInt(a, 0, -3), a -> Array.setLong(a, 0, -4), a -> Array.setFloat(a, 0, -5),
                a -> Array.setDouble(a, 0, -6));
        for (Object array : arrays) {
            String type = array.getClass().getSimpleName();
            List<Callable<Object>> getters = List.of(() -> Array.getBoolean(array, 0), () -> Array.getByte(array, 0), () -> (int) Array.getChar(array, 0),
                    () -> Array.getShort(array, 0), () -> Array.getInt(array, 0), () -> Array.getLong(array, 0), () -> Array.getFloat(array, 0),
                    () -> Array.getDouble(array, 0));
            getters.forEach(getter -> attempt(type + " get", getter));
            values.forEach(value -> attempt(type + " set " + value, () -> { Array.set(array, 0, value); return first(array); }));
            setters.forEach(setter -> attempt(type + " set primitive", () -> { setter.set(array); return first(array); }));
            attempt(type + " past the end", () -> Array.get(array, 1));
            attempt(type + " before the start", () -> { Array.set(array, -1, 1); return null; });
        }
        attempt("length of null", () -> Array.getLength(null));
        attempt("length of a string", () -> Array.getLength(""));
        attempt("element of a string", () -> Array.getInt("", 0));
        attempt("no component", () -> Array.newInstance(null, 1));
        attempt("void", () -> Array.newInstance(void.class, 1));
        attempt("void twice", () -> Array.newInstance(void.class, 1, 1));
        attempt("negative", () -> Array.newInstance(int.class, -1));
        attempt("negative after empty", () -> Array.newInstance(int.class, 0, -2));
        attempt("no dimensions", () -> Array.newInstance(int.class, new int[0]));
        attempt("null dimensions", () -> Array.newInstance(int.class, (int[]) null));
        attempt("256 dimensions", () -> Array.newInstance(int.class, new int[256]));
        attempt("255 and one", () -> Array.newInstance(Array.newInstance(int.class, new int[255]).getClass(), 1));
        attempt("rows of arrays", () -> Arrays.deepToString((String[][][]) Array.newInstance(String[].class, 2, 1)));
    }

    static Object first(Object array) {
        Object value = Array.get(array, 0);
        return value instanceof Character c ? "char " + (int) c : value == null ? null : value.getClass().getSimpleName() + " " + value;
    }

    static void attempt(String label, Callable<Object> action) {
        try {
            System.out.println(label + ": " + action.call());
        } catch (Throwable e) {
            System.out.println(label + ": " + e + (e.getCause() == null ? "" : " from " + e.getCause()));
        }
    }
}
