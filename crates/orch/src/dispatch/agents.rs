//! Finding an agent for a turn, and accounting for the turn afterwards.

use jiff::{Timestamp, ZonedDateTime};
use ralph_model::{Category, PauseReason, ProviderRecord, ProviderState, Routing, Severity, Usage};

use super::Driver;
use super::run::Role;
use crate::decide::standing;
use crate::steps::turn::{Assignee, Served};

/// Why no turn can start. Of several, the least is what the plan goes by.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Hold {
    Turns,
    Budget,
    /// Waiting will help.
    Parked(PauseReason, String),
    /// Waiting will not.
    Dead(PauseReason, String),
}

impl Driver<'_> {
    /// The bindings that may ever take the task, in order of preference.
    pub(super) fn candidates(&self, index: usize) -> Vec<String> {
        let routing = &self.run.tasks[index].spec.routing;
        let names = if routing.providers.is_empty() {
            &self.run.record.setup.pool
        } else {
            &routing.providers
        };
        names.iter().map(|name| name.to_lowercase()).collect()
    }

    pub(super) fn hire_worker(&mut self, index: usize) -> Result<Assignee, Hold> {
        let spec = self.run.tasks[index].spec.clone();
        // A rival's provider is taken, and so is the only one that it could have.
        let claim = |rival: &usize| {
            let progress = &self.run.tasks[*rival].progress;
            let mut only = Some(self.candidates(*rival))
                .filter(|it| it.len() == 1 && !progress.state.is_cleared());
            progress
                .attempts
                .last()
                .and_then(|it| it.provider.clone())
                .or_else(|| only.as_mut()?.pop())
        };
        let taken: Vec<String> =
            self.run.rivals.get(&index).into_iter().flatten().filter_map(claim).collect();
        let mut names = self.candidates(index);
        let had_any = !names.is_empty();
        names.retain(|name| !taken.contains(name));
        if had_any && names.is_empty() {
            let message = format!(
                "no provider is left for {} that its differentFrom allows; add one",
                spec.id
            );
            return Err(Hold::Dead(PauseReason::Unavailable, message));
        }
        self.hire(names, &spec.routing)
    }

    /// A reviewer: the one that the settings name, else any of the pool before `worker`.
    pub(super) fn hire_reviewer(
        &mut self,
        worker: Option<&String>,
        reasoning: bool,
    ) -> Result<Assignee, Hold> {
        let settings = self.run.settings();
        let deep = settings.reasoning_reviewer.clone().filter(|_| reasoning);
        let effort = (reasoning && deep.is_none()).then(|| "high".to_owned());
        let names = match deep.or(settings.reviewer.clone()) {
            Some(name) => vec![name],
            None => {
                let others = self.run.record.setup.pool.iter().filter(|name| Some(*name) != worker);
                others.chain(worker).cloned().collect()
            }
        };
        let mut routing = Routing::default();
        routing.effort = effort;
        self.hire(names, &routing)
    }

    /// An auditor: each place on the panel starts one further along the reviewer and the pool, of
    /// which the rounds' own provider comes last.
    pub(super) fn hire_auditor(&mut self, place: usize) -> Result<Assignee, Hold> {
        let mut rounds = (0..self.run.tasks.len()).rev().filter(|index| !self.is_audit(*index));
        let worker =
            rounds.find_map(|it| self.run.tasks[it].progress.attempts.last()?.provider.clone());
        let reviewer = self.run.settings().reviewer.clone();
        let mut names = self.run.record.setup.pool.clone();
        names.retain(|name| Some(name) != reviewer.as_ref());
        names.sort_by_key(|name| Some(name) == worker.as_ref());
        names.splice(..0, reviewer);
        let first = place % names.len().max(1);
        names.rotate_left(first);
        self.hire(names, &Routing::default())
    }

    fn hire(&mut self, mut names: Vec<String>, routing: &Routing) -> Result<Assignee, Hold> {
        let setup = self.run.record.setup.clone();
        let settings = &setup.settings;
        if self.run.record.progress.turns as usize + self.run.count(|role| role == Role::Turn)
            >= self.max_turns()
        {
            return Err(Hold::Turns);
        }
        let left = settings.budget_usd.map(|budget| budget - self.spent());
        if left.is_some_and(|left| left < 1e-9) {
            return Err(Hold::Budget);
        }

        let cx = self.run.cx.clone();
        let find = |name: &String| cx.as_ref()?.providers.get(name);
        let missing =
            names.iter().find_map(|name| find(name)?.as_ref().err()).map(ToString::to_string);
        let able = |name: &String| {
            find(name)?.as_ref().ok().filter(|it| routing.requires.iter().all(|need| it.can(*need)))
        };
        names.retain(|name| able(name).is_some());
        let refusal = names.iter().find_map(|name| {
            Some(format!("{name} cannot be used: {}", self.run.refused.get(name)?))
        });
        names.retain(|name| !self.run.refused.contains_key(name));
        if let Some(refusal) = refusal.filter(|_| names.is_empty()) {
            return Err(Hold::Dead(PauseReason::Auth, refusal));
        }
        for name in &names {
            // Another plan's wrong key says nothing of this one's.
            if self.commons.provider(name).reason == Some(PauseReason::Auth) {
                standing::release(self.commons.provider_mut(name));
            }
            self.enforce_daily_budget(name);
        }
        let best = standing::best(names.iter().filter_map(|name| self.commons.providers.get(name)));
        let Some((record, provider)) = best.and_then(|record| Some((record, able(&record.name)?)))
        else {
            let message = missing
                .unwrap_or_else(|| "no agent is installed that can take the next turn".into());
            return Err(Hold::Dead(PauseReason::Environment, message));
        };
        let (name, reason) = (&record.name, record.reason.unwrap_or(PauseReason::Unavailable));
        match (record.state, record.until) {
            (ProviderState::Available, _) => {
                let agent = Assignee::new(provider.clone(), setup.pool.first(), routing, settings);
                Ok(Assignee { budget_usd: left, ..agent })
            }
            (_, Some(until)) => Err(Hold::Parked(
                reason,
                format!("{name} is parked until {}: {}", clock(until), record.message),
            )),
            _ => Err(Hold::Dead(reason, format!("{name} cannot be used: {}", record.message))),
        }
    }

    pub(super) fn max_turns(&self) -> usize {
        self.run
            .settings()
            .max_turns
            .map_or((5 * self.run.tasks.len()).max(100), |most| most as usize)
    }

    pub(super) fn spent(&self) -> f64 {
        self.run.record.progress.spend.values().copied().sum::<Usage>().cost_usd.unwrap_or(0.0)
    }

    /// Turns side by side are each told all that is left, so together they could spend it many times.
    pub(super) fn stop_turns_beyond_budget(&mut self) {
        let Some(budget) = self.run.settings().budget_usd else { return };
        let activities = self.run.flights.values().filter_map(|flight| flight.activity.as_ref());
        let running: f64 = activities.filter_map(|activity| activity.usage.cost_usd).sum();
        if self.spent() + running >= budget {
            let spends = |key| self.run.flights.get(&key)?.activity.as_ref()?.usage.cost_usd;
            self.cancel(|job| job.role == Role::Turn && job.task.and_then(spends).is_some());
        }
    }

    fn enforce_daily_budget(&mut self, name: &str) {
        let budget =
            self.run.settings().bindings.get(name).and_then(|binding| binding.daily_budget_usd);
        let record = self.commons.provider(name);
        if budget.is_some_and(|budget| {
            standing::enforce_daily_budget(record, budget, &ZonedDateTime::now())
        }) {
            self.announce_provider(name);
        }
    }

    pub(super) fn charge(&mut self, index: Option<usize>, provider: &str, usage: Usage) {
        if let Some(index) = index {
            self.run.attempt(index, |attempt| attempt.usage += usage);
        }
        *self.run.progress().spend.entry(provider.to_owned()).or_default() += usage;
        if let Some(cost) = usage.cost_usd {
            standing::spend(self.commons.provider_mut(provider), cost, &ZonedDateTime::now());
        }
    }

    /// Counts a turn, for the task at `index` if it has one. Returns whether the provider served it.
    pub(super) fn account(&mut self, index: Option<usize>, served: &mut Served) -> bool {
        let Some(name) = served.provider.clone() else { return true };
        self.charge(index, &name, served.usage);
        let unserved = [Category::RateLimited, Category::Unavailable, Category::Auth];
        let Some(failure) =
            served.summary.failure.as_mut().filter(|it| unserved.contains(&it.category))
        else {
            self.run.progress().turns += 1;
            if self.commons.provider(&name).strikes > 0 && !served.summary.interrupted {
                self.commons.provider_mut(&name).strikes = 0;
            }
            return true;
        };
        let provider = self.run.cx.as_ref().and_then(|cx| cx.providers.get(&name)?.as_ref().ok());
        if let Some(provider) = provider.filter(|_| failure.category == Category::Auth) {
            failure.message =
                format!("{}; {}", failure.message.trim_end_matches('.'), provider.login_hint());
            self.run.refused.insert(name.clone(), failure.message.clone());
        }
        if standing::strike(
            self.commons.provider(&name),
            failure,
            served.retry_at,
            Timestamp::now(),
        ) {
            self.announce_provider(&name);
        }
        false
    }

    fn announce_provider(&mut self, name: &str) {
        let record = self.commons.provider_mut(name).clone();
        let reason = record.reason.map(|reason| reason.as_str()).unwrap_or_default();
        let message = match record.until {
            Some(until) => {
                format!("{reason}: {name} is parked until {}: {}", clock(until), record.message)
            }
            None => format!("{reason}: {name} cannot be used: {}", record.message),
        };
        self.announce(format!("provider.{}", record.state), None, &message);
        if record.until.is_none() {
            self.raise(Severity::Blocker, None, &message);
        }
    }

    /// The user has stepped in, so the providers that were given up get another try, and with
    /// `parked_too` so do those that are waited for.
    pub(super) fn forgive_providers(&mut self, parked_too: bool) {
        self.run.refused.clear();
        for name in self.run.providers() {
            let ProviderRecord { state, reason, .. } = *self.commons.provider(&name);
            // A daily budget that still holds parks it again.
            if state == ProviderState::Disabled
                || reason == Some(PauseReason::Budget)
                || parked_too && state == ProviderState::Parked
            {
                let record = self.commons.provider_mut(&name);
                standing::release(record);
                record.strikes = 0;
            }
        }
    }
}

/// A time on the local clock, with its date unless that is today's.
fn clock(time: Timestamp) -> String {
    let now = ZonedDateTime::now();
    let then = time.to_zoned_datetime(now.time_zone().clone());
    then.strftime(if then.date() == now.date() { "%H:%M:%S" } else { "%F %H:%M" }).to_string()
}
