//! Programs that run a command once for each item.

use rule_sdk::{Arguments, Certainty, Command, Job, Runs, Word};

use super::{Launch, Payload, owned};
use crate::limits::MAX_COPIES;
use crate::output::Output;
use crate::words::{any_listed, dynamic, join, listed, literal, quote};

/// Stands for an item that is known only at run time.
pub const ITEM: &str = "{}";
/// Longer items are treated as unknown, so that a template cannot multiply them.
const MAX_ITEM_BYTES: usize = 256;
/// Tests of `find` that pick some files out, as a name does.
const NARROWING: &str =
    "-name -iname -path -ipath -wholename -iwholename -regex -iregex -lname -inum -samefile -empty";

fn each(argv: Vec<Word>, runs: Runs) -> Launch {
    let payload = Payload::Words {
        argv,
        takes_input: false,
    };
    Launch {
        runs,
        ..Launch::new(payload)
    }
}

fn fill(template: &[Word], placeholder: &str, item: &Word) -> Vec<Word> {
    let filled = |word: &Word| match word.text.contains(placeholder) {
        true => Word {
            text: word.text.replacen(placeholder, &item.text, MAX_COPIES),
            certainty: word.certainty.max(item.certainty),
        },
        false => word.clone(),
    };
    template.iter().map(filled).collect()
}

/// The items in `input` if they are few and spelled out, or else one that stands for them all.
fn items<'a>(input: Option<impl Iterator<Item = &'a str>>) -> (Vec<Word>, Runs) {
    let known = input.map(|items| items.filter(|item| !item.is_empty()).collect::<Vec<_>>());
    let plain = |item: &&str| item.len() < MAX_ITEM_BYTES && !item.contains(['$', '%']);
    match known {
        Some(known)
            if known.len() <= MAX_COPIES && runs_for(known.iter().copied()) == Runs::PerItem =>
        {
            (known.into_iter().map(dynamic).collect(), Runs::PerItem)
        }
        Some(known) if known.len() <= MAX_COPIES && known.iter().all(plain) => {
            (known.into_iter().map(literal).collect(), Runs::AtMost(1))
        }
        Some(known) => (vec![dynamic(ITEM)], Runs::AtMost(known.len() as u64)),
        None => (vec![dynamic(ITEM)], Runs::PerItem),
    }
}

/// An item that came from `find` stands for any number of them.
pub fn runs_for<'a>(mut items: impl Iterator<Item = &'a str>) -> Runs {
    let count = items.try_fold(0, |count, item| (!item.contains(ITEM)).then_some(count + 1));
    count.map_or(Runs::PerItem, Runs::AtMost)
}

pub fn xargs(arguments: &Arguments, input: Option<&str>) -> Vec<Launch> {
    let template = owned(&arguments.operands);
    if template.is_empty() {
        return Vec::new();
    }
    let replace = arguments.all("-I -J -i --replace").next_back();
    let placeholder = replace.map(|flag| flag.value.filter(|v| !v.is_empty()).unwrap_or(ITEM));
    let by_line = placeholder.is_some() || arguments.has("-0 --null -d --delimiter");
    let mut open_quote = None;
    let separates = move |c: char| {
        match open_quote {
            None if !by_line && matches!(c, '"' | '\'') => open_quote = Some(c),
            Some(quote) if c == quote || c == '\n' => open_quote = None,
            _ => {}
        }
        c == '\n' || c == '\0' || !by_line && open_quote.is_none() && c.is_whitespace()
    };
    let (items, runs) = items(input.map(|input| input.split(separates).map(unquoted)));
    let mut launches = match placeholder {
        Some(placeholder) => items
            .iter()
            .map(|item| each(fill(&template, placeholder, item), runs))
            .collect(),
        None => vec![each([template, items].concat(), runs)],
    };
    if arguments
        .value("-P --max-procs")
        .is_some_and(|count| count != "1")
    {
        for launch in &mut launches {
            launch.job = Job::Awaited;
        }
    }
    launches
}

fn unquoted(item: &str) -> &str {
    let inside = |quote| item.strip_prefix(quote)?.strip_suffix(quote);
    inside('"').or_else(|| inside('\'')).unwrap_or(item)
}

pub fn parallel(arguments: &Arguments, input: Option<&str>) -> Vec<Launch> {
    let mut parts = arguments.operands.split(|word| word.text == ":::");
    let template = join(parts.next().unwrap_or_default().iter().copied()).text;
    let (items, runs) = match parts.next() {
        Some(listed) => items(Some(listed.iter().map(|word| word.text.as_str()))),
        None => items(input.map(str::lines)),
    };
    let script = |item: &Word| match &template {
        _ if template.is_empty() => item.text.clone(),
        _ if template.contains(ITEM) => template.replacen(ITEM, &quote(item), MAX_COPIES),
        _ => format!("{template} {}", quote(item)),
    };
    items
        .iter()
        .map(|item| Launch {
            runs,
            ..Launch::script(&script(item))
        })
        .collect()
}

pub fn fd(command: &Command) -> Option<Launch> {
    let start = command
        .argv
        .iter()
        .position(|w| listed("-x -X --exec --exec-batch", &w.text))?;
    let template = command.argv[start + 1..]
        .split(|word| word.text == ";")
        .next()?;
    let mut argv = fill(template, ITEM, &dynamic(ITEM));
    if argv.iter().all(|word| !word.text.contains('{')) {
        argv.push(dynamic(ITEM));
    }
    Some(each(argv, Runs::PerItem))
}

