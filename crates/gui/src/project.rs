//! The first level: a project's plans, and what needs the user.

use egui::{Label, ScrollArea, Sense, Ui};
use ralph_model::PlanState;
use ralph_observe::{Line, PlanView, Snapshot, Tone, marks, pages};

use crate::look::{self, BODY};
use crate::scene::{Scene, Wish, beside};

/// The plans, the unfinished and the newest first.
pub(crate) fn listed(snapshot: &Snapshot) -> Vec<&PlanView> {
    let mut plans: Vec<_> = snapshot.plans.iter().rev().collect();
    plans.sort_by_key(|plan| plan.state.is_finished());
    plans
}

pub(crate) fn show(ui: &mut Ui, scene: &mut Scene<'_>) {
    scene.outages(ui);
    if scene.snapshot.plans.is_empty() {
        scene.say(ui, [Line::of(Tone::Faint, "No plans here yet. Import one to begin.")]);
    }
    ScrollArea::vertical().auto_shrink(false).show(ui, |ui| {
        for plan in listed(scene.snapshot) {
            ui.push_id(&plan.slug, |ui| look::card(ui).show(ui, |ui| card(ui, scene, plan)));
            ui.add_space(4.0);
        }
    });
}

fn card(ui: &mut Ui, scene: &mut Scene<'_>, plan: &PlanView) {
    let mut is_opened = false;
    let buttons = |ui: &mut Ui| {
        is_opened = ui.button("Open").clicked();
        scene.plan_buttons(ui, plan);
    };
    let mark = marks::of_plan(plan);
    let title = mark.on(&plan.title).with(Tone::Plain, "   ").then(mark.label());
    let title = Label::new(look::job(ui, &title, egui::FontId::proportional(17.0)));
    let title = title.truncate().selectable(false).sense(Sense::click());
    if beside(ui, buttons, |ui| ui.add(title)).clicked() || is_opened {
        scene.wishes.push(Wish::Open(plan.slug.clone(), None));
    }
    look::progress(ui, plan);
    let slug = Line::of(Tone::Faint, format!("{} · ", plan.slug));
    look::row(ui, &slug.then(pages::totals(plan, scene.now)), BODY);
    if plan.state != PlanState::Abandoned {
        scene.say(ui, pages::standing(plan));
        scene.calls(ui, plan);
    }
}
