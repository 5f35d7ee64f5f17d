//! The columns that the flags name. Flags that read the same column as the same type share one
//! declaration, so it is parsed only once.

use linefold::table::{Number, Place, TimeFormat};
use linefold::{Field, Table, Time};

pub fn parse_time_format(text: &str) -> Result<TimeFormat, &'static str> {
    match TimeFormat::from(text) {
        TimeFormat::Pattern(pattern) if !pattern.contains('%') => {
            Err("expected unix, unix-ms or a format such as %d/%m/%Y")
        }
        format => Ok(format),
    }
}

type Declared<T> = Vec<(Place, Field<Option<T>>)>;

pub struct Columns {
    table: Table,
    pub time_format: TimeFormat,
    texts: Declared<String>,
    numbers: Declared<Number>,
    times: Declared<Time>,
}

impl Columns {
    pub fn new(table: Table, time_format: Option<TimeFormat>) -> Self {
        let (texts, numbers, times) = Default::default();
        Self { table, time_format: time_format.unwrap_or_default(), texts, numbers, times }
    }

    pub fn text(&mut self, place: &Place) -> Field<Option<String>> {
        declare_once(&mut self.texts, place, || self.table.optional().text(place.clone()))
    }

    pub fn number(&mut self, place: &Place) -> Field<Option<Number>> {
        declare_once(&mut self.numbers, place, || self.table.optional().number(place.clone()))
    }

    pub fn time(&mut self, place: &Place) -> Field<Option<Time>> {
        let format = self.time_format.clone();
        declare_once(&mut self.times, place, || {
            self.table.optional().time_in(place.clone(), format)
        })
    }

    pub fn into_table(self) -> Table {
        self.table
    }
}

fn declare_once<T>(
    declared: &mut Declared<T>,
    place: &Place,
    declare: impl FnOnce() -> Field<Option<T>>,
) -> Field<Option<T>> {
    if let Some((_, field)) = declared.iter().find(|(known, _)| known == place) {
        return *field;
    }
    declared.push_mut((place.clone(), declare())).1
}
