//! Drawing a plan's graph. Only what is in view is drawn.

use egui::epaint::CubicBezierShape;
use egui::text::TextWrapping;
use egui::{
    Color32, CursorIcon, FontId, Pos2, Rect, Response, Role, ScrollArea, Sense, Shape, Stroke,
    StrokeKind, Ui, Vec2, WidgetInfo, pos2, vec2,
};
use ralph_model::{TaskId, TaskState};
use ralph_observe::graph::{Cell, End, Graph, Link};
use ralph_observe::{Line, PlanView, TaskView, Tone, Waits, detail, figures, marks};

use crate::context::DrawContext;
use crate::style::{self, BODY, Palette, SMALL};

const HEIGHT: f32 = 86.0;
/// A box shrinks from the second width to the first before the graph has to scroll sideways.
const WIDTHS: (f32, f32) = (164.0, 250.0);
const LANE: Vec2 = vec2(18.0, 44.0);

/// The graph's cells on the screen.
struct Grid {
    origin: Pos2,
    size: Vec2,
}

impl Grid {
    fn rect(&self, Cell { wave, slot }: Cell) -> Rect {
        let offset = (self.size + LANE) * vec2(slot as f32, wave as f32);
        Rect::from_min_size(self.origin + offset, self.size)
    }

    /// The middle of the lane above `cell`.
    fn above(&self, cell: Cell) -> Pos2 {
        self.rect(cell).center_top() - vec2(0.0, LANE.y / 2.0)
    }
}

/// Gives the task that was clicked.
pub(crate) fn show<'a>(
    ui: &mut Ui,
    context: &DrawContext<'_>,
    plan: &'a PlanView,
    selected: Option<&TaskId>,
) -> Option<&'a TaskView> {
    let (graph, waits) = (Graph::of(plan), Waits::of(context.snapshot, plan, context.now));
    let counts = vec2(graph.slots.max(1) as f32, graph.waves as f32);
    let room = ui.available_width();
    let size =
        vec2(((room - LANE.x) / counts.x - LANE.x).floor().clamp(WIDTHS.0, WIDTHS.1), HEIGHT);
    let whole = (size + LANE) * counts;

    let mut clicked = None;
    ScrollArea::both().id_salt(("graph", &plan.slug)).auto_shrink(false).show(ui, |ui| {
        let (_, area) = ui.allocate_space(whole);
        let margin = vec2((room - whole.x).max(0.0) + LANE.x, LANE.y / 2.0) / 2.0;
        let grid = Grid { origin: (area.min + margin).round(), size };
        let quiet = Stroke::new(1.5, Palette::of(ui).tone(Tone::Faint).gamma_multiply(0.6));
        let lit = Stroke::new(2.0, Palette::of(ui).tone(Tone::Busy));
        let is_selected =
            |end| matches!(end, End::Task(it) if selected == Some(&plan.tasks[it].id));

        for link in &graph.links {
            let is_lit = is_selected(link.from) || is_selected(link.to);
            draw_link(ui, &grid, &graph, link, if is_lit { lit } else { quiet });
        }
        for bar in &graph.bars {
            let ends = [*bar.slots.start(), *bar.slots.end()];
            let ends = ends.map(|slot| grid.above(Cell { wave: bar.wave, slot }));
            ui.painter().line_segment(ends, quiet);
        }
        for (task, &cell) in plan.tasks.iter().zip(&graph.cells) {
            let rect = grid.rect(cell);
            if ui.is_rect_visible(rect) {
                let status = detail::status_line(task, &waits).unwrap_or_default();
                let lines = [Line::plain(&task.title), status, work(task, plan, context)];
                if draw_task(ui, rect, task, &lines, selected == Some(&task.id)).clicked() {
                    clicked = Some(task);
                }
            }
        }
    });
    clicked
}

fn work(task: &TaskView, plan: &PlanView, context: &DrawContext<'_>) -> Line {
    let figures = figures::dotted([
        task.provider.clone(),
        (task.attempts > 1).then(|| format!("×{}", task.attempts)),
        figures::task_time(task, plan, context.now),
        figures::task_cost(task),
    ]);
    Line::of(Tone::Faint, figures)
}

