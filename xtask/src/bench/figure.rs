//! What was measured in each round, and how it compares with its target.

use std::fmt;
use std::time::Instant;

use anyhow::Result;

/// One line of a row's result.
pub(super) struct Figure {
    label: String,
    unit: &'static str,
    rounds: Vec<f64>,
    target: Option<f64>,
}

impl Figure {
    pub(super) fn new(label: impl Into<String>, unit: &'static str, rounds: Vec<f64>) -> Self {
        Self { label: label.into(), unit, rounds, target: None }
    }

    /// The target is for the median.
    pub(super) fn at_most(self, target: f64) -> Self {
        Self { target: Some(target), ..self }
    }

    pub(super) fn is_missed(&self) -> bool {
        self.target.is_some_and(|target| median(&self.rounds) > target)
    }
}

impl fmt::Display for Figure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { label, unit, rounds, target } = self;
        let min = rounds.iter().copied().fold(f64::INFINITY, f64::min);
        let max = rounds.iter().copied().fold(0.0, f64::max);
        write!(f, "{label:<30}{:>8.2} {unit:<2} ({min:.2} to {max:.2})", median(rounds))?;
        let result = if self.is_missed() { "MISSED" } else { "met" };
        target.map_or(Ok(()), |target| write!(f, "  at most {target}: {result}"))
    }
}

/// Two times and their ratio, from a pair of seconds for each round. The ratio is taken within a
/// round, where both ran under the same load.
pub(super) fn compare(labels: [&str; 2], rounds: &[[f64; 2]], target: f64) -> Vec<Figure> {
    let is_brief = rounds.iter().flatten().any(|seconds| *seconds < 1.0);
    let (unit, scale) = if is_brief { ("ms", 1000.0) } else { ("s", 1.0) };
    let side = |side: usize| {
        Figure::new(labels[side], unit, rounds.iter().map(|pair| pair[side] * scale).collect())
    };
    let ratios = rounds.iter().map(|[ours, baseline]| ours / baseline).collect();
    vec![side(0), side(1), Figure::new("  ratio", "×", ratios).at_most(target)]
}

pub(super) fn median(values: &[f64]) -> f64 {
    let mut sorted = values.to_vec();
    sorted.sort_by(f64::total_cmp);
    sorted[(sorted.len() - 1) / 2].midpoint(sorted[sorted.len() / 2])
}

/// How long `work` takes.
pub(super) fn seconds<T>(work: impl FnOnce() -> Result<T>) -> Result<f64> {
    let start = Instant::now();
    work()?;
    Ok(start.elapsed().as_secs_f64())
}

/// The results of `count` calls.
pub(super) fn repeat<T>(count: usize, work: impl FnMut() -> Result<T>) -> Result<Vec<T>> {
    std::iter::repeat_with(work).take(count).collect()
}

#[cfg(test)]
mod tests {
    use super::{compare, median};

    #[test]
    fn a_target_is_judged_by_the_median_of_each_rounds_ratio() {
        let ratio = |target| {
            let rounds = [[3.0, 1.0], [4.0, 2.0], [5.0, 5.0]];
            compare(["ours", "baseline"], &rounds, target)[2].to_string()
        };
        assert!(ratio(2.0).ends_with("2.00 ×  (1.00 to 3.00)  at most 2: met"));
        assert!(ratio(1.9).ends_with("at most 1.9: MISSED"));
        assert_eq!(median(&[4.0, 1.0, 2.0, 9.0]), 3.0);
    }
}
