// Searching, comparing, sorting, hashing, copying and coding strings and arrays of every short length and alignment, and Math's edge cases.
import static java.nio.charset.StandardCharsets.*;

import java.nio.ByteBuffer;
import java.nio.CharBuffer;
import java.util.Arrays;
import java.util.Base64;
import java.util.List;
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

    static void noteOutcome(String operation, java.util.function.Supplier<byte[]> attempt) {
        try {
            note(operation, Arrays.hashCode(attempt.get()));
        } catch (RuntimeException e) {
            note(operation, e.toString().hashCode());
        }
    }

    static void base64(Random random, int length) {
        byte[] plain = new byte[3 * length + length % 3];
        random.nextBytes(plain);
        var decoders = List.of(Base64.getDecoder(), Base64.getUrlDecoder(), Base64.getMimeDecoder());
        for (var encoder : List.of(Base64.getEncoder(), Base64.getUrlEncoder().withoutPadding(), Base64.getMimeEncoder())) {
            byte[] text = encoder.encode(plain), damaged = text.clone(), inPlace = text.clone();
            note("base64 encode", Arrays.hashCode(text));
            if (length > 0) damaged[random.nextInt(text.length)] = (byte) "=@[`{:\n\u00e1".charAt(length % 8);
            for (var decoder : decoders) {
                noteOutcome("base64 decode", () -> decoder.decode(text));
                noteOutcome("base64 damaged", () -> decoder.decode(damaged));
            }
            noteOutcome("base64 in place", () -> Arrays.copyOf(inPlace, decoders.get(2).decode(inPlace, inPlace)));
        }
    }

    /** Each copy and fill lies between a read and a write of the same elements, which must see it. */
    static void moves(Random random, int length) {
        byte[] bytes = new byte[160];
        char[] chars = new char[160];
        long[] longs = new long[160];
        random.nextBytes(bytes);
        for (int i = 0; i < 160; i++) longs[i] = -(chars[i] = (char) random.nextInt());
        ByteBuffer view = ByteBuffer.wrap(bytes);
        for (int round = 0; round < 40; round++) {
            int from = random.nextInt(40), to = random.nextInt(40);
            long seen = bytes[to] + chars[to] + longs[to];
            System.arraycopy(bytes, from, bytes, to, length);
            System.arraycopy(chars, from, chars, to, length);
            System.arraycopy(longs, from, longs, to, 3);
            seen = 31 * seen + bytes[to] + chars[to] + longs[to];
            view.putInt(to, random.nextInt());
            System.arraycopy(bytes, to, bytes, to + 2, 7);
            note("moves", 31 * seen + bytes[to] + bytes[to + 8]);
        }
        int start = random.nextInt(length + 1);
        Arrays.fill(chars, start, length, (char) -length);
        Arrays.fill(longs, start, length, Long.MIN_VALUE + length);
        note("fill", Arrays.hashCode(bytes) + Arrays.hashCode(chars) + Arrays.hashCode(longs));
        noteOutcome("fill range", () -> {
            Arrays.fill(bytes, random.nextInt(200) - 20, random.nextInt(200) - 20, (byte) -length);
            return bytes;
        });
        boolean[] flags = new boolean[length];
        Arrays.fill(flags, true);
        note("fill whole", Arrays.hashCode(flags));
    }

    public static void main(String[] args) {
        var random = new Random(7);
        for (int length = 0; length < 70; length++) {
            for (char odd : "c\u007f\u0080\u00ff\u0100\uffff".toCharArray()) strings(random, length, odd);
            arrays(random, length);
            sorts(random, length);
            base64(random, length);
            moves(random, length);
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
