//! The questions that need other classes.

use rustc_hash::FxHashMap;

use super::types::{Type, array_of};
use super::{Failure, Hierarchy, Outcome};
use crate::{AccessFlags, MemberRef, RomClass, RomField, RomMethod, Symbol, symbol};

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) enum Question {
    IsSubclass(Symbol, Symbol),
    CommonSuperclass(Symbol, Symbol),
    IsProtected { holder: Symbol, name: Symbol, descriptor: Symbol },
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Answer {
    Truth(bool),
    Class(Symbol),
}

pub(crate) type Fact = (Question, Answer);

pub(super) struct Subtyping<'a, H: Hierarchy> {
    pub(super) class: &'a RomClass,
    /// The name of the class's own type. For a hidden class, it is one that no class file can spell.
    pub(super) own_name: Symbol,
    hierarchy: &'a mut H,
    loaded: FxHashMap<Symbol, H::Class>,
    answers: FxHashMap<Question, Answer>,
    /// The same, in the order in which they were asked for.
    pub(super) facts: Vec<Fact>,
}

pub(super) fn object() -> Symbol {
    symbol!("java/lang/Object")
}

impl<'a, H: Hierarchy> Subtyping<'a, H> {
    pub(super) fn new(class: &'a RomClass, hierarchy: &'a mut H) -> Self {
        let own_name = if hierarchy.is_hidden() { symbol!("<this.hidden.class>") } else { class.name() };
        let loaded = FxHashMap::from_iter([(own_name, hierarchy.current())]);
        Subtyping { class, own_name, hierarchy, loaded, answers: FxHashMap::default(), facts: Vec::new() }
    }

    /// The type that a `Class` constant names.
    pub(super) fn class_name(&self, index: u16) -> Option<Symbol> {
        if index == self.class.this_class_index() { Some(self.own_name) } else { self.class.class_name(index) }
    }

    fn load(&mut self, name: Symbol) -> Result<H::Class, H::Error> {
        if let Some(&class) = self.loaded.get(&name) {
            return Ok(class);
        }
        let class = self.hierarchy.load(name)?;
        self.loaded.insert(name, class);
        Ok(class)
    }

    /// A class, and then each of its superclasses.
    fn lineage(&self, class: H::Class) -> impl Iterator<Item = H::Class> {
        std::iter::successors(Some(class), |&class| self.hierarchy.superclass(class))
    }

    pub(super) fn is_assignable(&mut self, from: Type, to: Type) -> Outcome<bool, H> {
        match (from, to) {
            _ if from == to => Ok(true),
            (_, Type::Top) | (Type::Null, Type::Named(_)) => Ok(true),
            (Type::Named(from), Type::Named(to)) => self.is_subtype(from, to),
            _ => Ok(false),
        }
    }

    /// Any class passes for any interface: `invokeinterface` and `aastore` check at run time.
    fn is_subtype(&mut self, from: Symbol, to: Symbol) -> Outcome<bool, H> {
        if to == object() {
            return Ok(true);
        }
        match (Type::Named(from).component(), Type::Named(to).component()) {
            (Some(from), Some(to)) if from.class_name().is_some() && to.class_name().is_some() => {
                self.is_assignable(Type::of(from, self.class), Type::of(to, self.class))
            }
            (_, Some(_)) => Ok(false),
            (Some(_), None) => Ok(to == "java/lang/Cloneable" || to == "java/io/Serializable"),
            (None, None) => self.holds(Question::IsSubclass(from, to)),
        }
    }

    /// The nearest type that is no interface and that both types are assignable to.
    pub(super) fn common_supertype(&mut self, first: Symbol, second: Symbol) -> Outcome<Symbol, H> {
        if first == object() || second == object() {
            return Ok(object());
        }
        let class = self.class;
        let component = |name| Some(Type::of(Type::Named(name).component()?, class));
        match (component(first), component(second)) {
            (Some(Type::Named(first)), Some(Type::Named(second))) => {
                self.common_supertype(first, second).map(|it| array_of(it, class))
            }
            (None, None) => match self.ask(Question::CommonSuperclass(first, second)).map_err(Failure::Load)? {
                Answer::Class(name) => Ok(name),
                Answer::Truth(_) => unreachable!("the question asks for a class"),
            },
            _ => Ok(object()),
        }
    }

