//! Methods that the verifier must reject, and odd ones that it must accept.

use weft_classfile::opcodes::*;
use weft_classfile::{Symbol, VerifyError, verify};

use crate::assembler::{CURRENT, OLD, PUBLIC, THIS, Test, try_finally};
use crate::jdk::{OnJdk, verify_on_jdk};

#[track_caller]
fn accepts(test: Test) {
    assert_eq!(verify_on_jdk(&test.parse().unwrap()), Ok(()));
}

#[track_caller]
fn rejects(test: Test, reason: &str) {
    let outcome = verify_on_jdk(&test.parse().unwrap());
    assert!(matches!(&outcome, Err(VerifyError::Rejected(why)) if why.contains(reason)), "{reason}: {outcome:?}");
}

#[track_caller]
fn both_reject(test: Test, reason: &str) {
    for major in [OLD, CURRENT] {
        rejects(test.clone().with(|test| test.major = major), reason);
    }
}

fn old(descriptor: &'static str, code: &[u8]) -> Test {
    Test::new(descriptor, code).with(|test| test.major = OLD)
}

#[test]
fn ill_typed_code_is_rejected() {
    let cases: [(&str, &[u8], &str); _] = [
        ("()V", &[POP, RETURN], "underflow"),
        ("()V", &[LCONST_0, LCONST_0, ICONST_0, RETURN], "overflow"),
        ("()V", &[NOP], "falls through code end"),
        ("()V", &[0xcb], "Bad instruction"),
        ("()V", &[SIPUSH, 0], "past the end"),
        ("()V", &[GOTO, 0, 1], "Illegal target"),
        ("()V", &[GOTO, 0xff, 0xff], "Illegal target"),
        ("()V", &[ILOAD, 4, RETURN], "Illegal local variable number"),
        ("()V", &[LCONST_0, LSTORE_3, RETURN], "Illegal local variable number"),
        ("()V", &[ILOAD_0, RETURN], "Bad local variable type"),
        ("(I)V", &[ALOAD_0, RETURN], "Bad local variable type"),
        ("([I)V", &[IINC, 0, 1, RETURN], "Bad local variable type"),
        ("(J)V", &[ICONST_0, ISTORE_1, LLOAD_0, RETURN], "Bad local variable type"),
        ("(IJ)V", &[LCONST_0, LSTORE_0, LLOAD_1, RETURN], "Bad local variable type"),
        ("()V", &[LCONST_0, POP, RETURN], "Bad type on operand stack"),
        ("()V", &[LCONST_0, ICONST_0, SWAP, RETURN], "Bad type on operand stack"),
        ("()V", &[LCONST_0, ICONST_0, DUP_X1, RETURN], "Bad type on operand stack"),
        ("()V", &[ICONST_0, ICONST_0, LNEG, RETURN], "Bad type on operand stack"),
        ("()V", &[ICONST_0, FCONST_0, IADD, RETURN], "Type float is not assignable to int"),
        ("([I)V", &[ALOAD_0, ICONST_0, AALOAD, RETURN], "an array of reference"),
        ("([B)V", &[ALOAD_0, ICONST_0, LCONST_0, LASTORE, RETURN], "an array of long"),
        ("(Ljava/lang/Object;)V", &[ALOAD_0, ARRAYLENGTH, RETURN], "an array"),
        ("(Ljava/lang/String;)V", &[ALOAD_0, ATHROW], "not assignable to 'java/lang/Throwable'"),
        ("()I", &[RETURN], "expects a return value"),
        ("()V", &[ICONST_0, IRETURN], "does not expect a return value"),
        ("()J", &[ICONST_0, IRETURN], "Bad return type"),
        ("(Ljava/lang/Number;)Ljava/lang/Long;", &[ALOAD_0, ARETURN], "Bad return type"),
        ("([I)[Ljava/lang/Object;", &[ALOAD_0, ARETURN], "Bad return type"),
        ("([Z)[B", &[ALOAD_0, ARETURN], "Bad return type"),
        ("([I)Ljava/lang/Runnable;", &[ALOAD_0, ARETURN], "Bad return type"),
        ("()Ljava/lang/Object;", &[NEW, 0, THIS, ARETURN], "Bad return type"),
        ("()V", &[LDC, 1, RETURN], "Illegal type at constant pool entry 1"),
        ("()V", &[LDC2_W, 0, THIS, RETURN], "Illegal type at constant pool entry 2"),
        ("()V", &[GETSTATIC, 0, THIS, RETURN], "Illegal type at constant pool entry 2"),
        ("()V", &[ICONST_0, NEWARRAY, 3, RETURN], "Illegal primitive array type"),
        ("()V", &[ICONST_0, MULTIANEWARRAY, 0, THIS, 1, RETURN], "Illegal dimension"),
    ];
    for (descriptor, code, reason) in cases {
        both_reject(Test::new(descriptor, code), reason);
    }
}

