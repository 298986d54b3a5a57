// The Vector API, which search engines ask for in their start scripts.
// java: --add-modules jdk.incubator.vector
// javac: --add-modules jdk.incubator.vector
import jdk.incubator.vector.*;

public class Vectors {
    public static void main(String[] arguments) {
        int[] numbers = java.util.stream.IntStream.range(0, 1001).toArray();
        for (var species : java.util.List.of(IntVector.SPECIES_PREFERRED, IntVector.SPECIES_256)) {
            IntVector sum = IntVector.zero(species);
            for (int index = 0; index < numbers.length; index += species.length()) {
                IntVector some = IntVector.fromArray(species, numbers, index, species.indexInRange(index, numbers.length));
                sum = sum.add(some.mul(some));
            }
            System.out.println(sum.reduceLanes(VectorOperators.ADD));
        }
        System.out.println(DoubleVector.broadcast(DoubleVector.SPECIES_128, 0).lanewise(VectorOperators.COS));
    }
}
