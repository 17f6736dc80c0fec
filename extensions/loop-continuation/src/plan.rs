//! A Markdown file whose boxes must all be ticked before the loop is done.

use kit::text::one_line;
use pulldown_cmark::{Event, Options, Parser};

use crate::files;

#[derive(Debug, Default, PartialEq)]
pub struct Plan {
    pub ticked: usize,
    /// The first line of each item that is not.
    pub open: Vec<String>,
}

impl Plan {
    pub fn read(path: &str) -> Result<Self, String> {
        let plan = Self::parse(&files::text(&files::read(path)?));
        match plan.total() {
            0 => Err(format!(
                "{path} has no boxes; write each step as `- [ ] step`, in UTF-8"
            )),
            _ => Ok(plan),
        }
    }

    fn parse(text: &str) -> Self {
        let mut plan = Self::default();
        for (event, place) in Parser::new_ext(text, Options::ENABLE_TASKLISTS).into_offset_iter() {
            match event {
                Event::TaskListMarker(true) => plan.ticked += 1,
                Event::TaskListMarker(false) => plan.open.push(one_line(
                    text[place.end..].lines().next().unwrap_or_default().trim(),
                    100,
                )),
                _ => {}
            }
        }
        plan
    }

    pub fn total(&self) -> usize {
        self.ticked + self.open.len()
    }

    pub fn progress(&self) -> String {
        format!("{} of {}", self.ticked, self.total())
    }
}

#[test]
fn boxes_are_counted_as_people_write_them() {
    let text = "# Plan\r\n* [X] one\r\n  - [ ] nested\r\n\t+ [x] tabbed\r\n\r\n1. [ ] two\r\n2) [x] three\r\n\r\n\
        ```md\r\n- [ ] fenced\r\n```\r\n~~~\r\n- [x] fenced\r\n~~~\r\n<!--\r\n- [ ] hidden\r\n-->\r\n\r\n\
        Prose with [ ] and `- [ ]`.\r\n\r\n- [x](link)\r\n- plain\r\n- [ ] last";
    let open = ["nested", "two", "last"].map(String::from).into();
    assert_eq!(Plan::parse(text), Plan { ticked: 3, open });
}