#[test]
fn lookupswitch_keys_must_ascend() {
    let switch = |keys: [i32; 2]| {
        let table = [27, 2, keys[0], 27, keys[1], 27].map(i32::to_be_bytes);
        old("(I)V", &[&[ILOAD_0, LOOKUPSWITCH, 0, 0], table.as_flattened(), &[RETURN]].concat())
    };
    accepts(switch([-1, 1]));
    rejects(switch([1, 1]), "Bad lookupswitch");
}

#[test]
fn declared_frames_must_be_there_and_fit() {
    let branch = Test::new("(I)V", &[ILOAD_0, IFEQ, 0, 3, RETURN]);
    let declaring = |frame: &[u8]| branch.clone().with(|test| test.frames.push(frame.into()));
    accepts(declaring(&[4]));
    rejects(branch.clone(), "Expecting a stackmap frame at branch target 4");
    rejects(declaring(&[2]), "bad offset");
    rejects(declaring(&[64 + 4, 1]), "stack sizes differ");
    rejects(declaring(&[252, 0, 4, 1]), "Type top is not assignable to integer");
    rejects(Test::new("()V", &[RETURN, RETURN]), "Expecting a stack map frame");
    for damaged in [&[200][..], &[249, 0, 4], &[64 + 4, 9], &[64 + 4, 8, 0, 0], &[4, 0], &[254, 0, 4, 4, 4, 4]] {
        let outcome = verify_on_jdk(&declaring(damaged).parse().unwrap());
        assert!(matches!(outcome, Err(VerifyError::ClassFormat(_))), "{damaged:?}");
    }
    // Only version 50 falls back on inference.
    accepts(branch.clone().with(|test| test.major = 50));
    rejects(branch.with(|test| test.major = 51), "Expecting a stackmap frame");
}

#[test]
fn a_named_local_starts_and_ends_between_instructions() {
    let naming =
        |length| Test::new("(I)V", &[BIPUSH, 0, RETURN]).with(|test| test.variable("LocalVariableTable", 0, length));
    accepts(naming(3));
    assert!(matches!(verify_on_jdk(&naming(1).parse().unwrap()), Err(VerifyError::ClassFormat(_))));
}

#[test]
fn a_handler_sees_every_state_of_the_locals() {
    let code = [FCONST_0, FSTORE_0, NOP, RETURN, ILOAD_0, RETURN];
    let covering = |end| {
        Test::new("(I)V", &code).with(|test| {
            let throwable = test.class("java/lang/Throwable");
            test.handlers.push([0, end, 4, 0]);
            test.frames.push(vec![64 + 4, 7, 0, throwable]);
        })
    };
    accepts(covering(2));
    both_reject(covering(3), "is not assignable to int");
    both_reject(
        covering(2).with(|test| test.handlers[0][3] = THIS.into()),
        "Catch type is not a subclass of Throwable",
    );
}

#[test]
fn objects_must_be_constructed_once_and_rightly() {
    let constructor = |class: &'static str, calls: usize| {
        Test::new("()V", &[]).with(|test| {
            (test.name, test.flags, test.superclass) = ("<init>", PUBLIC, "java/lang/Number");
            test.code = [ALOAD_0, INVOKESPECIAL, 0, test.member(class, "<init>", "()V")].repeat(calls);
            test.code.push(RETURN);
        })
    };
    accepts(constructor("java/lang/Number", 1));
    both_reject(constructor("java/lang/Number", 0), "Constructor must call super()");
    both_reject(constructor("java/lang/Number", 2), "an uninitialized object");
    both_reject(constructor("java/lang/Object", 1), "Bad <init> method call");

    let new = |opcode, class| {
        Test::new("()V", &[])
            .with(|test| test.code = vec![NEW, 0, THIS, opcode, 0, test.member(class, "<init>", "()V"), RETURN])
    };
    accepts(new(INVOKESPECIAL, "Test"));
    both_reject(new(INVOKESPECIAL, "java/lang/Object"), "Call to wrong <init> method");
    both_reject(new(INVOKEVIRTUAL, "Test"), "Illegal call to internal method");
}

