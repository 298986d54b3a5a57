//! AES and its modes, and GCM's hash.
//!
//! Each call expands the key anew, which takes the processor about as long as a few blocks do, and leaves no key
//! outside the JDK's objects. A mode's method runs the JDK's own code for any other cipher.

use aes::cipher::{BlockCipherDecrypt, BlockCipherEncrypt, KeyInit};
use aes::{Aes128Dec, Aes128Enc, Aes192Dec, Aes192Enc, Aes256Dec, Aes256Enc, Block};
use ghash::GHash;
use ghash::universal_hash::UniversalHash;
use weft_runtime::object::{bytes, bytes_mut, elements, elements_mut, has_run};
use weft_runtime::{Context, Ref, Slot, Step, known_class, known_field, leaf, native};

use super::{run, run_mut};
use crate::table::{Table, table};

/// The body of a mode's method, which takes an input array, a start, a length, an output array and a start.
macro_rules! mode {
    ($direction:ident, $work:expr) => {
        native!(|cx: &mut Context, this: Ref, from: Ref, from_start: i32, count: i32, to: Ref, to_start: i32| {
            let cipher = known_field!(Ref, "com/sun/crypto/provider/FeedbackCipher", "embeddedCipher").get(this);
            let job = Job { from, from_start, to, to_start, count };
            job.run(cx, cipher, Direction::$direction, |cipher| $work(this, job, cipher))
        })
    };
}

macro_rules! one_block {
    ($direction:ident) => {
        native!(|cx: &mut Context, this: Ref, from: Ref, from_start: i32, to: Ref, to_start: i32| {
            let job = Job { from, from_start, to, to_start, count: BLOCK as i32 };
            job.run(cx, this, Direction::$direction, |cipher| job.transform(|blocks, _| cipher(blocks)))
        })
    };
}

pub const TABLE: Table = table! {
    "com/sun/crypto/provider/AESCrypt" {
        "implEncryptBlock" => one_block!(Encrypt),
        "implDecryptBlock" => one_block!(Decrypt),
    }
    "com/sun/crypto/provider/ElectronicCodeBook" {
        "implECBEncrypt" => mode!(Encrypt, code_book),
        "implECBDecrypt" => mode!(Decrypt, code_book),
    }
    "com/sun/crypto/provider/CipherBlockChaining" {
        "implEncrypt" => mode!(Encrypt, chain),
        "implDecrypt" => mode!(Decrypt, unchain),
    }
    "com/sun/crypto/provider/CounterMode" {
        "implCrypt" => mode!(Encrypt, count_up),
    }
    "com/sun/crypto/provider/GHASH" {
        "processBlocks" => leaf!(hash_blocks),
    }
};

const AES: &str = "com/sun/crypto/provider/AESCrypt";
const BLOCK: usize = 16;
/// A multiple of what each of the library's back ends works on at once.
const BATCH_BLOCKS: usize = 64;

/// Encrypts or decrypts blocks in place.
type Cipher<'a> = &'a dyn Fn(&mut [Block]);

enum Direction {
    Encrypt,
    Decrypt,
}

/// A run of bytes, and where its transform goes. That may be the same place.
#[derive(Clone, Copy)]
struct Job {
    from: Ref,
    from_start: i32,
    to: Ref,
    to_start: i32,
    count: i32,
}

impl Job {
    fn run(self, cx: &mut Context, cipher: Ref, direction: Direction, work: impl FnOnce(Cipher)) -> Step {
        let is_aes = known_class!(AES).is_instance(cipher);
        let key = if is_aes { known_field!(Ref, AES, "lastKey").get(cipher) } else { Ref::NULL };
        let is_within = |array: Ref, start| !array.is_null() && has_run(array, start, self.count);
        if key.is_null() || !is_within(self.from, self.from_start) || !is_within(self.to, self.to_start) {
            return cx.run_original();
        }
        let key = bytes(&key);
        macro_rules! keyed {
            ($cipher:ident, $apply:ident) => {{
                let cipher = $cipher::new_from_slice(key).expect("the JDK has checked the key's length");
                work(&|blocks| cipher.$apply(blocks))
            }};
        }
        match (direction, key.len()) {
            (Direction::Encrypt, 16) => keyed!(Aes128Enc, encrypt_blocks),
            (Direction::Encrypt, 24) => keyed!(Aes192Enc, encrypt_blocks),
            (Direction::Encrypt, _) => keyed!(Aes256Enc, encrypt_blocks),
            (Direction::Decrypt, 16) => keyed!(Aes128Dec, decrypt_blocks),
            (Direction::Decrypt, 24) => keyed!(Aes192Dec, decrypt_blocks),
            (Direction::Decrypt, _) => keyed!(Aes256Dec, decrypt_blocks),
        }
        Step::Return(Slot::of(self.count))
    }

