//! Copies a graph through the emitter. On the way it drops what is not needed, turns the fields of replaced objects
//! into variables, and sends a constant that only decides a branch straight to its outcome.

use cranelift_codegen::entity::SecondaryMap;
use rustc_hash::FxHashMap;
use weft_classfile::Kind;

use super::Usage;
use super::escape::Replaced;
use crate::emit::{Edge, Emitter, Path, Writes};
use crate::graph::{Binary, BlockId, Facts, Graph, Inputs, Loop, Op, State, StateId, Value, find_loops};

pub fn copy(old: &Graph, usage: &Usage, replaced: &Replaced, emitter: &mut Emitter) {
    let mut copier = Copier {
        old,
        usage,
        replaced,
        emitter,
        aliases: redundant_phis(old),
        values: SecondaryMap::new(),
        states: SecondaryMap::new(),
        variables: vec![None; replaced.variable_count],
        edges: FxHashMap::default(),
        headers: FxHashMap::default(),
    };
    let mut loops = find_loops(old).into_iter().peekable();
    for block in old.blocks.keys() {
        let body = loops.next_if(|found| found.header == block);
        if block == Graph::ENTRY || copier.enter(block, body) {
            copier.copy_block(block);
            copier.emitter.constants.allow_pause();
        }
    }
}

/// The phis that only ever hold one other value, with that value.
fn redundant_phis(graph: &Graph) -> FxHashMap<Value, Value> {
    let mut aliases = FxHashMap::default();
    loop {
        let known = aliases.len();
        for &phi in graph.blocks.values().rev().flat_map(|block| &block.phis) {
            let mut others =
                graph[phi].inputs.iter().map(|&input| resolve(&aliases, input)).filter(|&input| input != phi);
            if !aliases.contains_key(&phi)
                && let Some(only) = others.next()
                && others.all(|other| other == only)
            {
                aliases.insert(phi, only);
            }
        }
        if aliases.len() == known {
            return aliases;
        }
    }
}

fn resolve(aliases: &FxHashMap<Value, Value>, mut value: Value) -> Value {
    while let Some(&alias) = aliases.get(&value) {
        value = alias;
    }
    value
}

struct Copier<'a> {
    old: &'a Graph,
    usage: &'a Usage,
    replaced: &'a Replaced,
    emitter: &'a mut Emitter,
    aliases: FxHashMap<Value, Value>,
    values: SecondaryMap<Value, Option<Value>>,
    states: SecondaryMap<StateId, Option<StateId>>,
    /// The fields of replaced objects, on the current path.
    variables: Vec<Option<Value>>,
    /// What waits at each old block. An edge holds the variables, and then the inputs of the block's phis.
    edges: FxHashMap<BlockId, Vec<Edge>>,
    /// For an old loop header: the new one, and which of an edge's values its phis take.
    headers: FxHashMap<BlockId, (BlockId, Vec<usize>)>,
}

