import java.lang.invoke.VarHandle;

/** Methods whose machine code shows how they order memory. An access to a `char` is easy to find there. */
public class Ordered {
    static class Frozen {
        final char[] letters;

        Frozen(char[] letters) {
            this.letters = letters;
            letters[0] = 'w';
        }
    }

    static class Link {
        final Link next;
        char letter;

        Link(Link next) { this.next = next; }
    }

    volatile char flag;
    char letter;
    Object shared;

    char readVolatile() { return flag; }
    void writeVolatile(char value) { flag = value; }
    char writeThenRead(char value) { letter = value; VarHandle.fullFence(); return letter; }
    void writeThenRelease(char value) { letter = value; VarHandle.releaseFence(); }
    synchronized void writeLocked(char value) { letter = value; }
    void writePlain(char value) { letter = value; }
    void shareNew(char value) { shared = new char[] {value}; }

    void shareChain(char value) {
        Link last = new Link(null);
        last.letter = value;
        shared = new Link(new Link(last));
    }

    public static void main(String[] args) {
        var it = new Ordered();
        it.writeVolatile(it.readVolatile());
        it.writeThenRelease(it.writeThenRead('e'));
        it.writeLocked('f');
        it.writePlain('t');
        it.shareNew('a');
        it.shareChain('b');
        new Frozen(new char[1]);
    }
}