/// A `find` command, taken apart.
struct Search {
    /// What `{}` stands for.
    found: Vec<Word>,
    /// Each command, and whether it runs in the folder of what was found.
    actions: Vec<(Vec<Word>, bool)>,
}

/// `-delete` is listed as the `rm -r` that it amounts to.
fn search(command: &Command) -> Search {
    let options = command.argv[1..]
        .iter()
        .take_while(|w| listed("-H -L -P -E -x", &w.text))
        .count();
    let words = &command.argv[1 + options..];
    let is_start = |word: &&Word| !word.text.starts_with(['-', '(', '!']);
    let (starts, mut rest) = words.split_at(words.iter().take_while(is_start).count());
    let mut tests = Vec::new();
    let mut actions = Vec::new();
    while let [word, after @ ..] = rest {
        rest = after;
        match word.text.as_str() {
            "-delete" => actions.push((vec![literal("rm"), literal("-r"), literal(ITEM)], false)),
            "-exec" | "-execdir" | "-ok" | "-okdir" => {
                let length = after.iter().take_while(|w| !listed("; +", &w.text)).count();
                actions.push((after[..length].to_vec(), word.text.ends_with("dir")));
                rest = after.get(length + 1..).unwrap_or_default();
            }
            "-mindepth" | "-maxdepth" => rest = after.get(1..).unwrap_or_default(),
            "-depth" | "-xdev" | "-print" | "-print0" => {}
            "-prune" if tests.is_empty() => {}
            test => tests.push(test),
        }
    }
    let starts = if starts.is_empty() {
        &[literal(".")]
    } else {
        starts
    };
    let found = found(starts, &tests, any_listed("-mindepth", words));
    Search { found, actions }
}

/// What a program that launches nothing is known to print: the shape of the paths that it lists.
pub fn printed(command: &Command) -> Output {
    let mut output = Output::unknown();
    let is_plain = |word: &Word| listed("-A -a -1 -1A -A1 -z . ./", &word.text);
    let lists_all = match (command.program.as_str(), &command.argv[1..]) {
        ("git", [verb, rest @ ..]) if verb.text == "ls-files" => rest.iter().all(is_plain),
        (program, rest) => program == "ls" && rest.iter().all(is_plain),
    };
    if lists_all {
        output.append(Output::of(dynamic(format!("./{ITEM}\n"))));
    }
    if listed("find gfind", &command.program) {
        for path in search(command).found.iter() {
            let shape = match path.text.contains(ITEM) {
                true => format!("{}\n", path.text),
                false => format!("{}/{ITEM}\n", path.text.trim_end_matches("/*")),
            };
            output.append(Output::of(dynamic(shape)));
        }
    }
    output
}

pub fn find(command: &Command) -> Vec<Launch> {
    let Search { found, actions } = search(command);
    let mut launches = Vec::new();
    for (template, in_its_folder) in actions.iter().filter(|(template, _)| !template.is_empty()) {
        let copies = if actions.len() <= MAX_COPIES {
            found.len()
        } else {
            1
        };
        launches.extend(found[..copies].iter().map(|item| Launch {
            folders: in_its_folder.then(|| dynamic(ITEM)).into_iter().collect(),
            ..each(fill(template, ITEM, item), Runs::PerItem)
        }));
    }
    launches
}

/// What `{}` stands for. With no test it is each starting point, or everything in it. `START/{}` is
/// anything below it, whatever its name.
fn found(starts: &[Word], tests: &[&str], below_start: bool) -> Vec<Word> {
    if starts.len() > MAX_COPIES || starts.iter().any(|start| start.text.len() > MAX_ITEM_BYTES) {
        return vec![dynamic(ITEM)];
    }
    let item = |start: &Word| match tests {
        [] if below_start => Word {
            text: format!("{}/*", start.text),
            certainty: start.certainty.max(Certainty::Glob),
        },
        [] => start.clone(),
        _ => match wanted_name(tests) {
            Some(name) => dynamic(format!("{}/{ITEM}/{name}", start.text)),
            None => dynamic(format!("{}/{ITEM}", start.text)),
        },
    };
    starts.iter().map(item).collect()
}

/// The name that `find`'s tests ask for, or [`ITEM`] if they narrow the search in another way.
fn wanted_name<'a>(tests: &[&'a str]) -> Option<&'a str> {
    // In `-path ./keep -prune -o ...`, what comes before `-o` is spared.
    let after_pruning = tests
        .rsplit(|test| *test == "-prune")
        .find(|rest| !rest.is_empty())?;
    let mut names = Vec::new();
    let mut negated_groups = Vec::new();
    for (at, test) in after_pruning.iter().enumerate() {
        let is_negated = at > 0 && listed("! -not", after_pruning[at - 1]);
        match (*test, after_pruning.get(at + 1).copied().unwrap_or("")) {
            ("(", _) => negated_groups.push(is_negated),
            (")", _) => drop(negated_groups.pop()),
            _ if is_negated || negated_groups.contains(&true) => {}
            ("-name" | "-iname", "*" | "*.*") => {}
            ("-name" | "-iname", name) if name.len() < MAX_ITEM_BYTES => names.push(name),
            ("-type" | "-xtype", "l" | "s" | "p") | ("-size", "0" | "0c") => names.push(ITEM),
            (test, _) if listed(NARROWING, test) => names.push(ITEM),
            _ => {}
        }
    }
    names.first().copied()
}
