//! Reference maps, and the analyses below them.

use weft_classfile::opcodes::*;
use weft_classfile::{CodeError, ControlFlow, Liveness, ReferenceMap, ReferenceMaps};

use crate::assembler::{Test, try_finally};

fn maps(test: Test) -> Result<ReferenceMaps, CodeError> {
    let class = test.parse().unwrap();
    ReferenceMaps::compute(&class, &class.methods()[0])
}

fn references(map: Option<ReferenceMap<'_>>) -> Vec<usize> {
    let mut slots = Vec::new();
    map.unwrap().for_each_reference(|slot| slots.push(slot));
    slots
}

#[test]
fn arguments_count_on_entry_and_then_only_while_live() {
    let maps =
        maps(Test::new("([IJ[I)V", &[NOP, LLOAD_1, ALOAD_3, DUP_X2, RETURN, RETURN]).with(|test| test.max_stack = 5));
    let maps = maps.unwrap();
    assert_eq!(references(maps.at(0)), [0, 3]);
    assert_eq!(references(maps.at(1)), [3]);
    assert_eq!(references(maps.at(4)), [4, 7]);
    assert_eq!(maps.at(4).unwrap().stack_depth(), 4);
    assert!(maps.at(5).is_none());
}

#[test]
fn a_dead_argument_does_not_come_back_when_a_loop_reaches_the_entry() {
    let maps = maps(Test::new("([I[I)V", &[ALOAD_1, POP, GOTO, 0xff, 0xfe])).unwrap();
    assert_eq!(references(maps.at(0)), [1]);
}

#[test]
fn a_handler_keeps_its_locals_alive() {
    let code = [NOP, ACONST_NULL, ASTORE_0, NOP, RETURN, ALOAD_0, RETURN];
    let maps = maps(Test::new("([I)V", &code).with(|test| test.handlers.push([0, 3, 5, 0]))).unwrap();
    assert_eq!(references(maps.at(2)), [0, 4]);
    assert_eq!(references(maps.at(3)), []);
    assert_eq!(references(maps.at(5)), [0, 4]);
}

#[test]
fn inside_a_subroutine_the_map_depends_on_the_caller() {
    let maps = maps(try_finally()).unwrap();
    let called_from = |address| move |slot| if slot == 3 { address } else { unreachable!() };
    assert!(maps.at(14).is_none());
    assert_eq!(references(maps.in_frame(14, called_from(5))), [1]);
    assert_eq!(references(maps.in_frame(14, called_from(11))), [2]);
    assert_eq!(references(maps.at(5)), [1]);
}

#[test]
fn subroutines_that_nest_without_end_are_refused() {
    // Each level calls the next twice, so the last has 2 to the 40th chains of callers.
    let mut code = vec![NOP, NOP, JSR, 0, 8, JSR, 0, 5, NOP, RETURN];
    code.extend((0..40).flat_map(|level| [ASTORE, level, JSR, 0, 8, JSR, 0, 5, RET, level]));
    code.extend([ASTORE, 40, RET, 40]);
    let error = maps(Test::new("()V", &code).with(|test| test.max_locals = 2000)).err().unwrap();
    assert!(error.reason.contains("too many"), "{error}");
}

#[test]
fn a_loop_is_cut_into_blocks() {
    let code = [ICONST_0, ISTORE_1, IINC, 1, 1, ILOAD_0, IFNE, 0xff, 0xfc, ILOAD_1, IRETURN];
    let class = Test::new("(I)I", &code).parse().unwrap();
    let flow = ControlFlow::new(class.methods()[0].code().unwrap()).unwrap();
    let liveness = Liveness::new(&flow).unwrap();
    let blocks = flow.block_ids().map(|id| {
        let successors = flow[id].successors.iter().map(|&successor| flow[successor].start).collect();
        (flow[id].start, successors, liveness.live_in(id).ones().collect())
    });
    assert_eq!(Vec::from_iter(blocks), [(0, vec![2], vec![0]), (2, vec![2, 9], vec![0, 1]), (9, vec![], vec![1])]);
}