/// A line that skips a wave keeps to the lane between two columns, so that it crosses no box.
fn draw_link(ui: &Ui, grid: &Grid, graph: &Graph, link: &Link, stroke: Stroke) {
    let (start, next_wave) = match link.from {
        End::Task(it) => (grid.rect(graph.cells[it]).center_bottom(), graph.cells[it].wave + 1),
        End::Bar(cell) => (grid.above(cell), cell.wave),
    };
    let (end, cell) = match link.to {
        End::Task(it) => (grid.rect(graph.cells[it]).center_top(), graph.cells[it]),
        End::Bar(cell) => (grid.above(cell), cell),
    };
    if !ui.is_rect_visible(Rect::from_two_pos(start, end).expand(grid.size.x)) {
        return;
    }
    let mut stops = vec![start];
    if cell.wave > next_wave {
        let (first, last) = (grid.rect(Cell { wave: next_wave, ..cell }), grid.rect(cell));
        let side = if start.x < end.x { -1.0 } else { 1.0 };
        let lane = end.x + side * (grid.size.x + LANE.x) / 2.0;
        stops.extend([pos2(lane, first.top()), pos2(lane, last.top() - LANE.y)]);
    }
    stops.push(end);

    let mut points = vec![start];
    for pair in stops.windows(2) {
        let (from, to) = (pair[0], pair[1]);
        let pull = vec2(0.0, (to.y - from.y) * 0.7);
        let curve = [from, from + pull, to - pull, to];
        let curve =
            CubicBezierShape::from_points_stroke(curve, false, Color32::TRANSPARENT, stroke);
        points.extend((1..=16).map(|step| curve.sample(step as f32 / 16.0)));
    }
    if link.soft {
        ui.painter().extend(Shape::dashed_line(&points, stroke, 5.0, 4.0));
    } else {
        ui.painter().line(points, stroke);
    }
    if matches!(link.to, End::Task(_)) {
        let head = vec![end, end + vec2(-4.0, -6.0), end + vec2(4.0, -6.0)];
        ui.painter().add(Shape::convex_polygon(head, stroke.color, Stroke::NONE));
    }
}

fn draw_task(ui: &Ui, rect: Rect, task: &TaskView, lines: &[Line], is_selected: bool) -> Response {
    let (mark, palette) = (marks::of_task(task), Palette::of(ui));
    let response = ui.interact(rect, ui.scope_id().with(&task.id), Sense::click());
    let label = Line::plain(format!("{}: {}", task.id, mark.word));
    response.widget_info(|| WidgetInfo::labeled(Role::Button, true, &label));

    let tone = palette.tone(mark.tone);
    let is_idle = matches!(task.state, TaskState::Pending | TaskState::Ready | TaskState::Skipped);
    let stroke = match () {
        () if is_selected => Stroke::new(2.0, palette.tone(Tone::Strong)),
        () if response.hovered() || response.has_focus() => Stroke::new(2.0, tone),
        () if is_idle => Stroke::new(1.0, palette.border),
        () => Stroke::new(1.0, palette.border.lerp_to_gamma(tone, 0.6)),
    };
    let fill = palette.card.lerp_to_gamma(tone, if is_idle { 0.0 } else { 0.07 });
    ui.painter().rect(rect, 6, fill, stroke, StrokeKind::Inside);

    let inner = rect.shrink2(vec2(10.0, 8.0));
    let fit = |line: &Line, font: FontId, width: f32| {
        let mut job = style::job(ui, line, font);
        job.wrap = TextWrapping::truncate_at_width(width);
        ui.painter().layout_job(job)
    };
    let word = fit(&mark.label(), SMALL, inner.width());
    let name = fit(&mark.on(&task.id), BODY, inner.width() - word.size().x - 6.0);
    ui.painter().galley(inner.right_top() + vec2(-word.size().x, 1.5), word, tone);
    ui.painter().galley(inner.min, name, tone);
    let shown = || lines.iter().filter(|line| !line.is_empty());
    for (row, line) in shown().enumerate() {
        let place = inner.min + vec2(0.0, 22.0 + 16.5 * row as f32);
        ui.painter().galley(place, fit(line, SMALL, inner.width()), tone);
    }
    response.on_hover_cursor(CursorIcon::PointingHand).on_hover_ui(|ui| {
        for line in shown() {
            style::label(ui, line, BODY);
        }
    })
}
