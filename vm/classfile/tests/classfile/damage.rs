//! Damaged class files get an error, never a panic. `WEFT_DAMAGE_ROUNDS` makes the test longer.

use weft_classfile::{ParseOptions, ReferenceMaps, RomClass, describe_null_pointer};

use crate::assembler::{OLD, try_finally};
use crate::jdk::{bytes_of, verify_on_jdk};

#[test]
fn what_verifies_can_be_mapped() {
    let rounds = std::env::var("WEFT_DAMAGE_ROUNDS").map_or(20_000, |rounds| rounds.parse().unwrap());
    let names =
        ["java/util/StringJoiner", "java/io/PushbackReader", "java/util/Map$Entry", "jdk/net/UnixDomainPrincipal"];
    let mut originals = Vec::from(names.map(|name| bytes_of(name).to_vec()));
    originals.push(try_finally().bytes());

    let mut random = fastrand::Rng::with_seed(1);
    let (mut malformed, mut rejected, mut accepted) = (0, 0, 0);
    for round in 0..rounds {
        let mut bytes = originals[round % originals.len()].clone();
        if random.u8(..4) == 0 {
            bytes[7] = OLD as u8;
        }
        for _ in 0..random.u8(1..4) {
            let index = random.usize(..bytes.len());
            bytes[index] =
                if random.bool() { random.u8(..) } else { bytes[index].wrapping_add_signed(random.i8(-2..3)) };
        }
        let trusted = random.u8(..4) == 0;
        let Ok(class) = RomClass::parse(bytes, ParseOptions { trusted, ..ParseOptions::default() }) else {
            malformed += 1;
            continue;
        };
        let verifies = verify_on_jdk(&class).is_ok();
        *(if verifies { &mut accepted } else { &mut rejected }) += 1;
        for method in class.methods().iter().filter(|method| method.code().is_some()) {
            let maps = ReferenceMaps::compute(&class, method);
            assert!(!verifies || trusted || maps.is_ok(), "round {round}: {:?}", maps.err());
            describe_null_pointer(&class, method, random.u32(..40));
        }
    }
    assert!(malformed > rounds / 20 && rejected > rounds / 20 && accepted > rounds / 20);
}
