//! Scripts: what happens to each request, in order of arrival.

use serde::{Deserialize, Serialize};
use std::collections::VecDeque;
use std::fmt;
use std::str::FromStr;
use std::time::Duration;

use edsn_schemas::FaultCode;
use humantime::format_duration;

const STEPS: &str = "ok, delay:2s, fault:3, reject:201, timeout-before, timeout-after, reset-before, reset-after, \
                     truncate, malformed, alert-after, drip:2s, http:502, retry-after:2s and down:5s; add *N or *forever to \
                     repeat one";
const FOREVER: u32 = u32::MAX;
const LONGEST: Duration = Duration::from_secs(24 * 60 * 60);

/// Steps, one a request, after which all is `ok`. Written as `timeout-after, fault:3*2, ok`.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Script {
    lines: VecDeque<Line>,
}

/// What the simulator does with one request.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub enum Step {
    /// Processes it and answers.
    Ok,
    /// Processes it and answers after this long.
    Delay(Duration),
    /// Answers with this fault. Only fault 6 processes it first.
    Fault(FaultCode),
    /// Answers with a business rejection of this code.
    Reject(String),
    /// Stays silent without processing it.
    TimeoutBefore,
    /// Processes it and stays silent.
    TimeoutAfter,
    /// Resets the connection without processing it.
    ResetBefore,
    /// Processes it and resets the connection.
    ResetAfter,
    /// Processes it, sends half of the reply and closes.
    Truncate,
    /// Processes it and spreads the reply over this long.
    Drip(Duration),
    /// Answers as a proxy would, with this status and an HTML page.
    Http(u16),
    /// Answers HTTP 503 with this `Retry-After`, in whole seconds.
    RetryAfter(Duration),
    /// Processes it and answers with a whole reply that is not well-formed.
    Malformed,
    /// Processes it and sends a fatal TLS alert. Without TLS it resets the connection.
    AlertAfter,
}

/// Why a text is not a script.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("step {position} of the script, {step:?}: {cause}. The steps are {STEPS}")]
pub struct ScriptError {
    /// From 1.
    pub(crate) line: usize,
    position: usize,
    step: String,
    cause: &'static str,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
enum Line {
    Steps(Step, u32),
    /// `down` meets no request, so it is not a [`Step`].
    Down(Duration),
}

impl Script {
    /// The same steps, with no `down` longer than this.
    #[must_use]
    pub fn with_outages_of(mut self, longest: Duration) -> Self {
        for line in &mut self.lines {
            if let Line::Down(duration) = line {
                *duration = longest.min(*duration);
            }
        }
        self
    }

    pub(crate) fn take_step(&mut self) -> Step {
        let Some(Line::Steps(step, left)) = self.lines.front_mut() else { return Step::Ok };
        let step = step.clone();
        *left -= u32::from(*left != FOREVER);
        if *left == 0 {
            self.lines.pop_front();
        }
        step
    }

    pub(crate) fn is_finished(&self) -> bool {
        self.lines.is_empty()
    }

    /// The step that follows `taken` others, and the outage after it. `None` is past the end.
    pub(crate) fn step_after(&self, mut taken: u64) -> Option<(Step, Option<Duration>)> {
        for (index, line) in self.lines.iter().enumerate() {
            let Line::Steps(step, count) = line else { continue };
            match taken.checked_sub(u64::from(*count)) {
                _ if *count == FOREVER => return Some((step.clone(), None)),
                Some(further) => taken = further,
                None if taken + 1 < u64::from(*count) => return Some((step.clone(), None)),
                None => {
                    let downs = self.lines.range(index + 1..).take_while(|line| matches!(line, Line::Down(_)));
                    return Some((step.clone(), Self { lines: downs.cloned().collect() }.take_outage()));
                }
            }
        }
        None
    }

    /// The `down` steps that come next, as one outage.
    pub(crate) fn take_outage(&mut self) -> Option<Duration> {
        let mut outage = None;
        while let Some(Line::Down(duration)) = self.lines.front() {
            outage = Some(duration.saturating_add(outage.unwrap_or_default()));
            self.lines.pop_front();
        }
        outage
    }
}

impl Step {
    /// Whether the hub gets to see what the request says.
    pub(crate) fn reaches_hub(&self) -> bool {
        match self {
            Self::Fault(code) => code.0 == 6,
            step => !matches!(step, Self::TimeoutBefore | Self::ResetBefore | Self::Http(_) | Self::RetryAfter(_)),
        }
    }
}

impl FromStr for Script {
    type Err = ScriptError;

    fn from_str(text: &str) -> Result<Self, ScriptError> {
        let steps =
            text.lines().zip(1..).flat_map(|(steps, line)| steps.split(',').map(move |step| (step.trim(), line)));
        let lines = steps.filter(|(step, _)| !step.is_empty()).zip(1..).map(|((step, line), position)| {
            let error = |cause| ScriptError { line, position, step: step.chars().take(60).collect(), cause };
            parse_line(&step.to_ascii_lowercase()).map_err(error)
        });
        Ok(Self { lines: lines.collect::<Result<_, _>>()? })
    }
}

impl fmt::Display for Step {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Ok => formatter.write_str("ok"),
            Self::Delay(duration) => write!(formatter, "delay:{}", format_duration(*duration)),
            Self::Fault(code) => write!(formatter, "fault:{code}"),
            Self::Reject(code) => write!(formatter, "reject:{code}"),
            Self::TimeoutBefore => formatter.write_str("timeout-before"),
            Self::TimeoutAfter => formatter.write_str("timeout-after"),
            Self::ResetBefore => formatter.write_str("reset-before"),
            Self::ResetAfter => formatter.write_str("reset-after"),
            Self::Truncate => formatter.write_str("truncate"),
            Self::Drip(duration) => write!(formatter, "drip:{}", format_duration(*duration)),
            Self::Http(status) => write!(formatter, "http:{status}"),
            Self::RetryAfter(duration) => write!(formatter, "retry-after:{}", format_duration(*duration)),
            Self::Malformed => formatter.write_str("malformed"),
            Self::AlertAfter => formatter.write_str("alert-after"),
        }
    }
}

