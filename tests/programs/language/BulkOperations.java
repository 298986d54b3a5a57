// Searching, comparing, sorting, hashing and coding strings and arrays of every short length and alignment, and Math's edge cases.
import static java.nio.charset.StandardCharsets.*;

import java.nio.ByteBuffer;
import java.nio.CharBuffer;
import java.util.Arrays;
import java.util.Map;
import java.util.Random;
import java.util.TreeMap;

public class BulkOperations {
    static final Map<String, Long> digests = new TreeMap<>();

    static void note(String operation, long result) {
        digests.put(operation, digests.getOrDefault(operation, 0L) * 1_000_003 + result);
    }

    static void strings(Random random, int length, char odd) {
        char[] chars = new char[length];
        for (int i = 0; i < length; i++) chars[i] = random.nextInt(4) == 0 ? 'b' : 'a';
        if (length > 0) chars[random.nextInt(length)] = odd;
        int start = random.nextInt(length + 1);
        String text = new String(chars), tail = new String(chars, start, length - start);
        note("hashCode", text.hashCode() ^ tail.hashCode() ^ Arrays.hashCode(chars));
        note("equals", text.equals(text.replace(odd, 'a')) ? 1 : 0);
        note("compareTo", text.compareTo(text.replace(odd, 'b')));
        for (int from : new int[] {-1, 0, start, length, length + 5}) {
            note("indexOf char", text.indexOf(odd, from));
            for (String pattern : new String[] {"", "a" + odd, "abba", tail}) note("indexOf", text.indexOf(pattern, from));
            note("builder indexOf", new StringBuilder(text).indexOf("bab", from));
        }
        String wide = '\u0100' + text;
        note("wide compareTo", wide.compareTo(wide.replace(odd, 'b')) + 31 * wide.compareTo(wide.substring(0, start + 1)));
        note("wide indexOf", wide.indexOf('b', start) + 31 * wide.indexOf(wide) + 961 * wide.indexOf("b" + odd + "a"));
        note("wide substring", wide.substring(1 + start).hashCode());
        note("widened", new StringBuilder(text).append('\u0100').append(tail).toString().hashCode());
        note("toCharArray", Arrays.hashCode(tail.toCharArray()));
        for (var charset : new java.nio.charset.Charset[] {UTF_8, US_ASCII, ISO_8859_1}) {
            note("getBytes", Arrays.hashCode(text.getBytes(charset)));
            note("new String", new String(text.getBytes(UTF_8), start, length - start, charset).hashCode());
            note("encoder", charset.encode(CharBuffer.wrap(chars, start, length - start)).hashCode());
            note("decoder", charset.decode(ByteBuffer.wrap(text.getBytes(UTF_8))).hashCode());
        }
    }

    static void arrays(Random random, int length) {
        byte[] bytes = new byte[8 * length];
        random.nextBytes(bytes);
        byte[] changed = bytes.clone();
        if (length > 0 && random.nextInt(4) > 0) changed[random.nextInt(bytes.length)]++;
        int start = random.nextInt(length + 1);
        note("byte mismatch", Arrays.mismatch(bytes, start, bytes.length, changed, start, bytes.length));
        ByteBuffer left = ByteBuffer.wrap(bytes), right = ByteBuffer.allocateDirect(bytes.length).put(changed).flip();
        note("buffer mismatch", left.mismatch(right));
        note("long mismatch", left.asLongBuffer().mismatch(right.asLongBuffer()));
        int[] ints = new int[2 * length], otherInts = ints.clone();
        left.asIntBuffer().get(ints);
        right.asIntBuffer().get(otherInts);
        short[] shorts = new short[4 * length];
        left.asShortBuffer().get(shorts);
        note("int compare", Arrays.compare(ints, otherInts));
        note("array hashCode", Arrays.hashCode(bytes) ^ Arrays.hashCode(ints) ^ Arrays.hashCode(shorts));
    }

    static void sorts(Random random, int length) {
        int[] ints = random.ints(length, -length - 1, length + 1).toArray();
        long[] longs = random.longs(length).toArray();
        double[] doubles = Arrays.stream(ints).mapToDouble(it -> it % 7 / (double) (it % 3)).toArray();
        int start = random.nextInt(length / 4 + 1);
        Arrays.sort(ints, start, length - start);
        Arrays.parallelSort(longs);
        Arrays.sort(doubles);
        note("sort", Arrays.hashCode(ints) ^ Arrays.hashCode(longs) ^ Arrays.hashCode(doubles));
    }

    public static void main(String[] args) {
        var random = new Random(7);
        for (int length = 0; length < 70; length++) {
            for (char odd : "c\u007f\u0080\u00ff\u0100\uffff".toCharArray()) strings(random, length, odd);
            arrays(random, length);
            sorts(random, length);
        }
        sorts(random, 40_000);
        digests.forEach((operation, digest) -> System.out.println(operation + " " + digest));

        double[] edges = {Double.NaN, Double.NEGATIVE_INFINITY, -2, -1, -0.0, 0, 0.5, 1, 2, 3, Double.POSITIVE_INFINITY};
        for (double x : edges) {
            var line = new StringBuilder();
            for (double y : edges) line.append((float) Math.pow(x, y)).append(' ');
            for (double y : new double[] {Math.sin(x), Math.cos(x), Math.tan(x), Math.exp(x), Math.log(x)}) {
                line.append((float) y).append(' ');
            }
            System.out.println(line.append(Math.fma(x, 0.1, -0.3)).append(' ').append(Math.fma((float) x, 0.1f, -0.3f)));
        }
    }
}
