// System.arraycopy and clone: overlapping runs, partial copies, and the message of each way to fail.
import java.util.Arrays;

public class ArrayCopies {
    static class Point implements Cloneable {
        int x = 3;
        String name = "point";
        @Override public Point clone() throws CloneNotSupportedException { return (Point) super.clone(); }
    }

    static void copy(Object from, int fromStart, Object to, int toStart, int count) {
        String outcome = "copied";
        try {
            System.arraycopy(from, fromStart, to, toStart, count);
        } catch (RuntimeException e) {
            outcome = e.toString();
        }
        System.out.println(outcome + " -> " + Arrays.deepToString(new Object[] {to}));
    }

    public static void main(String[] args) throws Exception {
        long[] longs = {1, 2, 3, 4, 5};
        copy(longs, 0, longs, 1, 4);
        copy(longs, 2, longs, 0, 3);
        String[] words = {"a", "b", "c", "d"};
        copy(words, 0, words, 1, 3);
        copy(words, 2, words, 0, 2);
        copy(new char[] {'x', 'y'}, 1, new char[] {'.', '.'}, 0, 1);
        copy(new byte[2], 2, new byte[2], 2, 0);

        copy(null, 0, longs, 0, 0);
        copy("text", 0, longs, 0, 0);
        copy(longs, 0, "text", 0, 0);
        copy(longs, 0, new int[1], 0, 0);
        copy(new boolean[1], 0, new byte[1], 0, 1);
        copy(longs, 0, words, 0, 0);
        copy(words, 0, longs, 0, 0);
        for (Object array : new Object[] {longs, words}) {
            copy(array, -1, array, -2, -3);
            copy(array, 0, array, -2, -3);
            copy(array, 0, array, 0, -3);
            copy(array, 3, array, 0, 3);
            copy(array, 0, array, 3, 3);
            copy(array, Integer.MAX_VALUE, array, 0, Integer.MAX_VALUE);
        }
        copy(new Object[] {"kept", null, 7, "lost"}, 0, new String[] {"a", "b", "c", "d"}, 0, 4);
        copy(new Integer[] {null, 7}, 0, new String[] {"a", "b"}, 0, 2);
        copy(new Integer[] {7}, 0, new String[] {"a"}, 0, 0);
        copy(new int[][] {{1}}, 0, new long[1][], 0, 1);
        copy(new int[][] {{1}}, 0, new Cloneable[1], 0, 1);

        Point original = new Point(), twin = original.clone();
        original.x++;
        System.out.println(twin.x + " " + twin.name + " " + (twin.name == original.name));
        System.out.println(Arrays.toString(longs.clone()) + " " + words.clone().getClass().getSimpleName());
        try {
            new ArrayCopies().clone();
        } catch (CloneNotSupportedException e) {
            System.out.println(e);
        }
    }
}
