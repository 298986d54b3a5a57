// What a NullPointerException says about the expression that was null. Without -g, locals have no names.
import java.util.List;
import java.util.function.Function;

public class NullMessages {
    static NullMessages shared;
    static int[][] grid = new int[2][];

    NullMessages next;
    long wide;
    Object[] objects;

    static NullMessages none(String text, StringBuilder builder, int[] numbers, Object any, List<?> list) {
        return null;
    }

    static void parameter(long first, String second) {
        second.length();
    }

    static void reassigned(String text) {
        text = null;
        text.length();
    }

    void ofThis() {
        next.wide = 1;
    }

    static void either(boolean flag, String first, String second) {
        (flag ? first : second).length();
    }

    static void indexed(int[] indices, int at) {
        grid[indices[at]][0]++;
    }

    static void show(Runnable action) {
        try {
            action.run();
            System.out.println("nothing thrown");
        } catch (NullPointerException e) {
            System.out.println(e.getMessage());
        }
    }

    public static void main(String[] args) {
        show(() -> shared.wide++);
        show(() -> parameter(1, null));
        show(() -> reassigned("text"));
        show(() -> new NullMessages().ofThis());
        show(() -> either(true, null, null));
        show(() -> indexed(new int[] {1}, 0));
        show(() -> grid[grid.length - 1][0] = 1);
        show(() -> none(null, null, null, null, null).next = null);
        show(() -> ((String) (Object) none(null, null, null, null, null)).charAt(0));
        show(() -> new NullMessages().objects[0] = "");
        show(() -> System.out.println(new NullMessages().objects.length));
        show(() -> {
            NullMessages head = new NullMessages(), last = head;
            for (int link = 0; link < 6; link++) last = last.next = new NullMessages();
            head.next.next.next.next.next.next.next.toString();
        });
        show(() -> {
            boolean[] flags = null;
            System.out.println(flags[0]);
        });
        show(() -> {
            double[] numbers = null;
            numbers[0] = 1;
        });
        show(() -> {
            Integer boxed = null;
            int unboxed = boxed;
        });
        show(() -> {
            synchronized (shared) {
                shared = null;
            }
        });
        show(() -> {
            throw null;
        });
        show(() -> {
            throw new NullPointerException();
        });
        show(() -> System.arraycopy(null, 0, null, 0, 0));
        // The frame that fails is a hidden one.
        Function<String, Integer> length = String::length;
        show(() -> length.apply(null));
    }
}
