//! A [`ThreadSummary`] as text, for `/threads` and for SIGQUIT.

use std::fmt::{self, Display, Formatter, Write};

use crate::threads::{Awaiting, Blocker, Group, Identity, Member, ThreadSummary};

/// A program's text, which cannot start a line of its own, close a quotation or steer a terminal.
pub(crate) struct Inert<'a>(pub &'a str);

impl Display for Inert<'_> {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        self.0.chars().try_for_each(|character| match character {
            '\'' => f.write_char(character),
            _ => character.escape_debug().fmt(f),
        })
    }
}

struct Threads(u64);

impl Display for Threads {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        write!(f, "{} thread{}", self.0, if self.0 == 1 { "" } else { "s" })
    }
}

impl Display for Identity {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        write!(f, "#{} \"{}\"{}", self.id, Inert(&self.name), if self.is_virtual { " virtual" } else { "" })
    }
}

impl Display for Blocker {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let (waits, owned) = match self.awaiting {
            Awaiting::Entry => ("waits to lock", "held"),
            Awaiting::Notification => ("waits on", "held"),
            Awaiting::Unpark => ("is parked on", "held"),
            Awaiting::Initialization => ("waits for the class", "being initialised"),
        };
        write!(f, "{waits} <{}>", Inert(&self.object))?;
        self.owner.iter().try_for_each(|owner| write!(f, ", {owned} by {owner}"))
    }
}

impl Display for Member {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        self.identity.fmt(f)?;
        self.blocker.iter().try_for_each(|blocker| write!(f, " {blocker}"))
    }
}

/// The members and the stack.
impl Display for Group {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        self.members.iter().try_for_each(|member| writeln!(f, "  {member}"))?;
        if self.count > self.members.len() as u64 {
            writeln!(f, "  and {} more", self.count - self.members.len() as u64)?;
        }
        let Some(stack) = &self.stack else {
            return writeln!(f, "    (stack missing: an OS thread did not stop within a second)");
        };
        stack.iter().try_for_each(|frame| {
            writeln!(f, "    at {}{}", Inert(&frame.text), if frame.holds_monitor { " <- took a monitor" } else { "" })
        })
    }
}

impl Display for ThreadSummary {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let total = self.groups.iter().map(|group| group.count).sum::<u64>() + self.ungrouped;
        let deadlocked: usize = self.deadlocks.iter().map(Vec::len).sum();
        writeln!(f, "weft thread dump: {}, {deadlocked} deadlocked", Threads(total))?;
        if self.is_cut_short {
            writeln!(f, "Threads are missing: the VM was in a pause that did not end within a second.")?;
        }
        for deadlock in &self.deadlocks {
            writeln!(f, "\nDeadlock of {}:", Threads(deadlock.len() as u64))?;
            deadlock.iter().try_for_each(|thread| thread.fmt(f))?;
        }
        for group @ Group { activity, .. } in &self.groups {
            let pinned = if activity.is_pinned() { ", pinned" } else { "" };
            write!(f, "\n{} {} ({}{pinned}):\n", Threads(group.count), activity.state.label(), activity.describe())?;
            group.fmt(f)?;
        }
        if self.ungrouped > 0 {
            writeln!(f, "\n{} with other stacks: /threads?format=json has them all.", Threads(self.ungrouped))?;
        }
        Ok(())
    }
}
