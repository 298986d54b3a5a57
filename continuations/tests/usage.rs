//! The process-wide counts. They have a test binary to themselves, so no other test disturbs them.

use weft_continuations::{ROOMY_BYTES, Stack, StackPool, Usage};

#[test]
fn counts_follow_stacks_from_one_thread_to_another() {
    let mut pool = StackPool::new();
    let mut stacks: Vec<Stack> = (0..1000).map(|_| Stack::EMPTY).collect();
    stacks.iter_mut().for_each(|stack| stack.grow(&mut pool, 0).unwrap());
    assert!(StackPool::usage().roomy_blocks >= 1000 - 32);
    stacks[..400].iter_mut().for_each(|stack| stack.pack(&mut pool).unwrap());
    pool.publish();
    assert_eq!(StackPool::usage(), Usage { bytes: 600 * ROOMY_BYTES + 400 * 16, roomy_blocks: 600 });

    let releaser = std::thread::spawn(move || {
        let mut pool = StackPool::new();
        stacks.iter_mut().for_each(|stack| stack.release(&mut pool));
    });
    releaser.join().unwrap();
    assert_eq!(StackPool::usage(), Usage { bytes: 0, roomy_blocks: 0 });
}
