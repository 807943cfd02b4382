//! Tokens and money.

use std::ops::AddAssign;

use serde::{Deserialize, Serialize};

use crate::Price;

/// What one or more turns consumed, as far as their agents told.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(default)]
#[non_exhaustive]
pub struct Usage {
    /// Input tokens that were not read from a cache.
    pub input_tokens: u64,
    /// Input tokens that were read from a cache.
    pub cached_tokens: u64,
    /// Output tokens, reasoning included.
    pub output_tokens: u64,
    /// The cost in US dollars. An unknown cost is `None`, never 0.
    pub cost_usd: Option<f64>,
}

impl Usage {
    /// Usage with these counts. A cost that is negative or no number counts as unknown.
    pub fn new(input: u64, cached: u64, output: u64, cost_usd: Option<f64>) -> Self {
        // No turn costs a billion; leaving such figures out keeps every sum finite.
        let cost_usd = cost_usd.filter(|cost| (0.0..1e9).contains(cost));
        Self { input_tokens: input, cached_tokens: cached, output_tokens: output, cost_usd }
    }

    /// All tokens together.
    pub fn tokens(&self) -> u64 {
        self.input_tokens.saturating_add(self.cached_tokens).saturating_add(self.output_tokens)
    }

    /// The same tokens at `price`, if there are any.
    #[must_use]
    pub fn priced(self, price: &Price) -> Self {
        if self.tokens() == 0 {
            return self;
        }
        let millionths = self.input_tokens as f64 * price.input
            + self.cached_tokens as f64 * price.cached.unwrap_or(price.input)
            + self.output_tokens as f64 * price.output;
        Self::new(self.input_tokens, self.cached_tokens, self.output_tokens, Some(millionths / 1e6))
    }
}

impl AddAssign for Usage {
    fn add_assign(&mut self, more: Self) {
        self.input_tokens = self.input_tokens.saturating_add(more.input_tokens);
        self.cached_tokens = self.cached_tokens.saturating_add(more.cached_tokens);
        self.output_tokens = self.output_tokens.saturating_add(more.output_tokens);
        if let Some(cost) = more.cost_usd {
            *self.cost_usd.get_or_insert(0.0) += cost;
        }
    }
}

impl std::iter::Sum for Usage {
    fn sum<I: Iterator<Item = Self>>(all: I) -> Self {
        all.fold(Self::default(), |mut sum, usage| {
            sum += usage;
            sum
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_unknown_cost_stays_unknown_until_one_is_told() {
        let silent = Usage::new(1, 2, 3, None);
        assert_eq!([silent, silent].into_iter().sum::<Usage>().cost_usd, None);
        let told = Usage::new(0, 0, 0, Some(0.5));
        assert_eq!([silent, told].into_iter().sum::<Usage>(), Usage::new(1, 2, 3, Some(0.5)));
    }

    #[test]
    fn prices_are_per_million_tokens() {
        let price = Price { input: 2.0, cached: Some(0.5), output: 10.0 };
        let usage = Usage::new(1_000_000, 2_000_000, 100_000, None);
        assert_eq!(usage.priced(&price).cost_usd, Some(4.0));
    }
}
