//! The final text of a turn, and who may hear it.

use serde::{Deserialize, Serialize};

/// It is kept only for a turn that tala has begun, and in which the user has given no prompt.
#[derive(Clone, Default, Deserialize, PartialEq, Serialize)]
pub struct LastWords {
    pub text: Option<String>,
    /// The refs of the questions whose asker has sent all that the turn was given. `None` until it is
    /// given anything.
    questions: Option<Vec<String>>,
}

impl LastWords {
    /// Notes that the turn is given something. It is from the asker of these `questions` alone, or there
    /// are none.
    pub fn note_source(&mut self, questions: &[String]) {
        let is_same_asker = |so_far: &Vec<String>| so_far.iter().any(|it| questions.contains(it));
        let is_only_source = self.questions.as_ref().is_none_or(is_same_asker);
        self.questions = Some(if is_only_source {
            questions.into()
        } else {
            Vec::new()
        });
    }

    /// Whether anyone may hear them.
    pub fn has_audience(&self) -> bool {
        self.questions.as_ref().is_some_and(|it| !it.is_empty())
    }

    /// What the asker of the question with this ref may hear.
    pub fn for_asker_of(&self, question: &String) -> Option<String> {
        let is_theirs = self.questions.as_ref()?.contains(question);
        self.text.clone().filter(|_| is_theirs)
    }
}
