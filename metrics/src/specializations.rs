//! The types that each call and cast has seen, and what the compiler made of them, as plain data and as text.

use std::cmp::Reverse;
use std::fmt::{self, Display, Formatter};

use crate::thread_text::Inert;

/// How many classes a site has seen.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum State {
    Uninitialized,
    Monomorphic,
    Polymorphic,
    /// More than a profile has room for.
    Megamorphic,
}

impl State {
    pub const ALL: [Self; 4] = [Self::Uninitialized, Self::Monomorphic, Self::Polymorphic, Self::Megamorphic];

    pub fn label(self) -> &'static str {
        match self {
            Self::Uninitialized => "uninitialised",
            Self::Monomorphic => "monomorphic",
            Self::Polymorphic => "polymorphic",
            Self::Megamorphic => "megamorphic",
        }
    }
}

/// What the interpreter has seen at a call that dispatches, or at a cast.
#[derive(Clone, Debug, Default)]
pub struct Types {
    /// The commonest first.
    pub classes: Vec<(String, u64)>,
    /// How often it saw a class beyond those.
    pub others: u64,
    pub nulls: u64,
}

impl Types {
    pub fn state(&self) -> State {
        match self.classes.len() {
            _ if self.others > 0 => State::Megamorphic,
            0 => State::Uninitialized,
            1 => State::Monomorphic,
            _ => State::Polymorphic,
        }
    }

    pub fn executions(&self) -> u64 {
        self.classes.iter().map(|row| row.1).sum::<u64>() + self.others + self.nulls
    }
}

/// An instruction that has a profile of types, or at which compiled code has given way to the interpreter.
#[derive(Clone, Debug)]
pub struct Site {
    pub bci: u32,
    pub line: Option<u16>,
    /// Such as `call java.util.List.size`.
    pub instruction: String,
    pub types: Option<Types>,
    /// What the latest compilation made of it.
    pub treatment: Option<&'static str>,
    /// By reason.
    pub deoptimizations: Vec<(&'static str, u64)>,
}

impl Site {
    pub fn deoptimization_count(&self) -> u64 {
        self.deoptimizations.iter().map(|row| row.1).sum()
    }
}

/// Some sites in one state, summed.
#[derive(Clone, Copy, Debug)]
pub struct Total {
    pub state: State,
    pub sites: u64,
    pub executions: u64,
}

fn totals<'a>(sites: impl Iterator<Item = &'a Site>) -> [Total; 4] {
    let mut totals = State::ALL.map(|state| Total { state, sites: 0, executions: 0 });
    for types in sites.filter_map(|site| site.types.as_ref()) {
        let total = &mut totals[types.state() as usize];
        total.sites += 1;
        total.executions += types.executions();
    }
    totals
}

#[derive(Clone, Debug)]
pub struct Method {
    pub class: String,
    pub name: String,
    pub descriptor: String,
    pub is_compiled: bool,
    /// In the order of the bytecode.
    pub sites: Vec<Site>,
}

impl Method {
    pub fn totals(&self) -> [Total; 4] {
        totals(self.sites.iter())
    }

    /// At the sites that have seen more than one class.
    pub fn mixed_executions(&self) -> u64 {
        self.totals()[State::Polymorphic as usize..].iter().map(|total| total.executions).sum()
    }

    pub fn deoptimizations(&self) -> u64 {
        self.sites.iter().map(Site::deoptimization_count).sum()
    }
}

/// The methods that have run and have a site, in no order.
#[derive(Clone, Debug, Default)]
pub struct Report(pub Vec<Method>);

impl Report {
    /// How many methods each ranking shows, unless someone asks for another number.
    pub const USUAL_LIMIT: usize = 20;

    pub fn ranked(&self, limit: usize) -> Rankings<'_> {
        let mut by_types = Vec::from_iter(&self.0);
        let mut by_deoptimizations = Vec::from_iter(self.0.iter().filter(|method| method.deoptimizations() > 0));
        by_types.sort_by_cached_key(|method| Reverse((method.mixed_executions(), method.totals()[1].executions)));
        by_deoptimizations.sort_by_cached_key(|method| Reverse(method.deoptimizations()));
        by_types.truncate(limit);
        by_deoptimizations.truncate(limit);
        Rankings { totals: totals(self.0.iter().flat_map(|method| &method.sites)), by_types, by_deoptimizations }
    }
}

pub struct Rankings<'a> {
    /// Over all methods, shown or not.
    pub totals: [Total; 4],
    /// By [`Method::mixed_executions`], and then by monomorphic ones.
    pub by_types: Vec<&'a Method>,
    pub by_deoptimizations: Vec<&'a Method>,
}

/// A count, and its share of a whole.
struct Bar(u64, u64);

impl Display for Bar {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        const WIDTH: usize = 20;
        let length = (self.0 * WIDTH as u64).div_ceil(self.1.max(1));
        write!(f, "{:>12} {:WIDTH$}", self.0, "#".repeat(length as usize))
    }
}

impl Display for Site {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let line = self.line.map(|line| format!("line {line}, ")).unwrap_or_default();
        write!(f, "    {line}bytecode {}: {}", self.bci, Inert(&self.instruction))?;
        let state = self.types.as_ref().map(|types| types.state().label());
        state.into_iter().chain(self.treatment).try_for_each(|word| write!(f, ", {word}"))?;
        writeln!(f)?;
        if let Some(types) = &self.types {
            let classes = types.classes.iter().map(|(class, count)| (&**class, *count));
            let rest = [("other classes", types.others), ("null", types.nulls)].into_iter().filter(|row| row.1 > 0);
            for (name, count) in classes.chain(rest) {
                writeln!(f, "    {} {}", Bar(count, types.executions()), Inert(name))?;
            }
        }
        self.deoptimizations
            .iter()
            .try_for_each(|(reason, count)| writeln!(f, "    {count:>12} deoptimisations: {reason}"))
    }
}

fn write_ranking(
    f: &mut Formatter<'_>,
    methods: &[&Method],
    rank: fn(&Method) -> u64,
    shows: fn(&Site) -> bool,
) -> fmt::Result {
    for method in methods {
        let Method { class, name, descriptor, is_compiled, sites } = method;
        let (bar, tier) = (Bar(rank(method), rank(methods[0])), if *is_compiled { ", compiled" } else { "" });
        writeln!(f, "\n{bar} {}.{}{}{tier}", Inert(class), Inert(name), Inert(descriptor))?;
        sites.iter().filter(|site| shows(site)).try_for_each(|site| site.fmt(f))?;
    }
    Ok(())
}

impl Display for Rankings<'_> {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        writeln!(f, "Executions of calls and casts in the interpreter\n")?;
        let all = self.totals.iter().map(|total| total.executions).sum();
        for Total { state, sites, executions } in self.totals {
            writeln!(f, "{} at {sites} {} sites", Bar(executions, all), state.label())?;
        }
        writeln!(f, "\nMethods by executions at polymorphic and megamorphic sites")?;
        let has_run = |site: &Site| site.types.as_ref().is_some_and(|types| types.executions() > 0);
        write_ranking(f, &self.by_types, Method::mixed_executions, has_run)?;
        writeln!(f, "\nMethods by deoptimisations")?;
        write_ranking(f, &self.by_deoptimizations, Method::deoptimizations, |site| !site.deoptimizations.is_empty())
    }
}
