//! The specialization report. It reads the profiles that both tiers already keep, while every thread runs on, and
//! holds nothing but text.

use std::cmp::Reverse;

use weft_classfile::{Bci, Instruction, InvokeKind};
use weft_runtime::class::dotted;
use weft_runtime::class::unloading::Hold;
use weft_runtime::execution::sites::TypeProfile;
use weft_runtime::metrics::specializations::{Method, Report, Site, Types};

use crate::history::{self, SiteHistory};
use crate::world::MethodId;

pub fn specializations() -> Report {
    let hold = Hold::take();
    let methods = hold.classes().into_iter().flat_map(|class| class.methods());
    let methods = methods.map(|method| method.original().unwrap_or(method)).filter(|method| method.has_sites());
    Report(methods.map(|method| describe(MethodId(method))).filter(|method| !method.sites.is_empty()).collect())
}

fn describe(method: MethodId) -> Method {
    let mut histories = history::of_sites(method);
    let instructions = method.code().instructions().filter_map(|(bci, decoded)| Some((bci, decoded.ok()?)));
    let sites = instructions.filter_map(|(bci, instruction)| {
        let SiteHistory { treatment, failures } = histories.remove(&bci).unwrap_or_default();
        let types = types_at(method, bci, instruction);
        (types.is_some() || !failures.is_empty()).then(|| Site {
            bci,
            line: method.code().line_number(bci),
            instruction: spell(method, instruction),
            types,
            treatment: treatment.map(history::Treatment::label),
            deoptimizations: failures.iter().map(|&(reason, count)| (reason.label(), count)).collect(),
        })
    });
    Method {
        class: method.class.to_string(),
        name: method.name.to_string(),
        descriptor: method.descriptor.to_string(),
        is_compiled: method.compiled_entry().is_some(),
        sites: sites.collect(),
    }
}

/// `None` if the instruction has no profile of types, and will get none as far as is known.
fn types_at(method: MethodId, bci: Bci, instruction: Instruction) -> Option<Types> {
    match instruction {
        Instruction::CheckCast(_) | Instruction::InstanceOf(_) => {}
        Instruction::Invoke(InvokeKind::Virtual | InvokeKind::Interface, _) => {
            match method.resolved_call(bci, instruction) {
                Some(callee) if callee.dispatches => {}
                Some(_) => return None,
                None => return Some(Types::default()),
            }
        }
        _ => return None,
    }
    // SAFETY: it is a cast, or a call that dispatches.
    Some(unsafe { method.sites().type_profile(bci) }.map(read).unwrap_or_default())
}

fn read(profile: &TypeProfile) -> Types {
    let mut classes: Vec<_> = profile.classes().map(|(class, count)| (class.to_string(), u64::from(count))).collect();
    classes.sort_by_key(|row| Reverse(row.1));
    Types { classes, others: profile.others().into(), nulls: profile.nulls().into() }
}

fn spell(method: MethodId, instruction: Instruction) -> String {
    let rom = method.class.rom().expect("a class with bytecode comes from a file");
    let class = |index| rom.class_name(index).map(|name| dotted(name.bytes())).unwrap_or_default();
    let member = |index| {
        rom.member_ref(index).map(|it| format!("{}.{}", dotted(it.class_name.bytes()), it.name)).unwrap_or_default()
    };
    match instruction {
        Instruction::Invoke(_, index) => format!("call {}", member(index)),
        Instruction::InvokeDynamic(_) => "dynamic call".into(),
        Instruction::CheckCast(index) => format!("cast to {}", class(index)),
        Instruction::InstanceOf(index) => format!("instanceof {}", class(index)),
        Instruction::New(index) => format!("new {}", class(index)),
        Instruction::GetField(index) | Instruction::GetStatic(index) => format!("read {}", member(index)),
        Instruction::PutField(index) | Instruction::PutStatic(index) => format!("write {}", member(index)),
        Instruction::ArrayLoad(_) | Instruction::ArrayStore(_) | Instruction::ArrayLength => "array access".into(),
        Instruction::If { .. } | Instruction::IfCompare { .. } | Instruction::Switch(_) => "branch".into(),
        _ => "instruction".into(),
    }
}
