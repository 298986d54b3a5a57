//! Moves keep a stack's contents and its frame chain.

use weft_continuations::{FrameLink, Pattern, ROOMY_BYTES, SLACK, Stack, StackPool, Top};

/// Pushes a frame of `words` words, each holding `mark`.
fn push(stack: &mut Stack, pool: &mut StackPool, words: usize, mark: u64) {
    stack.grow(pool, size_of::<FrameLink>() + words * 8).unwrap();
    // SAFETY: `grow` made room for the link and the words.
    unsafe {
        let fp = stack.sp().sub(2);
        fp.cast::<FrameLink>().write(FrameLink { caller: stack.fp(), return_address: mark as *const u8 });
        std::slice::from_raw_parts_mut(fp.sub(words), words).fill(mark);
        stack.set_top(Top { sp: fp.sub(words), fp });
    }
}

fn pop(stack: &mut Stack) {
    // SAFETY: the stack has a frame, made by `push`.
    unsafe { stack.set_top(Top { sp: stack.fp().add(2), fp: (*stack.fp().cast::<FrameLink>()).caller }) };
}

fn check(stack: &Stack, frames: &[(usize, u64)]) {
    let Top { mut sp, mut fp } = stack.top();
    for &(words, mark) in frames.iter().rev() {
        assert_eq!(fp, sp.wrapping_add(words));
        // SAFETY: the frame lies where `push` put it, relative to the stack pointer.
        let (link, body) = unsafe { (*fp.cast::<FrameLink>(), std::slice::from_raw_parts(sp, words)) };
        assert_eq!(link.return_address as u64, mark);
        assert!(body.iter().all(|&word| word == mark));
        (sp, fp) = (fp.wrapping_add(2), link.caller);
    }
    assert!(fp.is_null());
    assert_eq!(sp, stack.base());
}

#[test]
fn random_moves_keep_every_frame() {
    let mut random = fastrand::Rng::with_seed(1);
    let mut pools = [StackPool::new(), StackPool::new()];
    let mut stacks: Vec<(Stack, Vec<(usize, u64)>)> = (0..20).map(|_| Default::default()).collect();
    for _ in 0..30_000 {
        let pool = &mut pools[random.usize(..2)];
        let (stack, frames) = &mut stacks[random.usize(..20)];
        match random.u32(..100) {
            0..45 => {
                let largest = if random.u32(..50) == 0 { 6000 } else { 12 };
                let frame = (2 * random.usize(..largest), random.u64(..));
                push(stack, pool, frame.0, frame.1);
                frames.push(frame);
            }
            45..75 if frames.pop().is_some() => pop(stack),
            45..82 => stack.pack(pool).unwrap(),
            82..89 => stack.shrink(pool).unwrap(),
            89..99 => stack.move_and_poison(pool).unwrap(),
            _ => {
                stack.release(pool);
                frames.clear();
            }
        }
        check(stack, frames);
    }
}

#[test]
fn a_stack_starts_roomy_packs_tightly_and_unpacks() {
    let (mut stack, mut pool) = (Stack::EMPTY, StackPool::new());
    assert!(size_of::<Stack>() <= 24);
    push(&mut stack, &mut pool, 22, 7);
    assert_eq!(stack.size(), ROOMY_BYTES);
    stack.pack(&mut pool).unwrap();
    assert_eq!(stack.size(), 192);
    stack.grow(&mut pool, 0).unwrap();
    assert!(stack.limit() <= stack.sp().addr() && stack.limit() == stack.lowest().addr() + SLACK);
    check(&stack, &[(22, 7)]);
}

#[test]
fn a_folded_stack_keeps_its_references_at_hand_and_unfolds_whole() {
    let (mut random, mut pool) = (fastrand::Rng::with_seed(2), StackPool::new());
    for depth in 1..60 {
        let [mut model, mut stack] = [Stack::EMPTY; 2];
        let mut frames = Vec::new();
        for index in 0..depth {
            let words = 2 * random.usize(1..30);
            frames.push((words, if random.u8(..4) == 0 { random.u64(..) } else { index }));
            push(&mut model, &mut pool, words, index);
            push(&mut stack, &mut pool, words, frames[index as usize].1);
        }
        let pattern = Pattern::new(&model, &[model.sp()], &mut pool).unwrap();
        let unlike: usize = (0..).zip(&frames).filter(|(index, it)| it.1 != *index).map(|(_, it)| it.0 + 1).sum();
        // SAFETY: the two stacks have frames of the same sizes, and the pattern outlasts the folding.
        unsafe { stack.fold(&mut pool, &pattern) }.unwrap();
        assert!(!stack.has_room(0) && stack.size() <= 9 * (unlike + 4 + model.used() / 512));
        stack.move_and_poison(&mut pool).unwrap();
        // SAFETY: the words lie in the stack's block.
        assert_eq!(unsafe { &*stack.folded().unwrap().1 }, [frames[frames.len() - 1].1]);
        stack.grow(&mut pool, 100).unwrap();
        assert!(stack.has_room(100) && stack.folded().is_none());
        check(&stack, &frames);
    }
}

#[test]
fn shrinking_leaves_a_margin() {
    let (mut stack, mut pool) = (Stack::EMPTY, StackPool::new());
    stack.grow(&mut pool, 1 << 20).unwrap();
    stack.shrink(&mut pool).unwrap();
    let base = stack.base();
    assert_eq!(stack.size(), 2 * ROOMY_BYTES);
    stack.shrink(&mut pool).unwrap();
    assert_eq!(stack.base(), base);
}

#[test]
fn an_impossible_size_is_an_error_that_leaves_the_stack_alone() {
    let (mut stack, mut pool) = (Stack::EMPTY, StackPool::new());
    push(&mut stack, &mut pool, 4, 9);
    assert_eq!(stack.grow(&mut pool, 1 << 40).unwrap_err().kind(), std::io::ErrorKind::OutOfMemory);
    check(&stack, &[(4, 9)]);
}
