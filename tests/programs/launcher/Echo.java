/** Prints what the launcher handed over: a property, whether assertions are on, and the arguments. */
public class Echo {
    public static void main(String[] args) {
        String assertions = Echo.class.desiredAssertionStatus() ? "on" : "off";
        System.out.println(String.join("|", System.getProperty("word", "none"), assertions, String.join("|", args)));
    }
}