    /// The first bytes, and the rest.
    fn split(self, count: i32) -> (Self, Self) {
        let (from_start, to_start) = (self.from_start + count, self.to_start + count);
        (Self { count, ..self }, Self { from_start, to_start, count: self.count - count, ..self })
    }

    /// Has each batch changed in place, with as many blocks of scratch space. The last block may be incomplete.
    fn transform(mut self, mut change: impl FnMut(&mut [Block], &mut [Block])) {
        let [mut blocks, mut scratch] = [[Block::default(); BATCH_BLOCKS]; 2];
        while self.count > 0 {
            let mut batch;
            (batch, self) = self.split(self.count.min((BATCH_BLOCKS * BLOCK) as i32));
            let (length, used) = (batch.count as usize, (batch.count as usize).div_ceil(BLOCK));
            let input = run(bytes(&batch.from), batch.from_start, batch.count);
            Block::slice_as_flattened_mut(&mut blocks)[..length].copy_from_slice(input);
            change(&mut blocks[..used], &mut scratch[..used]);
            let output = run_mut(bytes_mut(&mut batch.to), batch.to_start, batch.count);
            output.copy_from_slice(&Block::slice_as_flattened(&blocks)[..length]);
        }
    }
}

fn xor(target: &mut [u8], mask: &[u8]) {
    target.iter_mut().zip(mask).for_each(|(byte, mask)| *byte ^= mask);
}

/// A mode's `byte[]` of one block.
fn block_in(array: &mut Ref) -> &mut Block {
    bytes_mut(array).try_into().expect("the array holds one block")
}

fn code_book(_: Ref, job: Job, cipher: Cipher) {
    job.transform(|blocks, _| cipher(blocks));
}

fn previous_block(mode: Ref) -> Ref {
    known_field!(Ref, "com/sun/crypto/provider/CipherBlockChaining", "r").get(mode)
}

fn chain(mode: Ref, job: Job, cipher: Cipher) {
    let mut previous = *block_in(&mut previous_block(mode));
    job.transform(|blocks, _| {
        for block in blocks {
            xor(block, &previous);
            cipher(std::slice::from_mut(block));
            previous = *block;
        }
    });
    *block_in(&mut previous_block(mode)) = previous;
}

fn unchain(mode: Ref, job: Job, cipher: Cipher) {
    let mut previous = *block_in(&mut previous_block(mode));
    job.transform(|blocks, encrypted| {
        encrypted.copy_from_slice(blocks);
        cipher(blocks);
        for (block, &next) in blocks.iter_mut().zip(&*encrypted) {
            xor(block, &std::mem::replace(&mut previous, next));
        }
    });
    *block_in(&mut previous_block(mode)) = previous;
}

fn count_up(mode: Ref, job: Job, cipher: Cipher) {
    const MODE: &str = "com/sun/crypto/provider/CounterMode";
    let used_field = known_field!(i32, MODE, "used");
    let mut counter = known_field!(Ref, MODE, "counter").get(mode);
    let mut latest = known_field!(Ref, MODE, "encryptedCounter").get(mode);
    let (counter, latest) = (block_in(&mut counter), block_in(&mut latest));

    let used = used_field.get(mode).clamp(0, BLOCK as i32);
    let (head, rest) = job.split(job.count.min(BLOCK as i32 - used));
    if head.count > 0 {
        head.transform(|blocks, _| xor(&mut blocks[0], &latest[used as usize..]));
    }
    let mut next = u128::from_be_bytes(counter.0);
    rest.transform(|blocks, stream| {
        for block in stream.iter_mut() {
            (block.0, next) = (next.to_be_bytes(), next.wrapping_add(1));
        }
        cipher(stream);
        xor(Block::slice_as_flattened_mut(blocks), Block::slice_as_flattened(stream));
        *latest = stream[stream.len() - 1];
    });
    counter.0 = next.to_be_bytes();
    used_field.set(mode, if rest.count > 0 { (rest.count - 1) % BLOCK as i32 + 1 } else { used + head.count });
}

fn hash_blocks(_: &mut Context, array: Ref, start: i32, count: i32, mut state: Ref, subkey: Ref) {
    let block_of =
        |words: &[i64]| Block::from((i128::from(words[0]) << 64 | i128::from(words[1] as u64)).to_be_bytes());
    let blocks = Block::slice_as_chunks(run(bytes(&array), start, count.saturating_mul(BLOCK as i32))).0;
    let Some((&(mut first), rest)) = blocks.split_first() else { return };
    // The library starts from zero, and the state is only ever added to the next block.
    xor(&mut first, &block_of(elements(&state)));
    let mut hash = GHash::new(&block_of(elements(&subkey)));
    hash.update(&[first]);
    hash.update(rest);
    let sum = i128::from_be_bytes(hash.finalize().0);
    elements_mut(&mut state).copy_from_slice(&[(sum >> 64) as i64, sum as i64]);
}
