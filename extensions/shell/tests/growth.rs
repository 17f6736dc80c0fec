//! Work grows in step with the text. Allocations stand for work, since they count the parser's too.

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;

thread_local!(static ALLOCATIONS: Cell<usize> = const { Cell::new(0) });

struct Counting;

// SAFETY: each call goes to the system's allocator unchanged, and the counter allocates nothing.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        ALLOCATIONS.set(ALLOCATIONS.get() + 1);
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, pointer: *mut u8, layout: Layout) {
        unsafe { System.dealloc(pointer, layout) }
    }
}

#[global_allocator]
static ALLOCATOR: Counting = Counting;

fn work(text: &str) -> usize {
    let before = ALLOCATIONS.get();
    drop(shell::flatten(text, None, "/home/ada"));
    ALLOCATIONS.get() - before
}

#[test]
fn any_short_run_of_openers_can_be_repeated() {
    let openers = "` $( ${x:- $(( <( \" ' #\n a[ a=( @( \\ <() @(# $[".split(' ');
    let pieces: Vec<_> = openers.chain(["", "[[ a =~ ", "<<E\n"]).collect();
    for first in &pieces {
        for second in &pieces {
            let unit = format!("{first}`{second}");
            let [short, long] = [3, 18].map(|count| work(&format!("echo {}", unit.repeat(count))));
            assert!(long <= 12 * short + 2000, "{unit:?}: {short}, then {long}");
        }
    }
}

#[test]
fn a_command_after_unclosed_backticks_is_still_found() {
    let text = format!("echo {}\ngit push", "$(`".repeat(26));
    let found = shell::flatten(&text, None, "/home/ada").unwrap();
    assert!(found.commands.iter().any(|found| found.program == "git"));
    assert!(work(&text) < 20 * text.len());
}

#[test]
fn nesting_does_not_multiply_readings() {
    for (open, close) in [("echo ${x:+a}$(", ")"), ("t && v=$v.; echo $v $(", ")")] {
        let nested = |depth| open.repeat(depth) + "git push" + &close.repeat(depth);
        assert!(
            shell::flatten(&nested(24), None, "/home/ada").is_ok(),
            "{open}"
        );
    }
    let names: Vec<_> = (0..40).map(|n| format!("v{n}")).collect();
    let settings: String = names
        .iter()
        .map(|name| format!("{name}=a; t && {name}=b; "))
        .collect();
    let text = format!("{settings} ls ${}", names.join(" $"));
    let found = shell::flatten(&text, None, "/home/ada").unwrap().commands;
    let listings = found.iter().filter(|command| command.program == "ls");
    let last_words: Vec<_> = listings.map(|command| &command.argv[40].text).collect();
    assert_eq!(last_words, ["b", "a", "$v39"]);
}
