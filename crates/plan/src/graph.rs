//! A plan as a graph: its waves, its cycles, and its validation. Linear, with no recursion.

use std::collections::{HashMap, HashSet};

use ralph_model::{Edge, Node, Plan, text};

use crate::paths;

/// For each node, those that it waits for.
pub(crate) struct Graph(pub Vec<Vec<usize>>);

impl Graph {
    /// The plan's tasks, and after them its joins. An edge that leads nowhere is left out.
    pub fn of(plan: &Plan) -> Self {
        let tasks: HashMap<_, _> = plan.tasks.iter().map(|task| &task.id).zip(0..).collect();
        let node = |edge: &Edge| match &edge.on {
            Node::Task(id) => tasks.get(id).copied(),
            Node::Join(join) => (*join < plan.joins.len()).then(|| plan.tasks.len() + join),
            _ => None,
        };
        Self(edge_lists(plan).map(|edges| edges.iter().filter_map(node).collect()).collect())
    }

    /// The nodes in topological order. Those in or behind a cycle are missing.
    pub fn sorted(&self) -> Vec<usize> {
        let mut followers = vec![Vec::new(); self.0.len()];
        for (node, before) in self.0.iter().enumerate() {
            before.iter().for_each(|&earlier| followers[earlier].push(node));
        }
        let mut waiting: Vec<usize> = self.0.iter().map(Vec::len).collect();
        let mut sorted: Vec<usize> = (0..waiting.len()).filter(|&n| waiting[n] == 0).collect();
        let mut next = 0;
        while let Some(&node) = sorted.get(next) {
            next += 1;
            for &follower in &followers[node] {
                waiting[follower] -= 1;
                if waiting[follower] == 0 {
                    sorted.push(follower);
                }
            }
        }
        sorted
    }

    /// Cycles that share no node. In each, a node waits for the next, and the last for the first.
    pub fn cycles(&self) -> Vec<Vec<usize>> {
        let mut stuck = vec![true; self.0.len()];
        self.sorted().into_iter().for_each(|node| stuck[node] = false);
        let mut visited = vec![false; self.0.len()];
        let mut cycles = Vec::new();
        for start in (0..self.0.len()).filter(|&node| stuck[node]) {
            let (mut path, mut node) = (Vec::new(), start);
            while !std::mem::replace(&mut visited[node], true) {
                path.push(node);
                node = self.0[node].iter().copied().find(|&next| stuck[next]).unwrap_or(node);
            }
            if let Some(first) = path.iter().position(|&earlier| earlier == node) {
                cycles.push(path.split_off(first));
            }
        }
        cycles
    }
}

fn edge_lists(plan: &Plan) -> impl Iterator<Item = &Vec<Edge>> {
    plan.tasks.iter().map(|task| &task.after).chain(plan.joins.iter().map(|join| &join.after))
}

/// For each task, the length of the longest chain of tasks before it.
pub fn waves(plan: &Plan) -> Vec<usize> {
    let graph = Graph::of(plan);
    let mut waves = vec![0; graph.0.len()];
    for node in graph.sorted() {
        let after = |&earlier: &usize| waves[earlier] + usize::from(earlier < plan.tasks.len());
        waves[node] = graph.0[node].iter().map(after).max().unwrap_or(0);
    }
    waves.truncate(plan.tasks.len());
    waves
}

pub(crate) fn describe_cycle(plan: &Plan, cycle: &[usize]) -> String {
    let tasks = cycle.iter().filter_map(|&node| plan.tasks.get(node));
    match tasks.map(|task| format!("`{}`", task.id)).collect::<Vec<_>>().as_slice() {
        [] => "a cycle: some joins wait for each other".to_owned(),
        [only] => format!("a cycle: {only} waits for itself"),
        several => format!("a cycle: {} wait for each other", text::list(several)),
    }
}

/// Checks a plan that was built in code as a file's would be checked.
pub fn validate(plan: &Plan) -> Result<(), String> {
    if plan.tasks.is_empty() {
        return Err("the plan has no tasks".to_owned());
    }
    let mut ids = HashSet::new();
    for task in &plan.tasks {
        if task.id.is_empty() {
            return Err(format!("the task `{}` has no id", task.title));
        }
        if !ids.insert(&task.id) {
            return Err(format!("duplicate id `{}`", task.id));
        }
        let inputs = task.inputs.iter().map(|input| &input.path);
        let files = task.accept_files.iter().chain(&task.outputs).chain(inputs);
        let globs = task.protect.iter().map(|glob| paths::check_glob(glob));
        if let Some(error) = files.map(|it| paths::check(it)).chain(globs).find_map(Result::err) {
            return Err(format!("task `{}`: {}", task.id, error.message));
        }
    }
    let different_from = plan.tasks.iter().flat_map(|task| &task.routing.different_from);
    let edges = edge_lists(plan).flatten().map(|edge| edge.on.clone());
    for node in edges.chain(different_from.cloned().map(Node::Task)) {
        match node {
            Node::Task(id) if !ids.contains(&id) => return Err(format!("unknown task `{id}`")),
            Node::Join(join) if join >= plan.joins.len() => {
                return Err(format!("unknown join {join}"));
            }
            _ => {}
        }
    }
    Graph::of(plan).cycles().first().map_or(Ok(()), |cycle| Err(describe_cycle(plan, cycle)))
}
