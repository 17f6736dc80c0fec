//! A command is read once for each combination of the values that its words can take.

use super::limits::{MAX_COMMANDS, MAX_READINGS, OrLimit, READING_WORK};
use super::output::Output;
use super::{Flattener, Scope};

/// Which value each variable has in the present reading. They are met while the words expand.
#[derive(Default)]
pub struct Choices {
    /// Each name, and how many values it has.
    met: Vec<(String, usize)>,
    reading: usize,
    /// There are too many combinations, so all step through their values together.
    in_step: bool,
    /// The last reading, which stands for the combinations that were left out.
    all_unknown: bool,
}

impl Choices {
    fn combinations(&self, names: usize) -> usize {
        let counts = self.met[..names].iter().map(|(_, count)| *count);
        counts.fold(1, usize::saturating_mul)
    }

    fn pick(&mut self, name: &str, count: usize) -> Option<usize> {
        let at = self.met.iter().position(|(met, _)| met == name);
        let at = at.unwrap_or_else(|| {
            self.met.push((name.into(), count));
            self.met.len() - 1
        });
        self.met[at].1 = self.met[at].1.max(count);
        let stride = self.combinations(if self.in_step { 0 } else { at });
        (!self.all_unknown).then_some(self.reading / stride % count)
    }

    /// Returns whether there is another reading.
    fn advance(&mut self, has_room: bool) -> bool {
        let combinations = self.combinations(self.met.len());
        if self.all_unknown || self.reading + 1 >= combinations {
            return false;
        }
        if !self.in_step && combinations > MAX_READINGS {
            self.in_step = true;
            self.reading = 0;
        }
        self.reading += 1;
        let all_seen = self.met.iter().all(|(_, count)| self.reading >= *count);
        self.all_unknown = !has_room || self.in_step && all_seen;
        true
    }
}

impl Flattener {
    /// Leaves a variable with only its value in this reading.
    pub(super) fn choose(&mut self, name: &str, scope: &mut Scope) {
        if let (Some(choices), values @ [_, _, ..]) = (&mut self.choices, scope.variables.all(name))
        {
            let value = choices
                .pick(name, values.len())
                .and_then(|index| values[index].clone());
            scope.variables.put(name, &[value]);
        }
    }

    /// Whether this reading takes what may be there, such as `${X:+--force}`, as being there.
    pub(super) fn takes_optional(&mut self) -> bool {
        self.choices
            .as_mut()
            .and_then(|choices| choices.pick("", 2))
            == Some(1)
    }

    pub(super) fn each_reading<T>(
        &mut self,
        scope: &mut Scope,
        expand: impl Fn(&mut Self, &mut Scope) -> OrLimit<T>,
        run: impl Fn(&mut Self, T, &mut Scope) -> OrLimit<Output>,
    ) -> OrLimit<Output> {
        // In a substitution the outer command chooses, so nesting does not multiply the readings.
        if self.choices.is_some() {
            let expanded = expand(self, scope)?;
            return run(self, expanded, scope);
        }
        let mut bodies = Vec::new();
        let mut read = |this: &mut Self, choices, scope: &mut Scope| {
            let first = this.commands.len();
            this.choices = Some(choices);
            let expanded = expand(this, scope)?;
            let choices = this.choices.take().unwrap_or_default();
            let output = run(this, expanded, scope)?;
            bodies.push(first..this.commands.len());
            Ok((output, choices))
        };
        let start = scope.clone();
        let (mut output, mut choices) = read(self, Choices::default(), scope)?;
        let originals = self.commands.len() - self.commands_reread;
        // Readings must not be what takes a long script past the limit.
        while choices.advance(self.commands.len() < MAX_COMMANDS / 2) {
            self.spend(READING_WORK)?;
            let mut other = start.clone();
            other.is_other_reading = true;
            let printed;
            (printed, choices) = read(self, choices, &mut other)?;
            scope.variables.join(&other.variables);
            scope
                .traps
                .extend(other.traps.into_iter().skip(start.traps.len()));
            output.add_alternative(printed);
        }
        self.commands_reread = self.commands.len() - originals;
        self.wait_once(bodies);
        Ok(output)
    }
}
