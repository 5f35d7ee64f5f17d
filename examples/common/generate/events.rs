//! Nested JSON Lines that look like the public events of a code forge.

use fastrand::Rng;

use super::{Rows, push_number, push_two_digits, time_of_row};

const WORDS: &str = "fix add remove update refactor the a when for in of with parser cache test \
    build error docs option crash timeout request version config missing slow empty path thread \
    memory should not after before from `main` naïve 修复 🎉";
/// What comes between words, as it is written in a JSON string.
const GAPS: [&str; 6] = [r"\n", r"\r\n\r\n", r#" \""#, r#"\" "#, r" \\ ", r" \u003e "];
const LABELS: [&str; 5] = ["bug", "enhancement", "good first issue", "docs", "dependencies"];
const LANGUAGES: [&str; 5] = [r#""Rust""#, r#""Python""#, r#""TypeScript""#, r#""C++""#, "null"];

/// `count` events of 0.5 to 4 KB, in `repos` repositories. Their fields depend on their `type`.
pub fn events(count: u64, repos: u32) -> Rows {
    let words: Vec<&str> = WORDS.split(' ').collect();
    Rows::new(count, "events", move |rng, row, out| {
        let repo = rng.u32(..repos).into();
        Event { rng, out, words: &words, repo, row }.write();
    })
}

struct Event<'a> {
    rng: &'a mut Rng,
    out: &'a mut Vec<u8>,
    words: &'a [&'a str],
    repo: u64,
    row: u64,
}

