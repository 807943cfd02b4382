//! A Go module, on a machine that has never built one.

use super::{lands_one_and_refuses_one, world_with};

const TEST: &str = r#"package main
import "testing"
func TestDouble(t *testing.T) { if double(2) != 4 { t.Fail() } }
"#;

#[test]
#[ignore = "needs Go: cargo xtask contract"]
fn a_module_is_built_and_tested_in_the_sandbox() {
    let world = world_with(&["go"]);
    world.env("GOPROXY", "off").env("GOTOOLCHAIN", "local").env("CGO_ENABLED", "0");
    world.write("go.mod", "module answer\n\ngo 1.22\n").write("main_test.go", TEST);
    world.write(
        "main.go",
        "package main\nfunc main() { println(41) }\nfunc double(n int) int { return 2 * n }\n",
    );
    let edit = |change| {
        format!("mkdir -p $(go env GOMODCACHE)/cache; sed '{change}' main.go >new; mv new main.go")
    };
    let edits = [&*edit("s/41/6 * 7/"), &edit("s/2 . n/n/")];
    lands_one_and_refuses_one(&world, "go run . 2>&1 | grep 42", edits, &[]).says("go test ./...");
}
