//! An agent that draws, in the TUI; and `gui` in a build without the desktop app.

use crate::support::World;

#[test]
fn the_tui_shows_an_agents_screen_and_passes_on_none_of_its_sequences() {
    let world = World::new();
    world.plan("- Greet `id: greet`");
    world.agent(r"printf '\033]0;hijack\007\033[38;5;201mXXXXdrawn\rover'; signal drawn; hang");
    world.ralph("run plan.md --background").success();
    world.await_signal("drawn");

    let mut tui = world.command("run plan.md --visible").spawn_on_terminal();
    tui.await_text("overdrawn").press("\r");
    tui.await_text("terminal]").press("q");
    let shown = tui.finish().success().stdout;
    assert!(shown.contains("38;5;201") && !shown.contains("hijack"), "{shown:?}");
}

#[test]
#[cfg(not(feature = "gui"))]
fn a_build_without_the_desktop_app_says_how_to_get_it() {
    World::new().ralph("gui").code(2).says("--features gui");
}
