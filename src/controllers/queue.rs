//! The Nodes that need a look. Equal requests merge, and one Node is never worked on twice at once.

use std::collections::{HashMap, VecDeque};
use std::sync::Arc;

#[derive(Clone, Copy, PartialEq)]
enum State {
    Waiting,
    Running,
    /// It changed while it was being worked on.
    RunAgain,
}

#[derive(Default)]
pub struct Queue {
    waiting: VecDeque<Arc<str>>,
    states: HashMap<Arc<str>, State>,
}

impl Queue {
    pub fn add(&mut self, name: Arc<str>) {
        match self.states.get_mut(&name) {
            Some(State::Waiting) => {}
            Some(running) => *running = State::RunAgain,
            None => {
                self.states.insert(name.clone(), State::Waiting);
                self.waiting.push_back(name);
            }
        }
    }

    pub fn start_next(&mut self) -> Option<Arc<str>> {
        let name = self.waiting.pop_front()?;
        self.states.insert(name.clone(), State::Running);
        Some(name)
    }

    pub fn finish(&mut self, name: Arc<str>) {
        if self.states.remove(&name) == Some(State::RunAgain) {
            self.add(name);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_node_that_changes_while_it_runs_is_run_once_more_afterwards() {
        let mut queue = Queue::default();
        queue.add("a".into());
        queue.add("a".into());
        let name = queue.start_next().unwrap();
        queue.add("a".into());
        queue.add("a".into());
        assert_eq!(queue.start_next(), None);
        queue.finish(name);
        let name = queue.start_next().unwrap();
        queue.finish(name);
        assert_eq!(queue.start_next(), None);
    }
}