    /// Whether a member, looked up from the superclass named `holder`, is protected and in another run-time package.
    /// It may then be used only on instances of this class (JVMS 4.10.1.8).
    pub(super) fn is_protected(&mut self, holder: Symbol, member: MemberRef) -> Outcome<bool, H> {
        self.holds(Question::IsProtected { holder, name: member.name, descriptor: member.descriptor })
    }

    fn holds(&mut self, question: Question) -> Outcome<bool, H> {
        Ok(self.ask(question).map_err(Failure::Load)? == Answer::Truth(true))
    }

    /// Whether each fact still holds. It stops at the first that does not.
    pub(super) fn confirm(&mut self, facts: &[Fact]) -> Result<bool, H::Error> {
        for &(question, answer) in facts {
            if self.answer(question)? != answer {
                return Ok(false);
            }
        }
        Ok(true)
    }

    fn ask(&mut self, question: Question) -> Result<Answer, H::Error> {
        if let Some(&answer) = self.answers.get(&question) {
            return Ok(answer);
        }
        let answer = self.answer(question)?;
        self.answers.insert(question, answer);
        self.facts.push((question, answer));
        Ok(answer)
    }

    /// The only way in which the verifier learns of other classes.
    fn answer(&mut self, question: Question) -> Result<Answer, H::Error> {
        Ok(match question {
            Question::IsSubclass(from, to) => Answer::Truth(self.is_subclass(from, to)?),
            Question::CommonSuperclass(first, second) => Answer::Class(self.common_superclass(first, second)?),
            Question::IsProtected { holder, name, descriptor } => {
                Answer::Truth(self.finds_protected(holder, name, descriptor))
            }
        })
    }

    fn is_subclass(&mut self, from: Symbol, to: Symbol) -> Result<bool, H::Error> {
        let to = self.load(to)?;
        if self.hierarchy.rom(to).is_interface() {
            return Ok(true);
        }
        let from = self.load(from)?;
        Ok(self.lineage(from).any(|class| class == to))
    }

    fn common_superclass(&mut self, first: Symbol, second: Symbol) -> Result<Symbol, H::Error> {
        let (first_class, second_class) = (self.load(first)?, self.load(second)?);
        let is_common = |&class: &H::Class| self.lineage(second_class).any(|other| other == class);
        let common = self.lineage(first_class).find(is_common);
        Ok(match common {
            Some(common) if common == first_class => first,
            Some(common) if common == second_class => second,
            Some(common) => {
                // The name must mean the same to this class's loader, or it would be another type.
                let name = self.hierarchy.rom(common).name();
                if self.load(name)? == common { name } else { object() }
            }
            None => object(),
        })
    }

    fn finds_protected(&self, holder: Symbol, name: Symbol, descriptor: Symbol) -> bool {
        let rom = |class| self.hierarchy.rom(class);
        let flags_in = |class: &RomClass| match descriptor.bytes().starts_with(b"(") {
            true => class.find_method(name, descriptor).map(RomMethod::flags),
            false => class.find_field(name, descriptor).map(RomField::flags),
        };
        let superclasses = self.lineage(self.hierarchy.current()).skip(1);
        let mut candidates = superclasses.skip_while(|&class| rom(class).name() != holder);
        candidates.find_map(|class| Some((class, flags_in(rom(class))?))).is_some_and(|(class, flags)| {
            let same_package =
                self.hierarchy.shares_loader(class) && rom(class).name().package() == self.class.name().package();
            flags.contains(AccessFlags::PROTECTED) && !same_package
        })
    }
}
