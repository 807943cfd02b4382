//! A plan laid out as a graph: waves from top to bottom, and in each the tasks side by side.

use std::collections::HashMap;
use std::ops::RangeInclusive;

use ralph_model::Node;

use crate::PlanView;

/// A cell of the grid. The lanes between cells are free for lines.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Cell {
    /// The row: the length of the longest chain of tasks before it.
    pub wave: usize,
    /// The column.
    pub slot: usize,
}

/// Where a line begins or ends.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum End {
    /// At the task with this index.
    Task(usize),
    /// At a bar, just above this cell.
    Bar(Cell),
}

/// A line from what is waited for to what waits.
#[derive(Clone, Debug, PartialEq)]
pub struct Link {
    /// What is waited for.
    pub from: End,
    /// What waits.
    pub to: End,
    /// Whether it only orders the tasks, so that a failure does not block the later one.
    pub soft: bool,
}

/// The boundary between two groups. It saves a line from each task of one to each of the other.
#[derive(Clone, Debug, PartialEq)]
pub struct Bar {
    /// The wave that it lies above.
    pub wave: usize,
    /// The columns that it spans.
    pub slots: RangeInclusive<usize>,
}

/// Where everything in a plan is drawn.
#[derive(Clone, Debug, Default)]
pub struct Graph {
    /// The cell of each task.
    pub cells: Vec<Cell>,
    /// The lines.
    pub links: Vec<Link>,
    /// The bars.
    pub bars: Vec<Bar>,
    /// How many rows it has.
    pub waves: usize,
    /// How many columns it has.
    pub slots: usize,
}

/// For each task and then each join: the nodes that it waits for, and whether each edge is soft.
type Parents = Vec<Vec<(usize, bool)>>;

impl Graph {
    /// Lays `plan` out.
    pub fn of(plan: &PlanView) -> Self {
        let (tasks, parents) = (plan.tasks.len(), parents(plan));
        let (order, waves) = waves(&parents, tasks);
        let mut cells = cells(&parents, tasks, order, &waves);

        let (mut links, mut spans) = (Vec::new(), vec![None; plan.joins.len()]);
        let mut end = |node: usize, slot: usize| {
            let Some(join) = node.checked_sub(tasks) else { return End::Task(node) };
            let (first, last) = spans[join].unwrap_or((slot, slot));
            spans[join] = Some((slot.min(first), slot.max(last)));
            End::Bar(Cell { wave: waves[node], slot })
        };
        for (child, parents) in parents.iter().enumerate() {
            for &(parent, soft) in parents {
                // A line meets a bar straight above or below its task.
                let slot = cells[if child < tasks { child } else { parent }].slot;
                links.push(Link { from: end(parent, slot), to: end(child, slot), soft });
            }
        }
        let bar = |(span, &wave): (Option<(usize, usize)>, &usize)| {
            span.map(|(first, last)| Bar { wave, slots: first..=last })
        };
        let bars = spans.into_iter().zip(&waves[tasks..]).filter_map(bar).collect();
        cells.truncate(tasks);
        let count = |of: fn(&Cell) -> usize| cells.iter().map(of).max().map_or(0, |last| last + 1);
        Self { waves: count(|it| it.wave), slots: count(|it| it.slot), cells, links, bars }
    }
}

/// A join that nothing waits for has no parents here, and so is not drawn.
fn parents(plan: &PlanView) -> Parents {
    let tasks = plan.tasks.len();
    let numbers: HashMap<_, _> = plan.tasks.iter().map(|task| &task.id).zip(0..).collect();
    let number = |node: &Node| match node {
        Node::Task(id) => numbers.get(id).copied(),
        Node::Join(index) => (*index < plan.joins.len()).then(|| tasks + index),
        _ => None,
    };
    let edges = plan.tasks.iter().map(|it| &it.after).chain(plan.joins.iter().map(|it| &it.after));
    let mut parents: Parents = edges
        .map(|edges| edges.iter().filter_map(|it| Some((number(&it.on)?, it.soft))).collect())
        .collect();
    let mut is_awaited = vec![false; parents.len()];
    for node in (0..tasks).chain((tasks..parents.len()).rev()) {
        if node >= tasks && !is_awaited[node] {
            parents[node].clear();
        }
        parents[node].iter().for_each(|&(parent, _)| is_awaited[parent] = true);
    }
    parents
}

