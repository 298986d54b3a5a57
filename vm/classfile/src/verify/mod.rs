//! The verifier (JVMS 4.9, 4.10).
//!
//! `transfer` and `members` say what each instruction needs and leaves. `checking` runs that once over the code
//! against the `StackMapTable`, and `inference` runs it to a fixed point for class files that have none.

mod checking;
mod inference;
mod members;
mod stack_map;
mod subtyping;
mod transfer;
mod types;

use self::subtyping::Subtyping;
pub(crate) use self::subtyping::{Answer, Fact, Question};
use self::transfer::Transfer;
use crate::archive::Source;
use crate::parse::java;
use crate::{CodeError, ControlFlow, RomClass, RomMethod, Symbol};

/// The loaded classes, as the class under verification sees them.
pub trait Hierarchy {
    type Class: Copy + PartialEq;
    type Error;

    /// The class under verification.
    fn current(&self) -> Self::Class;

    /// Whether that is a hidden class, which its own name does not mean.
    fn is_hidden(&self) -> bool;

    /// The class or interface that a name means to its loader. It is never asked for an array type.
    fn load(&mut self, name: Symbol) -> Result<Self::Class, Self::Error>;

    fn rom(&self, class: Self::Class) -> &RomClass;

    fn superclass(&self, class: Self::Class) -> Option<Self::Class>;

    /// Whether a class has the same defining loader as the class under verification.
    fn shares_loader(&self, class: Self::Class) -> bool;
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum VerifyError<E> {
    /// A `VerifyError`, with its message.
    #[error("{0}")]
    Rejected(String),
    /// A `ClassFormatError`: a table does not fit the code.
    #[error("{0}")]
    ClassFormat(String),
    /// The hierarchy could not load a class.
    #[error("{0}")]
    Load(E),
}

/// Why one method fails.
enum Failure<E> {
    Code(CodeError),
    StackMap(&'static str),
    /// A named local's range starts or ends inside an instruction.
    VariableRange(Symbol),
    Load(E),
}

impl<E> From<CodeError> for Failure<E> {
    fn from(error: CodeError) -> Self {
        Failure::Code(error)
    }
}

type Outcome<T, H> = Result<T, Failure<<H as Hierarchy>::Error>>;

/// Checks the code of every method. Classes are loaded only where an assignment between two names is in doubt.
pub fn verify<H: Hierarchy>(class: &RomClass, hierarchy: &mut H) -> Result<(), VerifyError<H::Error>> {
    let source = class.source.as_deref().filter(|_| !hierarchy.is_hidden());
    let mut subtyping = Subtyping::new(class, hierarchy);
    // With the same answers, the verifier would ask the same questions in the same order, and accept the class again.
    if let Some(facts) = source.and_then(Source::archived_facts)
        && subtyping.confirm(facts).map_err(VerifyError::Load)?
    {
        return Ok(());
    }
    all_methods(&mut subtyping)?;
    if let Some(source) = source {
        source.note_facts(subtyping.facts);
    }
    Ok(())
}

fn all_methods<H: Hierarchy>(subtyping: &mut Subtyping<'_, H>) -> Result<(), VerifyError<H::Error>> {
    let major = subtyping.class.version().major;
    if major >= java::V6 {
        match each_method(subtyping, checking::check) {
            Err(VerifyError::Rejected(_) | VerifyError::ClassFormat(_)) if major == java::V6 => {}
            outcome => return outcome,
        }
    }
    each_method(subtyping, inference::infer)
}

fn each_method<H: Hierarchy>(
    subtyping: &mut Subtyping<'_, H>,
    verify_method: fn(&mut Transfer<'_, '_, H>) -> Outcome<(), H>,
) -> Result<(), VerifyError<H::Error>> {
    let class = subtyping.class;
    for method in class.methods() {
        let Some(code) = method.code() else { continue };
        ControlFlow::new(code)
            .map_err(Failure::Code)
            .and_then(|flow| verify_method(&mut Transfer::new(subtyping, method, &flow)))
            .map_err(|failure| report(class, method, failure))?;
    }
    Ok(())
}

fn report<E>(class: &RomClass, method: &RomMethod, failure: Failure<E>) -> VerifyError<E> {
    let place = format!("{}.{}{}", class.name(), method.name(), method.descriptor());
    match failure {
        Failure::Code(CodeError { bci, reason }) => {
            let (headline, detail) = reason.split_once('\n').map_or((&*reason, String::new()), |(headline, detail)| {
                (headline, format!("  Reason:\n    {detail}\n"))
            });
            VerifyError::Rejected(format!("{headline}\nException Details:\n  Location:\n    {place} @{bci}\n{detail}"))
        }
        Failure::StackMap(reason) => {
            VerifyError::ClassFormat(format!("StackMapTable format error: {reason} in {place}"))
        }
        Failure::VariableRange(name) => {
            VerifyError::ClassFormat(format!("Illegal local variable table range for {name} in {place}"))
        }
        Failure::Load(error) => VerifyError::Load(error),
    }
}
