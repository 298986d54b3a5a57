// Signals reach Java handlers, whatever the threads that they interrupt are doing.
import java.util.concurrent.*;
import sun.misc.Signal;
import sun.misc.SignalHandler;

public class Signals {
    static volatile boolean done;

    public static void main(String[] arguments) throws Exception {
        for (String name : new String[] {"NONE", "KILL", "QUIT"}) {
            try {
                Signal.handle(new Signal(name), signal -> {});
            } catch (IllegalArgumentException refused) {
                System.out.println(refused.getMessage());
            }
        }

        BlockingQueue<String> handled = new LinkedBlockingQueue<>();
        SignalHandler handler = signal -> handled.add(signal + " on " + Thread.currentThread().getName());
        Signal signal = new Signal("USR1");
        System.out.println(Signal.handle(signal, handler));
        Signal.raise(signal);
        System.out.println(handled.take());

        Thread spinner = Thread.ofVirtual().start(() -> { while (!done) Thread.onSpinWait(); });
        String process = Long.toString(ProcessHandle.current().pid());
        new ProcessBuilder("sh", "-c", "kill -USR1 " + process).start().waitFor();
        while (handled.isEmpty()) Thread.onSpinWait();
        done = true;
        spinner.join();
        System.out.println(handled.take());
        System.out.println(Signal.handle(signal, SignalHandler.SIG_IGN) == handler);

        Runtime.getRuntime().addShutdownHook(new Thread(() -> System.out.println("hook")));
        Signal.raise(new Signal("TERM"));
        Thread.currentThread().join();
    }
}