impl Copier<'_> {
    fn keeps_phi(&self, phi: Value) -> bool {
        self.usage.count(phi) > 0 && !self.aliases.contains_key(&phi)
    }

    fn map(&mut self, value: Value) -> Value {
        let value = if self.old[value].op == Op::Phi { resolve(&self.aliases, value) } else { value };
        match self.old[value].op {
            Op::Constant(bits) => self.emitter.constant(self.old[value].kind, bits),
            Op::Object(object) => self.emitter.known(object),
            _ => self.values[value].expect("a definition is copied before its uses"),
        }
    }

    /// No store lies between the nodes that share a state, so one snapshot of replaced objects serves them all.
    fn map_state(&mut self, id: StateId) -> StateId {
        if let Some(mapped) = self.states[id] {
            return mapped;
        }
        let state = &self.old.states[id];
        let mut snapshots = FxHashMap::default();
        let values = state.values.iter().map(|&value| self.snapshot(value, &mut snapshots)).collect();
        let state = State { frame: state.frame.clone(), values, is_throwing: state.is_throwing };
        *self.states[id].insert(self.emitter.graph.states.push(state))
    }

    fn snapshot(&mut self, value: Value, snapshots: &mut FxHashMap<Value, Value>) -> Value {
        if let Some(&taken) = snapshots.get(&value) {
            return taken;
        }
        let node = &self.old[value];
        let (layout, fields) = match (&node.op, self.replaced.get(value)) {
            (Op::Virtual(layout), _) => {
                (layout, node.inputs.iter().map(|&field| self.snapshot(field, snapshots)).collect())
            }
            (_, Some((layout, variables))) => (layout, self.variables[variables].iter().flatten().copied().collect()),
            _ => return self.map(value),
        };
        *snapshots.entry(value).or_insert(self.emitter.floating(Op::Virtual(layout.clone()), fields))
    }

    /// Merges what waits at a block. False if nothing reaches it.
    fn enter(&mut self, block: BlockId, body: Option<Loop>) -> bool {
        let Some(edges) = self.edges.remove(&block) else { return false };
        let mut values = self.emitter.merge(edges);
        if let Some(body) = body {
            self.open_loop(&body, &mut values);
        }
        for (&phi, value) in self.old[block].phis.iter().zip(values.drain(self.replaced.variable_count..)) {
            self.values[phi] = value;
        }
        self.variables = values;
        true
    }

    fn open_loop(&mut self, body: &Loop, values: &mut [Option<Value>]) {
        let (old, count) = (self.old, self.replaced.variable_count);
        let mut changing: Vec<usize> = (count..values.len()).collect();
        let remaining = body.nodes(old).map(|value| &old[value]).filter(|node| {
            let variable = self.replaced.variable(old, node);
            changing.extend(variable.filter(|_| node.op.has_effect()));
            variable.is_none()
        });
        let ops: Vec<&Op> = remaining.map(|node| &node.op).collect();
        changing.sort_unstable();
        changing.dedup();
        changing.retain(|&index| values[index].is_some());

        let before = old[old[body.header].predecessors[0]].frequency;
        let trips = old[body.header].frequency / before.max(f32::MIN_POSITIVE);
        let Some(header) = self.emitter.open_loop(trips, &Writes::of(ops.into_iter())) else { return };
        for &index in &changing {
            values[index] = values[index].map(|initial| {
                let facts = match index.checked_sub(count) {
                    Some(phi) => self.loop_facts(old[body.header].phis[phi], self.emitter.facts(initial)),
                    None => Facts::NONE,
                };
                self.emitter.loop_phi(header, initial, facts)
            });
        }
        self.headers.insert(body.header, (header, changing));
    }

    /// What holds of a loop's variable on every trip. A counter that cannot wrap never falls below where it started.
    fn loop_facts(&self, phi: Value, initial: Facts) -> Facts {
        let old = self.old;
        old[phi].inputs[1..].iter().fold(initial, |facts, &next| {
            let node = &old[next];
            let step = (node.op == Op::Binary(Binary::Add) && node.inputs[0] == phi).then(|| old.bits(node.inputs[1]));
            // A sum has a range only if it was shown not to wrap.
            facts.or(match step.flatten() {
                Some(1..) if node.facts != Facts::NONE => Facts::range(initial.min, node.facts.max),
                Some(..=0) if node.facts != Facts::NONE => Facts::range(node.facts.min, initial.max),
                _ => node.facts,
            })
        })
    }

    fn copy_block(&mut self, block: BlockId) {
        let old = self.old;
        for &value in &old[block].nodes {
            if !self.emitter.is_reachable() {
                return;
            }
            if value == old[block].terminator() {
                self.copy_terminator(block, value);
            } else if self.usage.is_needed(old, value) && !self.replace(value) {
                self.values[value] = Some(self.copy_node(value));
            }
        }
    }

    fn copy_node(&mut self, value: Value) -> Value {
        let node = &self.old[value];
        let inputs: Inputs = node.inputs.iter().map(|&input| self.map(input)).collect();
        match node.state.map(|state| self.map_state(state)) {
            Some(state) => self.emitter.emit_with_state(node.op.clone(), node.kind, &inputs, state),
            // A pure node's facts came from tests that it may since have moved above.
            None if node.op.is_pure() => self.emitter.emit(node.op.clone(), node.kind, &inputs),
            None => self.emitter.emit_with(node.op.clone(), node.kind, &inputs, node.facts),
        }
    }

    /// Does to the variables what a node does to a replaced object. False if it is about none.
    fn replace(&mut self, value: Value) -> bool {
        let node = &self.old[value];
        if let Some((layout, variables)) = self.replaced.get(value) {
            for (variable, &(_, kind)) in variables.zip(&layout.fields) {
                self.variables[variable] = Some(self.emitter.constant(kind.on_stack(), 0));
            }
            return true;
        }
        match self.replaced.variable(self.old, node) {
            Some(variable) if matches!(node.op, Op::MonitorEnter(_) | Op::MonitorExit(_)) => {
                self.count_lock(value, variable)
            }
            Some(variable) if node.kind == Kind::Void => {
                self.variables[variable] = Some(self.map(node.inputs[node.inputs.len() - 1]));
            }
            Some(variable) => self.values[value] = self.variables[variable],
            None => return node.op == Op::Publish && self.replaced.get(node.inputs[0]).is_some(),
        }
        true
    }

    /// No other thread can see a replaced object, so its monitor is only a count of entries.
    fn count_lock(&mut self, value: Value, variable: usize) {
        let (node, Some(entries)) = (&self.old[value], self.variables[variable]) else { return };
        let mut step = 1;
        if let (Op::MonitorExit(trap), Some(state)) = (&node.op, node.state) {
            let state = self.map_state(state);
            self.emitter.emit_with_state(Op::Guard(true, trap.clone()), Kind::Void, &[entries], state);
            step = -1;
        }
        let step = self.emitter.int(step);
        self.variables[variable] = Some(self.emitter.binary(Binary::Add, entries, step));
    }

    fn copy_terminator(&mut self, block: BlockId, value: Value) {
        let (node, successors) = (&self.old[value], &self.old[block].successors);
        let total = successors.iter().map(|&next| self.old[next].frequency).sum::<f32>().max(f32::MIN_POSITIVE);
        let shares: Vec<f32> = successors.iter().map(|&next| self.old[next].frequency / total).collect();
        let inputs: Inputs = node.inputs.iter().map(|&input| self.map(input)).collect();
        let paths = match &node.op {
            Op::Goto => vec![self.emitter.suspend()],
            Op::Branch => self.emitter.branch(inputs[0], shares[0]).into(),
            Op::Switch(cases) => self.emitter.switch(inputs[0], cases.clone(), &shares),
            Op::Catch => self.emitter.catch().into(),
            Op::Deoptimize(_) => {
                self.copy_node(value);
                return;
            }
            op => return self.emitter.leave(op.clone(), &inputs),
        };
        for (&target, path) in successors.iter().zip(paths) {
            if let Some(path) = path {
                self.follow(block, target, path);
            }
        }
    }

    fn follow(&mut self, source: BlockId, mut target: BlockId, path: Path) {
        let old = self.old;
        let mut values = self.variables.clone();
        for (phi, input) in old.phi_inputs(source, target) {
            values.push(self.keeps_phi(phi).then(|| self.map(input)));
        }
        if target <= source {
            let (header, changing) = &self.headers[&target];
            let inputs: Inputs = changing.iter().filter_map(|&index| values[index]).collect();
            self.emitter.resume(Some(path));
            return self.emitter.close_loop(*header, &inputs);
        }
        if let Some(outcome) = self.known_outcome(target, &values[self.replaced.variable_count..]) {
            values.truncate(self.replaced.variable_count);
            target = outcome;
        }
        self.edges.entry(target).or_default().push(Edge { path, values });
    }

    /// Where a block leads that does nothing but branch on its one phi, if that gets a constant.
    fn known_outcome(&self, target: BlockId, inputs: &[Option<Value>]) -> Option<BlockId> {
        let (old, block) = (self.old, &self.old[target]);
        let mut phis = block.phis.iter().zip(inputs).filter_map(|(&phi, &input)| Some((phi, input?)));
        let ((phi, input), None) = (phis.next()?, phis.next()) else { return None };
        let branch = &old[block.terminator()];
        let only_branches = branch.op == Op::Branch
            && branch.inputs[0] == phi
            && self.usage.count(phi) == 1
            && block.predecessors.iter().all(|&source| source < target)
            && block.nodes.iter().filter(|&&value| self.usage.is_needed(old, value)).count() == 1;
        let bits = self.emitter.graph.bits(input).filter(|_| only_branches)?;
        Some(block.successors[usize::from(bits == 0)])
    }
}
