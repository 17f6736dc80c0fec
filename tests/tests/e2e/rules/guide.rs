use std::fs;

use loop_pack_tests::project_path;

/// Each block of code follows `<!-- from FILE -->`, and is an unbroken part of that file.
#[test]
fn the_guides_code_is_the_examples_code() {
    let guide = fs::read_to_string(project_path("docs/rules.md")).unwrap();
    let parts: Vec<_> = guide.split("```").collect();
    let mut compared = 0;
    for pair in parts.chunks_exact(2) {
        let (language, code) = pair[1].split_once('\n').unwrap();
        if ["rust", "python", "jsonl"].contains(&language) {
            let marker = pair[0].trim_end().lines().last().unwrap();
            let file = marker.strip_prefix("<!-- from ");
            let file = file.and_then(|rest| rest.strip_suffix(" -->"));
            let file = file.unwrap_or_else(|| panic!("no file is named for:\n{code}"));
            let source = fs::read_to_string(project_path(file)).unwrap();
            assert!(source.contains(code), "{file} does not have:\n{code}");
            compared += 1;
        }
    }
    assert!(compared >= 3);
}