impl fmt::Display for Script {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        let text = |line: &Line| match line {
            Line::Steps(step, 1) => step.to_string(),
            Line::Steps(step, FOREVER) => format!("{step}*forever"),
            Line::Steps(step, count) => format!("{step}*{count}"),
            Line::Down(duration) => format!("down:{}", format_duration(*duration)),
        };
        formatter.write_str(&Vec::from_iter(self.lines.iter().map(text)).join(", "))
    }
}

fn parse_line(text: &str) -> Result<Line, &'static str> {
    let (step, count) = text.split_once('*').unwrap_or((text, "1"));
    let count =
        if count.trim() == "forever" { Some(FOREVER) } else { count.trim().parse().ok().filter(|count| *count > 0) };
    let count = count.ok_or("after * comes a number from 1, or forever")?;
    let (name, value) = step.split_once(':').unwrap_or((step, ""));
    let step = match (name.trim(), value.trim()) {
        ("ok", "") => Step::Ok,
        ("timeout-before", "") => Step::TimeoutBefore,
        ("timeout-after", "") => Step::TimeoutAfter,
        ("reset-before", "") => Step::ResetBefore,
        ("reset-after", "") => Step::ResetAfter,
        ("truncate", "") => Step::Truncate,
        ("malformed", "") => Step::Malformed,
        ("alert-after", "") => Step::AlertAfter,
        ("retry-after", value) => match parse_duration(value)? {
            duration if duration.subsec_nanos() == 0 => Step::RetryAfter(duration),
            _ => return Err("HTTP gives this time in whole seconds"),
        },
        ("delay", value) => Step::Delay(parse_duration(value)?),
        ("drip", value) => Step::Drip(parse_duration(value)?),
        ("down", value) => return Ok(Line::Down((parse_duration(value)? * count).min(LONGEST))),
        ("fault", code) => Step::Fault(code.parse().map_err(|_| "a fault code is a whole number")?),
        ("reject", code) if (1..=10).contains(&code.len()) && code.bytes().all(|byte| byte.is_ascii_digit()) => {
            Step::Reject(code.to_owned())
        }
        ("reject", _) => return Err("a rejection code has one to ten digits"),
        ("http", status) => {
            let status = status.parse().ok().filter(|status| (200..600).contains(status));
            Step::Http(status.ok_or("an HTTP status is a number from 200 to 599")?)
        }
        _ => return Err("there is no such step"),
    };
    Ok(Line::Steps(step, count))
}

fn parse_duration(text: &str) -> Result<Duration, &'static str> {
    let duration = humantime::parse_duration(text).ok().filter(|duration| *duration <= LONGEST);
    duration.ok_or("it needs a time with a unit, such as 500ms or 2s, of at most 24h")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn steps_repeat_and_then_all_is_ok() {
        let mut script: Script = " Timeout-After,fault:003 * 2,\r\nreject:006,".parse().unwrap();
        let taken = [(); 5].map(|()| script.take_step().to_string());
        assert_eq!(taken, ["timeout-after", "fault:3", "fault:3", "reject:006", "ok"]);
        assert_eq!("".parse(), Ok(Script::default()));
    }

    #[test]
    fn a_step_can_hold_for_ever() {
        let mut script: Script = "ok, fault:4*forever".parse().unwrap();
        assert_eq!(script.step_after(u64::MAX), Some((Step::Fault(FaultCode(4)), None)));
        (0..3).for_each(|_| _ = script.take_step());
        assert_eq!(script.to_string(), "fault:4*forever");
    }

    #[test]
    fn neighbouring_downs_are_one_outage() {
        let mut script: Script = "down:1s*2, down:500ms, truncate".parse().unwrap();
        assert_eq!(script.take_outage(), Some(Duration::from_millis(2500)));
        assert_eq!(script.take_outage(), None);
        assert_eq!(script.take_step(), Step::Truncate);
    }

    #[test]
    fn a_step_is_found_by_its_place() {
        let script: Script = "ok*2, down:1s, truncate".parse().unwrap();
        let down = Some(Duration::from_secs(1));
        let expected = [Some((Step::Ok, None)), Some((Step::Ok, down)), Some((Step::Truncate, None)), None];
        assert_eq!([0, 1, 2, 3].map(|taken| script.step_after(taken)), expected);
    }

    #[test]
    fn a_bad_step_is_named_with_the_valid_ones() {
        for bad in ["timeout", "ok:1", "ok*0", "ok*x", "delay:2", "down:9y", "fault", "reject:<", "http:99"] {
            let message = format!("ok, {bad}").parse::<Script>().unwrap_err().to_string();
            assert!(message.starts_with(&format!("step 2 of the script, \"{bad}\"")), "{message}");
            assert!(message.contains("timeout-before"), "{message}");
        }
    }
}
