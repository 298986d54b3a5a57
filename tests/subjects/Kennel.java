import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Optional;

/** Says whether an archive is mapped, and shows classes that the tests alter. With a path, it copies a JDK class there. */
public class Kennel {
    public static void main(String[] args) throws Exception {
        boolean isMapped = Files.readString(Path.of("/proc/self/maps")).contains(".weft-archive");
        System.out.println((isMapped ? "warm " : "cold ") + Breeder.breed() + " " + Optional.empty());
        if (args.length > 0) {
            Files.copy(Optional.class.getResourceAsStream("Optional.class"), Path.of(args[0]));
            System.exit(0);
        }
    }
}

class Breeder {
    /** It verifies only while a dog is an animal. */
    static Animal breed() {
        return new Dog();
    }
}

class Animal {}

class Fungus {}

class Dog extends Animal {
    @Override
    public String toString() {
        return "woof";
    }
}
