//! Tests of the components that need no harness and no `loop-pack` binary, for `./x check`.

mod sim;