#[test]
fn protected_members_need_an_instance_of_this_class() {
    let using = |descriptor, opcode, (class, name, member)| {
        Test::new(descriptor, &[]).with(|test| {
            test.superclass = "java/util/AbstractList";
            test.code = vec![ALOAD_0, opcode, 0, test.member(class, name, member), RETURN];
        })
    };
    let (clone, count) =
        (("java/lang/Object", "clone", "()Ljava/lang/Object;"), ("java/util/AbstractList", "modCount", "I"));
    accepts(using("(LTest;)V", INVOKEVIRTUAL, clone));
    accepts(using("([I)V", INVOKEVIRTUAL, clone));
    accepts(using("(LTest;)V", GETFIELD, count));
    both_reject(using("(Ljava/lang/String;)V", INVOKEVIRTUAL, clone), "Bad access to protected data");
    both_reject(using("(Ljava/util/ArrayList;)V", GETFIELD, count), "Bad access to protected data");
    both_reject(using("(LTest;)V", INVOKESPECIAL, ("java/lang/String", "length", "()I")), "Bad invokespecial");
}

#[test]
fn inference_joins_types() {
    let either = |descriptor| old(descriptor, &[ALOAD_0, DUP, IFNULL, 0, 5, POP, ALOAD_1, ARETURN]);
    accepts(either("(Ljava/lang/Long;Ljava/lang/Short;)Ljava/lang/Number;"));
    accepts(either("([Ljava/lang/Long;[Ljava/lang/Short;)[Ljava/lang/Number;"));
    rejects(either("(Ljava/lang/Long;Ljava/lang/Short;)Ljava/lang/Long;"), "'java/lang/Number' is not assignable");
    rejects(either("([I[J)[I"), "'java/lang/Object' is not assignable");
    rejects(old("()V", &[ICONST_0, GOTO, 0xff, 0xff]), "Inconsistent stack height");
}

#[test]
fn subroutines_are_for_old_classes() {
    accepts(try_finally());
    rejects(try_finally().with(|test| test.code[5] = ALOAD_2), "Bad local variable type");
    rejects(old("()V", &[JSR, 0, 3, RETURN]).with(|test| test.major = CURRENT), "Bad instruction");
    rejects(old("(I)V", &[RET, 0]), "no return address");
    rejects(old("()V", &[JSR, 0, 4, RETURN, ASTORE_0, ALOAD_0, RETURN]), "Bad local variable type");
    rejects(old("()V", &[JSR, 0, 5, RET, 0, ASTORE_0, RET, 0]), "no return address");
}

#[test]
fn classes_are_loaded_only_when_in_doubt() {
    let loaded_by = |descriptor| {
        let class = Test::new(descriptor, &[ALOAD_0, ARETURN]).parse().unwrap();
        let mut hierarchy = OnJdk::new(&class);
        (verify(&class, &mut hierarchy), hierarchy.loaded)
    };
    let [missing, runnable] = ["Missing", "java/lang/Runnable"].map(Symbol::new);
    assert_eq!(loaded_by("(LMissing;)LMissing;"), (Ok(()), vec![]));
    assert_eq!(loaded_by("(LMissing;)Ljava/lang/Object;"), (Ok(()), vec![]));
    assert_eq!(loaded_by("(LMissing;)Ljava/lang/Runnable;"), (Ok(()), vec![runnable]));
    assert_eq!(loaded_by("(Ljava/lang/Long;)LMissing;"), (Err(VerifyError::Load(missing)), vec![missing]));
}

#[test]
fn a_hidden_class_is_not_what_its_name_means() {
    let test = Test::new("(LTest;)V", &[])
        .with(|test| test.code = vec![ALOAD_0, GETFIELD, 0, test.member("Test", "x", "I"), RETURN]);
    accepts(test.clone());
    let class = test.parse().unwrap();
    let mut hierarchy = OnJdk::new(&class);
    hierarchy.is_hidden = true;
    assert_eq!(verify(&class, &mut hierarchy), Err(VerifyError::Load(Symbol::new("Test"))));
}
