//! Many parallel tasks that all change the same lines.

use crate::support::World;

#[test]
fn twenty_tasks_that_add_to_one_file_all_land_in_two_turns_each_at_most() {
    let ids: Vec<_> = (1..=20).map(|n| format!("t{n:02}")).collect();
    let task = |id| format!("- Add {id} `id: {id}` `accept: grep -x {id} CHANGELOG`\n");
    let world = World::new();
    world.write("CHANGELOG", "").commit("Add a changelog");
    world.plan(&ids.iter().map(task).collect::<String>()).set("max_parallel", 4).agent(
        r#"
        signal $RALPH_TASK_ID; await t01 t02 t03 t04
        { grep -v '^[<|=>]' CHANGELOG; echo $RALPH_TASK_ID; } | awk '!seen[$0]++' >new
        mv new CHANGELOG
        "#,
    );
    world.ralph("run plan.md").success().says("conflict");

    assert_eq!(world.sh("sort CHANGELOG"), ids.join("\n"));
    assert_eq!(world.landed().len(), ids.len());
    let worked = world.worked();
    eprintln!("{} turns", worked.len());
    for id in &ids {
        assert!(worked.iter().filter(|task| *task == id).count() <= 2, "{id} in {worked:?}");
    }
}
