//! Bindings of the type `acp`, with shell scripts that speak the Agent Client Protocol.

mod binding;
mod endings;
mod work;

use crate::support::World;

/// What every such script can call. All that Ralph sends is noted in `$SCRATCH/heard`.
const LIBRARY: &str = r#"
hear() {
    IFS= read -r line || return
    printf '%s\n' "$line" >>"$SCRATCH/heard"
}
request() {
    hear || exit
    id=$(printf '%.60s' "$line" | sed 's/.*"id":\([0-9]*\),.*/\1/')
}
answer() { printf '{"jsonrpc":"2.0","id":%s,"result":%s}\n' "$id" "$1"; }
fail() { printf '{"jsonrpc":"2.0","id":%s,"error":{"code":%s,"message":"%s"}}\n' "$id" "$1" "$2"; }
stop() { answer "{\"stopReason\":\"$1\"}"; }
update() {
    printf '{"jsonrpc":"2.0","method":"session/update","params":{"sessionId":"s","update":%s}}\n' "$1"
}
say() { update '{"sessionUpdate":"agent_message_chunk","content":{"type":"text","text":"'"$1"'"}}'; }
tool() { update '{"sessionUpdate":"'$1'","toolCallId":"t","title":"build it","status":"'$2'"}'; }
ask() { printf '{"jsonrpc":"2.0","id":"q","method":"%s","params":%s}\n' "$1" "$2"; hear; }
may() {
    ask session/request_permission '{"sessionId":"s","toolCall":{"toolCallId":"'$1'","kind":"'$1'"},"options":[{"optionId":"no","name":"No","kind":"reject_once"},{"optionId":"yes","name":"Yes","kind":"allow_once"}]}'
    case $line in *'"yes"'*) ;; *) false ;; esac
}
begin() {
    request; answer '{"protocolVersion":1}'
    request; answer '{"sessionId":"s"}'
    request
}
"#;

/// Binds `script` as `name`. Its `begin` returns with the prompt in `$line`.
fn bind<'a>(world: &'a World, name: &str, script: &str) -> &'a World {
    let file = world.root().join("agents").join(name);
    world
        .write(&file, format!("{LIBRARY}{script}"))
        .set(&format!("bindings.{name}.type"), "acp")
        .set(&format!("bindings.{name}.binary"), "sh")
        .set(&format!("bindings.{name}.args"), [file.to_str().unwrap()])
}

/// A world whose one task is done once there is a file `hello`, with `script` as its agent `it`.
fn greeting(script: &str) -> World {
    let world = World::new();
    world.plan("- Write a greeting `id: greet` `accept: test -f hello`");
    bind(&world, "it", script).set("provider", "it").set("max_attempts", 1);
    world
}
