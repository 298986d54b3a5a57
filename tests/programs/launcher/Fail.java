/** Ends with an uncaught exception. */
public class Fail {
    public static void main(String[] args) {
        throw new IllegalStateException("on purpose");
    }
}