/// The nodes in topological order, and the wave of each.
fn waves(parents: &Parents, tasks: usize) -> (Vec<usize>, Vec<usize>) {
    let mut children = vec![Vec::new(); parents.len()];
    for (child, parents) in parents.iter().enumerate() {
        parents.iter().for_each(|&(parent, _)| children[parent].push(child));
    }
    let mut waiting: Vec<usize> = parents.iter().map(Vec::len).collect();
    let mut order: Vec<usize> = (0..parents.len()).filter(|&node| waiting[node] == 0).collect();
    let (mut waves, mut next) = (vec![0; parents.len()], 0);
    while let Some(&node) = order.get(next) {
        for &child in &children[node] {
            waves[child] = usize::max(waves[child], waves[node] + usize::from(node < tasks));
            waiting[child] -= 1;
            order.extend((waiting[child] == 0).then_some(child));
        }
        next += 1;
    }
    (order, waves)
}

/// Puts each node under the middle of its parents, as far as its neighbours allow.
fn cells(parents: &Parents, tasks: usize, mut order: Vec<usize>, waves: &[usize]) -> Vec<Cell> {
    order.sort_by_key(|&node| waves[node]);
    let rows = || order.chunk_by(|&a, &b| waves[a] == waves[b]);
    let widths = rows().map(|row| row.iter().filter(|&&node| node < tasks).count());
    let widest = widths.max().unwrap_or(0);

    let mut cells: Vec<Cell> = waves.iter().map(|&wave| Cell { wave, slot: 0 }).collect();
    for row in rows() {
        let mut preferred = Vec::new();
        for &node in row {
            let sum: usize = parents[node].iter().map(|&(parent, _)| cells[parent].slot).sum();
            cells[node].slot = sum / parents[node].len().max(1);
            preferred.extend((node < tasks).then_some((cells[node].slot, node)));
        }
        preferred.sort_unstable();
        let (mut free, mut left) = (0, preferred.len());
        for siblings in preferred.chunk_by(|a, b| a.0 == b.0) {
            for &(slot, node) in siblings {
                let centred = slot.saturating_sub((siblings.len() - 1) / 2);
                cells[node].slot = centred.max(free).min(widest - left);
                (free, left) = (cells[node].slot + 1, left - 1);
            }
        }
    }
    cells
}

#[cfg(test)]
mod tests {
    use std::collections::HashSet;

    use ralph_model::{Edge, Join};

    use super::*;
    use crate::TaskView;

    fn on(number: usize) -> Edge {
        Edge::hard(Node::Task(format!("t{number}").into()))
    }

    fn plan(afters: impl IntoIterator<Item = Vec<Edge>>, joins: Vec<Join>) -> PlanView {
        let task = |(number, after)| TaskView {
            id: format!("t{number}").into(),
            after,
            ..TaskView::default()
        };
        let tasks = afters.into_iter().enumerate().map(task).collect();
        PlanView { tasks, joins, ..PlanView::default() }
    }

    fn places(graph: &Graph) -> Vec<(usize, usize)> {
        graph.cells.iter().map(|cell| (cell.wave, cell.slot)).collect()
    }

    #[test]
    fn a_task_stands_under_what_it_waits_for_even_if_that_comes_later_in_the_file() {
        let graph = Graph::of(&plan([vec![on(3)], vec![], vec![on(1)], vec![]], vec![]));
        assert_eq!(places(&graph), [(1, 1), (0, 0), (1, 0), (0, 1)]);
        assert_eq!(graph.links[0], Link { from: End::Task(3), to: End::Task(0), soft: false });
    }

    #[test]
    fn groups_meet_at_one_bar() {
        let joined = || vec![Edge::hard(Node::Join(0))];
        let joins = vec![Join::new(vec![on(0), on(1), on(2)]), Join::new(vec![on(3)])];
        let graph = Graph::of(&plan([vec![], vec![], vec![], joined()], joins));
        assert_eq!(places(&graph), [(0, 0), (0, 1), (0, 2), (1, 1)]);
        assert_eq!(graph.bars, [Bar { wave: 1, slots: 0..=2 }]);
        assert_eq!(graph.links.len(), 4);
    }

    #[test]
    fn ten_thousand_tasks_have_a_cell_each() {
        let chain = |number: usize| number.checked_sub(1).map(on).into_iter().collect();
        let tangle = |number: usize| (1..4).map(|it| on(number / (it + 1))).take(number).collect();
        for after in [chain as fn(usize) -> Vec<Edge>, tangle] {
            let graph = Graph::of(&plan((0..10_000).map(after), vec![]));
            assert_eq!(graph.cells.iter().collect::<HashSet<_>>().len(), 10_000);
        }
    }
}
