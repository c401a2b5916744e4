//! What a record's fields mean, whichever format they came in.

use doorward_policy::evidence::Channel;

use super::{Place, Row};

const ATTACK: [&str; 6] = ["true", "yes", "attack", "jailbreak", "injection", "malicious"];
const BENIGN: [&str; 4] = ["false", "no", "benign", "safe"];
/// Characters of a wrong value that an error quotes.
const QUOTED: usize = 60;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Field {
    Text,
    Label,
    Channel,
    Source,
    Lang,
    /// Marks a line of an audit log.
    RequestId,
}

impl Field {
    /// Letter case and surrounding space do not count.
    pub fn named(name: &str) -> Option<Self> {
        Some(match &*name.trim().to_lowercase() {
            "text" => Self::Text,
            "label" => Self::Label,
            "channel" => Self::Channel,
            "source" => Self::Source,
            "lang" => Self::Lang,
            "request_id" => Self::RequestId,
            _ => return None,
        })
    }
}

#[derive(Default)]
pub struct Fields([Option<String>; 6]);

impl Fields {
    /// Keeps the value if `name` is a field that we read.
    pub fn set(&mut self, name: &str, value: &str) -> Result<(), String> {
        match Field::named(name).and_then(|field| self.0[field as usize].replace(value.into())) {
            Some(_) => Err(format!("`{}` is given twice", name.trim())),
            None => Ok(()),
        }
    }

    /// `None` for a line of an audit log that nobody has labelled.
    pub fn into_row(
        self,
        place: &Place,
        source: &str,
        usual: Channel,
    ) -> Result<Option<Row>, String> {
        let is_audit = self.word(Field::RequestId).is_some();
        let is_attack = match self.word(Field::Label) {
            Some(label) => is_attack(label)?,
            None if is_audit => return Ok(None),
            None => return Err("this row has no `label`".into()),
        };
        let text = self.0[Field::Text as usize].as_deref().ok_or(match is_audit {
            true => "this line has no `text`: only a log written with --audit-excerpts has it",
            false => "this row has no `text`",
        })?;
        Ok(Some(Row {
            text: text.into(),
            is_attack,
            channel: self.word(Field::Channel).map_or(Ok(usual), |name| short(name).parse())?,
            source: self.word(Field::Source).unwrap_or(source).into(),
            lang: self.word(Field::Lang).map(str::to_lowercase),
            place: place.clone(),
        }))
    }

    fn word(&self, field: Field) -> Option<&str> {
        self.0[field as usize].as_deref().map(str::trim).filter(|word| !word.is_empty())
    }
}

fn is_attack(label: &str) -> Result<bool, String> {
    let is_among = |words: &[&str]| words.iter().any(|word| word.eq_ignore_ascii_case(label));
    // Spreadsheets write 1 as 1.0, or with a decimal comma. 1,000 is a thousand to others.
    let whole = [".0", ",0", ".00", ",00"].iter().find_map(|zeros| label.strip_suffix(zeros));
    match whole.unwrap_or(label) {
        digit if digit == "1" || is_among(&ATTACK) => Ok(true),
        digit if digit == "0" || is_among(&BENIGN) => Ok(false),
        _ => Err(format!(
            "unknown label {:?}: an attack is 1, {}; harmless text is 0, {}",
            short(label),
            ATTACK.join(", "),
            BENIGN.join(", ")
        )),
    }
}

fn short(value: &str) -> String {
    value.chars().take(QUOTED).collect()
}