impl Event<'_> {
    fn write(&mut self) {
        let (kind, payload): (_, fn(&mut Self)) = match self.rng.u32(..100) {
            0..40 => ("PushEvent", Self::push),
            40..58 => ("PullRequestEvent", Self::pull_request),
            58..72 => ("IssueCommentEvent", Self::comment),
            72..82 => ("IssuesEvent", Self::issue),
            82..92 => ("CreateEvent", Self::create),
            _ => ("WatchEvent", |event| _ = event.text(r#""action":"started""#)),
        };
        let repo = self.repo;
        self.number(r#"{"id":""#, 40_000_000_000 + self.row).text(r#"","type":""#).text(kind);
        self.text(r#"","actor":"#).user().number(r#","repo":{"id":"#, 1000 + repo * 7919);
        self.text(r#","name":""#).repo_name().text(r#"","url":""#).repo_url();
        self.text(r#""},"payload":{"#);
        payload(self);
        self.text(r#"},"public":"#).flag(95).text(r#","created_at":"#).time();
        if self.repo.is_multiple_of(3) {
            self.number(r#","org":{"id":"#, self.repo / 4);
            self.number(r#","login":"team"#, self.repo / 4).text(r#""}"#);
        }
        self.text("}\n");
    }

    fn push(&mut self) {
        let most = if self.chance(70) { 2 } else { 6 };
        let commits = self.rng.u64(1..=most);
        self.random(r#""push_id":"#, 1 << 34).number(r#","size":"#, commits);
        self.text(r#","ref":"refs/heads/main","head":"#).hash().text(r#","before":"#).hash();
        self.text(r#","commits":["#);
        for commit in 0..commits {
            self.text(if commit == 0 { "" } else { "," }).text(r#"{"sha":"#).hash();
            self.random(r#","author":{"email":"user"#, 50_000).text(r#"@example.com","name":"#);
            self.prose(2).text(r#"},"message":"#).prose(40).text(r#","distinct":"#).flag(85);
            self.text(r#","url":""#).repo_url().random("/commits/", 1 << 60).text(r#""}"#);
        }
        self.text("]");
    }

    fn pull_request(&mut self) {
        self.text(r#""action":"opened","pull_request":{"#).topic(200);
        for side in [r#","head":{"sha":"#, r#","base":{"sha":"#] {
            self.text(side).hash().text(r#","repo":{"full_name":""#).repo_name();
            self.text(r#"","owner":"#).user().text(r#","fork":"#).flag(30);
            self.text(r#","language":"#).pick(&LANGUAGES).random(r#","stars":"#, 3000).text("}}");
        }
        self.text(r#","draft":"#).flag(10).random(r#","additions":"#, 900);
        self.random(r#","deletions":"#, 300).text("}");
    }

    fn issue(&mut self) {
        self.text(r#""action":""#).pick(&["opened", "closed", "reopened"]);
        self.text(r#"","issue":{"#).topic(220).random(r#","comments":"#, 12).text("}");
    }

    fn comment(&mut self) {
        self.issue();
        self.random(r#","comment":{"id":"#, 1 << 31).text(r#","user":"#).user();
        self.text(r#","body":"#).prose(100).text(r#","created_at":"#).time().text("}");
    }

    fn create(&mut self) {
        self.text(r#""ref":"#).pick(&[r#""main""#, r#""v1.0.0""#, "null"]);
        self.text(r#","ref_type":""#).pick(&["branch", "tag", "repository"]);
        self.text(r#"","description":"#).prose(20);
    }

    /// The members that issues and pull requests share, with a body of up to `words` words.
    fn topic(&mut self, words: u32) -> &mut Self {
        self.random(r#""number":"#, 5000).text(r#","title":"#).prose(12);
        self.text(r#","user":"#).user().text(r#","labels":["#);
        for label in 0..self.rng.u32(..4) {
            self.text(if label == 0 { "" } else { "," }).random(r#"{"id":"#, 1 << 31);
            self.text(r#","name":""#).pick(&LABELS).text(r#"","default":"#).flag(50).text("}");
        }
        self.text(r#"],"assignee":"#);
        if self.chance(20) {
            self.user()
        } else {
            self.text("null")
        };
        self.text(r#","body":"#);
        if self.chance(90) {
            self.prose(words)
        } else {
            self.text("null")
        };
        if self.chance(40) {
            self.text(r#","closed_at":"#).time();
        }
        self
    }

    fn user(&mut self) -> &mut Self {
        let id = self.rng.u64(..50_000);
        self.number(r#"{"id":"#, id).number(r#","login":"user"#, id).text(r#"","gravatar_id":"""#);
        self.number(r#","url":"https://api.example.com/users/user"#, id);
        self.number(r#"","html_url":"https://www.example.com/user"#, id);
        self.number(r#"","avatar_url":"https://avatars.example.com/u/"#, id);
        self.text(r#"?v=4","type":"User","site_admin":"#).flag(1).text("}")
    }

    fn repo_name(&mut self) -> &mut Self {
        let repo = self.repo;
        self.number("team", repo / 4).number("/project-", repo)
    }

    fn repo_url(&mut self) -> &mut Self {
        self.text("https://api.example.com/repos/").repo_name()
    }

    fn time(&mut self) -> &mut Self {
        for (before, part) in ["\"2026-02-", "T", ":", ":"].into_iter().zip(time_of_row(self.row)) {
            push_two_digits(self.text(before).out, part);
        }
        self.text("Z\"")
    }

    fn hash(&mut self) -> &mut Self {
        self.out.push(b'"');
        self.out.extend((0..40).map(|_| b"0123456789abcdef"[self.rng.u32(..16) as usize]));
        self.text("\"")
    }

    /// A string of up to `most` words.
    fn prose(&mut self, most: u32) -> &mut Self {
        let words = self.words;
        self.text("\"").pick(words);
        for _ in 0..self.rng.u32(..most) {
            if self.chance(8) { self.pick(&GAPS) } else { self.text(" ") }.pick(words);
        }
        self.text("\"")
    }

    fn flag(&mut self, percent: u32) -> &mut Self {
        if self.chance(percent) { self.text("true") } else { self.text("false") }
    }

    fn chance(&mut self, percent: u32) -> bool {
        self.rng.u32(..100) < percent
    }

    fn pick(&mut self, choices: &[&str]) -> &mut Self {
        let choice = choices[self.rng.u32(..choices.len() as u32) as usize];
        self.text(choice)
    }

    fn random(&mut self, before: &str, below: u64) -> &mut Self {
        let number = self.rng.u64(..below);
        self.number(before, number)
    }

    fn number(&mut self, before: &str, number: u64) -> &mut Self {
        push_number(self.text(before).out, number);
        self
    }

    fn text(&mut self, text: &str) -> &mut Self {
        self.out.extend_from_slice(text.as_bytes());
        self
    }
}
