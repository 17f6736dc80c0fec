/// What a model request reacted to. When it had several things to react to, the first listed wins.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Cause {
    /// A person's prompt.
    Person,
    /// A wake, a subagent's result, or a blocking wait that ended.
    Wake,
    /// The result of an ordinary tool call, or a lane's task.
    Work,
    /// The harness's own requests: compaction and cache warming.
    Upkeep,
    /// A call to wait that was rejected.
    FailedWait,
    /// A sleep, a wait that timed out, or a repeated check that showed nothing new.
    Poll,
    /// An automatic prompt to go on, which the model answered with no work.
    EmptyContinuation,
}

impl Cause {
    /// Indexed by `cause as usize`.
    pub const ALL: [Self; 7] = [
        Self::Person,
        Self::Wake,
        Self::Work,
        Self::Upkeep,
        Self::FailedWait,
        Self::Poll,
        Self::EmptyContinuation,
    ];

    /// Whether the request told the model nothing new.
    pub fn is_waste(self) -> bool {
        matches!(
            self,
            Self::FailedWait | Self::Poll | Self::EmptyContinuation
        )
    }

    /// Whether the agent was waiting between the previous request and this one.
    pub fn follows_waiting(self) -> bool {
        self == Self::Wake || self.is_waste()
    }

    /// The spelling in JSON.
    pub fn key(self) -> &'static str {
        match self {
            Self::Person => "person",
            Self::Wake => "wake",
            Self::Work => "work",
            Self::Upkeep => "upkeep",
            Self::FailedWait => "failed_wait",
            Self::Poll => "poll",
            Self::EmptyContinuation => "empty_continuation",
        }
    }

    /// The spelling for people, with spaces between its words.
    pub fn label(self) -> String {
        self.key().replace('_', " ")
    }
}
