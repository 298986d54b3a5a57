// Checksums, digests, ciphers and big products of many lengths and alignments, in pieces, in place and in buffers.
import java.math.BigInteger;
import java.nio.ByteBuffer;
import java.security.GeneralSecurityException;
import java.security.MessageDigest;
import java.security.spec.AlgorithmParameterSpec;
import java.util.Arrays;
import java.util.List;
import java.util.Map;
import java.util.Random;
import java.util.TreeMap;
import java.util.zip.Adler32;
import java.util.zip.CRC32;
import java.util.zip.CRC32C;
import java.util.zip.Checksum;
import javax.crypto.Cipher;
import javax.crypto.spec.ChaCha20ParameterSpec;
import javax.crypto.spec.GCMParameterSpec;
import javax.crypto.spec.IvParameterSpec;
import javax.crypto.spec.SecretKeySpec;

public class Cryptography {
    static final Random random = new Random(11);
    static final Map<String, Long> results = new TreeMap<>();
    static final int[] LENGTHS = {0, 1, 15, 16, 17, 63, 64, 65, 127, 128, 500, 1023, 1024, 1025, 2100, 17_000};

    static void note(String operation, long result) {
        results.put(operation, results.getOrDefault(operation, 0L) * 1_000_003 + result);
    }

    /** Now and then all ones, which makes every carry happen. */
    static byte[] bytes(int length) {
        byte[] bytes = new byte[length];
        if (random.nextInt(4) == 0) Arrays.fill(bytes, (byte) -1); else random.nextBytes(bytes);
        return bytes;
    }

    static void sums(byte[] data) throws GeneralSecurityException {
        int split = random.nextInt(data.length + 1), rest = data.length - split;
        for (Checksum sum : List.of(new CRC32(), new CRC32C(), new Adler32())) {
            sum.update(data, split, rest);
            sum.update(split);
            sum.update(ByteBuffer.allocateDirect(data.length).put(data).position(split));
            sum.update(ByteBuffer.wrap(data, split, rest).slice());
            note(sum.getClass().getSimpleName(), sum.getValue());
        }
        for (String name : List.of("MD5", "SHA-1", "SHA-224", "SHA-256", "SHA-384", "SHA-512")) {
            MessageDigest digest = MessageDigest.getInstance(name);
            digest.update(data, 0, split);
            digest.update(data, split, rest);
            note(name, Arrays.hashCode(digest.digest()));
        }
    }

    static void cipher(String name, int keyLength, AlgorithmParameterSpec parameters, byte[] plain) throws Exception {
        var key = new SecretKeySpec(bytes(keyLength), name.split("[/-]")[0]);
        Cipher encrypting = Cipher.getInstance(name), decrypting = Cipher.getInstance(name);
        encrypting.init(Cipher.ENCRYPT_MODE, key, parameters);
        decrypting.init(Cipher.DECRYPT_MODE, key, parameters);
        byte[] sealed = new byte[plain.length + 40];
        int end = 3;
        for (int start = 0, count; start < plain.length; start += count) {
            count = 1 + random.nextInt(random.nextBoolean() ? Math.min(20, plain.length - start) : plain.length - start);
            end += encrypting.update(plain, start, count, sealed, end);
        }
        end += encrypting.doFinal(sealed, end);
        note(name, Arrays.hashCode(sealed));
        int length = decrypting.doFinal(sealed, 3, end - 3, sealed, random.nextInt(4) == 0 ? 3 : 0);
        note(name + " in place", length + Arrays.hashCode(sealed));
    }

    static void ciphers(byte[] plain) throws Exception {
        for (int keyLength : new int[] {16, 24, 32}) {
            cipher("AES/ECB/PKCS5Padding", keyLength, null, plain);
            cipher("AES/GCM/NoPadding", keyLength, new GCMParameterSpec(128, bytes(keyLength - 4)), plain);
            for (String mode : List.of("CBC/PKCS5Padding", "CTR/NoPadding", "CFB/NoPadding")) {
                cipher("AES/" + mode, keyLength, new IvParameterSpec(bytes(16)), plain);
            }
        }
        if (plain.length < 200) {
            cipher("DESede/ECB/PKCS5Padding", 24, null, plain);
            cipher("DESede/CBC/PKCS5Padding", 24, new IvParameterSpec(bytes(8)), plain);
            cipher("DESede/CTR/NoPadding", 24, new IvParameterSpec(bytes(8)), plain);
        }
        for (int counter : new int[] {0, -1, -11}) cipher("ChaCha20", 32, new ChaCha20ParameterSpec(bytes(12), counter), plain);
        cipher("ChaCha20-Poly1305", 32, new IvParameterSpec(bytes(12)), plain);
    }

    static void products(int length) {
        BigInteger x = new BigInteger(1, bytes(length)), y = new BigInteger(1, bytes(1 + random.nextInt(length)));
        BigInteger modulus = new BigInteger(1, bytes(length)).setBit(0);
        note("multiply", x.multiply(y).hashCode());
        note("square", x.multiply(x).hashCode() + y.pow(3).hashCode());
        note("modPow", x.modPow(new BigInteger(1, bytes(4)), modulus).hashCode());
    }

    public static void main(String[] args) throws Exception {
        for (int length : LENGTHS) {
            sums(bytes(length));
            ciphers(bytes(length));
        }
        for (int length = 1; length < 700; length += 1 + length / 16) products(length);
        results.forEach((operation, result) -> System.out.println(operation + " " + result));
    }
}
